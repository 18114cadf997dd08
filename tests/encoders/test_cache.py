"""The cache does no work twice, and never gives a stale or damaged vector."""

import multiprocessing
import os
import signal
from copy import deepcopy
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import syntaxprobe as sp
from testkit.tiny_models import tiny_model
from testkit.toy_encoder import CORPUS, ToyEncoder, expected

pytestmark = pytest.mark.usefixtures("cache")


def assert_right(encoder, corpus, layers=(0, 1, 2)):
    for layer in layers:
        wanted = np.concatenate([expected(words, layer) for words in corpus]) * encoder.scale
        np.testing.assert_allclose(np.concatenate(encoder.embed(corpus, layer)), wanted, rtol=1e-6)


def test_only_what_is_missing_is_extracted():
    encoder = ToyEncoder()
    encoder.extract([CORPUS[:3] * 2], [0])
    encoder.extract([CORPUS[1:4], CORPUS[2:4]], [0, 1])
    assert sorted(encoder.asked) == [
        (f"s{number}w0", layer) for number in range(4) for layer in (0, 1) if number or not layer
    ]
    warm = ToyEncoder()
    assert_right(warm, [CORPUS[3], CORPUS[1], CORPUS[3]], layers=[0, 1])
    assert not warm.asked


def test_words_are_not_confused_with_their_spelling():
    assert_right(ToyEncoder(), [["6 000"], ["6", "000"], ["6", "0", "00"]])


def test_a_shard_is_plain_hdf5_of_one_layer(cache):
    ToyEncoder().embed(CORPUS[:1], 2)
    [shard] = cache.rglob("*.h5")
    with h5py.File(shard) as file:
        assert dict(file.attrs) == {"format": "syntaxprobe.vectors", "version": 1, "layer": 2}
        assert file["vectors"].dtype == np.float16
        assert (file["vectors"][()] == expected(CORPUS[0], 2)).all()


@pytest.mark.parametrize(
    ("scale", "precision"), [(1e6, "float16"), (1e-9, "float16"), (1 / 3, "float32")]
)
def test_float32_where_it_is_needed_or_asked_for(scale, precision):
    assert_right(ToyEncoder(scale=scale, precision=precision), CORPUS[:2])


def test_half_and_full_precision_shards_mix():
    encoder = ToyEncoder(scale=128)
    small, large = sorted(CORPUS[0], key=lambda word: expected([word], 0)[0, 0])[::49]
    for word in (small, large):
        encoder.embed([[word]], 0)
    assert encoder.embed([[small]], 0).rows.dtype == np.float16
    assert_right(encoder, [[small], [large]], layers=[0])
    assert encoder.embed([[small], [large]], 0).rows.dtype == np.float32


def test_nan_is_refused_and_not_stored(cache):
    with pytest.raises(sp.InputError, match="NaN or infinity in layer 1"):
        ToyEncoder(scale=np.nan).embed(CORPUS[:1], 1)
    assert not list(cache.rglob("*.h5"))


