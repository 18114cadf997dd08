"""What the benchmarks share: their corpora and models, and how work is timed."""

import argparse
import os
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("SYNTAXPROBE_SHARED", ROOT.parent / "shared")).resolve() / "data"
BERT, GPT2 = "google-bert/bert-base-cased", "openai-community/gpt2"
GALLERY = [
    BERT,
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    GPT2,
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
COMMAND_LINE = "from syntaxprobe.cli.main import main; main()"


def local_copy(name: str) -> Path | None:
    """A corpus's folder in `DATA`, if it is there. Without one the corpus is downloaded."""
    return DATA / name if (DATA / name).is_dir() else None


def add_treebank(parser: argparse.ArgumentParser) -> None:
    """Give a benchmark its optional argument TREEBANK."""
    default = str(local_copy("ud-english-ewt") or "ud:en_ewt")
    parser.add_argument("treebank", nargs="?", default=default, help="By default %(default)s")


def peak_bytes(usage: resource.struct_rusage) -> int:
    """The peak resident size, which macOS gives in bytes and Linux in KiB."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def seconds(work: Callable[[], object]) -> float:
    """How long some work takes, by the clock."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # Of memory, at the peak. It is never below what the caller holds.


def run_python(code: str, *arguments: object, package: Path = ROOT, **variables: object) -> Cost:
    """Run some code in a process of its own, so that start-up and peak memory count."""
    variables |= {"PYTHONPATH": package, "SYNTAXPROBE_QUIET": 1}
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command, start = [sys.executable, "-P", "-c", code, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Cost(time.perf_counter() - start, peak_bytes(usage) / 1e9)


def print_machine() -> None:
    """The line that says where figures are from."""
    import torch

    from syntaxprobe.core.devices import has_bfloat16

    processor = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
    processor += " and bfloat16" * has_bfloat16(torch.device("cpu"))
    gpu = f"; {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers"))
    print(f"{torch.get_num_threads()} threads of {processor}{gpu}; {libraries}\n", flush=True)


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
