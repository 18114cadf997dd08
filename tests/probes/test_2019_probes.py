"""`load_probe` on the 2019 code's `predictor.params`."""

from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch

import syntaxprobe as sp
from testkit.plain_2019 import write_config

RNG = np.random.default_rng(0)
WORDS, NARROW, SQUARE = (RNG.normal(size=s).astype(np.float32) for s in [(5, 6), (6, 2), (6, 6)])


def save(path, matrix, **options):
    torch.save(OrderedDict(proj=torch.tensor(matrix)), path, **options)
    return path


def expected(kind, proj, psd=True):
    points = WORDS[:, None] - WORDS if kind == "distance" else WORDS
    return (points @ proj * (points @ proj if psd else points)).sum(-1)


def predicts(probe, wanted):
    return np.allclose(probe.predict([WORDS])[0], wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", ["distance", "depth"])
@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("location", ["cpu", "cuda:0"])
def test_both_containers_load_from_any_device(tmp_path, monkeypatch, kind, is_zip, location):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: location)
    path = save(tmp_path / "predictor.params", NARROW, _use_new_zipfile_serialization=is_zip)
    assert location.encode() in path.read_bytes()
    assert predicts(sp.load_probe(path, kind=kind), expected(kind, NARROW))


@pytest.mark.parametrize("psd", [True, False])
def test_a_square_matrix_is_read_as_told_and_survives_saving(tmp_path, psd):
    path = save(tmp_path / "square.params", SQUARE)
    sp.load_probe(path, "distance", **({} if psd else {"psd": False})).save(tmp_path / "ours")
    assert predicts(sp.load_probe(tmp_path / "ours"), expected("distance", SQUARE, psd))
    with pytest.raises(sp.InputError, match="kind='distance', not 'depth'"):
        sp.load_probe(tmp_path / "ours", "depth")
    with pytest.raises(sp.InputError, match=f"psd={psd}, not {not psd}"):
        sp.load_probe(tmp_path / "ours", psd=not psd)


def test_the_config_beside_a_file_describes_it(tmp_path):
    path = save(tmp_path / "mine.params", SQUARE)
    changes = {"probe.psd_parameters": False, "probe.params_path": "mine.params"}
    write_config(tmp_path / "run.yaml", "depth", changes)
    write_config(tmp_path / "for-another-file.yaml", "distance")
    (tmp_path / "broken.yaml").write_text("a: [")
    for given in (path, tmp_path):
        assert predicts(sp.load_probe(given), expected("depth", SQUARE, psd=False))
    with pytest.warns(sp.SyntaxprobeWarning, match="its config says 'depth'"):
        assert sp.load_probe(path, "distance").kind == "distance"

    write_config(tmp_path / "second.yaml", "distance", changes)
    with pytest.raises(sp.InputError, match="disagree about it; give kind="):
        sp.load_probe(path)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ({"proj": torch.ones(6, 2)}, {"kind": None}, 'give kind="distance" or kind="depth"'),
        ({"proj": torch.ones(6, 2)}, {"kind": "prd"}, "kind must be one of distance, depth"),
        ({"proj": torch.ones(6, 2)}, {"psd": False}, "is square, and this is 6 by 2"),
        ({"weight": torch.ones(6, 2)}, {}, "the one tensor proj; this has weight"),
        (torch.ones(6, 2), {}, "the one tensor proj"),
        ({"proj": torch.ones(6)}, {}, "not a .width, rank. matrix"),
        ({"proj": torch.full((6, 2), torch.nan)}, {}, "NaN"),
        ({"proj": Path("an object")}, {}, "neither a syntaxprobe probe nor a PyTorch file of tens"),
    ],
)
def test_other_content_is_refused(tmp_path, content, options, message):
    torch.save(content, tmp_path / "predictor.params")
    with pytest.raises(sp.InputError, match=message):
        sp.load_probe(tmp_path, **{"kind": "depth", **options})


def test_missing_and_cut_files_are_refused(tmp_path):
    with pytest.raises(sp.InputError, match="no such file"):
        sp.load_probe(tmp_path / "absent")
    with pytest.raises(sp.InputError, match="holds neither"):
        sp.load_probe(tmp_path)
    path = save(tmp_path / "cut.params", SQUARE, _use_new_zipfile_serialization=False)
    for size in (-20, 0):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(sp.InputError, match="is damaged"):
            sp.load_probe(path, "depth")
