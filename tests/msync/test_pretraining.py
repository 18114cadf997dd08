"""Pretraining as users run it: schemes, stops, several processes, and bad input."""

import gzip
import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.core.files import DATA_FOLDER, load_arrays
from syntaxprobe.drawing.figures import new_figure
from syntaxprobe.msync import curves, texts
from syntaxprobe.msync.batches import chunk_labels
from syntaxprobe.msync.feeds import Feed
from syntaxprobe.msync.folders import load_model
from syntaxprobe.msync.learner import Learner, Softmax
from syntaxprobe.msync.models import build_model
from syntaxprobe.msync.presets import PRESETS
from syntaxprobe.tasks.features import load_chunker
from syntaxprobe.training.checkpoints import weights_of
from syntaxprobe.training.processes import Process
from testkit.paths import STORED


@pytest.fixture(scope="module")
def corpus(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    for split, count in {"train": 150, "dev": 30, "test": 8}.items():
        lines = (" ".join(sentence.words) + "\n" for sentence in sample.splits[split][:count])
        (folder / split).write_text("".join(lines), "utf-8")
    return folder


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing its curves would take longer than a short run's training."""
    monkeypatch.setattr(curves, "plot_losses", lambda *_: None)
    monkeypatch.setattr(curves, "save_figure", lambda *_: None)


@pytest.fixture(scope="module")
def elmo(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "elmo"
    return sp.pretrain(corpus / "train", out, preset="tiny", steps=40, dev=corpus / "dev")


def weights(folder):
    table = load_arrays(folder / "softmax.safetensors", "softmax", 1)[1]["table"]
    return weights_of(load_model(folder).model) | {"softmax": table}


@pytest.mark.slow
def test_a_run_leaves_curves_scores_and_no_checkpoint(elmo):
    files = {
        "run.json",
        "curves.csv",
        "curves.png",
        "pretrained.safetensors",
        "softmax.safetensors",
    }
    assert {file.name for file in elmo.folder.iterdir()} == files
    assert elmo.curves["step"].tolist() == [20, 40] and elmo.curves["dev_forward"].diff()[1] < 0
    assert 1 < elmo.scores["dev"]["perplexity"] < elmo.training["vocabulary"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "scheme"),
    [("msync", "frozen"), ("msync", "fine-tuned"), ("msync", "end-to-end"), ("msync-b", "frozen")],
)
def test_each_scheme_trains_what_it_should(model, scheme, corpus, elmo, tmp_path, undrawn):
    init = None if scheme == "end-to-end" else elmo.folder
    options = {"model": model, "scheme": scheme, "init": init, "dev": corpus / "dev"}
    run = sp.pretrain(corpus / "train", tmp_path, preset="tiny", steps=3, seed=1, **options)
    start, end = weights_of(load_model(elmo.folder).model), weights(tmp_path)
    moved = max(np.abs(end[f"e_seq.{name}"] - start[name]).max() for name in start)
    assert {"frozen": moved == 0, "fine-tuned": 0 < moved < 0.01, "end-to-end": moved > 1}[scheme]
    assert "perplexity" not in f"{run}{(tmp_path / 'run.json').read_text()}"
    assert list(sp.load_encoder(tmp_path).layers) == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_an_msync_folder_carries_its_own_chunker(corpus, tmp_path, undrawn):
    data = [sp.TaggedSentence(["Otters", "swim"], ["B-WHO", "B-WHAT"])]
    chunker = sp.Tagger(words=4, characters=4, hidden=4, epochs=1).fit(data)
    sp.pretrain(corpus / "dev", tmp_path, model="msync", preset="tiny", steps=1, chunker=chunker)
    encoder = sp.load_encoder(tmp_path)
    assert encoder.model.labels == ["O", "WHAT", "WHO"]
    assert encoder.embed([["Hares", "run"]], 4)[0].shape == (2, 32)
    shutil.rmtree(tmp_path / "chunker")
    with pytest.raises(sp.InputError, match="must hold the chunker"):
        sp.load_encoder(tmp_path)


@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_weights(corpus, tmp_path, command, monkeypatch, undrawn):
    """It stops within a round of several steps. `test_faults.py` kills runs outright."""
    monkeypatch.setitem(PRESETS, "tiny", PRESETS["tiny"]._replace(round_steps=3))
    step, steps = Learner.step, []

    def counted(learner, number):
        steps.append(number)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return step(learner, number)

    monkeypatch.setattr(Learner, "step", counted)
    text, broken, whole = corpus / "dev", tmp_path / "broken", tmp_path / "whole"
    with pytest.raises(KeyboardInterrupt):
        sp.pretrain(text, broken, preset="tiny", model="msync", steps=9)
    [first_round] = load_arrays(broken / "checkpoint.safetensors", "checkpoint", 1)[0]["history"]

    flags = ["--preset", "tiny", "--model", "msync", "--steps", 9]
    for out in (broken, whole):
        assert command("pretrain", text, *flags, "--out", out).returncode == 0
    np.testing.assert_equal(weights(broken), weights(whole))
    again = sp.pretrain(text, broken, preset="tiny", model="msync", steps=9)
    assert steps == [*range(5), *range(3, 9), *range(9)]
    assert again.curves["seconds"][0] == pytest.approx(first_round["seconds"], rel=1e-4)


@pytest.mark.slow
def test_two_processes_make_the_update_of_one(corpus, tmp_path, program, undrawn):
    """`small` has no dropout. The one long sentence leaves a process idle for a step."""
    lines = (corpus / "dev").read_text("utf-8").splitlines()[:20]
    (text := tmp_path / "text").write_text("\n".join([*lines, "word " * 90]), "utf-8")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = [program.with_name("torchrun"), "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    flags = ["--model=msync", "--epochs=1", "--batch-tokens=150", "--dev", corpus / "test"]
    flags += ["--device=cpu", "--out", tmp_path / "two"]
    done = subprocess.run(
        [*launch, f"--master-port={port}", "--no-python", program, "pretrain", text, *flags],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if os.uname().sysname == "Darwin" else "lo"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and done.stdout.count("mSynC") == 1, done.stderr

    options = {"epochs": 1, "batch_tokens": 150, "dev": corpus / "test", "device": "cpu"}
    one, two = (sp.pretrain(text, tmp_path / n, model="msync", **options) for n in ("one", "two"))
    assert (one.training["processes"], two.training["processes"]) == (1, 2)
    assert two.scores["dev"] == pytest.approx(one.scores["dev"], rel=1e-5)
    assert two.curves["train_loss"][0] == pytest.approx(one.curves["train_loss"][0], rel=1e-5)

    torch.manual_seed(0)
    ends = weights(one.folder), weights(two.folder)
    start = weights_of(
        build_model("msync", PRESETS["small"].sizes, load_model(one.folder).model.labels)
    )
    update, gap = (
        np.linalg.norm(np.concatenate([(ends[0][name] - other[name]).ravel() for name in start]))
        for other in (start, ends[1])
    )
    assert 0 < update < 1 and gap < 0.01 * update
    np.testing.assert_allclose(ends[0]["softmax"], ends[1]["softmax"], atol=5e-6)


@pytest.mark.verify
def test_the_paper_preset_takes_real_steps(shared, tmp_path):
    text = shared / "data" / "wikitext-2" / "wiki.valid.tokens.gz"
    run = sp.pretrain(text, tmp_path, model="msync", preset="paper", steps=2)
    print(run.training)
    assert run.settings["batch_tokens"] == 8000 and np.isfinite(run.curves["train_loss"]).all()
    encoder = sp.load_encoder(tmp_path)
    assert len(encoder.layers) == 9 and encoder.embed([["It", "works"]], 8)[0].shape == (2, 1024)


@pytest.mark.slow
def test_mixed_precision_stays_near_float32(corpus):
    """On a GPU this is the default; here bfloat16 is forced."""
    text = texts.Text([corpus / "dev"])
    vocabulary, gradients = texts.Vocabulary(text), []
    feed = Feed(text, vocabulary, 200, chunker=(chunker := load_chunker()))
    model = build_model("msync-b", PRESETS["small"].sizes, chunk_labels(chunker))
    learner = Learner(
        model, Softmax(vocabulary.counts, 128), feed, 64, Process(torch.device("cpu"))
    )
    for learner.is_mixed in (False, True):
        learner.step(0)
        gradients.append(model.f_proj.weight.grad)
    assert 0 < (gradients[1] - gradients[0]).norm() < 0.1 * gradients[0].norm()


@pytest.mark.slow
def test_shards_in_several_parts_are_each_seen_once_and_chunked_once(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(texts, "PART_WORDS", 100)
    lines = [f"The otter{n} " + "often " * (n % 5) + "swims ." for n in range(90)]
    for shard in range(3):
        content = "\n".join(lines[shard::3]).encode()
        (tmp_path / f"news.en-0000{shard}-of-00100").write_bytes(gzip.compress(content))
    chunker, asked = load_chunker(), []
    predict = chunker.predict
    monkeypatch.setattr(chunker, "predict", lambda some: asked.extend(some) or predict(some))

    text = texts.Text(sorted(tmp_path.glob("news*")))
    feed = Feed(text, texts.Vocabulary(text), 40, chunker=chunker)
    for epoch in range(2):
        batches = [feed.at(epoch * len(feed) + step) for step in range(len(feed))]
        rows = [row[1 : n - 1] for b in batches for row, n in zip(b.words, b.lengths)]
        assert sorted(" ".join(text.types[w] for w in row) for row in rows) == sorted(lines)
    assert len(text.lengths) > 4 and len(asked) == len(lines)

    (text.folder / "words-2.safetensors").write_bytes(b"damaged")
    assert next(texts.Text(sorted(tmp_path.glob("news*"))).sentences(2))[0] == "The"


def test_wikitexts_folder_brings_its_splits(tmp_path, undrawn):
    for split, animal in (("train", "otter"), ("valid", "hare"), ("test", "stoat")):
        paragraph = f" The well @-@ fed {animal} swims . It is <unk> . \n"
        (tmp_path / f"wiki.{split}.tokens").write_text(f" = {animal} = \n \n{paragraph * 5}")
    run = sp.pretrain(tmp_path, tmp_path / "run", preset="tiny")
    assert (run.training["sentences"], run.training["words"]) == (10, 45)
    assert list(run.scores) == ["dev", "test"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "bert"}, "model must be one of"),
        ({"preset": "huge"}, "preset must be one of"),
        ({"model": "msync", "scheme": "frozen"}, "starts from a trained"),
        ({"init": "msync:small"}, "must be an ELMo-transformer"),
        ({"init": "elmo-transformer:small", "preset": "tiny"}, "another preset"),
        ({"init": "nowhere"}, "not a folder that `pretrain` wrote"),
        ({"chunker": "mine"}, "reads no chunks"),
        ({"epochs": 1, "steps": 1}, "not both"),
        ({"steps": 0}, "steps must be a whole number"),
        ({"dev": "nowhere"}, "nowhere"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, cause, corpus, tmp_path):
    with pytest.raises(sp.InputError, match=cause):
        sp.pretrain(corpus / "train", tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_held_out_text_and_finished_runs_are_protected(corpus, elmo, tmp_path):
    with pytest.raises(sp.InputError, match="both as training text and as dev"):
        sp.pretrain([corpus / "train", corpus / "dev"], tmp_path, dev=corpus / "dev")
    with pytest.raises(sp.InputError, match="differs in its steps, texts"):
        sp.pretrain(corpus / "test", elmo.folder, preset="tiny", steps=41)


def test_the_shipped_runs_are_those_of_the_shipped_weights():
    elmo, msync = (load_model(name) for name in ("elmo-transformer:small", "msync:small"))
    for stored in (elmo, msync):
        assert json.loads((stored.folder / "run.json").read_text())["settings"] == stored.settings
    assert msync.settings["texts"] == elmo.settings["texts"]
    assert sum(file.stat().st_size for file in DATA_FOLDER.rglob("*.safetensors")) < 25e6


@pytest.mark.slow
def test_curves_are_drawn_as_recorded_on_panels_or_on_given_axes():
    runs = [sp.load_pretraining(name) for name in ("elmo-transformer:small", "msync:small")]

    def drawn(ax):
        return [line.get_xydata().tolist() for line in ax.lines if len(line.get_xdata())]

    def recorded(column):
        return [run.curves[["step", column]].to_numpy().tolist() for run in runs]

    figure, columns = runs[0].plot(runs[1]), ["train_loss", "dev_forward", "dev_backward"]
    assert list(map(drawn, figure.axes)) == list(map(recorded, columns))
    names = [text.get_text() for text in figure.legends[0].texts]
    assert names == ["ELMo-transformer", "mSynC, fine-tuned"]

    unused, ax = new_figure(6, 3).subplots(1, 2)
    assert runs[0].plot(runs[1], ax=ax) is ax.figure
    assert drawn(ax) == recorded("dev_forward") and not unused.lines


@pytest.mark.slow
def test_a_runs_name_stays_text_in_the_legend():
    table = curves.tidy_losses(
        dict.fromkeys(["$a^$", "_b"], sp.load_pretraining("msync:small").curves)
    )
    figure = curves.plot_losses(table[table["measure"] == "train_loss"])
    assert [text.get_text() for text in figure.legends[0].texts] == [r"\$a^\$", "_b"]


def test_a_run_with_no_round_has_nothing_to_draw():
    run = sp.load_pretraining("msync:small")
    run.curves = run.curves.iloc[:0, :0]
    with pytest.raises(sp.InputError, match="no curves to draw"):
        run.plot()


@pytest.mark.slow
def test_encoding_and_chunking_import_no_plotting_library():
    script = """
import sys, syntaxprobe as sp
sp.load_encoder("msync:small").embed([sp.chunk("Otters swim.").words], 4)
print(*{"matplotlib", "seaborn"} & set(sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""


@pytest.mark.slow
def test_a_stored_run_opens_and_resumes(tmp_path, undrawn):
    """Version 1 of the model, the run's record and the checkpoint, stopped after 20 steps of 40."""
    folder = shutil.copytree(STORED / "pretraining-1", tmp_path / "run")
    vectors = sp.load_encoder(folder, precision="float32").embed([["otters", "swim"]], 2)[0]
    np.testing.assert_allclose(vectors, np.loadtxt(folder / "vectors.txt"), atol=1e-5)
    stopped = sp.load_pretraining(folder)
    assert stopped.training is None and stopped.curves["step"].tolist() == [20]

    resumed = sp.pretrain(folder / "text.txt", folder, preset="tiny", steps=40, layout="lines")
    assert resumed.curves["seconds"][0] == pytest.approx(stopped.curves["seconds"][0], rel=1e-4)
    assert resumed.curves["train_loss"][1] < resumed.curves["train_loss"][0]
