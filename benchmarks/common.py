"""What the benchmarks share: where their corpora are, and how memory is read."""

import argparse
import os
import resource
import sys
from pathlib import Path

DATA = Path(os.environ.get("SYNTAXPROBE_SHARED", "../shared")) / "data"
BERT, GPT2 = "google-bert/bert-base-cased", "openai-community/gpt2"
GALLERY = [
    BERT,
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    GPT2,
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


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


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
