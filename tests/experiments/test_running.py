"""The one way from a description to a cell, and the plans that list descriptions."""

import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

import syntaxprobe as sp
from syntaxprobe.experiments import running
from syntaxprobe.experiments.downstream import plan_chunk_comparison
from syntaxprobe.experiments.running import Experiment, Inputs, run_cell
from syntaxprobe.experiments.setups import Setup
from syntaxprobe.experiments.sweeps import plan_sweep
from syntaxprobe.experiments.transfer import plan_transfer
from syntaxprobe.results.cells import Cell, CellKind
from syntaxprobe.results.traits import lacking, traits
from testkit.paths import STORED
from testkit.toy_encoder import ToyEncoder
from testkit.toy_treebank import toy_treebank

TOY, OTHER = toy_treebank().subsample(6, 4), toy_treebank("play").subsample(6, 4)
TAGGED = sp.Splits(*([sp.TaggedSentence([name, "left"], ["B-X", "O"])] for name in "abc"))
SMALL = {"layers": 1, "ranks": 2, "probes": "depth", "schedule": "paper"}
SETUP, DEPTH = partial(Setup, ranks=2, schedule="paper"), {"layers": 1, "probes": "depth"}
PLANS = {
    "sweep": lambda seeds: plan_sweep(
        ToyEncoder(), TOY, SETUP(seeds=seeds), controls="position", **DEPTH
    ),
    "transfer": lambda seeds: plan_transfer(
        ToyEncoder(), [TOY, OTHER], SETUP(seeds=seeds), train_on=["each", "others"], **DEPTH
    ),
    "chunks": lambda seeds: plan_chunk_comparison(
        "ner", TAGGED, seeds=seeds, preset="tiny", epochs=1
    ),
}


def test_only_the_caches_housekeeping_imports_the_cluster_as_it_loads():
    package = Path(sp.__file__).parent
    at_top = re.compile(r"(?m)^(from|import) (syntaxprobe\.|\.+)cluster\b")
    importers = [file for file in package.rglob("*.py") if at_top.search(file.read_text("utf-8"))]
    assert [file.stem for file in importers if file.parent.name != "cluster"] == ["housekeeping"]


@pytest.mark.slow
def test_a_local_run_never_enters_the_cluster(cache, monkeypatch):
    for name in ("distributed", *(f"syntaxprobe.cluster{end}" for end in ("", ".workers"))):
        monkeypatch.setitem(sys.modules, name, None)
    sp.extract(ToyEncoder(), TOY, layers=1)
    sp.sweep(ToyEncoder(), TOY, **SMALL)
    sp.transfer(ToyEncoder(), [TOY, OTHER], **SMALL)
    sp.compare_chunks("ner", TAGGED, seeds=0, preset="tiny", epochs=1)
    with pytest.raises(ImportError, match=r"syntaxprobe\.cluster"):
        sp.sweep(ToyEncoder(), TOY, client="127.0.0.1:8786", **SMALL)


def test_a_cell_that_two_want_at_once_is_computed_once(cache, monkeypatch):
    both_missed, computed, read = threading.Barrier(2, timeout=60), [], running.finished_cell
    looked = set()

    def look(key):
        found = read(key)
        if threading.get_ident() not in looked:
            looked.add(threading.get_ident())
            both_missed.wait()
        return found

    @dataclass(frozen=True)
    class Counted(Experiment):
        key = "a" * 32

        def compute(self):
            computed.append(self.key)
            self.checkpoint.touch()
            return Cell(self.key, CellKind(), {"model": "counted"}, {}, {})

    monkeypatch.setattr(running, "finished_cell", look)
    (inputs := Inputs()).corpus = TOY
    with ThreadPoolExecutor(2) as threads:
        cells = list(threads.map(run_cell, [Counted(inputs), Counted(inputs)]))
    assert [cell.labels["model"] for cell in cells] == ["counted"] * 2 and len(computed) == 1
    assert [file.name for file in (cache / "cells").iterdir()] == ["a" * 32 + ".safetensors"]


@pytest.mark.slow
def test_cells_keep_the_keys_that_they_were_stored_under():
    stored = sp.load_results(STORED / "results-4")
    options = {"layers": 1, "ranks": 2, "probes": "depth", "controls": "position"}
    today = sp.sweep(ToyEncoder(), toy_treebank(), **options)
    assert [cell.key for cell in today.cells] == [cell.key for cell in stored.cells]


@pytest.mark.slow
@pytest.mark.parametrize("make", PLANS.values(), ids=PLANS)
def test_a_plan_lists_what_it_runs_and_so_knows_its_folder(make, tmp_path):
    outline, found = (plan := make(seeds=0)).outline(), plan.run()
    results = getattr(found, "results", found)
    ran = [traits(cell.columns, cell.record) for cell in results.cells if cell.is_trained]
    assert len(outline) == len(ran) and not lacking(outline, ran) and not lacking(ran, outline)
    results.save(tmp_path)
    make(seeds=[0, 1]).check_folder(tmp_path)
    with pytest.raises(sp.InputError, match=r"seed \(0 there, 1 here\)"):
        make(seeds=1).check_folder(tmp_path)


@pytest.mark.parametrize("table_only", [False, True])
def test_a_cell_knows_whether_a_model_labelled_its_corpus(sample, table_only, tmp_path):
    few = sample.subsample(4, 3)
    (sp.sweep(ToyEncoder(), few, **SMALL) + sp.sweep(ToyEncoder(), TOY, **SMALL)).save(
        tmp_path, table_only=table_only
    )
    found = {(c.labels["corpus"], c.is_model_labelled) for c in sp.load_results(tmp_path).cells}
    assert found == {("sample", True), ("toy", False)}
