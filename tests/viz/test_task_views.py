"""Tasks in plots, the explorer and the report; and the labels of a sentence."""

import html
import re
from dataclasses import replace
from statistics import fmean

import pytest

import syntaxprobe as sp
from syntaxprobe.drawing.svg_arcs import arcs_html
from syntaxprobe.viz.charts import Score, on_scale
from syntaxprobe.viz.labels import label_rows, labels_html, plot_labels
from testkit.toy_tasks import Spelling, toy_tasks


@pytest.fixture(scope="module")
def tasks():
    return toy_tasks()


@pytest.fixture(scope="module")
def few(sample):
    return sp.Treebank(sample.train[:20], sample.dev[:8], sample.test[:8], name="few")


@pytest.fixture(scope="module")
def results(tasks, few):
    return sp.sweep(Spelling(), few, probes="upos", tasks=tasks.values())


def pane(explorer):
    return explorer._sentences.pane.value


def test_each_task_has_a_panel_with_its_baselines(results):
    figure = sp.plot_layers(results.select(probe=["spans", "numbers"]))
    assert [axes.get_title("left") for axes in figure.axes] == [
        "spans (toy-spans)",
        "numbers (toy-numbers)",
    ]
    lines = {line.get_label(): list(line.get_ydata()) for line in figure.axes[1].lines}
    dev = results.table.query("metric == 'pearson' and split == 'dev'").set_index("model")["value"]
    assert lines == {"PER-WORD": [dev["PER-WORD"]] * 2, "spelling": list(dev["spelling"])}


def test_only_a_majority_far_below_leaves_the_scale():
    curve, far, near = [Score(90, 89, 91), Score(95, 94, 96)], Score(15, 14, 16), Score(85, 84, 86)
    assert list(on_scale({"MAJORITY": far, "PER-WORD": near}, curve)) == ["PER-WORD"]
    assert list(on_scale({"MAJORITY": near}, curve)) == ["MAJORITY"]
    assert list(on_scale({"LINEAR": far}, curve)) == ["LINEAR"]


def test_the_explorer_marks_the_mistakes_that_were_scored(results, tasks):
    explorer = sp.explore(results)
    for kind in ("upos", "classes", "spans", "rare"):
        for layer in (0, 1):
            explorer.choose(probe=kind, layer=layer, order="corpus").choose(order="worst")
            scores = results.sentence_scores(kind, layer, split="dev")
            wrong = (scores["total"] - scores["correct"]).max()
            assert pane(explorer).count('data-kind="wrong"') == wrong > 0
        assert list(explorer._selection.levels) == ["MAJORITY", "PER-WORD"] * (kind != "upos")
    assert explorer._first.model.options == (("spelling", "spelling"),)
    assert explorer._train_button.layout.visibility == "hidden"
    errors = re.findall(
        r"off by (\S+)\]", str(explorer.choose(probe="numbers")._sentences.controls.listed.options)
    )
    test = tasks["numbers"].load().dev
    found = results.probe("numbers").predict(Spelling().embed(test, 1))
    squares = [
        [(g - p) ** 2 for g, p in zip(s.tags, f) if g is not None] for s, f in zip(test, found)
    ]
    assert errors[0] == f"{fmean(max(squares, key=sum)) ** 0.5:.2f}"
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
    explorer.choose(layer=0)._train_button.click()
    assert explorer.results.table.equals(sp.sweep(Spelling(), layers=[1, 0], **options).table)


def test_the_report_gives_each_task_beside_its_baselines(results, tmp_path):
    sp.write_report(chosen := results.select(probe=["rare", "numbers"]), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    f1 = chosen.cell("rare").values["test"]["f1"]
    assert f"at layer 1, where its test F1 is {100 * f1:.1f}%" in page
    assert (page.count("PER-WORD scores"), page.count("MAJORITY scores")) == (2, 1)
    assert "labels correct" in page and "mean error" in page and "LINEAR" not in page


def test_words_and_labels_appear_as_typed():
    awkward = ["<script>", "$x$", "S\\NP", "a&b"]
    rows = label_rows(awkward, awkward, {"<b>": awkward[::-1]}, "accuracy")
    page = labels_html(rows)
    assert all(page.count(html.escape(text)) == 3 for text in awkward) and "<script" not in page
    assert {text.get_text() for text in plot_labels(rows).axes[0].texts} > set(awkward)


def test_a_labelled_tree_is_drawn_with_its_relations():
    gold = sp.Sentence(
        ["Otters", "eat", "raw", "fish"], [2, 0, 4, 2], relations=["nsubj", "root", "amod", "obj"]
    )
    found = replace(gold, heads=[2, 0, 2, 2], relations=["nsubj", "root", "advmod", "obl"])
    page = arcs_html(gold, {"DepProbe": found})
    assert "3 of 4 heads correct, 2 with their relation" in page
    assert all(f">{label}</text>" in page for label in ("obj", "× obl", "advmod", "Mislabelled"))
