"""A layer over the memory budget gives what it gives in memory, bit for bit, or a clear error."""

import errno
import os
import pickle
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import syntaxprobe as sp
from syntaxprobe.core import memory, rows
from syntaxprobe.core.devices import _prefers_onednn
from syntaxprobe.core.memory import memory_budget, within_memory
from syntaxprobe.core.rows import DiskRows
from syntaxprobe.encoders import shards
from syntaxprobe.encoders.baselines import BaselineEncoder
from testkit.memory import no_room, noise
from testkit.tiny_models import tiny_model
from testkit.toy_encoder import CORPUS, ToyEncoder, expected

pytestmark = pytest.mark.usefixtures("cache")


@pytest.mark.slow
def test_other_encoders_stream(sample, tmp_path):
    corpus, encoder = sample.dev[:9], sp.load_encoder(*tiny_model("bert"))
    with h5py.File(tmp_path / "vectors.hdf5", "w") as file:
        for number, array in enumerate(noise(corpus)):
            file[str(number)] = array[None]
    encoders = [sp.from_hdf5(tmp_path / "vectors.hdf5", corpus)]
    encoders += [BaselineEncoder(kind, encoder) for kind in ("ELMO0", "DECAY0", "PROJ0")]
    wanted = [list(each.embed(corpus, 0)) for each in encoders]
    with no_room():
        found = [each.embed(corpus, 0) for each in encoders]
    assert all(isinstance(vectors.rows, DiskRows) for vectors in found)
    np.testing.assert_equal([list(vectors) for vectors in found], wanted)


@pytest.mark.slow
def test_a_tagger_streams():
    corpus = [sp.TaggedSentence(words[:4], ["B-X", "I-X", "O", "B-X"]) for words in CORPUS[:6]]

    def train():
        return sp.Tagger(ToyEncoder(), hidden=4, epochs=2).fit(corpus).fingerprint()

    wanted = train()
    with no_room():
        assert train() == wanted


@given(st.lists(st.integers(-9, 8), max_size=12), st.slices(9), st.booleans())
def test_rows_on_disk_index_as_an_array_does(numbers, span, has_preadv):
    table, stored = np.arange(27, dtype=np.float32).reshape(9, 3), DiskRows(9, 3, np.float32)
    with pytest.MonkeyPatch.context() as patch:
        for name in () if has_preadv else ("preadv", "pwritev"):
            patch.delattr(os, name)
        stored[:] = table
        stored[span] = table[span] = -table[span]
        for index in (np.array(numbers, dtype=int), span, slice(None)):
            np.testing.assert_array_equal(stored[index], table[index], strict=True)


def test_half_and_full_precision_shards_mix_on_disk():
    encoder = ToyEncoder(scale=128)
    small, large = sorted(CORPUS[0], key=lambda word: expected([word], 0)[0, 0])[::49]
    assert [encoder.embed([[word]], 0).rows.dtype for word in (small, large)] == ["f2", "f4"]
    with no_room():
        found = encoder.embed([[small], [large]], 0)
    np.testing.assert_array_equal(np.concatenate(found), expected([small, large], 0) * 128)


def test_a_streamed_layer_outlives_the_cache_and_leaves_no_file(cache):
    with no_room():
        vectors = ToyEncoder().embed(CORPUS[:9], 1)
    assert [path.name for path in cache.iterdir()] == ["vectors"]
    shutil.rmtree(cache)
    wanted = [expected(words, 1) for words in CORPUS[:9]]
    np.testing.assert_equal(list(vectors), wanted)
    np.testing.assert_equal(list(pickle.loads(pickle.dumps(vectors))), wanted)


