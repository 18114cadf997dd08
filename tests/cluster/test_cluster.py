"""Work on Dask workers, against the same work in one process. Everything listens on loopback."""

import json
import os
import signal
import socket
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import dask
import numpy as np
import psutil
import pytest
import torch
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal
from transformers import AutoModelForCausalLM

import syntaxprobe as sp
from syntaxprobe.cluster import messages, workers
from syntaxprobe.core.errors import warn
from syntaxprobe.core.files import cache_folder, fingerprint
from syntaxprobe.core.memory import stated_budget, within_memory
from syntaxprobe.encoders import cache as cache_module
from syntaxprobe.experiments import layer_vectors, running
from syntaxprobe.experiments.clients import spread
from syntaxprobe.papers.structural import runs as structural_runs
from testkit.paths import ROOT
from testkit.random_elmo import write_random_elmo
from testkit.tiny_models import tiny_model

pytestmark = [pytest.mark.usefixtures("cache"), pytest.mark.slow]
UNWATCHED = {  # Dask's watch over itself would cost more than these jobs do.
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "1 minute",
    "distributed.admin.tick.interval": "2s",
    "distributed.admin.tick.limit": "1 minute",
    "distributed.admin.system-monitor.interval": "1 minute",
}


@contextmanager
def local_cluster(**options):
    # Left to itself, Dask picks an address that other machines can reach.
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(UNWATCHED),
        LocalCluster(**loopback, scheduler_kwargs={"dashboard": False}, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Two processes, one task at a time each, whose own settings are all wrong."""
    folder, threads = tmp_path_factory.mktemp("workers"), torch.get_num_threads()
    wrong = {"SYNTAXPROBE_CACHE": str(folder / "cache"), "SYNTAXPROBE_CACHE_GB": "0.000001"}
    torch.set_num_threads(1)  # As on the workers: the number of threads decides rounding.
    environment = dict(os.environ)
    os.environ.update(wrong, OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with local_cluster(
        n_workers=2, threads_per_worker=1, local_directory=folder, env=wrong
    ) as made:
        for name in set(os.environ) - set(environment):
            del os.environ[name]
        os.environ.update(environment)
        yield made
    torch.set_num_threads(threads)
    assert not (folder / "cache").exists()


@pytest.fixture
def idle(tmp_path):
    """A scheduler with no workers yet. Those that it gets are threads of this process."""
    options = {"processes": False, "threads_per_worker": 2, "local_directory": tmp_path}
    with local_cluster(n_workers=0, **options) as made:
        yield made


@pytest.fixture(scope="module")
def small(sample):
    return sp.Treebank(sample.train[:40], sample.dev[:15], sample.test[:15], name="small")


@pytest.fixture(scope="module")
def elmo(tmp_path_factory):
    return write_random_elmo(tmp_path_factory.mktemp("models") / "tiny-elmo")


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    monkeypatch.setattr(cache_module, "_GROUP_WORDS", 250)


@pytest.fixture
def apart(tmp_path):
    """Call a function with another cache, which starts empty too."""

    def call(function, *arguments, **options):
        with patch.dict(os.environ, SYNTAXPROBE_CACHE=str(tmp_path / "apart")):
            return function(*arguments, **options)

    return call


@contextmanager
def only_on_workers(extraction=True):
    """This process may train no probe, and extract no vector."""
    fail = AssertionError("done by the caller")
    with patch.object(running, "save_cell", side_effect=fail):
        if not extraction:
            yield
            return
        with patch.object(cache_module.CachedEncoder, "_store", side_effect=fail):
            yield


def shard_names(folder):
    """A shard's name holds its sentences' fingerprint, its layer and the checksum of its bytes."""
    return sorted(path.relative_to(folder) for path in folder.glob("vectors/*/*.h5"))


def same_table(ours, theirs):
    assert_frame_equal(ours.table, theirs.table, check_exact=True)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


# Spreading


def test_the_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    sockets = [s for process in processes for s in process.net_connections()]
    assert len(processes) == 3
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_results_come_in_order_and_the_function_travels_once(client, tmp_path, cache):
    seen = []

    def meet(number):
        if number == 0:  # Ends after a later job, which only the other process can run.
            while not any(tmp_path.glob("done-*")):
                time.sleep(0.01)
        (tmp_path / f"done-{number}").touch()
        seen.append(number)
        return number, os.getpid(), len(seen)

    found = list(spread(meet, [(number,) for number in range(8)], client))
    assert [number for number, _, _ in found] == list(range(8))
    processes = {pid for _, pid, _ in found}
    assert len(processes) == 2
    for process in processes:
        counts = sorted(count for _, pid, count in found if pid == process)
        assert counts == list(range(1, len(counts) + 1))
    assert not list((cache / "parcels").iterdir())


def test_pairs_edits_and_attention_are_the_same_on_workers(client, small, apart, tmp_path):
    for part in tiny_model("gpt2", auto_class=AutoModelForCausalLM):
        part.save_pretrained(model := tmp_path / "tiny-gpt2")
    pairs, few = [("Otters swim.", "Otters swims."), ("It is.", "It are.")], small.subsample(10, 4)

    def run(**options):
        probes = sp.sweep(model, few, layers=1, ranks=2, probes="distance", **options)
        edits = {"probes": probes, "draws": 1, **options}
        return [
            sp.judge(model, pairs, **options),
            sp.erase(model, few, pairs=pairs, **edits),
            sp.interchange(model, [("The dog", "The dogs", "is", "are")], **edits),
            sp.attention_heads(model, few, **options),
        ]

    with only_on_workers(extraction=False):
        spread_out = run(client=client)
    for ours, theirs in zip(spread_out, apart(run), strict=True):
        same_table(ours, theirs)


def test_workers_take_the_callers_settings(client, tmp_path, monkeypatch):
    def settings():
        return cache_folder(), os.environ.get("SYNTAXPROBE_CACHE_GB"), stated_budget(), Path.cwd()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SYNTAXPROBE_CACHE", "relative")
    with within_memory("2GB"):
        (found,) = spread(settings, [()], client.scheduler.address)
    assert found == (tmp_path / "relative", None, 2_000_000_000, tmp_path)
    assert set(client.run(os.getenv, "SYNTAXPROBE_CACHE_GB").values()) == {"0.000001"}


def test_errors_and_warnings_reach_the_caller(client):
    def fail(kind):
        warn("about to fail")
        raise kind("no such word")

    for kind in (sp.InputError, KeyError):
        with (
            pytest.warns(sp.SyntaxprobeWarning, match="about to fail"),
            pytest.raises(kind, match="no such word") as caught,
        ):
            list(spread(fail, [(kind,)], client))
    assert "in fail" in str(caught.value.__cause__)
    with pytest.raises(sp.InputError, match="cannot be sent to workers"):
        list(spread(id, [(threading.Lock(),)], client))


def test_an_interrupt_cancels_what_is_queued(client, tmp_path):
    def hold(number):
        (tmp_path / f"began-{number}").touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.01)

    def interrupt():
        wait_until(lambda: len(list(tmp_path.glob("began-*"))) == 2)
        signal.pthread_kill(waiting, signal.SIGINT)

    waiting, before = (
        threading.get_ident(),
        signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt, daemon=True).start()
            list(spread(hold, [(number,) for number in range(20)], client))
        held = lambda dask_worker: len(dask_worker.state.tasks)  # noqa: E731
        wait_until(lambda: max(client.run(held).values()) <= 1)
    finally:
        (tmp_path / "go").touch()
        signal.signal(signal.SIGINT, before)
    wait_until(lambda: not any(client.run(held).values()))
    assert len(list(tmp_path.glob("began-*"))) == 2 and not client.cluster.scheduler.tasks


def test_workers_that_do_not_suit_are_named(client, cache, monkeypatch):
    with patch.object(workers, "__version__", "9.9"), pytest.raises(sp.InputError) as caught:
        list(spread(abs, [(1,)], client))
    assert f"has syntaxprobe {sp.__version__}, and the caller has 9.9" in str(caught.value)
    monkeypatch.setattr(messages, "write_file", lambda *_: None)  # As if to a disk that they lack
    with pytest.raises(sp.InputError, match=f"does not see the cache folder {cache}"):
        list(spread(abs, [(1,)], client))


def test_no_scheduler_or_no_dask(command, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        done = command("probe", "--model", "none", "--treebank", "sample", "--scheduler", address,
                       "--out", cache_folder())  # fmt: skip
        assert done.returncode == 2 and f"cannot reach a Dask scheduler at {address}" in done.stderr
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(sp.InputError, match="workers need Dask"):
            sp.extract("none", "sample", client=address)


def test_it_waits_for_workers_whose_threads_then_take_turns(idle, monkeypatch):
    def draw(seed):
        torch.manual_seed(seed)
        time.sleep(0.05)
        return torch.rand(()).item()

    said = []
    monkeypatch.setattr(
        workers, "announce", lambda text: (said.append(text), idle.cluster.scale(1))
    )
    with torch.random.fork_rng([]):
        assert list(spread(draw, [(s,) for s in range(4)], idle)) == [draw(s) for s in range(4)]
    assert len(said) == 1 and "has no workers" in said[0]


def test_a_scheduler_that_goes_away(idle, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 1)
    monkeypatch.setattr(workers, "announce", lambda _: (idle.close(), idle.cluster.close()))
    with pytest.raises(sp.InputError, match="the scheduler has gone"):
        list(spread(abs, [(1,)], idle.scheduler.address))


# The same results


def test_a_sweep_on_workers_gives_the_in_process_table(client, small, apart, cache, tmp_path):
    options = {"schedule": "paper", "layers": 2, "ranks": 8, "probes": ["distance", "upos"]}
    options |= {"controls": ["random", "position", "conditional"], "tags": {"step": 1}}
    for part in tiny_model("bert", seed=1):  # Seed 0 would be its own random control.
        part.save_pretrained(tmp_path / "bert")
    encoder = sp.load_encoder(tmp_path / "bert", text="original")
    expected = apart(sp.sweep, encoder, small, **options)
    with only_on_workers(extraction=False), patch.object(type(encoder), "_pooled_batches", None):
        results = sp.sweep(encoder, small, client=client, **options)
    same_table(results, expected)
    assert [cell.key for cell in results.cells] == [cell.key for cell in expected.cells]
    assert len({fingerprint([c.record for c in found.cells]) for found in (results, expected)}) == 1
    shards = shard_names(tmp_path / "apart")
    assert len(shards) == 5 * (2 + 1)  # Five groups, at two layers and at one of the control's
    assert set(shards) <= set(shard_names(cache))
    ours, theirs = (found.probe("distance", layer=2) for found in (results, expected))
    assert ours.source_ == theirs.source_
    np.testing.assert_equal(ours.arrays(), theirs.arrays())
    with only_on_workers():  # The workers wrote every cell's file.
        same_table(
            sp.sweep(encoder, small, **options | {"controls": ()}), expected.select(control="none")
        )


def test_the_lexical_control_runs_on_workers(client, small, apart, tiny_bert):
    options = {"schedule": "paper", "layers": 2, "ranks": 8, "probes": "distance"}
    expected = apart(sp.sweep, tiny_bert, small, controls="lexical", **options)
    with only_on_workers():
        results = sp.sweep(tiny_bert, small, controls="lexical", client=client, **options)
    same_table(results, expected)
    assert "lexical" in set(results.table["control"]) and results.notes == expected.notes


def test_each_process_loads_a_model_once_and_probes_need_none(client, elmo, small, tmp_path):
    def count_loads():
        from syntaxprobe.encoders import loading
        from syntaxprobe.experiments import clients

        def load(**arguments):
            with (tmp_path / f"loads-{os.getpid()}").open("a") as file:
                file.write("x")
            return loading.load_encoder(**arguments)

        clients._loaded.clear()
        clients.load_encoder = load

    client.run(count_loads)
    with only_on_workers():
        sp.extract(elmo, small, layers=1, client=client)
        sp.extract(elmo, small, layers=2, client=client)
        assert {path.read_text() for path in tmp_path.glob("loads-*")} == {"x"}
        client.run(count_loads)
        sp.sweep(
            elmo, small, layers=[1, 2], ranks=4, probes="depth", schedule="paper", client=client
        )
        assert {path.read_text() for path in tmp_path.glob("loads-*")} == {"x"}


def test_stateful_elmo_is_read_in_order(client, elmo, small, apart, cache, tmp_path):
    encoder = sp.load_encoder(elmo, stateful=True)
    apart(sp.extract, encoder, small)
    with only_on_workers():
        sp.extract(encoder, small, client=client)
    assert shard_names(cache) == shard_names(tmp_path / "apart") != []


def test_live_models_and_your_own_encoders_run_in_the_caller(client, small, apart):
    class Spelling:
        name, layers, unpicklable = "spelling", (3,), threading.Lock()

        def embed(self, sentences, layer):
            return [[[len(w), w[0].isupper(), ord(w[-1])] for w in s.words] for s in sentences]

    tagged = ([sp.TaggedSentence(s.words, s.upos) for s in part] for part in small.splits.values())
    task = sp.ProbeTask("mine", sp.Splits(*tagged))
    for encoder in (tiny_model("bert"), Spelling()):
        options = {"schedule": "paper", "layers": 3, "ranks": 2, "probes": "depth", "tasks": task}
        with only_on_workers(extraction=False):
            results = sp.sweep(encoder, small, client=client, **options)
        same_table(results, apart(sp.sweep, encoder, small, **options))


def test_a_model_that_changed_under_the_caller_is_refused(client, small, tmp_path):
    encoder = sp.load_encoder(write_random_elmo(tmp_path / "moving"))
    write_random_elmo(tmp_path / "moving", seed=1)
    with pytest.raises(sp.InputError, match="is not the model that the caller loaded"):
        sp.extract(encoder, small, client=client)


def test_a_damaged_shard_is_extracted_again(client, elmo, small, apart, cache):
    options = {"schedule": "paper", "layers": 1, "ranks": 4, "probes": "depth"}
    sp.extract(elmo, small, layers=1)
    whole = shard_names(cache)
    (cache / whole[0]).write_bytes(b"damaged")
    with only_on_workers():
        results = sp.sweep(elmo, small, client=client, **options)
    same_table(results, apart(sp.sweep, elmo, small, **options))
    with (
        patch.object(layer_vectors, "fill_cache"),
        pytest.raises(sp.InputError, match="keep vanishing"),
    ):
        sp.sweep(elmo, small, layers=2, ranks=4, probes="depth", schedule="paper", client=client)


def test_transfer_on_workers(client, elmo, small, sample, apart):
    other = sp.Treebank(sample.train[60:100], sample.dev[20:40], sample.test[20:40], name="other")
    options = {"schedule": "paper", "layers": 1, "ranks": 4, "probes": "depth"}
    with only_on_workers():
        results = sp.transfer(elmo, [small, other], client=client, **options)
    same_table(results, apart(sp.transfer, elmo, [small, other], **options))


def test_task_models_on_workers(client, elmo, apart):
    tagged = sp.Splits(*([sp.TaggedSentence([name, "left"], ["B-X", "O"])] for name in "abc"))
    options = {"seeds": 0, "preset": "tiny", "epochs": 1}
    with only_on_workers():
        effect = sp.compare_chunks("ner", tagged, elmo, client=client, **options)
    expected = apart(sp.compare_chunks, "ner", tagged, elmo, **options)
    same_table(effect.results, expected.results)
    assert [c.key for c in effect.results.cells] == [c.key for c in expected.results.cells]


@pytest.mark.verify
def test_an_audit_on_workers(client, elmo, small, apart):
    with only_on_workers(extraction=False):
        found = sp.audit(elmo, small, layers=1, rank=4, client=client)
    expected = apart(sp.audit, elmo, small, layers=1, rank=4)
    assert_frame_equal(found.table, expected.table, check_exact=True)
    same_table(found.results, expected.results)


@pytest.mark.verify
def test_the_structural_papers_runs_on_workers(client, elmo, small, apart, monkeypatch):
    monkeypatch.setattr(structural_runs, "MODELS", {})
    monkeypatch.setattr(structural_runs, "RANKS", [2])
    arguments = small, small.dev[:2], elmo, None, "cpu"
    with only_on_workers(extraction=False):
        results, rows = structural_runs.run_experiments(*arguments, client.scheduler.address)
    expected, expected_rows = apart(structural_runs.run_experiments, *arguments)
    same_table(results, expected)
    np.testing.assert_equal(rows, expected_rows)


def test_the_scheduler_flag(client, command, elmo, apart, tmp_path, cache):
    scheduler = ("--scheduler", client.scheduler.address)
    shared = ("--model", elmo, "--treebank", "sample", "--layers", "1", "--memory", "1GB")
    probe = (
        "probe",
        *shared,
        "--probes",
        "depth",
        "--ranks",
        "4",
        "--max-train",
        "40",
        "--schedule",
        "paper",
        "--out",
    )
    with patch("syntaxprobe.viz.outputs.write_outputs", lambda r, out: r.save(out) or []):
        assert apart(command, "extract", *shared).returncode == 0
        assert apart(command, *probe, tmp_path / "here").returncode == 0
        with only_on_workers():
            assert "Cached tiny-elmo" in command("extract", *shared, *scheduler).stdout
            assert command(*probe, tmp_path / "there", *scheduler).returncode == 0
    here, there = ((tmp_path / out / "results.csv").read_text() for out in ("here", "there"))
    assert here == there and shard_names(cache) == shard_names(tmp_path / "apart")
    for job in (
        ("audit", elmo, *shared[2:], "--out"),
        probe,
    ):  # The device is the workers' to refuse.
        done = command(*job, tmp_path / "no", *scheduler, "--device", "cuda:99", "--layers", "2")
        assert done.returncode == 2 and "on the worker at" in done.stderr


def test_the_guides_job_scripts(capsys, monkeypatch):
    guide = ROOT / "nbs" / "tutorials" / "clusters.ipynb"
    cells = json.loads(guide.read_text(encoding="utf-8"))["cells"]
    _, jobs, scripts, _ = (cell for cell in cells if cell["cell_type"] == "code")
    # Importing dask-jobqueue takes over SIGINT, and writes a file in the user's home.
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(dask.config, "ensure_file", lambda **_: None)
    exec("".join([*jobs["source"], "\n", *scripts["source"]]), {})
    _, gpu, cpu = capsys.readouterr().out.split("#!")
    assert "--gres=gpu:1" in gpu and "--nthreads 1" in gpu and "--nworkers" not in gpu
    assert "--cpus-per-task=8" in cpu and "--nthreads 1" in cpu and "--nworkers 8" in cpu


# Kills come last, since a new process must import PyTorch again.


def test_killing_workers_midway_loses_nothing(client, elmo, small, apart, cache, tmp_path):
    def lay_traps():
        from syntaxprobe.encoders import shards
        from syntaxprobe.experiments import running

        def trap(module, name, is_due):
            def dying(*arguments, **options):
                with suppress(FileExistsError):
                    if is_due(*arguments):
                        (tmp_path / f"killed-in-{name}").touch(exist_ok=False)
                        os.kill(os.getpid(), signal.SIGKILL)
                original(*arguments, **options)
                with (tmp_path / f"{name}.log").open("a") as log:
                    print(getattr(arguments[0], "key", arguments[0]), file=log)

            original = getattr(module, name)
            setattr(module, name, dying)

        # Between two layers of a group, with its lock held; and with a probe trained but not saved.
        trap(shards, "write_file", lambda path, _: ".2." in path.name)
        trap(running, "save_cell", lambda *_: (tmp_path / "save_cell.log").exists())

    options = {"schedule": "paper", "layers": [1, 2], "ranks": [2, 4], "probes": "depth"}
    before = set(client.run(os.getpid).values())
    client.run(lay_traps)
    with only_on_workers():
        results = sp.sweep(elmo, small, client=client, **options)
    assert len(list(tmp_path.glob("killed-in-*"))) == 2
    assert not any(map(psutil.pid_exists, before))
    same_table(results, apart(sp.sweep, elmo, small, **options))
    assert shard_names(cache) == shard_names(tmp_path / "apart")
    written = (tmp_path / "write_file.log").read_text().splitlines()
    assert len(shards := [name for name in written if name.endswith(".h5")]) == len(set(shards))


def test_a_job_that_kills_every_worker_is_given_up(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with pytest.raises(sp.InputError, match="workers died in turn on one job"):
        list(spread(signal.raise_signal, [(signal.SIGKILL,)], client))
    client.wait_for_workers(2)
