"""Sweeps with intervals, controls and every kind of probe; and comparisons among them."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import syntaxprobe as sp
from syntaxprobe.encoders.baselines import with_random_weights
from syntaxprobe.experiments import running
from syntaxprobe.probes.structural import StructuralProbe
from syntaxprobe.results.recorded import find_encoder
from testkit.planted import Planted
from testkit.toy_treebank import toy_treebank

pytestmark = pytest.mark.slow

QUICK = {"schedule": "paper", "ranks": 4}
ALL_CONTROLS = ["random", "position", "task", "mdl", "conditional"]


@pytest.fixture(scope="module")
def treebank(sample):
    """Only nouns, verbs and the rest, so that two dimensions tell them apart."""

    def coarse(sentence):
        tags = [tag if tag in ("NOUN", "VERB") else "X" for tag in sentence.upos]
        return replace(sentence, upos=tags)

    splits = (sample.train[:60], sample.dev[:30], sample.test[:40])
    return sp.Treebank(*(map(coarse, split) for split in splits), name="coarse")


@pytest.fixture(scope="module")
def results(treebank):
    run = partial(sp.sweep, Planted(), treebank, probes=["distance", "upos"], ranks=48)
    return run(layers=0) + run(layers=1, controls=ALL_CONTROLS)


@pytest.fixture(scope="module")
def seeded():
    return sp.sweep(Planted(), toy_treebank(), probes="distance", seeds=[0, 1, 2], **QUICK)


def row(results, query):
    [found] = results.table.query(query).itertuples()
    return found


@pytest.mark.parametrize("other", ["LINEAR", "position", "random"])
def test_planted_trees_beat_the_controls(results, other):
    found = sp.compare(results, other).set_index("metric")
    assert found.loc["uuas", "low"] > 0.2 and found.loc["uuas", "p_value"] < 0.001
    assert set(found["layer_a"]) == {1} and ("accuracy" in found.index) == (other != "LINEAR")


def test_noise_does_not_beat_other_noise(results):
    found = sp.compare(results.select(layer=0, probe="distance"), results.select(control="random"))
    assert list(found["p_value"] > 0.05) == [True, True]


def test_planted_tags_pass_the_controls_for_classifiers(results):
    def at(layer, metric, split="test"):
        where = f"layer == {layer} and split == '{split}' and control != 'random'"
        return row(results, f"metric == '{metric}' and {where}")

    selectivity = at(1, "selectivity")
    assert selectivity.value == pytest.approx(
        at(1, "accuracy").value - at(1, "control_accuracy").value
    )
    assert selectivity.low > 0.2 and at(1, "conditional_bits").low > 0.8
    sent = results.sentence_scores("upos", control="mdl", split="train").sum()
    length, uniform = at(1, "code_length", "train"), sent["total"] * np.log2(3)
    assert length.value == pytest.approx(sent["bits"]) and length.high < uniform / 2
    assert at(1, "compression", "train").value == pytest.approx(uniform / length.value)


def test_a_control_is_never_taken_for_the_model(results):
    """Not even one that scores higher, or that has a name of the user's own."""
    swap = {"none": "rival", "random": "none"}
    cells = [
        c if c.is_baseline else replace(c, labels=c.labels | {"control": swap.get(c.control, "x")})
        for c in results.select(probe="distance").cells
    ]
    swapped = sp.Results(cells)
    assert set(swapped.best()["control"]) == {"none"} and swapped.best()["value"].max() < 0.5
    assert swapped.probe("distance", layer=1).source_.encoder == "planted (random weights)"
    assert swapped.probe("distance", control="rival").source_.encoder == "planted"
    assert (sp.compare(swapped, "rival")["high"] < 0).all() and "rival" in str(swapped)
    with pytest.raises(sp.InputError, match="no trained probe has"):
        swapped.select(layer=0)
    assert set(results.select(control="none").table["model"]) == {"LINEAR", "planted"}
    assert [record["encoder"]["name"] for record in results.settings] == ["planted"]
    assert len(results.table.query("model == 'POSITION' and metric == 'uuas'")) == 2


