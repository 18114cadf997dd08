"""Sums of results, and comparisons in groups."""

import pandas as pd
import pytest

import syntaxprobe as sp
from testkit.made_up import made_up


def test_sum_joins_results_and_nothing_else():
    a, b, c = (made_up({1: 0.5}, step=step) for step in (1, 2, 3))
    pd.testing.assert_frame_equal(sum([a, b, c]).table, (a + b + c).table)
    with pytest.raises(TypeError):
        sum([a], 1)


@pytest.mark.slow
def test_each_layer_is_tested_alone_and_corrected_for_all():
    a = made_up({2: 0.7, 0: 0.5, 1: 0.54, 3: 0.5}) + made_up({0: (0.9, 0.5), 1: 0.1}, rank=4)
    b = made_up({0: 0.5, 1: 0.5, 2: 0.5}, "seal")
    with pytest.warns(UserWarning, match="only one side has them: layer 3"):
        found = sp.compare(a, b, by="layer")
    alone = [
        sp.compare(a.select(layer=layer, rank=rank), b.select(layer=layer))
        for layer, rank in enumerate([4, 8, 8])  # The best on dev
    ]
    assert found.columns[0] == "layer" and list(found["layer"]) == [0, 1, 2]
    pd.testing.assert_frame_equal(
        found.drop(columns=["layer", "p_holm"]), pd.concat(alone, ignore_index=True)
    )
    ranked = found.sort_values("p_value")
    assert list(ranked["p_holm"]) == list((ranked["p_value"] * [3, 2, 1]).cummax().clip(upper=1))


@pytest.mark.slow
def test_a_baseline_or_a_part_stands_beside_every_group():
    steps = sum(made_up({0: 0.4, 1: share}, step=n) for n, share in enumerate([0.3, 0.6, 0.8]))
    found = sp.compare(steps, "LINEAR", by=["step", "layer"])
    assert len(found) == 6 and found["b"].nunique() == 1
    found = sp.compare(steps, steps.select(step=0), by="step")
    assert found[["step", "layer_a", "layer_b"]].values.tolist() == [[1, 1, 0], [2, 1, 0]]
    with pytest.raises(sp.InputError, match="choose one by step"):
        sp.compare(steps, "LINEAR", by="layer")
    with pytest.raises(sp.InputError, match=r"by must be one of .*step"):
        sp.compare(steps, "LINEAR", by="epoch")
    with pytest.raises(sp.InputError, match="no step in common"):
        sp.compare(steps.select(step=1), steps.select(step=2), by="step")


@pytest.mark.slow
def test_each_corpus_and_model_meets_its_own_baseline():
    results = sum(made_up({1: 0.6}, m, corpus=c) for m in ("otter", "seal") for c in ("b", "a"))
    found = sp.compare(results, "LINEAR", by=["model", "corpus"])
    linear = results.table.query("model == 'LINEAR' and split == 'test'").set_index("corpus")
    assert list(found["model"]) == ["otter", "otter", "seal", "seal"]
    assert list(found["b"]) == list(linear.loc[found["corpus"], "value"])
