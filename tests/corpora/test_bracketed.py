"""Bracketed trees against NLTK's, and their chunks against chunklink's."""

import gzip
import pickle
import tarfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk import Tree as NltkTree

import syntaxprobe as sp
from syntaxprobe.corpora.formats.bracketed import MAX_DEPTH, parse_brackets
from syntaxprobe.corpora.sentences import MAX_WORDS, Tree

OTTERS = "(S (NP-SBJ (NNS Otters)) (VP (VBD watched)) (. .))"


def members(archive, suffix):
    with tarfile.open(archive) as tar:
        texts = {m.name: tar.extractfile(m).read() for m in tar if m.name.endswith(suffix)}
    return [texts[name].decode() for name in sorted(texts)]


def as_nltk(tree):
    return NltkTree(tree.label, [tree.word] if tree.word else list(map(as_nltk, tree.children)))


@pytest.fixture(scope="module")
def penn(shared):
    return sp.read_bracketed(shared / "data" / "ptb-sample" / "treebank.tar.gz")


@pytest.mark.slow
def test_penn_trees_are_those_that_nltk_reads(shared, penn):
    texts = members(shared / "data" / "ptb-sample" / "treebank.tar.gz", ".mrg")
    expected = [outer[0] for text in texts for outer in NltkTree.fromstring(f"(FILE {text})")]
    assert list(map(as_nltk, penn)) == expected
    assert (len(penn), sum(map(len, penn))) == (3914, 94084)
    assert list(parse_brackets("\n".join(map(str, penn[:500])))) == penn[:500]


@pytest.mark.slow
def test_chunks_are_those_of_chunklink(shared, penn):
    texts = members(shared / "data" / "ptb-sample" / "chunklink-output.tar.gz", ".chunklink")
    expected = []
    for row in (line.split() for text in texts for line in text.splitlines()[2:] if line.strip()):
        if row[2] == "0":
            expected.append([])
        expected[-1].append(row[3])
    assert len(expected) == 3914
    assert [sp.tree_to_chunks(tree) for tree in penn] == expected


@pytest.mark.slow
@pytest.mark.verify
def test_gum_has_its_published_size(shared):
    trees = sp.read_bracketed(shared / "data" / "gum" / "const.tar.gz")
    assert (len(trees), sum(len(sp.tree_to_chunks(tree)) for tree in trees)) == (13263, 233926)
    assert {tree.label for tree in trees} == {"ROOT"}


@pytest.mark.parametrize(
    ("brackets", "tags"),
    [
        ("(VP (MD will) (ADVP (RB soon)) (VP (VB go) (ADVP (RB on))))", "B-VP I-VP I-VP B-ADVP"),
        ("(VP (VBZ is) (RB not) (ADJP-PRD (JJ wet)))", "B-VP O B-ADJP"),
        (
            "(VP (VB keep) (S (NP-SBJ (PRP it)) (ADVP-PRD (RB here))) (CC and) (VB wait))",
            "O B-NP B-VP I-VP I-VP",
        ),
        ("(NP (NP (NNS cats)) (CC and) (NP (NNS dogs)))", "B-NP O B-NP"),
        ("(SBAR (WHNP-1 (WP who)) (S (NP-SBJ (-NONE- *T*-1)) (VP (VBD left))))", "B-NP B-VP"),
        ("(VP (MD will) (ADVP (QP (RB about) (CD two))) (VP (VB go)))", "O B-QP I-QP B-VP"),
    ],
)
def test_rare_rules_give_the_tags_of_chunklink(brackets, tags):
    [tree] = parse_brackets(brackets)
    assert sp.tree_to_chunks(tree) == tags.split()


