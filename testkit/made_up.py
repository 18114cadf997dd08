"""Results with made-up counts, so that tables and tests can be checked without training."""

import numpy as np

import syntaxprobe as sp
from syntaxprobe.metrics.intervals import sided_margins
from syntaxprobe.metrics.pooling import pool
from syntaxprobe.results.cells import Cell, CellKind

SENTENCES = 60


def _cell(share, labels, tags, role="model"):
    """A distance probe that finds about `share` of the edges on dev, or a pair for dev and test."""
    labels = {"probe": "distance", "corpus": "web", "punctuation": "upos"} | labels
    key, units = repr((labels, tags)), np.arange(SENTENCES)
    rng, edges = np.random.default_rng(list(key.encode())), np.full(SENTENCES, 20)
    scores = {
        split: {"length": edges + 1, "total": edges, "correct": rng.binomial(edges, chance)}
        for split, chance in zip(("dev", "test"), np.broadcast_to(share, 2))
    }
    size = {"sentences": SENTENCES, "fingerprint": labels["corpus"]}
    return Cell(
        key,
        CellKind(role=role),
        labels,
        {split: pool(["uuas"], own) for split, own in scores.items()},
        {"corpus": {"name": labels["corpus"], "train": size, "dev": size, "test": size}},
        scores,
        tags=tags,
        margins={split: sided_margins(["uuas"], own, units) for split, own in scores.items()},
        resampled=dict.fromkeys(scores, f"{SENTENCES} sentences"),
        units=dict.fromkeys(scores, units),
    )


def made_up(shares, model="otter", *, rank=8, seeds=1, corpus="web", **tags):
    """A sweep, from each layer's share of edges. LINEAR finds 40%."""
    run = {"model": model, "rank": rank, "corpus": corpus}
    cells = [
        _cell(share, run | {"layer": layer, "seed": seed}, tags)
        for layer, share in shares.items()
        for seed in range(seeds)
    ]
    return sp.Results([_cell(0.4, {"model": "LINEAR", "corpus": corpus}, {}, "baseline"), *cells])
