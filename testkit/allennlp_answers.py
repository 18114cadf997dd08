"""What AllenNLP's own modules give. This runs in its environment: Python 3.10, no syntaxprobe.

Standard input has JSON that maps names of the functions below to their arguments. The file
named by the first argument gets their results, by the same names.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from allennlp.modules import ConditionalRandomField, ScalarMix, augmented_lstm
from allennlp.modules.conditional_random_field import allowed_transitions
from allennlp.modules.sampled_softmax_loss import SampledSoftmaxLoss
from allennlp.modules.stacked_bidirectional_lstm import StackedBidirectionalLstm
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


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


def highway_lstm(inputs, lengths, mask, weights):
    """`weights` are ours by name. Every layer and direction gets the same dropout `mask`."""
    inputs, mask = torch.tensor(inputs, requires_grad=True), torch.tensor(mask)
    weights = {name: torch.tensor(given, requires_grad=True) for name, given in weights.items()}
    hidden, depth = mask.shape[1], len(weights) // 3
    model = StackedBidirectionalLstm(inputs.shape[2], hidden, depth, 0.5, use_highway=True)
    augmented_lstm.get_dropout_mask = lambda *_: mask
    for layer in range(depth):
        for side, name in enumerate(("forward", "backward")):
            cell = getattr(model, f"{name}_layer_{layer}").cell
            reading, recurrent = cell.input_linearity, cell.state_linearity
            del reading.weight, reading.bias, recurrent.weight
            reading.weight = weights[f"input_weights.{layer}"][side].T
            reading.bias, recurrent.bias = weights[f"biases.{layer}"][side, 0], None
            recurrent.weight = weights[f"state_weights.{layer}"][side].T
    packed, _ = model(pack_padded_sequence(inputs, lengths, batch_first=True))
    states, _ = pad_packed_sequence(packed, batch_first=True)
    gradients = torch.autograd.grad(states.square().sum(), [inputs, *weights.values()])
    return {"states": states.tolist(), "gradients": [part.tolist() for part in gradients]}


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
