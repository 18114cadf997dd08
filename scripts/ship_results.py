"""Copy a run of `syntaxprobe reproduce structural-probe` into the package.

    python scripts/ship_results.py runs/structural-probe

It keeps every score, and the probes that `parse` and the explorer use, in half precision.
"""

import sys
from copy import copy
from dataclasses import replace

import numpy as np
from shipping import in_place_of

import syntaxprobe as sp
from syntaxprobe.results.cells import Cell
from syntaxprobe.results.shipped import SHIPPED_FOLDER, SHIPPED_RANKS


def slim(cell: Cell) -> Cell:
    if (cell.labels["model"], cell.labels.get("rank")) not in SHIPPED_RANKS.items():
        return replace(cell, scores={}, probe=None)
    probe = copy(cell.probe)
    probe.matrix_ = probe.matrix_.astype(np.float16)
    return replace(cell, scores={}, probe=probe)


if __name__ == "__main__":
    run = sp.load_reproduction(sys.argv[1])
    with in_place_of(SHIPPED_FOLDER) as folder:
        replace(run, results=sp.Results(map(slim, run.results.cells))).save(folder)