@pytest.mark.parametrize("evictions", [1, 100])
def test_shards_that_are_evicted_while_a_layer_is_read(cache, monkeypatch, evictions):
    encoder, read, turns = ToyEncoder(), shards._read_shard, iter(range(evictions))
    encoder.extract([CORPUS[:4], CORPUS[4:9]], [0])

    def read_then_evict(path):
        found = read(path)
        if found is not None and next(turns, None) is not None:
            for other in set(cache.rglob("*.h5")) - {path}:
                other.unlink()
        return found

    monkeypatch.setattr(shards, "_read_shard", read_then_evict)
    with no_room():
        if evictions > 1:
            with pytest.raises(sp.InputError, match="vectors keep vanishing"):
                encoder.embed(CORPUS[:9], 0)
        else:
            found = encoder.embed(CORPUS[:9], 0)
            np.testing.assert_equal(list(found), [expected(words, 0) for words in CORPUS[:9]])


def test_a_layer_over_the_cap_is_refused_before_extraction(monkeypatch):
    monkeypatch.setenv("SYNTAXPROBE_CACHE_GB", "0.0001")
    with no_room(), pytest.raises(sp.InputError, match="the cache is capped at 100 kB"):
        (encoder := ToyEncoder()).embed(CORPUS, 0)
    assert not encoder.asked


def test_a_full_scratch_disk_is_named(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setenv("SYNTAXPROBE_SCRATCH", str(tmp_path / "local"))
    with pytest.raises(sp.InputError, match=r"kept in .*local: they need 4e\+06 TB, and it has"):
        rows.new_rows(10**12, 10**6, np.float32)
    monkeypatch.setattr(os, "pwritev", fail)
    with no_room(), pytest.raises(sp.InputError, match=r"kept in .*local: No space left"):
        ToyEncoder().embed(CORPUS[:2], 0)


def test_the_budget_comes_from_the_argument_the_variable_or_the_job(monkeypatch):
    monkeypatch.delenv("SYNTAXPROBE_MEMORY", raising=False)
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "256")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    monkeypatch.setattr(memory, "_job_memory", memory._job_memory.__wrapped__)
    assert memory_budget() == 2**28
    monkeypatch.setenv("SYNTAXPROBE_MEMORY", "3GB")
    with within_memory("1 GB"):
        assert memory_budget() == 1e9
    assert memory_budget() == 3e9
    monkeypatch.setenv("SYNTAXPROBE_MEMORY", "-3GB")
    with pytest.raises(sp.InputError, match="SYNTAXPROBE_MEMORY must be a size"):
        memory_budget()


def test_layers_are_held_until_their_share_is_taken(monkeypatch):
    monkeypatch.setattr(memory, "_held", {})
    with within_memory("400MB"):  # Half is to work in, and kernels take a quarter.
        layers = [rows.new_rows(10_000, 1000, np.float32) for _ in range(3)]
        assert [type(layer) for layer in layers] == [np.ndarray, np.ndarray, DiskRows]
        del layers
        assert isinstance(rows.new_rows(20_000, 1000, np.float32), np.ndarray)


@pytest.mark.parametrize(("budget", "kernels"), [("280MB", "100"), ("8GB", None)])
def test_kernels_are_limited_under_a_small_budget_only(monkeypatch, budget, kernels):
    monkeypatch.setattr(os, "environ", {"SYNTAXPROBE_MEMORY": budget})
    _prefers_onednn.__wrapped__()
    assert os.environ.get("ONEDNN_PRIMITIVE_CACHE_CAPACITY") == kernels
    assert os.environ.get("LRU_CACHE_CAPACITY") == kernels


def test_a_budget_too_small_is_refused_with_one_that_will_do():
    encoder, long = ToyEncoder(), sp.Sentence(["a"] * 1000, range(1000))
    encoder.widths = [4000] * 3
    with within_memory("100MB"):
        with pytest.raises(
            sp.InputError, match=r"100 MB is too small: extracting 3 layer"
        ) as found:
            encoder.extract([CORPUS], [0, 1, 2])
        with pytest.raises(sp.InputError, match=r"too small: training .* of up to 1,000 words"):
            sp.DistanceProbe(2).fit(noise([long]), [long])
    assert not encoder.asked
    with within_memory(found.value.args[0].split("needs ")[1].split(";")[0]):
        assert encoder.prepare([CORPUS], [0, 1, 2])
