"""Files of trees are read by what they declare, and no header, index or trace becomes a word."""

import csv
import io
import shutil
from dataclasses import replace
from pathlib import Path

import conllu
import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.formats.bracketed import parse_brackets
from syntaxprobe.corpora.formats.conll import parse_treebank
from syntaxprobe.corpora.formats.conllu_writer import format_conllu
from syntaxprobe.corpora.formats.running_text import stream_sentences
from syntaxprobe.corpora.raw_text import as_raw_sentences

FILES = Path(__file__).parent / "tree_files"
GOATS = ["Goats climbed Tarn .", "Odile mends old nets", "Bells rang"]
GOAT_HEADS = [[2, 0, 2, 2], [2, 0, 4, 2], [2, 0]]
TREEBANKS = {
    "plus-reordered.conllup": (GOATS, GOAT_HEADS),
    "plus-extra-columns.conllup": (GOATS, GOAT_HEADS),
    "conll2009.conll": (GOATS, GOAT_HEADS),
    "plus-ids-as-words.conllup": (
        ["Odile rit", "Il va à le Tarn", "De le pain"],
        [[2, 0], [2, 0, 5, 5, 2], [3, 3, 0]],
    ),
}


def parse(text):
    return parse_treebank({"f": text.encode()})


def texts(sentences):
    return [" ".join(getattr(sentence, "words", sentence)) for sentence in sentences]


@pytest.mark.parametrize("name", TREEBANKS)
def test_every_reader_finds_the_words_and_heads(name, tmp_path):
    file, (words, heads) = FILES / name, TREEBANKS[name]
    corpus = sp.read_treebank(file)
    assert (texts(corpus), [sentence.heads for sentence in corpus]) == (words, heads)
    assert corpus[0].relations[:2] == ["nsubj", "root"]
    assert texts(as_raw_sentences(file)[0]) == texts(stream_sentences(file)) == words
    shutil.copy(file, tmp_path)
    for loaded in (sp.load_corpus(file), sp.load_treebank(tmp_path)):
        assert sorted(texts([*loaded.train, *loaded.dev, *loaded.test])) == sorted(words)


@pytest.mark.parametrize("name", [*TREEBANKS, "multiword.conllu"])
def test_every_cell_is_written_back(name):
    def cells(text):
        rows = (line.split("\t") for line in text.split("\n") if "\t" in line)
        return [sorted(cell for cell in row if cell != "_") for row in rows]

    corpus = sp.read_treebank(FILES / name)
    written = format_conllu(corpus)
    assert cells(written) == cells((FILES / name).read_text(encoding="utf-8"))
    theirs = [[t for t in tokens if type(t["id"]) is int] for tokens in conllu.parse(written)]
    assert [[(t["form"], t["head"]) for t in row] for row in theirs] == [
        list(zip(sentence.words, sentence.heads)) for sentence in corpus
    ]
    assert format_conllu(parse(written)) == written


def test_changed_words_and_documents_are_written_as_they_are():
    [sentence] = sp.read_treebank(FILES / "multiword.conllu")
    changed = replace(sentence, words=["Vas", "a", "el", "mar"], id="s2", document="coast")
    [found] = parse(format_conllu([changed]))
    assert found == replace(changed, text="Vas al mar") and found.extra_rows == sentence.extra_rows


ROWS = [
    (1, "Goats", "NNS", 2, "nsubj"),
    (2, "climbed", "VBD", 0, "root"),
    (3, "#", "SYM", 2, "dep"),
]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{0}\t{1}\t{3}"),
        ("", "{0}\t{1}\t{2}\t{3}"),
        ("", "{0} {1} {3} {4}"),
        ("", "{0}\t{1}\t{2}\t{3}\t{4}"),
        ("", "{0}\t{1}\t_\t_\t{2}\t_\t{3}\t{4}\t_\t_\t*\tO"),
        ("", "{0} {1} _ _ {2} X _ _ {3} 0 {4} root _ _"),
        ("word\tpos\thead\trel", "{1}\t{2}\t{3}\t{4}"),
        ("Head\tWord\tNote", "{3}\t{1}\tchecked"),
        ("ID LEMMA FORM UPOS XPOS FEATS HEAD DEPREL", "{0} x {1} _ {2} _ {3} {4}"),
        ("# ID\tLEMMA\tFORM\tUPOS\tXPOS\tFEATS\tHEAD\tDEPREL", "{0}\tx\t{1}\t_\t{2}\t_\t{3}\t{4}"),
        ("#global.columns=form head id\t\t", "{1}\t{3}\t{0}"),
        ("# global.columns = ID HEAD LEMMA FORM", "{0}\t{3}\tx\t{1}"),
    ],
)
def test_headers_and_indices_are_not_data(header, row):
    text = "\n".join([header, *(row.format(*cells) for cells in ROWS), "", ""])
    found = [(sentence.words, sentence.heads) for sentence in parse(text * 2)]
    assert found == [(["Goats", "climbed", "#"], [2, 0, 2])] * 2


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("name", TREEBANKS)
def test_a_spreadsheets_copy_is_the_same_treebank(name, separator, quoting):
    text = (FILES / name).read_text(encoding="utf-8").replace("Tarn", '"a,b;"')
    rows = [line.split("\t") for line in ["My treebank", *text.split("\n")]]
    width, saved = max(map(len, rows)), io.StringIO()
    writer = csv.writer(saved, delimiter=separator, quoting=quoting)
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    assert parse(saved.getvalue()) == parse(text)


