"""The span parser, on a small language whose trees are known."""

import random

import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.corpora.constituents import build_tree, constituents, plain_tree
from syntaxprobe.drawing.constituents import plot_constituents
from syntaxprobe.drawing.figures import RED
from syntaxprobe.metrics.brackets import parse_line
from syntaxprobe.metrics.shallow import parsing_scores, right_branching
from syntaxprobe.papers.shallow.architecture import plot_msync
from testkit.paths import STORED
from testkit.toy_encoder import ToyEncoder

STORED_PARSER = STORED / "parser-1.safetensors"
SMALL = {"hidden": 12, "depth": 1, "span_width": 24, "epochs": 2, "device": "cpu"}
QUICK = SMALL | {"words": 8, "dropout": 0, "span_dropout": 0, "epochs": 60, "rate": 0.04}


def language(count, seed=0):
    """Trees with a wrapper, function tags, traces and a unary chain."""
    rng = random.Random(seed)

    def noun_phrase(label):
        start = rng.choice(["", "(DT the)", "(DT the) (JJ old)"])
        return f"({label} {start} (NNS {rng.choice(['otters', 'fish'])}))"

    def predicate():
        infinitive = f"(S (NP-SBJ (-NONE- *)) (VP (TO to) (VB eat) {noun_phrase('NP')}))"
        return rng.choice(
            ["(VBP swim)", f"(VBP eat) {noun_phrase('NP')}", f"(VBP try) {infinitive}"]
        )

    return [
        parse_line(f"(ROOT (S {noun_phrase('NP-SBJ-1')} (VP {predicate()}) (. .)))")
        for _ in range(count)
    ]


def tags_of(trees):
    return {"pos": [tree.tags for tree in trees]}


def retagged(tree, tag):
    return build_tree(tree.words, constituents(tree), [tag] * len(tree))


@pytest.fixture(scope="module")
def trained():
    train = language(40)
    return sp.SpanParser(**QUICK).fit(train, features=tags_of(train))


@pytest.mark.slow
def test_it_learns_the_plain_trees(trained):
    test = language(30, seed=1)
    assert trained.predict([tree.words for tree in test], tags_of(test)) == [*map(plain_tree, test)]
    assert ["S", "VP"] in trained.labels_["chains"]
    assert parsing_scores(test, right_branching(test, test))["f1"] < 0.5


def test_gold_tags_never_reach_the_network():
    trees = language(10)
    first, second = (
        sp.SpanParser(**SMALL).fit(train) for train in (trees, [retagged(t, "X") for t in trees])
    )
    assert first.fingerprint() == second.fingerprint()
    assert {tag for tree in first.predict(trees) for tag in tree.tags} == {"XX"}


@pytest.mark.slow
def test_tags_must_be_given_if_it_was_trained_on_them(trained):
    for call in (trained.predict, trained.evaluate):
        with pytest.raises(sp.InputError, match="pos"):
            call(language(1))


@pytest.mark.slow
@pytest.mark.parametrize("wrong", ["NN", ",", "-NONE-"])
def test_wrong_tags_lose_no_word_and_no_sentence(trained, wrong):
    test = language(12, seed=2)
    features = {"pos": [[wrong] * len(tree) for tree in test]}
    found = trained.predict(test, features)
    assert [tree.words for tree in found] == [tree.words for tree in test]
    repaired = [build_tree(g.words, constituents(f), g.tags) for g, f in zip(test, found)]
    expected = sp.bracket_scores(map(plain_tree, test), repaired)
    assert expected["valid"] == 12 and trained.evaluate(test, features).items() <= expected.items()


def test_a_tree_does_not_depend_on_its_batch():
    parser = sp.SpanParser(**SMALL).fit(language(10))
    torch.manual_seed(0)
    for weight in parser.network_.parameters():  # So that many spans are constituents
        torch.nn.init.normal_(weight, std=0.5)
    words = ["the", "old", "otters", "try", "to", "eat", "(", "a b", "."]
    text = [words[:1], words[:7], words[1:], words, words * 30]
    together = parser.predict(text)
    assert together == [parser.predict([sentence])[0] for sentence in text]
    assert [tree.words for tree in together] == text and len(constituents(together[3])) > 5
    assert parser.predict([]) == []


def test_sentences_with_no_phrase_over_them():
    trees = [parse_line(line) for line in ["(UH Oh)", "(ROOT (INTJ (UH Oh)) (. !))"]] * 2
    parser = sp.SpanParser(**QUICK | {"epochs": 30}).fit(trees)
    found = [str(tree) for tree in parser.predict(trees[:2])]
    assert found == ["(TOP (XX Oh))", "(TOP (INTJ (XX Oh)) (XX !))"]


def test_an_encoder_replaces_the_words_and_is_saved_by_name(tmp_path):
    trees, encoder = language(10), ToyEncoder()
    parser = sp.SpanParser(encoder, **SMALL).fit(trees, trees)
    assert parser.network_.inputs.layout.width == 4
    assert (sp.SpanParser().words, sp.SpanParser(encoder, words=5).words) == (100, 5)
    parser.save(tmp_path)
    loaded = sp.load_parser(tmp_path, encoder)
    assert loaded.header() == parser.header() and loaded.predict(trees) == parser.predict(trees)


def test_the_stored_parser_opens():
    parser = sp.load_parser(STORED_PARSER)
    tree = parse_line(
        "(S (NP (DT the) (NNS otters))"
        " (VP (VBP try) (S (VP (TO to) (VB eat) (NP (NNS fish))))) (. .))"
    )
    assert parser.predict([tree.words], {"pos": [tree.tags]}) == [tree]
    assert (parser.span_width, len(parser.history_)) == (24, 60)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sp.SpanParser(span_width=0), "span_width"),
        (lambda: sp.SpanParser(span_dropout=1), "span_dropout"),
        (lambda: sp.SpanParser().fit([["Otters", "swim"]]), "read_bracketed"),
        (lambda: sp.SpanParser().fit(language(1)[0]), "read_bracketed"),
        (lambda: sp.SpanParser().predict([["Oh"]]), "not trained"),
        (lambda: plot_constituents(language(1)), "one tree"),
        (lambda: plot_constituents(language(1)[0], ["O"]), "have 1 chunk tags"),
        (lambda: plot_msync(["Oh"], ["NP"]), "unknown prefix"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(sp.InputError, match=cause):
        call()


def test_the_drawing_marks_the_phrases_that_chunks_come_from():
    tree = parse_line("(S (NP (NP ($ $a$)) (PP (IN of) (WHNP (WP what)))) (VP (VBZ is)))")
    texts = plot_constituents(tree, ["B-NP", "B-PP", "B-NP", "B-ADJP"]).axes[0].texts
    above = [text for text in texts if text.get_position()[1] > 0]
    marked = [text.get_text() for text in above if text.get_color() == RED]
    assert sorted(marked) == ["NP", "PP", "WHNP"]
    assert [text.get_text() for text in texts[:4]] == tree.words and not texts[0].get_parse_math()


@pytest.mark.verify
def test_a_small_parser_learns_the_penn_sample(shared):
    trees = sp.load_corpus("ptb-sample", data=shared / "data")
    sizes = {"words": 64, "characters": 64, "hidden": 64, "span_width": 100}
    parser = sp.SpanParser(**sizes, epochs=6, rate=0.015).fit(trees.train)
    assert parser.evaluate(trees.dev)["f1"] > 0.8
