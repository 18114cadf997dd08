"""Every number in the explorer, a figure or the report is what its label says."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text

import syntaxprobe as sp
from syntaxprobe.results.shipped import SHIPPED_MODEL
from syntaxprobe.viz.report import report_page
from testkit.toy_explorer import ENCODERS, treebanks

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("brief_training")]

ALPHA = ENCODERS["alpha"]
CREDIT = "The reference is from the model-labelled sample treebank."


@pytest.fixture(scope="module")
def banks():
    return treebanks()


@pytest.fixture(scope="module")
def paper():
    return sp.load_reproduction("structural-probe")


@pytest.fixture(scope="module")
def north(banks):
    return sp.sweep(ALPHA, banks["north"], layers=[0, 1], ranks=[2, 8], probes="distance")


@pytest.fixture(scope="module")
def south(banks):
    return sp.sweep(ALPHA, banks["south"], layers=1, ranks=8, probes="distance")


def said(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def drawn(figure):
    """Each series of a breakdown by relation, with its score beside each label of the axis."""
    axes = figure.axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    return {
        line.get_label(): {names[round(y)]: x for x, y in line.get_xydata()} for line in axes.lines
    }


def by_group(rows):
    return dict(zip(rows["group"], 100 * rows["value"]))


def listed(explorer):
    labels = [label for label, _ in explorer._sentences.controls.listed.options]
    return [tuple(map(int, re.match(r"(\d+)\. \[(\d+) wrong", label).groups())) for label in labels]


def without_probes(results, **where):
    def is_dropped(cell):
        return all(cell.labels.get(name) == value for name, value in where.items())

    return sp.Results(
        replace(c, probe=None, scores={}) if is_dropped(c) else c for c in results.cells
    )


def test_a_saved_breakdown_is_of_the_chosen_rank_and_says_so(north):
    explorer = sp.explore(north).choose(layer=1, by="relation")
    for rank in (8, 2):
        figure = explorer.choose(rank=rank).figure("breakdown")
        table = sp.breakdown(north, "relation", layer=1, rank=rank, split="dev")
        assert drawn(figure)["alpha, layer 1"] == by_group(table.query("layer == 1"))
        assert f"rank {rank}, on north (dev)" in said(figure)


def test_no_other_rank_stands_in_for_one_without_its_probe():
    explorer = sp.explore().choose(layer=7, rank=8, by="relation")
    assert "<svg" not in explorer._breakdown.pane.value
    for view in ("breakdown", "arcs", "distances", "depths"):
        with pytest.raises(sp.InputError, match=r"layer 7, rank 8.* or move to rank 128"):
            explorer.figure(view)


def test_a_pick_without_a_probe_leaves_the_others_breakdown(north):
    explorer = sp.explore(without_probes(north, rank=2)).choose(layer=1, by="relation")
    explorer.choose(compare="alpha", compare_layer=1, compare_rank=2)
    assert list(drawn(explorer.figure("breakdown"))) == ["alpha, layer 1", "LINEAR"]
    assert "no distance probe for alpha, layer 1, rank 2" in explorer._breakdown.pane.value


def test_a_model_opens_at_a_cell_that_has_its_probe(north):
    best = north.cell("distance").labels
    layer, rank = 1 - best["layer"], 10 - best["rank"]
    kept = without_probes(without_probes(north, rank=best["rank"]), layer=best["layer"])
    assert f"layer {layer}, rank {rank}," in repr(sp.explore(kept))


def test_worst_first_follows_the_layer_and_the_rank(north):
    explorer = sp.explore(north).choose(order="worst")
    for layer, rank in [(1, 8), (0, 8), (0, 2)]:
        explorer.choose(layer=layer, rank=rank)
        scores = north.sentence_scores("distance", layer, rank=rank, split="dev")
        wrong = scores["total"] - scores["correct"]
        assert dict(listed(explorer)) == {index + 1: count for index, count in wrong.items()}
        assert [count for _, count in listed(explorer)] == sorted(wrong, reverse=True)
        assert wrong[explorer._sentences.controls.listed.value] == wrong.max()
    explorer.choose(layer=2)
    assert "wrong]" not in str(explorer._sentences.controls.listed.options)
    assert "Not sorted" in explorer._sentences.pane.value


@pytest.mark.parametrize("is_loaded", [False, True])
def test_two_treebanks_are_each_broken_down_on_their_own(north, south, banks, is_loaded, tmp_path):
    (north + south).save(tmp_path)
    explorer = sp.explore(
        tmp_path if is_loaded else north + south, treebank=[*banks.values()], encoders=ALPHA
    )
    explorer.choose(layer=1, rank=8, compare="alpha, corpus south", by="relation")
    series, counts = drawn(figure := explorer.figure("breakdown")), []
    for name, results in [("north", north), ("south", south)]:
        table = sp.breakdown(results, "relation", layer=1, rank=8, split="dev")
        for label, rows in [
            (f"alpha, corpus {name}, layer 1", table.query("model == 'alpha'")),
            (f"LINEAR, corpus {name}", table.query("model == 'LINEAR'")),
        ]:
            assert series[label] == by_group(rows)
            for row in rows.itertuples():
                band = f"{100 * row.value:.1f} ({100 * row.low:.1f} to {100 * row.high:.1f})"
                assert (
                    f"{label}, {row.group}: {band} of {row.count}<"
                    in explorer._breakdown.pane.value
                )
        counts.append(sum(s.relations.count("det") for s in banks[name].dev))
    assert "{} / {}".format(*counts) in said(figure)
    loaded = sp.breakdown(sp.load_results(tmp_path), treebank=[*banks.values()], encoders=ALPHA)
    assert loaded.equals(sp.breakdown(north + south))


def test_one_treebank_never_stands_in_for_another(north, south, banks, tmp_path):
    (north + south).save(tmp_path)
    explorer = sp.explore(tmp_path, treebank=banks["north"], encoders=ALPHA)
    explorer.choose(compare="alpha, corpus south", by="relation", view="arcs")
    assert "south" not in said(explorer.figure("breakdown"))
    assert "were not found" in explorer._breakdown.pane.value
    assert "corpus south, layer 1, rank 8, on a sentence of north" in said(explorer.figure("arcs"))


def test_a_stand_in_is_named_in_the_saved_breakdown(north, tmp_path):
    north.save(tmp_path)
    text = said(sp.explore(tmp_path, encoders=ALPHA).choose(by="depth").figure("breakdown"))
    assert "on sample (dev)" in text and "model-labelled" in text and "trained on north" in text


def test_each_probe_is_drawn_under_its_own_punctuation_rule(north, banks):
    kept = sp.sweep(ALPHA, banks["north"], layers=1, ranks=8, probes="distance", punctuation="keep")
    explorer = sp.explore(north + kept).choose(layer=1, rank=8, compare="alpha, punctuation keep")
    page, chosen = (
        report_page(north + kept, figures={}),
        explorer.choose(view="arcs").figure("arcs"),
    )
    totals = []
    for results in (north, kept):
        scores = results.sentence_scores("distance", 1, rank=8, split="dev")
        assert f"{scores['correct'][0]} of {scores['total'][0]} edges correct" in said(chosen)
        scores = results.sentence_scores("distance")
        index = (scores["length"] - 14).abs().idxmin()
        assert f"{scores['correct'][index]} of {scores['total'][index]} edges correct" in page
        totals.append(scores["total"][index])
    assert totals[0] < totals[1]


def test_a_sentence_is_drawn_from_the_original_text_if_it_was_scored_so(tiny_bert, banks):
    encoder = sp.load_encoder(tiny_bert, text="original")
    written = sp.Sentence(["I", "do", "n't", "swim"], [4, 4, 4, 0], text="I don't swim")
    treebank = replace(banks["north"], dev=sp.Corpus([written]) + banks["north"].dev)
    results = sp.sweep(encoder, treebank, layers=1, ranks=2, probes="depth")
    (depths,) = results.probe("depth").predict(encoder.embed([written], 1))
    figure = sp.explore(results).choose(view="depths").figure("depths")
    assert figure.axes[0].lines[1].get_ydata() == pytest.approx(depths, rel=1e-2)


def test_a_repeated_sentence_is_drawn_from_its_own_vectors(banks, tmp_path):
    def treebank():
        own = treebanks()["north"]
        return replace(own, dev=own.dev + sp.Corpus([replace(own.dev[0], id="again")]))

    scored, random = treebank(), np.random.default_rng(0)
    vectors = [random.normal(size=(len(s), 8)) for split in scored.splits.values() for s in split]
    encoder = sp.from_vectors(vectors, scored)
    (results := sp.sweep(encoder, scored, ranks=2, probes="depth")).save(tmp_path)
    explorer = sp.explore(tmp_path, treebank=treebank(), encoders=encoder).choose(view="depths")
    wanted = results.probe("depth").predict(encoder.embed(scored.dev, 0))[0]
    assert explorer.figure("depths").axes[0].lines[1].get_ydata() == pytest.approx(wanted)


def test_a_mean_over_seeds_and_one_seeds_tree_say_which_they_are(banks):
    results = sp.sweep(ALPHA, banks["north"], layers=1, ranks=2, seeds=[3, 4], probes="distance")
    explorer = sp.explore(results).choose(view="arcs")
    assert "means over seeds" in explorer._scores.value
    assert "means over seeds" in said(explorer.figure("layers"))
    assert "rank 2, seed 3" in said(explorer.figure("arcs"))
    assert "rank 2, seed 3" in report_page(results, figures={})


def test_a_level_line_names_its_layer_and_rank(north, banks):
    options = {"layers": 0, "ranks": 4, "probes": "distance", "controls": "position"}
    results = north + sp.sweep(ENCODERS["beta"], banks["north"], **options)
    for figure in (sp.plot_layers(results), sp.explore(results).figure("layers")):
        assert "beta, layer 0, rank 4" in said(figure) and "POSITION, rank 4" in said(figure)


def test_a_transferred_probe_opens_at_the_layer_that_its_source_chose(banks):
    results = sp.transfer(ALPHA, banks.values(), layers=[0, 1], ranks=2)
    source = results.cell("distance", corpus="north", trained_on="north").labels["layer"]
    other = results.cell("distance", corpus="south", trained_on="north", layer=1 - source)
    other.values["dev"]["uuas"] = 1.0
    explorer = sp.explore(results).choose(model="alpha, corpus south, trained on north")
    assert f"layer {source}," in repr(explorer)
    assert explorer._selection.chart("layer").curves[0].best == source


def test_every_picture_of_the_shipped_scores_states_the_rule_and_the_rank(paper):
    explorer = sp.explore().choose(model=SHIPPED_MODEL, layer=7, rank=128, split="test")
    cell = explorer.results.cell("distance", model=SHIPPED_MODEL, layer=7, rank=128)
    rule, pane = (
        f'punctuation="{cell.labels["punctuation"]}"',
        html.unescape(explorer._scores.value),
    )
    assert rule in pane and "layer 7, rank 128" in pane
    assert f">{100 * cell.values['test']['uuas']:.1f}</b>" in pane
    for figure in (explorer.figure("layers"), explorer.figure("grid"), paper.figure(1)):
        assert rule in said(figure) and "128" in said(figure)


@pytest.mark.parametrize("number", [2, 3, 4, 6, 7, 8, 9])
def test_the_papers_sentence_figures_say_whose_trees_they_show(paper, number):
    text = said(paper.figure(number))
    assert CREDIT in text and "Gold" not in text


def test_the_report_says_when_its_sentences_are_not_the_treebanks(north):
    assert "From the test set of north." in report_page(north, figures={})
    page = report_page(sp.Results(replace(cell, treebank=None) for cell in north.cells), figures={})
    assert "since north was not at hand" in page and CREDIT in page and "Gold" not in page


def test_sentences_of_punctuation_alone_have_no_root_to_count(banks):
    marks = sp.Sentence(["!", "?"], [0, 1], upos=["PUNCT"] * 2, relations=["root", "punct"])
    treebank = replace(banks["north"], dev=banks["north"].dev + sp.Corpus([marks]))
    results = sp.sweep(ALPHA, treebank, layers=1, ranks=2, probes="depth")
    table = sp.breakdown(results, metric="root_accuracy", split="dev").query("model == 'alpha'")
    assert table["count"].sum() == len(treebank.dev) - 1
    explorer = sp.explore(results).choose(metric="root_accuracy", order="worst")
    assert "[no score] ! ?" in str(explorer._sentences.controls.listed.options)
