"""ELMo models with random weights, in AllenNLP's two files."""

import json
import math
from pathlib import Path

import h5py
import numpy as np

from syntaxprobe.encoders.elmo.files import parse_options


def elmo_options(
    width=8,
    cell_width=32,
    filters=((1, 4), (2, 8), (4, 16)),
    character_width=4,
    highways=1,
    depth=2,
    activation="relu",
    clip=3,
):
    """Options as AllenNLP writes them. The defaults are tiny: each layer is 16 wide."""
    return {
        "char_cnn": {
            "embedding": {"dim": character_width},
            "filters": [list(pair) for pair in filters],
            "activation": activation,
            "n_highway": highways,
            "n_characters": 262,
            "max_characters_per_token": 50,
        },
        "lstm": {
            "dim": cell_width,
            "projection_dim": width,
            "n_layers": depth,
            "cell_clip": clip,
            "proj_clip": clip,
            "use_skip_connections": True,
        },
    }


PUBLISHED_SIZES = elmo_options(
    width=512,
    cell_width=4096,
    filters=[(1, 32), (2, 32), (3, 64), (4, 128), (5, 256), (6, 512), (7, 1024)],
    character_width=16,
    highways=2,
)


def _spread(name, shape):
    """Keeps activations near 1, with a few at each clip, and the recurrence short of chaos."""
    if len(shape) == 1 or name == "char_embed":
        return 1 if name.endswith(("/B", "char_embed")) else 0.1
    gain = {"W_P_0": 2.5, "W_proj": 1.6, "W_0": 0.6}.get(name.rpartition("/")[2], 0.7)
    return gain / math.sqrt(math.prod(shape[:-1]))


def write_random_elmo(folder, options=None, seed=0):
    """Write a model that `load_encoder` reads from `folder`, and return the folder."""
    folder, options, rng = Path(folder), options or elmo_options(), np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "options.json").write_text(json.dumps(options))
    with h5py.File(folder / "weights.hdf5", "w") as file:
        for name, shape in parse_options(options).shapes().items():
            file[name] = _spread(name, shape) * rng.standard_normal(shape, dtype=np.float32)
    return folder
