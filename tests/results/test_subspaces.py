"""Angles between probes' subspaces agree with SciPy's, and a shared start cannot flatter them."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import ortho_group

import syntaxprobe as sp
from testkit.made_up import made_up


@pytest.fixture
def probed():
    """Makes results from each layer's matrices, one for each seed."""

    def sweep(matrices, model="otter"):
        seeds = len(next(iter(matrices.values())))
        linear, *cells = made_up(dict.fromkeys(matrices, 0.7), model, seeds=seeds).cells
        for number, cell in enumerate(cells):
            probe = sp.DistanceProbe(seed=cell.labels["seed"])
            probe.matrix_ = matrices[cell.labels["layer"]][probe.seed]
            cells[number] = replace(cell, probe=probe)
        return sp.Results([linear, *cells])

    return sweep


def test_angles_agree_with_scipy(probed):
    a, b = np.random.default_rng(0).normal(size=(2, 3, 8, 20))
    found = sp.subspace_angles(probed({4: a}), probed({5: b}, "seal"), dimensions=8).iloc[0]
    for name, (x, y) in {"between": (a, b), "within_a": (a, a), "within_b": (b, b)}.items():
        angles = [subspace_angles(x[i].T, y[j].T) for i, j in permutations(range(3), 2)]
        assert found[name] == pytest.approx(np.degrees(angles).mean())
    corners = ortho_group.rvs(20, 200, random_state=0)[:, :8, :8]
    chance = np.degrees(np.arccos(np.linalg.svd(corners, compute_uv=False))).mean()
    assert (found["layer"], found["layer_b"]) == (4, 5) and abs(found["random"] - chance) < 1.5


def test_weak_directions_and_a_shared_start_do_not_count(probed):
    start, turn = np.random.default_rng(0).normal(size=(2, 8, 40)), np.radians(30)
    strong, other = 100 * np.eye(8, 40) * (np.arange(40) < 2), 100 * np.eye(8, 40, 20)
    other[2:] = 0
    mixed = ortho_group.rvs(8, random_state=0) @ (np.cos(turn) * strong + np.sin(turn) * other)
    a, b = probed({0: start, 1: strong + start / 10}), probed({0: start, 1: mixed + start / 10})
    untrained, trained = sp.subspace_angles(a, b).itertuples()
    assert abs(untrained.between - untrained.random) < 5
    assert trained.dimensions == 2 and abs(trained.between - 30) < 1 and trained.within_a < 1


def test_what_has_no_angle_is_refused(probed):
    matrices = np.random.default_rng(0).normal(size=(2, 8, 20))
    a = probed({0: matrices, 1: matrices})
    for b, options, message in [
        (probed({0: matrices[:1], 1: matrices[:1]}), {}, "has one seed"),
        (probed({2: matrices[..., :10]}), {}, "20 and 10 wide"),
        (probed({2: matrices, 3: matrices}), {}, "no layer in common"),
        (made_up({2: 0.5}, seeds=2), {}, "need the probes"),
        (a, {"dimensions": 9}, "at most 8"),
        (a, {"probe": "depth"}, "probe must be one of distance"),
    ]:
        with pytest.raises(sp.InputError, match=message):
            sp.subspace_angles(a, b, **options)
