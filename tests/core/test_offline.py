"""Downloads and hub models, with no network or a broken one. All of it is on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler

import numpy as np
import pooch.downloaders
import pytest

import syntaxprobe as sp
from testkit.faults import release_archive, serving

pytestmark = pytest.mark.usefixtures("cache")
ARCHIVE = release_archive()


@pytest.fixture
def nowhere():
    """The address of a port that is ours, and that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}"


@pytest.fixture
def load(monkeypatch):
    def from_server(url):
        monkeypatch.setenv("SYNTAXPROBE_UD_URL", url)
        return sp.load_treebank("ud:English-Toy")

    return from_server


def replying(*replies):
    """A server that sends these bytes to its callers in turn, and hangs up."""
    unsent = iter(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(next(unsent))

    return serving(Handler)


def ok(body, length=None):
    header = b"Content-Length: %d\r\n" % length if length else b""
    return b"HTTP/1.0 200 OK\r\n%b\r\n%b" % (header, body)


def test_no_network_is_explained_and_a_copied_file_serves(load, nowhere, cache):
    with pytest.raises(sp.InputError, match=r"tar\.gz: Connection refused\. Try again") as refusal:
        load(nowhere)
    place = str(refusal.value).split("put it at ")[1]
    assert not list((cache / "downloads").iterdir())
    (cache / place).write_bytes(ARCHIVE)
    assert len(load(nowhere).test) == 99


def test_a_server_that_never_answers_is_given_up(load, monkeypatch):
    monkeypatch.setattr(pooch.downloaders, "DEFAULT_TIMEOUT", 0.1)
    with (
        socket.create_server(("127.0.0.1", 0)) as deaf,
        pytest.raises(sp.InputError, match="timed out"),
    ):
        load(f"http://127.0.0.1:{deaf.getsockname()[1]}")


@pytest.mark.parametrize(
    "reply",
    [b"", b"HTTP/1.0 503 Busy\r\n\r\n", ok(b"<html>Sign in"), ok(ARCHIVE[:999], len(ARCHIVE))],
    ids=["silence", "error", "portal", "cut"],
)
def test_a_bad_reply_is_refused_and_forgotten(load, reply, cache):
    with replying(reply, reply) as url, pytest.raises(sp.InputError, match=url):
        load(url)
    assert not list((cache / "downloads").iterdir())
    with replying(ok(ARCHIVE)) as url:
        assert len(load(url).test) == 99


@pytest.mark.slow
def test_a_cut_that_the_server_does_not_admit_never_shortens_a_treebank(load, cache):
    """This release has no checksums, and one without its last file would have splits drawn."""
    cuts = [*range(0, len(ARCHIVE), 97), *range(len(ARCHIVE) - 60, len(ARCHIVE), 6)]
    with replying(ok(ARCHIVE)) as url:
        whole = load(url)
    for cut in cuts:
        shutil.rmtree(cache)
        with replying(ok(ARCHIVE[:cut]), ok(ARCHIVE)) as url:
            assert load(url) == whole


# The hub reads its address once, on import, so this needs a new process.
OFFLINE = """
import json, sys, time

def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise SystemExit(f"the test tried to reach {arguments[0]}")

sys.addaudithook(stay_on_loopback)
time.sleep = (waits := []).append  # Between the hub's retries
import syntaxprobe as sp

for model in sys.argv[1:]:
    try:
        encoder = sp.load_encoder(model, precision="float32")
        print(json.dumps([encoder.embed([["Otters", "swim"]], 2)[0].tolist(), sum(waits)]))
    except sp.InputError as error:
        print(json.dumps(str(error)))
print(json.dumps(list(sys.modules)))
"""


@pytest.mark.slow
def test_without_the_hub_a_fetched_model_serves_and_any_other_is_refused(
    nowhere, tiny_bert, tmp_path
):
    for name in ("whole", "cut"):
        stored, commit = tmp_path / "hub" / f"models--toy--{name}", "0" * 40
        snapshot = shutil.copytree(tiny_bert, stored / "snapshots" / commit)
        (stored / "refs").mkdir()
        (stored / "refs" / "main").write_text(commit)
    os.truncate(snapshot / "model.safetensors", 100_000)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    variables |= {"HF_ENDPOINT": nowhere, "HF_HOME": str(tmp_path)}
    command = [sys.executable, "-c", OFFLINE, "toy/whole", "toy/cut", "toy/absent"]
    printed = subprocess.check_output(command, env=variables, text=True)
    (whole, seconds_asleep), cut, absent, imported = map(json.loads, printed.splitlines())

    shutil.rmtree(tmp_path / "cache")
    expected = sp.load_encoder(tiny_bert, precision="float32").embed([["Otters", "swim"]], 2)[0]
    np.testing.assert_allclose(whole, expected, atol=1e-5)
    assert seconds_asleep == 0
    assert cut.startswith("cannot load the model toy/cut")
    assert absent.startswith("cannot load the model toy/absent") and "connect" in absent.lower()

    # A Hugging Face model needs no other family of encoders, and nothing that draws.
    assert "syntaxprobe.encoders.huggingface.hub" in imported
    others = ("syntaxprobe.msync", "syntaxprobe.tasks", "syntaxprobe.encoders.elmo", "matplotlib")
    assert not [module for module in imported if module.startswith(others)]
