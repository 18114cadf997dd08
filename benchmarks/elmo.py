"""Our ELMo beside AllenNLP's, with random weights at the sizes of the published 5.5B model.

    make allennlp && python -m benchmarks.elmo

Both compute all three layers on the CPU, with the same threads, after start-up and a warm-up.
AllenNLP gets batches sorted by length, and is credited with its best batch size.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import syntaxprobe as sp
from testkit.random_elmo import PUBLISHED_SIZES, write_random_elmo

BATCH_SIZES = (32, 64)
STATEFUL_SENTENCES = 20


def compare(
    title: str,
    sentences: list[list[str]],
    ours: Callable[[list[list[str]]], object],
    rivals: dict[str, Callable[[list[list[str]]], object]],
) -> None:
    words, rates, outputs = sum(map(len, sentences)), {}, {}
    print(f"\n{title}: {len(sentences)} sentences, {words:,} words of the sample treebank")
    for name, read in {"syntaxprobe": ours, **rivals}.items():
        read(sentences[:1])
        start = time.perf_counter()
        outputs[name] = read(sentences)
        rates[name] = words / (time.perf_counter() - start)
        print(f"  {name:<26}{rates[name]:>7,.0f} words/s", flush=True)
    ratio = rates["syntaxprobe"] / max(rates[name] for name in rivals)
    gap = max(np.abs(np.subtract(outputs["syntaxprobe"], outputs[name])).max() for name in rivals)
    print(f"  Ratio {ratio:.2f}; largest difference {gap:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sentences", type=int, default=200)
    sentences = [s.words for s in sp.load_treebank("sample").train[: parser.parse_args().sentences]]
    print(f"Threads: {torch.get_num_threads()}")
    with tempfile.TemporaryDirectory() as folder:
        write_random_elmo(folder, PUBLISHED_SIZES)
        theirs = sp.load_encoder(folder, backend="allennlp").model
        ours = sp.load_encoder(folder, device="cpu").model

        def in_batches(size: int, sentences: list[list[str]]) -> object:
            return theirs.ask({}, sentences=sentences, stateful=False, batch_size=size)["layers"]

        rivals = {f"AllenNLP, batches of {n}": partial(in_batches, n) for n in BATCH_SIZES}
        compare("Stateless", sentences, partial(ours.read_apart, depth=2), rivals)
        compare(
            "Stateful",
            sentences[:STATEFUL_SENTENCES],
            lambda given: ours.read_on({}, given)[0],
            {"AllenNLP": lambda given: theirs.read_on({}, given)[0]},
        )


if __name__ == "__main__":
    try:
        main()
    except sp.InputError as error:
        raise SystemExit(error) from error
