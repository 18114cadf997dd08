"""The classifier's accuracy on SST-5's dev set, and its time and memory, beside the majority class.

    python -m benchmarks.sentiment [none] [chunks] [elmo] [bert] [--data FOLDER]

Each run trains on SST's sentences and 20,000 of their phrases. `none` has words alone, `chunks`
adds the shipped chunker's tags, and `elmo` adds the shipped ELMo-transformer. `bert` has four
layers of BERT-base, which are slow to extract.
Times are CPU seconds on one thread, to read the cached vectors, train, and score every epoch.
"""

import argparse
import resource
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import torch

import syntaxprobe as sp
from syntaxprobe.corpora.labelled import with_phrases
from syntaxprobe.tasks.layers import embed_layers

SMALL = {"words": 64, "hidden": 48, "maxout": 96, "dropout": 0.4, "epochs": 4, "rate": 3e-3}
OVER_BERT = {"words": 0, "hidden": 64, "maxout": 128, "dropout": 0.3, "epochs": 5, "rate": 2e-3}
RUNS: dict[str, tuple[str | None, dict[str, Any]]] = {
    "none": (None, SMALL),
    "chunks": (None, SMALL),
    "elmo": ("elmo-transformer:small", SMALL),
    "bert": ("google-bert/bert-base-cased", {"layers": [3, 6, 9, 12], **OVER_BERT}),
}
SHARED = Path(__file__).parents[2] / "shared" / "data"


def chunk_tags(sentences: list[sp.LabelledSentence]) -> dict[str, list[list[str]]]:
    chunked = sp.chunk([sentence.words for sentence in sentences])
    return {"chunk": [sp.convert_tags(sentence.tags, "bioul") for sentence in chunked]}


def measure(name: str, train: list[sp.LabelledSentence], dev: list[sp.LabelledSentence]) -> None:
    model, options = RUNS[name]
    encoder = sp.load_encoder(model, device="cpu") if model else None
    classifier = sp.Classifier(encoder, **options, device="cpu")
    if encoder:
        for sentences in (train, dev):
            embed_layers(encoder, [sentence.words for sentence in sentences], classifier.layers)
    tags, dev_tags = map(chunk_tags, (train, dev)) if name == "chunks" else ({}, {})
    start = time.process_time()
    classifier.fit(train, dev, features=tags, dev_features=dev_tags)
    errors = [epoch["dev_loss"] for epoch in classifier.history_]
    seconds, unit = time.process_time() - start, 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    curve = " ".join(f"{100 * (1 - error):.1f}" for error in errors)
    print(
        f"  {name:<16}{100 * (1 - min(errors)):5.1f}{seconds:6.0f} s"
        f"  {peak:.1f} GB at the peak so far  (by epoch: {curve})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="*", default=["none", "chunks", "elmo"], help=", ".join(RUNS))
    parser.add_argument("--data", type=Path, default=SHARED if SHARED.is_dir() else None)
    arguments = parser.parse_args()
    if unknown := set(arguments.runs) - set(RUNS):
        parser.error(f"there is no run {min(unknown)}; choose from {', '.join(RUNS)}")
    torch.set_num_threads(1)
    sst = sp.load_corpus("sst", data=arguments.data)
    train, dev = with_phrases(sst.train, 20_000, seed=0), list(sst.dev)
    print(f"{len(train):,} sentences and phrases, {sum(map(len, train)):,} words")
    ((commonest, _),) = Counter(sentence.label for sentence in sst.train).most_common(1)
    hits = sum(sentence.label == commonest for sentence in dev)
    print(f"  {'majority class':<16}{100 * hits / len(dev):5.1f}")
    for name in arguments.runs:
        measure(name, train, dev)


if __name__ == "__main__":
    try:
        main()
    except sp.InputError as error:
        raise SystemExit(error) from error
