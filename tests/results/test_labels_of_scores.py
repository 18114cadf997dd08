"""A score is what its label says: the metric, its interval, and its cell in a spreadsheet."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from seqeval.metrics import f1_score

import syntaxprobe as sp
from syntaxprobe.encoders.baselines import PositionEncoder
from syntaxprobe.metrics.intervals import paired_test, sided_margins
from testkit.toy_tasks import Spelling, toy_tasks


@pytest.mark.slow
def test_span_tags_get_span_f1():
    corpus = toy_tasks()["spans"].corpus
    results = sp.sweep(Spelling(), tasks=sp.ProbeTask("ner", corpus), layers=1)
    assert set(results.table["metric"]) == {"f1", "precision", "recall"}
    predicted = results.probe("ner").predict(Spelling().embed(corpus.test, 1))
    [found] = results.best().query("split == 'test' and metric == 'f1'")["value"]
    assert found == pytest.approx(f1_score([s.tags for s in corpus.test], predicted))


@pytest.mark.parametrize(
    ("tags", "metric"),
    [
        (["I-PER", "O", "_"], "span_f1"),
        (["U-LOC", "B-PER", "L-PER"], "span_f1"),
        (["B", "I", "O"], "span_f1"),
        (["A", "B", "O"], "accuracy"),
        (["N-SG", "V-PAST", "O"], "accuracy"),
        (["-LRB-", "NN", "B-52"], "accuracy"),
        (["1", "2", "3"], "accuracy"),
        ([0.5, -3.0, None], "pearson"),
        (["0.5", "3", "_"], "pearson"),
    ],
)
def test_labels_decide_the_metric_unless_it_is_named(tags, metric):
    corpus = sp.Splits(*([sp.TaggedSentence([word, "b", "c"], tags)] for word in "xyz"))
    assert sp.ProbeTask("mine", corpus).options(corpus)["metric"] == metric
    assert sp.ProbeTask("mine", corpus, "accuracy").options(corpus)["metric"] == "accuracy"


@pytest.mark.slow
def test_the_command_gives_span_f1_too(command, tiny_bert, tmp_path):
    (tmp_path / "names.txt").write_text("".join(f"A{n} B-PER\nleft O\n\n" for n in range(12)))
    flags = [
        "--tasks",
        f"names={tmp_path / 'names.txt'}",
        "--layers",
        0,
        "--schedule",
        "paper",
        "--out",
        tmp_path / "out",
    ]
    done = command("probe", "--model", tiny_bert, *flags)
    assert done.returncode == 0 and "F1" in done.stdout and "Accuracy" not in done.stdout


def test_punctuation_alone_has_no_root():
    marks = sp.Sentence(["!"], [0], upos=["PUNCT"])
    missed = sp.Sentence(["We", "swim"], [2, 0], upos=["PRON", "VERB"])
    linear = sp.LinearBaseline("depth")
    assert np.isnan(linear.evaluate([marks, marks])["root_accuracy"])
    assert linear.evaluate([marks, missed])["root_accuracy"] == 0
    assert linear.evaluate([marks, missed], "keep")["root_accuracy"] == 0.5


@pytest.mark.parametrize("right", [0, 40])
def test_a_perfect_score_has_wilsons_interval(right):
    scores = {"correct": np.arange(40) < right, "total": np.ones(40)}
    below, above = sided_margins(["accuracy"], scores, np.arange(40))["accuracy"]
    wilson = stats.binomtest(right, 40).proportion_ci(method="wilson")
    assert (right / 40 - below, right / 40 + above) == pytest.approx(wilson, abs=1e-4)


@pytest.mark.parametrize("count", [3, 5, 8, 40])
def test_a_clean_sweep_of_a_few_sentences_is_no_certainty(count):
    right, wrong = ({"correct": np.full(count, n), "total": np.ones(count)} for n in (1, 0))
    found = paired_test("accuracy", [right], [wrong], np.arange(count))
    assert (found.p_value < 0.05) == (stats.binomtest(count, count).pvalue < 0.05)
    assert -1 <= found.low < found.difference == found.high == 1


def test_printed_intervals_are_the_tables_and_stay_inside_the_scale():
    def sentence(number, is_first_root, document):
        return sp.Sentence(
            [f"w{number}", "x"], [0, 1] if is_first_root else [2, 0], document=document
        )

    # One long document holds most of the roots that LINEAR finds.
    test = [sentence(n, n < 16 or n == 50, str(max(n - 19, 0))) for n in range(55)]
    train, dev = ([sentence(n, True, None) for n in range(k, k + 10)] for k in (100, 200))
    results = sp.sweep(PositionEncoder(), sp.Treebank(train, dev, test), probes="depth", ranks=2)
    rows = results.table.query("model == 'LINEAR' and metric == 'root_accuracy'")
    on_dev, on_test = rows.itertuples()
    assert 0 < on_test.low < on_test.value < on_test.high < 1
    assert on_dev.low < 0.8 and on_dev.value == on_dev.high == 1
    for row in (on_dev, on_test):
        assert f"{100 * row.value:.1f} [{100 * row.low:.1f}, {100 * row.high:.1f}]" in str(results)
    assert "[low, high]" in str(results)


def test_names_open_as_text_in_a_spreadsheet(treebank, tmp_path):
    named = sp.Treebank(*treebank.splits.values(), name="=1+1")
    tags = {"@who": "+cmd", "step": -3}
    sp.sweep(PositionEncoder(), named, probes="depth", ranks=2, tags=tags).save(tmp_path)
    *_, last = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    assert (last["corpus"], last["'@who"], last["step"]) == ("'=1+1", "'+cmd", "-3")
    assert set(sp.load_results(tmp_path).table["corpus"]) == {"=1+1"}


def test_one_module_writes_csv():
    sources = Path(sp.__file__).parent.rglob("*.py")
    writes = re.compile(r"\.to_csv\(|csv\.(writer|DictWriter)")
    assert [p.name for p in sources if writes.search(p.read_text("utf-8"))] == ["spreadsheets.py"]
