"""Are the ten linear probes and the task models sound? Their scores over frozen BERT-base.

    python -m benchmarks.downstream [DATA]

DATA is a folder of corpora: ../shared/data if that exists; otherwise they are downloaded. Every
model has one seed, and reads layers 3, 6, 9 and 12. Finished runs come from the cache. A task model
trains in a process of its own, whose peak memory means nothing unless the cache lacked that run.
"""

import argparse
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.common import DATA, peak_bytes
from syntaxprobe.experiments.running import run_cell
from syntaxprobe.experiments.task_models import TaskBaseline, TaskInputs
from syntaxprobe.papers.shallow.tables import probe_table
from syntaxprobe.tasks.catalogue import TASKS
from testkit.over_bert import BERT, OPTIONS, probes_over_bert, task_over_bert


def task_row(task: str, data: Path | None) -> str:
    cell, metric = task_over_bert(task, data), TASKS[task].metrics[0]
    inputs = TaskInputs(task, TASKS[task].load(None, data))
    trivial = run_cell(TaskBaseline(inputs)).values["test"][metric]
    dev, test = (100 * cell.values[split][metric] for split in ("dev", "test"))
    peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) / 1e9
    return (
        f"| {task} | {cell.labels['corpus']} | {metric} | {100 * trivial:.1f} | {dev:.1f} | "
        f"{test:.1f} ± {100 * cell.margins['test'][metric]:.1f} | "
        f"{cell.record['cpu_seconds'] / 60:.1f} | {peak:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=DATA if DATA.is_dir() else None)
    parser.add_argument("--only", nargs="+", choices=["probes", *OPTIONS])
    arguments = parser.parse_args()
    wanted = arguments.only or ["probes", *OPTIONS]

    print("| Task | Corpus | Metric | Trivial | Dev | Test | CPU minutes | Peak GB |")
    for task in (task for task in OPTIONS if task in wanted):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(task_row, task, arguments.data).result(), flush=True)
    if "probes" in wanted:
        print(probe_table(probes_over_bert(arguments.data), {BERT: "BERT-base"}).to_string())


if __name__ == "__main__":
    main()
