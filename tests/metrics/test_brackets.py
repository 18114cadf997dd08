"""The bracket scorer against EVALB, and CKY against a list of all trees."""

import gzip
import itertools
import random
import re
import shutil
import subprocess
import tarfile
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import syntaxprobe as sp
from syntaxprobe.corpora.constituents import build_tree, constituents, phrases, plain_tree
from syntaxprobe.corpora.schemes import Span
from syntaxprobe.corpora.sentences import Tree
from syntaxprobe.metrics.brackets import COLLINS, bracket_counts, parse_line, read_parameters
from syntaxprobe.metrics.cky import best_labels, cky
from syntaxprobe.metrics.shallow import parsing_scores, right_branching, share_matching_chunks

SUMMARY = {
    "Bracketing Recall": "recall",
    "Bracketing Precision": "precision",
    "Complete match": "exact_match",
    "No crossing": "no_crossing",
    "Tagging accuracy": "tagging_accuracy",
}
GOLD = [
    "(S (NP (NNS Otters)) (VP (VBP dive) (PRT (RP in))) (. .))",
    "(NP (NP (NNS otters) (POS ')) (NN food))",
]


@pytest.fixture(scope="module")
def evalb(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evalb")
    with tarfile.open(shared / "data" / "evalb" / "evalb-sample.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name.split("/")[-1]).write_bytes(archive.extractfile(member).read())
    return folder


def table_of(report):
    """The rows that EVALB printed. It gives a word count even where it compared nothing."""
    rows = []
    for line in re.split(r"={20,}\n", report)[1].splitlines():
        _, length, status, _, _, *counts, _ = line.split()
        status = ("valid", "error", "skipped")[int(status)]
        rows.append((status, int(length), *(int(n) * (status == "valid") for n in counts)))
    return rows


# EVALB's sample


def test_the_sample_agrees_sentence_by_sentence(evalb):
    counts = bracket_counts(evalb / "sample.gld", evalb / "sample.tst", evalb / "sample.prm")
    assert len(counts) == 24 and counts == table_of((evalb / "sample.rsl").read_text())


@pytest.mark.parametrize(("part", "max_length"), [(1, None), (2, 40)])
def test_the_sample_has_evalbs_summary(evalb, part, max_length):
    files = [evalb / f"sample.{suffix}" for suffix in ("gld", "tst", "prm")]
    with pytest.warns(sp.SyntaxprobeWarning, match="7 of 2. sentences .* number 11: 2 .* 5 whose"):
        scores = sp.bracket_scores(*files, max_length=max_length)
    summary = (evalb / "sample.rsl").read_text().split("\n-- ")[part]
    printed = dict(re.findall(r"(?m)^(.+?) += +(\S+)$", summary))
    for line, name in SUMMARY.items():
        assert f"{100 * scores[name]:.2f}" == printed[line]
    assert f"{scores['average_crossing']:.2f}" == printed["Average crossing"]
    assert (scores["errors"], scores["skipped"], scores["valid"]) == (5, 2, 18 - part)
    if max_length is None:
        assert (round(scores["recall"], 4), round(scores["precision"], 4)) == (0.8776, 0.9053)


def test_the_default_is_collins(evalb):
    assert read_parameters(evalb / "COLLINS.prm") == COLLINS


def spoil(tree, rng):
    """A parser's mistakes: lost, doubled, relabelled and moved brackets, and wrong tags."""
    if tree.word:
        is_wrong = rng.random() < (0.5 if tree.word == "'" else 0.003)
        return [replace(tree, label=rng.choice(["POS", "''", "NN"])) if is_wrong else tree]
    children = [node for child in tree.children for node in spoil(child, rng)]
    if len(children) > 2 and rng.random() < 0.2:
        children[-2:] = [Tree("VP", tuple(children[-2:]))]
    node = Tree(tree.label, tuple(children))
    relabelled = replace(node, label=rng.choice(["NP", "ADVP", "PRT"]))
    return rng.choices([[node], children, [relabelled], [Tree(node.label, (node,))]], [7, 1, 1, 1])[
        0
    ]


@pytest.mark.verify
@pytest.mark.parametrize("parameters", ["COLLINS.prm", "new.prm"])
def test_the_program_agrees_on_spoilt_penn_trees(shared, require, evalb, tmp_path, parameters):
    from syntaxprobe.corpora.datasets.wall_street_journal import load_penn_trees
    from syntaxprobe.encoders.elmo.allennlp_backend import find_allennlp

    sources = []
    with suppress(sp.InputError):
        sources = list(find_allennlp().parents[1].glob("lib/*/*/allennlp/tools/EVALB/evalb.c"))
    require(sources and shutil.which("cc"), "a C compiler, and the EVALB of `make allennlp`")
    subprocess.run(["cc", "-w", "-std=gnu89", "-o", tmp_path / "evalb", sources[0]], check=True)
    trees = load_penn_trees(shared / "data" / "ptb-sample")["train"]
    gold, rng = [Tree("TOP", (t,)) for t in trees if len(t) < 70], random.Random(0)
    found = [Tree("TOP", tuple(spoil(plain_tree(tree), rng))) for tree in gold]
    files = tmp_path / "gold", tmp_path / "found"
    for file, side in zip(files, (gold, found)):
        file.write_text("".join(f"{tree}\n" for tree in side))
    command = [tmp_path / "evalb", "-p", evalb / parameters, "-e", "9999", *files]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    counts = bracket_counts(*files, evalb / parameters)
    assert counts == table_of(report) and {row.status for row in counts} == {"valid", "error"}


# Rules and input


def test_particles_equal_adverb_phrases_and_wrappers_do_not_count():
    found = "(TOP (S (NP=1 (NNS Otters)) (VP (VBP dive) (ADVP-DIR (RB in) (. .)))))"
    assert sp.bracket_scores([f"( {GOLD[0]} )"], [found])["exact_match"] == 1
    wrapped = [parse_line(f"(ROOT {GOLD[0]})")]
    assert sp.bracket_scores(wrapped, [found])["recall"] == 4 / 5
    assert parsing_scores(wrapped, [parse_line(found)])["recall"] == 1


def test_unlabelled_scores_still_count_each_bracket_once():
    found = "(X (X (X (NNS otters) (POS ')) (NN food)))"
    scores = sp.bracket_scores(GOLD[1:], [found], replace(COLLINS, labelled=False))
    assert (scores["recall"], scores["precision"]) == (1, 2 / 3)


def test_a_possessive_taken_for_a_quote():
    found = [GOLD[1].replace("POS", "''")]
    with pytest.warns(sp.SyntaxprobeWarning, match="gold_punctuation=True"):
        assert sp.bracket_scores(GOLD[1:], found)["valid"] == 0
    for options in (
        {"gold_punctuation": True},
        {"parameters": replace(COLLINS, quotes=frozenset({"POS", "''"}))},
    ):
        scores = sp.bracket_scores(GOLD[1:], found, **options)
        assert (scores["f1"], scores["tagging_accuracy"]) == (1, 2 / 3)


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        (f"{GOLD[0]}\r\n{GOLD[1]}".encode("utf-16"), 0),
        (gzip.compress(f"\n{GOLD[0]}\n \n\n{GOLD[1]}\n\n".encode()), 0),
        (f"# A comment\n{GOLD[0]}\n{GOLD[1]}\n".encode(), 0),
        ("\n".join(GOLD).replace(" (", "\n  (").encode(), 0),
        (f"\n{GOLD[1]}\n\n\n".encode(), 1),
        (f"# A comment\n\n{GOLD[1]}\n".encode(), 1),
        (f"{GOLD[0]}\n\n".encode(), 1),
        (f"(())\n\n{GOLD[1]}\n".encode(), 1),
        (f"(ROOT)\n{GOLD[1]}\n".encode(), 1),
    ],
    ids=itertools.count(),
)
def test_files_of_parses(tmp_path, content, skipped):
    (tmp_path / "parses").write_bytes(content)
    counts = bracket_counts(GOLD, str(tmp_path / "parses"))
    assert [row.status for row in counts].count("valid") == 2 - skipped
    assert [row.status for row in counts].count("skipped") == skipped


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((GOLD, GOLD[:1]), "2 gold trees have 1 predictions"),
        (([], []), "no gold trees"),
        ((GOLD[0], GOLD[0]), "must be a list of trees"),
        ((parse_line(GOLD[0]), GOLD), "must be a list of trees"),
        ((GOLD, [["Otters"], ["food"]]), "must be a list of trees"),
        (([GOLD[0], None], GOLD), "gold tree 2 has no word"),
        ((GOLD, [GOLD[0], "(NP (NN food)"]), "predicted trees, line 2: .* unclosed"),
        ((GOLD, "absent.txt"), "absent.txt"),
        ((GOLD, GOLD, {"LABELED": 0}), ".prm files"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.bracket_scores(*arguments)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("# None\n", "empty"), ("\nLABELLED 1", "line 2: 'LABELLED'"), ("LABELED yes", "0 or 1")],
)
def test_bad_parameter_files(tmp_path, text, cause):
    (tmp_path / "bad.prm").write_text(text)
    with pytest.raises(sp.InputError, match=cause):
        sp.bracket_scores(GOLD, GOLD, tmp_path / "bad.prm")


