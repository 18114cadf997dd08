"""Whether chunks help a task, as `compare_chunks` and its command answer it."""

import statistics

import pytest
from seqeval.metrics import f1_score

import syntaxprobe as sp
from syntaxprobe.tasks.model import TaskModel
from testkit.toy_downstream import nouns, write_corpus

pytestmark = pytest.mark.slow


def test_the_question_is_answered_by_the_models_that_one_would_train(sample, monkeypatch):
    names = nouns(sample)
    options = {"preset": "tiny", "epochs": 2, "rate": 0.05, "batch_size": 8}
    effect = sp.compare_chunks("ner", names, seeds=[3, 4], **options)
    for column, chunks in (("without", False), ("with", True)):
        found = sp.train_model("ner", names, chunks=chunks, seed=4, **options).predict(names.test)
        by_seqeval = f1_score([s.tags for s in names.test], [s.tags for s in found])
        assert 0 < effect.table.loc[4, column] == pytest.approx(by_seqeval)
    differences = list(effect.table["with"] - effect.table["without"])
    summary = effect.summary
    assert summary["difference"] == pytest.approx(statistics.mean(differences))
    assert summary["sd"] == pytest.approx(statistics.stdev(differences))
    assert summary["low"] < summary["difference"] < summary["high"]

    monkeypatch.setattr(TaskModel, "fit", lambda *_, **__: pytest.fail("trained again"))
    assert sp.compare_chunks("ner", names, seeds=[3, 4], **options).table.equals(effect.table)
    assert "One seed" in repr(sp.compare_chunks("ner", names, seeds=3, **options))


def test_the_question_from_the_command_line(tmp_path, command):
    corpus, out = write_corpus(tmp_path / "corpus", "sentiment"), tmp_path / "out"
    flags = ["--corpus", corpus, "--preset", "tiny", "--seeds", "0-1", "--out", out]
    done = command("compare-chunks", "sentiment", *flags)
    assert done.returncode == 0 and "95% interval" in done.stdout
    models = set(sp.load_results(out).table["model"])
    assert models == {"MAJORITY", "no encoder", "no encoder + chunks"}
