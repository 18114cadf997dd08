"""ELMo against the outputs of its original TensorFlow code, and against AllenNLP itself."""

import gc
import gzip
import json
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import syntaxprobe as sp
from syntaxprobe.encoders import streams
from syntaxprobe.encoders.elmo import allennlp_backend as elmo_allennlp
from syntaxprobe.encoders.elmo import allennlp_worker
from syntaxprobe.encoders.elmo import files as elmo_files
from syntaxprobe.encoders.elmo.encoder import StatefulElmoEncoder
from syntaxprobe.encoders.elmo.network import Elmo
from testkit.random_elmo import PUBLISHED_SIZES, elmo_options, write_random_elmo

AWKWARD = [
    ["x"],
    ["naïve", "ภาษาไทย" * 3, "6 000", "🦦", "\0", "\ud800", "-LRB-"],
    ["<S>", "</S>", *("abcdefghij"[n % 10] * n for n in range(40, 51))],
]


def load(folder, **options):
    return sp.load_encoder(folder, precision="float32", device="cpu", **options)


def all_layers(encoder, sentences):
    """Shape (layers, words, width), through the cache."""
    encoder.extract([sentences], encoder.layers)
    return np.stack([np.concatenate(encoder.embed(sentences, k)) for k in encoder.layers])


def assert_matches(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-5)


@pytest.fixture(scope="module")
def toy(shared, tmp_path_factory):
    """AllenNLP's test model, beside the outputs that TensorFlow gave for it."""
    folder = tmp_path_factory.mktemp("fixtures")
    with tarfile.open(shared / "data" / "elmo" / "elmo-fixtures.tar.gz") as tar:
        tar.extractall(folder, filter="data")
    return folder / "elmo"


@pytest.fixture(scope="module")
def toy_streams(toy):
    return [
        [s.split() for s in texts] for texts in json.loads((toy / "sentences.json").read_text())
    ]


@pytest.fixture
def tiny(tmp_path):
    return write_random_elmo(tmp_path / "tiny-elmo")


@pytest.fixture(scope="module")
def allennlp(require):
    python = None
    with suppress(sp.InputError):
        python = elmo_allennlp.find_allennlp()
    require(python, "AllenNLP's environment, which `make allennlp` builds")
    return python


def both_modes(folder, backend):
    """The stateless and the stateful encoder, sharing a model, so that AllenNLP starts once."""
    stateful = load(folder, stateful=True, backend=backend)
    return stateful.stateless, stateful


@pytest.fixture(scope="module")
def toy_in_allennlp(toy, allennlp):
    return both_modes(toy, "allennlp")


# The published outputs


def check_published_outputs(encoder, toy, toy_streams):
    assert [len(stream) for stream in toy_streams] == [10, 10, 10]
    for k, stream in enumerate(toy_streams):
        with h5py.File(toy / f"lm_embeddings_{k}.hdf5") as file:
            for i, vectors in enumerate(encoder.embed(stream, layer=2)):
                assert_matches(vectors, np.concatenate(file[str(i)][()], axis=-1))


def test_all_30_sentences_match_tensorflow(toy, toy_streams):
    check_published_outputs(load(toy, stateful=True), toy, toy_streams)


def test_stateless_vectors_match_only_where_a_stream_begins(toy, toy_streams):
    vectors = load(toy).embed(toy_streams[0], layer=2)
    with h5py.File(toy / "lm_embeddings_0.hdf5") as file:
        first, second = (np.concatenate(file[key][()], axis=-1) for key in "01")
    assert_matches(vectors[0], first)
    assert abs(vectors[1] - second).max() > 0.1


@pytest.mark.parametrize("stateful", [False, True])
def test_layer_0_is_the_token_embedding_twice(toy, stateful):
    words = (toy / "vocab_test.txt").read_text(encoding="utf-8").split()
    with h5py.File(toy / "elmo_token_embeddings.hdf5") as file:
        expected = np.tile(file["embedding"][()], 2)
    assert_matches(load(toy, stateful=stateful).embed([words], layer=0)[0], expected)


