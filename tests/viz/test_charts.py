"""Charts show the table's scores and intervals, in a figure of their own or in the user's."""

from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import syntaxprobe as sp
from syntaxprobe.metrics.formatting import format_interval
from syntaxprobe.viz.charts import Chart, Curve
from syntaxprobe.viz.curves import draw_chart
from syntaxprobe.viz.report import _figures, report_page
from syntaxprobe.viz.scores import Score
from syntaxprobe.viz.svg_charts import curves_svg, legend_html
from testkit.paths import ROOT
from testkit.toy_tasks import Spelling, toy_tasks

GALLERY = ROOT / "nbs" / "explore" / "gallery"
CONTROLS = ["random", "position", "task", "conditional"]


@pytest.fixture(scope="module")
def results(encoder, treebank):
    options = {"layers": [1, 2], "ranks": 4}
    trees = sp.sweep(encoder, treebank, probes=["distance", "polar"], **options)
    labels = sp.sweep(encoder, treebank, probes="relation", controls=CONTROLS, **options)
    return trees + labels + sp.sweep(encoder, treebank, layers=1, probes="relation", controls="mdl")


def ends(band):
    """The low and high edge of a band, at each of its places."""
    points = band.get_paths()[0].vertices
    heights = [points[points[:, 0] == x, 1] for x in np.unique(points[:, 0])]
    return [[min(own), max(own)] for own in heights]


@pytest.mark.slow
def test_bands_are_the_intervals_and_controls_look_like_controls(results):
    figure = sp.plot_layers(results, "accuracy", split="test")
    (axes,), table = figure.axes, results.table.query("probe == 'relation' and split == 'test'")
    level, *curves = axes.lines
    assert level.get_label() == "POSITION" and "95% intervals" in figure.get_suptitle()
    drawn = {line.get_label(): (line, band) for line, band in zip(curves, axes.collections)}
    for label, control in [
        ("", "none"),
        (", random weights", "random"),
        (", control task", "task"),
    ]:
        line, band = drawn.pop(f"tiny-bert{label}")
        rows = table[(table["control"] == control) & table["metric"].str.endswith("accuracy")]
        assert np.allclose(line.get_ydata(), 100 * rows["value"])
        assert np.allclose(ends(band), 100 * rows[["low", "high"]])
        assert line.is_dashed() == (control != "none") and line.get_color() == curves[0].get_color()
    assert not drawn


@pytest.mark.slow
def test_every_metric_has_a_panel(results):
    panels = [(axes.get_title("left"), axes) for axes in sp.plot_layers(results).axes]
    assert [title.split()[0] for title, _ in panels] == ["Distance"] * 2 + ["Polar"] * 4 + [
        "Linear"
    ] * 6
    (code,) = [axes for _, axes in panels if axes.get_ylabel() == "Code length (bits)"]
    assert (
        code.lines[0].get_ydata() == results.table.query("metric == 'code_length'")["value"].item()
    )
    assert len(sp.plot_ranks(results).axes) == 6
    with pytest.raises(sp.InputError, match="has a rank"):
        sp.plot_ranks(results.select(probe="relation"))


@pytest.mark.slow
def test_results_without_intervals_still_draw(results):
    old = sp.Results(replace(cell, margins={}) for cell in results.select(probe="distance").cells)
    figure = sp.plot_layers(old, "uuas")
    assert figure.get_suptitle() == "few (dev)" and not np.isnan(figure.axes[0].get_ylim()).any()
    assert "(95% interval" not in report_page(old, figures={})


@pytest.mark.slow
def test_relative_depth_divides_by_the_models_last_layer(results):
    figure = sp.plot_layers(results.select(probe="distance"), "uuas", relative=True)
    assert figure.axes[0].lines[-1].get_xdata() == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.slow
def test_the_report_names_every_probe_with_its_interval(results):
    page = report_page(results, figures={})
    shown = "split == 'test' and metric in ('las', 'accuracy')"
    for row in results.best().query(shown).itertuples():
        assert f"(95% interval {100 * row.low:.1f}% to {100 * row.high:.1f}%)" in page
    assert "With random weights it finds" in page and "Selectivity" in page


@pytest.mark.slow
def test_the_heat_map_shows_the_transfer_matrix(encoder, treebank, sample):
    other = sp.Treebank(sample.train[12:24], sample.dev[10:20], sample.test[8:16], name="$other$")
    results = sp.transfer(encoder, [treebank, other], layers=1, ranks=4, train_on=["each", "all"])
    matrix, axes = results.transfer_matrix(), sp.plot_transfer(results).axes[0]
    texts = {tuple(map(int, t.get_position()))[::-1]: t for t in axes.texts[::2]}
    assert {place: text.get_text() for place, text in texts.items()} == {
        place: f"{100 * value:.1f}" for place, value in np.ndenumerate(matrix)
    }
    rows = results.table.query("metric == 'uuas' and split == 'test'").itertuples()
    intervals = [format_interval("uuas", r.value, r.low, r.high).partition(" ")[2] for r in rows]
    assert sorted(text.get_text() for text in axes.texts[1::2]) == sorted(intervals)
    assert "layer 1, rank 4" in axes.figure.get_suptitle() and all(intervals)
    assert "Transfer of the distance probe of tiny-bert" in _figures(results)


