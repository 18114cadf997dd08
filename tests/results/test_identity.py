"""Different encoders, corpora and methods are never taken for the same, whatever their names."""

import json
import shutil
import warnings
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.core.files import fingerprint, load_arrays, save_arrays
from syntaxprobe.corpora.formats.conllu_writer import format_conllu
from syntaxprobe.encoders.cache import cache_key
from syntaxprobe.encoders.identity import EncoderIdentity
from syntaxprobe.experiments.running import run_cell
from syntaxprobe.experiments.task_models import ModelOnTask, TaskInputs
from syntaxprobe.results import joining
from syntaxprobe.results.recorded import find_encoder
from testkit.paths import STORED
from testkit.toy_encoder import ToyEncoder
from testkit.toy_treebank import toy_treebank

TOY = toy_treebank()
SENTENCES = [*TOY.train, *TOY.dev, *TOY.test]

pytestmark = pytest.mark.filterwarnings("error::syntaxprobe.SyntaxprobeWarning")


def noise(seed):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(2, len(sentence), 4)) for sentence in SENTENCES]


def arrays(seed, **options):
    return sp.from_vectors(noise(seed), TOY, **options)


class Own:
    name, layers = "own", (0, 1)

    def __init__(self, seed):
        self.rows = np.random.default_rng(seed).normal(size=(2, 20, 4))

    def embed(self, sentences, layer):
        return [self.rows[layer, : len(sentence)] for sentence in sentences]


def baseline(seed):
    return sp.BaselineEncoder("DECAY0", arrays(seed))


def hdf5(folder, seed):
    vectors, files = iter(noise(seed)), {}
    (folder := folder / str(seed)).mkdir(exist_ok=True)
    for split, corpus in TOY.splits.items():
        files[split] = folder / f"elmo.{split}.hdf5"
        with h5py.File(files[split], "w") as file:
            for number in range(len(corpus)):
                file[str(number)] = next(vectors)
    return files


def run(encoder, treebank=TOY, **options):
    options = {"layers": 0, "ranks": 2, "probes": "depth", "schedule": "paper"} | options
    return sp.sweep(encoder, treebank, **options)


def trained(results):
    return [cell for cell in results.cells if cell.is_trained]


def assert_silent(probe, vectors):
    """The probe reads the dev split's vectors as its own: a warning is an error in this file."""
    assert [len(found) for found in probe.predict(vectors)] == [len(s) for s in TOY.dev]


# Encoders


@pytest.mark.parametrize("make", [arrays, Own, baseline, lambda seed: ToyEncoder(scale=seed + 1)])
@pytest.mark.slow
def test_two_encoders_with_one_name_are_not_taken_for_seeds(make):
    first = run(make(0))
    assert len(trained(first + run(make(0), seeds=1))) == 2
    with pytest.raises(sp.InputError, match=r"differ in their (weights|outputs); tell them apart"):
        first + run(make(1), seeds=1)


@pytest.mark.parametrize("other", [{"layers": 1}, {"ranks": 3}, {"max_train": 12}])
@pytest.mark.slow
def test_nor_for_one_curve(other):
    assert len(trained(run(Own(0)) + run(Own(0), **other))) == 2
    with pytest.raises(sp.InputError, match="both called own on toy"):
        run(Own(0)) + run(Own(1), **other)


def test_tags_and_names_tell_encoders_apart():
    assert len(trained(run(arrays(0), tags={"step": 0}) + run(arrays(1), tags={"step": 1}))) == 2
    both = run(arrays(0)) + run(arrays(1, name="other"))
    assert set(both.best()["model"]) == {"vectors", "other"}


