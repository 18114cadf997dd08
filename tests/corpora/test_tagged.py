"""Tagged columns and tag schemes, against published figures and seqeval."""

import gzip
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

import syntaxprobe as sp
from syntaxprobe.corpora.formats.tagged import parse_tagged, write_tagged
from syntaxprobe.corpora.schemes import SCHEMES, Span, from_spans, to_spans
from syntaxprobe.corpora.sentences import MAX_WORDS, word_lists

TYPES = ["NP", "creative-work"]
ANY_TAGS = st.lists(
    st.sampled_from(["O", *(f"{prefix}-{label}" for prefix in "BIES" for label in TYPES)]),
    max_size=12,
)
CONLL_2003 = """\
-DOCSTART- -X- O O

Mara NNP I-NP I-PER
Quill NNP I-NP I-PER
left VBD I-VP O

# # I-NP O
Ivo NNP I-NP I-PER
Tam NNP B-NP B-PER
"""


def parse(text, *arguments, **options):
    return parse_tagged(text.encode(), "file", *arguments, **options)


@st.composite
def spans_and_lengths(draw):
    spans, end = [], 0
    pieces = st.tuples(st.integers(1, 4), st.sampled_from([None, "", *TYPES]))
    for width, label in draw(st.lists(pieces, max_size=8)):
        end += width
        spans += [] if label is None else [Span(end - width, end, label)]
    return spans, end


@pytest.mark.slow
@given(spans_and_lengths(), st.sampled_from(SCHEMES), st.sampled_from(SCHEMES))
def test_spans_survive_any_two_schemes(example, first, second):
    spans, length = example
    tags = from_spans(spans, length, first)
    converted = sp.convert_tags(tags, second)
    assert to_spans(converted) == spans
    assert sp.convert_tags(converted, first) == tags


@given(ANY_TAGS)
def test_ill_formed_tags_give_the_spans_of_seqeval(tags):
    expected = [Span(start, last + 1, label) for label, start, last in get_entities(tags)]
    assert to_spans(tags) == expected
    assert to_spans([re.sub("^S", "U", re.sub("^E", "L", tag)) for tag in tags]) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "word_column", "column", "sentences", "words", "tags"),
    [
        ("conll2000/test.txt", 0, -1, 2012, 47377, None),
        ("wnut17/emerging.dev.conll", 0, -1, 1009, 15733, 13),
        ("wnut17/emerging.test.annotated", 0, -1, 1287, 23394, 13),
        ("crossner/ai/dev.txt", 0, -1, 350, 10919, None),
        ("crossner/science/test.txt", 0, -1, 543, 19487, None),
        ("uner-english-ewt/en_ewt-ud-test.iob2", 1, 2, 2077, 25097, 7),
        ("pmb/eval.conll", 0, 5, 841, 5710, None),
        ("ud-italian-twittiro/it_twittiro-ud-train.conllu", 1, 3, 1138, 23631, None),
    ],
)
def test_corpora_have_their_published_sizes(
    shared, file, word_column, column, sentences, words, tags
):
    corpus = sp.read_tagged(shared / "data" / f"{file}.gz", column, word_column=word_column)
    assert (len(corpus), sum(map(len, corpus))) == (sentences, words)
    assert tags in (None, len({tag for sentence in corpus for tag in sentence.tags}))


@pytest.mark.parametrize(
    "data",
    [
        CONLL_2003.encode(),
        CONLL_2003.replace(" ", "\t").encode("utf-16"),
        CONLL_2003.replace(" ", "   ").encode("utf-8-sig"),
        CONLL_2003.replace("\n", " \r\n").encode(),
        CONLL_2003.replace("\n\n", "\n\t\n\n").rstrip().encode(),
        CONLL_2003.replace("O O\n\n", "O O\n").replace("Mara NNP", "Mara\tNNP").encode(),
        CONLL_2003.replace("\n\n", "\n\n# sent_id = 1\n# a note\n#\n").encode(),
        gzip.compress(CONLL_2003.encode()),
    ],
)
def test_files_as_people_have_them(data):
    assert parse_tagged(data, "eng.train") == [
        sp.TaggedSentence(["Mara", "Quill", "left"], ["I-PER", "I-PER", "O"]),
        sp.TaggedSentence(["#", "Ivo", "Tam"], ["O", "I-PER", "B-PER"]),
    ]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a B-NP\nb X-NP\n", {}, "line 2: the tag 'X-NP' has an unknown prefix"),
        ("a O\n\nb Z-PER\n", {}, "line 3: the tag 'Z-PER' has an unknown prefix"),
        ("a B-NP\nb I-NP\nc NP\n", {}, "line 3: the tag 'NP'"),
        ("a DT O\nb O\nc NN O\n", {}, "line 2: expected 3 columns, found 2"),
        ("a\tO\n#otters\nc\tO\n", {}, "line 2: expected 2 columns, found 1"),
        ("a O\nNew York O\nc O\n", {}, "line 2: .* a word with a space needs tabs"),
        ("a\tDT\tO\nb\t\tO\n", {"column": 1}, "line 2: the tag is empty"),
        ("a\nb\n", {}, "needs a word and a tag"),
        ("a O\n", {"column": 2}, "column=2 is missing"),
        ("a O\n", {"column": 0, "word_column": 0}, "the same column"),
        ("# a comment\n\n-DOCSTART- O\n", {}, "the file is empty"),
        ("a O\n" * (MAX_WORDS + 1), {}, "line 1: the sentence is longer than the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_are_refused_with_their_place(text, options, cause):
    with pytest.raises(sp.InputError, match=f"^file.*{cause}"):
        parse(text, **options)


def test_written_files_read_back(tmp_path):
    words = ["#", "#otters", "New York", "_", " ", "8\u00a01/2", '\\"', "a\u2028b"]
    sentences = [sp.TaggedSentence(words[i:], ["B-NP"] * len(words[i:])) for i in range(8)]
    write_tagged(tmp_path / "file", sentences)
    assert sp.read_tagged(tmp_path / "file") == sentences
    assert word_lists(sentences)[0] == words
    for word in ["a\tb", "a\nb", "# 1", "-DOCSTART-"]:
        with pytest.raises(sp.InputError, match="cannot write"):
            write_tagged(tmp_path / "file", [sp.TaggedSentence([word], ["O"])])
    assert sp.read_tagged(tmp_path / "file") == sentences


@pytest.mark.slow
@given(
    st.lists(
        st.sampled_from([*"#\t \n\r1aO-\u00a0\x1c\0", "B-X", "1-2", "-DOCSTART-"]), max_size=30
    ),
    st.integers(-3, 3),
    st.integers(0, 1),
)
def test_any_text_is_read_or_refused(pieces, column, word_column):
    with suppress(sp.InputError):
        for sentence in parse("a b O\n" + "".join(pieces), column, word_column=word_column):
            assert all(sentence.words) and all(sentence.tags)
