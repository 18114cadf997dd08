"""The 2019 file formats, written plainly and without the library."""

import json
from functools import cache

import h5py
import numpy as np
import yaml
from transformers import AutoTokenizer

FIELDNAMES = [
    "index", "sentence", "lemma_sentence", "upos_sentence", "xpos_sentence", "morph",
    "head_indices", "governance_relations", "secondary_relations", "extra_info", "embeddings",
]  # fmt: skip
PUNCTUATION = {"``", "''", ",", ".", ":", "-LRB-", "-RRB-"}


def read_rows(text):
    """Every row of every sentence, multiword tokens and empty nodes included."""
    blocks = text.strip().split("\n\n")
    return [[row.split("\t") for row in block.split("\n") if row[0] != "#"] for block in blocks]


def is_word(row):
    return row[0].isdigit()


@cache
def vocabulary():
    return AutoTokenizer.from_pretrained("google-bert/bert-base-cased").get_vocab()


def wordpiece(word):
    """Greedy longest match."""
    pieces, rest = [], word
    while rest:
        mark = "##" * bool(pieces)
        size = max(
            (n for n in range(1, len(rest) + 1) if mark + rest[:n] in vocabulary()), default=0
        )
        if not size or len(word) > 100:
            return ["[UNK]"]
        pieces.append(mark + rest[:size])
        rest = rest[size:]
    return pieces


def bert_pieces(forms):
    """A sentence's pieces, and the number of the form that each is from."""
    owned = [
        (p, n) for n, form in enumerate(forms) for part in form.split() for p in wordpiece(part)
    ]
    return list(zip(("[CLS]", -1), *owned, ("[SEP]", -1)))


def mean_of_pieces(array, owners):
    """`(layers, pieces, width)` to `(layers, forms, width)`."""
    owners = np.array(owners)
    return np.stack([array[:, owners == n].mean(axis=1) for n in range(owners.max() + 1)], axis=1)


def write_hdf5(path, arrays, index=None):
    with h5py.File(path, "w") as file:
        for key, array in enumerate(arrays):
            file[str(key)] = np.asarray(array, dtype=np.float32)
        if index is not None:
            text = json.dumps({sentence: str(key) for sentence, key in index.items()})
            file.create_dataset("sentence_to_index", (1,), h5py.string_dtype(), data=[text])
    return path


def write_config(path, task="distance", changes=()):
    """A config for files beside it. `changes` maps dotted keys to values; None removes a key."""

    def files(suffix):
        return {"root": ".", **{f"{s}_path": f"{s}.{suffix}" for s in ("train", "dev", "test")}}

    config = {
        "dataset": {
            "observation_fieldnames": FIELDNAMES,
            "corpus": files("conllu"),
            "embeddings": {"type": "token", **files("hdf5")},
            "batch_size": 20,
        },
        "model": {"hidden_dim": 48, "model_type": "ELMo-disk", "use_disk": True, "model_layer": 1},
        "probe": {
            "task_signature": {"distance": "word_pair", "depth": "word"}[task],
            "task_name": f"parse-{task}",
            "maximum_rank": 40,
            "psd_parameters": True,
            "diagonal": False,
            "params_path": "predictor.params",
        },
        "probe_training": {"epochs": 30, "loss": "L1"},
        "reporting": {
            "root": "results",
            "observation_paths": {"dev_path": "unused"},
            "reporting_methods": ["spearmanr", {"distance": "uuas", "depth": "root_acc"}[task]],
        },
    }
    for key, value in dict(changes).items():
        *parents, last = key.split(".")
        section = config
        for parent in parents:
            section = section[parent]
        if value is None:
            del section[last]
        else:
            section[last] = value
    path.write_text(yaml.safe_dump(config))
    return path