def test_a_data_frames_sentences_end_where_their_id_changes():
    corpus = parse("sentence_id,word,head\n7,Go,0.0\n7,!,1.0\n8,Stop,0.0\n")
    assert [(s.words, s.heads) for s in corpus] == [(["Go", "!"], [0, 1]), (["Stop"], [0])]


def test_joined_files_each_keep_their_columns():
    names = ("plus-reordered.conllup", "plus-extra-columns.conllup")
    assert texts(parse("".join((FILES / name).read_text() for name in names))) == GOATS * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# global.columns = ID FORM MY:NE\n1\tOdile\tB-PER", "none is HEAD"),
        ("# global.columns = ID LEMMA HEAD\n1\tgoat\t0", "none is FORM"),
        ("# global.columns = ID FORM HEAD\n1\tGo\tgo\t0", "line 2: expected 3 columns, found 4"),
        ("# global.columns = ID FORM HEAD\n02-Jan\tDu\t_", "spreadsheet may have made a date"),
    ],
)
def test_columns_that_do_not_fit_are_refused(text, cause):
    with pytest.raises(sp.InputError, match=cause):
        parse(text)


def test_the_fingerprint_is_the_releases():
    assert sp.load_treebank("sample").dev.fingerprint() == "ab01f28e6d0f61976a698f906ff9bef4"


def test_historical_trees_have_no_ids_or_traces_for_words():
    trees = sp.read_bracketed(FILES / "id-nodes.psd")
    assert texts(trees) == ["Goats climbed .", "slept ."]
    assert str(trees[1]) == "(IP-MAT (NP-SBJ (-NONE- *con*)) (VBD slept) (. .))"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("/~*\nIt is (so)\n*~/\n/*\n1 IP\n*/\n( (IP-MAT (VBI Go)) (ID A,1))", "Go"),
        (
            "( (CODE <P_2>))\n( (IP-MAT (CODE {COM:x}) (VBI Go) (LB |)) (METADATA (AUTHOR Jo)))",
            "Go",
        ),
        ("(IP-SUB (WNP-1 0) (C 0) (NP *T*-1) (VB *) (VBD won) (NUM 0))", "won 0"),
        ("(S (NP-SBJ *PRO*) (VB Go) (NP *-2))", "Go"),
        ("( (CODE (SYM SpeakerA1) (. .)))\n( (INTJ (UH Okay) (-DFL- E_S)))", "Okay"),
        ("(S (SYM *) (LS 0) (UH *sigh*) (NP (ID him) (CODE x)) (NN 1=1))", "* 0 *sigh* him x 1=1"),
        ("(S (VP (ADV 2=nie) (VVFIN 1=lacht)) (NE 0=Jorin) ($ 3==))", "Jorin lacht nie ="),
    ],
)
def test_only_words_are_words(text, words):
    assert texts(parse_brackets(text)) == [words]


def test_discontinuous_trees_are_refused():
    for read in (sp.read_bracketed, sp.load_corpus):
        with pytest.raises(sp.InputError, match="line 1: the phrase VP is discontinuous"):
            read(FILES / "discontinuous.discbracket")


@pytest.mark.slow
def test_the_model_sees_no_penn_escapes(encoder):
    escaped, printed = encoder.embed([[r"1\/2", r"\*", "-LRB-"], ["1/2", "*", "("]], layer=1)
    assert escaped == pytest.approx(printed, abs=1e-2)
