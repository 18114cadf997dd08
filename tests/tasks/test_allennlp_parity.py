"""Our modules against AllenNLP's own.

AllenNLP is slow to start, so one process answers every question. A case is an entry of
`QUESTIONS`, the function of that name in `allennlp_answers.py`, and a test that reads `answers`.
"""

import json
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import syntaxprobe as sp
from syntaxprobe.encoders.elmo.allennlp_backend import find_allennlp
from syntaxprobe.msync.learner import SampledSoftmax, Softmax, draw_samples
from syntaxprobe.tasks.crf import TagSet, log_likelihood, viterbi
from syntaxprobe.tasks.layers import ScalarMix
from syntaxprobe.tasks.recurrent import HighwayBiLSTM
from testkit.paths import ROOT

pytestmark = pytest.mark.slow

TAGSET = TagSet.of([["B-NP", "B-VP", "B-PP", "O"]])
TAGS, rng = len(TAGSET.tags), np.random.default_rng(0)
SAMPLES = draw_samples(500, 100, np.random.default_rng(1))
QUESTIONS = {
    "crf": {
        "names": TAGSET.tags,
        "emissions": rng.normal(0, 3, (6, 30, TAGS)).tolist(),
        "transitions": rng.normal(0, 2, (TAGS, TAGS)).tolist(),
        "lengths": [30, 1, 2, 17, 29, 8],
        "tags": rng.integers(TAGS, size=(6, 30)).tolist(),
    },
    "scalar_mix": {
        "layers": rng.normal(size=(4, 2, 3, 5)).tolist(),
        "weights": rng.normal(size=4).tolist(),
        "scale": 1.7,
    },
    "sampled_softmax": {
        "table": rng.normal(size=(500, 9)).tolist(),
        "states": rng.normal(size=(40, 8)).tolist(),
        "targets": [*SAMPLES.words[:10].tolist(), *rng.integers(500, size=30).tolist()],
        "samples": SAMPLES.words.tolist(),
        "draws": SAMPLES.draws,
    },
    "highway_lstm": {
        "inputs": rng.normal(size=(4, 9, 3)).tolist(),
        "lengths": [9, 8, 3, 1],
        "mask": rng.choice([0.0, 2.0], size=(4, 5)).tolist(),
        "weights": {
            name: rng.normal(0, 0.5, weight.shape).tolist()
            for name, weight in HighwayBiLSTM(3, 5, depth=2, dropout=0).named_parameters()
        },
    },
}


@pytest.fixture(scope="module")
def answers(require, tmp_path_factory):
    python = None
    with suppress(sp.InputError):
        python = find_allennlp()
    require(python, "AllenNLP's environment, which `make allennlp` builds")
    script = ROOT / "testkit" / "allennlp_answers.py"
    file = tmp_path_factory.mktemp("allennlp") / "answers.json"
    subprocess.run([python, "-I", script, file], input=json.dumps(QUESTIONS), text=True, check=True)
    return json.loads(file.read_text())


def asked(case, *names):
    return [torch.tensor(QUESTIONS[case][name]) for name in names]


def test_crf_likelihood_and_gradients(answers):
    emissions, transitions, *gold = asked("crf", "emissions", "transitions", "lengths", "tags")
    scores = [emissions.requires_grad_(), transitions.requires_grad_()]
    likelihood = log_likelihood(*scores, *gold).sum()
    assert likelihood.item() == pytest.approx(answers["crf"]["likelihood"], rel=1e-6)
    for ours, theirs in zip(torch.autograd.grad(likelihood, scores), answers["crf"]["gradients"]):
        assert_close(ours, torch.tensor(theirs), atol=1e-4, rtol=1e-4)


def test_bioul_constraints(answers):
    theirs = torch.zeros(TAGS + 2, TAGS + 2, dtype=torch.bool)  # Then its start and its end
    theirs[tuple(torch.tensor(answers["crf"]["allowed"]).T)] = True
    parts = theirs[TAGS, :TAGS], theirs[:TAGS, :TAGS], theirs[:TAGS, TAGS + 1]
    assert_close(tuple(TAGSET.constraints()), parts)


def test_constrained_viterbi(answers):
    emissions, transitions, lengths = asked("crf", "emissions", "transitions", "lengths")
    paths = viterbi(emissions, transitions, lengths, TAGSET.constraints())
    assert [path[:n].tolist() for path, n in zip(paths, lengths)] == answers["crf"]["paths"]


def test_scalar_mix(answers):
    layers, weights, scale = asked("scalar_mix", "layers", "weights", "scale")
    mix = ScalarMix(len(layers))
    assert_close(mix(list(layers)), torch.tensor(answers["scalar_mix"]["fresh"]))
    mix.load_state_dict({"weights": weights, "scale": scale})
    assert_close(mix(list(layers)), torch.tensor(answers["scalar_mix"]["tuned"]))


def test_highway_lstm_with_dropout(answers, monkeypatch):
    inputs, lengths, mask = asked("highway_lstm", "inputs", "lengths", "mask")
    lstm, theirs = HighwayBiLSTM(3, 5, depth=2, dropout=0.5), answers["highway_lstm"]
    weights = QUESTIONS["highway_lstm"]["weights"]
    lstm.load_state_dict({name: torch.tensor(given) for name, given in weights.items()})
    monkeypatch.setattr(lstm.dropout, "forward", lambda ones: ones * mask)
    is_word = torch.arange(9) < lengths[:, None]
    states = lstm(inputs.requires_grad_(), lengths) * is_word[..., None]
    assert_close(states, torch.tensor(theirs["states"]))
    gradients = torch.autograd.grad(states.square().sum(), [inputs, *lstm.parameters()])
    for ours, wanted in zip(gradients, theirs["gradients"], strict=True):
        assert_close(ours, torch.tensor(wanted), atol=1e-4, rtol=1e-4)


def test_sampled_softmax(answers):
    table, states, targets = asked("sampled_softmax", "table", "states", "targets")
    softmax, theirs = Softmax(np.ones(len(table)), width=8), answers["sampled_softmax"]
    softmax.load_state_dict({"table": table})
    sampled = SampledSoftmax(softmax, SAMPLES, targets.numpy())
    (loss := sampled.loss(states.requires_grad_(), targets)).backward()
    sampled.pass_gradient()
    assert loss.item() == pytest.approx(theirs["loss"], rel=1e-5)
    for ours, wanted in zip((softmax.table.grad.to_dense(), states.grad), theirs["gradients"]):
        assert_close(ours, torch.tensor(wanted), atol=1e-4, rtol=1e-4)
    assert softmax.full_loss(states, targets).item() == pytest.approx(theirs["full_loss"], rel=1e-5)

    draws = [draw_samples(500, 100, np.random.default_rng(seed)).draws for seed in range(300)]
    assert np.mean(draws) == pytest.approx(theirs["mean_draws"], rel=0.03)
