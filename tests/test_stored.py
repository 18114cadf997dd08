"""Files that earlier releases wrote still open. Never regenerate tests/stored: add to it."""

import ast
import json
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import syntaxprobe as sp
from syntaxprobe.core.files import load_arrays
from syntaxprobe.corpora.formats.tagged import write_tagged
from syntaxprobe.corpora.identity import CorpusIdentity
from syntaxprobe.encoders.vectors import Source
from syntaxprobe.msync import texts
from syntaxprobe.msync.batches import chunk_labels, number_tags
from syntaxprobe.probes.kinds import CLASSES
from syntaxprobe.results.cells import load_cell
from testkit.paths import STORED
from testkit.toy_encoder import CORPUS, ToyEncoder, expected
from testkit.toy_stream import STREAM, RunningCount
from testkit.toy_treebank import toy_treebank

PACKAGE = Path(sp.__file__).parent


def stored_headers():
    texts = [path.read_bytes() for path in STORED.rglob("*.json")]
    for path in [*STORED.rglob("*.safetensors"), *STORED.rglob("*.state")]:
        with safe_open(path, "numpy") as file:
            texts.append(file.metadata()["syntaxprobe"])
    return [header for header in map(json.loads, texts) if "format" in header]


def descendants(base):
    return [base, *(kin for child in base.__subclasses__() for kin in descendants(child))]


def stamps(tree):
    """For each call that writes a format: the class that it is in, its kind and its version."""
    for statement in tree.body:
        owner = statement.name if isinstance(statement, ast.ClassDef) else None
        for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            first = {"stamp": 0, "RunFormat": 0, "save_arrays": 1, "save_weights": 1}.get(
                ast.unparse(call.func).split(".")[-1]
            )
            if first is not None:
                yield owner, *map(ast.unparse, call.args[first : first + 2])


def module_at(path):
    return import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))


def writable_formats():
    """The kind and newest version of all that the source stamps."""
    formats = set()
    for path in set(PACKAGE.glob("*/**/*.py")) - {
        PACKAGE / "core" / f"{n}.py" for n in ("files", "outputs")
    }:
        for owner, kind, version in stamps(ast.parse(path.read_text("utf-8"))):
            names = vars(module_at(path))
            if "self." not in kind + version:
                formats.add((eval(kind, names), eval(version, names)))
                continue
            for sibling in path.parent.glob("*.py"):  # Defines the classes that inherit the call
                module_at(sibling)
            for model in (c for c in descendants(names[owner]) if hasattr(c, "kind")):
                formats.add((eval(kind, names, {"self": model}), model.format_version))
    return formats


def test_every_version_of_every_format_has_an_example():
    wanted = {
        (f"syntaxprobe.{kind}", version)
        for kind, newest in writable_formats()
        for version in range(1, newest + 1)
    }
    assert wanted == {(header["format"], header["version"]) for header in stored_headers()}


def test_every_class_of_probe_has_an_example():
    kinds = {header.get("probe", header).get("kind") for header in stored_headers()}
    assert {CLASSES[kind] for kind in kinds - {None}} == set(CLASSES.values())


def test_probe_version_1():
    probe = sp.load_probe(STORED / "probe-1.safetensors")
    assert (probe.kind, probe.rank, probe.seed) == ("distance", 2, 3)
    assert (probe.source_.encoder, probe.source_.layer) == ("toy", 1)
    assert probe.matrix_.tolist() == [[1, 0, 0, 0], [0, 2, 0, 0]]
    assert probe.predict([np.eye(4)[:2]])[0].tolist() == [[0, 5], [5, 0]]


def test_results_version_1():
    results = sp.load_results(STORED / "results-1")
    written = pd.read_csv(STORED / "results-1" / "results.csv")
    for column in written:
        assert results.table[column].dropna().tolist() == pytest.approx(
            written[column].dropna().tolist()
        )
    assert results.probe("depth", step=1).matrix_.shape == (2, 4)
    assert results.sentence_scores("depth", step=1)["length"].tolist() == [5, 5]
    assert results.settings[0]["corpus"]["name"] == "chains"


def test_cached_vectors_version_1(cache):
    shutil.copytree(STORED / "cache-1", cache)
    encoder = ToyEncoder()
    assert (encoder.embed(CORPUS[:1], 1)[0] == expected(CORPUS[0], 1)).all()
    assert not encoder.asked


def test_results_version_1_have_blank_intervals_and_say_so():
    old = sp.load_results(STORED / "results-1")
    assert old.table["low"].isna().all() and set(old.table["control"]) == {"none"}
    assert "±" not in str(old) and "run the sweep again" in str(old)
    with pytest.warns(sp.SyntaxprobeWarning, match="sentences are resampled"):
        assert list(sp.compare(old.select(step=1), "LINEAR")["difference"]) == pytest.approx(
            [-0.5, -0.8]
        )


def test_a_tag_of_version_1_may_have_the_name_of_a_new_column(tmp_path):
    index = shutil.copytree(STORED / "results-1", tmp_path / "run") / "results.json"
    index.write_text(index.read_text().replace('"step"', '"control"'))
    with pytest.warns(sp.SyntaxprobeWarning, match="tag_control"):
        assert sp.load_results(index).probe("depth", tag_control=1).seed == 1


def test_cached_cells_of_the_first_method_open_but_are_not_served(cache):
    shutil.copytree(STORED / "cells-1", cache)
    old = [load_cell(cache, file.stem) for file in (cache / "cells").iterdir()]
    assert [cell.probe.matrix_.shape for cell in old] == [(2, 4), (2, 4)]
    encoder = ToyEncoder()
    results = sp.sweep(encoder, toy_treebank(), layers=1, ranks=2, schedule="paper")
    assert encoder.asked and not {cell.key for cell in old} & {c.key for c in results.cells}


