"""Does the default probe find what is there? It meets two rivals at each layer of five models.

    python -m benchmarks.conditioning [TREEBANK] [--models NAME ...] [--probes KIND ...] [--every N]

One rival trains four times as long. The other trains on vectors that were standardised, and then
multiplied by their covariance to the power -1/4. All train on every sixth training sentence, and
are scored on every fourth dev sentence. Scores are added to conditioning.csv, beside this file, and
those that it already has are not computed again.
"""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import syntaxprobe as sp
from benchmarks.common import GALLERY, add_treebank
from syntaxprobe.core.files import Array
from syntaxprobe.encoders.vectors import Vectors
from syntaxprobe.metrics.attachment import gold_relations
from syntaxprobe.probes.depprobe import join_probes

SCORES = Path(__file__).with_suffix(".csv")
COLUMNS = ["model", "layer", "probe", "default", "preconditioned", "longer"]
PROBES = {
    "distance": (sp.DistanceProbe, "uuas"),
    "depth": (sp.DepthProbe, "root_accuracy"),
    "linear": (sp.LinearProbe, "accuracy"),  # Of relations, as DepProbe's classifier
    "polar": (sp.PolarProbe, "las"),
}


def quarter_whitening(train: Vectors) -> Array:
    rows = np.concatenate(list(train)).astype(np.float32)
    norms = np.linalg.norm(rows, axis=1)
    scale = 1 / rows[norms <= 3 * np.median(norms)].std(axis=0)
    variances, axes = np.linalg.eigh(np.cov(rows * scale, rowvar=False))
    return ((scale[:, None] * axes * variances.clip(min=1e-4) ** -0.25) @ axes.T).astype(np.float32)


def contest(
    vectors: Sequence[Vectors], corpora: Sequence[sp.Corpus], kinds: Sequence[str]
) -> Iterator[tuple[str, list[float]]]:
    """Each kind of probe with its three scores. DepProbe is a distance probe and a linear one."""
    matrix = quarter_whitening(vectors[0])
    whitened = [Vectors(np.concatenate(list(v)) @ matrix, v.lengths) for v in vectors]
    inputs, trained = [vectors, whitened, vectors], {}
    for kind in kinds:
        (make, metric), is_linear = PROBES[kind], kind == "linear"
        gold = [gold_relations(corpus) if is_linear else corpus for corpus in corpora]
        probes = trained[kind] = []
        for train, dev in inputs:
            epochs = 4 * len(probes[0].history_) if len(probes) == 2 else None
            probe = make(*["relation"] * is_linear, epochs=epochs)
            probes.append(probe.fit(train, gold[0], (dev, gold[1])))
        yield kind, [p.evaluate(dev, gold[1])[metric] for p, (_, dev) in zip(probes, inputs)]
    if {"distance", "linear"} <= set(trained):
        joined = map(join_probes, trained["distance"], trained["linear"])
        yield "depprobe", [p.evaluate(v[1], corpora[1])["las"] for p, v in zip(joined, inputs)]


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """How many points the better rival is ahead of the default."""
    lead = 100 * (scores[["preconditioned", "longer"]].max(axis=1) - scores["default"])
    by_probe = lead.groupby(scores["probe"], sort=False)
    counts = {"layers": "size", "within 1.5": lambda leads: (leads <= 1.5).sum()}
    return by_probe.agg(**counts, mean="mean", most="max").round(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    parser.add_argument("--models", nargs="*", default=GALLERY)
    parser.add_argument("--probes", nargs="+", choices=PROBES, default=list(PROBES))
    parser.add_argument("--every", type=int, default=1, help="Take every Nth layer from the top")
    arguments = parser.parse_args()
    os.environ["SYNTAXPROBE_QUIET"] = "1"
    treebank = sp.load_treebank(arguments.treebank)
    corpora = [treebank.train[::6], treebank.dev[::4]]
    if not SCORES.exists():
        SCORES.write_text(",".join(COLUMNS) + "\n")
    for model in arguments.models:
        encoder = sp.load_encoder(model)
        layers = encoder.layers[:: -arguments.every]
        encoder.extract(corpora, layers)
        for layer in layers:
            done = set(pd.read_csv(SCORES).query("model == @model and layer == @layer")["probe"])
            if kinds := [kind for kind in arguments.probes if kind not in done]:
                vectors = [encoder.embed(corpus, layer) for corpus in corpora]
                rows = [
                    ",".join([model, str(layer), kind, *(f"{score:.4f}" for score in scores)])
                    for kind, scores in contest(vectors, corpora, kinds)
                ]
                with SCORES.open("a") as file:
                    print(*rows, sep="\n", file=file)
    print(summary(pd.read_csv(SCORES)).to_string())


if __name__ == "__main__":
    main()
