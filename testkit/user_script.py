"""A user's script. `make test-wheel` has mypy check it against the installed package."""

from typing import assert_type

import syntaxprobe as sp


def study(model: str) -> None:
    treebank = assert_type(sp.load_treebank("sample"), sp.Treebank)
    results = assert_type(sp.sweep(model, treebank, layers=[6, 7]), sp.Results)
    assert_type(results.select(layer=7), sp.Results)
    probe = assert_type(results.probe("distance"), sp.DistanceProbe)
    vectors = sp.load_encoder(model).embed(treebank.test, 7)
    assert_type(probe.evaluate(vectors, treebank.test), dict[str, float])
    assert_type(sp.load_results("runs/probe"), sp.Results)
    sp.plot_layers(results)


def mistakes(model: str) -> None:
    """Strict mypy reports an `ignore` that silences nothing, so each of these must be an error."""
    sp.sweep(model, "sample", punctuation="none")  # type: ignore[arg-type]
    sp.sweep(model, "sample").tabel  # type: ignore[attr-defined]  # noqa: B018
    sp.load_encoder(model, pooling="max")  # type: ignore[call-overload]
    sp.swep(model, "sample")  # type: ignore[attr-defined]
