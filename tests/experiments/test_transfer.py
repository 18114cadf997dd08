"""A probe of one treebank is scored on another, which has no part in choosing its layer."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.experiments.setups import Setup
from syntaxprobe.experiments.transfer import plan_transfer
from syntaxprobe.probes.structural import StructuralProbe
from syntaxprobe.results.tables import SOURCE_DEV
from testkit.planted import Noise, Planted, plant_trees
from testkit.toy_encoder import ToyEncoder
from testkit.toy_treebank import toy_treebank

pytestmark = pytest.mark.slow

QUICK = {"schedule": "paper", "ranks": 4}


def test_transfer_scores_each_probe_on_each_treebank(cache, sample, monkeypatch):
    def run():
        return sp.transfer(encoder, banks, train_on=["each", "all", "others"], layers=1, **QUICK)

    encoder, banks = Planted(), [toy_treebank(), toy_treebank("play"), sample.subsample(10, 10)]
    found, names = run(), ["toy", "play", "sample"]
    matrix = found.transfer_matrix("dspr")
    assert list(matrix) == names and list(matrix.index) == [*names, "all", "others", "LINEAR"]
    assert found.table["low"].notna().all()

    def by_hand(sources, target):
        train, dev = ([s for bank in sources for s in bank.splits[x]] for x in ("train", "dev"))
        probe = sp.DistanceProbe(4, schedule="paper")
        probe.fit(encoder.embed(train, 1), train, dev=(encoder.embed(dev, 1), dev))
        return probe.evaluate(encoder.embed(target.test, 1), target.test)["dspr"]

    assert matrix.loc["toy", "sample"] == by_hand(banks[:1], banks[2])
    assert matrix.loc["others", "toy"] == by_hand(banks[1:], banks[0])
    assert matrix.loc["all", "play"] == by_hand(banks, banks[1])

    monkeypatch.delattr(StructuralProbe, "fit")
    monkeypatch.delattr(StructuralProbe, "score_sentences")
    assert run().table.equals(found.table)
    own = sp.sweep(encoder, banks[0], layers=1, probes="distance", **QUICK)
    assert (found + own).table.equals(found.table)
    foreign = found.select(corpus="toy", trained_on="sample")
    with pytest.warns(match="training data"):
        [difference] = sp.compare(own, foreign).query("metric == 'dspr'")["difference"]
    assert difference == matrix.loc["toy", "toy"] - matrix.loc["sample", "toy"]


@pytest.mark.parametrize(
    ("treebanks", "options", "message"),
    [
        ("sample", {}, "two treebanks or more"),
        (["sample", "sample"], {}, "the name sample is taken"),
        (["sample", toy_treebank()], {"train_on": "rest"}, "train_on must be one of .*sample, toy"),
    ],
)
def test_mistakes_in_transfer_are_refused(treebanks, options, message):
    with pytest.raises(sp.InputError, match=message):
        sp.transfer(Planted(), treebanks, **options)


def test_the_command_transfers(command, tiny_bert, tmp_path):
    rows = "1\tSwim\t_\tVB\tVB\t_\t0\troot\n2\t{}\t_\tRB\tRB\t_\t1\tadvmod\n\n"
    (tmp_path / "tiny.conllx").write_text("".join(map(rows.format, range(9))))
    flags = ["--treebank", "sample", "--transfer", tmp_path / "tiny.conllx", "--layers", "2"]
    flags += ["--probes", "distance", "--max-train", "10", "--schedule", "paper", "--ranks", "4"]
    done = command("probe", "--model", tiny_bert, *flags, "--out", tmp_path)
    assert done.returncode == 0 and "trained_on" in done.stdout
    matrix = pd.read_csv(tmp_path / "transfer-distance.csv", index_col=0)
    assert list(matrix.index) == ["sample", "tiny", "LINEAR"] and (matrix["tiny"] == 1).all()
    assert (tmp_path / "transfer-distance.png").read_bytes().startswith(b"\x89PNG")


class TwoLanguages:
    """Layer 0 holds the trees of `it` best, and layer 1 those of `fr`."""

    name, layers = "two", (0, 1)

    def embed(self, sentences, layer):
        rng = np.random.default_rng(0)
        noise = [0.4 * ((s.id == "fr") != layer) for s in sentences]
        planted = plant_trees(sentences, 0)
        return [own + rng.normal(0, size, own.shape) for own, size in zip(planted, noise)]


@pytest.fixture(scope="module")
def languages(sample):
    def language(name, start):
        parts = (part[start:30:2] for part in sample.splits.values())
        return sp.Treebank(*([replace(s, id=name) for s in part] for part in parts), name=name)

    return [language("it", 0), language("fr", 1)]


@pytest.fixture(scope="module")
def transferred(languages):
    return sp.transfer(TwoLanguages(), languages, train_on=["each", "others"], ranks=48)


def as_in_format_2(results):
    return sp.Results(
        replace(cell, values={s: v for s, v in cell.values.items() if s != SOURCE_DEV})
        for cell in results.select(trained_on=["it", "fr"]).cells
    )


@pytest.mark.parametrize("form", ["fresh", "saved", "table only", "format 2"])
def test_transfer_chooses_on_the_source(transferred, tmp_path, form):
    results = as_in_format_2(transferred) if form == "format 2" else transferred
    if form in ("saved", "table only"):
        results.save(tmp_path, table_only=form == "table only")
        results = sp.load_results(tmp_path)
    rows = results.table.query("metric == 'uuas' and trained_on == 'it'")
    uuas = rows.set_index(["corpus", "split", "layer"])["value"]
    assert (
        uuas["it", "dev", 0] > uuas["it", "dev", 1] and uuas["fr", "dev", 0] < uuas["fr", "dev", 1]
    )

    assert results.transfer_matrix().loc["it", "fr"] == uuas["fr", "test", 0]
    assert set(results.best().query("trained_on == 'it'")["layer"]) == {0}
    alone = results.select(corpus="fr", trained_on="it")
    assert set(alone.best()["layer"]) == {0} and alone.cell("distance").labels["layer"] == 0
    assert re.search(r"(?m) 0 +48 +\*", str(alone)) and "dev split of trained_on" in str(alone)


def test_the_others_choose_without_the_target(transferred):
    best = transferred.best().query("trained_on == 'others'")
    assert set(zip(best["corpus"], best["layer"])) == {("fr", 0), ("it", 1)}


def test_a_target_is_checked_against_what_the_sources_learn_from(languages):
    it, fr = languages
    options = {"layers": 0, "ranks": 2, "schedule": "paper"}
    with pytest.raises(sp.InputError, match=r"fr: 15 of 15 test .* train or dev split of it"):
        sp.transfer(Noise(), [it, replace(fr, test=it.train)], **options)
    with pytest.warns(match="fr: 4 of 19 test sentences .* are left out"):
        found = sp.transfer(Noise(), [it, replace(fr, test=fr.test + it.train[:4])], **options)
    assert found.table.equals(sp.transfer(Noise(), languages, **options).table)


def test_one_source_is_trained_and_no_other_train_split_is_read(cache):
    toy, play = toy_treebank().subsample(6, 4), toy_treebank("play")
    play = replace(play, train=[replace(s, words=["unread", *s.words[1:]]) for s in play.train])
    encoder, options = ToyEncoder(), {"layers": 1, "probes": "depth", **QUICK}
    found = sp.transfer(encoder, [play, toy], train_on=toy, **options)
    assert ("unread", 1) not in encoder.asked and len(list((cache / "cells").iterdir())) == 2
    each = sp.transfer(encoder, [play, toy], **options)
    assert {c.key for c in found.cells} == {c.key for c in each.select(trained_on="toy").cells}
    assert found.transfer_matrix().index.tolist() == ["toy", "LINEAR"]
    assert "play is scored by the probes that were trained on toy." in found.notes


def test_a_source_is_known_by_its_name_or_as_it_was_given(tmp_path):
    (file := tmp_path / "toy, copied.conllu").write_text(toy_treebank().train.to_conllu())
    for train_on in (file, str(file), "toy, copied", [sp.load_treebank(file)]):
        plan = plan_transfer(Noise(), [toy_treebank("play"), file], Setup(), train_on=train_on)
        assert [source.name for source, _ in plan.sources] == ["toy, copied"]


class Spelling:
    """Layer 0 tells a word's first letter, and layer 1 its second."""

    name, layers = "spelling", (0, 1)

    def embed(self, sentences, layer):
        return [np.eye(3)[["abc".index(word[layer]) for word in s.words]] for s in sentences]


