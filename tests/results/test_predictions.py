"""Predictions give back their cell's scores, and CoNLL-U keeps all that was not predicted."""

from collections import Counter
from dataclasses import replace

import conllu
import numpy as np
import pandas as pd
import pytest
from seqeval.metrics import classification_report

import syntaxprobe as sp
from syntaxprobe.encoders.baselines import PositionEncoder
from syntaxprobe.metrics.breakdowns import edge_decisions
from testkit.toy_tasks import Spelling, toy_tasks

pytestmark = pytest.mark.slow

KINDS = ["distance", "depth", "depprobe", "polar", "upos", "xpos", "relation"]
QUICK = {"layers": 1, "ranks": 4, "schedule": "paper"}


@pytest.fixture(scope="module")
def results(treebank):
    return sp.sweep(Spelling(), treebank, probes=KINDS, **QUICK)


@pytest.fixture(scope="module")
def tasks():
    return toy_tasks()


@pytest.fixture(scope="module")
def tagged(tasks):
    return sp.sweep(Spelling(), tasks=tasks.values(), layers=1, max_train=40)


def by_sentence(words, column):
    return words.groupby("sentence")[column].agg(list).tolist()


def edges(words, column):
    rows = words[["sentence", "position", column]].itertuples(index=False)
    return {(number, frozenset(ends)) for number, *ends in rows if all(ends)}


@pytest.mark.parametrize("kind", KINDS)
def test_each_sentence_has_its_recorded_counts(results, treebank, kind):
    words, scores = results.predictions(kind, split="dev"), results.cell(kind).scores["dev"]
    right, total = ("labelled", "words") if "words" in scores else ("correct", "total")
    assert by_sentence(words, "word") == [s.words for s in treebank.dev]
    assert list(words["sentence_id"].unique()) == [s.id for s in treebank.dev]
    sums = words.groupby("sentence")[["correct", "scored"]].sum()
    assert sums.to_numpy().T.tolist() == [scores[right].tolist(), scores[total].tolist()]


@pytest.mark.parametrize("kind", ["depprobe", "polar", "upos", "relation"])
def test_the_columns_alone_give_the_scores(results, kind):
    words, values = results.predictions(kind).query("scored"), results.cell(kind).values["test"]
    gold, predicted = (words.filter(like=side).to_numpy() for side in ("gold_", "predicted_"))
    assert (gold == predicted).all(axis=1).mean() == values.get("las", values.get("accuracy"))
    matrix = results.confusion(kind)
    assert matrix.stack()[lambda n: n > 0].to_dict() == Counter(zip(gold[:, -1], predicted[:, -1]))
    assert list(matrix.index) == list(matrix) and matrix.sum(axis=1).is_monotonic_decreasing


def test_a_distance_probe_hangs_from_the_depth_probes_root(results, treebank):
    rooted, alone = results.predictions(layer=1), results.select(probe="distance").predictions()
    parses = sp.parse(treebank.test, probes=results.select(probe=KINDS[:2]), encoder=Spelling())
    assert by_sentence(rooted, "predicted_head") == [parse.heads for parse in parses]
    assert not rooted["predicted_head"].equals(alone["predicted_head"])
    for words in (rooted, alone):
        wanted = edges(words.query("scored"), "gold_head")
        found = len(wanted & edges(words, "predicted_head")) / len(wanted)
        assert found == results.cell("distance").values["test"]["uuas"]


def test_a_word_has_one_edge_at_most_whatever_punctuation_heads():
    rng = np.random.default_rng(0)
    sentences, marks = [], list(rng.random((300, 9)) < 0.4)
    for _ in marks:
        order, heads = rng.permutation(9), np.zeros(9, dtype=int)
        heads[order] = [rng.choice([0, *order[:k] + 1]) for k in range(9)]
        sentences.append(sp.Sentence(list("abcdefghi"), heads))
    found = edge_decisions([set()] * 300, sentences, marks)
    assert len(set(zip(found.sentence, found.word))) == len(found.word) > 1000


def test_tasks_and_their_baselines(tagged):
    for cell in tagged.cells:
        words = tagged.predictions(cell.task, model=cell.labels["model"]).query("scored")
        gold, predicted = words["gold_tag"], words["predicted_tag"]
        if cell.task != "numbers":
            assert words["correct"].sum() == cell.scores["test"]["correct"].sum()
            assert words["correct"].tolist() == list(gold == predicted)
        elif cell.labels["model"] != "MAJORITY":
            assert gold.corr(predicted) == pytest.approx(cell.values["test"]["pearson"])


