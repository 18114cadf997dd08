"""Speed and memory of structural probing, beside a plain baseline and the machine's own rate.

    python -m benchmarks.probing [TREEBANK]

TREEBANK is UD English EWT: ../shared/data/ud-english-ewt if that exists, and otherwise ud:en_ewt.
"""

import argparse
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from transformers import AutoTokenizer

import syntaxprobe as sp
from benchmarks.common import add_treebank, peak_bytes
from syntaxprobe.core.devices import linear
from syntaxprobe.corpora.punctuation import find_punctuation
from syntaxprobe.encoders.huggingface.hub import load_model
from syntaxprobe.results.cells import with_intervals
from testkit import twins

MODEL, LAYER, RANK = "google-bert/bert-base-cased", 7, 128
FLOP_PER_PIECE = 170e6
REFERENCE_RATE = 150e9  # Of the machine on which the 2019 code was timed

Rates = tuple[float, float]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def product_rates() -> Rates:
    """Float32 operations a second of PyTorch's `@`, and of the product that we use."""
    inputs, weight = torch.randn(2048, 768), torch.randn(3072, 768)
    plain, ours = (
        2 * 2048 * 768 * 3072 / statistics.median(seconds(product) for _ in range(50))
        for product in (lambda: inputs @ weight.T, lambda: linear(inputs, weight))
    )
    return plain, ours


def print_heading(rates: Rates) -> None:
    print(
        f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, "
        f"{torch.get_num_threads()} threads, torch {torch.__version__}. Matrix product: "
        f"{rates[0] / 1e9:.0f} GFLOP/s by `@`, and {rates[1] / 1e9:.0f} by ours.\n"
    )
    print("| Work | Seconds | Scaled by `@` | Scaled by ours | |\n|---|--:|--:|--:|---|")


def report(work: str, time_taken: float, rates: Rates, remark: str = "") -> None:
    scaled = " | ".join(f"{time_taken * rate / REFERENCE_RATE:.1f}" for rate in rates)
    print(f"| {work} | {time_taken:.1f} | {scaled} | {remark} |", flush=True)


def time_sweep(treebank: str, out: str, rates: Rates) -> float:
    """The whole command, in a process of its own, so that start-up and peak memory count."""
    program = Path(sys.executable).with_name("syntaxprobe")
    flags = ["--model", MODEL, "--treebank", treebank, "--punctuation", "ptb", "--device", "cpu"]
    command = [program, "probe", *flags, "--out", out]
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    cold = seconds(run)
    peak = peak_bytes(resource.getrusage(resource.RUSAGE_CHILDREN))
    report("13 layers, both probes, cold cache", cold, rates, f"{peak / 1e9:.2f} GB of memory")
    shards = set(Path(os.environ["SYNTAXPROBE_CACHE"]).rglob("*.h5"))
    warm = seconds(run)
    new = len(set(Path(os.environ["SYNTAXPROBE_CACHE"]).rglob("*.h5")) - shards)
    report("The same again", warm, rates, f"{new} shards extracted")
    return cold


def time_intervals(out: str, treebank: sp.Treebank, sweep_time: float, rates: Rates) -> None:
    """Every cell's resampling, and the table. The first call draws the resamples, as in a sweep."""
    cells = sp.load_results(out).cells
    taken = seconds(lambda: sp.Results(with_intervals(cell, treebank) for cell in cells).table)
    remark = f"{taken / (sweep_time - taken):.2%} on top of the sweep"
    report(f"Intervals for its {len(cells)} cells", taken, rates, remark)


def time_probes(encoder: sp.Encoder, treebank: sp.Treebank, rates: Rates) -> None:
    def load_train_score(probe: sp.DistanceProbe | sp.DepthProbe) -> None:
        train, dev = encoder.embed(treebank.train, LAYER), encoder.embed(treebank.dev, LAYER)
        probe.fit(train, treebank.train, dev=(dev, treebank.dev)).evaluate(dev, treebank.dev, "ptb")

    def plain(kind: str, epochs: int) -> None:
        matrix = twins.fit(kind, encoder.embed(treebank.train, LAYER), treebank.train, RANK, epochs)
        dev = encoder.embed(treebank.dev, LAYER)
        predicted = [twins.predict(kind, matrix, torch.from_numpy(v)).numpy() for v in dev]
        score = twins.distance_scores if kind == "distance" else twins.depth_scores
        score(predicted, treebank.dev, find_punctuation(treebank.dev, "ptb").masks)

    for probe in (sp.DistanceProbe(RANK, device="cpu"), sp.DepthProbe(RANK, device="cpu")):
        ours = statistics.median(seconds(partial(load_train_score, probe)) for _ in range(3))
        baseline = seconds(partial(plain, probe.kind, epochs=len(probe.history_)))
        report(f"{probe.kind.capitalize()} probe: load, train, score dev", ours, rates)
        remark = f"{baseline / ours:.1f} times ours"
        report(f"Plain {probe.kind} probe, as many epochs", baseline, rates, remark)


def time_extraction(sentences: sp.Corpus, rates: Rates) -> None:
    model, tokenizer = load_model(MODEL, device="cpu"), AutoTokenizer.from_pretrained(MODEL)
    pieces = sum(len(tokenizer(" ".join(s.words))["input_ids"]) for s in sentences)
    encoder = sp.load_encoder(MODEL, device="cpu")

    def extract(layers: range) -> float:
        with tempfile.TemporaryDirectory() as os.environ["SYNTAXPROBE_CACHE"]:
            return seconds(lambda: encoder.extract([sentences], layers))

    extract(range(2))  # Brings the kernels for these shapes into being, as a long run soon does.
    ours, early = extract(range(13)), extract(range(LAYER, LAYER + 1))
    plain = seconds(lambda: [twins.word_vectors(model, tokenizer, s.words) for s in sentences])
    achieved = pieces * FLOP_PER_PIECE / ours
    shares = " and ".join(f"{achieved / rate:.0%}" for rate in rates)
    work = f"Extract and store 13 layers: {len(sentences):,} sentences, {pieces:,} pieces"
    report(work, ours, rates, f"{shares} of the two rates")
    report(f"Layer {LAYER} alone", early, rates, f"{early / ours:.0%} of that time")
    report("Plain extraction, one sentence a call", plain, rates, f"{plain / ours:.1f} times ours")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    parser.add_argument("--cache", help="A new folder in which to keep the vectors afterwards")
    arguments = parser.parse_args()
    if arguments.cache and Path(arguments.cache).exists():
        parser.error("--cache must not exist yet, since the sweep is timed from a cold cache")
    os.environ["SYNTAXPROBE_QUIET"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SYNTAXPROBE_CACHE"] = arguments.cache or scratch
        treebank = sp.load_treebank(arguments.treebank)  # Downloads come before any timing.
        encoder = sp.load_encoder(MODEL, device="cpu")
        print_heading(rates := product_rates())
        sweep_time = time_sweep(arguments.treebank, f"{scratch}/out", rates)
        time_intervals(f"{scratch}/out", treebank, sweep_time, rates)
        time_probes(encoder, treebank, rates)
        time_extraction(treebank.train[::12], rates)


if __name__ == "__main__":
    main()