def tagging(name, words, tags, **options):
    rows = [sp.TaggedSentence([f"{word}{name}{n}" for word in words], tags) for n in range(40)]
    return sp.ProbeTask("ner", sp.load_corpus(rows, name=name), **options)


def test_a_task_is_transferred_without_its_target():
    news = tagging("news", ["aa", "ba"], ["B-PER", "O"])
    # The second letter tells the tweets' tags apart, but nothing of the news'.
    tweets = tagging("tweets", ["aa", "bb", "ac"], ["B-PER", "O", "B-APP"])
    results = sp.transfer(Spelling(), [news, tweets], train_on=["each", "others"])
    best = results.best().query("corpus == 'tweets'").groupby("trained_on")["layer"].first()
    assert best.to_dict() == {"news": 0, "others": 0, "tweets": 1}
    assert results.transfer_matrix()["tweets"].to_dict() == {
        "news": 0.5,
        "tweets": 1,
        "others": 0.5,
    }
    assert "tweets: 4 of 12 test labels are not among the training labels of news" in " ".join(
        results.notes
    )

    with pytest.raises(sp.InputError, match="the metric is span_f1 on news and accuracy on tweets"):
        sp.transfer(Spelling(), [news, replace(tweets, metric="accuracy")])
    with pytest.raises(sp.InputError, match="or only tasks"):
        sp.transfer(Spelling(), [news, "sample"])


