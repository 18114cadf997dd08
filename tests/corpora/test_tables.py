"""Tables of tagged words and of labelled texts, as tools and spreadsheets write them."""

import csv
import json
import warnings

import numpy as np
import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.formats.running_text import stream_sentences
from syntaxprobe.corpora.schemes import Span, to_spans

WORDS = [["Zoë", "left", "Oslo", "."], ["#", "NA", ",", '"', "1", ";"], ["Otters", "swam"]]
SPANS = [["B-PER", "O", "B-LOC", "O"], ["O"] * 6, ["B-ANIMAL", "O"]]
PARTS = [["NNP", "VBD", "NNP", "."], ["SYM", "NNP", ",", "``", "CD", ":"], ["NNS", "VBD"]]
SENTENCES = pd.DataFrame({"tokens": WORDS, "pos_tags": PARTS, "ner_tags": SPANS})
ROWS = SENTENCES.explode(list(SENTENCES)).set_axis(["word", "pos", "tag"], axis=1)
TEXTS = ["#1 pie, I say.", 'No "classic"; no.', "# of stars: five", "It was\ncold.", "Fine"]
LABELS = ["good", "bad", "good", "bad", "good"]
REVIEWS = pd.DataFrame({"text": TEXTS, "label": LABELS})
REVIEWED = [
    sp.LabelledSentence(words.split(), label)
    for words, label in zip(
        [
            "# 1 pie , I say .",
            'No " classic " ; no .',
            "# of stars : five",
            "It was cold .",
            "Fine",
        ],
        LABELS,
    )
]


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8", **options):
        (path := tmp_path / "own.txt").write_bytes(text.encode(encoding))
        with warnings.catch_warnings(action="error"):
            return sp.load_corpus(train=path, dev=path, test=path, **options).train

    return load_text


def tagged(tags):
    return list(map(sp.TaggedSentence, WORDS, tags))


def blocks(row, tags=SPANS, start=0):
    """A line for each word, and a blank line after each sentence."""
    return "".join(
        "".join(row.format(n=n, s=s, w=w, t=t) + "\n" for n, (w, t) in enumerate(zip(*pair), start))
        + "\n"
        for s, pair in enumerate(zip(WORDS, tags), start)
    )


def kaggle():
    firsts = [f"Sentence: {s + 1}" * (n == 0) for s, ws in enumerate(WORDS) for n in range(len(ws))]
    table = ROWS.set_axis(["Word", "POS", "Tag"], axis=1).set_axis(pd.Index(firsts))
    return table.to_csv(index_label="Sentence #")