@pytest.mark.parametrize("suffix", ["h5", "keys"])
@pytest.mark.parametrize(
    "damage",
    [lambda d: d[: len(d) // 2], lambda d: d[:-9] + bytes([d[-9] ^ 1]) + d[-8:], lambda d: b""],
    ids=["cut", "changed", "emptied"],
)
def test_a_damaged_file_is_never_used(cache, suffix, damage):
    ToyEncoder().extract([CORPUS[:4], CORPUS[4:9]], [0])
    path = min(cache.rglob(f"*.{suffix}"), key=lambda path: path.stat().st_size)
    path.write_bytes(damage(path.read_bytes()))
    assert_right(encoder := ToyEncoder(), CORPUS[:9], layers=[0])
    assert len(encoder.asked) == 4


@pytest.mark.slow
def test_a_changed_model_or_tokenizer_is_not_served_old_vectors(tmp_path):
    words = [["Otters", "swim"]]
    model, tokenizer = deepcopy(tiny_model("bert"))
    encoder = sp.load_encoder(model, tokenizer)
    seen = [encoder.embed(words, 1)[0]]
    model.encoder.layer[0].output.dense.bias.data[0] += 1
    seen.append(encoder.embed(words, 1)[0])
    tokenizer.backend_tokenizer.normalizer.lowercase = True
    seen.append(encoder.embed(words, 1)[0])
    for seed, changes in [(1, {}), (2, {}), (2, {"layer_norm_eps": 1.0})]:
        for part in tiny_model("bert", seed, **changes):
            part.save_pretrained(tmp_path / "checkpoint")
        seen.append(sp.load_encoder(tmp_path / "checkpoint").embed(words, 1)[0])
    assert len({vectors.tobytes() for vectors in seen}) == len(seen)


@pytest.mark.slow
def test_a_checkpoint_without_a_pooler_keeps_its_fingerprint(tmp_path):
    model, tokenizer = tiny_model("roberta")
    model.pooler = None
    model.save_pretrained(tmp_path)
    first, second = (sp.load_encoder(tmp_path, tokenizer) for _ in range(2))
    assert not torch.equal(*(e.transformer.module.pooler.dense.weight for e in (first, second)))
    assert first.identity == second.identity


def die_after(count):
    """Let `count` files be written, and be killed in the middle of the next."""
    write, calls = Path.write_bytes, iter(range(count))

    def write_or_die(path, data):
        if next(calls, None) is None:
            write(path, data[: len(data) // 2])
            os.kill(os.getpid(), signal.SIGKILL)
        write(path, data)

    Path.write_bytes = write_or_die


def start(log, files=None):
    """A process that extracts the corpus. It is forked, so that PyTorch is imported once."""

    def extract():
        torch.set_num_threads(1)  # The parent's threads do not survive a fork.
        if files is not None:
            die_after(files)
        ToyEncoder(log=log).extract([CORPUS], [0, 1, 2])

    (process := multiprocessing.get_context("fork").Process(target=extract, daemon=True)).start()
    return process


def status(process):
    process.join(120)
    return process.exitcode


@pytest.mark.parametrize("files", [5, 7])  # Killed in the second group's list, or among its shards
@pytest.mark.slow
def test_a_killed_run_resumes(tmp_path, files):
    assert status(start(tmp_path / "log", files)) == -signal.SIGKILL
    first_group = set((tmp_path / "log").read_text().split()[:164])
    assert_right(encoder := ToyEncoder(), CORPUS)
    assert encoder.asked and not first_group & {word for word, _ in encoder.asked}


@pytest.mark.slow
def test_two_processes_share_the_work(tmp_path):
    processes = [start(tmp_path / f"{number}.log") for number in range(2)]
    assert [status(process) for process in processes] == [0, 0]
    extracted = [word for log in tmp_path.glob("*.log") for word in log.read_text().split()]
    assert sorted(extracted) == sorted(words[0] for words in CORPUS)
    assert_right(encoder := ToyEncoder(), CORPUS)
    assert not encoder.asked


@pytest.mark.slow
def test_the_space_is_announced_first(cache, capsys, monkeypatch):
    monkeypatch.setenv("SYNTAXPROBE_QUIET", "0")
    ToyEncoder().extract([CORPUS], [0, 1])
    assert "This needs 1.23 MB" in capsys.readouterr().err
    assert sum(p.stat().st_size for p in cache.rglob("*.h5")) == pytest.approx(1.23e6, rel=0.01)


@pytest.mark.slow
def test_the_least_recently_used_gives_way(cache, monkeypatch):
    monkeypatch.setenv("SYNTAXPROBE_CACHE_GB", "0.0013")  # Two layers of 0.62 MB
    encoder = ToyEncoder()
    encoder.extract([CORPUS], [0, 1])
    for path in cache.rglob("*.h5"):
        os.utime(path, (1, 1))
    encoder.embed(CORPUS, 0)
    encoder.embed(CORPUS, 2)
    assert sum(path.stat().st_size for path in cache.rglob("*.h5")) <= 1.3e6
    encoder.asked.clear()
    assert_right(encoder, CORPUS, layers=[0, 2])
    assert not encoder.asked
    with pytest.raises(sp.InputError, match=r"need 1\.\d+ MB, and the cache is capped at 1.3 MB"):
        encoder.extract([CORPUS], [0, 1, 2])
    assert not encoder.asked


def test_too_little_disk_is_refused_first(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    with pytest.raises(sp.InputError, match=r"need 615 kB.*has 1 kB free"):
        (encoder := ToyEncoder()).embed(CORPUS, 0)
    assert not encoder.asked


@pytest.mark.slow
def test_list_and_clear(command):
    ToyEncoder("first").extract([CORPUS[:9]], [0, 1, 2])
    ToyEncoder("second").extract([CORPUS[:9]], [1])
    listed = sorted(command("cache").stdout.splitlines()[:-1])
    assert [(line.split()[0], line.split()[-1]) for line in listed] == [
        ("first", "0-2"),
        ("second", "1"),
    ]
    assert command("cache", "clear", "third").returncode == 2
    assert command("cache", "clear", "first").returncode == 0
    assert [line.split()[0] for line in command("cache", "list").stdout.splitlines()[:-1]] == [
        "second"
    ]
    command("cache", "clear")
    assert command("cache").stdout.startswith("0 B")
