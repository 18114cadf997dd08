"""A cached encoder whose vectors are known, and that logs its work.

As a script it extracts `CORPUS`, logging to its first argument. A second names how many files it
may write before it is killed in the middle of the next.
"""

import os
import signal
import sys
import time
import zlib
from pathlib import Path

import numpy as np

from syntaxprobe.encoders.cache import CachedEncoder
from syntaxprobe.encoders.identity import EncoderIdentity

CORPUS = [[f"s{number}w{word}" for word in range(50)] for number in range(1400)]


def expected(words, layer):
    return np.array([[zlib.crc32(word.encode()) % 1000, layer, 1, 2] for word in words], "f")


class ToyEncoder(CachedEncoder):
    def __init__(self, name="toy", scale=1.0, precision="float16", log=None):
        super().__init__(name, [4, 4, 4], precision)
        self.scale, self.log, self.asked = scale, log, []

    @property
    def identity(self):
        return EncoderIdentity(self.name, f"{self.name} {self.scale}", precision=self.precision)

    def encode(self, sentences, layers):
        self.asked += [(words[0], layer) for words in sentences for layer in layers]
        if self.log:
            with self.log.open("a") as file:
                file.write("".join(f"{words[0]}\n" for words in sentences))
            time.sleep(0.3)  # Gives a second process time to come upon this group.
        joined = [word for words in sentences for word in words]
        return {layer: expected(joined, layer) * np.float32(self.scale) for layer in layers}


def die_after(count):
    write, calls = Path.write_bytes, iter(range(count))

    def write_or_die(path, data):
        if next(calls, None) is None:
            write(path, data[: len(data) // 2])
            os.kill(os.getpid(), signal.SIGKILL)
        write(path, data)

    Path.write_bytes = write_or_die


if __name__ == "__main__":
    if len(sys.argv) > 2:
        die_after(int(sys.argv[2]))
    ToyEncoder(log=Path(sys.argv[1])).extract([CORPUS], [0, 1, 2])
