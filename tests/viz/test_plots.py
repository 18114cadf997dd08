"""What all public plots share, curves along any column, and the plots of tests and confusions."""

from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text

import syntaxprobe as sp
from syntaxprobe.results.cells import Cell, CellKind
from testkit.paths import ROOT, STORED

pytestmark = pytest.mark.slow

GPT2, STEPS = "openai-community/gpt2", [0, 1, 1000, 143_000]
GALLERY = ROOT / "nbs" / "explore" / "gallery"
SENTENCE = sp.Sentence(["Otters", "eat", "fish"], [2, 0, 2], relations=["nsubj", "root", "obj"])


def checkpoint(model, seed=0, layers=3, **tags):
    """Both structural probes, with random scores, so that dev and test disagree on the best."""
    rng, shared = np.random.default_rng(seed), {"corpus": "web", "punctuation": "upos"}

    def cell(kind, metric, role, own, **labels):
        values = {split: {metric: rng.random() if own else 0.4} for split in ("dev", "test")}
        labels |= shared | {"probe": kind}
        return Cell(
            repr((labels, tags)), CellKind(role=role), labels, values, {}, tags=tags if own else {}
        )

    return sp.Results(
        [cell("distance", "uuas", "baseline", False, model="LINEAR")]
        + [
            cell(kind, metric, "model", True, model=model, layer=layer, rank=8, seed=0)
            for kind, metric in [("distance", "uuas"), ("depth", "nspr")]
            for layer in range(layers)
        ]
    )


def training(name, layers=3, **tags):
    return sum(checkpoint(name.format(n), n, layers, step=n, **tags) for n in STEPS[::-1])


def curves(axes):
    return {line.get_label(): line for line in axes.lines if line.get_label() != "LINEAR"}


def lightness(line):
    return np.dot(to_rgb(line.get_color()), [0.3, 0.59, 0.11])


def differences(**by):
    table = pd.MultiIndex.from_product(by.values(), names=list(by)).to_frame(index=False)
    size = np.random.default_rng(0).normal(0, 0.02, len(table))
    table = table.assign(probe="distance", metric="uuas", difference=size, low=size - 0.01)
    return table.assign(high=size + 0.02, p_value=0.01, p_holm=np.resize([0.01, 0.2], len(table)))


def edges():
    vectors = list(np.random.default_rng(0).normal(size=(6, 3, 4)))
    sentences = [SENTENCE] * 6
    return sp.DistanceProbe(rank=2).fit(vectors, sentences), vectors, sentences


# For each plot: its arguments, and a name that it shows
CALLS = {
    "plot_layers": (lambda: [checkpoint(GPT2)], GPT2),
    "plot_ranks": (lambda: [checkpoint(GPT2)], "gpt2"),
    "plot_transfer": (lambda: [sp.load_results(GALLERY / "transfer")], "ud-thai-tud"),
    "plot_breakdown": (lambda: [pd.read_csv(GALLERY / "head_direction.csv")], GPT2),
    "plot_differences": (lambda: [differences(relation=["nsubj", "obj"])], "nsubj"),
    "plot_confusion": (lambda: [pd.crosstab(["noun", "verb"], ["noun", "noun"])], "verb"),
    "plot_arcs": (lambda: [SENTENCE, {"mine": 1 - np.eye(3)}], "mine"),
    "plot_depths": (lambda: [SENTENCE, {"mine": np.arange(3)}], "mine"),
    "plot_distances": (lambda: [SENTENCE, {"mine": 1 - np.eye(3)}], "mine"),
    "plot_edges": (edges, "nsubj"),
    "plot_pairs": (lambda: [sp.load_results(STORED / "results-4-behaviour")], "planted"),
    "plot_heads": (lambda: [sp.load_results(GALLERY / "use-gpt2")], "Head"),
}


def said(artist):
    return " ".join(text.get_text() for text in artist.findobj(Text)).replace("\\$", "$")


