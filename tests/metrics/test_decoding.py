"""Rooted trees from distances and depths, against SciPy's spanning tree."""

from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree

from syntaxprobe.corpora.sentences import find_fault, tree_depths, tree_distances
from syntaxprobe.metrics.decoding import decode_heads


@given(st.lists(st.booleans(), min_size=1, max_size=12), st.integers(0, 1000))
def test_heads_are_scipys_tree_from_the_shallowest_word(marks, seed):
    generator, marks = np.random.default_rng(seed), np.array(marks)
    distances, depths = 1 + generator.random((len(marks),) * 2), generator.random(len(marks))
    distances += distances.T
    heads = decode_heads(distances, depths, marks)
    assert heads.count(0) == 1 and find_fault(heads) is None
    words = np.flatnonzero(~marks | marks.all())
    assert heads.index(0) == words[depths[words].argmin()]
    assert {head - 1 for head in heads if head} <= set(words)
    edges = zip(*minimum_spanning_tree(distances[np.ix_(words, words)]).nonzero())
    found = {frozenset((i, heads[i] - 1)) for i in words if heads[i]}
    assert found == {frozenset((words[i], words[j])) for i, j in edges}


def test_punctuation_crosses_no_arc(sample):
    def crosses(heads):
        arcs = [sorted(arc) for arc in enumerate(heads, 1)]
        return any(a < c < b < d for (a, b), (c, d) in combinations(sorted(arcs), 2))

    generator = np.random.default_rng(0)
    sentences = [s for s in sample.train if not crosses(s.heads) and s.upos.count("PUNCT") == 2]
    assert len(sentences) > 20
    for sentence, distances, depths in zip(
        sentences, tree_distances(sentences), tree_depths(sentences)
    ):
        marks = np.array(sentence.upos) == "PUNCT"
        distances[marks] = generator.random(distances[marks].shape)
        assert not crosses(decode_heads(distances, depths, marks))