def test_tasks_break_down_into_their_scores(tagged):
    for task, metric in [
        ("classes", "accuracy"),
        ("spans", "f1"),
        ("spans", "precision"),
        ("rare", "f1"),
    ]:
        table = sp.breakdown(tagged, probe=task, metric=metric)
        assert {"sentence_length", "seen_word"} <= set(table["by"])
        assert {"spelling", "PER-WORD"} <= set(table["model"])
        assert table.eval("low <= value <= high").all()
        for (model, _), rows in table.groupby(["model", "by"]):
            pooled = tagged.cell(task, model=model).values["test"][metric]
            assert np.average(rows["value"], weights=rows["count"]) == pytest.approx(pooled)


@pytest.mark.parametrize("strict", [None, "iob2"])
def test_span_types_agree_with_seqeval(treebank, strict):
    def runs(sentence):
        """Each run of words whose tags have one initial is a span."""
        kinds = [tag[0] for tag in sentence.upos]
        tags = [f"{'BI'[kind == last]}-{kind}" for last, kind in zip([None, *kinds], kinds)]
        return sp.TaggedSentence(sentence.words, tags)

    corpus = sp.Splits(*(map(runs, part) for part in treebank.splits.values()))
    task = sp.ProbeTask("runs", corpus, strict=strict)
    results = sp.sweep(Spelling(), tasks=task, layers=1).select(model="PER-WORD")
    options = {"treebank": corpus}
    words = results.predictions(**options)
    tags = by_sentence(words, "gold_tag"), by_sentence(words, "predicted_tag")
    mode = strict and "strict"
    report = classification_report(*tags, output_dict=True, zero_division=0, mode=mode)
    known = {word.lower() for sentence in corpus.train for word in sentence.words}
    spans = words.assign(is_new=~words["word"].str.lower().isin(known))
    is_new = spans.groupby(spans["gold_tag"].str.startswith("B").cumsum())["is_new"].any()
    counts = sp.breakdown(results, "seen_word", metric="recall", **options)["count"]
    assert list(counts) == [(~is_new).sum(), is_new.sum()]
    for metric, theirs in [("f1", "f1-score"), ("recall", "recall"), ("precision", "precision")]:
        rows = sp.breakdown(results, "tag", metric=metric, **options)
        assert len(rows) > 2
        assert list(rows["value"]) == pytest.approx([report[n][theirs] for n in rows["group"]])


def test_loaded_results_find_their_corpus_or_ask(results, treebank, tagged, tasks, tmp_path):
    both = results + tagged
    both.save(tmp_path)
    loaded = sp.load_results(tmp_path)
    for kind, corpus in [("distance", treebank), ("numbers", tasks["numbers"].corpus)]:
        with pytest.raises(sp.InputError, match=f"needs {corpus.name}.*`treebank=`"):
            loaded.predictions(kind)
        with pytest.raises(sp.InputError, match="`encoders=`"):
            loaded.predictions(kind, treebank=corpus)
        found = loaded.predictions(kind, treebank=corpus, encoders=Spelling())
        pd.testing.assert_frame_equal(found, both.predictions(kind))


def test_the_swapped_words_of_the_lexical_control_are_not_read(results, treebank):
    swapped = sp.sweep(Spelling(), treebank, probes="distance", controls="lexical", **QUICK)
    assert swapped.predictions().equals(results.select(probe="distance").predictions())
    assert set(sp.breakdown(swapped, "depth")["control"]) == {"none"}
    with pytest.raises(sp.InputError, match="no probe of its own"):
        swapped.predictions(control="lexical")


def test_what_has_no_answer_is_refused(results, tagged):
    for call, message in [
        (tagged.predictions, "hold the tasks .*; name one"),
        (lambda: tagged.confusion("numbers"), "needs a task of classes"),
        (lambda: results.confusion("distance"), "needs a task of classes"),
        (lambda: tagged.to_conllu("spans"), "no column"),
        (lambda: results.predictions(metric="las"), "metric must be one of uuas"),
        (lambda: results.predictions(split="train"), "split must be one of"),
        (lambda: results.predictions(layer=6), "no trained probe has"),
        (lambda: sp.breakdown(tagged, "relation"), "needs trees"),
    ]:
        with pytest.raises(sp.InputError, match=message):
            call()


