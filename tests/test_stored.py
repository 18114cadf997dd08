"""Files that earlier releases wrote still open. Never regenerate tests/stored: add to it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy_encoder import CORPUS, ToyEncoder, expected
from toy_treebank import toy_treebank

import syntaxprobe as sp
from syntaxprobe.experiments.shipped import shipped_results
from syntaxprobe.probes.structural import StructuralProbe

STORED = Path(__file__).parent / "stored"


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
    for results in (sp.load_results(STORED / "results-1"), shipped_results()):
        assert results.table["low"].isna().all() and set(results.table["control"]) == {"none"}
        assert "±" not in str(results) and "run the sweep again" in str(results)
    old = sp.load_results(STORED / "results-1")
    with pytest.warns(sp.SyntaxprobeWarning, match="sentences are resampled"):
        assert list(sp.compare(old.select(step=1), "LINEAR")["difference"]) == pytest.approx(
            [-0.5, -0.8]
        )


def test_a_tag_of_version_1_may_have_the_name_of_a_new_column(tmp_path):
    index = shutil.copytree(STORED / "results-1", tmp_path / "run") / "results.json"
    index.write_text(index.read_text().replace('"step"', '"control"'))
    with pytest.warns(sp.SyntaxprobeWarning, match="tag_control"):
        assert sp.load_results(index).probe("depth", tag_control=1).seed == 1


def test_cached_cells_version_1_are_reused_and_get_intervals(cache, monkeypatch):
    shutil.copytree(STORED / "cells-1", cache)
    monkeypatch.delattr(StructuralProbe, "fit")
    encoder = ToyEncoder()
    results = sp.sweep(encoder, toy_treebank(), layers=1, ranks=2, schedule="paper")
    assert not encoder.asked and results.probe("distance").matrix_.shape == (2, 4)
    row = results.best().query("split == 'test' and metric == 'dspr'").iloc[0]
    assert row["low"] < row["value"] < row["high"] and "12 test documents" in str(results)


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
