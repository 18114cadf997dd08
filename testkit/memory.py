"""A memory budget that has run out."""

from contextlib import contextmanager

import numpy as np
import pytest

from syntaxprobe.core import memory, rows


@contextmanager
def no_room():
    """As when earlier layers have taken the budget: even the smallest table goes to disk."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "_SMALL", 0)
        memory.hold(patch, memory.room())
        yield


def noise(corpus, seed=0, width=8):
    """Random vectors in half precision, as the cache holds them."""
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(len(sentence), width)).astype(np.float16) for sentence in corpus]
