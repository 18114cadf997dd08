"""Trees and scores, against brute force, SciPy, published check values and the 2019 code."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import syntaxprobe as sp
from syntaxprobe.corpora.sentences import tree_depths, tree_distances
from syntaxprobe.metrics.decoding import spanning_trees
from syntaxprobe.metrics.pooling import REPORTED, pool
from syntaxprobe.metrics.structural import (
    score_depths,
    score_distances,
    spearman_by_length,
)
from testkit import twins


@st.composite
def trees(draw):
    """Any tree or forest: each word, in a random order, attaches to an earlier one or to 0."""
    order = draw(st.permutations(range(1, draw(st.integers(1, 9)) + 1)))
    heads = {word: draw(st.sampled_from(order[:at] * 4 + [0])) for at, word in enumerate(order)}
    return sp.Sentence(["w"] * len(order), [heads[word] for word in sorted(heads)])


corpora, seeds = st.lists(trees(), min_size=1, max_size=6), st.integers(0, 1000)


@pytest.mark.slow
@given(corpora)
def test_distances_and_depths(corpus):
    for sentence, distances, depths in zip(corpus, tree_distances(corpus), tree_depths(corpus)):
        assert (distances == twins.tree_distances(sentence.heads)).all()
        assert (depths == twins.tree_depths(sentence.heads)).all()


def tied_distances(length, rng):
    upper = np.triu(rng.integers(1, 4, (length, length)), k=1)
    return (upper + upper.T).astype(np.float32)


@pytest.mark.slow
@given(corpora, seeds)
def test_spanning_trees_break_ties_as_kruskal_does(corpus, seed):
    rng = np.random.default_rng(seed)
    matrices = [tied_distances(len(sentence), rng) for sentence in corpus]
    masks = [rng.random(len(sentence)) < 0.3 for sentence in corpus]
    assert spanning_trees(matrices, masks) == list(map(twins.spanning_tree, matrices, masks))


@pytest.mark.slow
@settings(max_examples=20)
@given(corpora, seeds)
def test_distance_scores(corpus, seed):
    rng = np.random.default_rng(seed)
    predicted = [tied_distances(len(sentence), rng) for sentence in corpus]
    masks = [rng.random(len(sentence)) < 0.3 for sentence in corpus]
    found = pool(REPORTED["distance"], score_distances(predicted, tree_distances(corpus), masks))
    assert found == pytest.approx(twins.distance_scores(predicted, corpus, masks), nan_ok=True)


@pytest.mark.slow
@given(
    st.lists(trees().filter(lambda s: any(s.heads) or len(s) < 5), min_size=1, max_size=6), seeds
)
def test_depth_scores(corpus, seed):
    rng = np.random.default_rng(seed)
    predicted = [rng.permutation(len(sentence)) // 2 for sentence in corpus]
    masks = [rng.random(len(sentence)) < 0.5 for sentence in corpus]
    found = pool(REPORTED["depth"], score_depths(predicted, tree_depths(corpus), masks))
    assert found == pytest.approx(twins.depth_scores(predicted, corpus, masks), nan_ok=True)


def test_correlations_count_lengths_5_to_50_equally():
    scores = {
        "length": np.array([4, 5, 5, 5, 50, 51]),
        "spearman": np.array([-1, 0.2, 0.2, 0.2, 0.6, -1]),
        "correct": np.zeros(6),
        "total": np.ones(6),
    }
    assert pool(REPORTED["depth"], scores)["nspr"] == pytest.approx(0.4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("punctuation", "correct", "total", "sentence_mean"),
    [("ptb", 8_636, 20_087, 51.44), ("upos", 8_589, 19_952, 51.32), ("keep", 9_325, 23_017, 49.83)],
)
def test_linear_on_ewt(ewt, punctuation, correct, total, sentence_mean):
    scores = sp.LinearBaseline().score_sentences(ewt.test, punctuation)
    assert (scores["correct"].sum(), scores["total"].sum()) == (correct, total)
    assert pool(["uuas"], scores)["uuas"] == correct / total
    has_edges = scores["total"] > 0
    shares = scores["correct"][has_edges] / scores["total"][has_edges]
    assert round(100 * shares.mean(), 2) == sentence_mean


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("distance", {"uuas": "dev.uuas", "dspr": "dev.spearmanr-5_50-mean"}),
        ("depth", {"root_accuracy": "dev.root_acc", "nspr": "dev.spearmanr-5_50-mean"}),
    ],
)
def test_parity_with_the_2019_code(shared, ewt, ewt_dev_vectors, kind, files):
    """Checks reading, alignment, layer numbering, the cache and the metrics at once."""
    oracle = shared / "oracle" / kind
    probe, vectors = sp.load_probe(oracle / "predictor.params", kind=kind), ewt_dev_vectors
    stored = torch.load(oracle / "predictor.params", weights_only=True)["proj"]
    assert (probe.matrix_ == stored.T.numpy()).all()

    expected = {name: float((oracle / file).read_text().split()[0]) for name, file in files.items()}
    assert probe.evaluate(vectors, ewt.dev, "ptb") == pytest.approx(expected, abs=0.001)
    halved = [words.astype(np.float16) for words in vectors]  # As the cache has them by default
    assert probe.evaluate(halved, ewt.dev, "ptb") == pytest.approx(expected, abs=0.001)
    by_length = {int(n): mean for n, mean in np.loadtxt(oracle / "dev.spearmanr") if n > 1}
    found = spearman_by_length(probe.score_sentences(vectors, ewt.dev, "ptb"))
    assert found == pytest.approx(by_length, abs=0.002)
