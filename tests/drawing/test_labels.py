"""Drawings of a sentence's labels and relations."""

import html
from dataclasses import replace

import syntaxprobe as sp
from syntaxprobe.drawing.labels import label_rows, labels_html, plot_labels
from syntaxprobe.drawing.svg_arcs import arcs_html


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
