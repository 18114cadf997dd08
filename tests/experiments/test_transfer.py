"""A probe of one treebank is scored on another, which has no part in choosing its layer."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.probes.structural import StructuralProbe
from syntaxprobe.results.tables import SOURCE_DEV
from testkit.planted import Noise, Planted, plant_trees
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
        (["sample", "sample"], {"train_on": "rest"}, "train_on must be one of"),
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