def test_probe_version_3():
    probe = sp.load_probe(STORED / "probe-3.safetensors")
    assert probe.source_ == Source(ToyEncoder().identity, 1) and probe.matrix_.shape == (2, 4)


def test_results_version_3():
    results = sp.load_results(STORED / "results-3")
    written = pd.read_csv(STORED / "results-3" / "results.csv")
    for column in written:
        assert results.table[column].dropna().tolist() == pytest.approx(
            written[column].dropna().tolist()
        )
    cell = results.cell("depth")
    assert cell.encoder_identity == cell.probe.source_.identity == ToyEncoder().identity
    assert (cell.corpus_identity, cell.method_version) == (CorpusIdentity.of(toy_treebank()), 2)


def test_results_of_pairs_and_edits():
    results = sp.load_results(folder := STORED / "results-4-behaviour")
    written = pd.read_csv(folder / "results.csv")
    for column in ("probe", "control", "metric", "value", "low", "high"):
        assert results.table[column].tolist() == pytest.approx(written[column].tolist())
    assert results.sentence_scores("minimal pairs").eval("good_bits < bad_bits").all()
    swapped = results.select(probe="interchange of distance")
    assert sp.compare(swapped, "equal rank", metric="log_odds")["low"].item() > 0


def test_results_version_2():
    results = sp.load_results(STORED / "results-2")
    written = pd.read_csv(STORED / "results-2" / "results.csv")
    assert written["low"].notna().all() and set(written["control"]) == {"none", "position", "task"}
    for column in written:
        assert results.table[column].dropna().tolist() == pytest.approx(
            written[column].dropna().tolist()
        )
    own = results.select(trained_on="toy", corpus="toy")
    assert own.probe("upos").labels_ == ["NOUN", "VERB"]
    assert own.cell("upos").units["test"].tolist() == [number // 2 for number in range(24)]
    [found] = sp.compare(own, "position").query("metric == 'accuracy'")["a"]
    assert found == own.cell("upos").values["test"]["accuracy"]


def test_chunker_report_version_1(tmp_path):
    """Only other programs read it, so what must hold is that a report still has its fields."""
    report = json.loads((STORED / "chunker-1" / "report.json").read_bytes())
    chunker, words = sp.load_tagger(STORED / "chunker-1"), ["hares", "often", "run"]
    assert chunker.fingerprint() == report["chunker"]
    tags = ["B-NP", "B-ADVP", "B-VP"]
    assert chunker.predict([words]) == [tags]

    for split in ("train", "dev", "test"):
        write_tagged(
            tmp_path / "conll" / f"{split}.txt", [sp.TaggedSentence([split, *words[1:]], tags)]
        )
    sp.train_chunker(out := tmp_path / "out", tmp_path / "conll", epochs=1)
    today = json.loads((out / "report.json").read_bytes())
    for name, field in report.items():
        assert type(today[name]) is type(field)
        assert not isinstance(field, dict) or set(field) <= set(today[name])
    tables = [pd.read_csv(folder / "types.csv") for folder in (STORED / "chunker-1", out)]
    assert set(tables[0]) <= set(tables[1])


def test_cached_text_version_1(cache, monkeypatch):
    shutil.copytree(STORED / "texts-1", cache)
    chunker, file = sp.load_tagger(STORED / "chunker-1"), STORED / "pretraining-1" / "text.txt"
    monkeypatch.delattr(texts, "_save")
    text = texts.Text([file], "lines")
    assert list(text.sentences(0)) == [line.split() for line in file.read_text().splitlines()]
    assert text.counts.tolist() == [6, 6, 3, 6, 3, 3, 3]
    tags = number_tags([["B-NP", "B-ADVP", "B-VP"]] * 6, chunk_labels(chunker))
    assert text.tags(0, chunker).tolist() == tags.tolist()


def test_softmax_version_1():
    _, arrays = load_arrays(STORED / "softmax-1.safetensors", "softmax", 1)
    vocabulary = texts.Vocabulary(texts.Text([STORED / "pretraining-1" / "text.txt"], "lines"))
    assert json.loads(arrays["words"].tobytes()) == vocabulary.words
    assert arrays["table"].shape == (8, 17)
    assert arrays["table"][0, :2] == pytest.approx([-0.11802759, -0.39351988])


def test_the_state_of_a_stream_version_1(cache):
    """It was stopped after the first of its two segments."""
    shutil.copytree(STORED / "stream-1", cache)
    vectors = (encoder := RunningCount()).embed(STREAM, 0)
    assert [rows[-1, 0] for rows in vectors] == [0, 1, 2, 3] and encoder.asked == STREAM[3:]


def test_reproduction_version_1():
    stored = sp.load_reproduction(STORED / "reproduction-1")
    [row], [example] = stored.rows, stored.examples
    assert stored.statement == "A toy treebank stands in." and list(example.heads) == [
        0,
        1,
        1,
        1,
        1,
    ]
    assert (row.name, row.model, row.layer, row.rank) == ("BERTBASE7", "toy", 1, 4)
    assert row.predictions["distance"][0][0, 1] == pytest.approx(0.9070538)
    assert row.predictions["depth"][0][0] == pytest.approx(1.0451831)
    assert stored.table().loc["BERTBASE7"].iloc[0, :2].tolist() == ["34.2", "0.552"]
