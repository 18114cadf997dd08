"""A probe of a layer that is streamed from disk is the same probe, bit for bit."""

import tracemalloc

import numpy as np
import pytest

import syntaxprobe as sp
from syntaxprobe.core.rows import DiskRows
from syntaxprobe.encoders.vectors import as_vectors
from syntaxprobe.probes import streaming, targets
from testkit.memory import no_room, noise
from testkit.tiny_models import tiny_model

pytestmark = pytest.mark.usefixtures("cache")


def chain(sentence):
    places = np.arange(len(sentence))
    return abs(places[:, None] - places) ** 0.5


PROBES = {
    "distance": lambda **options: sp.DistanceProbe(4, **options),
    "own target": lambda **options: sp.DistanceProbe(4, target=chain, **options),
    "depth": lambda **options: sp.DepthProbe(4, **options),
    "depprobe": lambda **options: sp.DepProbe(4, **options),
    "polar": lambda **options: sp.PolarProbe(4, **options),
    "upos": lambda **options: sp.LinearProbe("upos", **options),
    "f1": lambda **options: sp.LinearProbe("upos", metric="f1", positive="ADJ", **options),
}


@pytest.mark.parametrize("schedule", ["fast", "paper"])
@pytest.mark.parametrize("kind", PROBES)
def test_a_streamed_probe_is_the_same_probe(sample, kind, schedule):
    train, dev = sample.train[:45], sample.dev[:15]

    def run(place):
        vectors, held_out = as_vectors(noise(train)), as_vectors(noise(dev, 1))
        assert isinstance(vectors.rows, place) and isinstance(held_out.rows, place)
        probe = PROBES[kind](schedule=schedule, epochs=2).fit(vectors, train, (held_out, dev))
        return probe.arrays(), probe.history_, probe.score_sentences(held_out, dev)

    wanted = run(np.ndarray)
    with no_room():
        np.testing.assert_equal(run(DiskRows), wanted)


@pytest.mark.parametrize("kind", ["distance", "depth", "depprobe", "polar"])
def test_scores_do_not_depend_on_the_parts(sample, kind, monkeypatch):
    vectors = noise(corpus := sample.dev[:40])
    if kind == "depprobe":
        vectors = {"heads": vectors, "relations": noise(corpus, 1)}
    probe = PROBES[kind](epochs=1).fit(vectors, corpus)
    wanted = probe.score_sentences(vectors, corpus)
    for module in (streaming, targets):
        monkeypatch.setattr(module, "PART_PAIRS", 3000)
    np.testing.assert_equal(probe.score_sentences(vectors, corpus), wanted)


@pytest.mark.slow
def test_a_streamed_sweep_gives_the_same_table(sample, tmp_path, monkeypatch):
    encoder = sp.load_encoder(*tiny_model("bert"))
    treebank = sp.Treebank(sample.train[:12], sample.dev[:8], sample.test[:8])
    monkeypatch.setattr("syntaxprobe.probes.linear_fitting._LEAST_STEPS", 3)
    options = {"layers": 1, "probes": "upos", "controls": ["task", "mdl", "conditional"]}
    wanted = sp.sweep(encoder, treebank, **options).table
    monkeypatch.setenv("SYNTAXPROBE_CACHE", str(tmp_path / "other"))
    with no_room():
        assert sp.sweep(encoder, treebank, **options).table.equals(wanted)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["distance", "polar", "upos"])
def test_arrays_do_not_grow_with_the_corpus(kind, monkeypatch):
    """A word has 512 bytes of vector and 400 of distances, and may add only 80 to the peak."""
    tags = {"upos": ["X", "NOUN"] * 50, "relations": ["root", *["dep"] * 99]}
    sentence = sp.Sentence(["a"] * 100, [0, *[1] * 99], **tags)
    fixed_sizes = {"streaming.PART_PAIRS": 20_000, "targets.PART_PAIRS": 20_000}
    fixed_sizes |= {"streaming.MAX_TOKENS": 200, "structural_fitting.MAX_TOKENS": 200}
    for name, size in (fixed_sizes | {"conditioning._SAMPLE": 200}).items():
        monkeypatch.setattr(f"syntaxprobe.probes.{name}", size)

    def run(count):
        corpus, [array] = [sentence] * count, noise([sentence], width=256)
        vectors = as_vectors(array for _ in corpus)
        probe = PROBES[kind](epochs=1).fit(vectors, corpus, (vectors, corpus))
        probe.score_sentences(vectors, corpus)

    def peak(count):
        tracemalloc.start()
        try:
            run(count)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with no_room():
        run(1)  # Imports whatever is imported on first use.
        assert peak(42) - peak(21) < 80 * 21 * 100
