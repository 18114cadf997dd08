"""Intervals and paired tests: against SciPy, and in simulations where the truth is known.

`pytest tests/metrics/test_intervals.py -m verify -s` prints the coverage on EWT's own documents.
"""

import numpy as np
import pytest
from scipy import stats

import syntaxprobe as sp
from syntaxprobe.metrics.intervals import (
    margin_over_seeds,
    margins,
    paired_test,
    resample,
    resampling_units,
    share_intervals,
)
from syntaxprobe.metrics.pooling import pool


def draw_corpus(rng, documents=80):
    """Documents of very unequal size. Returns each sentence's document, length and ease."""
    units = np.repeat(np.arange(documents), np.ceil(rng.lognormal(1.5, 1, documents)).astype(int))
    ease = rng.uniform(-0.15, 0.15, documents)[units]
    return units, rng.integers(2, 41, len(units)), ease


def draw_scores(rng, lengths, ease):
    """Both metrics are 0.7 plus the mean of `ease`."""
    correlations = 0.7 + ease + rng.uniform(-0.1, 0.1, len(lengths))
    correct = rng.binomial(lengths - 1, 0.7 + ease)
    return {"length": lengths, "total": lengths - 1, "correct": correct, "spearman": correlations}


def covers(metric, scores, units, truth):
    return abs(pool([metric], scores)[metric] - truth) <= margins([metric], scores, units)[metric]


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "trials"), [("uuas", 1000), ("dspr", 600)])
def test_intervals_cover_the_truth_in_unequal_documents(metric, trials):
    rng, hits = np.random.default_rng(0), []
    for _ in range(trials):
        units, lengths, ease = draw_corpus(rng)
        hits.append(covers(metric, draw_scores(rng, lengths, ease), units, 0.7))
    assert 0.93 <= np.mean(hits) <= 0.97


def test_resampling_sentences_would_not():
    rng, hits = np.random.default_rng(0), []
    for _ in range(60):
        _, lengths, ease = draw_corpus(rng)
        scores = draw_scores(rng, lengths[:300], ease[:300])
        hits.append(covers("uuas", scores, np.arange(300), 0.7))
    assert np.mean(hits) < 0.75


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "spread"), [(2, 0.03), (3, 0.015)])
def test_intervals_cover_the_truth_when_seeds_differ(seeds, spread):
    rng, hits, hits_without = np.random.default_rng(0), [], []
    for _ in range(300):
        units, lengths, ease = draw_corpus(rng)
        runs = [draw_scores(rng, lengths, ease + luck) for luck in rng.normal(0, spread, seeds)]
        values = np.array([pool(["uuas"], scores)["uuas"] for scores in runs])
        own = np.mean([margins(["uuas"], scores, units)["uuas"] ** 2 for scores in runs])
        hits.append(abs(values.mean() - 0.7) <= margin_over_seeds(own, values.var(ddof=1), seeds))
        hits_without.append(abs(values.mean() - 0.7) <= np.sqrt(own))
    assert np.mean(hits) >= 0.95 > np.mean(hits_without)


def rejections(trials, gain=0.0, seeds=1, spread=0.0):
    """How often the test finds a difference. The two probes also differ by document."""
    rng, found = np.random.default_rng(0), []
    for _ in range(trials):
        units, lengths, ease = draw_corpus(rng)
        taste = rng.uniform(-0.03, 0.03, units.max() + 1)[units]
        a, b = (
            [draw_scores(rng, lengths, own + luck) for luck in rng.normal(0, spread, seeds)]
            for own in (ease + taste + gain, ease)
        )
        test = paired_test("uuas", a, b, units)
        assert (test.p_value < 0.05) == (test.low > 0 or test.high < 0)
        found.append(test.p_value < 0.05)
    return np.mean(found)


@pytest.mark.slow
def test_the_paired_test_holds_its_level():
    assert 0.03 <= rejections(800) <= 0.07
    assert rejections(200, seeds=3, spread=0.015) <= 0.06


def test_the_paired_test_has_power():
    """The gain is about the margin of either score, so their intervals nearly always overlap."""
    assert rejections(60, gain=0.03) > 0.9


