"""Real faults for a job that runs in a forked process.

What is on disk changes only when a file is opened for writing, renamed or removed, or a folder is
made. Python's audit hooks report each such *moment*, so a fault can be set off at any one of them.
"""

import ctypes
import io
import multiprocessing
import os
import random
import resource
import signal
import sys
import tarfile
import threading
import time
import traceback
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from typing import Any, NamedTuple

import syntaxprobe as sp

FORK = multiprocessing.get_context("fork")  # PyTorch is imported once.
_HANG_SECONDS = 300


class Outcome(NamedTuple):
    """How a job ended: `done` with its result, `refused` with a message, `crashed` or `killed`."""

    how: str
    value: Any = None


def _child(job, prepare, pipe):
    signal.alarm(_HANG_SECONDS)
    try:
        prepare()
        pipe.send(Outcome("done", job()))
    except sp.InputError as error:
        pipe.send(Outcome("refused", str(error)))
    except BaseException:
        pipe.send(Outcome("crashed", traceback.format_exc()))
    os._exit(0)


class Forked:
    """`job()` in a process of its own, after `prepare()`."""

    def __init__(self, job, prepare=lambda: None):
        self._pipe, theirs = FORK.Pipe(duplex=False)
        self.process = FORK.Process(target=_child, args=(job, prepare, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def outcome(self):
        try:
            return self._pipe.recv()
        except EOFError:
            self.process.join()
            code = self.process.exitcode
            return Outcome("killed") if code == -signal.SIGKILL else Outcome("crashed", code)
        finally:
            self.process.join()
            self._pipe.close()


def watch(folder, action):
    """From now on, call `action(event, path)` just before each change under `folder`."""

    def hook(event, arguments):
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_write or event in ("os.rename", "os.remove", "os.mkdir"):
            path = str(arguments[event == "os.rename"])
            is_idle = event == "os.mkdir" and os.path.isdir(path)  # noqa: PTH112
            if path.startswith(str(folder)) and not is_idle:
                action(event, path)

    sys.addaudithook(hook)


def at_moment(folder, number, action):
    """From now on, count the moments, and call `action()` at the one with this number."""
    moments = iter(range(sys.maxsize))
    watch(folder, lambda *_: next(moments) == number and action())


def kill(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk(room=20):
    """The kernel fails every later write that takes a file past `room` bytes."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))


def kill_in_next_write():
    """Die with the first bytes of a file written, and not the rest."""
    fill_disk()
    signal.signal(signal.SIGXFSZ, kill)


def obey_permissions():
    """Root keeps its files, but gives up the capabilities by which it ignores their modes."""
    if os.geteuid() == 0:
        header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, none) == 0


@contextmanager
def read_only(folder):
    """A tree that cannot be changed by a process that obeys permissions."""
    modes = {path: path.stat().st_mode for path in [folder, *folder.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def overlap(folder, number, first, second, yields=True):
    """Hold `first` at a moment, while `second` runs to its end. Returns both outcomes.

    If `first` `yields`, it goes on as soon as `second` waits for a lock.
    """
    held, released = FORK.Event(), FORK.Event()

    def hold():
        held.set()
        released.wait()

    def release_on_waiting():
        sleep = time.sleep
        time.sleep = lambda seconds: released.set() or sleep(seconds)

    one = Forked(first, lambda: at_moment(folder, number, hold))
    assert held.wait(_HANG_SECONDS)
    later = (Forked(second, release_on_waiting) if yields else Forked(second)).outcome()
    released.set()
    return one.outcome(), later


@contextmanager
def serving(handler):
    """The address of a loopback server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


def release_archive():
    """A UD release whose words compress badly, so that a cut can fall in any of its files."""
    rng = random.Random(0)
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for split in ("train", "dev", "test"):
            rows = (f"1\t{rng.random()}\t_\tNUM\t_\t_\t0\troot\t_\t_\n\n" for _ in range(99))
            member = tarfile.TarInfo(f"toy/en_toy-ud-{split}.conllu")
            member.size = len(data := "".join(rows).encode())
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()
