"""Entities as annotation tools export them, and trees as records."""

import json

import pandas as pd
import pytest

import syntaxprobe as sp

TEXTS = ["Zoë Quill's in Oslo.", "🦦 Nobody came, alas.", 'She left "New York"!']
SPANS = [[(0, 9, "PER"), (15, 19, "LOC")], [], [(10, 18, "LOC")]]
TAGGED = [
    sp.TaggedSentence(words.split(), tags.split())
    for words, tags in [
        ("Zoë Quill 's in Oslo .", "B-PER I-PER O O B-LOC O"),
        ("🦦 Nobody came , alas .", "O O O O O O"),
        ('She left " New York " !', "O O O B-LOC I-LOC O O"),
    ]
]


def records(make):
    return [make(text, spans) for text, spans in zip(TEXTS, SPANS)]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def marks(text, spans):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [label]} for a, b, label in spans]


def annotation(text, spans, **more):
    results = [{"value": value, "type": "labels"} for value in marks(text, spans)]
    return {"id": 1, "result": [*results, {"type": "relation", "labels": []}], **more}


def label_studio(text, spans):
    return {
        "id": 1,
        "annotations": [annotation(text, spans), annotation(text, [], was_cancelled=True)],
        "predictions": [annotation(text, [(0, 1, "WRONG")])],
        "data": {"text": text, "source": "news"},
    }


def prodigy(text, spans):
    found = [{"start": a, "end": b, "label": label} for a, b, label in spans]
    return {"text": text, "_input_hash": 7, "spans": found, "answer": "accept"}


def doccano_relations(text, spans):
    found = [{"id": 1, "label": label, "start_offset": a, "end_offset": b} for a, b, label in spans]
    return {"id": 1, "text": text, "entities": found, "relations": [], "Comments": []}


DOCCANO = records(lambda text, spans: {"id": 1, "text": text, "label": spans})
SPACY = records(lambda text, spans: (text, {"entities": spans}))
MINIMAL = records(lambda t, spans: {"text": t} | ({"label": marks(t, spans)} if spans else {}))
IN_CSV = records(lambda t, spans: {"text": t, "label": json.dumps(marks(t, spans)) * bool(spans)})
EXPORTS = {
    "doccano": lines(DOCCANO),
    "doccano with relations": lines(records(doccano_relations)),
    "doccano through pandas": pd.DataFrame(DOCCANO).to_csv(),
    "Prodigy": lines(records(prodigy)),
    "Label Studio": json.dumps(records(label_studio)),
    "Label Studio's JSON-MIN": json.dumps(MINIMAL, indent=2),
    "Label Studio's CSV": pd.DataFrame(IN_CSV).to_csv(index=False),
    "spaCy": json.dumps(SPACY, indent=1),
    "spaCy in lines": lines(SPACY),
}


@pytest.fixture
def load(tmp_path):
    def load_text(text, **options):
        (path := tmp_path / "export").write_text(text, encoding="utf-8")
        return sp.load_corpus(train=path, dev=path, test=path, **options).train

    return load_text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tool", EXPORTS)
def test_spans_of_characters_become_tags(load, tmp_path, tool):
    assert load(EXPORTS[tool]) == TAGGED
    assert sp.read_tagged(tmp_path / "export") == TAGGED


def test_an_export_may_be_one_very_long_line(load):
    rows = [row | {"meta": "x" * 400_000} for row in DOCCANO]
    assert load(json.dumps(rows)) == TAGGED


def test_a_tools_own_words_are_kept(load):
    tokens = [{"text": "U.S.-led", "start": 0, "end": 8}, {"text": "talks", "start": 9, "end": 14}]
    row = prodigy("U.S.-led talks", [(0, 8, "MISC")]) | {"tokens": tokens}
    assert load(lines([row])) == [sp.TaggedSentence(["U.S.-led", "talks"], ["B-MISC", "O"])]


def test_rejected_texts_are_left_out(load):
    rows = [*records(prodigy), prodigy("Junk here", []) | {"answer": "reject"}]
    with pytest.warns(sp.SyntaxprobeWarning, match="line 4: 1 rejected or skipped"):
        assert load(lines(rows)) == TAGGED


