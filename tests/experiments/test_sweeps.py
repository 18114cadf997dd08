"""Sweeps, their results, and the commands that run them."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.core.files import DATA_FOLDER
from syntaxprobe.encoders.huggingface.encoder import HuggingFaceEncoder
from syntaxprobe.probes.structural import StructuralProbe
from testkit.planted import plant_trees

pytestmark = pytest.mark.slow

QUICK = {"max_train": 20, "schedule": "paper"}


@pytest.fixture(scope="module")
def results(tiny_bert):
    return sp.sweep(tiny_bert, "sample", layers=[1, 3], ranks=[4, "full"], seeds=[0, 1], **QUICK)


@pytest.fixture
def calls(monkeypatch):
    """Lists each extraction's layers and each probe's fit."""
    made, run, fit = [], HuggingFaceEncoder._pooled_batches, StructuralProbe.fit
    monkeypatch.setattr(
        HuggingFaceEncoder, "_pooled_batches", lambda *a: made.append(a[2]) or run(*a)
    )
    monkeypatch.setattr(StructuralProbe, "fit", lambda *a, **k: made.append("fit") or fit(*a, **k))
    return made


def test_the_table_has_every_cell_and_linear(results, sample):
    table = results.table
    assert len(table) == 2 * 2 * (2 * 2 * 2 * 2 + 2)  # Splits, metrics, and cells with LINEAR's
    assert set(table["rank"].dropna()) == {4, 32}
    assert set(table["train_sentences"].dropna()) == {20}
    linear = table.query("model == 'LINEAR' and split == 'dev' and probe == 'depth'")
    assert dict(zip(linear.metric, linear.value)) == sp.LinearBaseline("depth").evaluate(sample.dev)


def test_a_cell_is_the_probe_that_one_would_fit_by_hand(results, tiny_bert, sample):
    encoder, treebank = sp.load_encoder(tiny_bert), sample.subsample(20)
    train, dev, test = (encoder.embed(corpus, 3) for corpus in treebank.splits.values())
    probe = sp.DistanceProbe(4, seed=1, schedule="paper").fit(
        train, treebank.train, dev=(dev, treebank.dev)
    )
    assert (results.probe("distance", layer=3, rank=4, seed=1).matrix_ == probe.matrix_).all()
    rows = results.table.query("layer == 3 and rank == 4 and seed == 1 and split == 'test'")
    scores = probe.evaluate(test, treebank.test)
    assert scores.items() <= dict(zip(rows.metric, rows.value)).items()
    by_sentence = results.sentence_scores("distance", 3, rank=4, seed=1)
    assert by_sentence.correct.sum() / by_sentence.total.sum() == scores["uuas"]
    assert list(by_sentence.length) == [len(sentence) for sentence in treebank.test]


def test_the_best_layer_is_chosen_on_dev(sample):
    """Layer 0 holds the trees in train and test, and layer 1 in train and dev."""
    sample = sample.subsample(60, 20)
    rng, arrays = np.random.default_rng(0), {}
    for split, corpus in sample.splits.items():
        arrays[split] = [np.stack([words, words]) for words in plant_trees(corpus, seed=0)]
        for stack in arrays[split] if split != "train" else []:
            rng.shuffle(stack[0 if split == "dev" else 1])
    found = sp.sweep(sp.from_vectors(arrays, sample), sample, ranks=48, probes="distance")
    assert set(found.best()["layer"]) == {1} and found.probe("distance").source_.layer == 1
    assert found.best().query("split == 'test' and metric == 'uuas'")["value"].item() < 0.3


def test_a_sweep_resumes(cache, tiny_bert, calls, monkeypatch):
    def run(layers):
        calls.clear()
        return sp.sweep(tiny_bert, "sample", layers=layers, ranks=4, **QUICK)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sp.DepthProbe, "fit", lambda *_, **__: signal_interrupt())
        run([1, 2])
    resumed = run([1, 2])
    assert calls == ["fit"] * 3
    assert run([1, 2]).table.equals(resumed.table) and not calls
    run("all")
    assert calls == [[0, 3]] * 3 + ["fit"] * 4

    for path in cache.glob("cells/*"):
        path.write_bytes(path.read_bytes()[:-5])
    assert run([1, 2]).table.equals(resumed.table) and calls == ["fit"] * 4


def signal_interrupt():
    raise KeyboardInterrupt


def test_changed_trees_or_vectors_are_not_served_old_cells(sample):
    class Noise:
        name, layers, seed = "noise", (0,), 0

        def embed(self, sentences, layer):
            rng = np.random.default_rng(self.seed)
            return [rng.normal(size=(len(sentence), 8)) for sentence in sentences]

    def matrix(treebank):
        found = sp.sweep(encoder, treebank, ranks=2, probes="depth", max_train=10, schedule="paper")
        return found.probe("depth").matrix_.tobytes()

    chains = [sp.Sentence(s.words, list(range(len(s)))) for s in sample.train]
    changed = sp.Treebank(chains, sample.dev, sample.test, name="sample", notes=sample.notes)
    encoder = Noise()
    seen = {matrix(sample), matrix(changed)}
    encoder.seed = 1
    assert len(seen | {matrix(sample)}) == 3


@pytest.mark.parametrize("table_only", [False, True])
def test_save_and_load(results, tmp_path, table_only):
    results.save(tmp_path / "run", table_only=table_only)
    loaded = sp.load_results(tmp_path / "run")
    assert loaded.table.equals(results.table) and loaded.notes == results.notes
    assert loaded.settings == json.loads(json.dumps(results.settings))
    np.testing.assert_allclose(pd.read_csv(tmp_path / "run/results.csv").value, results.table.value)
    if table_only:
        with pytest.raises(sp.InputError, match="saved without their probes"):
            loaded.probe("depth")
    else:
        assert (loaded.probe("depth").matrix_ == results.probe("depth").matrix_).all()
        assert loaded.sentence_scores("depth").equals(results.sentence_scores("depth"))


def test_the_record_says_how_to_repeat_the_run(results, sample):
    [record] = results.settings
    assert record["versions"]["syntaxprobe"] == sp.__version__
    assert record["corpus"]["dev"]["fingerprint"] == sample.dev.fingerprint()
    assert record["encoder"]["pooling"] == "mean" and len(record["encoder"]["weights"]) == 32
    assert "Trained on 20 of 350 training sentences." in str(results)


def test_joined_results_stay_apart(tiny_bert):
    def run(encoder=tiny_bert, **options):
        return sp.sweep(encoder, "sample", layers=1, ranks=4, **QUICK, **options)

    steps = run(tags={"step": 1}) + run(tags={"step": np.int64(2)}) + run(tags={"step": 1})
    assert steps.table.groupby("step", dropna=False).size().tolist() == [8, 8, 8]
    with pytest.raises(sp.InputError, match="choose one by step"):
        steps.probe("depth")

    poolings = run() + run(sp.load_encoder(tiny_bert, pooling="last"))
    assert poolings.probe("depth", pooling="last").source_.pooling == "last"
    assert len(sp.plot_layers(poolings).legends[0].texts) == 3
    with pytest.raises(sp.InputError, match="tell them apart"):
        run() + run(sp.load_encoder(tiny_bert, precision="float32"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": [1, 4]}, "has no layer 4"),
        ({"layers": []}, "layers is empty"),
        ({"ranks": [8, 0]}, "rank.* at least 1; got 0"),
        ({"seeds": [-1]}, "seed must be"),
        ({"probes": "label"}, "probes must be one of"),
        ({"max_train": 0}, "max_train"),
        ({"punctuation": "drop"}, "punctuation"),
        ({"tags": {"layer": 1}}, "a tag cannot be called"),
        ({"device": "abacus"}, "unknown device"),
    ],
)
def test_mistakes_are_refused_before_any_work(cache, tiny_bert, calls, options, message):
    with pytest.raises(sp.InputError, match=message):
        sp.sweep(tiny_bert, "sample", **options)
    assert not calls


def test_curves_show_the_mean_over_seeds(results):
    rows = results.table.query("split == 'test' and metric == 'dspr' and layer == 3")
    figure = sp.plot_ranks(results.select(layer=3), "dspr", split="test")
    curve = figure.axes[0].lines[-1]
    assert list(curve.get_xdata()) == [4, 32]
    np.testing.assert_allclose(curve.get_ydata(), rows.groupby("rank").value.mean())


def test_the_probe_command(command, tiny_bert, tmp_path):
    train, test = (DATA_FOLDER / "sample" / f"sample-{split}.conllu" for split in ("dev", "test"))
    flags = [
        "--train",
        train,
        "--test",
        test,
        "--layers",
        "1-2",
        "--ranks",
        "2,4",
        "--schedule",
        "paper",
    ]
    done = command("probe", "--model", tiny_bert, *flags, "--out", tmp_path)
    assert done.returncode == 0 and "LINEAR" in done.stdout and "has no dev split" in done.stdout
    table = pd.read_csv(tmp_path / "results.csv")
    assert set(table["splits"]) == {"seeded"} and set(table["layer"].dropna()) == {1, 2}
    dev = table.query("split == 'dev' and probe == 'distance' and layer > 0")
    scores = dev.pivot(index=["layer", "rank"], columns="metric", values="value")
    # So few edges can tie in UUAS, and DSpr then decides.
    best = max(scores.index, key=lambda row: tuple(scores.loc[row, ["uuas", "dspr"]]))
    probe = sp.load_probe(tmp_path / "best-distance.safetensors")
    assert (probe.source_.layer, probe.rank) == best
    assert (tmp_path / "layers.png").read_bytes().startswith(b"\x89PNG")
    assert len(sp.load_results(tmp_path).table) == len(table)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give either --treebank"),
        (["--treebank", "nowhere"], "nowhere: no such file or folder"),
        (["--treebank", "sample", "--layers", "9"], "has no layer 9"),
        (["--treebank", "sample", "--ranks", "many"], "--ranks takes numbers"),
        (["--treebank", "sample", "--out", __file__], "cannot create the folder"),
    ],
)
def test_bad_flags_print_one_line(command, tiny_bert, tmp_path, flags, message):
    done = command("probe", "--model", tiny_bert, "--out", tmp_path, *flags)
    assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1


def test_import_and_help_load_nothing_heavy(program):
    arguments = [sys.executable, "-X", "importtime", program, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "syntaxprobe.cli.main" in imported and "probe" in done.stdout
    assert not imported & {"torch", "numpy", "pandas", "transformers", "matplotlib"}


def test_full_rank_is_the_same_cell_as_the_width(tiny_bert):
    found = sp.sweep(tiny_bert, "sample", layers=1, ranks=[32, "full"], **QUICK)
    assert len(found.table.query("layer == 1")) == 2 * 2 * 2