BY_ID = ROWS.rename_axis("sentence_id").reset_index()
ENTITIES = {
    "Kaggle": kaggle(),
    "sentence IDs": BY_ID.to_csv(index=False),
    "an index and sentence IDs": BY_ID.to_csv(),
    "both without headings": BY_ID.to_csv(header=False),
    "IDs as floats": BY_ID.astype({"sentence_id": float}).to_csv(index=False),
    "IDs that are names": blocks("s{s}\t{w}\t{t}").replace("\n\n", "\n"),
    "an exploded index": ROWS.to_csv(),
    "columns in reverse": BY_ID.iloc[:, ::-1].to_csv(index=False),
    "semicolons": BY_ID.to_csv(index=False, sep=";"),
    "declared semicolons": "sep=;\n" + BY_ID.to_csv(index=False, sep=";"),
    "R's spaces": BY_ID.to_csv(index=False, sep=" ", quoting=csv.QUOTE_ALL),
    "numbered empty rows": pd.concat(
        [ROWS[:4], ROWS[:1].map(lambda _: ""), ROWS[4:10], ROWS[:1].map(lambda _: ""), ROWS[10:]],
        ignore_index=True,
    ).to_csv(),
    "headings in the middle alone": blocks("{w}\t{t}").replace("Otters", "token\ttag\nOtters"),
    "bars": BY_ID.to_csv(index=False, sep="|"),
    "quoted tabs": BY_ID.to_csv(index=False, sep="\t", quoting=csv.QUOTE_ALL),
    "R's row names": BY_ID.to_csv(index_label=False),
    "a record for each word": BY_ID.to_json(orient="records", lines=True),
    "Hugging Face": SENTENCES.reset_index(names="id").to_json(orient="records", lines=True),
    "one JSON list": SENTENCES.to_json(orient="records", indent=1),
    "Python's lists": SENTENCES.to_csv(),
    "NumPy's lists": SENTENCES.map(np.array).to_csv(index=False),
    "joined by spaces": SENTENCES[["tokens", "ner_tags"]]
    .map(" ".join)
    .to_csv(header=["text", "labels"]),
    "counted from 0": blocks("{n} {w} {t}"),
    "counted without blank lines": blocks("{n}\t{w}\t{t}", start=1).replace("\n\n", "\n"),
    "Universal NER": blocks("{n}\t{w}\t{t}\t-\t-", start=1),
    "swapped": blocks("{t}\t{w}"),
    "a heading of Hugging Face's": "token\tner_tags\n" + blocks("{w}\t{t}"),
    "repeated headings": ("word tag\n" + blocks("{w} {t}")).replace("\n\n", "\n\nWord Tag\n"),
    "a title above headings": "My corpus\n\nword\ttag\n" + blocks("{w}\t{t}"),
    "a spreadsheet's": "word;tag\n"
    + blocks("{w};{t}").replace('";', '"""";').replace(";;", '";";').replace("\n\n", "\n;\n"),
    "CoNLL-U Plus": "# global.columns = ID LEMMA FORM MY:NE\n1-2\t_\tau\t_\n"
    + blocks("{n}\tx\t{w}\t{t}", start=1),
}


@pytest.mark.parametrize("layout", ENTITIES)
def test_layouts_of_entities(load, tmp_path, layout):
    assert load(ENTITIES[layout]) == tagged(SPANS)
    assert load(ENTITIES[layout].replace("\n", "\r\n"), "utf-16") == tagged(SPANS)
    assert sp.read_tagged(tmp_path / "own.txt") == tagged(SPANS)
    assert list(stream_sentences(tmp_path / "own.txt", "columns")) == WORDS


@pytest.mark.parametrize("layout", ["sentence IDs", "Hugging Face", "NumPy's lists"])
def test_columns_may_be_named(load, layout):
    column = "pos" if layout == "sentence IDs" else "pos_tags"
    assert load(ENTITIES[layout], column=column) == tagged(PARTS)


def test_unknown_headings_are_named_by_the_arguments(load):
    text = BY_ID.to_csv(index=False, header=["Satz", "Wort", "Wortart", "Name"])
    names = {"column": "Wortart", "word_column": "Wort", "sentence_column": "Satz"}
    assert load(text, **names) == tagged(PARTS)


@pytest.mark.parametrize("tags", [SPANS, PARTS], ids=["spans", "parts of speech"])
@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize(
    "top",
    ["Training data\n", "POS DATA\n\n", "CoNLL 2003\n", "My own small corpus\n\n", "Wort{}Art\n"],
)
def test_a_title_or_unknown_headings_are_no_data(tmp_path, top, separator, tags):
    (path := tmp_path / "own").write_text(
        top.format(separator) + blocks(f"{{w}}{separator}{{t}}", tags), encoding="utf-8"
    )
    with pytest.warns(sp.SyntaxprobeWarning, match="line 1: .* give header=False") as caught:
        assert sp.load_corpus(train=path, dev=path, test=path).train == tagged(tags)
    assert len(caught) == 1


def test_a_first_row_in_doubt_is_settled_by_header(load):
    text = "wow\tinterjection\n" + "otters\tnoun\nswim\tverb\n\n" * 10
    with pytest.raises(sp.InputError, match=r"line 1: .* give header=True"):
        load(text)
    assert load(text, header=True)[0].words == ["otters", "swim"]
    assert load(text, header=False)[0].words == ["wow", "otters", "swim"]


