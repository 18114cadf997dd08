"""Peak memory of the paper's fine-grained tagger over four layers of BERT-base and 350,000 words.

    python -m benchmarks.tagging [--treebank ud:en_ewt] [--steps 5]

The treebank's sentences are the training set, and as many again as make up the words are the dev
set, which is held apart. Only the steps on the longest sentences are run, since those set the peak.
"""

import argparse
import resource
from itertools import cycle
from unittest.mock import patch

import torch

import syntaxprobe as sp
from benchmarks.common import local_copy, peak_bytes
from syntaxprobe.tasks import model, steps

WORDS = 350_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--treebank", default=local_copy("ud-english-ewt") or "ud:en_ewt")
    parser.add_argument("--model", default="google-bert/bert-base-cased")
    parser.add_argument("--steps", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    splits = sp.load_treebank(arguments.treebank).splits.values()
    train = [sp.TaggedSentence(s.words, s.upos) for split in splits for s in split]
    dev, words, again = [], sum(map(len, train)), cycle(train)
    while words < WORDS:
        dev.append(next(again))
        words += len(dev[-1])

    def longest(corpus, *rest):
        batches = steps.draw_batches(corpus, *rest)
        batches.sort(key=lambda batch: corpus.tokens.lengths[batch.indices].sum())
        return batches[-arguments.steps :]

    encoder = sp.load_encoder(arguments.model, device="cpu")
    options = {"words": 0, "characters": 0, "hidden": 200, "batch_size": 64, "epochs": 1}
    tagger = sp.Tagger(encoder, [3, 6, 9, 12], architecture="fine-grained", **options, device="cpu")
    with patch.object(model, "draw_batches", longest):
        tagger.fit(train, dev or None)
    peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) / 1e9
    print(f"{words:,} words, layers {tagger.layers} of {encoder.name}: {peak:.2f} GB at the peak")


if __name__ == "__main__":
    try:
        main()
    except sp.InputError as error:
        raise SystemExit(error) from error
