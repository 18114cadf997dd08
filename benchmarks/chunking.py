"""Words a second on one core for the shipped chunker and one over an encoder, and memory.

    python -m benchmarks.chunking [--text FILE] [--model FacebookAI/roberta-base]

The baseline is the same chunker, given one sentence at a time. The encoder's chunker has the sizes
that `train_chunker` gives it, but is barely trained, since speed does not depend on weights.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import torch

import syntaxprobe as sp
from benchmarks.common import peak_bytes
from syntaxprobe.chunking.training import middle_layers
from syntaxprobe.corpora.formats.running_text import stream_sentences
from syntaxprobe.tasks.features import load_chunker

SENTENCES, FEW = 2000, 300
STREAMED = (10_000, 50_000)  # Sentences


def time_it(name: str, run: Callable[[list[list[str]]], object], text: list[list[str]]) -> None:
    run(text[:5])
    start = time.process_time()
    run(text)
    print(f"  {name:<44}{sum(map(len, text)) / (time.process_time() - start):>8,.0f} words/s")


def peak_megabytes(text: list[list[str]], count: int, folder: Path) -> tuple[int, float]:
    """The words in a file of `count` sentences, and the command's peak memory on it."""
    lines = [" ".join(words) for words in islice(cycle(text), count)]
    (file := folder / "text.txt").write_text("\n".join(lines), "utf-8")
    program = Path(sys.executable).with_name("syntaxprobe")
    command = [str(program), "chunk", str(file), "--layout", "lines", "--device", "cpu"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("syntaxprobe chunk failed")
    return sum(len(line.split()) for line in lines), peak_bytes(usage) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--text", type=Path, help="by default the sample treebank")
    parser.add_argument("--model", default="FacebookAI/roberta-base")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    sample = (sentence.words for sentence in sp.load_treebank("sample").train)
    source = stream_sentences(arguments.text) if arguments.text else sample
    text, fast = list(islice(cycle(source), SENTENCES)), load_chunker(device="cpu")
    print(f"{len(text):,} sentences, {sum(map(len, text)):,} words")
    # First, while this process is small: a child's peak starts from its parent's.
    with tempfile.TemporaryDirectory() as folder:
        for count in STREAMED:
            words, peak = peak_megabytes(text, count, Path(folder))
            print(f"  {f'syntaxprobe chunk, {words:,} words':<44}{peak:>8,.0f} MB at the peak")
    time_it("Shipped chunker", lambda given: sp.chunk(given, chunker=fast), text)
    time_it(
        "  one sentence at a time", lambda given: [fast.predict([s]) for s in given], text[:FEW]
    )
    encoder = sp.load_encoder(arguments.model, device="cpu")
    slow = sp.Tagger(encoder, middle_layers(encoder), epochs=1, device="cpu")
    with tempfile.TemporaryDirectory() as os.environ["SYNTAXPROBE_CACHE"]:
        slow.fit(sp.chunk(text[:9], chunker=fast))
    time_it(f"Over {arguments.model}", lambda given: sp.chunk(given, chunker=slow), text[:FEW])


if __name__ == "__main__":
    try:
        main()
    except sp.InputError as error:
        raise SystemExit(error) from error