@pytest.mark.usefixtures("brief_training")
@pytest.mark.parametrize("name", [name for name in sp.__all__ if name.startswith("plot_")])
def test_every_plot_takes_axes_labels_and_a_title(name):
    plot, (make, shown) = getattr(sp, name), CALLS[name]
    given, options = make(), {"labels": {shown: "$x^$ mine", "absent": "?"}, "title": "$y_$ own"}
    figure, style = Figure(figsize=(6.6, 2.6)), dict(matplotlib.rcParams)
    ax, other = figure.subplots(1, 2)
    before = other.get_position().bounds, len(other.get_children())
    assert plot(*given, ax=ax, **options) is figure
    figure.draw_without_rendering()  # It would fail if the names were read as mathematics.
    assert ax.get_title().replace("\\$", "$") == "$y_$ own" and "$x^$ mine" in said(ax)
    assert (other.get_position().bounds, len(other.get_children())) == before
    assert figure.axes == [ax, other] and not (figure.legends or figure.texts)
    assert figure.get_size_inches().tolist() == [6.6, 2.6] and dict(matplotlib.rcParams) == style

    alone = said(plot(*given, **options))
    assert "$y_$ own" in alone and "$x^$ mine" in alone
    for wrong in [{"ax": [ax]}, {"labels": ["mine"]}, {"title": 3}]:
        with pytest.raises(sp.InputError, match=f"{next(iter(wrong))} must"):
            plot(*given, **wrong)


def test_a_long_sentence_stays_within_its_axes():
    words = [f"word{number}" for number in range(20)]
    ax = (figure := Figure(figsize=(3.3, 2))).subplots()
    sp.plot_arcs(words, 1 - np.eye(20), ax=ax)
    figure.set_figwidth(2.5)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.findobj(Text) if text.get_text() in words]
    assert len(boxes) == 20 and all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(ax.bbox.count_contains(box.corners()) == 4 for box in boxes)


@pytest.mark.parametrize("name", [GPT2, GPT2 + "@step{}", GPT2 + "/checkpoint-{}"])
def test_checkpoints_make_one_curve_whose_layers_are_chosen_on_dev(name):
    results, ax = training(name), Figure().subplots()
    sp.plot_layers(results, ax=ax, x="step", split="test", labels={GPT2: "GPT-2"})
    scores = results.table.query("metric == 'uuas' and layer >= 0")
    dev, test = (
        scores[scores["split"] == split]
        .pivot(index="step", columns="layer", values="value")
        .to_numpy()
        for split in ("dev", "test")
    )
    assert (dev.argmax(axis=1) != test.argmax(axis=1)).any()
    ((label, line),) = curves(ax).items()
    assert label == "GPT-2" and list(line.get_xdata()) == STEPS
    assert np.allclose(line.get_ydata(), 100 * test[range(4), dev.argmax(axis=1)])

    places = ax.transData.transform(line.get_xydata())[:, 0]
    assert np.diff(places).min() > ax.bbox.width / 10
    assert [text.get_text() for text in ax.get_xticklabels()] == ["0", "1", "1k", "143k"]


def test_runs_stay_apart_and_an_untagged_model_is_a_level():
    results = (
        training("runs/a/step{}") + training("runs/b/step{}") + checkpoint("org/ref", layers=1)
    )
    found = curves(sp.plot_layers(results, "uuas", x="step").axes[0])
    assert {label: len(line.get_xdata()) for label, line in found.items()} == {
        "ref, layer 0, rank 8": 2,
        "a": 4,
        "b": 4,
    }


def test_models_of_several_sizes_join_and_a_tag_in_step_does_not_divide_them():
    sizes = {"org/pythia-70m": 7e7, "org/pythia-1b": 1e9, "org/pythia-410m": 4.1e8}
    results = sum(checkpoint(name, layers=1, size=n, half=n / 2) for name, n in sizes.items())
    ax = sp.plot_layers(results, "uuas", x="size").axes[0]
    assert list(curves(ax)["pythia"].get_xdata()) == sorted(sizes.values())
    assert [text.get_text() for text in ax.get_xticklabels()] == ["70M", "410M", "1B"]


