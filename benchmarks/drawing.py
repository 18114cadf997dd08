"""Time the three SVG views of a 40-word sentence, beside the same views as Matplotlib PNGs."""

import statistics
import timeit

import numpy as np

import syntaxprobe as sp
from syntaxprobe.drawing.depths import depths_html
from syntaxprobe.drawing.distances import distances_html
from syntaxprobe.drawing.figures import render
from syntaxprobe.drawing.svg_arcs import arcs_html

WORDS = 40


def main() -> None:
    words = [word for sentence in sp.load_treebank("sample").dev for word in sentence.words]
    sentence = sp.Sentence(words[:WORDS], list(range(WORDS)))
    points = np.random.default_rng(0).normal(size=(WORDS, 4))
    distances, depths = np.square(points[:, None] - points).sum(2), np.square(points).sum(1)

    def as_svg() -> None:
        arcs_html(sentence, distances)
        depths_html(sentence, depths)
        distances_html(sentence, distances)

    def as_png() -> None:
        render(sp.plot_arcs(sentence, distances), "png", dpi=100)
        render(sp.plot_depths(sentence, depths), "png", dpi=100)
        render(sp.plot_distances(sentence, distances), "png", dpi=100)

    for name, draw, repeats in (("SVG", as_svg, 50), ("Matplotlib", as_png, 5)):
        seconds = statistics.median(timeit.repeat(draw, number=1, repeat=repeats))
        print(f"{name}: {seconds * 1000:.1f} ms for arcs, depths and distances at {WORDS} words")


if __name__ == "__main__":
    main()
