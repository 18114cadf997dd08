"""Tokens a second in pretraining, beside a plain way to train the same model.

    python -m benchmarks.pretraining

The plain way shuffles sentences into batches of as many real tokens, and runs the character CNN
over all 50 characters of every token, padding included. Both have the same softmax and optimiser.
"""

import argparse
import time

import numpy as np
import torch
from torch import Tensor

from benchmarks.common import local_copy
from syntaxprobe.corpora.datasets.wikitext import wikitext_files
from syntaxprobe.encoders.elmo.files import WORD_LENGTH
from syntaxprobe.encoders.elmo.network import pad_spellings, spell
from syntaxprobe.msync.batches import MARKERS, Batch, Rectangle, lay_out
from syntaxprobe.msync.feeds import LONGEST, Feed
from syntaxprobe.msync.learner import Learner, Softmax
from syntaxprobe.msync.models import ElmoTransformer, States, pick
from syntaxprobe.msync.presets import PRESETS
from syntaxprobe.msync.texts import Text, Vocabulary
from syntaxprobe.training.loop import Noam, train
from syntaxprobe.training.processes import Process

PRESET = PRESETS["small"]


class ShuffledFeed(Feed):
    def at(self, step: int) -> Rectangle:
        if step == 0:
            self.words_of_part = self.text.words(0)
        lengths = self.text.lengths[0].astype(np.int64)
        count = round(self.batch_tokens / (self.words / self.sentences + len(MARKERS)))
        chosen = np.random.default_rng(step).choice(np.flatnonzero(lengths <= LONGEST), count)
        starts = lengths.cumsum() - lengths
        return lay_out(self.words_of_part, None, starts[chosen], lengths[chosen])


class EveryTokenModel(ElmoTransformer):
    def forward(self, batch: Batch) -> list[States]:
        spellings = pad_spellings([spell(word) for word in batch.distinct], WORD_LENGTH)
        tokens = batch.readings[0].words
        peaks = self.characters.convolve(spellings[tokens.flatten()])
        vectors: Tensor = self.characters.project(peaks).unflatten(0, tokens.shape)
        directions = []
        for stack, reading in zip(self.stacks, batch.readings):
            layers = stack(pick(vectors, reading.positions), reading.positions)
            directions.append(States(layers, layers[-1]))
        return directions


def tokens_a_second(model: ElmoTransformer, feed: Feed, counts: np.ndarray, steps: int) -> float:
    softmax = Softmax(counts, PRESET.sizes.width)
    learner = Learner(model, softmax, feed, PRESET.samples, Process(torch.device("cpu")))
    for some in (range(2), range(2, 2 + steps)):  # A warm-up, then the timed steps
        start = time.perf_counter()
        schedule = Noam(PRESET.sizes.width, PRESET.warmup, len(some), epochs=1)
        train(learner, iter([some]).__next__, schedule, sparse=[softmax.table])
    seconds = time.perf_counter() - start
    batches = [feed.at(step) for step in some]
    tokens = sum(int(batch.lengths.sum()) for batch in batches)
    padding = 1 - tokens / sum(batch.words.size for batch in batches)
    print(f"  {tokens / seconds:>7,.0f} tokens/s, {padding:.1%} padding", flush=True)
    return tokens / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--wikitext", default=local_copy("wikitext-2"))
    parser.add_argument("--steps", type=int, default=30)
    arguments = parser.parse_args()
    text = Text([wikitext_files(arguments.wikitext)["train"]])
    vocabulary, rates = Vocabulary(text), []
    print(f"ELMo-transformer, preset small, on WikiText-2. Threads: {torch.get_num_threads()}")
    ways = {"syntaxprobe": (ElmoTransformer, Feed), "Plain": (EveryTokenModel, ShuffledFeed)}
    for name, (model, feed) in ways.items():
        print(f"{name:<12}", end="")
        batches = feed(text, vocabulary, PRESET.batch_tokens)
        rates.append(
            tokens_a_second(model(PRESET.sizes), batches, vocabulary.counts, arguments.steps)
        )
    print(f"Ratio {rates[0] / rates[1]:.2f}")


if __name__ == "__main__":
    main()
