"""Time and memory at ten times the size of a treebank, from an empty cache, under a memory budget.

    python -m benchmarks.scaling [TREEBANK]

TREEBANK is UD English EWT: ../shared/data/ud-english-ewt if that exists, and otherwise ud:en_ewt.

Both corpora are derived from its sentences, and keep their trees. In each copy of a sentence, one
word is replaced by a random one with the same tag, and then more until the sentence is unlike all
before it. Each size is swept in a process of its own, on one thread. Its memory is the process's
peak resident size, less what it had once the libraries, the model and the corpus were loaded. That
needs Linux. The exit status is 1 if time or memory exceeds its limit.
"""

import argparse
import os
import platform
import random
import re
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import torch

import syntaxprobe as sp
from benchmarks.common import add_treebank
from syntaxprobe.core.memory import parse_budget
from syntaxprobe.core.progress import format_size

MODEL, LAYER, RANK = "sentence-transformers/all-MiniLM-L6-v2", 1, 32
SLACK = 1.2  # Ten times the sentences may take twelve times as long.


class Measured(NamedTuple):
    sentences: int
    words: int
    layer: int  # In bytes, as are the next two
    loaded: int
    added: int
    cpu: float
    wall: float
    scores: str


def distinct_copies(treebank: sp.Treebank, copies: int, stride: int) -> sp.Treebank:
    rng, seen = random.Random(0), set[tuple[str, ...]]()
    by_tag = defaultdict(list)
    for sentence in treebank.train:
        for word, tag in zip(sentence.words, sentence.upos or ()):
            by_tag[tag].append(word)
    anything = sorted({word for words in by_tag.values() for word in words})

    def vary(sentence: sp.Sentence) -> sp.Sentence:
        words, tags, tries = list(sentence.words), sentence.upos or [], 0
        while not tries or tuple(words) in seen:
            place, tries = rng.randrange(len(words)), tries + 1
            # A sentence of one word may use up the words of its tag.
            words[place] = rng.choice(by_tag[tags[place]] if tries < 20 else anything)
        seen.add(tuple(words))
        return replace(sentence, words=words, text=None, extra_rows=())

    train, dev, test = (
        sp.Corpus(vary(sentence) for _ in range(copies) for sentence in corpus[::stride])
        for corpus in treebank.splits.values()
    )
    return sp.Treebank(train, dev, test, name=f"{treebank.name} x {copies}")


def resident(field: str) -> int:
    match = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    assert match
    return 1024 * int(match[1])


def measure(arguments: argparse.Namespace, copies: int) -> Measured:
    torch.set_num_threads(1)
    original = sp.load_treebank(arguments.treebank)
    treebank = distinct_copies(original, copies, arguments.stride)
    encoder = sp.load_encoder(arguments.model, device="cpu")
    options = {"layers": LAYER, "ranks": RANK, "probes": arguments.probes, "device": "cpu"}
    with tempfile.TemporaryDirectory() as os.environ["SYNTAXPROBE_CACHE"]:
        # What is imported on first use would flatter the ratio, and is no part of the budget.
        few = sp.Treebank(original.train[:8], original.dev[:8], original.test[:8])
        sp.sweep(encoder, few, **options)
    with tempfile.TemporaryDirectory() as os.environ["SYNTAXPROBE_CACHE"]:
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts afresh.
        loaded, cpu, wall = resident("VmRSS"), time.process_time(), time.perf_counter()
        table = sp.sweep(encoder, treebank, **options).table
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        added = resident("VmHWM") - loaded
        layer = sum(p.stat().st_size for p in Path(os.environ["SYNTAXPROBE_CACHE"]).rglob("*.h5"))
    rows = table.query("model != 'LINEAR' and split == 'dev' and metric in ('uuas', 'accuracy')")
    rows = rows[rows.layer == LAYER]
    scores = ", ".join(f"{row.probe} {row.value:.1%}" for row in rows.itertuples())
    sentences = {tuple(s.words) for corpus in treebank.splits.values() for s in corpus}
    words = sum(map(len, sentences))
    return Measured(len(sentences), words, layer, loaded, added, cpu, wall, scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    parser.add_argument("--memory", default="600MB", help="The budget")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--probes", nargs="+", default=["distance"])
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--stride", type=int, default=1, help="Use one sentence in so many")
    arguments = parser.parse_args()
    budget = parse_budget(arguments.memory)
    os.environ.update(
        SYNTAXPROBE_MEMORY=str(budget),
        SYNTAXPROBE_QUIET="1",
        OMP_NUM_THREADS="1",
        TOKENIZERS_PARALLELISM="false",
    )
    print(
        f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, 1 thread, torch "
        f"{torch.__version__}. Layer {LAYER} of {arguments.model}, rank {RANK}.\n\n"
        "| Copies | Distinct sentences | Words | Layer | Loaded | Added at the peak "
        "| CPU seconds | Wall seconds | Dev |\n" + "|--:" * 8 + "|---|"
    )
    runs = []
    for copies in (1, arguments.copies):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            runs.append(run := process.submit(measure, arguments, copies).result())
        sizes = " | ".join(map(format_size, (run.layer, run.loaded, run.added)))
        print(
            f"| {copies} | {run.sentences:,} | {run.words:,} | {sizes} | {run.cpu:.1f} "
            f"| {run.wall:.1f} | {run.scores} |",
            flush=True,
        )
    small, large = runs
    growth, added = large.cpu / small.cpu, max(small.added, large.added)
    print(
        f"\nCPU time grew {growth:.1f}-fold, of {SLACK * arguments.copies:g} allowed, and wall "
        f"time {large.wall / small.wall:.1f}-fold. The sweep added {format_size(added)} to "
        f"resident memory, under a budget of {format_size(budget)}."
    )
    sys.exit(growth > SLACK * arguments.copies or added > budget)


if __name__ == "__main__":
    main()
