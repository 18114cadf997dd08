"""Corpora from data frames, lists, dicts of splits and datasets; slices and samples of them."""

from dataclasses import replace
from types import SimpleNamespace

import conllu
import numpy as np
import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.identity import CorpusIdentity

WORDS = [["Zoë", "left", "Oslo", "."], ["#", "NA", ",", '"', "1", "\\"], ["Otters", "swam"]]
TAGS = [["B-PER", "O", "B-LOC", "O"], ["O"] * 6, ["B-PER", "O"]]
NAMES = ["O", "B-PER", "B-LOC"]
NUMBERS = [list(map(NAMES.index, tags)) for tags in TAGS]
TAGGED = list(map(sp.TaggedSentence, WORDS, TAGS))
BY_SENTENCE = pd.DataFrame({"tokens": WORDS, "ner_tags": TAGS})
BY_WORD = BY_SENTENCE.explode(["tokens", "ner_tags"]).set_axis(["word", "tag"], axis=1)
BY_ID = BY_WORD.rename_axis("sentence_id").reset_index()


class Dataset(list):
    """All that the loader asks of a Hugging Face dataset: rows, and `features`."""

    def __init__(self, columns, **features):
        super().__init__(pd.DataFrame(columns).to_dict("records"))
        self.features = features


CLASSES = SimpleNamespace(names=NAMES)
ENTITIES = Dataset(
    {"tokens": WORDS, "ner_tags": NUMBERS}, ner_tags=SimpleNamespace(feature=CLASSES)
)
SOURCES = {
    "a row for each sentence": BY_SENTENCE,
    "arrays in cells": BY_SENTENCE.map(np.array),
    "a shuffled index": BY_SENTENCE.set_axis([7, 2, 5]),
    "an exploded index": BY_WORD,
    "a named index": BY_WORD.rename_axis("sentence"),
    "sentence IDs": BY_ID,
    "IDs on first rows alone": BY_ID.assign(sentence_id=lambda d: d.sentence_id.drop_duplicates()),
    "dicts of sentences": BY_SENTENCE.to_dict("records"),
    "dicts of words": BY_ID.to_dict("records"),
    "a dict of columns": BY_SENTENCE.to_dict("list"),
    "pairs of lists": list(zip(WORDS, TAGS)),
    "lists of pairs": [list(zip(*pair)) for pair in zip(WORDS, TAGS)],
    "sentences": TAGGED,
    "a dataset": ENTITIES,
}


def load(source, **options):
    return sp.load_corpus(train=source, dev=source, test=source, **options).train


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", SOURCES)
def test_layouts_of_entities(layout):
    assert load(SOURCES[layout]) == TAGGED
    pooled = sp.load_corpus(SOURCES[layout])
    assert sorted(s.words for part in pooled.splits.values() for s in part) == sorted(WORDS)


def test_an_argument_names_numbers_before_a_dataset_does():
    assert load(BY_SENTENCE.assign(ner_tags=NUMBERS), tag_names=NAMES) == TAGGED
    assert load(ENTITIES, tag_names=["O", "B-A", "B-B"])[2].tags == ["B-A", "O"]


def test_labelled_texts():
    expected = [
        sp.LabelledSentence(["It", "works", "."], "O"),
        sp.LabelledSentence(["No", "!"], "B-LOC"),
    ]
    assert load(Dataset({"text": ["It works.", "No!"], "label": [0, 2]}, label=CLASSES)) == expected
    assert load([("It works.", "O"), ("No!", "B-LOC")]) == expected


def test_spacys_training_data():
    assert load([("In Oslo", {"entities": [(3, 7, "LOC")]})])[0].tags == ["O", "B-LOC"]


def test_a_dict_of_splits_is_the_corpus_that_its_files_are(tmp_path):
    parts = {name: BY_SENTENCE[n : n + 1] for n, name in enumerate(["train", "validation", "test"])}
    for name, part in parts.items():
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.warns(sp.SyntaxprobeWarning, match="left out: unsupervised"):
        corpus = sp.load_corpus(parts | {"unsupervised": [], "test": tmp_path / "test.csv"})
    assert (corpus.dev, corpus.seeded_splits) == (TAGGED[1:2], ())
    assert CorpusIdentity.of(corpus) == CorpusIdentity.of(sp.load_corpus(tmp_path))