def test_the_published_sizes_are_those_of_the_real_options(shared):
    path = shared / "data" / "elmo" / "elmo_2x4096_512_2048cnn_2xhighway_options.json.gz"
    assert json.loads(gzip.decompress(path.read_bytes())) == PUBLISHED_SIZES


# The two back ends


def compare(ours, theirs, sentences):
    """Returns our stateless and stateful layers."""
    found = []
    for mine, reference in zip(ours, theirs, strict=True):
        assert mine.identity != reference.identity  # Or the cache would answer for both.
        found.append(all_layers(mine, sentences))
        assert_matches(found[-1], all_layers(reference, sentences))
    return found


@pytest.mark.slow
def test_allennlp_matches_tensorflow_across_segments(
    toy, toy_streams, toy_in_allennlp, cache, monkeypatch
):
    monkeypatch.setattr(streams, "_SEGMENT_WORDS", 60)
    check_published_outputs(toy_in_allennlp[1], toy, toy_streams)


@pytest.mark.slow
def test_back_ends_agree_on_the_fixture(toy, toy_streams, toy_in_allennlp):
    sentences = [words for stream in toy_streams for words in stream] + AWKWARD
    compare(both_modes(toy, "torch"), toy_in_allennlp, sentences)


NARROW_SIZES = elmo_options(
    width=128, cell_width=1024, filters=[(1, 64), (2, 64), (3, 64)], character_width=16, highways=2
)


@pytest.mark.parametrize(
    "sizes",
    [NARROW_SIZES, pytest.param(PUBLISHED_SIZES, marks=pytest.mark.verify)],
    ids=["narrow", "published"],
)
@pytest.mark.slow
def test_back_ends_agree_where_the_clips_act(allennlp, sample, tmp_path, sizes):
    folder = write_random_elmo(tmp_path / "large", sizes)
    sentences = [sentence.words for sentence in sample.dev[:5]] + AWKWARD
    ours, theirs = both_modes(folder, "torch"), both_modes(folder, "allennlp")
    stateless, stateful = compare(ours, theirs, sentences)
    shutil.rmtree(folder)

    # The comparison could fail: activations are lively, both clips act, and state matters.
    assert stateless.shape[2] == 2 * sizes["lstm"]["projection_dim"]
    assert (stateless.std(axis=1).mean(axis=1) > 0.15).all()
    assert 0 < (abs(stateful[1]) == 3).mean() < 0.1
    assert 0 < (abs(ours[1].read_on({}, sentences[:1])[1]["cells"]) == 3).mean() < 0.5
    assert abs(stateless[2] - stateful[2]).max() > 0.5


@pytest.mark.slow
def test_back_ends_agree_on_another_architecture(allennlp, sample, tmp_path):
    options = elmo_options(depth=3, highways=2, activation="tanh", clip=None)
    folder = write_random_elmo(tmp_path / "deep", options)
    sentences = [sentence.words for sentence in sample.dev[:8]] + AWKWARD
    stateless, _ = compare(both_modes(folder, "torch"), both_modes(folder, "allennlp"), sentences)
    assert len(stateless) == 4


# Batches, streams and the cache


@pytest.mark.slow
def test_a_vector_does_not_depend_on_its_batch(tiny, sample):
    encoder, sentences = load(tiny), [sentence.words for sentence in sample.train] + AWKWARD
    together = encoder.embed(sentences, layer=2)  # More sentences than one batch takes
    for i in [*range(0, len(sentences), 20), -1, -2, -3]:
        assert_matches(together[i], encoder.encode([sentences[i]], [2])[2])
    assert_matches(
        np.concatenate(encoder.embed(sentences, 1)), encoder.encode(sentences, [1, 2])[1]
    )


def test_each_corpus_is_its_own_stream(tiny, sample, cache):
    encoder, (a, b, c) = load(tiny, stateful=True), [s.words for s in sample.dev[:3]]
    corpora = [[a, b, a], [b, a], [a, b, a], [c, b, a]]
    encoder.extract(corpora, [2])
    for corpus in corpora:
        assert_array_equal(np.concatenate(encoder.embed(corpus, 2)), encoder.encode(corpus, [2])[2])
    first, _, again = encoder.embed([a, b, a], 2)
    assert_matches(first, load(tiny).embed([a], 2)[0])
    assert abs(first - again).max() > 0.1


