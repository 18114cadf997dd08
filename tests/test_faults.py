"""Every job that stores something, under every fault.

Each trial must end in the result of an undisturbed run, or in an `InputError` that names the
place; and the run after it must give that result, without repeating work that was finished.
`make test` takes a seeded sample of a job's moments, and `make verify` takes them all.
"""

import os
import random
import shutil
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.chunking import training as chunker_training
from syntaxprobe.core.files import fingerprint, load_arrays
from syntaxprobe.corpora.formats.tagged import write_tagged
from syntaxprobe.experiments.housekeeping import clear_cache
from syntaxprobe.msync import curves as pretrained_runs
from syntaxprobe.msync.folders import load_model
from syntaxprobe.msync.presets import PRESETS
from syntaxprobe.probes.loading import write_params
from syntaxprobe.training.checkpoints import TrainingState, fingerprint_weights
from syntaxprobe.viz.outputs import write_outputs
from testkit.faults import (
    FORK,
    Forked,
    at_moment,
    fill_disk,
    kill,
    kill_in_next_write,
    obey_permissions,
    overlap,
    read_only,
    release_archive,
    serving,
    watch,
)
from testkit.toy_encoder import CORPUS, ToyEncoder
from testkit.toy_treebank import toy_treebank

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]

# The jobs. Each works under one folder, and returns all that it found.

WORK = FORK.Value("i", 0)  # Units of work begun, by any process
TAGGED = [sp.TaggedSentence(["We", verb], ["B-NP", "B-VP"]) for verb in ("swim", "dive", "eat")]
SMALL = {"words": 4, "characters": 4, "hidden": 4}
TREEBANK = toy_treebank()


def extract(folder):
    corpora, encoder = [CORPUS[:2], CORPUS[2:3], CORPUS[3:5]], ToyEncoder()
    encoder.extract(corpora, [0, 2])
    return fingerprint(*(v for c in corpora for layer in (0, 2) for v in encoder.embed(c, layer)))


def toy_sweep(seed=0):
    options = {"layers": [0, 1], "probes": "depth", "ranks": 2, "seeds": [seed]}
    return sp.sweep(ToyEncoder(), TREEBANK, schedule="paper", **options)


def sweep(folder):
    toy_sweep().save(folder / "out")
    results = sp.load_results(folder / "out")
    matrices = (results.probe("depth", layer).matrix_ for layer in (0, 1))
    return results.table.to_csv(), (folder / "out/results.csv").read_text(), fingerprint(*matrices)


def fit_tagger(folder, seed=0):
    tagger = sp.Tagger(epochs=3, seed=seed, **SMALL)
    tagger.fit(TAGGED, TAGGED, checkpoint=folder / "out" / "checkpoint.safetensors")
    return tagger.fingerprint(), tagger.history_


def train_chunker(folder, seed=0):
    sp.train_chunker(folder / "out", INPUTS["conll"], epochs=3, seed=seed)
    return sp.load_tagger(folder / "out").fingerprint(), (folder / "out/types.csv").read_text()


def pretrain(folder, seed=0):
    options = {"model": "msync", "preset": "tiny", "chunker": INPUTS["chunker"], "seed": seed}
    sp.pretrain(INPUTS["text"], out := folder / "out", steps=3, **options)
    run, softmax = sp.load_pretraining(out), load_arrays(out / "softmax.safetensors", "softmax", 1)
    weights = fingerprint_weights(load_model(out).model), fingerprint(softmax[1]["table"])
    chunker = sp.load_tagger(out / "chunker").fingerprint()
    return weights, chunker, run.curves["train_loss"].tolist(), run.training["words"]


def download(folder):
    treebank = sp.load_treebank("ud:English-Toy")
    return {split: [s.words for s in sentences] for split, sentences in treebank.splits.items()}


def run_in(folder, job, **options):
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNTAXPROBE_CACHE", str(folder / "cache"))
        return job(folder, **options)


# The bench: inputs, a server, and a count of the work that each job does.

INPUTS = {}


def count_work(function):
    def counted(*arguments, **options):
        with WORK.get_lock():
            WORK.value += 1
        return function(*arguments, **options)

    return counted


