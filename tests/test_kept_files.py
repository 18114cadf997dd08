"""We delete or overwrite only what we wrote, and never one run with another."""

import errno
import fcntl
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import syntaxprobe as sp
from syntaxprobe.core.files import DATA_FOLDER, write_file
from syntaxprobe.experiments import clients, probe_corpora, probing
from syntaxprobe.probes.structural import StructuralProbe
from syntaxprobe.viz import outputs
from testkit.faults import Forked, at_moment, kill, watch
from testkit.paths import STORED
from testkit.plain_2019 import write_config, write_hdf5
from testkit.toy_encoder import CORPUS, ToyEncoder
from testkit.toy_treebank import toy_treebank

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
SAMPLE = DATA_FOLDER / "sample" / "sample-dev.conllu"
TREE = "( (S (NP (DT The) (NN {})) (VP (VBD swam))) )"


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def toy_sweep(layers=1, name="toy", **options):
    options = {"probes": "depth", "ranks": 2, "schedule": "paper"} | options
    return sp.sweep(ToyEncoder(name), toy_treebank(), layers=layers, **options)


def layers_in(folder):
    return sorted(set(sp.load_results(folder).table["layer"].dropna()))


# The cache

THEIRS = [
    *("texts/novel.txt", "downloads/thesis.pdf", "vectors/glove/glove.txt", "cells/mine.csv"),
    *("vectors/elmo/train.h5", "vectors/elmo/about.json", "downloads/scan-20240101.pdf", ".lock"),
    *(f"parcels/{'a' * 32}", f"cells/{'a' * 32}.safetensors", f"vectors/{'a' * 32}/train.h5"),
]


def test_clearing_and_eviction_leave_other_peoples_files(cache, command, monkeypatch):
    for name in THEIRS:
        write_file(cache / name, name)
        os.utime(cache / name, (0, 0))
    before = contents(cache)
    assert command("cache").stdout.startswith("0 B")
    toy_sweep()
    monkeypatch.setenv("SYNTAXPROBE_CACHE_GB", "0.00062")  # One layer
    for layer in (0, 1):
        ToyEncoder().embed(CORPUS, layer)
    assert list(cache.glob("vectors/*/*.1.*.h5")) and not list(cache.glob("vectors/*/*.0.*.h5"))
    assert command("cache", "clear").returncode == 0
    assert contents(cache) == before


@pytest.mark.parametrize("place", [".", "cells", "vectors/run", "downloads"])
def test_results_in_the_cache_folder_outlive_it(cache, command, place):
    toy_sweep(layers=0)
    (results := toy_sweep()).save(cache / place)
    saved = len(results.cells)
    command("cache", "clear")
    loaded = sp.load_results(cache / place)
    assert (loaded.probe("depth").matrix_ == results.probe("depth").matrix_).all()
    assert len(list(cache.rglob("*.safetensors"))) == saved


def test_a_cache_of_the_first_release_is_cleared_whole(cache, command):
    for part in ("cache-1", "stream-1", "cells-1", "texts-1"):
        shutil.copytree(STORED / part, cache, dirs_exist_ok=True)
    for name in ("UD_English-EWT-r2.16.tar.gz", "wnut17-731820e1.wnut17train.conll"):
        write_file(cache / "downloads" / name, "downloaded")
    write_file(cache / "downloads/elmo_2x1024_128_2048cnn_1xhighway_options.json", "{}")
    (next(cache.glob("vectors/*")) / f".{'b' * 32}.lock").touch()
    assert command("cache", "clear").returncode == 0
    assert not list(cache.iterdir())


@pytest.mark.parametrize("job", [toy_sweep, lambda: ToyEncoder().embed(CORPUS[:1], 0)])
def test_a_file_system_without_locks_is_named(cache, monkeypatch, job):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(sp.InputError, match=f"cannot lock the folder {cache}"):
        job()


# Results