def test_a_span_never_moves_the_edge_of_a_word(load):
    rows = [*DOCCANO * 2, {"text": "An anti-Quill sign", "label": [(8, 13, "PER")]}]
    with pytest.warns(sp.SyntaxprobeWarning, match="line 7: 1 of the 7 spans .* inside"):
        last = load(lines(rows))[-1]
    assert last == sp.TaggedSentence(["An", "anti-Quill", "sign"], ["O", "B-PER", "O"])


def test_a_label_or_tags_beside_spans_come_first(load):
    text = lines(row | {"intent": "travel"} for row in records(prodigy))
    assert load(text)[0].label == "travel" and load(text, kind="tagged") == TAGGED
    row = prodigy("In Oslo", [(3, 7, "LOC")]) | {"tokens": ["In", "Oslo"], "tags": ["IN", "NNP"]}
    assert load(lines([row]))[0].tags == ["IN", "NNP"]


TWO_ANNOTATORS = [annotation("In Oslo", [(3, 7, "LOC")]), annotation("In Oslo", [])]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"text": "In Oslo", "label": [(3, 6, "LOC")]}, "a span must count characters"),
        ({"text": "In Oslo", "label": [(3, 9, "LOC")]}, "outside its 7 characters"),
        ({"text": "In Oslo", "label": [(0, 7, "A"), (3, 7, "B")]}, "line 1: .* overlaps another"),
        ({"text": "In Oslo", "label": [(3, 7, "A"), (3, 7, "B")]}, "overlaps another"),
        ({"text": "In Oslo", "label": marks("In Rome", [(3, 7, "LOC")])}, "'Oslo', not 'Rome'"),
        ({"text": "In Oslo", "label": [{"start": 3.0, "end": "6", "label": "A"}]}, "must count"),
        ({"tokens": ["In", "Oslo"], "ner": [(1, 1, "LOC")]}, "give a tag for each word"),
        ({"text": "In Oslo", "a": [(3, 7, "A")], "b": [(3, 7, "B")]}, "give column=.*'a' or 'b'"),
        ({"data": {"text": "In Oslo"}, "annotations": TWO_ANNOTATORS}, "annotators disagree"),
    ],
)
def test_spans_in_doubt_are_refused(load, row, cause):
    with pytest.raises(sp.InputError, match=cause):
        load(lines([row]))


def test_a_span_that_lost_its_start_is_refused(load):
    row = {"text": "In Oslo", "label": [{"start": None, "end": 7, "label": "LOC"}]}
    with pytest.raises(sp.InputError, match="line 4: a span is a start, an end and one label"):
        load(lines([*DOCCANO, row]), word_column="text")


def test_a_hugging_face_treebank_loses_only_its_multiword_tokens(load):
    row = {
        "text": "Vas al mar",
        "tokens": ["Vas", "al", "a", "el", "mar"],
        "xpos": [None] * 5,
        "head": ["0", "None", "4", "4", "1"],
        "deprel": ["root", "_", "case", "det", "obl"],
    }
    relations = ["root", "case", "det", "obl"]
    expected = sp.Sentence(
        ["Vas", "a", "el", "mar"], [0, 4, 4, 1], relations=relations, text="Vas al mar"
    )
    for text in (lines([row]), pd.DataFrame([row]).to_csv(index=False)):
        with pytest.warns(sp.SyntaxprobeWarning, match="1 token.* with no head"):
            assert list(load(text)) == [expected]
    assert load(lines([row]), column="deprel")[0].tags[:3] == ["root", None, "case"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"tokens": ["Otters", "swim"], "heads": [1, 1]}, "line 1: .* word 1 is in a cycle"),
        ({"tokens": ["Otters", "swim"], "heads": [None, 0]}, "the head must be a word's number"),
        ({"tokens": ["Go", "on"], "heads": [0, 1], "upos": ["VERB"]}, "2 words have 1 items"),
    ],
)
def test_records_that_are_no_tree_are_refused(load, row, cause):
    with pytest.raises(sp.InputError, match=cause):
        load(lines([row]))
