"""Two small treebanks and two encoders, quick to probe and the same in every process."""

import zlib

import numpy as np

import syntaxprobe as sp


class Neighbours:
    """Layer k gives a word its place, and noise of its own and of the k words before it."""

    layers = (0, 1, 2)

    def __init__(self, name):
        self.name = name

    def embed(self, sentences, layer):
        return [self._vectors(getattr(s, "words", s), layer) for s in sentences]

    def _vectors(self, words, layer):
        seeds = [zlib.crc32(f"{self.name} {word}".encode()) for word in words]
        own = np.array([np.random.default_rng(seed).normal(size=7) for seed in seeds])
        mixed = sum(np.roll(own, shift, axis=0) for shift in range(layer + 1))
        return np.column_stack([mixed, np.arange(len(words)) / (layer + 1)]).astype(np.float32)


ENCODERS = {name: Neighbours(name) for name in ("alpha", "beta")}


def treebanks():
    sample = sp.load_treebank("sample")
    return {
        name: sp.Treebank(
            sample.train[start : start + 12],
            sample.dev[start : start + 8],
            sample.test[start : start + 6],
            name=name,
        )
        for name, start in [("north", 0), ("south", 20)]
    }


def two_runs():
    """They differ in model, treebank and punctuation rule. Layer 2 is left to be trained."""
    north, south = treebanks().values()
    places = {"layers": [0, 1], "ranks": [2, 4]}
    kinds = ["distance", "depth", "depprobe", "upos"]
    first = sp.sweep(ENCODERS["alpha"], north, probes=kinds, punctuation="ptb", **places)
    return first + sp.sweep(ENCODERS["beta"], south, punctuation="keep", **places)