@pytest.mark.slow
def test_standard_errors_agree_with_scipy():
    rng = np.random.default_rng(0)
    units, lengths, ease = draw_corpus(rng, documents=60)
    scores = draw_scores(rng, lengths, ease)
    members = [np.flatnonzero(units == unit) for unit in range(60)]

    def plain(documents):
        chosen = np.concatenate([members[document] for document in documents])
        sums = np.bincount(lengths[chosen], scores["spearman"][chosen])[5:]
        counts = np.bincount(lengths[chosen])[5:]
        uuas = scores["correct"][chosen].sum() / scores["total"][chosen].sum()
        return uuas, np.mean(sums[counts > 0] / counts[counts > 0])

    theirs = stats.bootstrap([np.arange(60)], plain, n_resamples=3000, method="percentile", rng=0)
    ours = [resample(metric, scores, units).drawn.std() for metric in ("uuas", "dspr")]
    assert ours == pytest.approx(theirs.standard_error, rel=0.06)


def test_with_like_units_intervals_and_p_values_agree_with_scipy():
    a, b = np.random.default_rng(0).binomial(10, [[0.7], [0.69]], (2, 400))
    first, second = ({"correct": correct, "total": np.full(400, 10)} for correct in (a, b))
    low, high = stats.bootstrap([a / 10], np.mean, n_resamples=3000, rng=0).confidence_interval
    ours = margins(["uuas"], first, np.arange(400))["uuas"]
    assert ours == pytest.approx((high - low) / 2, rel=0.06)
    found = paired_test("uuas", [first], [second], np.arange(400))
    assert found.p_value == pytest.approx(stats.ttest_rel(a, b).pvalue, abs=0.02)
    _, low, high = share_intervals((a > 8)[:, None], np.ones((400, 1)), np.arange(400))
    wilson = stats.binomtest(int((a > 8).sum()), 400).proportion_ci(method="wilson")
    assert [*low, *high] == pytest.approx(wilson, abs=0.003)


def test_pearson_from_sums():
    x, noise = np.random.default_rng(0).normal(size=(2, 30, 4))
    y = x + noise
    words = {"total": x**0, "sum_x": x, "sum_y": y, "sum_xx": x * x, "sum_yy": y * y}
    scores = {name: column.sum(axis=1) for name, column in (words | {"sum_xy": x * y}).items()}
    assert pool(["pearson"], scores)["pearson"] == pytest.approx(stats.pearsonr(x, y, axis=None)[0])


def test_a_score_that_rests_on_one_unit_has_no_interval():
    scores = {"correct": np.array([2, 0, 0]), "total": np.array([4, 0, 0])}
    assert np.isnan(margins(["uuas"], scores, np.arange(3))["uuas"])


@pytest.mark.slow
def test_linear_on_ewt_varies_more_by_document(ewt):
    scores = sp.LinearBaseline().score_sentences(ewt.test)
    by_document, by_sentence = (
        100 * resample("uuas", scores, units).drawn.std()
        for units in (resampling_units(ewt.test), np.arange(len(ewt.test)))
    )
    assert (by_document, by_sentence) == pytest.approx((0.36, 0.23), abs=0.015)


@pytest.mark.verify
@pytest.mark.parametrize(
    ("kind", "metric"),
    [("distance", "uuas"), ("distance", "dspr"), ("depth", "root_accuracy"), ("depth", "nspr")],
)
def test_coverage_on_the_documents_of_ewt(ewt, kind, metric):
    """Dev and test are the population, and each trial draws as many documents as test has."""
    rng, corpus, hits = np.random.default_rng(1), ewt.dev + ewt.test, []
    scores, units = sp.LinearBaseline(kind).score_sentences(corpus), resampling_units(corpus)
    members = [np.flatnonzero(units == unit) for unit in range(units.max() + 1)]
    for _ in range(2000):
        drawn = [members[unit] for unit in rng.integers(len(members), size=316)]
        sample = {name: column[np.concatenate(drawn)] for name, column in scores.items()}
        sample_units = np.repeat(np.arange(316), [len(document) for document in drawn])
        hits.append(covers(metric, sample, sample_units, pool([metric], scores)[metric]))
    print(f"\n{metric}: {np.mean(hits):.1%} of {len(hits):,} intervals cover the truth")
    assert 0.93 <= np.mean(hits) <= 0.97
