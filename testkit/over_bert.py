"""The linear probes and the task models over frozen BERT-base, at a size for two cores."""

from pathlib import Path

import syntaxprobe as sp
from syntaxprobe.experiments.running import run_cell
from syntaxprobe.experiments.task_models import ModelOnTask, TaskInputs
from syntaxprobe.results.cells import Cell
from syntaxprobe.tasks.catalogue import TASKS, TaskName

BERT, LAYERS = "google-bert/bert-base-cased", [3, 6, 9, 12]
# In place of those of the preset `small`
OPTIONS: dict[str, dict[str, object]] = {
    "ner": {
        **{"words": 0, "characters": 64, "hidden": 100, "dropout": 0.5},
        **{"epochs": 10, "rate": 0.004, "span_bonus": 1.5},
    },
    "parsing": {"hidden": 100, "epochs": 5, "rate": 0.005},
    "sentiment": {
        **{"words": 0, "hidden": 64, "maxout": 128, "dropout": 0.3},
        **{"epochs": 5, "rate": 0.002},
    },
}


def probes_over_bert(data: Path | None) -> sp.Results:
    return sp.sweep(BERT, tasks="all", data=data, layers=LAYERS)


def task_over_bert(task: TaskName, data: Path | None) -> Cell:
    corpus = TASKS[task].load(None, data)
    inputs = TaskInputs(task, corpus, sp.load_encoder(BERT), LAYERS, options=OPTIONS[task])
    return run_cell(ModelOnTask(inputs))
