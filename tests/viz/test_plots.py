"""Curves, heat maps, the explorer and the report show intervals, controls and every probe."""

from dataclasses import replace

import numpy as np
import pytest

import syntaxprobe as sp
from syntaxprobe.metrics.formatting import format_interval
from syntaxprobe.viz.report import _figures, report_page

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


def test_results_without_intervals_still_draw(results):
    old = sp.Results(replace(cell, margins={}) for cell in results.select(probe="distance").cells)
    figure = sp.plot_layers(old, "uuas")
    assert figure.get_suptitle() == "few (dev)" and not np.isnan(figure.axes[0].get_ylim()).any()
    assert "nan" not in sp.explore(old)._scores.value
    assert "(95% interval" not in report_page(old, figures={})


def test_relative_depth_divides_by_the_models_last_layer(results):
    figure = sp.plot_layers(results.select(probe="distance"), "uuas", relative=True)
    assert figure.axes[0].lines[-1].get_xdata() == pytest.approx([1 / 3, 2 / 3])


def test_the_explorer_shows_every_probe_and_metric(results):
    explorer = sp.explore(results).choose(layer=1, by="depth", order="worst")
    for row in results.table.query(
        "layer == 1 and split != 'test' and control != 'random'"
    ).itertuples():
        if row.metric != "control_accuracy":
            explorer.choose(probe=row.probe, metric=row.metric)
            panes = [explorer._scores, explorer._sentences.pane, explorer._breakdown.pane]
            sentence = "labels correct" if row.probe == "relation" else "<svg"
            for pane, wanted in zip(panes, ["<svg", sentence, "<svg"]):
                assert wanted in pane.value and "alert" not in pane.value
            assert explorer._selection.chart("layer").curves[0].mean[0] in (
                pytest.approx(row.value),
                pytest.approx(100 * row.value),
            )
    explorer.choose(metric="accuracy")
    assert explorer._scores.value.count("<polyline") == 3 and "POSITION" in explorer._scores.value
    for row in sp.breakdown(results, "depth", probe="relation", layer=1, split="dev").itertuples():
        text = f"{row.group}: {100 * row.value:.1f} ({100 * row.low:.1f} to {100 * row.high:.1f})"
        assert text in explorer._breakdown.pane.value
    assert len(explorer.figure("breakdown").axes[0].lines) == 3 and explorer.figure().axes


def test_linear_probes_alone_can_be_explored_and_trained(results):
    explorer = sp.explore(results.select(probe="relation")).choose(layer=3)
    assert repr(explorer) == "<Explorer of tiny-bert, layer 3, on few (dev)>"
    explorer._train_button.click()
    assert explorer.results.probe("relation", 3) and "not trained" not in explorer._scores.value


def test_the_report_names_every_probe_with_its_interval(results):
    page = report_page(results, figures={})
    shown = "split == 'test' and metric in ('las', 'accuracy')"
    for row in results.best().query(shown).itertuples():
        assert f"(95% interval {100 * row.low:.1f}% to {100 * row.high:.1f}%)" in page
    assert "With random weights it finds" in page and "Selectivity" in page


def test_the_heat_map_shows_the_transfer_matrix(encoder, treebank, sample):
    other = sp.Treebank(sample.train[12:24], sample.dev[10:20], sample.test[8:16], name="$other$")
    results = sp.transfer(encoder, [treebank, other], layers=1, ranks=4, train_on=["each", "all"])
    matrix, axes = results.transfer_matrix(), sp.plot_transfer(results).axes[0]
    texts = {(round(t.get_position()[1]), t.get_position()[0]): t for t in axes.texts[::2]}
    assert {place: text.get_text() for place, text in texts.items()} == {
        place: f"{100 * value:.1f}" for place, value in np.ndenumerate(matrix)
    }
    rows = results.table.query("metric == 'uuas' and split == 'test'").itertuples()
    intervals = [format_interval("uuas", r.value, r.low, r.high).partition(" ")[2] for r in rows]
    assert sorted(text.get_text() for text in axes.texts[1::2]) == sorted(intervals)
    assert "layer 1, rank 4" in axes.figure.get_suptitle() and all(intervals)
    assert "Transfer of the distance probe of tiny-bert" in _figures(results)
    explorer = sp.explore(results).choose(layer=0)
    explorer._train_button.click()
    assert "come from `transfer`" in explorer._status.value