@pytest.mark.parametrize(
    "data",
    [
        f"{OTTERS}{OTTERS}".encode(),
        f"*x*   Copyright (C) 1995   *x*\n\n( {OTTERS} )\n({OTTERS})".encode("utf-16"),
        (f"# sent_id = 1 :)\n{OTTERS}\n" * 2).replace(" (", "\r\n\t(").encode("utf-8-sig"),
        gzip.compress((OTTERS * 2).replace("(", "( ").replace(")", "\n)").encode()),
    ],
)
def test_files_as_people_have_them(tmp_path, data):
    (tmp_path / "parsed" / "wsj" / "00").mkdir(parents=True)
    (tmp_path / "parsed" / "wsj" / "00" / "wsj_0001.mrg").write_bytes(data)
    (tmp_path / "README.txt").write_text("No trees here.")
    assert list(map(str, sp.read_bracketed(tmp_path))) == [OTTERS, OTTERS]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{OTTERS}\n{OTTERS[:-1]}\n{OTTERS}", "line 2: .*unclosed bracket"),
        (f"({OTTERS})\n({OTTERS}\n({OTTERS})", "line 2: .*unclosed bracket"),
        (f"{OTTERS}\n\n{OTTERS})", "line 3: a closing bracket has no opening one"),
        ("(S\n(NP the otter))", "line 2: 'the' is not in a bracket of its own"),
        ("Otters watched .", "line 1: 'Otters' is outside any tree"),
        (f"{OTTERS}\n(())", r"line 2: the bracket \(\) has no word"),
        ("(S (-NONE- *))", "line 1: a tree needs 1 to 2000 words; this one has 0"),
        (f"(S {'(NN a)' * (MAX_WORDS + 1)})", "this one has 2001"),
        ("(S " * 100_000, "line 1: the tree nests deeper than the limit of 200"),
        ("(" * 100_000, "line 1: the tree nests deeper"),
        ("*x* A header *x*\n", "the file is empty"),
    ],
    ids=lambda value: value[-20:],
)
def test_faults_are_refused_with_their_place(tmp_path, text, cause):
    (tmp_path / "bad.mrg").write_text(text)
    with pytest.raises(sp.InputError, match=rf"bad\.mrg.*{cause}"):
        sp.read_bracketed(tmp_path / "bad.mrg")


def test_the_deepest_tree_can_be_used():
    text = "(PP (IN of) " * MAX_DEPTH + "(IN of)" + ")" * MAX_DEPTH
    [tree] = parse_brackets(text)
    assert str(tree) == text and pickle.loads(pickle.dumps(tree)) == tree
    assert sp.tree_to_chunks(tree) == ["B-PP"] * MAX_DEPTH + ["I-PP"]


def test_any_word_can_be_written():
    tree = Tree("NP", (Tree("SYM", word=":)"), Tree("NNP", word="New York")))
    assert next(parse_brackets(str(tree))).words == [":-RRB-", "New\u00a0York"]


LEAVES = st.sampled_from(["(VB a)", "(POS 's)", "(RB b)", "(NN c)", "(-NONE- *)", "(-NONE- 0)"])
LABELS = st.sampled_from(["VP", "S", "NP-SBJ", "ADVP", "ADJP-PRD", "QP", "WHNP", "-NONE-", "x"])
TREES = st.recursive(
    LEAVES,
    lambda trees: st.builds(
        lambda label, children: f"({label} {' '.join(children)})",
        LABELS,
        st.lists(trees, min_size=1, max_size=3),
    ),
    max_leaves=10,
)


@pytest.mark.slow
@given(TREES, st.integers(0, 80), st.text("() \n#a", max_size=2))
def test_any_text_is_converted_or_refused(text, place, noise):
    trees = []
    with suppress(sp.InputError):
        trees += parse_brackets(text[:place] + noise + text[place:])
    for tree in trees:
        tags = sp.tree_to_chunks(tree)
        assert len(tags) == len(tree) and sp.convert_tags(tags, "iob2") == tags


@pytest.mark.slow
def test_the_command_writes_conll_2000(tmp_path, command):
    trees, out = tmp_path / "trees.mrg", tmp_path / "new" / "chunks.txt"
    trees.write_text(f"{OTTERS}\n(NP (# #) (CD 8\u00a01/2))", encoding="utf-8")
    assert command("convert", trees, "--out", out, "--scheme", "iobes").returncode == 0
    assert out.read_text(encoding="utf-8").startswith(
        "Otters NNS S-NP\nwatched VBD S-VP\n. . O\n\n"
    )
    assert sp.read_tagged(out)[1] == sp.TaggedSentence(["#", "8\u00a01/2"], ["B-NP", "E-NP"])
    for flags, cause in [
        (["--out", trees], "not the one that is converted"),
        (["--out", out, "--scheme", "bio"], "--scheme must be one of"),
    ]:
        result = command("convert", trees, *flags)
        assert result.returncode == 2 and cause in result.stderr
    assert len(sp.read_bracketed(trees)) == len(sp.read_tagged(out)) == 2
