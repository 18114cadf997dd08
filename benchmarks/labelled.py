"""Labelled trees from BERT-base: DepProbe and the polar probe, chosen on dev and scored on test.

    python -m benchmarks.labelled [TREEBANK] [--save FOLDER]

TREEBANK is UD English EWT: ../shared/data/ud-english-ewt if that exists, and otherwise ud:en_ewt.
Times are CPU seconds on one thread, for `fit` alone.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

import syntaxprobe as sp
from benchmarks.common import add_treebank
from syntaxprobe.core.files import save_arrays
from syntaxprobe.metrics.attachment import gold_relations
from syntaxprobe.probes.base import FORMAT_VERSION, Probe
from syntaxprobe.probes.depprobe import join_probes
from syntaxprobe.probes.labelled import LabelledProbe

MODEL, ANGLE_WEIGHTS = "google-bert/bert-base-cased", (1, 3, 10, 30)


def best(title: str, options: Iterable[Any], score: Callable[[Any], float]) -> Any:
    scores = {option: score(option) for option in options}
    listed = ", ".join(f"{option}: {100 * value:.1f}" for option, value in scores.items())
    print(f"{title}. {listed}", flush=True)
    return max(scores, key=scores.__getitem__)


class Study:
    """Trains probes on one treebank, and remembers how long each took."""

    def __init__(self, treebank: sp.Treebank) -> None:
        self.splits, self.encoder = treebank.splits, sp.load_encoder(MODEL, device="cpu")
        self.encoder.extract(self.splits.values(), self.encoder.layers)
        self.seconds: dict[Probe, float] = {}

    def embed(self, split: str, layers: int | Mapping[str, int]) -> Any:
        if isinstance(layers, int):
            return self.encoder.embed(self.splits[split], layers)
        return {role: self.embed(split, layer) for role, layer in layers.items()}

    def fit(self, probe: Any, layers: Any, gold: Callable[[Any], Any] = list) -> Any:
        train, dev = ((self.embed(s, layers), gold(self.splits[s])) for s in ("train", "dev"))
        start = time.process_time()
        probe.fit(*train, dev=dev)
        self.seconds[probe] = time.process_time() - start
        return probe

    def score(
        self, probe: Probe, layers: Any, split: str = "dev", punctuation: str = "keep"
    ) -> dict[str, float]:
        return probe.evaluate(self.embed(split, layers), self.splits[split], punctuation)

    def report(self, name: str, probe: LabelledProbe, layers: Any) -> None:
        for punctuation in ("keep", "upos"):
            scores = self.score(probe, layers, "test", punctuation)
            cells = " | ".join(f"{100 * value:.1f}" for value in scores.values())
            print(f"| {name} | {punctuation} | {cells} | {self.seconds[probe]:.0f} |", flush=True)


def choose_depprobe(study: Study) -> tuple[dict[str, int], dict[int, sp.LinearProbe]]:
    """The layers for the heads and for the relations, and every layer's classifier."""
    layers = study.encoder.layers
    linkers = {k: study.fit(sp.DistanceProbe(device="cpu"), k) for k in layers}
    heads = best("Dev UUAS by layer", layers, lambda k: study.score(linkers[k], k)["uuas"])
    labellers = {
        k: study.fit(sp.LinearProbe("relation", device="cpu"), k, gold_relations) for k in layers
    }

    def las(layer: int) -> float:
        probe = join_probes(linkers[heads], labellers[layer])
        return study.score(probe, {"heads": heads, "relations": layer})["las"]

    relations = best("DepProbe's dev LAS by the layer of its relations", layers, las)
    return {"heads": heads, "relations": relations}, labellers


def choose_polar(study: Study, start: int) -> tuple[sp.PolarProbe, int]:
    """The best weight at the layer `start`, and then the best layer near it."""
    trained: dict[tuple[float, int], sp.PolarProbe] = {}

    def las(weight: float, layer: int) -> float:
        if (weight, layer) not in trained:
            probe = sp.PolarProbe(angle_weight=weight, device="cpu")
            trained[weight, layer] = study.fit(probe, layer)
        return study.score(trained[weight, layer], layer)["las"]

    weight = best("The polar probe's dev LAS by λ", ANGLE_WEIGHTS, lambda w: las(w, start))
    near = [layer for layer in study.encoder.layers if abs(layer - start) <= 1]
    layer = best("The polar probe's dev LAS by layer", near, lambda k: las(weight, k))
    return trained[weight, layer], layer


def save_in_half_precision(probe: Probe, file: Path) -> None:
    arrays = {name: array.astype(np.float16) for name, array in probe.arrays().items()}
    save_arrays(file, "probe", FORMAT_VERSION, probe.header(), arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    parser.add_argument("--save", type=Path, help="A folder for the probes that `parse` uses")
    arguments = parser.parse_args()
    os.environ["SYNTAXPROBE_QUIET"] = "1"
    torch.set_num_threads(1)
    study = Study(sp.load_treebank(arguments.treebank))
    layers, labellers = choose_depprobe(study)
    depprobe = study.fit(sp.DepProbe(device="cpu"), layers)
    if arguments.save:
        save_in_half_precision(depprobe, arguments.save / "probe.safetensors")
        for layer, labeller in labellers.items():
            save_in_half_precision(labeller, arguments.save / f"relations-{layer}.safetensors")
    polar, layer = choose_polar(study, layers["heads"])
    print("\n| Probe, on test | Punctuation | LAS | UAS | Label | UUAS | Seconds |")
    print("|---|---|--:|--:|--:|--:|--:|")
    study.report("DepProbe, layers {heads} and {relations}".format(**layers), depprobe, layers)
    study.report(f"Polar, layer {layer}, λ = {polar.angle_weight:g}", polar, layer)


if __name__ == "__main__":
    main()