@pytest.mark.slow
def test_treebanks(sample):
    trees = sample.test[:5]
    lists = [
        {"tokens": s.words, "heads": s.heads, "upos": s.upos, "xpos": s.xpos, "deprel": s.relations}
        for s in trees
    ]
    frame = pd.DataFrame(lists)
    parsed = conllu.parse(trees.to_conllu())
    words = pd.DataFrame([token for sentence in parsed for token in sentence])
    words["id"] = words["id"].map(lambda n: n if isinstance(n, int) else "".join(map(str, n)))
    for source in (trees, list(trees), lists, frame, frame.explode(list(frame)), words, parsed):
        for loader in (sp.load_treebank, sp.load_corpus):
            found = loader(dict.fromkeys(["train", "val", "test"], source))
            assert isinstance(found, sp.Treebank) and found.dev.fingerprint() == trees.fingerprint()
    assert sp.load_treebank(sample) is sample and sp.load_treebank(trees).name == "sample"
    with pytest.raises(sp.InputError, match="no treebank: it holds TaggedSentences"):
        sp.load_treebank(TAGGED)
    with pytest.raises(sp.InputError, match="no column of heads"):
        sp.load_treebank(BY_SENTENCE)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ([], {}, "the data is empty"),
        (BY_SENTENCE[:0], {}, "the data is empty"),
        (["It works.", "No!"], {}, "item 1 is 'It works.'"),
        ([TAGGED[0], sp.Sentence(["Go"], [0])], {}, "of one kind"),
        ({"train": TAGGED, "dev": [sp.Sentence(["Go"], [0])]}, {}, "different kinds"),
        ({"a": ENTITIES, "b": ENTITIES}, {}, "a dict holds splits named"),
        ({"tokens": WORDS, "ner_tags": TAGS[:1]}, {}, "columns of one length"),
        (TAGGED, {"column": "pos"}, "is a list of sentences"),
        (BY_SENTENCE, {"column": "pos"}, "column='pos' is missing"),
        (BY_SENTENCE.set_axis(["a", "a"], axis=1), {}, "the same name"),
        (BY_SENTENCE.assign(ner_tags=[*TAGS[:2], TAGS[0]]), {}, "record 3: 2 words have 4 tags"),
        (BY_ID.replace("NA", np.nan), {}, "record 6: the word is empty"),
        (Dataset({"text": ["It is."] * 3, "label": -1}, label=CLASSES), {}, "labels are hidden"),
        (Dataset({"text": ["It is."] * 2, "label": [0, -1]}, label=CLASSES), {}, "label is empty"),
    ],
)
def test_data_that_cannot_be_used_is_refused(source, options, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.load_corpus(source, **options)


def test_a_slice_keeps_its_name_and_can_be_written(sample, tmp_path):
    sliced = sample[:7]
    assert (sliced.name, sliced.test, sliced.notes[0]) == ("sample", sample.test[:7], *sample.notes)
    assert "7 train, 7 dev, 7 test" in sliced.notes[1]
    assert sp.Treebank(sample.train[:9], sample.dev[:3], sample.test[:3]).name == "sample"
    other = replace(sample, name="other")
    assert sp.Treebank(sample.train[:9], sample.dev[:3], other.test[:3]).name == "treebank"
    (tmp_path / "gold.conllu").write_text(sliced.test.to_conllu(), encoding="utf-8")
    assert sp.read_treebank(tmp_path / "gold.conllu") == sliced.test


@pytest.mark.parametrize("max_eval", [1, 20, 45, 10_000])
def test_a_sample_for_scoring_is_drawn_again_from_its_sizes(sample, max_eval):
    uneven = replace(sample, dev=sample.dev[:30])
    small = uneven.subsample(max_eval=max_eval)
    assert [len(small.dev), len(small.test)] == [min(max_eval, n) for n in (30, len(sample.test))]
    assert small.train == sample.train and ("Scored on" in small.notes[-1]) == (max_eval < 10_000)
    again = uneven.subsample(len(small.train), max(len(small.dev), len(small.test)))
    assert again == small
    assert {s.id for s in small.test} <= {s.id for s in uneven.subsample(None, max_eval + 1).test}