@pytest.fixture
def segments_read(monkeypatch):
    """Cuts streams short, and lists the segments that the model reads."""
    monkeypatch.setattr(streams, "_SEGMENT_WORDS", 50)
    seen, read_on = [], Elmo.read_on
    monkeypatch.setattr(Elmo, "read_on", lambda *given: seen.append(given[2]) or read_on(*given))
    return seen


@pytest.mark.slow
def test_a_stream_resumes_where_it_was_killed(tiny, sample, cache, segments_read, monkeypatch):
    encoder, corpus, read_on = (
        load(tiny, stateful=True),
        sample.dev[:20],
        StatefulElmoEncoder.read_on,
    )
    expected, segments = np.concatenate(encoder.embed(corpus, 2)), segments_read.copy()
    assert_matches(expected, encoder.encode([s.words for s in corpus], [2])[2])
    shutil.rmtree(cache)

    def dies_at_the_fourth(self, state, sentences):
        if sentences == segments[3]:
            raise KeyboardInterrupt
        return read_on(self, state, sentences)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StatefulElmoEncoder, "read_on", dies_at_the_fourth)
        encoder.embed(corpus, 2)
    segments_read.clear()
    assert_array_equal(np.concatenate(load(tiny, stateful=True).embed(corpus, 2)), expected)
    assert segments_read == segments[3:]


@pytest.mark.slow
def test_a_stream_survives_lost_shards_and_damaged_states(tiny, sample, cache, segments_read):
    encoder, corpus = load(tiny, stateful=True), sample.dev[:20]
    expected = np.concatenate(encoder.embed(corpus, 2))
    assert len(segments_read) > 3
    for shard in sorted(cache.rglob("*.h5"))[:2]:
        shard.unlink()
    for state in cache.rglob("*.state"):
        state.write_bytes(state.read_bytes()[:-4] + b"\1\2\3\4")
    assert_array_equal(np.concatenate(encoder.embed(corpus, 2)), expected)


def test_two_readers_of_a_stream_share_the_work(tiny, sample, cache, segments_read):
    corpus = sample.dev[:20]
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda _: load(tiny, stateful=True).embed(corpus, 2), range(2))
    assert segments_read and sum(map(len, segments_read)) == len(corpus)
    assert_array_equal(np.concatenate(one), np.concatenate(other))


def test_the_cache_follows_weights_and_options(tmp_path):
    variants = [{}, {}, {"seed": 1}, {"options": elmo_options(clip=1)}]
    folders = [write_random_elmo(tmp_path / str(i), **v) for i, v in enumerate(variants)]
    original, copy, *changed = (load(folder).identity for folder in folders)
    assert original == copy and original not in changed


# The rest of the library


@pytest.mark.slow
def test_the_command_probes_a_folder(tiny, command, tmp_path):
    flags = ["--treebank", "sample", "--max-train", 30, "--ranks", 4, "--probes", "depth"]
    assert command("probe", "--model", tiny, *flags, "--out", tmp_path / "run").returncode == 0
    table = pd.read_csv(tmp_path / "run" / "results.csv")
    assert set(table[table.model == "tiny-elmo"].layer) == {0, 1, 2}


@pytest.mark.parametrize("stateful", [False, True])
def test_baselines_build_on_layer_0(tiny, stateful, cache, segments_read):
    sentence, elmo = ["Otters", "eat", "fish"], load(tiny, stateful=stateful)
    x = load(tiny).encode([sentence], [0])[0]
    assert_matches(sp.BaselineEncoder("ELMO0", elmo).embed([sentence])[0], x)
    decayed = sp.BaselineEncoder("DECAY0", elmo).embed([sentence])[0]
    assert_matches(decayed[1], (x[0] / 2 + 2 * x[1] + x[2] / 2) / 3)
    assert not segments_read
    assert elmo.name == ("tiny-elmo (stateful)" if stateful else "tiny-elmo")


# Bad input


