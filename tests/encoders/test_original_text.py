"""With text="original", a model reads each sentence as it was written."""

import re

import numpy as np
import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.core.files import fingerprint
from syntaxprobe.corpora.formats.conll import parse_treebank
from syntaxprobe.corpora.formats.text import read_bytes
from syntaxprobe.corpora.surface import find_surface
from testkit.tiny_models import tiny_model

# Each token is its form, the words that it holds, and whether a space follows it.
TOKENS = [
    ("(", ["-LRB-"], False),
    ("Otters", ["Otters"], True),
    ("cannot", ["can", "not"], True),
    ("du", ["de", "le"], False),
    (",", [","], True),
    ("6 000", ["6 000"], True),
    ("กิน", ["กิน"], False),
    ("ข้าว", ["ข้าว"], False),
    (")", [")"], True),
]
TEXT = "(Otters cannot du, 6 000 กินข้าว)"
SPANS = [(0, 1), (1, 7), (8, 11), (11, 14), (15, 17), (15, 17), (17, 18), (19, 24), (25, 28)]
SPANS += [(28, 32), (32, 33)]


def read(comment="", marks_spaces=True):
    lines, number = [comment], 1
    for form, words, has_space in TOKENS:
        misc = "_" if has_space or not marks_spaces else "Gloss=x|SpaceAfter=No"
        if len(words) > 1:
            lines.append("\t".join([f"{number}-{number + 1}", form, *"_" * 7, misc]))
        for word in words:
            own = misc if len(words) == 1 else "_"
            lines.append("\t".join([str(number), word, *"____", str(number - 1), *"__", own]))
            number += 1
    return parse_treebank({"a.conllu": "\n".join(lines).encode()})


@pytest.mark.parametrize(
    "corpus", [read(f"# text = {TEXT}", marks_spaces=False), read(), read("# text =")]
)
def test_text_comes_from_the_comment_or_else_from_the_tokens(corpus):
    surface = find_surface(corpus[0])
    assert (surface.text, surface.spans) == (TEXT, SPANS)
    assert corpus.fingerprint() == read(marks_spaces=False).fingerprint()


@pytest.mark.parametrize("label", ["1-0", "1-7", "1-" + "9" * 5000, "1-2 x"], ids=lambda s: s[:5])
def test_a_senseless_range_still_leaves_a_span_for_each_word(label):
    rows = [(label, "ab", "_", "_"), ("1", "a", "0", "SpaceAfter=No"), ("2", "b", "1", "_")]
    lines = [
        "\t".join([number, form, *"____", head, *"__", misc]) for number, form, head, misc in rows
    ]
    [sentence] = parse_treebank({"a.conllu": "\n".join(lines).encode()})
    assert len(find_surface(sentence).spans) == 2


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
@pytest.mark.slow
def test_a_word_is_the_mean_of_the_pieces_that_cover_it(family):
    model, tokenizer = tiny_model(family)
    encoded = tokenizer(TEXT, return_offsets_mapping=True, return_special_tokens_mask=True)
    start = [tokenizer.bos_token_id] if family == "gpt2" else []
    reader = model.get_encoder() if family == "t5" else model
    with torch.no_grad():
        states = reader(torch.tensor([start + encoded["input_ids"]]))[0][0, len(start) :].numpy()
    pieces = []
    for state, (left, right), is_special in zip(
        states, encoded["offset_mapping"], encoded["special_tokens_mask"]
    ):
        if not is_special:  # A space goes with the character after it.
            pieces.append((state, left, right + TEXT[left:right].isspace()))
    expected = [
        np.mean([state for state, left, right in pieces if left < end and right > begin], axis=0)
        for begin, end in SPANS
    ]
    encoder = sp.load_encoder(model, tokenizer, text="original", precision="float32")
    np.testing.assert_allclose(encoder.embed(read(), 3)[0], expected, atol=1e-4)


@pytest.mark.slow
def test_the_cache_and_the_record_follow_the_text(tiny_bert, cache):
    words, original = sp.load_encoder(tiny_bert), sp.load_encoder(tiny_bert, text="original")
    joined, apart, wrong, absent = (
        [sp.Sentence(["can", "not"], [0, 1], text=text)]
        for text in ("cannot", "can not", "can do", None)
    )
    plain = words.embed(joined, 2)[0]
    assert abs(original.embed(iter(joined), 2)[0] - plain).max() > 0.1
    for corpus in (apart, wrong, absent, [["can", "not"]]):
        np.testing.assert_allclose(original.embed(corpus, 2)[0], plain, atol=0.01)
    assert original.describe(joined + apart + wrong + absent)["sentences_without_text"] == 2
    assert original.describe(joined)["texts"] != original.describe(apart)["texts"]
    assert (words.name, original.name) == ("tiny-bert", "tiny-bert (original text)")
    assert original.identity.differences(words.identity) == ["text"]
    # What was cached before there was such an option keeps its keys.
    assert "text" not in words.identity.as_json()
    assert words._keys(words._inputs(joined)) == [fingerprint(["can", "not"])]


@pytest.mark.slow
def test_refusals(tiny_bert):
    with pytest.raises(sp.InputError, match="text must be one of words, original"):
        sp.load_encoder(tiny_bert, text="raw")
    with pytest.raises(sp.InputError, match="standard tokenization"):
        sp.load_encoder(tiny_bert, text="original", tokenization="2019")
    with pytest.raises(sp.InputError, match="text does not apply to ELMo"):
        sp.load_encoder("elmo:small", text="original")


@pytest.mark.parametrize(
    ("file", "changed"),
    [
        ("ud-english-ewt/en_ewt", 0.81),
        ("ud-thai-tud/th_tud", 0.99),
        ("ud-french-sequoia/fr_sequoia", 0.87),
    ],
)
@pytest.mark.slow
def test_real_treebanks(shared, file, changed):
    data = read_bytes(shared / "data" / f"{file}-ud-test.conllu.gz")
    corpus = parse_treebank({file: data})
    assert all(map(find_surface, corpus))
    assert round(np.mean([s.text != " ".join(s.words) for s in corpus]), 2) == changed
    rebuilt = parse_treebank({file: re.sub(rb"(?m)^# text.*\n", b"", data)})
    assert [s.text.split() for s in rebuilt] == [s.text.split() for s in corpus]
