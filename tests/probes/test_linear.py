"""The linear probe, beside SciPy's solver, plain PyTorch and cases with a known answer."""

import json

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import huber, log_softmax, softmax
from scipy.stats import entropy, pearsonr

import syntaxprobe as sp
from syntaxprobe.encoders.identity import EncoderIdentity
from syntaxprobe.encoders.vectors import Source, as_vectors
from syntaxprobe.probes.baselines import LookupBaseline
from testkit.paths import STORED

TOY = EncoderIdentity("toy")


def logistic_task(words=2000, width=12, classes=4, strength=1.0):
    """Train, dev and test sets of ten-word sentences, and the true model's bits on the last."""
    rng = np.random.default_rng(0)
    truth, splits = strength * rng.normal(size=(width, classes)), []
    for count in (words, 2000, 4000):
        vectors = rng.normal(size=(count // 10, 10, width))
        logits = vectors @ truth + np.linspace(0, 2, classes)
        splits.append((vectors, (logits + rng.gumbel(size=logits.shape)).argmax(-1)))
    chosen = np.take_along_axis(log_softmax(logits, -1), splits[-1][1][..., None], -1)
    return *splits, -chosen.mean() / np.log(2)


def solve(vectors, outputs, loss, penalty):
    """The outputs of the map that L-BFGS finds for the fast schedule's objective."""
    rows = vectors.reshape(-1, vectors.shape[-1])
    rows, width = (rows - rows.mean(0)) / rows.std(0), rows.shape[1]

    def apply(flat):
        return rows @ flat[outputs:].reshape(width, outputs) + flat[:outputs]

    def objective(flat):
        return loss(apply(flat)).sum() + penalty * width / 2 * (flat[outputs:] ** 2).sum()

    return apply(minimize(objective, np.zeros((width + 1) * outputs), method="L-BFGS-B").x)


@pytest.mark.slow
def test_classifier_matches_lbfgs():
    (vectors, labels), dev, *_ = logistic_task(words=300, width=6, classes=3)
    probe, flat = sp.LinearProbe("tags").fit(vectors, labels, dev), labels.ravel()
    best = solve(vectors, 3, lambda out: -log_softmax(out, 1)[np.arange(300), flat], 0.04)
    prior, last = np.log(np.bincount(flat) / 300), probe.history_[-1]
    expected = softmax(last["confidence"] * best + last["prior_weight"] * prior, 1)
    found = softmax(vectors.reshape(300, 6) @ probe.matrix_.T + probe.bias_, 1)
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_regression_matches_lbfgs_and_scipys_correlation():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(30, 10, 6))
    values = 5000 + 40 * (vectors @ rng.normal(size=6) + rng.standard_t(2, size=(30, 10)))
    probe = sp.LinearProbe("tags", metric="pearson").fit(vectors, values, (vectors, values))
    standard = (values.ravel() - values.mean()) / values.std()
    best = solve(vectors, 1, lambda out: huber(1, out[:, 0] - standard), 1)[:, 0]
    expected = values.mean() + values.std() * probe.history_[-1]["confidence"] * best
    found = np.ravel(probe.predict(vectors))
    np.testing.assert_allclose(found, expected, atol=0.002 * values.std())
    correlation = pearsonr(found, values.ravel()).statistic
    assert probe.evaluate(vectors, values) == {"pearson": pytest.approx(correlation)}


def test_published_schedule_matches_plain_pytorch():
    rng = np.random.default_rng(1)
    vectors = [torch.tensor(rng.normal(size=(n, 5))).float() for n in rng.integers(1, 9, 100)]
    labels = [rows[:, :3].argmax(1) for rows in vectors]
    probe = sp.LinearProbe("tags", schedule="paper", epochs=4, seed=7).fit(vectors, labels)

    rng = np.random.default_rng(7)
    matrix, bias = (
        torch.tensor(rng.uniform(-1, 1, shape) / 5**0.5).float().requires_grad_()
        for shape in ((3, 5), 3)
    )
    optimiser = torch.optim.Adam([matrix, bias], lr=0.001)
    for _ in range(4):
        for batch in np.split(rng.permutation(100), [80]):
            losses = [
                torch.nn.functional.cross_entropy(vectors[i] @ matrix.T + bias, labels[i])
                for i in batch
            ]
            optimiser.zero_grad()
            torch.stack(losses).mean().backward()
            optimiser.step()
    np.testing.assert_allclose(probe.matrix_, matrix.detach(), atol=1e-6)
    np.testing.assert_allclose(probe.bias_, bias.detach(), atol=1e-6)


def test_published_schedule_keeps_the_best_epoch_on_dev():
    train, (vectors, labels), *_ = logistic_task()
    dev = vectors, (labels + 1) % 4  # Gets worse as the probe learns
    probe = sp.LinearProbe("tags", schedule="paper").fit(*train, dev)
    errors = [epoch["dev_loss"] for epoch in probe.history_]
    assert len(errors) == np.argmin(errors) + 4 < 50
    assert probe.evaluate(*dev)["accuracy"] == pytest.approx(1 - min(errors))


@pytest.mark.slow
def test_bits_come_near_the_true_models_at_any_scale():
    train, dev, test, true_bits = logistic_task()
    stretch, shift = np.logspace(-4, 4, 12), np.logspace(-2, 6, 12)
    found = []
    for change in (lambda v: v, lambda v: v * stretch + shift, lambda v: v * 1e25):
        moved = [(change(vectors), labels) for vectors, labels in (train, dev, test)]
        found.append(sp.LinearProbe("tags").fit(*moved[0], moved[1]).evaluate(*moved[2]))
    assert true_bits < found[0]["bits_per_label"] < true_bits + 0.03
    assert found[1:] == [pytest.approx(found[0], abs=0.002)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("has_dev", [True, False])
def test_noise_costs_what_the_frequencies_do(has_dev):
    train, dev, test, _ = logistic_task(words=500, width=100, strength=0)
    probe = sp.LinearProbe("tags").fit(*train, dev if has_dev else None)
    frequencies = entropy(np.bincount(test[1].ravel()), base=2)
    assert probe.evaluate(*test)["bits_per_label"] == pytest.approx(frequencies, abs=0.03)


def test_absent_and_unseen_labels():
    vectors = [np.array([[1, 7], [-1, 7], [50, 7]])] * 20
    probe = sp.LinearProbe("tags", epochs=20).fit(vectors, [["a", "b", None]] * 20)
    scores = probe.score_sentences(vectors[:3], [["a", "b", None], [None] * 3, [None, "new", None]])
    assert (scores["total"].tolist(), scores["correct"].tolist()) == ([2, 0, 1], [2, 0, 0])
    assert scores["bits"][1:].tolist() == pytest.approx([0, np.log2(42)])
    # The probabilities of all that may come next add up to 1.
    options = [[label, None, None] for label in ("a", "b", "new")]
    assert (2 ** -probe.score_sentences(vectors[:3], options)["bits"]).sum() == pytest.approx(1)


@pytest.mark.parametrize("schedule", ["fast", "paper"])
def test_one_word_of_one_class_with_a_dev_set_of_another(schedule):
    vectors = [np.zeros((1, 3))]
    probe = sp.LinearProbe("tags", schedule=schedule, epochs=2)
    assert probe.fit(vectors, [["a"]], (vectors, [["b"]])).predict(vectors) == [["a"]]


def test_f1_of_spans_and_of_one_label():
    tags = ["B-NP", "I-NP", "O"]
    train = [np.eye(3)] * 10, [sp.TaggedSentence([*"abc"], tags)] * 10
    test = [np.eye(3)[[0, 1, 2, 0, 2, 0]]], [["B-NP", "I-NP", "O", "B-NP", "I-NP", "O"]]
    spans = sp.LinearProbe("tags", metric="span_f1", epochs=20).fit(*train).evaluate(*test)
    assert spans == pytest.approx({"f1": 2 / 5, "precision": 1 / 3, "recall": 1 / 2})
    one = (
        sp.LinearProbe("tags", metric="f1", positive="B-NP", epochs=20).fit(*train).evaluate(*test)
    )
    assert one == pytest.approx({"f1": 4 / 5, "precision": 2 / 3, "recall": 1})


def test_saving_seeds_and_sources(sample, tmp_path):
    rng, corpus = np.random.default_rng(0), sample.train
    vectors = as_vectors([rng.normal(size=(len(s), 4)) for s in corpus])
    vectors.source = Source(TOY, 1)
    probe, again, other = (
        sp.LinearProbe("relation", seed=seed, epochs=2).fit(vectors, corpus) for seed in (0, 0, 1)
    )
    assert (probe.matrix_ == again.matrix_).all() and (probe.matrix_ != other.matrix_).any()
    assert "nsubj" in probe.labels_ and not any(":" in label for label in probe.labels_)
    probe.save(tmp_path)
    loaded = sp.load_probe(tmp_path)
    assert json.dumps(loaded.header()) == json.dumps(probe.header())
    assert loaded.evaluate(vectors, corpus) == probe.evaluate(vectors, corpus)
    vectors.source = Source(TOY, 2)
    with pytest.warns(sp.SyntaxprobeWarning, match="trained on layer 1 of toy"):
        loaded.predict(vectors)


def test_stored_probe_version_2():
    probe = sp.load_probe(STORED / "linear-probe-2.safetensors")
    assert (probe.kind, probe.metric, probe.positive, probe.seed) == ("tags", "f1", "i", 3)
    assert probe.predict([np.eye(2)]) == [["c", "i"]]
    bits = probe.score_sentences([np.eye(2)], [["i", "new"]])["bits"]
    assert bits == pytest.approx([-np.log2(0.75 / (1 + np.e)) + 2])


TWO = [np.eye(2)]


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"target": "lemma"}, (), "target must be one of"),
        ({"metric": "f1"}, (), "goes with `positive`"),
        ({"positive": "a"}, (), "goes with `positive`"),
        ({"metric": "f1", "positive": "i"}, (TWO, [["a", "b"]]), "'i' is not in the training set"),
        ({"metric": "span_f1"}, (TWO, [["NOUN", "VERB"]]), "NOUN"),
        ({"metric": "pearson"}, (TWO, [["1", "many"]]), "'many' is not a finite number"),
        ({"metric": "pearson"}, (TWO, [[1, np.inf]]), "inf is not a finite number"),
        ({}, (TWO, ["ab"]), "sentence 1: expected a label for each word"),
        ({}, (TWO, [["a"]]), "sentence 1 has 1 words but 2 vectors"),
        ({}, (TWO, []), "0 sentences but vectors for 1"),
        ({}, ([], []), "no word of the training set"),
        ({"target": "xpos"}, (TWO, [sp.Sentence(["a", "b"], [0, 1])]), "the target is xpos"),
        ({}, (TWO, [["a", "b"]], (TWO, [[None, None]])), "no word of the dev set"),
        ({}, (TWO, [["a", "b"]], ([np.ones((2, 3))], [["a", "b"]])), "takes vectors 2 wide"),
    ],
)
def test_refusals(options, data, message):
    with pytest.raises(sp.InputError, match=message):
        sp.LinearProbe(**options).fit(*data)