class Release(BaseHTTPRequestHandler):
    @count_work
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(INPUTS["archive"])))
        self.end_headers()
        self.wfile.write(INPUTS["archive"])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module", autouse=True)
def bench(tmp_path_factory):
    threads, folder = torch.get_num_threads(), tmp_path_factory.mktemp("inputs")
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    for split, subject in {"train": "We", "dev": "You", "test": "They"}.items():
        own = [sp.TaggedSentence([subject, s.words[1]], s.tags) for s in TAGGED]
        write_tagged(folder / "conll" / f"{split}.txt", own)
    (folder / "text.txt").write_text("We swim .\nWe dive and eat .\n" * 3)
    INPUTS.update(conll=folder / "conll", text=folder / "text.txt", archive=release_archive())
    INPUTS["chunker"] = sp.Tagger(epochs=1, **SMALL).fit(TAGGED)
    with pytest.MonkeyPatch.context() as patch, serving(Release) as url:
        patch.setenv("SYNTAXPROBE_UD_URL", url)
        patch.setattr(ToyEncoder, "encode", count_work(ToyEncoder.encode))
        patch.setattr(sp.DepthProbe, "fit", count_work(sp.DepthProbe.fit))
        patch.setitem(PRESETS, "tiny", PRESETS["tiny"]._replace(round_steps=1))
        # A full-sized chunker, and drawing the curves, would take most of the time.
        patch.setattr(chunker_training, "Tagger", partial(sp.Tagger, **SMALL))
        patch.setattr(pretrained_runs.Pretraining, "plot", lambda _: None)
        patch.setattr(pretrained_runs, "save_figure", lambda *_: None)
        yield
    torch.set_num_threads(threads)


