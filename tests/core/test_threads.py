"""Work that is shared among threads gives what one thread gives, and can be stopped."""

import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal

import syntaxprobe as sp
from syntaxprobe.core.memory import memory_budget, within_memory
from syntaxprobe.core.threads import count_workers, side_by_side, stop_if_abandoned
from syntaxprobe.probes.structural import StructuralProbe
from testkit.tiny_models import tiny_model


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_workers_share_the_threads_and_the_budget(threads):
    threads(4)
    with within_memory("1GB"):
        seen = side_by_side(lambda _: (torch.get_num_threads(), memory_budget()), range(5), 2)
        assert list(seen) == [(2, 10**9)] * 5
        assert [count_workers(9, size) for size in (1, 10**8, 10**9)] == [4, 2, 1]
    later = []
    (thread := threading.Thread(target=lambda: later.append(torch.get_num_threads()))).start()
    thread.join()
    assert later == [4] and torch.get_num_threads() == 4


def test_an_error_stops_the_other_jobs_and_starts_no_more():
    begun, stopped, meeting = [], [], threading.Barrier(2, timeout=10)

    def job(number):
        begun.append(number)
        meeting.wait()
        if number == 0:
            raise KeyError(number)
        with pytest.raises(CancelledError):
            for _ in range(1000):
                stop_if_abandoned()
                threading.Event().wait(0.01)
        stopped.append(number)

    with pytest.raises(KeyError):
        list(side_by_side(job, range(9), 2))
    assert sorted(begun) == [0, 1] and stopped == [1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "options"),
    [("bert", {}), ("modernbert", {}), ("gpt2", {"dtype": "mixed"}), ("smollm2", {"site": "mlp"})],
)
@pytest.mark.parametrize("layers", [[1], [0, 2, 3]])
def test_vectors_do_not_depend_on_threads(family, options, layers, threads, sample, tmp_path):
    for part in tiny_model(family):
        part.save_pretrained(tmp_path)
    encoder, words, found = sp.load_encoder(tmp_path, **options), sample.train[:150], []
    for count in (1, 3):
        threads(count)
        found.append(encoder.encode([list(s.words) for s in words], layers))
    assert len(encoder._idle) == 3 or torch.cuda.is_available()
    for layer in layers:
        np.testing.assert_allclose(found[1][layer], found[0][layer], atol=1e-5)


@pytest.mark.slow
def test_a_sweep_on_threads_reads_each_layer_once(
    encoder, treebank, threads, tmp_path, monkeypatch
):
    fitters, reads, fit, tables = set(), [], StructuralProbe.fit, []

    def spy(*arguments, **options):
        fitters.add(threading.current_thread())
        return fit(*arguments, **options)

    class Own:
        name, layers = "own", [1, 2]

        def embed(self, sentences, layer):
            assert threading.current_thread() is threading.main_thread()
            return encoder.embed(sentences, layer)

    monkeypatch.setattr(StructuralProbe, "fit", spy)
    options = {"layers": [1, 2], "ranks": 4, "seeds": [0, 1], "device": "cpu"}
    for count in (1, 3):
        threads(count)
        monkeypatch.setenv("SYNTAXPROBE_CACHE", str(tmp_path / str(count)))
        tables.append(sp.sweep([Own(), encoder], treebank, **options).table)
    assert_frame_equal(*tables)
    assert len(fitters) > 2

    embed = encoder.embed
    monkeypatch.setattr(encoder, "embed", lambda s, layer: reads.append(layer) or embed(s, layer))
    sp.sweep(encoder, treebank, **options | {"ranks": 3})
    assert reads == [1, 1, 1, 2, 2, 2]  # Train, dev and test
