"""Linear probes of tasks go through sweeps, results and the command line as structural ones do."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from seqeval.metrics import f1_score

import syntaxprobe as sp
from syntaxprobe.experiments.probe_tasks import PROBE_TASKS
from syntaxprobe.metrics.pooling import pool
from syntaxprobe.probes.labels import score_labels
from testkit.paths import STORED
from testkit.toy_tasks import Spelling, toy_tasks


@pytest.fixture(scope="module")
def tasks():
    return toy_tasks()


@pytest.fixture(scope="module")
def results(tasks):
    return sp.sweep(Spelling(), tasks=tasks.values())


def score(results, task, model, metric):
    rows = results.table.query("probe == @task and model == @model and metric == @metric")
    return rows.query("split == 'test'")["value"].iloc[-1]


def targets(sentences, predictions):
    pairs = [pair for s, p in zip(sentences, predictions) for pair in zip(s.tags, p)]
    return zip(*[pair for pair in pairs if pair[0] is not None])


@pytest.mark.slow
def test_each_task_has_its_own_metric(results, tasks):
    def predicted(name):
        test = tasks[name].load().test
        return test, results.probe(name, 1).predict(Spelling().embed(test, 1))

    assert list(results.best().groupby("probe")["layer"].first()) == [1] * 4
    gold, found = targets(*predicted("classes"))
    assert score(results, "classes", "spelling", "accuracy") == np.equal(gold, found).mean()
    test, found = predicted("spans")
    wanted = f1_score([s.tags for s in test], found)
    assert score(results, "spans", "spelling", "f1") == pytest.approx(wanted)
    pairs = Counter(zip(*targets(*predicted("rare"))))
    wanted = 2 * pairs["i", "i"] / (2 * pairs["i", "i"] + pairs["i", "c"] + pairs["c", "i"])
    assert score(results, "rare", "spelling", "f1") == pytest.approx(wanted)
    wanted = pearsonr(*targets(*predicted("numbers"))).statistic
    assert score(results, "numbers", "spelling", "pearson") == pytest.approx(wanted)


@pytest.mark.slow
def test_the_baselines_are_those_of_a_table_of_counts(results, tasks):
    def frames(name):
        corpus = tasks[name].load()
        rows = (
            [p for s in part for p in zip(s.words, s.tags)] for part in (corpus.train, corpus.test)
        )
        return (pd.DataFrame(own, columns=["word", "tag"]).dropna() for own in rows)

    train, test = frames("classes")
    wanted = (test["tag"] == train["tag"].mode()[0]).mean()
    assert score(results, "classes", "MAJORITY", "accuracy") == pytest.approx(wanted)
    train, test = frames("numbers")
    means = test["word"].map(train.groupby("word")["tag"].mean()).fillna(train["tag"].mean())
    assert score(results, "numbers", "PER-WORD", "pearson") == pytest.approx(
        test["tag"].corr(means)
    )
    assert np.isnan(score(results, "numbers", "MAJORITY", "pearson"))
    assert score(results, "rare", "MAJORITY", "f1") == 0
    share = (list(frames("rare"))[1]["tag"] == "i").mean()
    assert f"an F1 of {200 * share / (1 + share):.1f} on test" in str(results)


@pytest.mark.slow
def test_the_word_baseline_of_a_rare_label_takes_the_best_cut_on_dev(results, tasks):
    corpus = tasks["rare"].load()
    train, dev = (
        pd.DataFrame([p for s in part for p in zip(s.words, s.tags)]).set_index(0)[1] == "i"
        for part in (corpus.train, corpus.dev)
    )
    shares = train.groupby(level=0).mean()[dev.index].to_numpy()
    cuts = [2 * dev[shares >= x].sum() / (dev.sum() + (shares >= x).sum()) for x in set(shares)]
    assert results.cell("rare", model="PER-WORD").values["dev"]["f1"] == pytest.approx(max(cuts))


@pytest.mark.parametrize("constant", [0.1, 1 / 3, 1.7, -2e6, 1e-9])
def test_a_constant_has_no_correlation(constant):
    gold = np.random.default_rng(0).normal(size=(300, 7)).tolist()
    assert np.isnan(
        pool(["pearson"], score_labels(gold, [[constant] * 7] * 300, "pearson"))["pearson"]
    )


@pytest.mark.slow
def test_a_rare_label_is_found_though_it_is_never_the_likelier():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3, 3000, 1))
    labels = np.where(rng.random((3, 3000)) < 0.02 + 0.3 * (vectors[..., 0] > 1), "i", "c")
    train, dev, test = (([v], [own]) for v, own in zip(vectors, labels))
    probe = sp.LinearProbe("tags", metric="f1", positive="i").fit(*train, dev=dev)
    x, is_positive = vectors[1, :, 0], labels[1] == "i"
    cuts = [2 * is_positive[x >= cut].sum() / (is_positive.sum() + (x >= cut).sum()) for cut in x]
    assert probe.evaluate(*dev)["f1"] == pytest.approx(max(cuts))
    assert probe.evaluate(*test)["f1"] > 0.35  # The best cut, at 1, gives 0.45.


@pytest.mark.slow
def test_sentences_without_targets_never_reach_the_encoder(tasks, cache):
    sp.sweep(encoder := Spelling(), tasks=tasks["numbers"], layers=0)
    corpus = tasks["numbers"].corpus
    wanted = [s for part in corpus.splits.values() for s in part if set(s.tags) != {None}]
    assert set(map(tuple, encoder.seen)) == {tuple(s.words) for s in wanted} and len(wanted) < 160


@pytest.mark.slow
def test_tasks_print_compare_save_and_resume(results, tasks, tmp_path, monkeypatch):
    text = str(results)
    assert "spans probe on toy-spans" in text and "n/a" in text and "nan" not in text.lower()
    assert text.count("(layer 1)") == 4  # In the overview
    found = sp.compare(results, "PER-WORD").set_index(["probe", "metric"]).loc["spans", "f1"]
    gain = score(results, "spans", "spelling", "f1") - score(results, "spans", "PER-WORD", "f1")
    assert found["difference"] == pytest.approx(gain) and found["p_value"] < 0.01
    assert np.isnan(sp.compare(results.select(probe="numbers"), "MAJORITY")["p_value"]).all()
    results.save(tmp_path)
    loaded = sp.load_results(tmp_path)
    assert loaded.table.equals(results.table) and str(loaded) == text
    monkeypatch.delattr(sp.LinearProbe, "fit")
    renamed = [replace(task, title="Other") for task in tasks.values()]
    again = sp.sweep(Spelling(), tasks=renamed)
    assert again.table.equals(results.table) and again.settings[0]["task"]["title"] == "Other"


@pytest.mark.slow
def test_a_cell_depends_on_the_labels_and_the_metric(results, tasks):
    spans, corpus = tasks["spans"], tasks["spans"].corpus
    first = replace(corpus.train[0], tags=["B-X"] * len(corpus.train[0]))
    relabelled = replace(corpus, train=[first, *corpus.train[1:]])
    for task in (replace(spans, metric="accuracy"), replace(spans, corpus=relabelled)):
        other = sp.sweep(Spelling(), tasks=task, layers=1)
        assert not {cell.key for cell in other.cells} & {cell.key for cell in results.cells}


@pytest.mark.slow
def test_tasks_stand_beside_a_treebank_and_may_use_one(sample):
    few = sp.Treebank(sample.train[:20], sample.dev[:8], sample.test[:8], name="few")
    task = sp.ProbeTask("fine", few, target="xpos")
    found = sp.sweep(
        [Spelling(), Spelling("twin")], few, tasks=task, probes="xpos", layers=1, schedule="paper"
    )
    assert set(found.table.query("probe == 'xpos'")["model"]) == {"spelling", "twin"}
    assert found.cell("fine", model="twin").values == found.cell("xpos", model="twin").values


@pytest.mark.slow
def test_controls_apply_to_classes_and_not_to_numbers(tasks):
    options = {
        "layers": 1,
        "controls": ["task", "conditional", "position"],
        "max_train": 30,
        "schedule": "paper",
    }
    with pytest.warns(sp.SyntaxprobeWarning, match="numbers predicts numbers"):
        found = sp.sweep(Spelling(), tasks=[tasks["rare"], tasks["numbers"]], **options)
    held = found.table.groupby("probe")["control"].agg(set)
    assert held["numbers"] == {"none", "position"} == held["rare"] - {"task", "conditional"}
    real = found.sentence_scores("rare").sum()
    control = score(found, "rare", "spelling", "control_accuracy")
    wanted = real["correct"] / real["total"] - control
    assert score(found, "rare", "spelling", "selectivity") == pytest.approx(wanted)
    with pytest.raises(sp.InputError, match="mdl needs a probe that classifies"):
        sp.sweep(Spelling(), tasks=tasks["numbers"], controls="mdl")


@pytest.mark.slow
def test_a_code_length_is_of_the_tags_whatever_their_metric(tasks):
    both = [tasks["spans"], replace(tasks["spans"], name="single", metric="accuracy")]
    found = sp.sweep(
        Spelling(), tasks=both, layers=1, controls="mdl", max_train=4, schedule="paper"
    )
    spans, single = found.table.query("metric == 'code_length'")["value"]
    assert spans == single > 0


def test_mistakes_are_refused_before_the_encoder_runs(tasks):
    encoder, classes = Spelling(), tasks["classes"]
    for options, message in [
        ({}, "give a treebank"),
        ({"tasks": classes, "probes": "upos"}, "give a treebank"),
        ({"treebank": classes.corpus}, "toy-classes is no treebank"),
        ({"probes": "ner"}, "ner is a task"),
        ({"tasks": "nerd"}, "there is no task 'nerd'"),
        ({"tasks": [classes.corpus]}, "a task is a name or a `ProbeTask`"),
        ({"tasks": [classes, replace(classes, title="Again")]}, "two tasks are called classes"),
        ({"tasks": replace(classes, metric="span_f1")}, "task classes: toy-classes, train: sen"),
        ({"tasks": replace(classes, metric="pearson")}, "is not a finite number"),
        ({"tasks": replace(tasks["numbers"], metric="accuracy")}, "need metric='pearson'"),
        ({"tasks": "ner=conll2003"}, "the task ner: .*conll2003"),
    ]:
        with pytest.raises(sp.InputError, match=message):
            sp.sweep(encoder, **options)
    assert not encoder.seen
    for name in ("upos", "all", "a/b", "it's", ""):
        with pytest.raises(sp.InputError, match="name"):
            sp.ProbeTask(name, classes.corpus)


@pytest.mark.slow
def test_the_command_takes_a_task_from_files(command, tasks, tiny_bert, tmp_path):
    flags = [
        "probe",
        "--model",
        tiny_bert,
        "--layers",
        1,
        "--schedule",
        "paper",
        "--out",
        tmp_path / "out",
    ]
    files = []
    for split, sentences in tasks["numbers"].corpus.splits.items():
        rows = (zip(s.words, s.tags) for s in sentences)
        lines = ("".join(f"{w}\t{'_' if t is None else t}\tx\n" for w, t in r) for r in rows)
        (tmp_path / f"{split}.tsv").write_text("\n".join(lines))
        files += [f"--{split}", tmp_path / f"{split}.tsv"]
    done = command(*flags, "--tasks", "mine", *files, "--metric", "pearson", "--column", 1)
    assert done.returncode == 0 and "PER-WORD" in done.stdout, done.stderr
    assert sp.load_probe(tmp_path / "out" / "best-mine.safetensors").metric == "pearson"
    assert "Pearson r" in (tmp_path / "out" / "report.html").read_text()
    for wrong, message in [
        (["--tasks", "ner,ccg", *files], "--train is for one task"),
        (["--tasks", "ner", "--metric", "accuracy"], "--metric is for one task"),
        (["--treebank", "sample", "--column", 1], "--column needs --tasks"),
    ]:
        done = command(*flags, *wrong)
        assert done.returncode == 2 and message in done.stderr


def test_stored_results_of_tasks_open():
    folder = STORED / "results-2-tasks"
    results, written = sp.load_results(folder), pd.read_csv(folder / "results.csv")
    assert list(results.table["value"]) == pytest.approx(list(written["value"]), nan_ok=True)
    assert results.cell("rare").record["task"]["positive"] == "i"
    test = toy_tasks()["rare"].load().test
    found = results.probe("rare").evaluate(Spelling().embed(test, 1), test)
    assert found == pytest.approx(results.cell("rare").values["test"])


@pytest.mark.verify
def test_the_ten_run_and_beat_the_majority(shared):
    options = {"data": shared / "data", "layers": 1, "max_train": 3500}
    results = sp.sweep("elmo-transformer:small", tasks="all", **options)
    found = sp.compare(results, "MAJORITY", split="dev").groupby("probe").head(1)
    print("", found.to_string(), sep="\n")
    assert list(found["probe"]) == list(PROBE_TASKS) and (found["a"] > 0.15).all()
    assert (found.query("probe != 'factuality'")["low"] > 0).all()
