"""Encoders with random weights, and the one that knows only position."""

from collections import defaultdict

import numpy as np
import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.corpora.punctuation import find_punctuation
from syntaxprobe.encoders.baselines import PositionEncoder, with_random_weights
from syntaxprobe.metrics.pooling import pool
from syntaxprobe.metrics.structural import SCORERS
from syntaxprobe.probes.targets import gold_targets
from testkit.random_elmo import write_random_elmo
from testkit.tiny_models import tiny_model

WORDS = [["Otters", "do", "n't", "sink"]]


def assert_is_a_seeded_stranger(encoder):
    top, before, state = encoder.layers[-1], encoder.identity, torch.get_rng_state()
    first, again, other = (with_random_weights(encoder, seed) for seed in (1, 1, 2))
    assert torch.equal(state, torch.get_rng_state()) and encoder.identity == before
    assert first.identity == again.identity not in (before, other.identity)
    assert first.name == f"{encoder.name} (random weights, seed 1)"
    assert first.identity.differences(encoder.identity) == ["weights"]
    given, drawn = encoder.embed(WORDS, top)[0], first.embed(WORDS, top)[0]
    assert given.shape == drawn.shape and abs(given - drawn).max() > 0.1
    assert drawn.std(axis=0).mean() > 0.01


@pytest.mark.parametrize("family", ["bert", "modernbert", "gpt2", "smollm2", "t5"])
@pytest.mark.slow
def test_transformers(family):
    encoder = sp.load_encoder(*tiny_model(family), pooling="last", text="original")
    assert_is_a_seeded_stranger(encoder)


@pytest.mark.slow
def test_nothing_learned_survives():
    """The weights are those that `transformers` itself draws from the seed."""
    model, tokenizer = tiny_model("bert")
    for parameter in model.parameters():
        parameter.data += 1
    drawn = with_random_weights(sp.load_encoder(model, tokenizer), seed=5)
    assert drawn.identity == sp.load_encoder(*tiny_model("bert", seed=5)).identity


@pytest.mark.parametrize("stateful", [False, True])
def test_elmo(tmp_path, stateful):
    assert_is_a_seeded_stranger(sp.load_encoder(write_random_elmo(tmp_path), stateful=stateful))


def test_position_vectors_tell_every_place_in_every_usual_length():
    sentences = [["word"] * length for length in range(40, 0, -1)]
    vectors = PositionEncoder().embed(sentences)
    assert [len(rows) for rows in vectors] == [len(words) for words in sentences]
    short = np.concatenate(list(vectors[7:]))
    assert len(np.unique(short, axis=0)) == len(short)
    assert (vectors[3] == PositionEncoder().embed([["other"] * 37])[0]).all()
    assert len(PositionEncoder().embed([])) == 0


@pytest.mark.verify
def test_position_probes_match_a_lookup_and_linear(ewt):

    seen = defaultdict(list)
    for depths in gold_targets("depth", ewt.train, None):
        seen[len(depths)].append(depths)
    means = [np.mean(seen.get(len(s), [np.arange(len(s))]), axis=0) for s in ewt.test]
    masks = find_punctuation(ewt.test, "upos").masks
    scored = SCORERS["depth"](means, gold_targets("depth", ewt.test, None), masks)
    lookup = pool(["nspr"], scored)

    train, dev, test = (PositionEncoder().embed(corpus) for corpus in ewt.splits.values())
    depth, distance = (
        probe.fit(train, ewt.train, dev=(dev, ewt.dev)).evaluate(test, ewt.test)
        for probe in (sp.DepthProbe(), sp.DistanceProbe())
    )
    linear = sp.LinearBaseline().evaluate(ewt.test)
    print({"depth": depth, "lookup": lookup, "distance": distance, "LINEAR": linear})
    assert depth["nspr"] > lookup["nspr"] - 0.01 > 0.47
    assert distance["uuas"] >= linear["uuas"] and distance["dspr"] >= linear["dspr"]