@pytest.mark.parametrize(
    "first", ["Hello\tUH", "word\tNN", "text\tNN", "3\tCD", "#hi\tUH", "label\tNN", "Hi\t_"]
)
def test_a_rare_first_row_is_data(load, first):
    assert load(f"{first}\n\n" + blocks("{w}\t{t}", PARTS))[0].words == first.split()[:1]


def test_words_that_are_like_headings_or_an_index_are_data(load):
    assert load("The\tother\nreview\ttarget\n\nGo\tother")[0].words == ["The", "review"]
    assert load("7 CD B-NP\n3 CD I-NP\n\n5 CD O")[0].words == ["7", "3"]


def test_numbers_for_tags_take_their_names(load):
    text = '{"tokens": ["In", "Oslo"], "ner_tags": [0, 1]}\n{"tokens": [], "ner_tags": []}'
    assert load(text) == [sp.TaggedSentence(["In", "Oslo"], ["0", "1"])]
    assert load(text, tag_names=["O", "B-LOC"])[0].tags == ["O", "B-LOC"]


def test_decimal_commas_between_semicolons(load):
    assert load("word;score\nIt;_\nswam;2,5\n;\nDive;-3")[0].tags == [None, 2.5]


def test_a_spans_type_may_hold_a_space(load):
    first, *others = load(
        "-DOCSTART- -X- O\nAsk -X- _ O\nthe -X- _ O\nhead -X- _ B-Job Title\n"
        "cook -X- _ I-Job Title\n. -X- _ O\n\nOdile -X- _ B-Person\nleft -X- _ O\n\n"
        "It -X- _ O\nrained -X- _ O\n\n"
    )
    assert first.words == ["Ask", "the", "head", "cook", "."] and len(others) == 2
    assert first.tags == ["O", "O", "B-Job Title", "I-Job Title", "O"]


def test_bmes_marks_spans(load):
    found = load(
        "青 B-LOC\n石 M-LOC\n镇 E-LOC\n下 O\n雨 O\n\n"
        "他 O\n去 O\n白 B-LOC\n鹭 M-LOC\n湖 E-LOC\n\n天 O\n晴 O\n"
    )
    assert [to_spans(s.tags) for s in found] == [[Span(0, 3, "LOC")], [Span(2, 5, "LOC")], []]


@pytest.mark.parametrize(
    "text",
    [
        "-DOCSTART- O\n\na O\n\nb B-X\n\n-DOCSTART- O\n\nc O\n",
        "# newdoc id = x\n1\ta\tO\n\n1\tb\tB-X\n\n# newdoc\n1\tc\tO\n",
        "doc_id,sentence_id,word,tag\n1,1,a,O\n1,2,b,B-X\n2,2,c,O\n",
        "document,text,label\nx,It is.,a\nx,It was.,b\ny,It will.,a\n",
    ],
)
def test_documents_survive(load, text):
    first, second, third = (sentence.document for sentence in load(text))
    assert first == second != third and first and third


def headed(*headings, **extra):
    return REVIEWS.assign(**extra)[[*extra, "text", "label"]].to_csv(index=False, header=headings)


TOPICS = ["toys", "toys", "food", "food", "food"]
LABELLED = {
    "an index": REVIEWS.to_csv(),
    "an index without headings": REVIEWS.to_csv(header=False),
    "no headings": REVIEWS.to_csv(header=False, index=False),
    "tabs": REVIEWS.to_csv(sep="\t", index=False),
    "a category": headed("id", "category", "text", "label", n=range(5), c=TOPICS),
    "a target": headed("ID", "Target", "Tweet", "Label", n=range(5), c=TOPICS),
    "a review": headed("review", "text", "label", c=TOPICS),
    "polarity": headed("comment", "polarity"),
    "a rating": headed("review_text", "rating"),
    "semicolons": "sep=;\n" + REVIEWS.to_csv(sep=";", index=False),
    "a title": "Reviews, 2024\nExported by:,me\n\n" + REVIEWS.to_csv(index=False),
    "repeated headings": REVIEWS[:2].to_csv() + REVIEWS[2:].to_csv(),
    "JSON with a category": REVIEWS.assign(category=TOPICS).to_json(orient="records", lines=True),
    "lists of one label": REVIEWS.assign(id=range(5), label=[[x] for x in LABELS]).to_json(
        orient="records", lines=True
    ),
    "lists of words": "\n".join(
        json.dumps({"tokens": s.words, "label": s.label}) for s in REVIEWED
    ),
}


