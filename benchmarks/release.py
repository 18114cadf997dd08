"""What a user waits for, beside the last release, whose code is taken from this repository.

    python -m benchmarks.release [TREEBANK] [--commit COMMIT]

Each command runs on the CPU in a process of its own, and each side has its own cache. An audit is
timed as the cold sweep and then the audit on that cache. Ours leaves out the two questions that
the release does not ask.
"""

import argparse
import csv
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.common import (
    BERT,
    COMMAND_LINE,
    ROOT,
    Cost,
    add_treebank,
    print_machine,
    print_row,
    run_python,
)

RELEASE = "1274733"
FIRST_QUESTION = f"""
import syntaxprobe as sp, syntaxprobe.audits.audit as audit
audit.shown_and_used = lambda *_: ([], sp.Results([]))
{COMMAND_LINE}
"""


class Side:
    """One version of the package, with a cache and outputs of its own."""

    def __init__(self, package: Path, folder: Path, treebank: str) -> None:
        self.package, self.folder, self.treebank = package, folder, treebank

    def run(self, out: str, *arguments: object, code: str = COMMAND_LINE) -> Cost:
        flags = ["--device", "cpu", "--out", self.folder / out]
        cache = self.folder / "cache"
        return run_python(code, *arguments, *flags, package=self.package, SYNTAXPROBE_CACHE=cache)

    def probe(self, out: str, *flags: str) -> Cost:
        return self.run(out, "probe", "--model", BERT, "--treebank", self.treebank, *flags)

    def from_vectors(self) -> Cost:
        shutil.rmtree(self.folder / "cache" / "cells")
        return self.probe("warm")

    def audit(self, code: str = COMMAND_LINE) -> Cost:
        return self.run("audit", "audit", BERT, "--treebank", self.treebank, code=code)

    def scores(self, out: str, metric: str) -> list[float]:
        with (self.folder / out / "results.csv").open() as file:
            rows = (r for r in csv.DictReader(file) if (r["split"], r["metric"]) == ("dev", metric))
            return [100 * float(row["value"]) for row in rows if row["layer"]]


def report(work: str, before: float, now: float, remark: str = "") -> None:
    print_row(work, f"{before:.1f}", f"{now:.1f}", f"{before / now:.2f}", remark)


def compare(old: Side, new: Side, mixed: Side) -> None:
    cold = old.probe("cold"), new.probe("cold")
    memory = " and ".join(f"{cost.gigabytes:.1f} GB" for cost in cold)
    report("13 layers, both probes, cold", *(cost.seconds for cost in cold), memory)
    report("The same again", old.probe("cold").seconds, new.probe("cold").seconds)
    report("The 26 probes from cached vectors", old.from_vectors()[0], new.from_vectors()[0])
    audits = old.audit().seconds, new.audit(FIRST_QUESTION).seconds
    report("The audit, cold", cold[0].seconds + audits[0], cold[1].seconds + audits[1])
    lowered, moves = mixed.probe("cold", "--dtype", "mixed"), []
    for metric in ("uuas", "dspr", "root_accuracy", "nspr"):
        pairs = zip(new.scores("cold", metric), mixed.scores("cold", metric), strict=True)
        moves.append(f"{metric} {max(abs(exact - other) for exact, other in pairs):.2f}")
    remark = f"Largest moves: {', '.join(moves)}"
    report("13 layers, cold, with `--dtype mixed`", cold[0].seconds, lowered.seconds, remark)


def time_demo(folder: Path, rivals: int) -> float:
    with ExitStack() as running:
        for _ in range(rivals):
            rival = running.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            running.callback(rival.kill)
        return Side(ROOT, folder / f"demo-{rivals}", "sample").run("out", "demo").seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    parser.add_argument("--commit", default=RELEASE)
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        archive = ["git", "archive", "-o", folder / "old.tar", arguments.commit, "syntaxprobe"]
        subprocess.run(archive, cwd=ROOT, check=True)
        shutil.unpack_archive(folder / "old.tar", release := folder / "release")
        subprocess.run([sys.executable, "-m", "compileall", "-q", release], check=True)
        run_python(f"import syntaxprobe; syntaxprobe.load_encoder({BERT!r})")  # Downloads it.
        quiet, busy = time_demo(folder, 0), time_demo(folder, 2)
        print(
            f"The demo: {quiet:.1f} s; beside two busy processes, {busy / quiet:.2f} times that\n"
        )
        print_row("Work", "Release, s", "Now, s", "Ratio", "")
        packages = {"old": release, "new": ROOT, "mixed": ROOT}
        compare(*(Side(path, folder / name, arguments.treebank) for name, path in packages.items()))


if __name__ == "__main__":
    main()
