"""The quality of the defaults, on real models and treebanks. `make verify` runs these."""

import pandas as pd
import pytest

import syntaxprobe as sp
from testkit.over_bert import probes_over_bert, task_over_bert

pytestmark = pytest.mark.verify


def dev_means(results):
    table = results.table.query("split == 'dev' and model != 'LINEAR'")
    means = table.groupby("metric")["value"].mean().to_dict()
    print({metric: round(value, 4) for metric, value in means.items()})
    return means


def test_fast_schedule_on_bert(bert, ewt):
    means = dev_means(sp.sweep(bert, ewt, layers=7, seeds=range(3), punctuation="ptb"))
    floors = {"uuas": 0.795, "dspr": 0.811, "root_accuracy": 0.825, "nspr": 0.833}
    assert all(means[metric] >= floor for metric, floor in floors.items()), means


def test_paper_schedule_reaches_the_2019_scores(bert, ewt):
    means = dev_means(sp.sweep(bert, ewt, layers=7, schedule="paper", punctuation="ptb"))
    in_2019 = {"uuas": 0.7992, "dspr": 0.8145, "root_accuracy": 0.8306, "nspr": 0.8366}
    assert all(means[metric] >= score - 0.01 for metric, score in in_2019.items()), means


def test_fast_schedule_on_gpt2(ewt):
    results = sp.sweep("openai-community/gpt2", ewt, layers=6, probes="distance", punctuation="ptb")
    assert dev_means(results)["uuas"] >= 0.738


@pytest.mark.parametrize(
    ("model", "layer", "floor"),
    [
        ("answerdotai/ModernBERT-base", 16, 0.65),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", 12, 0.55),
        ("openai-community/gpt2", 6, 0.66),
        ("google-bert/bert-base-cased", 7, 0.735),
    ],
)
def test_layers_with_outlier_words(ewt, model, layer, floor):
    encoder, train, dev = sp.load_encoder(model), ewt.train[::6], ewt.dev[::4]
    held_out = encoder.embed(dev, layer), dev
    probe = sp.DistanceProbe().fit(encoder.embed(train, layer), train, held_out)
    print(model, uuas := probe.evaluate(*held_out)["uuas"])
    assert uuas >= floor


def test_labelled_trees_on_bert(bert, ewt):
    """The layers are those that `benchmarks/labelled.py` chooses on dev."""
    bert.extract(ewt.splits.values(), [7, 8])

    def las(probe, embed):
        probe.fit(embed(ewt.train), ewt.train, dev=(embed(ewt.dev), ewt.dev))
        scores = probe.evaluate(embed(ewt.test), ewt.test, punctuation="keep")
        print(probe.kind, {metric: round(value, 4) for metric, value in scores.items()})
        return scores["las"]

    def two_layers(corpus):
        return {"heads": bert.embed(corpus, 7), "relations": bert.embed(corpus, 8)}

    assert las(sp.DepProbe(), two_layers) >= 0.675
    assert las(sp.PolarProbe(), lambda corpus: bert.embed(corpus, 8)) >= 0.595


def test_the_size_of_the_vectors_does_not_matter(bert, ewt):
    def uuas(factor):
        train, dev = ([v * factor for v in bert.embed(c, 7)] for c in (ewt.train, ewt.dev))
        probe = sp.DistanceProbe().fit(train, ewt.train, dev=(dev, ewt.dev))
        return probe.evaluate(dev, ewt.dev, "ptb")["uuas"]

    scores = {factor: uuas(factor) for factor in (1, 100, 0.01)}
    print({factor: round(score, 4) for factor, score in scores.items()})
    assert max(scores.values()) - min(scores.values()) < 0.005


@pytest.mark.parametrize(
    ("treebank", "model"),
    [
        ("ud-french-sequoia", "bert-base-multilingual-cased"),
        ("ud-italian-twittiro", "bert-base-multilingual-cased"),
        ("ud-thai-tud", "bert-base-multilingual-cased"),
        ("ptb-sample/dependency_treebank.tar.gz", "bert-base-cased"),
    ],
)
def test_other_treebanks_need_no_flags(command, shared, tmp_path, treebank, model):
    flags = ["--model", f"google-bert/{model}", "--treebank", shared / "data" / treebank]
    done = command("probe", *flags, "--layers", 7, "--out", tmp_path)
    print(done.stdout.partition("Wrote")[0])
    table = pd.read_csv(tmp_path / "results.csv").query("split == 'test'")
    scores = table.pivot(index="metric", columns="model", values="value")
    assert (scores[f"google-bert/{model}"] > scores["LINEAR"]).all()


def test_linear_probes_on_bert(shared):
    best = probes_over_bert(shared / "data").best().query("split == 'test'")
    scores = best.set_index(["probe", "metric"])["value"]
    assert scores["ewt-pos", "accuracy"] >= 0.96 and scores["chunking", "f1"] >= 0.90


@pytest.mark.parametrize(
    ("task", "metric", "floor"),
    [("ner", "f1", 0.40), ("parsing", "f1", 0.85), ("sentiment", "accuracy", 0.49)],
)
def test_task_models_on_bert(shared, task, metric, floor):
    assert task_over_bert(task, shared / "data").values["test"][metric] >= floor