def test_a_strict_task_counts_as_seqeval_does(tmp_path):
    from seqeval.metrics import f1_score
    from seqeval.scheme import IOB2

    # The last word looks like the second, and so gets an I that nothing began.
    task = tagging("news", ["aa", "ba", "ba", "ca", "ba"], ["B-X", "I-X", "I-X", "O", "O"])
    sp.sweep(Spelling(), tasks=replace(task, strict="iob2"), layers=0).save(tmp_path)
    strict, lenient = sp.load_results(tmp_path), sp.sweep(Spelling(), tasks=task, layers=0)
    test = task.corpus.test
    gold, found = [s.tags for s in test], strict.probe("ner").predict(Spelling().embed(test, 0))
    wanted = f1_score(gold, found, mode="strict", scheme=IOB2), f1_score(gold, found)
    scores = [results.cell("ner").values["test"]["f1"] for results in (strict, lenient)]
    assert scores == pytest.approx(wanted) and scores[0] != scores[1]
    assert strict.probe("ner").strict == "iob2" and "F1 is strict" in str(strict)
    with pytest.raises(sp.InputError, match="is not of the scheme bmes"):
        replace(task, strict="bmes").load()
    with pytest.raises(sp.InputError, match="not for accuracy"):
        replace(task, metric="accuracy", strict="iob2")


def test_the_command_transfers_a_task_from_one_corpus(command, tiny_bert, tmp_path):
    news, tweets = (tmp_path / name for name in ("news.txt", "tweets.txt"))
    for file in (news, tweets):
        file.write_text("".join(f"{file.stem}{n}\t1\nleft\t0\n\n" for n in range(12)))
    flags = ["--tasks", f"ner={news}", "--transfer", tweets, "--train-on", news, "--strict", "iob2"]
    flags += ["--tag-names", "O,B-PER", "--layers", "1", "--out", tmp_path / "out"]
    done = command("probe", "--model", tiny_bert, *flags)
    assert done.returncode == 0 and "tweets: F1 is strict" in done.stdout
    matrix = pd.read_csv(tmp_path / "out" / "transfer-ner.csv", index_col=0)
    assert (list(matrix.index), list(matrix)) == (["news"], ["news", "tweets"])
