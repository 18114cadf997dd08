"""The CRF against a twin that lists every tag sequence."""

from itertools import pairwise, product

import pytest
import torch
from torch.testing import assert_close

from syntaxprobe.corpora.schemes import convert_tags
from syntaxprobe.tasks.crf import TagSet, log_likelihood, log_partition, viterbi


def draw(seed, tags, lengths, spread=2.0):
    generator = torch.Generator().manual_seed(seed)
    shape = len(lengths), max(lengths)
    emissions = spread * torch.randn(*shape, tags, dtype=torch.float64, generator=generator)
    transitions = 2 * torch.randn(tags, tags, dtype=torch.float64, generator=generator)
    gold = torch.randint(tags, shape, generator=generator)
    return emissions, transitions, torch.tensor(lengths), gold


def scores_of(paths, emissions, transitions):
    tags = torch.tensor(paths).T
    emitted = sum(emissions[position, column] for position, column in enumerate(tags))
    return emitted + sum(transitions[before, after] for before, after in pairwise(tags))


def every_path(tags, length):
    return list(product(range(tags), repeat=int(length)))


@pytest.mark.parametrize("spread", [2.0, 1000.0])
@pytest.mark.parametrize(("tags", "lengths"), [(1, [3]), (3, [1]), (4, [5, 1, 3, 2, 5])])
def test_partition_likelihood_and_gradients(tags, lengths, spread):
    emissions, transitions, lengths, gold = draw(0, tags, lengths, spread)
    scores = [emissions.requires_grad_(), transitions.requires_grad_()]
    partitions, likelihoods = [], []
    for sentence, length, path in zip(emissions, lengths, gold):
        partitions.append(scores_of(every_path(tags, length), sentence, transitions).logsumexp(0))
        own = scores_of([path[:length].tolist()], sentence, transitions)[0]
        likelihoods.append(own - partitions[-1])
    ours, twin = log_likelihood(*scores, lengths, gold), torch.stack(likelihoods)
    assert_close(log_partition(*scores, lengths), torch.stack(partitions))
    assert_close(ours, twin)
    gradients = torch.autograd.grad(twin.sum(), scores, materialize_grads=True)
    assert_close(torch.autograd.grad(ours.sum(), scores), gradients)


def test_float32_survives_long_sentences_and_wide_scores():
    emissions, transitions, lengths, _ = draw(1, 9, [2000], spread=100.0)
    transitions *= 70 / (transitions.max() - transitions.min())
    alpha = emissions[0, 0]
    for emission in emissions[0, 1:]:
        alpha = (alpha[:, None] + transitions).logsumexp(0) + emission
    ours = log_partition(emissions.float(), transitions.float(), lengths)
    assert ours.item() == pytest.approx(alpha.logsumexp(0).item(), rel=1e-5)


def test_viterbi_finds_the_best_sequence_that_spells_spans():
    tagset, sizes = TagSet.of([["B-NP", "B-VP"]]), [4, 1, 2, 3]

    def is_sound(path):
        tags = [tagset.tags[number] for number in path]
        return convert_tags(tags, "bioul") == tags

    sound = {n: list(filter(is_sound, every_path(len(tagset.tags), n))) for n in sizes}
    for seed in range(30):
        emissions, transitions, lengths, _ = draw(seed, len(tagset.tags), sizes)
        found = viterbi(emissions, transitions, lengths, tagset.constraints())
        for sentence, n, path in zip(emissions, sizes, found):
            best = sound[n][scores_of(sound[n], sentence, transitions).argmax()]
            assert tuple(path[:n].tolist()) == best
