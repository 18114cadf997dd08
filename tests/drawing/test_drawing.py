"""Drawings of a sentence show what the metrics count, and the words as they were typed."""

import io
import re
import shutil
import string
import subprocess
import unicodedata
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imread
from matplotlib.path import Path
from matplotlib.text import Text
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.stats import spearmanr

import syntaxprobe as sp
from syntaxprobe.corpora.punctuation import find_punctuation
from syntaxprobe.corpora.sentences import tree_depths, tree_distances
from syntaxprobe.drawing.depths import depths_html
from syntaxprobe.drawing.distances import distances_html
from syntaxprobe.drawing.figures import render
from syntaxprobe.drawing.svg_arcs import arcs_html
from syntaxprobe.drawing.tikz import view_tikz
from syntaxprobe.drawing.views import arc_view, parse_view
from syntaxprobe.metrics.attachment import LabelledTree
from syntaxprobe.metrics.structural import score_distances
from testkit import twins

AWKWARD = ["<script>", "$x$", "50%", "a_b", "\\", "&", r"\$", "$a^$", "]]>", '"q"', "naïve", "λ"]
PLOTS = {sp.plot_arcs: 2, sp.plot_depths: 1, sp.plot_distances: 2}  # With their arrays' dimensions
PAGES = {arcs_html: 2, depths_html: 1, distances_html: 2}


def chain(words):
    return sp.Sentence(list(words), list(range(len(words))), upos=["X"] * len(words))


def noisy(sentence, dimensions=2, seed=0):
    (gold,) = (tree_distances if dimensions == 2 else tree_depths)([sentence])
    noise = np.random.default_rng(seed).uniform(0, 1.6, gold.shape)
    return gold + (noise + noise.T) * (gold > 0)


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def elements(page, tag):
    return ElementTree.fromstring(page).findall(f".//{{*}}{tag}")


@pytest.mark.parametrize("rule", ["upos", "ptb", "keep"])
def test_counts_are_those_of_uuas(sample, rule):
    sentences = sample.dev[:25]
    predicted = [noisy(sentence) for sentence in sentences]
    masks = find_punctuation(sentences, rule).masks
    scores = score_distances(predicted, tree_distances(sentences), masks)
    assert 0 < scores["correct"].sum() < scores["total"].sum()
    for sentence, values, correct, total in zip(
        sentences, predicted, scores["correct"], scores["total"]
    ):
        page = arcs_html(sentence, values, punctuation=rule)
        assert f">{correct} of {total} edges correct<" in page
        assert (
            page.count('data-kind="wrong"') == page.count('data-kind="missed"') == total - correct
        )
        assert sp.to_tikz(sentence, values, punctuation=rule).count("dashed") == total - correct


def test_arcs_join_the_words_of_scipys_tree(sample):
    sentence = max(sample.dev, key=len)
    values = noisy(sentence)
    wanted = {tuple(sorted(edge)) for edge in zip(*minimum_spanning_tree(values).nonzero())}
    (axes,) = sp.plot_arcs(sentence, values, punctuation="keep").axes
    places = np.array([text.get_position()[0] for text in axes.texts])
    drawn = {"above": set(), "below": set()}
    for patch in axes.patches:
        feet = patch.get_path().vertices[[0, -1]]
        ends = tuple(abs(places - x).argmin() for x, _ in feet)
        drawn["above" if feet[0, 1] > 0 else "below"].add(ends)
    gold = {tuple(sorted((i, head - 1))) for i, head in enumerate(sentence.heads) if head}
    assert drawn == {"above": gold, "below": wanted}
    dashed = [patch for patch in axes.patches if patch.get_linestyle() != "solid"]
    assert len(dashed) == len(gold ^ wanted) > 0
    latex = sp.to_tikz(sentence, values, punctuation="keep")
    below = re.findall(r"edge below\]\{(\d+)\}\{(\d+)\}", latex)
    assert {(int(i) - 1, int(j) - 1) for i, j in below} == wanted


def tangled(sentence, seed=0):
    """The sentence's tree with some relations changed, and some words moved to the root."""
    rng, root = np.random.default_rng(seed), sentence.heads.index(0) + 1
    heads = [root if head and rng.random() < 0.3 else head for head in sentence.heads]
    names = ["reparandum" if rng.random() < 0.3 else n.split(":")[0] for n in sentence.relations]
    names[root - 1] = "root"
    return LabelledTree(heads, names)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["upos", "keep"])
