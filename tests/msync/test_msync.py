"""ELMo-transformer and mSynC: no leaks, a plain twin, the paper's sizes, and use as encoders."""

import math
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.lm import KneserNeyInterpolated
from torch.testing import assert_close

import syntaxprobe as sp
from syntaxprobe.corpora.schemes import Span, from_spans
from syntaxprobe.encoders.baselines import with_random_weights
from syntaxprobe.msync.batches import MARKERS, lay_out, make_batch, number_tags
from syntaxprobe.msync.bigram import KneserNey
from syntaxprobe.msync.models import MODELS, build_model
from syntaxprobe.msync.presets import PRESETS

LABELS = ["O", "NP", "VP", "PP"]
TYPES = [*MARKERS, "the", "otter", "swims", "in", "extraordinarily", "น้ำ", ".", "x" * 60]
CPU = torch.device("cpu")


@cache
def tiny(kind):
    torch.manual_seed(0)
    return build_model(kind, PRESETS["tiny"].sizes, LABELS).double().eval()


# A sentence is a list of chunks, each a label and the numbers of its words.
word = st.integers(len(MARKERS), len(TYPES) - 1)
chunk = st.one_of(
    st.tuples(st.just("O"), st.lists(word, min_size=1, max_size=1)),
    st.tuples(st.sampled_from(LABELS[1:]), st.lists(word, min_size=1, max_size=3)),
)
chunks = st.lists(chunk, max_size=4)


def spans_of(sentence):
    ends = np.cumsum([len(words) for _, words in sentence]).tolist()
    return [Span(end - len(words), end, label) for (label, words), end in zip(sentence, ends)]


@torch.no_grad()
def states(kind, *sentences):
    """For the first sentence: (direction, word with markers, layer and then output, width)."""
    words = np.array([w for sentence in sentences for _, some in sentence for w in some])
    lengths = np.array([sum(len(some) for _, some in sentence) for sentence in sentences])
    tags = [
        from_spans([span for span in spans_of(sentence) if span.label != "O"], length)
        for sentence, length in zip(sentences, lengths)
    ]
    rectangle = lay_out(words, number_tags(tags, LABELS), lengths.cumsum() - lengths, lengths)
    forward, backward = (
        torch.stack([*read.layers, read.output], dim=2)[0, : lengths[0] + 2]
        for read in tiny(kind)(make_batch(rectangle, TYPES, CPU))
    )
    return torch.stack([forward, backward.flip(0)])


def mirrored(sentence):
    return [(label, words[::-1]) for label, words in reversed(sentence)]


def regrouped(data, seen, unseen):
    """Any chunking of the words `seen` and `unseen` more, whose first chunk holds all of `seen`."""
    words = seen + data.draw(st.lists(word, min_size=unseen, max_size=unseen))
    sentence, least = [], len(seen)
    while words:
        size = data.draw(st.integers(least, len(words)))
        label = data.draw(st.sampled_from(LABELS if size == 1 else LABELS[1:]))
        sentence.append((label, words[:size]))
        words, least = words[size:], 1
    return sentence


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["elmo-transformer", "msync"])
@settings(max_examples=15)
@given(past=chunks, own=st.lists(word, min_size=1, max_size=3), data=st.data())
def test_forward_ignores_later_words_and_its_own_and_later_chunks(kind, past, own, data):
    seen = 1 + sum(len(words) for _, words in past) + len(own)
    first, second = (past + regrouped(data, own, data.draw(st.integers(0, 5))) for _ in range(2))
    assert_close(states(kind, first)[0, :seen], states(kind, second)[0, :seen])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["elmo-transformer", "msync"])
@settings(max_examples=15)
@given(past=chunks, own=st.lists(word, min_size=1, max_size=3), data=st.data())
def test_backward_ignores_earlier_words_and_its_own_and_earlier_chunks(kind, past, own, data):
    """The number of earlier words stays, since positions count from the left."""
    seen, unseen = 1 + sum(len(words) for _, words in past) + len(own), data.draw(st.integers(0, 5))
    first, second = (mirrored(past + regrouped(data, own, unseen)) for _ in range(2))
    assert_close(states(kind, first)[1, -seen:], states(kind, second)[1, -seen:])


@pytest.mark.slow
@settings(max_examples=15)
@given(past=st.lists(chunk, min_size=1, max_size=4), data=st.data(), unseen=st.integers(1, 5))
def test_variant_b_ignores_what_lies_beyond_its_own_chunk(past, data, unseen):
    seen = 1 + sum(len(words) for _, words in past)
    one, two = (past + regrouped(data, [data.draw(word)], unseen - 1) for _ in range(2))
    assert_close(states("msync-b", one)[0, :seen], states("msync-b", two)[0, :seen])
    backward = [states("msync-b", mirrored(sentence))[1, -seen:] for sentence in (one, two)]
    assert_close(*backward)