def test_a_transfer_is_read_on_its_target_and_has_seen_its_source(sample):
    parts = [sample.train[start : start + 36] for start in (0, 36, 72)]
    a, b, c = (sp.Treebank(p[:12], p[12:24], p[24:], name=n) for p, n in zip(parts, "abc"))
    options = {"train_on": ["each", "others"], "ranks": 2, "schedule": "paper"}
    results = sp.transfer(PositionEncoder(), [a, b, c], **options)
    for source, train in [("a", a.train), ("others", a.train + c.train)]:
        where = {"trained_on": source, "corpus": "b"}
        words = results.predictions(**where)
        assert words["correct"].mean() == results.cell("distance", **where).values["test"]["uuas"]
        linked = {
            frozenset([word.lower(), s.words[head - 1].lower()])
            for s in train
            for word, head in zip(s.words, s.heads)
            if head
        }
        scored = words.query("scored")
        is_seen = [
            {w.word.lower(), b.test[w.sentence].words[w.gold_head - 1].lower()} in linked
            for w in scored.itertuples()
        ]
        wanted = scored.groupby(np.where(is_seen, "seen", "unseen"))["correct"].agg(
            ["size", "mean"]
        )
        rows = sp.breakdown(results, "seen_pair", **where).query("model != 'LINEAR'")
        assert rows[["count", "value"]].to_numpy() == pytest.approx(wanted.to_numpy(float))


@pytest.mark.parametrize("kind", ["distance", "depprobe"])
def test_conllu_differs_from_the_gold_file_only_in_its_trees(ewt, kind):
    odd = [s for s in ewt.test if any("." in row.id for row in s.extra_rows)]
    odd += [s for s in ewt.test if s.extra_rows][:8]
    treebank = replace(ewt, train=ewt.train[:8], dev=ewt.dev[:10], test=odd)
    results = sp.sweep(Spelling(), treebank, probes=kind, punctuation="keep", **QUICK)
    gold, ours = conllu.parse(treebank.test.to_conllu()), conllu.parse(results.to_conllu())
    right = []
    for wanted, found in zip(gold, ours, strict=True):
        assert found.metadata == wanted.metadata
        for old, new in zip(wanted, found, strict=True):
            if isinstance(old["id"], int):
                right.append(
                    (old["head"], old["deprel"].split(":")[0]) == (new["head"], new["deprel"])
                )
                new = new | {"head": old["head"], "deprel": old["deprel"]}
            assert new == old
        heads = [word["head"] for word in found.filter(id=lambda n: isinstance(n, int))]
        assert heads.count(0) == 1 and sp.Sentence(["x"] * len(heads), heads)  # It refuses a cycle.
    assert np.mean(right) == results.cell(kind).values["test"].get("las", 0)


def test_each_relation_has_a_paired_test(results, treebank):
    probe = results.select(probe="distance")
    found = sp.compare(probe, "LINEAR", by="relation")
    assert list(found)[1:] == list(sp.compare(probe, "LINEAR", by="layer"))[1:]
    ours, linear = (probe.predictions(model=name) for name in ("spelling", "LINEAR"))
    words = ours.assign(gain=ours["correct"].astype(float) - linear["correct"].astype(float))
    groups, rows = words.query("scored").groupby("gold_relation"), found.set_index("relation")
    assert rows["difference"].to_dict() == pytest.approx(groups["gain"].mean().to_dict())
    for name in ("det", "nsubj"):  # The margin is Student's t times the textbook's clustered error.
        gain = (own := groups.get_group(name))["gain"]
        moves = (gain - gain.mean()).groupby(own["sentence"]).sum()
        error = moves.std() * len(moves) ** 0.5 / len(gain)
        assert 1.96 < (rows["difference"][name] - rows["low"][name]) / error < 3.2
    sizes = groups["sentence"].nunique()
    assert list(rows["p_value"][sizes.index].isna()) == list(sizes == 1)
    assert (rows["p_value"][sizes.index[sizes == 2]] > 0.05).all()
    assert found["p_holm"].min() == min(1, found["p_value"].count() * found["p_value"].min())
    with pytest.raises(sp.InputError, match="one grouping of words"):
        sp.compare(probe, "LINEAR", by=["relation", "depth"])