# Trees and spans

TREES = st.recursive(
    st.just(Tree("NN", (), "fish")),
    lambda below: st.builds(
        Tree, st.sampled_from("AB"), st.lists(below, min_size=1, max_size=3).map(tuple)
    ),
    max_leaves=8,
)


@given(TREES)
def test_spans_rebuild_their_tree(tree):
    assert build_tree(tree.words, phrases(tree), tree.tags) == tree
    assert constituents(Tree("ROOT", (tree,))) == (phrases(tree) or [(0, 1, "TOP")])


def test_the_share_of_chunks_and_the_trivial_parser():
    trees = [parse_line(line) for line in GOLD]
    chunks = [["U-NP", "U-VP", "U-ADVP", "O"], ["B-NP", "B-NP", "I-NP"]]
    assert share_matching_chunks(trees, chunks) == 2 / 6
    assert share_matching_chunks(trees, chunks, labelled=True) == 1 / 6
    with pytest.raises(sp.InputError, match="tree 1 has 4 words but 3 chunk tags"):
        share_matching_chunks(trees, chunks[::-1])
    short, long = right_branching(trees[:1], [["Oh"], ["a"] * 2000])
    assert str(short) == "(S (XX Oh))"
    assert phrases(long) == [(0, 2000, "S"), *((i, 2000, "VP") for i in range(1, 1999))]


