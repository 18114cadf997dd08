"""Vectors in which the trees are known to be."""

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