def test_labelled_counts_are_those_of_uas_and_las(sample, rule):
    sentence = max(sample.dev, key=len)
    tree, (mask,) = tangled(sentence), find_punctuation([sentence], rule).masks
    scores, words = twins.attachment_scores([tree], [sentence], [mask]), (~mask).sum()
    heads, both = (round(scores[metric] * words) for metric in ("uas", "las"))
    figure = sp.plot_arcs(sentence, {"Tree": tree, "Distances": noisy(sentence)}, punctuation=rule)
    notes = [text.get_text() for text in figure.texts]
    assert f"{heads} of {words} heads correct, {both} with their relation" in notes
    latex = sp.to_tikz(sentence, tree, punctuation=rule)
    assert (latex.count("dashed"), latex.count("texttimes")) == (words - heads, heads - both)
    assert 0 < both < heads < words
    for given, cause in [([tree], "take one item"), (LabelledTree([0], ["root"]), "have 1 heads")]:
        with pytest.raises(sp.InputError, match=cause):
            sp.plot_arcs(sentence, given)


@pytest.mark.parametrize("length", [1, 12, pytest.param(60, marks=pytest.mark.slow)])
def test_relations_touch_nothing(length):
    """Short words, long relations and crossing arcs."""
    rng = np.random.default_rng(0)
    heads = [0, *(int(rng.integers(max(0, word - 4), word)) + 1 for word in range(1, length))]
    names = ["root", *rng.choice(["reparandum", "cc", "compound"], length - 1)]
    sentence = sp.Sentence(["a"] * length, heads, relations=names)
    figure = sp.plot_arcs(sentence, tangled(sentence))
    FigureCanvasAgg(figure).draw()
    (axes,) = figure.axes
    boxes = [text.get_window_extent().padded(-1) for text in axes.texts]
    assert len(boxes) == 3 * length and figure.get_figwidth() < 13.5
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    for patch in axes.patches:
        (line,) = patch.get_path().to_polygons(patch.get_transform(), closed_only=False)
        assert not any(Path(line).intersects_bbox(box, filled=False) for box in boxes)


def test_correlation_is_scipys(sample):
    sentence = sample.dev[0]
    values, (gold,) = noisy(sentence), tree_distances([sentence])
    mean = np.mean([spearmanr(*rows).statistic for rows in zip(values, gold)])
    assert f"Spearman {mean:.2f}" in distances_html(sentence, values)


@pytest.mark.parametrize("draw", [*PLOTS, *PAGES])
def test_gold_needs_a_tree_and_can_be_turned_off(draw):
    sentence = chain(["It", "works", "well"])
    values = noisy(sentence, (PLOTS | PAGES)[draw])

    def shows_gold(drawing):
        return "Gold" in (drawing if draw in PAGES else [t.get_text() for t in texts(drawing)])

    assert shows_gold(draw(sentence, values))
    assert not shows_gold(draw(sentence, values, gold=False))
    assert not shows_gold(draw(sentence.words, values))