@pytest.mark.parametrize("name", ["results.json", "results.csv"])
def test_another_programs_results_stay(tmp_path, name):
    write_file(tmp_path / name, '{"accuracy": 0.9}')
    write_file(tmp_path / ".lock", "4242")
    before = contents(tmp_path)
    with pytest.raises(sp.InputError, match=f"cannot write {tmp_path / name}"):
        toy_sweep().save(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_results_are_repeated_and_extended_in_place(tmp_path):
    for layers in (1, 1, [0, 1], [0, 1]):
        toy_sweep(layers).save(tmp_path)
    with pytest.warns(sp.SyntaxprobeWarning, match="also holds"):
        toy_sweep(1).save(tmp_path)
    assert layers_in(tmp_path) == [0, 1] and not list(tmp_path.glob("earlier-*"))


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        ({"name": "another"}, r"model \(toy there, another here\)"),
        ({"layers": 2}, r"layer \(1 there, 2 here\)"),
        ({"max_train": 10}, "other train sentences"),
        ({"punctuation": "keep"}, "punctuation"),
        ({"tags": {"step": 2}}, r"step \(1 there, 2 here\)"),
    ],
)
def test_other_results_are_refused_with_their_difference(tmp_path, other, difference):
    toy_sweep(tags={"step": 1}).save(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(sp.InputError, match=difference):
        toy_sweep(**{"tags": {"step": 1}} | other).save(tmp_path)
    assert contents(tmp_path) == before


def test_a_table_does_not_destroy_its_probes(tmp_path):
    (results := toy_sweep()).save(tmp_path)
    results.save(tmp_path, table_only=True)
    kept = sp.load_results(tmp_path / "earlier-1").probe("depth")
    assert (kept.matrix_ == results.probe("depth").matrix_).all()


def test_an_edited_table_stays(tmp_path):
    toy_sweep().save(tmp_path)
    (table := tmp_path / "results.csv").write_text(edited := table.read_text() + "my note\n")
    with pytest.raises(sp.InputError, match="has been edited"):
        toy_sweep([0, 1]).save(tmp_path)
    assert table.read_text() == edited and layers_in(tmp_path) == [1]


@pytest.mark.parametrize("stored", ["results-1", "results-2", "results-2-tasks"])
def test_stored_results_can_be_saved_where_they_are(tmp_path, stored):
    folder = shutil.copytree(STORED / stored, tmp_path / "run")
    (results := sp.load_results(folder)).save(folder)
    assert sp.load_results(folder).table.equals(results.table)
    assert contents(folder / "earlier-1") == contents(STORED / stored)


def test_a_probe_is_always_saved_as_the_same_bytes(tmp_path):
    probe, files = toy_sweep().probe("depth"), [tmp_path / f"{n}.safetensors" for n in range(20)]
    for file in files:
        probe.save(file)
    assert len({file.read_bytes() for file in files}) == 1


def test_ledger_version_1(tmp_path):
    folder = shutil.copytree(STORED / "ledger-1", tmp_path / "run")
    (results := sp.load_results(folder)).save(folder)
    assert not list(folder.glob("earlier-*"))
    (folder / "results.csv").write_text("Edited")
    with pytest.raises(sp.InputError, match="has been edited"):
        results.save(folder)


@pytest.mark.slow
@pytest.mark.parametrize("has_links", [True, False])
def test_a_killed_save_leaves_the_old_files_or_the_new(tmp_path, monkeypatch, has_links):
    def no_link(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    def observe():
        events = []
        watch(first, lambda event, _: events.append(event))
        new.save(first)
        return [number for number, event in enumerate(events) if event == "os.rename"]

    if not has_links:
        monkeypatch.setattr(os, "symlink", no_link)
    old, new = (sp.Results(toy_sweep(layers).cells[1:]) for layers in (1, [0, 1]))
    old.save(start := tmp_path / "old")
    first = shutil.copytree(start, tmp_path / "new")
    moments = Forked(observe).outcome().value
    tables = {
        len(r.cells): (f / "results.csv").read_text() for r, f in [(old, start), (new, first)]
    }
    seen = set()
    for number in moments:
        folder = shutil.copytree(start, tmp_path / str(number))
        job = Forked(partial(new.save, folder), partial(at_moment, folder, number, kill))
        assert job.outcome().how == "killed"
        seen.add(size := len(sp.load_results(folder).cells))
        if has_links or (folder / "results.csv").exists():
            assert (folder / "results.csv").read_text() == tables[size]
        new.save(folder)
        assert (folder / "results.csv").read_text() == tables[len(new.cells)]
        assert not [p for p in folder.rglob("*") if p.is_symlink() or "saving" in p.name]
    assert seen == set(tables)


# The probe command


@pytest.fixture
def probe(command, tmp_path, monkeypatch):
    """The command, on toy models and without its drawings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        clients, "load_encoder", lambda m, **_: ToyEncoder(m) if isinstance(m, str) else m
    )
    monkeypatch.setattr(sp, "load_treebank", lambda name, **_: toy_treebank(name))
    monkeypatch.setattr(outputs, "plot_layers", lambda _: None)
    monkeypatch.setattr(outputs, "save_figure", lambda _, path: write_file(path, "A figure"))
    monkeypatch.setattr(
        outputs, "write_report", lambda results, path: write_file(path, str(results))
    )
    flags = ("--treebank", "toy", "--ranks", 2, "--schedule", "paper")
    return lambda model, *more: command("probe", "--model", model, *flags, *more)


@pytest.mark.slow
def test_a_second_model_is_refused_before_it_is_probed(probe, monkeypatch):
    assert probe("A", "--layers", 1, "--out", "out").returncode == 0
    before = contents(Path("out"))
    monkeypatch.delattr(StructuralProbe, "fit")
    for model, flags, difference in [
        ("B", ["--layers", 1, "--probes", "distance"], "model (A there, B here)"),
        ("A", ["--layers", 2], "layer (1 there, 2 here)"),
        ("A", ["--layers", 1, "--max-train", 9], "other train sentences"),
    ]:
        done = probe(model, *flags, "--out", "out")
        assert done.returncode == 2 and difference in done.stderr
    assert contents(Path("out")) == before


@pytest.mark.parametrize("name", ["results.json", "results.csv", "report.html", "layers.png"])
def test_another_programs_file_is_refused_before_probing(probe, monkeypatch, name):
    write_file(Path("out", name), "Theirs")
    monkeypatch.delattr(StructuralProbe, "fit")
    done = probe("A", "--out", "out")
    assert done.returncode == 2 and name in done.stderr
    assert contents(Path("out")) == {name: b"Theirs"}


@pytest.mark.slow
def test_the_command_repeats_extends_and_keeps(probe):
    for flags in (["1"], ["1"], ["0-1", "--controls", "position"], ["1"]):
        assert probe("A", "--layers", *flags, "--out", "out").returncode == 0
    assert layers_in("out") == [0, 1] and not list(Path("out").glob("earlier-*"))


@pytest.mark.slow
def test_without_out_each_run_has_a_folder(probe):
    for model in "ABAB":
        assert probe(model, "--layers", 1, "--probes", "depth").returncode == 0
    found = {f.name: sp.load_results(f).best()["model"].iloc[0] for f in Path("runs").iterdir()}
    assert found == {"probe": "A", "probe-2": "B"}


@pytest.mark.slow
def test_after_an_upgrade_the_earlier_run_is_kept(probe, monkeypatch):
    with monkeypatch.context() as earlier:  # Another method, other scores, and no ledger
        earlier.setattr(probing, "METHOD", 0)
        earlier.setattr(probe_corpora, "pool", lambda metrics, _: dict.fromkeys(metrics, 0.5))
        probe("A", "--layers", 1)
    Path("runs/probe/.syntaxprobe.json").unlink()
    before = contents(Path("runs/probe"))
    for _ in range(2):
        assert probe("A", "--layers", 1).returncode == 0
    assert [contents(folder) for folder in Path("runs/probe").glob("earlier-*")] == [before]
    assert set(sp.load_results("runs/probe").best()["value"]) != {0.5}
    assert len(list(Path("runs/probe/cells").iterdir())) == len(sp.load_results("runs/probe").cells)


@pytest.mark.slow
def test_an_audit_refuses_another_run_before_it_starts(tmp_path, monkeypatch):
    toy_sweep(name="another").save(tmp_path)
    monkeypatch.delattr(StructuralProbe, "fit")
    with pytest.raises(sp.InputError, match=r"model \(another there, toy here\)"):
        sp.audit(ToyEncoder(), toy_treebank(), tmp_path, rank=2)
    with pytest.raises(sp.InputError, match="not of this paper"):
        sp.reproduce("structural-probe", toy_treebank(), out=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stored", "part"), [("reproduction-1", "results"), ("shallow-syntax-1", "probes")]
)
def test_a_reproduction_gives_way_only_to_itself(tmp_path, stored, part):
    folder = shutil.copytree(STORED / stored, tmp_path / "run")
    for _ in range(2):
        (run := sp.load_reproduction(folder)).save(folder)
    assert [contents(f) for f in folder.glob("earlier-*")] == [contents(STORED / stored)]
    before = contents(folder)
    with pytest.raises(sp.InputError, match="holds a run that differs"):
        replace(run, **{part: toy_sweep()}).save(folder)
    assert contents(folder) == before


# Single files


def test_convert_overwrites_no_input(tmp_path, command):
    for name in ("otter", "seal"):
        write_file(tmp_path / "trees" / f"{name}.mrg", TREE.format(name))
    before, out = contents(tmp_path / "trees"), tmp_path / "chunks.txt"
    assert (
        command("convert", tmp_path / "trees", "--out", tmp_path / "trees/otter.mrg").returncode
        == 2
    )
    assert contents(tmp_path / "trees") == before
    codes = [
        command("convert", tmp_path / s, "--out", out).returncode
        for s in ("trees", "trees", "trees/seal.mrg")
    ]
    assert codes == [0, 0, 2] and "otter" in out.read_text()


def test_a_probe_gives_way_to_no_other(tmp_path):
    results = toy_sweep([0, 1])
    for _ in range(2):
        results.probe("depth", 0).save(tmp_path)
    with pytest.raises(sp.InputError, match=r"layer \(0 there, 1 here\)"):
        results.probe("depth", 1).save(tmp_path)
    assert sp.load_probe(tmp_path).source_.layer == 0
    write_file(theirs := tmp_path / "model.safetensors", "Theirs")
    with pytest.raises(sp.InputError, match="not a syntaxprobe probe"):
        results.probe("depth", 0).save(theirs)
    assert theirs.read_text() == "Theirs"


# Trained models


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "name"),
    [
        *(("pretrain", name) for name in ("run.json", "curves.csv", "softmax.safetensors")),
        *(("chunker", name) for name in ("report.json", "types.csv", "tagger.safetensors")),
        *(("model", name) for name in ("model.json", "network.safetensors")),
        *((trainer, "results") for trainer in ("pretrain", "chunker", "model")),
    ],
)
def test_training_refuses_a_folder_with_other_files(tmp_path, monkeypatch, trainer, name):
    tagged = ([sp.TaggedSentence(["We", verb], ["B-NP", "B-VP"])] for verb in ("swim", "eat", "go"))
    corpus, out = sp.Splits(*tagged), tmp_path / "out"
    write_file(tmp_path / "text.txt", "We swim .\n")
    shutil.copytree(STORED / "results-1", out) if name == "results" else write_file(
        out / name, "{}"
    )
    before = contents(out)
    monkeypatch.delattr("syntaxprobe.training.checkpoints.TrainingState.update")
    with pytest.raises(sp.InputError, match=f"cannot write {out}.*({name}|a tagger)"):
        if trainer == "pretrain":
            sp.pretrain(tmp_path / "text.txt", out, preset="tiny")
        elif trainer == "chunker":
            sp.train_chunker(out, corpus)
        else:
            sp.train_model("ner", corpus, preset="tiny", out=out)
    assert contents(out) == before


def test_a_trained_model_gives_way_to_no_other(tmp_path):
    folder = shutil.copytree(STORED / "model-1", tmp_path / "model")
    (trained := sp.load_model(folder)).save(folder)
    with pytest.raises(sp.InputError, match="holds a model that differs in its weights"):
        replace(trained, taggers={}).save(folder)
    assert sp.load_model(folder).scores == trained.scores


# 2019 configs


@pytest.fixture
def run_2019(tmp_path, monkeypatch):
    """A function that writes a config, and the directory of one run of it."""
    monkeypatch.chdir(tmp_path)
    sentences, rng = SAMPLE.read_text("utf-8").split("\n\n"), np.random.default_rng(0)
    for split, start in {"train": 0, "dev": 4, "test": 8}.items():
        write_file(f"{split}.conllu", "\n\n".join(sentences[start : start + 4]) + "\n\n")
        words = sp.read_treebank(f"{split}.conllu")
        write_hdf5(f"{split}.hdf5", [rng.normal(size=(3, len(s), 48)) for s in words])

    def config(changes=None):
        return write_config(
            Path("run.yaml"), "distance", {"probe_training.epochs": 1} | (changes or {})
        )

    return config, sp.run_config(config()).folder


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*multiword tokens")
@pytest.mark.parametrize("train", [False, True])
def test_an_edited_config_is_refused_with_its_difference(run_2019, train):
    config, folder = run_2019
    before = contents(folder)
    for key, value in {
        "model.model_layer": 2,
        "probe.maximum_rank": 4,
        "dataset.corpus.dev_path": "test.conllu",
    }.items():
        with pytest.raises(sp.InputError, match=f"differs in its {key}"):
            sp.run_config(config({key: value}), results_dir=folder, train=train)
    sp.run_config(config(), results_dir=folder, train=train)
    assert contents(folder) == before

    shutil.copy(config({"model.model_layer": 2}), folder)
    with pytest.raises(sp.InputError, match=r"model_layer \(1 there, 2 here\)"):
        sp.run_config(folder / "run.yaml", results_dir=folder, train=train)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*multiword tokens")
def test_a_copied_probe_is_scored_on_other_files_but_not_on_changed_ones(run_2019):
    config, folder = run_2019
    write_file("copy/predictor.params", (folder / "predictor.params").read_bytes())
    other = {"dataset.corpus.dev_path": "test.conllu", "dataset.embeddings.dev_path": "test.hdf5"}
    on_test = sp.run_config(config(), results_dir=folder, test=True).scores["test"]
    for _ in range(2):
        assert sp.run_config(config(other), results_dir="copy").scores["dev"] == on_test

    write_hdf5("dev.hdf5", [np.ones((3, len(s), 48)) for s in sp.read_treebank("dev.conllu")])
    with pytest.raises(sp.InputError, match="differs in its dev sentences or vectors"):
        sp.run_config(config(), results_dir=folder)
