"""What AllenNLP's own modules give. This runs in its environment: Python 3.10, no syntaxprobe.

Standard input has JSON that maps names of the functions below to their arguments. The file
named by the first argument gets their results, by the same names.
"""

import json
import sys
from pathlib import Path

import torch
from allennlp.modules import ConditionalRandomField, ScalarMix
from allennlp.modules.conditional_random_field import allowed_transitions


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


if __name__ == "__main__":
    answers = {name: globals()[name](**given) for name, given in json.load(sys.stdin).items()}
    Path(sys.argv[1]).write_text(json.dumps(answers))