def test_printed_tables_fit_and_show_every_interval(results):
    named = (
        c
        if c.is_baseline
        else replace(c, labels=c.labels | {"model": "google-bert/bert-base-cased"})
        for c in results.cells
    )
    text = str(sp.Results(named))
    assert max(map(len, text.splitlines())) <= 100
    for shown in (text, results._repr_html_()):
        assert len(re.findall(r"\d (±|\[-?\d)", shown)) == len(results.table)
    assert "30 dev, 40 test" in text


@pytest.mark.parametrize("table_only", [False, True])
def test_intervals_and_controls_are_saved(results, tmp_path, table_only):
    results.save(tmp_path, table_only=table_only)
    loaded = sp.load_results(tmp_path)
    assert loaded.table.equals(results.table) and str(loaded) == str(results)
    assert pd.read_csv(tmp_path / "results.csv")[["low", "high"]].notna().all(axis=None)
    if table_only:
        with pytest.raises(sp.InputError, match="saved without their sentences' scores"):
            sp.compare(loaded, "random")
    else:
        assert sp.compare(loaded, "random").equals(sp.compare(results, "random"))


def test_the_interval_of_several_seeds_is_that_of_their_mean(seeded):
    query = "layer == 1 and metric == 'dspr' and split == 'test'"
    rows, alone = seeded.table.query(query), [row(seeded.select(seed=s), query) for s in range(3)]
    between = stats.t.ppf(0.975, 2) * stats.sem(rows["value"])
    margin = np.sqrt(np.mean([(one.value - one.low) ** 2 for one in alone]) + between**2)
    assert between > 0 and list(rows["low"]) == pytest.approx([rows["value"].mean() - margin] * 3)
    found = sp.compare(seeded.select(layer=1), seeded.select(layer=0)).set_index("metric")
    assert found.loc["dspr", "a"] == pytest.approx(rows["value"].mean())
    assert "12 test documents" in str(seeded) and "seeds' spread" in str(seeded)


def test_comparisons_that_cannot_be_paired_are_refused(seeded, results):
    kept = sp.sweep(Planted(), toy_treebank(), layers=1, punctuation="keep", **QUICK)
    for a, b, message in [
        (seeded, results, "different sentences"),
        (seeded, kept, "different punctuation"),
        (seeded + kept, seeded, "choose one by punctuation"),
        (kept.select(probe="depth"), kept.select(probe="distance"), "no metric in common"),
        (seeded, "random", "have no 'random' to compare with; they have LINEAR"),
        (seeded.table, seeded, "takes two results"),
    ]:
        with pytest.raises(sp.InputError, match=message):
            sp.compare(a, b)


@pytest.fixture(scope="module")
def labelled():
    probes = ["distance", "depprobe", "polar", "relation"]
    return sp.sweep(Planted(), toy_treebank(), layers=1, probes=probes, **QUICK)


@pytest.mark.parametrize("kind", ["depprobe", "polar", "relation"])
def test_every_kind_is_stored_and_earns_its_scores(labelled, kind, tmp_path):
    test = toy_treebank().test
    labelled.save(tmp_path)
    sp.load_results(tmp_path).probe(kind).save(tmp_path / "probe")
    found = sp.load_probe(tmp_path / "probe", kind).evaluate(Planted().embed(test, 1), test)
    rows = labelled.best().query("probe == @kind and split == 'test'")
    assert found == pytest.approx(dict(zip(rows["metric"], rows["value"])))


