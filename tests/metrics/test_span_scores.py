"""Span F1 against conlleval and the published baseline of CoNLL-2000."""

import gzip
import re
from collections import Counter, defaultdict

import pytest

import syntaxprobe as sp
from syntaxprobe.metrics.spans import span_counts


@pytest.mark.slow
def test_scores_are_those_that_conlleval_printed(shared):
    folder = shared / "data" / "conlleval-sample"
    gold, predicted = (
        [sentence.tags for sentence in sp.read_tagged(folder / "output.txt.gz", column)]
        for column in (2, 3)
    )
    assert round(100 * sp.span_f1(gold, predicted), 2) == 74.35
    counts = span_counts(gold, predicted)
    assert {name: (len(n), n.sum()) for name, n in counts.items()} == {
        "gold": (40, 459),
        "found": (40, 539),
        "matched": (40, 371),
    }
    printed = gzip.decompress((folder / "result.txt.gz").read_bytes()).decode().splitlines()
    rows = {line.split(":")[0].strip(): re.findall(r" (\d[\d.]*)", line) for line in printed[2:]}
    assert {
        label: [*(f"{100 * row[s]:.2f}" for s in ("precision", "recall", "f1")), f"{row.found:.0f}"]
        for label, row in sp.span_table(gold, predicted).iterrows()
    } == {**rows, "overall": ["68.83", "80.83", "74.35", "539"]}


@pytest.mark.slow
def test_the_most_frequent_tag_scores_as_the_shared_task_reports(shared):
    def pairs(split):
        path = shared / "data" / "conll2000" / f"{split}.txt.gz"
        blocks = gzip.decompress(path.read_bytes()).decode().strip().split("\n\n")
        return [(cells[1::3], cells[2::3]) for cells in map(str.split, blocks)]

    seen = defaultdict(Counter)
    for parts_of_speech, chunks in pairs("train"):
        for part_of_speech, chunk in zip(parts_of_speech, chunks):
            seen[part_of_speech][chunk] += 1
    best = {tag: counts.most_common(1)[0][0] for tag, counts in seen.items()}
    inputs, gold = zip(*pairs("test"))
    overall = sp.span_table(gold, [[best[tag] for tag in tags] for tags in inputs]).loc["overall"]
    assert [round(100 * score, 2) for score in overall.iloc[:3]] == [72.58, 82.14, 77.07]


def test_nothing_to_find_scores_zero():
    assert sp.span_f1([["O"]], [["O"]]) == sp.span_f1([], []) == 0
    assert sp.span_table([["O"]], [["O"]]).loc["overall"].tolist() == [0] * 6


@pytest.mark.parametrize(
    ("gold", "predicted", "cause"),
    [
        (["B-NP"], ["B-NP"], "a list of tags for each sentence"),
        ([["O"]], [], "1 gold sentences have 0 predictions"),
        ([["O"], ["O"]], [["O"], ["NN"]], "sentence 2: the tag 'NN' has an unknown prefix"),
        ([[0]], [[0]], "a tag is a string"),
    ],
)
def test_tags_that_cannot_be_scored_are_refused(gold, predicted, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.span_f1(gold, predicted)
