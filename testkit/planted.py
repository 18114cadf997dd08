"""Vectors in which the trees are known to be."""

import zlib

import numpy as np

_ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(64, 64)))[0]


def plant_trees(corpus, seed):
    """Each word is the sum of the edges up to its root, an axis an edge, rotated among noise."""
    rng, planted = np.random.default_rng(seed), []
    for sentence in corpus:
        vectors, axes = rng.normal(size=(len(sentence), 64)), rng.permutation(48)
        vectors[:, :48] = 0
        for word in range(len(sentence)):
            ancestor = word
            while sentence.heads[ancestor]:
                vectors[word, axes[ancestor]] = 1
                ancestor = sentence.heads[ancestor] - 1
        planted.append((vectors @ _ROTATION).astype(np.float32))
    return planted


def plant_labelled_trees(corpus, seed, relations, along="words"):
    """`plant_trees`, beside an axis for each of `relations`.

    A word lies one step from the origin along its relation's axis. With `along="paths"` it lies one
    step from its head instead, as the polar probe supposes.
    """
    planted = []
    for sentence, trees in zip(corpus, plant_trees(corpus, seed)):
        numbers = [relations.index(name.partition(":")[0]) for name in sentence.relations]
        steps = np.eye(len(relations), dtype=np.float32)[numbers]

        def path(word, steps=steps, heads=sentence.heads):
            return steps[word] + (path(heads[word] - 1) if heads[word] else 0)

        labels = steps if along == "words" else [path(word) for word in range(len(sentence))]
        planted.append(np.hstack([trees, labels]))
    return planted


class Planted:
    """Layer 0 is noise. Layer 1 holds the trees and the parts of speech, unless it is untrained."""

    layers = (0, 1)

    def __init__(self, name="planted", is_trained=True):
        self.name, self.is_trained = name, is_trained

    def embed(self, sentences, layer):
        rng = np.random.default_rng([len(sentences), layer])
        if not (layer and self.is_trained):
            return [rng.normal(size=(len(sentence), 66)) for sentence in sentences]
        tags = ([[tag == "NOUN", tag == "VERB"] for tag in s.upos] for s in sentences)
        return [np.hstack(pair) for pair in zip(plant_trees(sentences, len(sentences)), tags)]

    def with_random_weights(self, seed, name):
        return Planted(name, is_trained=False)


class Noise:
    """A fixed random vector for each word of each distinct sentence."""

    name, layers = "noise", (0,)

    def embed(self, sentences, layer):
        seeds = (zlib.crc32(" ".join(s.words).encode()) for s in sentences)
        return [
            np.random.default_rng(n).normal(size=(len(s), 256)) for n, s in zip(seeds, sentences)
        ]