@pytest.mark.parametrize("layout", LABELLED)
def test_layouts_of_labelled_texts(load, layout):
    assert load(LABELLED[layout]) == REVIEWED
    assert load(LABELLED[layout].replace("\n", "\r\n"), "utf-16") == REVIEWED


@pytest.mark.parametrize("headings", [("Satz", "Urteil"), ("text", "mood"), ("0", "1")])
def test_unknown_headings_are_no_class(tmp_path, headings):
    (path := tmp_path / "own").write_text(headed(*headings), encoding="utf-8")
    with pytest.warns(sp.SyntaxprobeWarning, match="is taken for a title or headings"):
        assert sp.load_corpus(train=path, dev=path, test=path).train == REVIEWED


def test_a_whole_number_is_one_class_however_it_is_written(load):
    found = load("text,label\nIt is.,1\nIt was.,1.0\nIt will.,0.0\nIt may.,0.5")
    assert [sentence.label for sentence in found] == ["1", "1", "0", "0.5"]


def test_a_folder_of_json_files(tmp_path):
    for split in ("train", "validation", "test"):
        (tmp_path / f"{split}.json").write_text(ENTITIES["Hugging Face"], encoding="utf-8")
    assert sp.load_corpus(tmp_path).dev == tagged(SPANS)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (blocks("{t}\t{w}", PARTS), {}, "give word_column=1 and column=0"),
        (blocks("{n}\t{w}"), {}, "give word_column=1 and column=0"),
        (
            headed("topic", "text", "sentiment", c=TOPICS),
            {},
            "give column=.*'topic' or 'sentiment'",
        ),
        ("premise,hypothesis,label\nIt is.,It was.,yes", {}, "give word_column=.*'hypothesis'"),
        (REVIEWS.to_csv(), {"column": "stars"}, "column='stars' is missing.*text, label"),
        ('{"text": "It is.", "label": ["a", "b"]}', {}, "line 1: the text has several labels"),
        ('{"text": "In Oslo", "label": [[3, 7, "LOC"]]}', {"kind": "labelled"}, "several labels"),
        (
            '{"tokens": ["a", "b"], "tags": [0, 1]}\n{"tokens": ["a"], "tags": [0, 1]}',
            {},
            "line 2: 1 words have 2 tags",
        ),
        ('{"tokens": ["a", "b"], "tags": [0, 2]}', {"tag_names": ["O"]}, "one of 1 tag_names"),
        ('word,tag\n",O\nOslo,B-LOC\n",O\n', {}, "line 2: a quote is left open"),
        ("word,tag\nOslo,B-LOC\n,,O\n", {}, "line 3: .* a word with ',' needs quotes"),
        ("word,tag\n" + "a,O\n" * 2001, {}, "sentence_column"),
        (
            "The otter swam.\n" * 40 + "".join(f"W{n} swam far out.\n" for n in range(20)),
            {},
            "no classes",
        ),
        ("text,label\n" + "It is.,-1\n" * 20, {}, "labels are hidden"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause_or_the_argument(load, text, options, cause):
    with pytest.raises(sp.InputError, match=cause):
        load(text, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["probe", "--model", "none", "--tasks", "mine"],
        ["extract", "--model", "none"],
        ["train", "ner", "--out", "run"],
        ["compare-chunks", "ner"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_commands_name_columns(command, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.csv").write_text(ENTITIES["sentence IDs"], encoding="utf-8")
    flags = ["--train", "own.csv", "--column", "tag", "--word-column", "1"]
    done = command(*arguments, *flags, "--sentence-column", "Satz")
    assert done.returncode == 2 and "sentence_column='Satz' is missing" in done.stderr
