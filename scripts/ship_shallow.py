"""Copy the scores of a run of `syntaxprobe reproduce shallow-syntax` into the package.

    python scripts/ship_shallow.py runs/shallow-syntax

The weights stay behind: the run's chunker has learnt from the non-commercial Penn sample.
"""

import sys

from shipping import in_place_of

import syntaxprobe as sp
from syntaxprobe.core.files import DATA_FOLDER

NAMES = {"small": "shallow-syntax", "strong": "shallow-syntax-strong"}  # By preset

if __name__ == "__main__":
    run = sp.load_reproduction(sys.argv[1])
    with in_place_of(DATA_FOLDER / NAMES[run.facts["preset"]]) as folder:
        run.save(folder, table_only=True)
