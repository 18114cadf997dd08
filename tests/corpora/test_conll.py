"""Treebank files: as other software reads them, as people really have them, and as they break."""

import bz2
import gzip
import lzma
import warnings

import conllu
import pytest
from hypothesis import given
from hypothesis import strategies as st

import syntaxprobe as sp
from syntaxprobe.corpora.formats.conll import parse_treebank
from syntaxprobe.corpora.formats.conllu_writer import format_conllu

CLEAN = """\
# newdoc id = river
# sent_id = one
# text = Otters can't café.
1\tOtters\totter\tNOUN\tNNS\t_\t4\tnsubj\t_\t_
2-3\tcan't\t_\t_\t_\t_\t_\t_\t_\t_
2\tca\tcan\tAUX\tMD\t_\t4\taux\t_\t_
3\tn't\tnot\tPART\tRB\t_\t4\tadvmod\t_\t_
4\tcafé\tcafé\tVERB\tVB\t_\t0\troot\t_\tSpaceAfter=No
4.1\tswim\tswim\tVERB\tVB\t_\t_\t_\t4:conj\t_
5\t.\t.\tPUNCT\t.\t_\t4\tpunct\t_\t_

# sent_id = two
1\t#\t#\tSYM\t#\t_\t2\tdep\t_\t_
2\t_\t_\tSYM\tNFP\t_\t0\troot\t_\t_
3\t#otters\t_\tX\tADD\t_\t2\tdep\t_\t_

"""


def parse(content):
    return parse_treebank({"f": content.encode() if isinstance(content, str) else content})


def test_a_clean_file():
    first, second = parse(CLEAN)
    assert first.words == ["Otters", "ca", "n't", "café", "."]
    assert first.heads == [4, 4, 4, 0, 4]
    assert (first.upos[4], first.xpos[1], first.relations[0]) == ("PUNCT", "MD", "nsubj")
    assert (first.id, first.text, first.document) == ("one", "Otters can't café.", "river")
    assert (second.words, second.text, second.document) == (["#", "_", "#otters"], None, "river")


VARIANTS = {
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "BOM": CLEAN.encode("utf-8-sig"),
    "BOM of a joined file": CLEAN.replace("# sent_id = two", "\ufeff# sent_id = two"),
    "UTF-16": CLEAN.encode("utf-16"),
    "big-endian UTF-16": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "whitespace lines": CLEAN.replace("\n\n", "\n \t\n"),
    "a spreadsheet's empty rows": CLEAN.replace("\n\n", "\n" + "\t" * 9 + "\n"),
    "repeated blank lines": "\n\n" + CLEAN.replace("\n\n", "\n\n\n\n"),
    "no blank lines": CLEAN.replace("\n\n", "\n"),
    "a comment among the rows": CLEAN.replace("3\tn't", "# checked\n3\tn't"),
    "single spaces": CLEAN.replace("\t", " "),
    "aligned with spaces": CLEAN.expandtabs(12),
    "spaces around tabs": CLEAN.replace("\t", " \t "),
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "trailing spaces": CLEAN.replace("\n", "  \n"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_file(name):
    assert parse(VARIANTS[name]) == parse(CLEAN)


@pytest.mark.parametrize("word", ["6 000", " ", "a\u2028b", "a\x85b", "\xa0", '"', "1-2", "# x"])
def test_odd_words_stay_as_they_are(word):
    assert parse(CLEAN.replace("\tOtters\t", f"\t{word}\t"))[0].words[:2] == [word, "ca"]


def test_conllx_with_eight_columns():
    [sentence] = parse("1\tSwim\t_\tVB\tVB\t_\t0\troot\n2\t!\t_\t.\t.\t_\t1\tpunct\n")
    assert (sentence.words, sentence.heads, sentence.xpos) == (["Swim", "!"], [0, 1], ["VB", "."])


@pytest.mark.parametrize("separator", ["\t", " "])
def test_three_columns_tell_a_hash_from_a_comment(separator):
    rows = "# #  2\n5 CD 0\n#tag NN 2\n".replace("  ", " ").replace(" ", separator)
    [sentence] = parse("# a comment\n# sent_id = 4\n# sentence 4\n" + rows)
    assert (sentence.words, sentence.heads) == (["#", "5", "#tag"], [2, 0, 2])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0\troot\t_\tSpace", "2\troot\t_\tSpace", "line 8: word 4 is in a cycle"),
        ("4\taux", "2\taux", "line 6: word 2 is in a cycle"),
        ("4\taux", "6\taux", "line 6: word 2 has head 6, out of range"),
        ("4\taux", "-1\taux", "line 6: word 2 has head -1, out of range"),
        ("4\taux", "_\taux", "line 6: the head must be a word's number"),
        ("\tcan\t", "\t", "line 6: expected 10 columns, found 9"),
        ("\tcan\t", "\tcan\tx\t", "line 6: expected 10 columns, found 11"),
        ("3\tn't", "7\tn't", "line 7: expected the ID 3, found '7'"),
        ("\tca\t", "\t\t", "line 6: the word is empty"),
    ],
)
def test_faults_are_named_with_their_line(tmp_path, old, new, message):
    (path := tmp_path / "bad.conllu").write_text(CLEAN.replace(old, new), encoding="utf-8")
    with pytest.raises(sp.InputError, match=f"bad.conllu, {message}"):
        sp.read_treebank(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("# only a comment\n\n", "empty"),
        ("Just some running text here .\n", "line 1: rows have 6 column"),
        (CLEAN.encode("latin-1"), "line 3: cannot decode byte 0xe9"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged"),
        (CLEAN.replace("\t", " ").replace(" ca ", " c a "), "a word with a space needs tabs"),
        ("word\tNN\t0\n" * 100_000, "longer than the limit of 2000"),
    ],
    ids=range(7),
)
def test_unreadable_files_are_refused(content, message):
    with pytest.raises(sp.InputError, match=message):
        parse(content)


def test_several_roots_give_one_counted_warning():
    with pytest.warns(sp.SyntaxprobeWarning, match="2 sentence.*several roots") as caught:
        parse("a\tX\t0\nb\tX\t0\n\n" * 2)
    assert len(caught) == 1


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 3), st.binary(max_size=3))))
def test_only_input_errors_escape(edits):
    data = CLEAN.encode()
    for position, removed, inserted in edits:
        data = data[:position] + inserted + data[position + removed :]
    with warnings.catch_warnings(action="ignore"):
        try:
            corpus = parse(data)
        except sp.InputError as error:
            assert str(error).startswith("f")
        else:
            assert all(0 in sentence.heads for sentence in corpus)


@pytest.mark.slow
@pytest.mark.parametrize(
    "file",
    [
        "ud-english-ewt/en_ewt-ud-test.conllu.gz",
        "ud-french-sequoia/fr_sequoia-ud-test.conllu.gz",
        "ud-italian-twittiro/it_twittiro-ud-test.conllu.gz",
        "ud-thai-tud/th_tud-ud-test.conllu.gz",
    ],
)
def test_agrees_with_the_conllu_package(shared, file):
    path = shared / "data" / file
    expected = [
        [(t["form"], t["head"], t["upos"], t["deprel"]) for t in tokens if type(t["id"]) is int]
        for tokens in conllu.parse(gzip.decompress(path.read_bytes()).decode())
    ]
    corpus = sp.read_treebank(path)
    found = [list(zip(s.words, s.heads, s.upos, s.relations)) for s in corpus]
    assert found == expected
    assert format_conllu(corpus) == gzip.decompress(path.read_bytes()).decode()
