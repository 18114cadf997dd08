"""A cached encoder whose vectors are known, and that logs its work."""

import time
import zlib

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