@pytest.mark.slow
def test_a_folder_that_was_retrained_is_another_encoder(tiny_bert, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    before = sp.load_encoder(folder)
    assert before.identity == sp.load_encoder(tiny_bert).identity
    first, model = run(before), before.transformer.module
    with torch.no_grad():
        model.get_input_embeddings().weight.mul_(2)
    model.save_pretrained(folder)
    with pytest.raises(sp.InputError, match="differ in their weights"):
        first + run(folder, layers=1)


@pytest.mark.slow
def test_vector_files_are_known_by_content_and_one_model_may_span_several(tmp_path):
    files = hdf5(tmp_path, 0)
    first = run(sp.from_hdf5(files, TOY))
    with pytest.raises(sp.InputError, match="differ in their outputs"):
        first + run(sp.from_hdf5(hdf5(tmp_path, 1), TOY), seeds=1)
    assert_silent(first.probe("depth"), sp.from_hdf5(files["dev"], TOY.dev).embed(TOY.dev, 0))


@pytest.mark.slow
def test_the_same_words_written_otherwise_are_not_taken_for_seeds(tiny_bert):
    def written(space):
        parts = ([replace(s, text=space.join(s.words)) for s in p] for p in TOY.splits.values())
        return sp.Treebank(*parts, keep_overlap=True)

    encoder = sp.load_encoder(tiny_bert, text="original")
    with pytest.raises(sp.InputError, match="differ in their text"):
        run(encoder, written(" ")) + run(encoder, written(""), seeds=1)


def test_two_setups_of_a_task_are_not_taken_for_seeds():
    def task(positive):
        return sp.ProbeTask("tag", TOY, "f1", positive, target="upos")

    nouns = sp.sweep(Own(0), tasks=task("NOUN"), layers=0, schedule="paper")
    with pytest.raises(sp.InputError, match="differ in their positive"):
        nouns + sp.sweep(Own(0), tasks=task("VERB"), layers=0, seeds=1, schedule="paper")


def test_a_stored_mixture_opens_as_two_models(tmp_path, monkeypatch):
    parts = run(arrays(0)), run(arrays(1), seeds=1)
    with monkeypatch.context() as patch:
        patch.setattr(joining._Model, "differences", lambda *_: [])
        (parts[0] + parts[1]).save(tmp_path / "run")
    opened = sp.load_results(tmp_path / "run")
    for name, part in zip(["vectors", "vectors (2)"], parts):
        assert opened.cell("depth", model=name).values == part.cell("depth").values
    assert "vectors (2) is another model" in str(opened)


@pytest.mark.slow
def test_the_folder_in_the_cache_keeps_its_name(encoder):
    """It is the hash of the cache's version, these settings and the precision."""
    record = json.loads(json.dumps(encoder.identity.as_json()))
    names = [
        "weights",
        "config",
        "tokenizer",
        "special_tokens",
        "window",
        "pooling",
        "tokenization",
    ]
    expected = fingerprint(1, {name: record[name] for name in names}, "float16")
    assert cache_key(encoder.identity) == cache_key(EncoderIdentity.from_json(record)) == expected


@pytest.mark.slow
def test_another_version_of_the_libraries_is_not_another_encoder(encoder):
    changed = replace(encoder.identity, config="other")
    assert changed.differences(encoder.identity) == ["config"]
    assert not replace(changed, basis="transformers 99").differences(encoder.identity)


# A probe's check of its vectors


@pytest.fixture(scope="module")
def probe(encoder):
    return sp.DepthProbe(2, epochs=1).fit(encoder.embed(TOY.dev, 1), TOY.dev)


@pytest.mark.parametrize(
    "options",
    [{"text": "original"}, {"tokenization": "2019"}, {"pooling": "last"}, {"precision": "float32"}],
)
@pytest.mark.slow
def test_a_saved_probe_warns_of_vectors_made_otherwise(probe, tiny_bert, tmp_path, options):
    probe.save(tmp_path)
    vectors = sp.load_encoder(tiny_bert, name=probe.source_.encoder, **options).embed(TOY.dev, 1)
    with pytest.warns(sp.SyntaxprobeWarning, match=f"differ in their {next(iter(options))}"):
        sp.load_probe(tmp_path).predict(vectors)


def test_a_probe_knows_its_arrays_under_any_name():
    probe = run(arrays(0)).probe("depth")
    assert_silent(probe, arrays(0, name="again").embed(TOY.dev, 0))
    with pytest.warns(sp.SyntaxprobeWarning, match="differ in their weights"):
        probe.predict(arrays(1).embed(TOY.dev, 0))


@pytest.mark.slow
def test_a_probe_of_version_1_takes_its_own_vectors_in_silence(tiny_bert, tmp_path):
    header, _ = load_arrays(STORED / "probe-1.safetensors", "probe", 1)
    model = sp.load_encoder(tiny_bert, tokenization="2019", precision="float32")
    for number, (encoder, pooling, weights) in enumerate(
        [
            (model, "mean", model.identity.weights),
            (arrays(0), None, None),
            (baseline(0), None, None),
        ]
    ):
        source = {"encoder": encoder.name, "layer": 0, "pooling": pooling, "weights": weights}
        matrix = np.ones((2, (vectors := encoder.embed(TOY.dev, 0)).width), np.float32)
        stored = {name: header[name] for name in ("kind", "options", "history", "target")}
        file = tmp_path / f"{number}.safetensors"
        save_arrays(file, "probe", 1, stored | {"source": source}, {"matrix": matrix})
        assert_silent(sp.load_probe(file), vectors)
    with pytest.warns(sp.SyntaxprobeWarning, match="differ in their name"):
        sp.load_probe(file).predict(arrays(0).embed(TOY.dev, 0))


def test_a_probe_in_older_results_is_checked_by_their_record():
    probe = sp.load_results(STORED / "results-1").probe("depth", step=1)
    assert_silent(probe, ToyEncoder().embed(TOY.dev, 1))
    with pytest.warns(sp.SyntaxprobeWarning, match="differ in their precision"):
        probe.predict(ToyEncoder(precision="float32").embed(TOY.dev, 1))


def test_an_encoder_is_found_again_by_content():
    cell = replace(run(arrays(0)).cell("depth"), encoder=None)
    assert find_encoder(cell, [arrays(1), arrays(0, name="again")]).identity == arrays(0).identity
    with pytest.raises(sp.InputError, match="differs in its weights"):
        find_encoder(cell, arrays(1))


# Corpora


@pytest.mark.slow
def test_two_corpora_with_one_name_stay_two(tmp_path, sample):
    parts = []
    for folder, sentences in (("en", sample.train[:40]), ("other", sample.train[40:80])):
        (file := tmp_path / folder / "data" / "train.conllu").parent.mkdir(parents=True)
        file.write_text(format_conllu(sentences), "utf-8")
        with warnings.catch_warnings(action="ignore"):
            parts.append(run(ToyEncoder(), file, layers=len(parts)))
    both = parts[0] + parts[1]
    best = both.best().groupby("corpus")["layer"].unique()
    assert best.map(list).to_dict() == {"data": [0], "data (2)": [1]}
    assert "data (2) is another corpus" in str(both)

    assert (both + parts[1] + both.select(corpus="data (2)")).table.equals(both.table)
    both.save(tmp_path / "run")
    assert sp.load_results(tmp_path / "run").table.equals(both.table)
    other = both.select(corpus="data (2)")
    assert sp.compare(other, "LINEAR").equals(sp.compare(parts[1], "LINEAR"))


def test_other_training_sentences_make_another_corpus_but_fewer_do_not():
    first = run(Own(0))
    reversed_ = first + run(Own(0), replace(TOY, train=TOY.train[::-1]), seeds=1)
    assert set(reversed_.table["corpus"]) == {"toy", "toy (2)"}
    assert set((first + run(Own(0), max_train=12)).table["corpus"]) == {"toy"}


@pytest.mark.slow
def test_two_sources_with_one_name_stay_two():
    def onto_toy(words):
        source = replace(toy_treebank(words), name="source")
        found = sp.transfer(
            ToyEncoder(), [source, TOY], schedule="paper", layers=0, ranks=2, probes="depth"
        )
        return found.select(corpus="toy")

    both = onto_toy("a") + onto_toy("b")
    assert set(both.best()["trained_on"]) == {"toy", "source", "source (2)"}


def test_compare_says_when_the_training_data_differ():
    full = run(Own(0))
    assert "note" not in sp.compare(full, run(Own(0), layers=1))
    with pytest.warns(sp.SyntaxprobeWarning, match=r"training data \(24 sentences of toy .* 12"):
        found = sp.compare(full, run(Own(0), max_train=12))
    assert found["note"].str.contains("training data").all()


# Methods


@pytest.mark.slow
def test_results_of_an_older_method_are_never_seeds_of_the_new():
    old = sp.load_results(STORED / "results-2").select(trained_on="toy", corpus="toy")
    new = run(ToyEncoder(), layers=1, probes="upos", seeds=1, schedule="fast")
    both = old + new
    assert sorted(both.best().query("probe == 'upos'")["method_version"].unique()) == [1, 2]
    with pytest.raises(sp.InputError, match="choose one by method_version"):
        both.probe("upos")
    assert (both.select(method_version=2) + new).cell("upos").tags == {}
    with pytest.warns(sp.SyntaxprobeWarning, match=r"method of training \(version 1 against 2"):
        sp.compare(old.select(probe="upos"), new)


def test_a_task_model_s_scores_are_tied_to_its_vectors_and_options(cache):
    tagged = [[sp.TaggedSentence(s.words, ["B-X"] * len(s)) for s in TOY.dev[:4]]] * 3
    corpus = sp.Splits(*tagged, keep_overlap=True)

    def cell(encoder, seed=0, hidden=4):
        options = {"epochs": 1, "hidden": hidden}
        inputs = TaskInputs("ner", corpus, encoder, preset="tiny", options=options)
        return run_cell(ModelOnTask(inputs, seed=seed))

    first = cell(Own(0))
    assert cell(Own(0)).key == first.key != cell(Own(1)).key
    with pytest.raises(sp.InputError, match="differ in their options"):
        sp.Results([first, cell(Own(0), seed=1, hidden=6)])