# CKY


@cache
def all_bracketings(length):
    """Every set of spans that has the whole sentence, and no two that cross."""
    *spans, root = sorted(itertools.combinations(range(length + 1), 2), key=lambda s: s[1] - s[0])
    found = [[root]]
    for i, j in spans:
        found += [
            [*tree, (i, j)]
            for tree in found
            if not any(a < i < b < j or i < a < j < b for a, b in tree)
        ]
    return found


@pytest.mark.parametrize("seed", range(12))
def test_cky_finds_the_likeliest_labelled_tree(seed):
    rng, lengths = np.random.default_rng(seed), [1, 5, 3, 2, 4]
    logs = np.log(rng.dirichlet(np.ones(3), size=(5, 6, 6)))
    gains, labels = best_labels(logs + rng.normal(size=(5, 6, 6, 1)))
    for own, chart, spans, length in zip(logs, labels, cky(gains, lengths), lengths):
        empty = {span: own[span][0] for span in itertools.combinations(range(length + 1), 2)}
        full = {span: max(own[span][1:]) for span in empty}
        best = max(
            all_bracketings(length),
            key=lambda tree: sum(full[s] if s in tree else empty[s] for s in empty),
        )
        assert sorted(spans) == sorted(best)
        assert all(chart[span] and own[span][chart[span]] == full[span] for span in spans)


ODD_SCORES = st.sampled_from([0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 1e308, -1e308])


@given(arrays(float, (2, 7, 7, 2), elements=ODD_SCORES), st.integers(1, 6))
@pytest.mark.filterwarnings("error")
def test_cky_always_gives_a_tree(scores, length):
    gains, labels = best_labels(scores)
    for spans, count in zip(cky(gains, [length, 6]), [length, 6]):
        tree = build_tree(["w"] * count, [Span(*span, "X") for span in spans])
        assert [span[:2] for span in phrases(tree)] == spans and spans[0] == (0, count)
    assert (labels == 1).all()


def test_an_infinite_gain_wins_and_leaves_the_rest_to_the_finite_ones():
    gains = np.zeros((1, 7, 7))
    gains[0, 0, 3], gains[0, 2, 6], gains[0, 3, 5], gains[0, 4, 6] = np.inf, 1e6, 1, 2
    assert cky(gains, [6]) == [[(0, 6), (0, 3), (4, 6)]]