def test_ordered_values_get_ordered_colours():
    results = training("run/step{}", layers=8)
    by_step = curves(sp.plot_layers(results, "uuas").axes[0])
    assert list(by_step) == [f"run, step {step}" for step in STEPS]
    ax = sp.plot_layers(results, "uuas", x="step", hue="layer").axes[0]
    assert ax.child_axes[0].get_ylabel() == "Layer"
    dev = results.table.query("metric == 'uuas' and split == 'dev' and layer >= 0")
    wanted = 100 * dev.pivot(index="layer", columns="step", values="value")
    assert np.allclose([line.get_ydata() for line in ax.lines[1:]], wanted)
    for lines in (by_step.values(), ax.lines[1:]):
        assert (np.diff([lightness(line) for line in lines]) < 0).all()


def test_a_baseline_that_changes_along_the_axis_is_drawn_at_each_place():
    results = sp.load_results(GALLERY / "transfer")
    ax = sp.plot_layers(results.select(trained_on="others"), "uuas", x="corpus", split="test").axes[
        0
    ]
    names = [text.get_text() for text in ax.get_xticklabels()]
    matrix = 100 * results.transfer_matrix().loc[["LINEAR", "others"], names]
    assert np.allclose([line.get_ydata() for line in ax.lines], matrix)


def test_a_control_is_shown_at_the_models_best_layer():
    results = training("run")
    swapped = [
        replace(
            c,
            labels=c.labels | {"control": "lexical"},
            values={"dev": {"uuas": c.labels["layer"] / 100}},
        )
        for c in results.select(probe="distance").cells
        if not c.is_baseline
    ]
    ax = sp.plot_layers(results + sp.Results(swapped), "uuas", x="step").axes[0]
    best = results.best().query("metric == 'uuas' and split == 'dev'").sort_values("step")
    control = curves(ax)["run, words swapped"]
    assert control.is_dashed() and np.allclose(control.get_ydata(), best["layer"].astype(float))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"x": "epoch"}, "x must be one of .*step"),
        ({"x": "step", "hue": "step"}, "hue must be one of"),
        ({"x": "step", "relative": True}, "rescales layers"),
    ],
)
def test_a_wrong_axis_is_refused(options, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.plot_layers(checkpoint(GPT2, step=1), **options)


@pytest.mark.parametrize("by", [{"layer": [0, 4, 8]}, {"relation": list("abcdefghij")}])
def test_differences_are_filled_only_where_the_corrected_test_passes(by):
    table, along = differences(**by), int("layer" in by)
    (ax,) = sp.plot_differences(table).axes
    bars = np.array(ax.collections[0].get_segments())[..., along]
    assert np.allclose(bars, 100 * table[["low", "high"]])
    zero, hollow, filled = ax.lines[:3]
    assert set(zero.get_data()[along]) == {0} and hollow.get_mfc() == "white" != filled.get_mfc()
    assert np.allclose(filled.get_data()[along], 100 * table["difference"][::2])
    assert np.allclose(hollow.get_data()[along], 100 * table["difference"][1::2])
    with pytest.raises(sp.InputError, match="expected a table of differences"):
        sp.plot_differences(table.drop(columns="p_holm"))


def test_rare_labels_are_joined_and_no_word_is_lost():
    counts = pd.DataFrame([[6, 1, 1], [2, 1, 0], [0, 1, 0]], [7, 8, 9], [7, 8, 9])
    ax = sp.plot_confusion(counts, most=2).axes[0]
    assert [text.get_text() for text in ax.texts] == ["6", "2", "2", "2"]
    assert ax.collections[0].get_array().tolist() == [[75, 25], [50, 50]]
    assert [text.get_text() for text in ax.get_yticklabels()] == ["7", "(others)"]
