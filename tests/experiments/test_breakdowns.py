"""Breakdowns agree with a word-by-word twin, and their groups add up to the results' scores."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree

import syntaxprobe as sp
from syntaxprobe.encoders.baselines import PositionEncoder, with_random_weights

pytestmark = pytest.mark.slow

GROUPINGS = ["relation", "arc_length", "depth", "sentence_length", "head_direction"]
OPTIONS = {"ranks": 4, "schedule": "paper", "controls": ["random", "position"]}


@pytest.fixture(scope="module")
def results(encoder, treebank):
    distances = sp.sweep(encoder, treebank, layers=[1, 2], probes="distance", **OPTIONS)
    others = ["depth", "depprobe", "relation"]
    return distances + sp.sweep(encoder, treebank, layers=1, probes=others, **OPTIONS)


def depth(sentence, word):
    return 1 + depth(sentence, sentence.heads[word] - 1) if sentence.heads[word] else 0


def groups_of(sentence, word):
    head = sentence.heads[word] - 1
    arcs = {"1": 1, "2": 2, "3": 3, "4": 4, "5–6": 6, "7–9": 9, "10+": 999}
    sizes = {"1–5": 5, "6–10": 10, "11–15": 15, "16–20": 20, "21–30": 30, "31–40": 40, "41+": 999}
    names = [
        sentence.relations[word].split(":")[0],
        "root" if head < 0 else next(k for k, most in arcs.items() if abs(head - word) <= most),
        str(depth(sentence, word)) if depth(sentence, word) < 7 else "7+",
        next(k for k, most in sizes.items() if len(sentence) <= most),
        "root" if head < 0 else "head before" if head < word else "head after",
    ]
    return list(zip(GROUPINGS, names))


def twin(metric, sentence, found):
    """Each scored word, and whether it is right."""
    words = [i for i, tag in enumerate(sentence.upos) if tag != "PUNCT" or metric == "accuracy"]
    if metric == "uuas":
        tree = minimum_spanning_tree(np.triu(found[np.ix_(words, words)] + 1.0, 1)).toarray()
        edges = {frozenset((words[i], words[j])) for i, j in zip(*tree.nonzero())}
    for i in words:
        head, label = sentence.heads[i] - 1, sentence.relations[i].split(":")[0]
        if metric == "accuracy":
            yield i, found[i] == label
        elif metric == "las":
            yield i, (found.heads[i] - 1, found.relations[i]) == (head, label)
        elif head >= 0:
            yield i, {i, head} in edges if metric == "uuas" else found[i] > found[head]


@pytest.mark.parametrize("control", ["none", "random"])
@pytest.mark.parametrize(
    "kind, metric",
    [("distance", "uuas"), ("depth", "orientation"), ("depprobe", "las"), ("relation", "accuracy")],
)
def test_every_group_agrees_with_the_twin(results, encoder, treebank, kind, metric, control):
    source = with_random_weights(encoder) if control == "random" else encoder
    found = results.probe(kind, 1, control=control).predict(source.embed(treebank.test, 1))
    right, total = Counter(), Counter()
    for sentence, own in zip(treebank.test, found):
        for word, is_right in twin(metric, sentence, own):
            total.update(groups_of(sentence, word))
            right.update(groups_of(sentence, word) if is_right else ())

    table = sp.breakdown(results, probe=kind, layer=1)
    rows = table.query("layer == 1 and control == @control").set_index(["by", "group"])
    assert rows["count"].to_dict() == total and set(rows["metric"]) == {metric}
    assert rows["value"].to_dict() == pytest.approx({key: right[key] / total[key] for key in total})


@pytest.mark.parametrize(
    "kind, metric, series",
    [
        ("distance", "uuas", 4),
        ("depth", "root_accuracy", 4),
        ("depprobe", "las", 3),
        ("depprobe", "uas", 4),
        ("depprobe", "label_accuracy", 3),
        ("depprobe", "uuas", 4),
        ("relation", "accuracy", 3),
    ],
)
def test_groups_add_up_to_the_pooled_score(results, kind, metric, series):
    table = sp.breakdown(results, probe=kind, metric=metric, split="dev")
    layer = results.cell(kind).labels["layer"]
    pooled = results.select(probe=kind, layer=layer).table.query("metric == @metric")
    pooled = pooled.query("split == 'dev'").set_index(["model", "control"])["value"]
    assert len(pooled) == table.groupby(["model", "control"]).ngroups == series
    for (model, control, _), rows in table.groupby(["model", "control", "by"]):
        whole = np.average(rows["value"], weights=rows["count"])
        assert whole == pytest.approx(pooled[model, control])
    assert ((table["low"] <= table["value"]) & (table["value"] <= table["high"])).all()


def test_punctuation_heads_and_several_roots_still_add_up():
    tags = ["NOUN", "PUNCT", "NOUN", "NOUN", "VERB"]
    odd = [
        sp.Sentence(list("a,bcd"), heads, upos=tags) for heads in ([2, 0, 2, 3, 2], [0, 1, 0, 3, 1])
    ]
    results = sp.sweep(
        PositionEncoder(), sp.Treebank(odd, odd, odd, keep_overlap=True), ranks=2, probes="distance"
    )
    table, pooled = (
        sp.breakdown(results),
        results.table.query("metric == 'uuas' and split == 'test'"),
    )
    assert "relation" not in set(table["by"])
    sums = (table["value"] * table["count"]).groupby([table["by"], table["model"]]).sum().unstack()
    assert np.allclose(sums[list(pooled["model"])], 6 * pooled["value"])
    with pytest.raises(sp.InputError, match="relation labels"):
        sp.breakdown(results, "relation")


def test_an_interval_holds_that_of_a_plain_bootstrap_of_documents(ewt):
    treebank = replace(ewt, train=ewt.train[:5], dev=ewt.dev[:5])
    results = sp.sweep(PositionEncoder(), treebank, ranks=2, probes="depth", schedule="paper")
    table = sp.breakdown(results, "sentence_length", metric="root_accuracy")
    row = table.query("model == 'LINEAR' and group == '1–5'").iloc[0]

    scores = results.sentence_scores("depth", model="LINEAR")
    counts = scores[["correct", "total"]].mul(scores["length"] <= 5, axis=0)
    by_document = counts.groupby([s.document for s in ewt.test]).sum().to_numpy()
    sums = np.random.default_rng(1).choice(by_document, (2000, len(by_document))).sum(axis=1)
    low, high = np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5])
    # A few large documents hold many of the short sentences, for which Student's t adds a margin.
    assert row["low"] < low < high < row["high"] < row["low"] + 1.3 * (high - low)


def test_seeds_are_averaged(encoder, treebank):
    results = sp.sweep(
        encoder, treebank, layers=1, ranks=4, probes="distance", seeds=[0, 1], schedule="paper"
    )
    both, *single = (
        sp.breakdown(results, "head_direction", seed=seed).query("layer == 1")
        for seed in (None, 0, 1)
    )
    assert np.allclose(both["value"], (single[0]["value"] + single[1]["value"]) / 2)
    assert ((both["high"] - both["low"]) > (single[0]["high"] - single[0]["low"])).any()


def test_loaded_results_ask_for_what_they_lack(results, treebank, tiny_bert, tmp_path):
    results.save(tmp_path)
    loaded = sp.load_results(tmp_path)
    with pytest.raises(sp.InputError, match="treebank="):
        sp.breakdown(loaded)
    with pytest.raises(sp.InputError, match="encoders="):
        sp.breakdown(loaded, treebank=treebank)
    assert sp.breakdown(loaded, treebank=treebank, encoders=tiny_bert).equals(sp.breakdown(results))
    results.save(tmp_path, table_only=True)
    with pytest.raises(sp.InputError, match="saved without them"):
        sp.breakdown(sp.load_results(tmp_path), treebank=treebank)


@pytest.mark.parametrize(
    "options", [{"by": "colour"}, {"metric": "dspr"}, {"probe": "polar"}, {"split": "train"}]
)
def test_bad_options_are_refused(results, options):
    with pytest.raises(sp.InputError, match="must be one of"):
        sp.breakdown(results, **options)


def test_the_plot_shows_the_table(results):
    table = sp.breakdown(results, ["relation", "depth"])
    relations, depths = sp.plot_breakdown(table).axes
    for axes, by, along in [(relations, "relation", 0), (depths, "depth", 1)]:
        rows = table[table["by"] == by]
        drawn = np.concatenate([line.get_data()[along] for line in axes.lines])
        bars = np.concatenate([np.array(c.get_segments())[..., along] for c in axes.collections])
        assert np.allclose(drawn, 100 * rows["value"])
        assert np.allclose(bars, 100 * rows[["low", "high"]])
    assert [line.get_label().split(", ")[-1] for line in depths.lines[1:]] == [
        "random weights",
        "LINEAR",
        "POSITION",
    ]