def test_two_kinds_are_compared_on_what_they_share(labelled):
    found = sp.compare(labelled.select(probe="depprobe"), labelled.select(probe="distance"))
    assert found[["metric", "difference", "p_value"]].to_numpy().tolist() == [["uuas", 0, 1]]
    # A chain finds the first two heads where the first word is the root, and the third otherwise.
    uas = row(
        labelled, "model == 'LINEAR' and probe == 'polar' and metric == 'uas' and split == 'dev'"
    )
    assert uas.value == (12 * 2 + 12 * 1) / (24 * 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"controls": "shuffle"}, "controls must be one of"),
        ({"controls": ["task"]}, "needs a probe that classifies"),
        ({"probes": "xpos"}, "toy, train: no word"),
        ({"controls": "random"}, "cannot be given random weights"),
        ({"controls": "conditional", "probes": "upos"}, "has no layer 0"),
    ],
)
def test_controls_that_cannot_run_are_refused_before_any_work(cache, options, message):
    toy = toy_treebank()
    arrays = {split: Planted().embed(corpus, 1) for split, corpus in toy.splits.items()}
    with pytest.raises(sp.InputError, match=message):
        sp.sweep(sp.from_vectors(arrays, toy, first_layer=1), toy, **options)
    assert not list(cache.glob("cells/*"))


def test_the_command_runs_controls_and_resumes(command, tiny_bert, tmp_path, monkeypatch):
    flags = ["--model", tiny_bert, "--treebank", "sample", "--layers", "2", "--ranks", "4"]
    flags += ["--probes", "distance,upos", "--controls", "random,position", "--controls", "task"]
    flags += ["--text", "original", "--max-train", "10", "--schedule", "paper", "--out", tmp_path]
    first = command("probe", *flags)
    assert first.returncode == 0 and "Selectivity" in first.stdout and "POSITION" in first.stdout
    best = sp.load_probe(tmp_path / "best-upos.safetensors")
    assert best.source_.encoder == "tiny-bert (original text)"

    loaded, encoder = sp.load_results(tmp_path), sp.load_encoder(tiny_bert, text="original")
    twin = find_encoder(loaded.cell("distance", control="random"), tiny_bert)
    assert twin.identity == with_random_weights(encoder).identity

    reads, read = [], running.finished_cell
    monkeypatch.setattr(running, "finished_cell", lambda key: reads.append(key) or read(key))
    monkeypatch.delattr(StructuralProbe, "fit")
    options = {"probes": ["distance", "upos"], "controls": ["random", "position", "task"]}
    again = sp.sweep(encoder, "sample", layers=2, max_train=10, **options, **QUICK)
    assert again.table.equals(loaded.table) and len(reads) == len(set(reads)) == 7


def test_parse_takes_the_model_and_not_its_controls(tiny_bert):
    options = {"layers": 1, "controls": ["position", "random"], **QUICK}
    found = sp.sweep(encoder := sp.load_encoder(tiny_bert), toy_treebank(), **options)
    probes = [found.probe("distance"), found.probe("depth")]
    ours, wanted = (
        sp.parse("We swim.", probes=given, encoder=encoder) for given in (found, probes)
    )
    assert (ours.distances == wanted.distances).all()


def test_another_text_of_the_same_words_is_another_cell(tiny_bert):
    def key(space):
        splits = toy_treebank().splits.values()
        texts = ([replace(s, text=space.join(s.words)) for s in split[:4]] for split in splits)
        return (
            sp.sweep(
                encoder, sp.Treebank(*texts, keep_overlap=True), layers=0, probes="depth", **QUICK
            )
            .cells[1]
            .key
        )

    encoder = sp.load_encoder(tiny_bert, text="original")
    assert key(" ") != key("")


@pytest.mark.verify
def test_position_alone_matches_a_lookup_of_depths_on_ewt(ewt):
    """A lookup of the mean depth by position and length has NSpr 0.49."""
    found = sp.sweep(
        sp.from_vectors([np.ones((len(s), 1)) for s in ewt.train + ewt.dev + ewt.test], ewt),
        ewt,
        probes="depth",
        controls="position",
    )
    nspr = row(found, "model == 'POSITION' and metric == 'nspr' and split == 'test'")
    print(f"\nNSpr of POSITION: {nspr.value:.3f} ({nspr.low:.3f} to {nspr.high:.3f})")
    assert nspr.value > 0.48
