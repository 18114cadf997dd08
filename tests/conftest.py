"""Fixtures for all tests: a private cache, the shared corpora, and tiny models."""

import gc
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import syntaxprobe as sp
from testkit.paths import ROOT
from testkit.tiny_models import tiny_model

SHARED = Path(os.environ.get("SYNTAXPROBE_SHARED", ROOT.parent / "shared"))

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time of their making, and parallel workers must agree on tests' names."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_finish():
    """Spares the garbage collector the libraries' millions of objects, which never die."""
    gc.freeze()


@pytest.fixture(scope="session")
def require():
    """Skip a test for want of something, or fail it where SYNTAXPROBE_NO_SKIPS is set."""

    def check(is_present, what):
        if not is_present:
            stop = pytest.fail if os.environ.get("SYNTAXPROBE_NO_SKIPS") else pytest.skip
            stop(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def shared(require):
    require((SHARED / "data").is_dir(), "the corpora in ../shared, or in SYNTAXPROBE_SHARED")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Keeps every test out of the user's cache. Parallel workers share one."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNTAXPROBE_CACHE", str(folder / "cache"))
        patch.setenv("SYNTAXPROBE_QUIET", "1")
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)  # For subprocesses
        for name in ("CACHE_GB", "MEMORY", "SCRATCH"):
            patch.delenv(f"SYNTAXPROBE_{name}", raising=False)
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache for one test."""
    monkeypatch.setenv("SYNTAXPROBE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def sample():
    return sp.load_treebank("sample")


@pytest.fixture(scope="session")
def ewt(shared):
    return sp.load_treebank(shared / "data" / "ud-english-ewt")


@pytest.fixture(scope="session")
def bert():
    return sp.load_encoder("google-bert/bert-base-cased")


@pytest.fixture(scope="session")
def ewt_dev_vectors(ewt):
    """Layer 7 of BERT-base in float32, as the 2019 code had it."""
    return sp.load_encoder("google-bert/bert-base-cased", precision="float32").embed(ewt.dev, 7)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of a random BERT, 3 blocks deep and 32 wide, with the real tokenizer."""
    folder = tmp_path_factory.mktemp("models") / "tiny-bert"
    for part in tiny_model("bert"):
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def encoder(tiny_bert):
    return sp.load_encoder(tiny_bert)


@pytest.fixture(scope="module")
def treebank(sample):
    """A few of the sample's sentences."""
    return sp.Treebank(sample.train[:12], sample.dev[:10], sample.test[:30], name="few")


@pytest.fixture
def command(capsys):
    """Run the command line in this process. Returns its status, output and errors."""
    from syntaxprobe.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def program():
    """The installed command, for tests that need a process of their own."""
    return Path(sys.executable).with_name("syntaxprobe")


@pytest.fixture
def server(tmp_path):
    """A loopback web server for the files in `folder`, which lists its `requests`."""
    folder, requests = tmp_path / "served", []
    folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

        def log_error(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{httpd.server_port}"
        yield SimpleNamespace(url=url, folder=folder, requests=requests)
        httpd.shutdown()