@pytest.mark.slow
def test_word_baseline_gives_conll_2000s_published_score(shared):
    """The shared task's baseline looks chunk tags up by part of speech."""

    def read(name):
        file = shared / "data" / "conll2000" / name
        pairs = zip(sp.read_tagged(file, column=1), sp.read_tagged(file))
        return [sp.TaggedSentence(pos.tags, chunks.tags) for pos, chunks in pairs]

    baseline = LookupBaseline("word", "tags", metric="span_f1").fit(read("train.txt.gz"))
    published = {"f1": 0.7707, "precision": 0.7258, "recall": 0.8214}
    assert baseline.evaluate(read("test.txt.gz")) == pytest.approx(published, abs=5e-5)


@pytest.mark.verify
@pytest.mark.parametrize(("stride", "floor"), [(1, 0.96), (100, 0.92)])
def test_fast_schedule_on_ewt(bert, ewt, stride, floor):
    train, dev, test = ((bert.embed(c, 7), c) for c in (ewt.train[::stride], ewt.dev, ewt.test))
    fast, paper = (
        sp.LinearProbe("upos", schedule=schedule).fit(*train, dev).evaluate(*test)
        for schedule in ("fast", "paper")
    )
    print({"fast": fast, "paper": paper})
    assert fast["accuracy"] >= max(floor, paper["accuracy"] - 0.003)
    assert fast["bits_per_label"] <= paper["bits_per_label"]
