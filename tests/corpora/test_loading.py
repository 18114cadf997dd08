"""`load_corpus` on users' own files: their kinds, their splits and what is refused."""

import json

import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.formats import catalogue
from syntaxprobe.corpora.formats.catalogue import FORMATS, Format
from syntaxprobe.corpora.formats.tagged import write_tagged
from testkit import reader_samples as samples

SPLITS = ("train", "dev", "test")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def every(corpus):
    return [sentence for split in corpus.splits.values() for sentence in split]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("own-treebank.txt", sp.Sentence),
        ("own-entities.txt", sp.TaggedSentence),
        ("own-sentiment.txt", sp.LabelledSentence),
        ("own-reviews.csv", sp.LabelledSentence),
    ],
)
def test_a_folders_files_give_its_kind_and_splits(tmp_path, name, first):
    files = dict.fromkeys(
        (f"mine/{split}.{name[-3:]}" for split in SPLITS), samples.SAMPLES[name].text
    )
    corpus = sp.load_corpus(write(tmp_path, files | {"mine/README.md": "About"}) / "mine")
    assert type(corpus.test[0]) is first and corpus.name == "mine" and not corpus.seeded_splits
    assert isinstance(corpus, sp.Treebank) == (first is sp.Sentence)
    assert sp.load_corpus(corpus) is corpus


def test_missing_splits_are_drawn_as_a_treebanks_are(tmp_path):
    rows = "".join(f"1\tw{n}\t_\tX\t_\t_\t0\troot\t_\t_\n\n" for n in range(50))
    path = write(tmp_path, {"a.conllu": rows}) / "a.conllu"
    tagged, treebank = (
        sp.load_corpus(path, column=3, word_column=1, seed=3),
        sp.load_treebank(path, seed=3),
    )
    assert [(s.words, s.tags) for s in every(tagged)] == [(s.words, ["X"]) for s in every(treebank)]
    assert (tagged.notes, tagged.seeded_splits) == (treebank.notes, SPLITS)
    assert sp.load_corpus(path, seed=3) == treebank


def own(folder, text, **options):
    path = write(folder, {"own.txt": text}) / "own.txt"
    return sp.load_corpus(train=path, dev=path, test=path, **options).train


@pytest.mark.parametrize("tags", [["a", None], [None, -1.5], [2.0, 1e-07], ["1", "2"]])
def test_written_targets_read_back(tmp_path, tags):
    sentences = [sp.TaggedSentence(["Otters", "swam"], tags)] * 2
    write_tagged(tmp_path / "written", sentences)
    assert own(tmp_path, "token\tlabel\n" + (tmp_path / "written").read_text()) == sentences


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1\tIt works, I say.\n0\tNo.", {}),
        ("sentence\tlabel\nIt works, I say.\t1\nNo.\t0", {}),
        ("1 It works , I say .\n0 No .", {}),
        ("1 ||| It works , I say .\n0 ||| No .", {}),
        ("__label__1 It works, I say.\n__label__0 No.", {}),
        ('1,"It works, I say."\n0,No.', {}),
        ('Text, Label\n"It works,\nI say.", 1\nNo., 0\n,', {}),
        ("id;label;text\n7;1;It works, I say.\n8;0;No.", {}),
        (
            "7\t1\t*\tIt works, I say.\n8\t0\t\tNo.",
            {"column": 1, "word_column": 3, "kind": "labelled"},
        ),
        (
            "\n".join(
                json.dumps({"text": t, "label": n})
                for t, n in [("It works, I say.", 1), ("No.", 0)]
            ),
            {},
        ),
    ],
)
def test_layouts_of_labelled_texts(tmp_path, text, options):
    assert own(tmp_path, text, **options) == [
        sp.LabelledSentence(["It", "works", ",", "I", "say", "."], "1"),
        sp.LabelledSentence(["No", "."], "0"),
    ]


def test_labels_that_differ_in_case_are_one_class(tmp_path):
    with pytest.warns(sp.SyntaxprobeWarning, match="'Good' is taken as 'good'"):
        found = own(tmp_path, "good\tIt works.\nGood\tIt shines.")
    assert [sentence.label for sentence in found] == ["good", "good"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a\t1.5\nb\t2.5\n\nc\tNA", {}, r"sentence 2 \(c\): a tag is neither _ nor a finite"),
        ("a\t1.5\nb\t2.5\n\nc\tnan", {}, "sentence 2.*finite"),
        ("a\t1,5\n\nb\t2,5", {}, r"sentence 1.*such as 1\.5"),
        ("a\t_\n\nb\t_", {}, "every tag is _"),
        ("good pos\nbad neg", {}, "give kind="),
        ("a b", {"kind": "chunks"}, "kind must be one of"),
        ("x\t1\tIt works.\ny\t0\tIt fails.", {}, "give column=.* as 0 or 1"),
        ("1\tIt works.\n0\tIt fails.\n\tWhy so?", {}, "line 3: the label is empty"),
        ("__label__a __label__b It works.", {}, "line 1: the text has several labels"),
        ('text,label\n"It works,good', {}, "line 2: this is not CSV"),
        ("".join(f"{n}\tIt works.\n" for n in range(20)), {}, "20 texts have 20 labels"),
    ],
)
def test_own_files_that_cannot_be_used_are_refused(tmp_path, text, options, cause):
    with pytest.raises(sp.InputError, match=cause):
        own(tmp_path, text, **options)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "give either"),
        ({"source": "sst", "train": "a"}, "give either"),
        ({"source": "conll-2000"}, "one of the names ccgbank, conll2000"),
        ({"source": "conll2000", "column": 1}, "for your own files"),
        ({"source": "conll2000", "data": "no-such-folder"}, "no such file or folder"),
    ],
)
def test_wrong_arguments_are_refused(arguments, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.load_corpus(**arguments)


@pytest.mark.parametrize("tags", [["a", 1.0], [float("nan"), 1.0], [True, False], "ab"])
def test_tags_are_all_strings_or_all_finite_numbers(tags):
    with pytest.raises(sp.InputError, match="strings, or of finite numbers"):
        sp.TaggedSentence(["Otters", "swam"], tags)


def test_a_new_format_needs_one_line_in_the_table(tmp_path, monkeypatch):
    def parse(file):
        words, tags = zip(*(token.split("/") for token in file.data.decode().split()))
        return [sp.TaggedSentence(words, tags)]

    monkeypatch.setattr(catalogue, "FORMATS", [Format("tagged", parse, r".+\.slashed"), *FORMATS])
    write(tmp_path, {f"{s}.slashed": f"{s}/NN !/_" for s in SPLITS} | {"notes.txt": "No corpus"})
    for kind in (None, "tagged"):
        assert sp.load_corpus(tmp_path, kind=kind).dev == [
            sp.TaggedSentence(["dev", "!"], ["NN", None])
        ]