class Trials(NamedTuple):
    """A job, and what it does when nothing disturbs it."""

    job: Any
    result: Any
    work: int
    moments: list[tuple[str, str]]  # Each event, and its path
    is_thorough: bool

    def sample(self, count, among=None):
        numbers = range(len(self.moments)) if among is None else among
        if self.is_thorough or len(numbers) <= count:
            return numbers
        rng = random.Random(os.environ["PYTEST_CURRENT_TEST"])  # Each test draws its own.
        stretches = (numbers[len(numbers) * n // count :] for n in range(count))
        return [rng.choice(stretch[: len(numbers) // count]) for stretch in stretches]

    def disturb(self, folder, number, fault):
        WORK.value = 0
        job = partial(run_in, folder, self.job)
        return Forked(job, lambda: at_moment(folder, number, fault)).outcome()

    def check_outcome(self, outcome, place):
        if outcome.how == "refused":
            assert str(place) in outcome.value and "\n" not in outcome.value
        else:
            assert outcome == ("done", self.result)

    def check_rerun(self, folder, lost=1):
        """At most `lost` units, which were under way, are done twice; and no litter stays."""
        assert run_in(folder, self.job) == self.result
        assert self.work <= WORK.value <= self.work + lost
        assert not list(folder.rglob("*.partial"))


JOBS = [extract, sweep, fit_tagger, train_chunker, pretrain, download]
TRAINERS = [fit_tagger, train_chunker, pretrain]
UNDISTURBED = {}


def undisturbed(job, tmp_path):
    def observe():
        moments = []
        watch(folder, lambda *moment: moments.append(moment))
        return run_in(folder, job), moments

    if job not in UNDISTURBED:
        result = run_in(tmp_path / "warm", job)  # Here, so that no child has anything to import
        (folder := tmp_path / "undisturbed").mkdir()
        WORK.value = 0
        again, moments = Forked(observe).outcome().value
        assert again == result and WORK.value and moments
        UNDISTURBED[job] = result, WORK.value, moments
    return UNDISTURBED[job]


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.verify)], ids=["some", "all"])
def trials(request, job, tmp_path, monkeypatch):
    if job in TRAINERS:  # Their epochs and rounds have one step each.
        monkeypatch.setattr(TrainingState, "update", count_work(TrainingState.update))
    return Trials(job, *undisturbed(job, tmp_path), is_thorough=request.param)


def new_folder(tmp_path, name):
    (folder := tmp_path / f"trial-{name}").mkdir()
    return folder


def stop_halfway(trials, folder):
    assert trials.disturb(folder, len(trials.moments) * 2 // 3, kill).how == "killed"


def writes(trials):
    """The moments at which a file's content is about to be written."""
    paths = [path for _, path in trials.moments]
    return [paths.index(path) for path in dict.fromkeys(paths) if path.endswith(".partial")]


# The faults


@pytest.mark.parametrize("job", JOBS)
def test_a_kill_between_writes(trials, tmp_path):
    for number in trials.sample(3):
        folder = new_folder(tmp_path, number)
        assert trials.disturb(folder, number, kill).how == "killed"
        trials.check_rerun(folder)


@pytest.mark.parametrize("job", JOBS)
def test_a_kill_within_a_write(trials, tmp_path):
    for number in trials.sample(2, writes(trials)):
        folder = new_folder(tmp_path, number)
        assert trials.disturb(folder, number, kill_in_next_write).how == "killed"
        assert [path.stat().st_size for path in folder.rglob("*.partial")] == [20]
        trials.check_rerun(folder)


@pytest.mark.parametrize("job", JOBS)
def test_a_full_disk(trials, tmp_path):
    for number in trials.sample(2, writes(trials)):
        outcome = trials.disturb(folder := new_folder(tmp_path, number), number, fill_disk)
        assert outcome.how == "refused", outcome.value
        assert outcome.value.startswith(f"cannot write {folder}") and "partial" not in outcome.value
        assert not list(folder.rglob("*.partial"))
        trials.check_rerun(folder)


@pytest.mark.parametrize("stage", ["halfway", "finished"])
@pytest.mark.parametrize("job", JOBS)
def test_a_truncated_file(trials, tmp_path, stage):
    """The cache heals itself. A user's own folder may instead be refused, by the file's name."""
    whole = new_folder(tmp_path, "whole")
    stop_halfway(trials, whole) if stage == "halfway" else run_in(whole, trials.job)
    files = sorted(p.relative_to(whole) for p in whole.rglob("[!.]*") if p.is_file())
    rng = random.Random(0)
    for place, file in enumerate(trials.sample(3, files)):
        size = (whole / file).stat().st_size
        cuts = [rng.randrange(size), size - 2, 0]
        for cut in cuts if trials.is_thorough else [cuts[place % 3]]:
            folder = shutil.copytree(whole, Path(mkdtemp(dir=tmp_path), "copy"), symlinks=True)
            os.truncate(folder / file, cut)
            try:
                assert run_in(folder, trials.job) == trials.result, file
            except sp.InputError as error:
                assert file.parts[0] == "out" and f"{folder / file} is damaged" in str(error)


@pytest.mark.parametrize("job", JOBS)
def test_two_writers(trials, tmp_path):
    for number in trials.sample(2):
        WORK.value, folder = 0, new_folder(tmp_path, number)
        job = partial(run_in, folder, trials.job)
        outcomes = overlap(folder, number, job, job)
        for outcome in outcomes:
            trials.check_outcome(outcome, f"another process is writing {folder}")
        assert "done" in [outcome.how for outcome in outcomes]
        WORK.value = trials.work
        trials.check_rerun(folder, lost=0)


@pytest.mark.parametrize("stage", ["new", "halfway", "finished"])
@pytest.mark.parametrize("job", JOBS)
def test_a_read_only_folder(trials, tmp_path, stage):
    WORK.value, folder = 0, new_folder(tmp_path, stage)
    if stage != "new":
        stop_halfway(trials, folder) if stage == "halfway" else run_in(folder, trials.job)
    before = WORK.value
    with read_only(folder):
        outcome = Forked(partial(run_in, folder, trials.job), obey_permissions).outcome()
    trials.check_outcome(outcome, folder)
    if stage == "new":
        assert outcome.how == "refused" and not WORK.value
    assert WORK.value <= before + 1
    WORK.value = before
    trials.check_rerun(folder, lost=stage == "halfway")


@pytest.mark.parametrize("job", [extract, pretrain, download])
def test_a_read_only_cache_serves_what_it_holds(job, tmp_path):
    result = run_in(tmp_path, job)
    shutil.rmtree(tmp_path / "out", ignore_errors=True)
    with read_only(tmp_path / "cache"):
        outcome = Forked(partial(run_in, tmp_path, job), obey_permissions).outcome()
    assert outcome == ("done", result)


# Two writers that differ


@pytest.mark.parametrize("job", TRAINERS)
def test_another_run_cannot_write_into_one_that_is_going_on(trials, tmp_path):
    first_checkpoint = next(n for n, (_, p) in enumerate(trials.moments) if "checkpoint" in p)
    job = partial(run_in, folder := new_folder(tmp_path, "shared"), trials.job)
    outcomes = overlap(folder, first_checkpoint, job, partial(job, seed=1), yields=False)
    if trials.job is fit_tagger:  # It holds no folder, so the first to store an epoch keeps it.
        assert outcomes[0].how == "refused" and "other data or settings" in outcomes[0].value
        assert outcomes[1] == ("done", job(seed=1)) != ("done", trials.result)
    else:
        assert outcomes[0] == ("done", trials.result) == ("done", job())
        assert outcomes[1].how == "refused" and "another process" in outcomes[1].value


def test_of_two_saves_at_once_the_second_is_refused(tmp_path):
    ours, theirs = toy_sweep(), toy_sweep(seed=1)

    def observe():
        events = []
        watch(tmp_path, lambda event, _: events.append(event))
        ours.save(tmp_path / "alone")
        return [number for number, event in enumerate(events) if event == "os.rename"]

    for number in Forked(observe).outcome().value[::6]:
        out = tmp_path / str(number)
        outcomes = overlap(out, number, partial(ours.save, out), partial(theirs.save, out))
        assert [outcome.how for outcome in outcomes] == ["done", "refused"]
        assert (table := sp.load_results(out).table).equals(ours.table)
        assert (out / "results.csv").read_text() == table.to_csv(index=False, lineterminator="\n")


def test_a_failed_save_leaves_what_was_saved_before(tmp_path):
    old = toy_sweep()
    new, probe = old + toy_sweep(seed=1), old.probe("depth")
    old.save(tmp_path)
    probe.save(tmp_path)
    write_params(probe, tmp_path / "predictor.params")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for save in (
        new.save,
        probe.save,
        lambda f: write_params(probe, f / "predictor.params"),
    ):
        outcome = Forked(partial(save, tmp_path), fill_disk).outcome()
        assert outcome.how == "refused" and f"cannot write {tmp_path}" in outcome.value, outcome
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


# Faults that a sample of moments could miss


def test_a_run_that_is_killed_at_its_very_end_drops_its_checkpoint(tmp_path):
    def kill_at_removal(event, path):
        if event == "os.remove" and path.endswith("checkpoint.safetensors"):
            kill()

    job = partial(run_in, tmp_path, pretrain)
    assert Forked(job, lambda: watch(tmp_path, kill_at_removal)).outcome().how == "killed"
    job()
    assert not list(tmp_path.rglob("checkpoint*"))


def test_curves_that_are_cut_anywhere_are_refused(tmp_path):
    run_in(tmp_path, pretrain)
    whole = (file := tmp_path / "out" / "curves.csv").read_bytes()
    for cut in range(len(whole)):
        file.write_bytes(whole[:cut])
        with pytest.raises(sp.InputError, match=r"curves\.csv is damaged"):
            sp.load_pretraining(file.parent)


def test_a_read_only_cache_cannot_be_cleared(tmp_path, monkeypatch):
    run_in(tmp_path, download)
    monkeypatch.setenv("SYNTAXPROBE_CACHE", str(tmp_path / "cache"))
    with read_only(tmp_path):
        outcome = Forked(clear_cache, obey_permissions).outcome()
    assert outcome == ("refused", f"cannot clear {tmp_path}/cache/downloads: Permission denied")


def test_probes_of_one_kind_on_two_corpora_are_both_written(tmp_path):
    options = {"layers": 1, "probes": "depth", "ranks": 2, "schedule": "paper"}
    ours, other = (sp.sweep(ToyEncoder(), toy_treebank(n), **options) for n in ("toy", "my/own"))
    write_outputs(ours + other, tmp_path)
    for name, results in (("toy", ours), ("my--own", other)):
        stored = sp.load_probe(tmp_path / f"best-depth-{name}.safetensors")
        assert (stored.matrix_ == results.probe("depth").matrix_).all()
