"""The report is one self-contained page that shows words as they were typed."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

import syntaxprobe as sp
from syntaxprobe.viz.report import report_page
from syntaxprobe.viz.standings import standing
from testkit.made_up import made_up

pytestmark = pytest.mark.slow

WORDS = ["<script>", "$x$", "50%", "a_b", "{{ x }}", "café", "กินข้าว"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def odd_results(name, **options):
    corpus = [sp.Sentence(WORDS[turn:] + WORDS[:turn], list(range(7))) for turn in range(6)]
    treebank = sp.Treebank(corpus[:2], corpus[2:4], corpus[4:], name="<i>$bank$")
    vectors = np.random.default_rng(0).normal(size=(6, 2, 7, 4))
    return sp.sweep(sp.from_vectors(vectors, treebank, name=name), treebank, **options)


def test_the_page_stands_alone_and_words_stay_text(tmp_path):
    results = odd_results("<b>$model$", ranks=[1, 2]) + odd_results(
        "other", ranks=2, probes="distance", tags={"t": 0}
    )
    sp.write_report(results, tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert not page.tags & {"script", "link", "b", "i"}
    assert len(page.addresses) == 2 and all(a.startswith("data:") for a in page.addresses)
    assert {*WORDS, "<b>$model$"} <= set(page.texts)

    best = results.best().query("model == 'other' and metric == 'uuas' and split == 'test'").iloc[0]
    [finding] = [text for text in page.texts if text.startswith("other, t 0: the distance")]
    assert f"layer {best['layer']} " in finding and f"{100 * best['value']:.1f}%" in finding
    assert finding.endswith("LINEAR finds 100.0%.")
    opening = page.texts.index("Distance probe, other, t 0:")
    assert opening < page.texts.index(finding)
    assert page.texts[opening + 1] == f"layer {best['layer']} is best on dev."


def test_the_opening_gives_the_margin_and_the_ties():
    results = made_up({0: 0.5, 1: (0.7, 0.8), 2: (0.9, 0.8), 3: (0.7, 0.95), 4: (0.7, 0.8)})
    test = results.table.query("split == 'test'")
    lead = test.query("layer == 2")["value"].item() - test.query("layer.isna()")["value"].item()
    layer, rest = standing(results)
    assert layer == "layer 2 is best on dev."
    assert f"{100 * lead:.1f} points above LINEAR (paired 95% interval" in rest
    assert rest.endswith("Layers 1 and 4 tie with it. Layer 3 did better on test.")

    _, rest = standing(sp.Results(replace(cell, scores={}) for cell in results.cells))
    assert "points above LINEAR. Ties cannot be tested" in rest


def test_missing_examples_are_explained(tmp_path):
    odd_results("arrays", ranks=2, probes="distance").save(tmp_path)
    assert "the encoder arrays was not found" in report_page(sp.load_results(tmp_path), figures={})
