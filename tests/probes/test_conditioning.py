"""The fast schedules find what is there, however the vectors hide it."""

import numpy as np
import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.metrics.attachment import gold_relations
from syntaxprobe.probes.geometry import Form
from testkit.planted import plant_labelled_trees, plant_trees


def long_words(vectors, rng):
    """One word in a hundred is a thousand times as long."""
    return [v * np.where(rng.random((len(v), 1)) < 0.01, 1000, 1) for v in vectors]


def massive_direction(vectors, rng):
    """One word in twenty lies far out along an axis of its own, as ModernBERT's do."""
    far = [300 * rng.random((len(v), 1)) * (rng.random((len(v), 1)) < 0.05) for v in vectors]
    return rotated([np.hstack(pair) for pair in zip(vectors, far)])


def common_factors(vectors, rng):
    """Three strong factors run through every dimension."""
    return rotated([np.hstack([v, 100 * rng.normal(size=(len(v), 3))]) for v in vectors])


def rotated(vectors):
    width = vectors[0].shape[1]
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(width, width)))[0]
    return [v @ rotation for v in vectors]


@pytest.mark.slow
def test_four_long_training_words_do_not_hide_the_trees(sample):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(64, 64)) / 8

    def paths(sentence):
        rows = np.zeros((len(sentence), 64))
        for word in range(len(sentence)):
            node = word
            while sentence.heads[node]:
                rows[word, node] = 1
                node = sentence.heads[node] - 1
        return (rows @ mixing + 0.02 * rng.normal(size=rows.shape)).astype("float32")

    vectors = {split: [paths(s) for s in part] for split, part in sample.splits.items()}
    for index in (10, 90, 170, 250):
        vectors["train"][index][-1] *= 100
    results = sp.sweep(sp.from_vectors(vectors, sample), sample, ranks=64)
    scores = results.best().query("split == 'test'").set_index("metric")["value"]
    assert scores["uuas"] > 0.98 and scores["root_accuracy"] > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("hide", [long_words, massive_direction, common_factors])
@pytest.mark.parametrize(
    ("probe", "metric"),
    [
        (sp.DistanceProbe(64), "uuas"),
        (sp.DepthProbe(64), "nspr"),
        (sp.DepProbe(64), "las"),
        (sp.PolarProbe(64, angle_weight=3), "las"),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_hidden_trees_score_as_plain_ones(sample, plain_scores, probe, metric, hide):
    train, test = plant(sample, probe)
    rng = np.random.default_rng(0)
    # A word that is stretched has lost its place in the tree, so the test words keep theirs.
    hidden = hide(train, rng), test if hide is long_words else hide(test, rng)
    if probe.kind not in plain_scores:
        plain_scores[probe.kind] = score(sample, probe, train, test)[metric]
    assert plain_scores[probe.kind] > 0.8
    assert score(sample, probe, *hidden)[metric] > plain_scores[probe.kind] - 0.03


@pytest.fixture(scope="module")
def plain_scores():
    return {}


def plant(sample, probe):
    parts = sample.train, sample.test
    if probe.kind in ("distance", "depth"):
        return [plant_trees(part, seed) for seed, part in enumerate(parts)]
    names = sorted({name for part in parts for names in gold_relations(part) for name in names})
    along = "paths" if probe.kind == "polar" else "words"
    return [plant_labelled_trees(part, seed, names, along) for seed, part in enumerate(parts)]


def score(sample, probe, train, test):
    return probe.fit(train, sample.train).evaluate(test, sample.test, "keep")


@pytest.mark.slow
def test_wrong_dev_labels_make_a_probe_less_sure_and_keep_its_answers():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, size=(3, 300, 10), p=[0.8, 0.15, 0.05])
    train, dev, test = 2 * np.eye(8)[labels] + rng.normal(size=(*labels.shape, 8))
    wrong = labels[1].copy()
    wrong[:60] = 2
    sure, unsure = (
        sp.LinearProbe("tags").fit(train, labels[0].tolist(), (dev, gold.tolist()))
        for gold in (labels[1], wrong)
    )
    assert unsure.history_[-1]["confidence"] < 0.6 * sure.history_[-1]["confidence"]
    assert np.mean(np.array(sure.predict(test)) == np.array(unsure.predict(test))) > 0.995


@pytest.mark.parametrize("is_pairwise", [True, False])
def test_the_tempered_gradient_equals_autograd(is_pairwise):
    generator = torch.Generator().manual_seed(0)
    matrix = torch.randn(3, 5, generator=generator, dtype=torch.float64).requires_grad_()
    vectors = torch.randn(2, 6, 5, generator=generator, dtype=torch.float64)
    points = vectors @ matrix.T
    predicted = (points[:, :, None] - points[:, None] if is_pairwise else points).square().sum(-1)
    errors, targets = (predicted - 2).abs(), torch.full_like(predicted, 2)
    assert (errors > 5).any() and (errors < 5).any()
    expected = torch.where(errors > 5, 5 * (1 + (errors / 5).log()), errors).sum()
    expected.backward()
    form = Form(is_pairwise, tolerance=3)
    found = form.loss_and_gradient(matrix.detach(), vectors, targets, torch.ones_like(targets))
    torch.testing.assert_close(found, (expected, matrix.grad))
