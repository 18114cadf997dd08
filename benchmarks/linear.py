"""The linear probe's fast schedule beside the published one, and its controls, on EWT's test set.

    python -m benchmarks.linear [TREEBANK]

TREEBANK is UD English EWT: ../shared/data/ud-english-ewt if that exists, and otherwise ud:en_ewt.
Times are CPU seconds on one thread, to read a cached layer, train and score.
"""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

import syntaxprobe as sp
from benchmarks.common import BERT, GPT2, add_treebank
from syntaxprobe.metrics.pooling import REPORTED, pool
from syntaxprobe.probes.baselines import LookupBaseline
from syntaxprobe.probes.controls import conditional_scores, control_labels, online_code

LAYER = 7

Column = Callable[[sp.Sentence], Sequence[str]]


def upos(sentence: sp.Sentence) -> Sequence[str]:
    return sentence.upos or []


def xpos_and_relation(sentence: sp.Sentence) -> Sequence[str]:
    """A stand-in for supertags, with hundreds of classes."""
    return [" ".join(pair) for pair in zip(sentence.xpos or [], sentence.relations or [])]


def compare_schedules(
    task: str, encoder: Any, layer: int, corpora: Sequence[sp.Corpus], column: Column
) -> None:
    encoder.extract(corpora, [layer])
    cells = []
    for schedule in ("fast", "paper"):
        start = time.process_time()
        train, dev, test = ((encoder.embed(c, layer), list(map(column, c))) for c in corpora)
        probe = sp.LinearProbe("tags", schedule=schedule, device="cpu").fit(*train, dev)
        accuracy, bits = probe.evaluate(*test).values()
        cells.append(f"{100 * accuracy:.2f} | {bits:.3f} | {time.process_time() - start:.1f}")
    size = f"{sum(map(len, corpora[0])):,} | {len(probe.labels_)}"
    print(f"| {task} | {size} | {' | '.join(cells)} |", flush=True)


def run_controls(encoder: Any, treebank: sp.Treebank) -> None:
    splits, probe = treebank.splits, sp.LinearProbe("upos", device="cpu")
    vectors = {split: encoder.embed(corpus, LAYER) for split, corpus in splits.items()}
    words = {split: encoder.context_free(corpus) for split, corpus in splits.items()}

    def accuracy(labels: Any) -> float:
        probe.fit(vectors["train"], labels["train"], (vectors["dev"], labels["dev"]))
        return probe.evaluate(vectors["test"], labels["test"])["accuracy"]

    figures = {
        f"{by} baseline": LookupBaseline(by).fit(treebank.train).evaluate(treebank.test)["accuracy"]
        for by in ("majority", "word")
    }
    figures["control task"] = accuracy(control_labels(probe, splits))
    figures["selectivity"] = accuracy(splits) - figures["control task"]
    code = online_code(probe, vectors["train"], treebank.train, (vectors["dev"], treebank.dev))
    figures |= pool(REPORTED["mdl"], code)
    figures |= pool(
        REPORTED["conditional"], conditional_scores(probe, vectors, words, splits)["test"]
    )
    print(f"\n| UPOS from layer {LAYER} of BERT-base | |\n|---|--:|")
    print("\n".join(f"| {name} | {value:,.4f} |" for name, value in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    treebank = sp.load_treebank(parser.parse_args().treebank)
    os.environ["SYNTAXPROBE_QUIET"] = "1"
    bert, gpt2 = sp.load_encoder(BERT), sp.load_encoder(GPT2)
    torch.set_num_threads(1)
    sp.LinearProbe("tags", epochs=1).fit([[[0.0]]], [["a"]])  # PyTorch loads its optimisers.

    print("| Task | Labels | Classes | Fast: % | bits | s | Published: % | bits | s |")
    print("|---" + "|--:" * 8 + "|")
    for task, stride, column in [
        (f"UPOS, BERT-base layer {LAYER}", 1, upos),
        ("The same, from 1% of the sentences", 100, upos),
        ("XPOS with relation, from 12.5%", 8, xpos_and_relation),
    ]:
        corpora = [treebank.train[::stride], treebank.dev, treebank.test]
        compare_schedules(task, bert, LAYER, corpora, column)
    eighths = [corpus[::8] for corpus in treebank.splits.values()]
    gpt2.extract(eighths, [6, 12])
    for layer in (6, 12):
        compare_schedules(
            f"UPOS, GPT-2 layer {layer}, 12.5% of each split", gpt2, layer, eighths, upos
        )
    run_controls(bert, treebank)


if __name__ == "__main__":
    main()
