"""A tree that is drawn as text says which word heads which."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from wcwidth import wcswidth

from syntaxprobe.drawing.terminal import tree_text


def random_tree(length, seed):
    generator = np.random.default_rng(seed)
    order, heads = generator.permutation(length), [0] * length
    for place in range(1, length):
        heads[order[place]] = int(order[generator.integers(place)]) + 1
    return heads


@given(st.integers(1, 14), st.integers(0, 1000))
def test_the_terminal_drawing_can_be_read_back(length, seed):
    heads, words = random_tree(length, seed), (["猫", "e\u0301", "word", "😀"] * 4)[:length]
    lines = tree_text(words, heads, [0.0] * length).splitlines()
    assert len({wcswidth(line) for line in lines}) == 1
    rows = lines[1:]

    def head_of(word):
        if "●" in rows[word]:
            return 0
        (column,) = [i for i, character in enumerate(rows[word]) if character in "╭├╰"]
        for step, ends in ((1, "╰┴"), (-1, "╭┬")):
            line = word
            while rows[line][column] not in ends + "┬┼┴":
                line += step
            if rows[line][column] in "┬┼┴":
                return line + 1

    assert [head_of(word) for word in range(length)] == heads
