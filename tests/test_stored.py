"""Files that earlier releases wrote still open. Never regenerate tests/stored: add to it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy_encoder import CORPUS, ToyEncoder, expected

import syntaxprobe as sp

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
