"""Every stored version of results gives each cell its kind."""

import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.results.shipped import shipped_results
from testkit.paths import STORED

PROBE, POSITION, LINEAR = (
    ("treebank probe", role) for role in ("model", "trained baseline", "baseline")
)


@pytest.mark.parametrize(
    "folder, kinds",
    [
        ("results-1", {"toy": PROBE, "LINEAR": LINEAR}),
        ("results-2", {"toy": PROBE, "POSITION": POSITION}),
        ("results-2-tasks", {"MAJORITY": ("task probe", "baseline")}),
        ("results-3", {"toy": PROBE, "LINEAR": LINEAR}),
        ("results-4", {"toy": PROBE, "POSITION": POSITION, "LINEAR": LINEAR}),
    ],
)
@pytest.mark.parametrize("table_only", [False, True])
def test_kinds_are_found_and_survive_saving(folder, kinds, table_only, tmp_path):
    stored = sp.load_results(STORED / folder)
    assert set(kinds.items()) <= {(cell.labels["model"], cell.kind) for cell in stored.cells}
    stored.save(tmp_path, table_only=table_only)
    again = sp.load_results(tmp_path)
    assert [cell.kind for cell in again.cells] == [cell.kind for cell in stored.cells]
    assert again.table.equals(stored.table)


def test_results_version_4():
    written = pd.read_csv(STORED / "results-4" / "results.csv")
    table = sp.load_results(STORED / "results-4").table
    for column in written:
        assert table[column].dropna().tolist() == pytest.approx(written[column].dropna().tolist())


def test_an_old_task_model_has_no_layer():
    cells = sp.load_results(STORED / "shallow-syntax-1" / "downstream").cells
    assert {cell.kind for cell in cells} == {("task model", "model"), ("task model", "baseline")}
    assert not any("layer" in cell.labels for cell in cells)


@pytest.mark.slow
def test_the_shipped_scores_are_not_model_labelled():
    assert {cell.is_model_labelled for cell in shipped_results().cells} == {False}
