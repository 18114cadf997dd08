"""An encoder that carries state and never changes, for the example in tests/stored."""

import numpy as np

from syntaxprobe.encoders.identity import EncoderIdentity
from syntaxprobe.encoders.streams import StreamEncoder

STREAM = [["word"] * 1400] * 3 + [["the", "end"]]  # Two segments


class RunningCount(StreamEncoder):
    """A word's vector is the number of sentences before its own."""

    def __init__(self):
        super().__init__("count", [1])
        self.asked = []

    @property
    def identity(self):
        return EncoderIdentity(self.name, "count", precision=self.precision)

    def read_on(self, state, sentences):
        self.asked += sentences
        counts = state.get("read", np.zeros(1)) + np.arange(len(sentences))
        rows = np.repeat(counts, [len(words) for words in sentences]).astype("f")[:, None]
        return [rows], {"read": counts[-1:] + 1}
