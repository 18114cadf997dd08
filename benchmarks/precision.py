"""Do scores move when a model's products are in bfloat16?

    python -m benchmarks.precision [TREEBANK]

Each of the gallery's models is probed with dtype="float32" and with dtype="mixed", at every fourth
layer and at the layer whose longest vector stands out most. Another seed in float32 shows how far
scores move by chance. Probes train on every sixth sentence, and are scored on all of dev.
"""

import argparse

import numpy as np
import pandas as pd

import syntaxprobe as sp
from benchmarks.common import GALLERY, add_treebank, print_row


def outlier_ratio(encoder: sp.Encoder, sentences: sp.Corpus, layer: int) -> float:
    lengths = np.linalg.norm(np.concatenate(encoder.embed(sentences, layer)), axis=1)
    return float(lengths.max() / np.median(lengths))


def compare(model: str, treebank: sp.Treebank) -> None:
    exact, mixed = (sp.load_encoder(model, dtype=dtype) for dtype in ("float32", "mixed"))
    sp.extract(exact, treebank)
    outlier = max(exact.layers, key=lambda layer: outlier_ratio(exact, treebank.dev, layer))
    layers = sorted({*exact.layers[4::4], outlier})

    def scores(encoder: sp.Encoder, seed: int) -> "pd.Series[float]":
        table = sp.sweep(encoder, treebank, layers=layers, seeds=seed).table.dropna(subset="seed")
        return 100 * table.query("split == 'dev'").set_index(["metric", "layer"])["value"]

    base = scores(exact, 0)
    moves = scores(mixed, 0) - base, scores(exact, 1) - base
    largest = [move[metric].abs().max() for metric in ("uuas", "root_accuracy") for move in moves]
    at_outlier = moves[0]["uuas"][outlier]
    print_row(
        model.partition("/")[2], outlier, f"{at_outlier:+.2f}", *map("{:.2f}".format, largest)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    whole = sp.load_treebank(parser.parse_args().treebank)
    treebank = sp.Treebank(whole.train[::6], whole.dev, whole.test[:30], keep_overlap=True)
    print_row("Model", "Outlier layer", "UUAS there", "UUAS", "By seed", "Root", "By seed")
    for model in GALLERY:
        compare(model, treebank)


if __name__ == "__main__":
    main()
