"""Raw text is split as the English Web Treebank splits it, and nothing is lost."""

from itertools import accumulate, groupby, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from syntaxprobe.corpora.tokenization import split_text, split_words


def f1(pairs):
    """Over the character spans of (gold, predicted) ways to cut the same text."""
    shared = total = 0
    for pair in pairs:
        gold, found = (
            set(pairwise([0, *accumulate(len("".join(part.split())) for part in parts)]))
            for parts in pair
        )
        shared, total = shared + len(gold & found), total + len(gold) + len(found)
    return 2 * shared / total


@pytest.mark.slow
def test_words_of_ewt_dev(ewt):
    score = f1((sentence.words, split_words(sentence.text)) for sentence in ewt.dev)
    print(f"Word F1 on EWT dev: {score:.4f}")
    assert score > 0.99


@pytest.mark.slow
def test_sentences_of_ewt_dev(ewt):
    # Each document is run together, so headings and greetings have nothing to end them.
    documents = [[s.text for s in group] for _, group in groupby(ewt.dev, lambda s: s.document)]
    score = f1((texts, [s.text for s in split_text(" ".join(texts))]) for texts in documents)
    print(f"Sentence F1 on EWT dev, without line breaks: {score:.4f}")
    assert score > 0.65


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I won't, she’d say; you cannot.", "I wo n't , she ’d say ; you can not ."),
        ("They shouldn't've. DON'T!", "They should n't 've . DO N'T !"),
        ("“O'Hara's,” the girls' 'pet'", "“ O'Hara 's , ” the girls ' ' pet '"),
        ("the U.S.-led co-op at 9:30a.m.", "the U.S. - led co-op at 9:30 a.m."),
        ("$3.50 or 50%, 1990-1995, 3rd", "$ 3.50 or 50 % , 1990 - 1995 , 3rd"),
        ("to a.b@example.org, www.example.org/a_b.", "to a.b@example.org , www.example.org/a_b ."),
        ("Wait... what?! -- pens, etc.", "Wait ... what ?! -- pens , etc ."),
        ("cafe\u0301 हिन्दी a_b 👩\u200d🔬!", "cafe\u0301 हिन्दी a_b 👩\u200d🔬 !"),
    ],
)
def test_words(text, words):
    assert split_words(text) == words.split()


@pytest.mark.parametrize(
    "text",
    [
        "It rained. |we left.",
        "J. K. Smith met Prof. Lee at 5 p.m. on Jan. 3. |It went well.",
        "She lives in the U.S. |He does not.",
        'He said "Stop!" |Then he left... and came back.',
        "A line that is long enough to have been wrapped just before\nLondon came up.",
        "First line\n|Second line\n\n|third",
    ],
)
def test_sentences(text):
    found = split_text(text.replace("|", ""))
    assert [sentence.text for sentence in found] == [" ".join(s.split()) for s in text.split("|")]


@pytest.mark.slow
@given(st.text() | st.text("aU.'’n t\n-1/@\"!:)"))
def test_every_character_is_kept(text):
    words = [word for sentence in split_text(text) for word in sentence.words]
    kept = "".join(text.split())
    invisible = {0x200B: None, 0xFEFF: None}
    assert "".join(words).translate(invisible) == kept.translate(invisible)
    assert all(word.split() == [word] for word in words)


def test_a_mark_that_joins_what_follows_takes_no_space():
    assert split_words("\u0600 a") == ["\u0600", "a"]