@pytest.mark.slow
@pytest.mark.parametrize("kind", MODELS)
@settings(max_examples=6)
@given(sentences=st.lists(st.lists(chunk, min_size=1, max_size=5), min_size=2, max_size=3))
def test_a_sentence_does_not_depend_on_its_batch(kind, sentences):
    assert_close(states(kind, *sentences), states(kind, sentences[0]))


@settings(max_examples=6)
@given(sentence=st.lists(chunk, min_size=1, max_size=5))
@torch.no_grad()
def test_msync_is_the_papers_equations_taken_word_by_word(sentence):
    model, found = tiny("msync"), states("msync", sentence)
    spans = spans_of([("O", [0]), *sentence, ("O", [1])])
    for direction, h in enumerate(found[:, :, model.sizes.layers]):
        for i in range(len(h)):
            passed = (
                [span for span in reversed(spans) if span.start > i]
                if direction
                else [span for span in spans if span.end <= i]
            )
            inputs = [
                torch.cat([h[start], h[end - 1], model.embed.weight[LABELS.index(label)]])
                for start, end, label in passed
            ]
            g = torch.zeros_like(h[i])
            if passed:
                g = model.e_syn[direction](model.f_proj(torch.stack(inputs))[None])[-1][0, -1]
            assert_close(found[direction, i, -1], model.u_proj(torch.cat([h[i], g])))


def test_the_paper_preset_has_the_papers_dimensions():
    labels = ["O", *"abcdefghijk"]
    with torch.device("meta"):
        sizes = PRESETS["paper"].sizes
        model, variant = (build_model(kind, sizes, labels) for kind in ("msync", "msync-b"))
    assert model.f_proj.weight.shape == variant.f_proj.weight.shape == (512, 1024 + 128)
    assert model.u_proj.weight.shape == (512, 1024) and model.embed.weight.shape == (12, 128)
    assert [len(stack.blocks) for stack in (*model.e_seq.stacks, *model.e_syn)] == [6, 6, 2, 2]
    assert model.e_seq.characters.projection.weight.shape == (512, 2048) and model.depth + 1 == 9
    matrices = sum(p.numel() for p in model.e_seq.stacks.parameters() if p.ndim == 2)
    assert matrices == 12 * (4 * 512 * 512 + 2 * 512 * 2048)


def test_the_bigram_model_agrees_with_nltk():
    pairs = np.minimum(np.random.default_rng(0).geometric(0.3, (400, 2)) - 1, 7)
    ours = KneserNey(pairs, size=8)
    theirs = KneserNeyInterpolated(2, discount=ours.discount)
    ngrams = [(str(first), str(second)) for first, second in pairs]
    theirs.fit([ngrams], vocabulary_text=[str(word) for word in pairs.flat])
    every = np.array([(first, second) for first in range(8) for second in range(8)])
    expected = [theirs.score(str(second), [str(first)]) for first, second in every]
    assert np.allclose(ours.probabilities(every), expected)
    assert math.isclose(ours.perplexity(pairs), theirs.perplexity(ngrams))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["elmo-transformer:small", "msync:small"])
def test_a_shipped_model_gives_a_word_the_same_vector_in_any_company(name, sample):
    encoder, sentences = sp.load_encoder(name), [s.words for s in sample.dev[:6]]
    top = encoder.layers[-1]
    together = encoder.encode(sentences, [0, top])
    apart = np.concatenate([encoder.encode([words], [top])[top] for words in sentences])
    assert np.allclose(together[top], apart, atol=1e-4)
    assert np.array_equal(*np.split(together[0], 2, axis=1))


@pytest.mark.slow
def test_each_half_of_a_vector_has_read_its_own_side():
    encoder = sp.load_encoder("msync:small", output_layer=True)
    one, two = (encoder.encode([["They", verb, "fish"]], [2, 5]) for verb in ("eat", "sell"))
    for layer in (2, 5):
        differs = np.abs(one[layer] - two[layer]).reshape(3, 2, -1).max(-1) > 1e-4
        assert differs.tolist() == [[False, True], [True, True], [True, False]]


@pytest.mark.slow
def test_a_shipped_model_serves_a_sweep_and_beats_its_untrained_twin(sample):
    encoder = sp.load_encoder("msync:small")
    few = sp.Treebank(sample.train[:150], sample.dev[:60], sample.test[:5], name="few")
    both = [encoder, with_random_weights(encoder)]
    table = sp.sweep(both, few, layers=2, ranks=32, probes="distance").table
    uuas = table.query("metric == 'uuas' and split == 'dev'").set_index("model")["value"]
    assert uuas[both[0].name] > uuas[both[1].name] + 0.05
