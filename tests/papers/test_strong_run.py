"""The shipped run of Swayamdipta et al.'s experiments over RoBERTa-base and GPT-2."""

import statistics
from collections import defaultdict

import pytest

import syntaxprobe as sp

ROBERTA, GPT2 = "FacebookAI/roberta-base", "openai-community/gpt2"
METRICS = {"ner": "f1", "fine-ner": "f1", "parsing": "f1", "sentiment": "accuracy"}


@pytest.fixture(scope="module")
def paper():
    return sp.load_reproduction("shallow-syntax-strong")


@pytest.fixture(scope="module")
def scores(paper):
    """Each seed's test score, by corpus, number of training sentences and model."""
    found = defaultdict(list)
    for cell in [*paper.downstream.cells, *paper.scarce.cells]:
        if not cell.is_baseline:
            key = tuple(cell.labels[name] for name in ("corpus", "train_sentences", "model"))
            found[key].append(cell.values["test"][METRICS[cell.labels["probe"]]])
    return dict(found)


def test_every_task_model_has_three_seeds_and_beats_the_trivial_baseline(paper, scores):
    trivial = {
        cell.labels["corpus"]: cell.values["test"][METRICS[cell.labels["probe"]]]
        for cell in paper.downstream.cells
        if cell.is_baseline
    }
    assert len(scores) == 5 * 5 + 2 * 3 * 2
    for (corpus, _, _), own in scores.items():
        assert len(own) == 3 and min(own) > trivial[corpus]


def test_each_difference_is_that_of_two_means(paper, scores):
    rows = [row for row in paper.facts["differences"] if row["table"] in ("Table 2", "Scarce")]
    assert len(rows) == 15 + 6
    for row in rows:
        corpus = row["task"].split(", ")[1]
        model, other = (scores[corpus, row["sentences"], row[side]] for side in ("model", "other"))
        assert row["difference"] == pytest.approx(statistics.mean(model) - statistics.mean(other))
        assert row["low"] < row["difference"] < row["high"]


def test_the_chunker_scores_as_the_papers_and_has_seen_no_test_sentence(paper):
    assert paper.facts["chunker"]["scores"]["test_f1"] == pytest.approx(0.97, abs=0.005)
    overlap = paper.facts["overlap"]
    assert overlap["ptb-sample"]["all_trees"] and overlap["gum"]["test"] == 1464
    assert not any(counts["converted"] or counts["conll2000"] for counts in overlap.values())


def test_the_notebook_opens_with_the_runs_findings(paper):
    """Its prose is about the shipped run, so another run needs other prose."""
    rows = paper.facts["differences"]
    tasks = [row for row in rows if row["table"] == "Table 2"]
    assert len(rows) == 45 and min(row["p_holm"] for row in tasks) > 0.05
    ruled_out = {(row["model"], row["task"].split(", ")[1]) for row in tasks if row["high"] < 0.01}
    assert ruled_out == {
        *((f"{ROBERTA} + chunks", corpus) for corpus in ("crossner", "gum")),
        (f"{GPT2} + chunks", "crossner"),
        *(("msync", corpus) for corpus in ("crossner", "gum", "ptb-sample")),
    }


def test_a_saved_copy_opens_whole(paper, tmp_path):
    paper.save(tmp_path)
    again = sp.load_reproduction(tmp_path)
    assert again.facts == paper.facts and again.table("scarce").equals(paper.table("scarce"))
