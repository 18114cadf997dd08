"""Control tasks, description length and conditional probing, where the answer is known."""

from collections import Counter

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

import syntaxprobe as sp
from syntaxprobe.probes.controls import conditional_scores, control_labels, online_code

SPLITS = ("train", "dev", "test")


def test_control_labels_follow_the_word_and_the_labels_frequencies():
    sentences = [
        sp.TaggedSentence([f"w{i}", f"W{i}", f"x{i}", "the"], [*"aaab"]) for i in range(1000)
    ]
    splits = {"train": sentences, "test": sentences[::-1]}
    drawn = control_labels(sp.LinearProbe("tags"), splits)
    assert drawn["test"] == drawn["train"][::-1]
    assert len({labels[3] for labels in drawn["train"]}) == 1
    assert any(labels[0] != labels[1] for labels in drawn["train"])
    counts = Counter(label for labels in drawn["train"] for label in labels[:3])
    assert chisquare([counts["a"], counts["b"]], [2250, 750]).pvalue > 0.01
    assert drawn == control_labels(sp.LinearProbe("tags"), dict(reversed(splits.items())))
    assert drawn != control_labels(sp.LinearProbe("tags", seed=1), splits)


def test_words_without_a_label_get_no_control_label():
    sentence = sp.Sentence(["a", "b"], [0, 1], xpos=["X", "_"])
    assert control_labels(sp.LinearProbe("xpos"), {"train": [sentence]}) == {"train": [["X", None]]}


def test_online_code_matches_a_plain_sender():
    rng = np.random.default_rng(0)
    labels = rng.choice(5, size=(40, 2), p=[0.5, 0.3, 0.1, 0.05, 0.05])
    vectors = np.eye(5)[labels] + rng.normal(size=(40, 2, 5))
    probe, dev = sp.LinearProbe("tags", seed=2, epochs=10), (vectors[:9], labels[:9])
    found = online_code(probe, vectors, labels, dev)
    assert not hasattr(probe, "matrix_") and len(np.unique(labels)) == 5

    order, expected = np.random.default_rng(2).permutation(40), np.full(40, 2 * np.log2(5))
    for start, end in [(1, 2), (2, 5), (5, 10), (10, 20), (20, 40)]:
        probe.fit(vectors[order[:start]], labels[order[:start]], dev)
        for i in order[start:end]:
            chances = np.full((2, 5), probe.unseen_ / max(1, 5 - len(probe.labels_)))
            known = softmax(vectors[i] @ probe.matrix_.T + probe.bias_, 1)
            chances[:, probe.labels_] = (1 - probe.unseen_) * known
            assert (chances.sum(1) < 1 + 1e-6).all()  # Kraft's inequality: there is such a code.
            expected[i] = -np.log2(chances[[0, 1], labels[i]]).sum()
    np.testing.assert_allclose(found["bits"], expected, rtol=1e-4)
    np.testing.assert_allclose(found["uniform_bits"], 2 * np.log2(5))


@pytest.mark.slow
def test_a_noisy_coin_costs_its_entropy():
    """A vector that shows a fair coin wrongly 11% of the time leaves half a bit to send."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=(1100, 10))
    vectors = (labels ^ (rng.random(labels.shape) < 0.11))[..., None]
    probe, dev = sp.LinearProbe("tags", epochs=20), (vectors[:100], labels[:100])
    code = online_code(probe, vectors[100:], labels[100:], dev)
    assert code["uniform_bits"].sum() / code["bits"].sum() == pytest.approx(2, abs=0.08)


@pytest.mark.slow
@pytest.mark.parametrize(("layer", "gain"), [("copy", 0), ("noise", 0), ("both", 1)])
def test_conditional_bits_count_only_what_is_new(layer, gain):
    rng = np.random.default_rng(0)
    coins = {split: rng.integers(2, size=(200, 10, 2)) for split in SPLITS}
    labels = {split: coins[split] @ [2, 1] for split in SPLITS}
    baseline = {split: coins[split][..., :1] for split in SPLITS}
    noise = {split: rng.normal(size=(200, 10, 4)) for split in SPLITS}
    vectors = {"copy": baseline, "noise": noise, "both": coins}[layer]
    scores = conditional_scores(sp.LinearProbe("tags", epochs=30), vectors, baseline, labels)[
        "test"
    ]
    assert scores["baseline_bits"].sum() / 2000 == pytest.approx(1, abs=0.02)
    assert scores["bits"].sum() / 2000 == pytest.approx(1 - gain, abs=0.02)


def test_refusals():
    vectors, labels = [np.eye(2)], [["a", "b"]]
    with pytest.raises(sp.InputError, match="needs a linear probe of classes"):
        online_code(sp.LinearProbe(metric="pearson"), vectors, [[0.5, 1.5]])
    with pytest.raises(sp.InputError, match="needs the words too"):
        control_labels(sp.LinearProbe(), {"train": labels})
    with pytest.raises(sp.InputError, match="labels for dev"):
        conditional_scores(sp.LinearProbe(), *[{"train": x} for x in (vectors, vectors, labels)])
