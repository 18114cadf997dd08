"""How long the explorer takes to follow its layer slider, beside a plain Matplotlib redraw.

    python -m benchmarks.explorer

A move is timed in processor time, in the kernel, from the slider's new value until both panes hold
their new HTML. The browser's painting is not included. The results are the shipped ones, on English
EWT, and the sentences are from the sample treebank.
"""

import os
import platform
import statistics
import time
from collections.abc import Callable
from functools import partial

import syntaxprobe as sp
from syntaxprobe.drawing.figures import render
from syntaxprobe.results.shipped import SHIPPED_MODEL
from syntaxprobe.viz.explorer.widget import Explorer

LAYERS = range(13)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):8.0f} {max(times):6.0f}"


def compare(explorer: Explorer, view: str | None) -> str:
    """The median and worst of a move to each layer, and of the same pictures as PNG."""
    moves, plots, slider = [], [], explorer._first.layer
    for layer in LAYERS:
        before = explorer._scores.value, explorer._sentences.pane.value
        moves.append(milliseconds(partial(setattr, slider, "value", layer)))
        assert explorer._scores.value != before[0] and "<svg" in explorer._scores.value
        if view:
            assert explorer._sentences.is_drawn and explorer._sentences.pane.value != before[1]
    for layer in LAYERS:
        slider.value = layer
        views = filter(None, ["scores", view])
        plots.append(sum(milliseconds(partial(plot, explorer, name)) for name in views))
    return f"{summary(moves)} {summary(plots)}"


def plot(explorer: Explorer, view: str) -> None:
    render(explorer.figure(view), "png", dpi=100)


def main() -> None:
    print(f"{platform.platform()}, {os.cpu_count()} cores; times in ms")
    explore = sp.explore  # Imports are not part of the time.
    print(f"Opening the shipped results: {milliseconds(explore):.0f}")
    explorer, dev = explore(), sorted(sp.load_treebank("sample").dev, key=len)
    print(f"{'':36} {'Explorer':>15} {'Matplotlib':>15}\n{'':36}" + "   median  worst" * 2)
    print(f"{'scores alone':36} {compare(explorer, None)}")
    for sentence, other in [(dev[len(dev) // 2], None), (dev[-1], None), (dev[-1], SHIPPED_MODEL)]:
        for view in ("arcs", "distances", "depths"):
            explorer.choose(search=" ".join(sentence.words), view=view, compare=other)
            case = f"{view}, {len(sentence)} words" + (", side by side" if other else "")
            print(f"{case:36} {compare(explorer, view)}")
    ranks = explorer.choose(view="arcs")._first.rank_slider
    moves = [milliseconds(partial(setattr, ranks, "value", rank)) for _, rank in ranks.options]
    print(f"{'the rank, side by side':36} {summary(moves)}")
    typed = partial(explorer.choose, compare=None, text="The chef who ran to the store was late.")
    print(f"A new sentence, through every layer of the model: {milliseconds(typed):.0f}")


if __name__ == "__main__":
    main()