@pytest.mark.parametrize(
    "options, message",
    [
        ({"pooling": "first"}, "pooling does not apply to ELMo"),
        ({"revision": "main"}, "revision does not apply"),
        ({"tokenizer": "other"}, "tokenizer does not apply"),
        ({"tokenization": "2019"}, "tokenization does not apply"),
        ({"trust_remote_code": True}, "trust_remote_code does not apply"),
        ({"backend": "tensorflow"}, "backend must be one of torch, allennlp"),
        ({"stateful": "no"}, "stateful must be True or False"),
        ({"precision": "int8"}, "precision must be one of"),
        ({"device": "abacus"}, "unknown device"),
        ({"backend": "allennlp", "device": "cuda"}, "CPU only"),
    ],
)
def test_bad_arguments_are_refused_before_a_download(server, options, message):
    with pytest.raises(sp.InputError, match=message):
        sp.load_encoder("elmo:small", **options)
    assert not server.requests


def test_elmo_options_are_refused_for_other_encoders(tiny, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "tf_model.h5").touch()
    with pytest.raises(sp.InputError, match="backend does not apply to a Hugging Face model"):
        sp.load_encoder(tmp_path, backend="allennlp")
    with pytest.raises(sp.InputError, match="stateful does not apply to tiny-elmo"):
        sp.load_encoder(load(tiny), stateful=True)


@pytest.mark.parametrize(
    "options, message",
    [
        (elmo_options(width=9), r"W_proj has shape \(28, 8\), and the options need \(28, 9\)"),
        (elmo_options(highways=2), "no weights called CNN_high_1/W_carry"),
        (elmo_options(highways=0), "no place for CNN_high_0/W_carry"),
        (elmo_options(depth=1), "no place for RNN_0/RNN/MultiRNNCell/Cell1"),
        (elmo_options(depth=10**9), "lstm.n_layers must be at most"),
        (elmo_options(width="8"), "lstm.projection_dim must be a whole number"),
        (elmo_options(clip=-1), "lstm.cell_clip must be a positive number"),
        (elmo_options(activation="gelu"), "char_cnn.activation must be one of"),
        (elmo_options(filters=[(51, 4)]), "char_cnn.filters must be"),
        (elmo_options(filters=[]), "char_cnn.filters must be"),
        ({"lstm": elmo_options()["lstm"]}, "options.json: the option char_cnn.* is missing"),
        ([], "is missing"),
    ],
)
def test_options_that_do_not_fit_are_refused(tiny, options, message):
    (tiny / "options.json").write_text(json.dumps(options))
    with pytest.raises(sp.InputError, match=message):
        load(tiny)


def test_damaged_folders_are_refused(tiny):
    def refused(message):
        with pytest.raises(sp.InputError, match=message):
            load(tiny)

    weights, options = tiny / "weights.hdf5", tiny / "options.json"
    with h5py.File(weights, "r+") as file:
        file["CNN_proj/b_proj"][3] = np.nan
    refused("CNN_proj/b_proj holds NaN")
    weights.write_bytes(weights.read_bytes()[:9000])
    refused("cannot read .*weights.hdf5 as HDF5")
    options.write_text("{\n'lstm'}")
    refused("options.json, line 2: not JSON")
    shutil.copy(weights, tiny / "more_weights.hdf5")
    refused("one file of weights .* has more_weights.hdf5, weights.hdf5")
    options.unlink()
    refused("one file of options .* has none")


def test_files_may_have_any_name_and_encoding(tiny):
    expected = load(tiny).identity
    (tiny / "weights.hdf5").rename(tiny / "model.h5")
    (tiny / "options.json").unlink()
    (tiny / "sizes.json").write_text(json.dumps(elmo_options(), indent=2), encoding="utf-16")
    assert load(tiny).identity == expected


# Downloads

SMALL = "/2x1024_128_2048cnn_1xhighway/elmo_2x1024_128_2048cnn_1xhighway_"


