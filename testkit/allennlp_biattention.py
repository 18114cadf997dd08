"""The biattentive network, put together from AllenNLP's parts. This runs in its environment.

Standard input has JSON with our network's weights and a padded batch. The file named by the first
argument gets the logits.
"""

import json
import sys
from pathlib import Path

import torch
from allennlp.modules import FeedForward, Maxout
from allennlp.modules.seq2seq_encoders import LstmSeq2SeqEncoder
from allennlp.nn import util


def filled(module, tensors):
    for parameter, tensor in zip(module.parameters(), tensors, strict=True):
        parameter.data.copy_(tensor)
    return module.eval()


def logits(weights, vectors, lengths, hidden, units):
    def under(prefix):
        return [torch.tensor(value) for name, value in weights.items() if name.startswith(prefix)]

    vectors = torch.tensor(vectors)
    mask = util.get_mask_from_sequence_lengths(torch.tensor(lengths), vectors.shape[1])
    relu = filled(FeedForward(vectors.shape[2], 1, hidden, torch.nn.ReLU()), under("projection"))
    reader, integrator = (
        filled(LstmSeq2SeqEncoder(width, hidden, bidirectional=True), under(name))
        for name, width in [("reader", hidden), ("integrator", 6 * hidden)]
    )
    x = reader(relu(vectors), mask)
    c = util.weighted_sum(x, util.masked_softmax(x.bmm(x.transpose(1, 2)), mask))
    y = integrator(torch.cat([x, x - c, x * c], dim=2), mask)
    salience = util.masked_softmax(y @ under("salience")[0][0], mask)
    pools = [
        util.masked_max(y, mask[..., None], dim=1),
        -util.masked_max(-y, mask[..., None], dim=1),
        util.masked_mean(y, mask[..., None], dim=1),
        util.weighted_sum(y, salience),
    ]
    return filled(Maxout(8 * hidden, 3, units, 4), under("output"))(torch.cat(pools, dim=1))


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(logits(**json.load(sys.stdin)).tolist()))
