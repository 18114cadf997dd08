"""What AllenNLP's own modules give. This runs in its environment: Python 3.10, no syntaxprobe.

Standard input has JSON that maps names of the functions below to their arguments. The file
named by the first argument gets their results, by the same names.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from allennlp.modules import ConditionalRandomField, ScalarMix
from allennlp.modules.conditional_random_field import allowed_transitions
from allennlp.modules.sampled_softmax_loss import SampledSoftmaxLoss


def crf(names, emissions, transitions, lengths, tags):
    allowed = allowed_transitions("BIOUL", dict(enumerate(names)))
    model = ConditionalRandomField(len(names), allowed, include_start_end_transitions=False)
    model.transitions.data = torch.tensor(transitions)
    emissions = torch.tensor(emissions, requires_grad=True)
    mask = torch.arange(emissions.shape[1]) < torch.tensor(lengths)[:, None]
    likelihood = model(emissions, torch.tensor(tags), mask)
    likelihood.backward()
    return {
        "allowed": allowed,
        "likelihood": likelihood.item(),
        "gradients": [emissions.grad.tolist(), model.transitions.grad.tolist()],
        "paths": [path for path, _ in model.viterbi_tags(emissions, mask)],
    }


def scalar_mix(layers, weights, scale):
    tensors, tuned = list(torch.tensor(layers)), ScalarMix(len(layers), False, weights)
    tuned.gamma.data.fill_(scale)
    return {"fresh": ScalarMix(len(layers))(tensors).tolist(), "tuned": tuned(tensors).tolist()}


def sampled_softmax(table, states, targets, samples, draws):
    table, states = torch.tensor(table), torch.tensor(states, requires_grad=True)
    model = SampledSoftmaxLoss(len(table), states.shape[1], len(samples))
    model.softmax_w.data, model.softmax_b.data = table[:, :-1].clone(), table[:, -1].clone()
    np.random.seed(0)
    own_draws = [model.choice_func(len(table), len(samples))[1] for _ in range(300)]
    model.choice_func = lambda *_: (np.array(samples), draws)
    loss = model(states, torch.tensor(targets))
    loss.backward()
    table_gradient = torch.cat([model.softmax_w.grad, model.softmax_b.grad[:, None]], dim=1)
    return {
        "loss": loss.item(),
        "gradients": [table_gradient.tolist(), states.grad.tolist()],
        "full_loss": model.eval()(states, torch.tensor(targets)).item(),
        "mean_draws": float(np.mean(own_draws)),
    }


if __name__ == "__main__":
    answers = {name: globals()[name](**given) for name, given in json.load(sys.stdin).items()}
    Path(sys.argv[1]).write_text(json.dumps(answers))