@pytest.fixture
def server(tiny, cache, monkeypatch):
    """Publishes a tiny model as `elmo:small`, on the loopback interface."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            if (content := site.files.get(self.path)) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: site.hangs_up_after])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.files = {SMALL + path.name: path.read_bytes() for path in tiny.iterdir()}
        site.requests, site.hangs_up_after = [], None
        monkeypatch.setattr(elmo_files, "PUBLISHED_AT", f"http://127.0.0.1:{site.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


def test_a_published_model_is_downloaded_once(server, tiny):
    for _ in range(2):
        encoder = load("elmo:small")
        assert (encoder.name, encoder.identity) == ("elmo:small", load(tiny).identity)
    assert server.requests == [SMALL + "options.json", SMALL + "weights.hdf5"]
    with pytest.raises(sp.InputError, match=r"elmo:5\.5b, elmo:original, elmo:medium, elmo:small"):
        load("elmo:huge")


@pytest.mark.parametrize("part", ["options.json", "weights.hdf5"])
@pytest.mark.parametrize("fault", ["missing", "error page", "truncated", "hung up"])
def test_a_damaged_download_is_not_kept(server, tiny, cache, part, fault):
    whole = server.files[SMALL + part]
    served = {"missing": None, "error page": b"<html>", "truncated": whole[: len(whole) // 2]}
    server.files[SMALL + part] = served.get(fault, whole)
    server.hangs_up_after = len(whole) // 2 if fault == "hung up" else None
    verb = "download" if fault in ("missing", "hung up") else "use the download from"
    with pytest.raises(sp.InputError, match=f"cannot {verb} .*{part}"):
        load("elmo:small")
    assert not [*cache.rglob(f"*{part}"), *cache.rglob("*.partial")]

    server.files[SMALL + part], server.hangs_up_after = whole, None
    assert load("elmo:small").identity == load(tiny).identity


# The worker


def test_a_missing_or_unfinished_environment_is_explained(tiny, tmp_path, monkeypatch):
    monkeypatch.delenv("SYNTAXPROBE_ALLENNLP_PYTHON", raising=False)
    monkeypatch.setattr(elmo_allennlp, "DATA_FOLDER", tmp_path / "syntaxprobe" / "data")
    (tmp_path / ".venv-allennlp" / "bin").mkdir(parents=True)
    (tmp_path / ".venv-allennlp" / "bin" / "python").touch()
    with pytest.raises(sp.InputError, match="Run `make allennlp`"):
        load(tiny, backend="allennlp")


@pytest.mark.slow
def test_an_environment_without_allennlp_is_explained(tiny, cache, monkeypatch):
    monkeypatch.setenv("SYNTAXPROBE_ALLENNLP_PYTHON", sys.executable)
    with pytest.raises(sp.InputError, match=r"No module named 'allennlp'\nRun `make allennlp`"):
        load(tiny, backend="allennlp").embed([["Hello"]], 1)


def test_weights_that_change_before_the_worker_starts_are_refused(tiny, cache, monkeypatch):
    monkeypatch.setenv("SYNTAXPROBE_ALLENNLP_PYTHON", sys.executable)
    encoder = load(tiny, backend="allennlp")
    write_random_elmo(tiny, seed=1)
    with pytest.raises(sp.InputError, match="has changed"):
        encoder.embed([["Hello"]], 1)


@pytest.mark.slow
def test_a_killed_worker_is_reported_and_replaced(toy, toy_in_allennlp, cache):
    encoder, _ = toy_in_allennlp
    encoder.embed([["Hello"]], 1)
    worker = encoder.model._worker
    assert "Refused" not in worker.log.read_text()  # Nothing tried the network.
    worker.process.kill()
    with pytest.raises(sp.InputError, match="was killed by signal 9"):
        encoder.embed([["Again"]], 1)
    assert not worker.log.parent.exists()
    assert_matches(encoder.embed([["Again"]], 1)[0], load(toy).embed([["Again"]], 1)[0])

    process = encoder.model._worker.process
    encoder.model._worker = None
    gc.collect()
    assert process.poll() is not None


@pytest.mark.slow
def test_the_worker_cannot_connect():
    script = (
        "import runpy, socket, sys; "
        "sys.addaudithook(runpy.run_path(sys.argv[1])['refuse_network']); "
        "socket.socket().connect(('127.0.0.1', int(sys.argv[2])))"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = [allennlp_worker.__file__, str(listener.getsockname()[1])]
        run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert b"PermissionError: the AllenNLP worker does not use the network" in run.stderr
