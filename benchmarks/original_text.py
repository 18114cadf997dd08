"""What showing a model the original text, not words joined by spaces, does to the test scores.

    python -m benchmarks.original_text

The treebanks are read from ../shared/data if they are there, and are otherwise downloaded.
"""

import argparse
import os
from collections import Counter
from typing import Any

import syntaxprobe as sp
from benchmarks.common import local_copy
from syntaxprobe.corpora.surface import find_surface
from syntaxprobe.metrics.pooling import DEFINITIONS

LAYER = 7
RUNS = [  # With the number of training sentences, if not all
    ("en_ewt", "ud-english-ewt", "bert-base-cased", None),
    ("fr_sequoia", "ud-french-sequoia", "bert-base-multilingual-cased", 1000),
    ("th_tud", "ud-thai-tud", "bert-base-multilingual-cased", 1000),
]


def describe_changes(encoder: Any, sentences: sp.Corpus) -> str:
    """How many sentences change, and how many words then lack a piece of their own."""
    changed = sum(s.text != " ".join(s.words) for s in sentences) / len(sentences)
    sharing = 0
    for pieces in encoder.split([find_surface(s) or s.words for s in sentences]):
        owners = Counter(position for positions in pieces.by_word for position in positions)
        sharing += sum(all(owners[p] > 1 for p in positions) for positions in pieces.by_word)
    share = sharing / sum(map(len, sentences))
    return f"{changed:.0%} of sentences change; {share:.1%} of words have no piece of their own"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    os.environ["SYNTAXPROBE_QUIET"] = "1"
    for name, folder, model, max_train in RUNS:
        treebank = sp.load_treebank(local_copy(folder) or f"ud:{name}")
        treebank = treebank.subsample(max_train) if max_train else treebank
        encoders = [sp.load_encoder(f"google-bert/{model}", text=t) for t in ("original", "words")]
        table = sp.compare(*(sp.sweep(encoder, treebank, layers=LAYER) for encoder in encoders))
        print(
            f"\n{name} ({len(treebank.train):,} training sentences), layer {LAYER} of {model}: "
            f"{describe_changes(encoders[0], treebank.test)}.\n"
        )
        print("| Metric | Words | Original | Difference | 95% interval | p |")
        print("|---" + "|--:" * 5 + "|")
        for row in table.to_dict("records"):
            metric = DEFINITIONS[row["metric"]]
            scale, digits = (100, 1) if metric.is_percentage else (1, 3)
            words, original, difference, low, high = (
                f"{scale * row[column]:z.{digits}f}"
                for column in ("b", "a", "difference", "low", "high")
            )
            print(
                f"| {metric.label} | {words} | {original} | {difference} | {low} to {high} "
                f"| {row['p_value']:.2g} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
