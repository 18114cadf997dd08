"""mSynC over a frozen causal model: no leak, and an encoder like any other."""

import shutil
from unittest.mock import patch

import numpy as np
import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.encoders.baselines import with_random_weights
from syntaxprobe.encoders.huggingface.encoder import HuggingFaceEncoder
from syntaxprobe.msync.learner import Learner
from testkit.tiny_models import tiny_model
from testkit.toy_downstream import nouns

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("based")
    for part in tiny_model("gpt2"):
        part.save_pretrained(folder / "base")
    for split, count in {"train": 150, "dev": 20}.items():
        lines = (" ".join(sentence.words) + "\n" for sentence in sample.splits[split][:count])
        (folder / split).write_text("".join(lines), "utf-8")
    return folder


def pretrain(folder, out, **options):
    usual = {"model": "msync", "base": folder / "base", "preset": "tiny", "steps": 40}
    return sp.pretrain(folder / "train", out, dev=folder / "dev", **usual | options)


@pytest.fixture(scope="module")
def run(folder):
    return pretrain(folder, folder / "run")


def test_it_learns_in_one_direction(run):
    assert run.curves["dev_forward"].diff()[1] < 0 and "dev_backward" not in run.curves
    assert set(run.scores["dev"]) == {"words", "forward_loss"}
    assert repr(sp.load_pretraining(run.folder)).startswith("mSynC over base (tiny), 40 steps")


def test_later_words_cannot_change_an_earlier_prediction_if_the_tags_are_held(run):
    encoder = sp.load_encoder(run.folder, output_layer=True, precision="float32")
    tags = ["B-NP", "I-NP", "B-VP", "I-VP", "B-NP", "B-PP", "B-NP"]
    words = ["The", "otter", "has", "eaten", "fish", "in", "rivers"]

    def outputs(words, tags):
        with patch.object(encoder.chunker, "predict", return_value=[tags]):
            return encoder.encode([words], encoder.layers[-1:])[encoder.layers[-1]]

    before = outputs(words, tags)
    for kept in range(1, len(words)):
        after = outputs(words[:kept] + ["unquestionably"] * (len(words) - kept), tags)
        moves = np.abs(after - before).max(axis=1)
        assert moves[:kept].max() < 1e-3 < 0.05 < moves[kept]
    # The tags are a way in: a chunk's label reaches the words after it, and only those.
    moves = np.abs(outputs(words, ["B-ADJP", "I-ADJP", *tags[2:]]) - before).max(axis=1)
    assert moves[:2].max() == 0 < moves[2:].min()


def test_the_encoder_gives_what_training_saw(run, folder, tmp_path):
    seen, predict = [], Learner._predict

    def spy(learner, model, sentences, feed):
        found = predict(learner, model, sentences, feed)
        words = [feed.text.types[n] for n in sentences.words[0, 1 : sentences.lengths[0] - 1]]
        seen[:] = words, found[0][0][1 : len(words) + 1].detach().cpu()
        return found

    with patch.object(Learner, "_predict", spy):  # Its last call scores dev with the final weights.
        pretrain(folder, tmp_path / "run", steps=2)
    encoder = sp.load_encoder(tmp_path / "run", output_layer=True, precision="float32")
    gap = encoder.embed(seen[:1], encoder.layers[-1])[0] - seen[1].numpy()
    assert np.abs(gap).max() < (0.05 if torch.cuda.is_available() else 2e-3)


def test_it_shares_the_bases_layers_and_their_cache(run, folder, treebank, cache):
    base, msync = sp.load_encoder(folder / "base"), sp.load_encoder(run.folder)
    assert msync.layers == range(6)
    base.extract([treebank.dev], [2, 3])
    with patch.object(HuggingFaceEncoder, "_pooled_batches", None):
        np.testing.assert_equal(*(list(own.embed(treebank.dev, 2)) for own in (base, msync)))
        cached = msync.embed(treebank.dev, 5)[0]
    np.testing.assert_allclose(msync.embed_layers(treebank.dev[0])[5], cached, atol=0.02)
    assert with_random_weights(msync).identity != msync.identity


def test_it_goes_into_sweeps_and_task_models(run, treebank, sample, tmp_path):
    results = sp.sweep(run.folder, treebank, layers=[3, 5], ranks=2, probes="depth")
    assert set(results.table["layer"].dropna()) == {3, 5}
    options = {"encoder": run.folder, "preset": "tiny", "epochs": 1, "out": tmp_path / "model"}
    trained = sp.train_model("ner", nouns(sample), **options)
    loaded = sp.load_model(tmp_path / "model", run.folder)
    assert loaded.predict(sample.dev[:3]) == trained.predict(sample.dev[:3])


def test_it_moves_with_its_base_and_refuses_another(run, folder, tmp_path):
    moved = shutil.copytree(folder, tmp_path / "moved")
    assert sp.load_encoder(moved / "run").identity == sp.load_encoder(run.folder).identity
    tiny_model("gpt2", seed=1)[0].save_pretrained(moved / "base")
    with pytest.raises(sp.InputError, match=r"(?s)stands on it.*differs in its weights"):
        sp.load_encoder(moved / "run")
    with pytest.raises(sp.InputError, match="differs in its base"):
        pretrain(moved, moved / "run")


def test_a_stopped_run_resumes_to_the_same_weights(run, folder, command):
    step = Learner.step

    def stop(learner, number):
        if number == 25:
            raise KeyboardInterrupt
        return step(learner, number)

    with patch.object(Learner, "step", stop), pytest.raises(KeyboardInterrupt):
        pretrain(folder, folder / "again")
    flags = ["--model=msync", "--preset=tiny", "--steps=40", "--dev", folder / "dev"]
    done = command(
        "pretrain", folder / "train", *flags, "--base", folder / "base", "--out", folder / "again"
    )
    assert done.returncode == 0, done.stderr
    assert sp.load_pretraining(folder / "again").scores["dev"] == pytest.approx(run.scores["dev"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "elmo-transformer"}, "a base is for mSynC"),
        ({"scheme": "fine-tuned"}, "stays frozen"),
        ({"init": "elmo-transformer:small"}, "takes the place of init"),
        ({"base": "elmo-transformer:small"}, "goes in init"),
        ({"base": "masked"}, "seen the next word"),
        ({"base": "live"}, "save this live model"),
    ],
)
def test_what_cannot_be_a_base(options, message, folder, tiny_bert, tmp_path):
    if stand_in := {"masked": tiny_bert, "live": tiny_model("gpt2")}.get(options.get("base")):
        options = {"base": stand_in}
    with pytest.raises(sp.InputError, match=message):
        pretrain(folder, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