@pytest.mark.parametrize("draw", [*PLOTS, *PAGES, sp.to_tikz])
def test_arrays_that_do_not_fit_are_refused(draw):
    sentence = chain(["It", "works", "well"])
    values = noisy(sentence, (PLOTS | PAGES).get(draw, 2))
    for given, cause in [
        (values[:2], "3 words need"),
        ([values], "take one item"),
        ({"mine": values * np.nan}, "of mine hold NaN"),
        ("values", "array of numbers"),
        ({}, "no predicted"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            draw(sentence, given)
    with pytest.raises(sp.InputError, match="list of words"):
        draw("It works well", values)
    with pytest.raises(sp.InputError, match="at most 300 words"):
        draw(["word"] * 301, values)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("plot", PLOTS)
def test_figures_show_words_as_typed(plot):
    sentence = chain(AWKWARD)
    figure = plot(sentence, {"$m_1$": noisy(sentence, PLOTS[plot])})
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        written = {element.text for element in elements(render(figure, "svg"), "text")}
    assert written >= {*AWKWARD, "$m_1$"}
    assert b"/Type3" not in render(figure, "pdf")


@pytest.mark.slow
def test_a_character_that_no_font_has_gets_a_warning():
    with pytest.warns(sp.SyntaxprobeWarning, match="no installed font has \U000e0fff"):
        sp.plot_depths(["\U000e0fff"], np.zeros(1))


@pytest.mark.slow
@pytest.mark.parametrize("length", [1, 5, 25, 60])
@pytest.mark.parametrize("plot", PLOTS)
def test_words_are_legible_and_on_the_page(sample, plot, length):
    sentence = chain([word for s in sample.dev for word in s.words if word.isalpha()][:length])
    figure = plot(sentence, {"A model with a long name": noisy(sentence, PLOTS[plot])})
    FigureCanvasAgg(figure)  # A sheet is laid out when it is made, so it needs no drawing.
    words = [text for text in texts(figure) if text.get_text() in sentence.words]
    assert len(words) >= length and figure.get_figwidth() < 13.5
    assert min(text.get_fontsize() for text in words) >= 7
    for text in [*words, *figure.texts, *figure.legends]:
        assert figure.bbox.count_contains(text.get_window_extent().corners()) == 4
    boxes = [text.get_window_extent().padded(-1) for text in words if text.get_rotation() % 90 == 0]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("draw", PAGES)
def test_pages_hold_words_as_text_and_nothing_that_could_clash(draw):
    words = [*AWKWARD, "日本語", "ภาษาไทย", "😀"]
    sentence = chain([*words, "a\x00\n\ud800"])
    page = draw(sentence, {"<b>": noisy(sentence, PAGES[draw])})
    assert {element.text for element in elements(page, "text")} >= {*words, r"a\x00\n\ud800"}
    assert "<b>" in [element.text for element in elements(page, "tspan")]
    assert not elements(page, "script") and not elements(page, "*[@id]")
    assert any(title.text.startswith("<script>") for title in elements(page, "title"))


def test_every_cell_tells_its_own_value():
    words, values = ["a", "b", "c"], np.array([[0, 1, 2], [1, 0, 3], [2, 4.5, 0]])
    told = np.full((3, 3), np.nan)
    for cell in elements(distances_html(words, values), "path[{http://www.w3.org/2000/svg}title]"):
        for column, row in re.findall(r"M(\d) (\d)", cell.get("d")):
            first, _, second, value = cell[0].text.replace(":", "").split()
            assert {first, second} == {words[int(row)], words[int(column)]}
            told[int(row), int(column)] = value
    assert (told == values).all()


@pytest.fixture
def compile_latex(require, tmp_path):
    """Run pdfLaTeX, and return the text of the page."""
    has_programs = all(map(shutil.which, ["pdflatex", "kpsewhich", "pdftotext"]))
    packages = ["kpsewhich", "tikz-dependency.sty", "environ.sty", "standalone.cls"]
    is_ready = has_programs and subprocess.run(packages, capture_output=True).returncode == 0
    require(is_ready, "pdflatex with tikz-dependency, and pdftotext")

    def run(document):
        (tmp_path / "tree.tex").write_text(document, encoding="utf-8")
        for command in (
            ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tree.tex"],
            ["pdftotext", "-raw", "tree.pdf", "-"],
        ):
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
            assert done.returncode == 0, done.stdout.decode(errors="replace")[-1500:]
        return unicodedata.normalize("NFC", done.stdout.decode())

    return run


@pytest.mark.slow
def test_tikz_compiles_whatever_the_words_are(compile_latex):
    printed = ["[a]", "[2pt]", "(b)", "R&D", "50%", "#1", "{c", "<script>", "a|b", "x--y", "café"]
    latin = [chr(code) for code in range(0x80, 0x180)]
    others = [
        *string.punctuation,
        *["|[red]|", r"\\", r"\end{deptext}", "^^M", "a b", " ", "e\u0301", "\u0301"],
        *[
            "ภาษาไทย",
            "日本語",
            "😀",
            "👩\u200d🔬",
            "\x00\x1b\x7f",
            "a\n\nb",
            "\u202e\ud800",
            "w" * 9000,
        ],
        *("".join(latin[start : start + 32]) for start in range(0, len(latin), 32)),
        "€„“”‘’–—…•",
    ]
    sentence = chain(printed + others)
    page = compile_latex(sp.to_tikz(sentence, noisy(sentence), gold=False, standalone=True))
    assert page.split()[: len(printed)] == printed
    assert "65E5" in page  # The code of 日, which pdfLaTeX's fonts lack


@pytest.mark.slow
def test_tikz_fragments_share_a_document(compile_latex):
    words, values = ["猫", "sat", "down"], noisy(chain("abc"))
    fragments = [
        sp.to_tikz(chain(words), values),
        sp.to_tikz(["alone"], np.zeros((1, 1))),
        view_tikz(parse_view(words, [2, 0, 2], None, values)),
        sp.to_tikz(chain("abc"), LabelledTree([2, 0, 2], ["a_b", "root", "主"])),
    ]
    preamble = r"\documentclass{article}\usepackage{tikz-dependency}\begin{document}"
    page = compile_latex("\n".join([preamble, *fragments, r"\end{document}"]))
    assert page.count("sat down") == 2 and "alone" in page and "4E3B" in page


def test_a_line_too_long_for_tex_is_refused():
    view = arc_view(["w" * 40] * 100, np.zeros((100, 100)), "keep", gold=False)
    with pytest.raises(sp.InputError, match="too long for TeX"):
        view_tikz(view)


@pytest.mark.parametrize("plot", ["plot_arcs", "plot_depths", "plot_distances"])
def test_a_tight_crop_cuts_nothing_off(plot):
    """Jupyter's inline back end crops every figure so."""
    values = np.arange(3.0) if plot == "plot_depths" else 1 - np.eye(3)
    figure = getattr(sp, plot)(["Otters", "swim", "fast"], values)

    def ink(**options):
        figure.savefig(buffer := io.BytesIO(), format="png", **options)
        buffer.seek(0)
        return (1 - imread(buffer)[..., :3]).sum()

    assert ink(bbox_inches="tight") == pytest.approx(ink(), rel=0.01)
