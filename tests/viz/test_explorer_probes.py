"""The explorer with labelled and linear probes, their controls, and tasks."""

import re
from dataclasses import replace
from statistics import fmean

import pytest

import syntaxprobe as sp
from testkit.toy_tasks import Spelling, toy_tasks

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("brief_training")]


@pytest.fixture(scope="module")
def few(sample):
    return sp.Treebank(sample.train[:12], sample.dev[:8], sample.test[:8], name="few")


@pytest.fixture(scope="module")
def results(encoder, few):
    controls = ["random", "position", "task", "conditional", "mdl"]
    trees = sp.sweep(encoder, few, probes=["distance", "polar"], layers=1, ranks=4)
    return trees + sp.sweep(encoder, few, probes="relation", controls=controls, layers=1)


@pytest.fixture(scope="module")
def tasks():
    return toy_tasks()


def pane(explorer):
    return explorer._sentences.pane.value


def test_the_explorer_shows_every_probe_and_metric(results):
    explorer = sp.explore(results).choose(layer=1, by="depth", order="worst")
    shown = "layer == 1 and split != 'test' and control != 'random'"
    rows = results.table.query(f"{shown} and metric != 'control_accuracy'")
    assert len(rows) == 12
    for row in rows.itertuples():
        explorer.choose(probe=row.probe, metric=row.metric)
        panes = [explorer._scores, explorer._sentences.pane, explorer._breakdown.pane]
        sentence = "labels correct" if row.probe == "relation" else "<svg"
        for own, wanted in zip(panes, ["<svg", sentence, "<svg"]):
            assert wanted in own.value and "alert" not in own.value
        is_percentage = row.metric in ("uuas", "las", "uas", "selectivity") or "accu" in row.metric
        drawn = explorer._selection.chart("layer").curves[0].mean[0]
        assert drawn == pytest.approx(row.value * (100 if is_percentage else 1))
    explorer.choose(metric="accuracy")
    assert explorer._scores.value.count("<polyline") == 3 and "POSITION" in explorer._scores.value
    table = sp.breakdown(results, "depth", probe="relation", layer=1, split="dev")
    assert set(table["control"]) == {"none", "random", "position"}
    for row in table.itertuples():
        text = f"{row.group}: {100 * row.value:.1f} ({100 * row.low:.1f} to {100 * row.high:.1f})"
        assert text in explorer._breakdown.pane.value
    assert len(explorer.figure("breakdown").axes[0].lines) == 3
    assert explorer.figure().axes[0].get_ylabel() == "Accuracy (%)"


def test_linear_probes_alone_can_be_explored_and_trained(results):
    explorer = sp.explore(results.select(probe="relation")).choose(layer=3)
    assert repr(explorer) == "<Explorer of tiny-bert, layer 3, on few (dev)>"
    explorer._training.button.click()
    assert explorer.results.probe("relation", 3) and "not trained" not in explorer._scores.value


def test_the_explorer_marks_the_mistakes_that_were_scored(few, tasks):
    results = sp.sweep(Spelling(), few, probes="upos", tasks=tasks.values())
    explorer = sp.explore(results)
    for kind in ("upos", "classes", "spans", "rare"):
        for layer in (0, 1):
            explorer.choose(probe=kind, layer=layer, order="corpus").choose(order="worst")
            scores = results.sentence_scores(kind, layer, split="dev")
            wrong = (scores["total"] - scores["correct"]).max()
            assert pane(explorer).count('data-kind="wrong"') == wrong > 0
        assert list(explorer._selection.levels) == ["MAJORITY", "PER-WORD"] * (kind != "upos")
    assert explorer._first.model.options == (("spelling", "spelling"),)
    assert explorer._training.button.layout.display == "none"
    listed = explorer.choose(probe="numbers")._sentences.controls.listed.options
    dev = tasks["numbers"].load().dev
    found = results.probe("numbers").predict(Spelling().embed(dev, 1))
    squares = [
        [(g - p) ** 2 for g, p in zip(s.tags, f) if g is not None] for s, f in zip(dev, found)
    ]
    error = re.search(r"off by (\S+)\]", listed[0][0])[1]
    assert error == f"{fmean(max(squares, key=sum)) ** 0.5:.2f}"
    assert "target words alone" in pane(explorer.choose(text="A cab."))
    assert "image/png" in explorer._repr_mimebundle_()


def test_loaded_tasks_find_their_corpus_and_train(tasks, tmp_path):
    options = {"tasks": tasks["numbers"], "max_train": 30}
    sp.sweep(Spelling(), layers=1, **options).save(tmp_path)
    explorer = sp.explore(tmp_path, encoders=Spelling()).choose(view="labels")
    assert "give `data=` or `tasks=`" in pane(explorer) and "mean error" not in pane(explorer)
    other = replace(tasks["classes"], name="numbers")
    explorer = sp.explore(tmp_path, encoders=Spelling(), tasks=[other, tasks["numbers"]])
    assert "mean error" in pane(explorer.choose(view="labels"))
    explorer.choose(layer=0)._training.button.click()
    assert explorer.results.table.equals(sp.sweep(Spelling(), layers=[1, 0], **options).table)
