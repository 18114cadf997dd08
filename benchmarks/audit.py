"""How long an audit of BERT-base takes, from a cold cache and again.

    python -m benchmarks.audit [TREEBANK]

TREEBANK is UD English EWT: ../shared/data/ud-english-ewt if that exists, and otherwise ud:en_ewt.
Times are scaled as in benchmarks/probing.py. On a busy machine, set OMP_NUM_THREADS=1 and read the
CPU seconds.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import syntaxprobe as sp
from benchmarks.common import DATA, add_treebank, peak_bytes
from benchmarks.probing import MODEL, Rates, print_heading, product_rates, report, seconds


def time_audit(work: str, treebank: str, out: str, rates: Rates) -> None:
    """The whole command, in a process of its own, so that start-up and peak memory count."""
    program = Path(sys.executable).with_name("syntaxprobe")
    command = [program, "audit", MODEL, "--treebank", treebank, "--device", "cpu", "--out", out]
    command += ["--data", DATA] * DATA.is_dir()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    taken = seconds(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    remark = f"{cpu:.0f} CPU seconds"
    if after.ru_maxrss > before.ru_maxrss:  # The peak is of all runs so far.
        remark += f", {peak_bytes(after) / 1e9:.2f} GB of memory"
    report(work, taken, rates, remark)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    parser.add_argument("--out", help="A folder in which to keep the report")
    arguments = parser.parse_args()
    os.environ["SYNTAXPROBE_QUIET"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SYNTAXPROBE_CACHE"] = scratch
        sp.load_treebank(arguments.treebank)  # Downloads come before any timing.
        sp.load_encoder(MODEL, device="cpu")
        print_heading(rates := product_rates())
        for work in ("`syntaxprobe audit`: 13 layers, every control, cold cache", "The same again"):
            time_audit(work, arguments.treebank, arguments.out or f"{scratch}/out", rates)


if __name__ == "__main__":
    main()
