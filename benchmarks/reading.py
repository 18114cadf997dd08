"""Time the corpus readers and span F1 beside NLTK and seqeval, and watch a stream's memory."""

import time
import tracemalloc
from collections.abc import Callable

from nltk import Tree as NltkTree
from seqeval.metrics import f1_score

import syntaxprobe as sp
from benchmarks.common import local_copy
from syntaxprobe.corpora.datasets.wall_street_journal import load_conll2000, load_penn_trees
from syntaxprobe.corpora.datasets.wikitext import wikitext_files
from syntaxprobe.corpora.formats.bracketed import parse_brackets
from syntaxprobe.corpora.formats.running_text import stream_sentences


def report(name: str, work: Callable[[], object]) -> None:
    start = time.process_time()
    work()
    print(f"{name}: {time.process_time() - start:.2f} CPU seconds")


def main() -> None:
    wikitext = wikitext_files(local_copy("wikitext-2"))
    report("Stream WikiText-2 train", lambda: sum(map(len, stream_sentences(wikitext["train"]))))
    for split in ("dev", "train"):
        tracemalloc.start()
        words = sum(map(len, stream_sentences(wikitext[split])))
        print(f"Peak for {words:,} words: {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB")
        tracemalloc.stop()

    trees = [tree for split in load_penn_trees(local_copy("ptb-sample")).values() for tree in split]
    lines = list(map(str, trees))
    report(f"Parse {len(trees):,} trees", lambda: list(parse_brackets("\n".join(lines))))
    report("The same with NLTK", lambda: list(map(NltkTree.fromstring, lines)))
    report("Convert them to chunks", lambda: list(map(sp.tree_to_chunks, trees)))

    tags, span_f1 = [s.tags for s in load_conll2000(local_copy("conll2000"))["train"]], sp.span_f1
    report(f"Span F1 of {len(tags):,} sentences", lambda: span_f1(tags, tags))
    report("The same with seqeval", lambda: f1_score(tags, tags))


if __name__ == "__main__":
    main()