@pytest.fixture(scope="module")
def tasks():
    chosen = toy_tasks()
    return sp.sweep(Spelling(), tasks=[chosen[name] for name in ("spans", "rare", "numbers")])


@pytest.mark.slow
def test_each_task_has_a_panel_with_its_baselines(tasks):
    figure = sp.plot_layers(tasks.select(probe=["spans", "numbers"]))
    assert [axes.get_title("left") for axes in figure.axes] == [
        "spans (toy-spans)",
        "numbers (toy-numbers)",
    ]
    lines = {line.get_label(): list(line.get_ydata()) for line in figure.axes[1].lines}
    dev = tasks.table.query("metric == 'pearson' and split == 'dev'").set_index("model")["value"]
    assert lines == {"PER-WORD": [dev["PER-WORD"]] * 2, "spelling": list(dev["spelling"])}


@pytest.mark.slow
def test_the_report_gives_each_task_beside_its_baselines(tasks):
    page = report_page(chosen := tasks.select(probe=["rare", "numbers"]), figures={})
    f1 = chosen.cell("rare").values["test"]["f1"]
    assert f"at layer 1, where its test F1 is {100 * f1:.1f}%" in page
    assert (page.count("PER-WORD scores"), page.count("MAJORITY scores")) == (2, 1)
    assert "labels correct" in page and "mean error" in page and "LINEAR" not in page


SCORES = [Score(90, 89, 91, True), Score(95, 94, 96, True)]


def test_only_a_majority_far_below_leaves_the_scale():
    def drawn(**levels):
        return list(Chart("layer", "f1", [Curve("a", [0, 1], SCORES)], levels).drawn_levels)

    far, near = Score(15, 14, 16), Score(85, 84, 86)
    assert drawn(MAJORITY=far, LINEAR=near) == ["LINEAR"]
    assert drawn(MAJORITY=near) == ["MAJORITY"]
    assert drawn(LINEAR=far) == ["LINEAR"]


def test_both_renderers_put_each_score_at_the_same_height():
    curves = [Curve("none yet", [], [], run="a"), Curve("b", [0, 1], SCORES, run="b", best=1)]
    chart = Chart("layer", "f1", curves, {"PER-WORD": Score(85, 84, 86)})
    draw_chart(axes := Figure().subplots(), chart)
    level, line, star = axes.lines
    assert (line.get_label(), star.get_xydata().tolist()) == ("b", [[1, 95]])
    shares = np.interp(line.get_ydata(), axes.get_ylim(), [0, 1])

    drawing = ElementTree.fromstring(curves_svg(chart))
    heights = [float(dot.get("cy")) for dot in drawing.findall("{*}circle")]
    assert np.allclose(np.interp(heights, [30, 186], [1, 0]), shares, atol=1e-3)
    assert len(drawing.findall("*[@class='syntaxprobe-best']")) == 1
    assert star.get_label() in legend_html(chart) and level.get_label() in legend_html(chart)


@pytest.mark.slow
def test_plots_keep_to_the_axes_that_they_are_given():
    layers = sp.load_results(GALLERY / "layers").select(model="openai-community/gpt2")
    table = pd.read_csv(GALLERY / "head_direction.csv")
    figure, style = Figure(), dict(matplotlib.rcParams)
    panels = figure.subfigures(1, 2)[0].subplots(1, 5)
    returned = [
        sp.plot_layers(layers, ax=panels[0]),
        sp.plot_ranks(layers, "dspr", ax=panels[1]),
        sp.plot_breakdown(table, ax=panels[2]),
        sp.plot_transfer(sp.load_results(GALLERY / "transfer"), ax=panels[3]),
    ]
    assert returned == [figure] * 4 and dict(matplotlib.rcParams) == style
    assert not (figure.legends or figure.texts or panels[4].has_data())
    assert figure.get_size_inches().tolist() == style["figure.figsize"]
    labels = [axes.get_ylabel() for axes in panels[:4]]
    assert labels == ["UUAS (%)", "DSpr", "UUAS (%)", "Trained on"]
    assert "punctuation" in panels[0].get_legend().get_title().get_text()

    with pytest.raises(sp.InputError, match="one panel, but this plot has 2; name one metric"):
        sp.plot_layers(layers, ["uuas", "dspr"], ax=panels[4])
    with pytest.raises(sp.InputError, match="ax must be one Matplotlib Axes; got a ndarray"):
        sp.plot_breakdown(table, ax=panels)
