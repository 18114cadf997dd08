"""Extraction and single probes, beside the programs that people would otherwise use.

    python -m benchmarks.peers [TREEBANK] [--code-2019 FOLDER] [--epochs 5]

FOLDER is your own checkout of john-hewitt/structural-probes, outside this repository. Without it,
that row is left out. It and `syntaxprobe run` get the same config and files. Probes read layer 7
of BERT-base, and the structural probe has rank 128.
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import yaml
from minicons import cwe
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import syntaxprobe as sp
from benchmarks.common import (
    BERT,
    COMMAND_LINE,
    GPT2,
    add_treebank,
    print_machine,
    print_row,
    run_python,
    seconds,
)
from syntaxprobe.encoders.vectors import Vectors
from testkit.plain_2019 import FIELDNAMES

LAYER = 7
# PyYAML has since made its loader a required argument. The code itself runs as it is.
AS_IN_2019 = """
import runpy, sys, yaml
yaml.load = lambda file, load=yaml.load: load(file, yaml.SafeLoader)
sys.path.insert(0, folder := sys.argv.pop(1))
runpy.run_path(f"{folder}/run_experiment.py", run_name="__main__")
"""


def report(work: str, peer: str, theirs: float, ours: float, remark: str) -> None:
    print_row(work, peer, f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.2f}", remark)


def time_extraction(name: str, sentences: sp.Corpus) -> tuple[float, float]:
    """Seconds to extract and store all layers from an empty cache, and pieces a second."""
    encoder = sp.load_encoder(name, device="cpu")
    with tempfile.TemporaryDirectory() as os.environ["SYNTAXPROBE_CACHE"]:
        # The first extraction hashes the weights, which does not grow with the corpus.
        encoder.extract([sp.load_treebank("sample").train[:80]], encoder.layers)
        taken = seconds(lambda: encoder.extract([sentences], encoder.layers))
    own = encoder.split([list(sentence.words) for sentence in sentences])
    return taken, sum(len(p.ids) + sum(map(len, encoder.special_tokens)) for p in own) / taken


def against_minicons(sentences: sp.Corpus) -> None:
    """It gets sorted batches of its best size, and need neither pool its pieces nor store them."""
    peer, texts = cwe.CWE(BERT, "cpu"), sorted((" ".join(s.words) for s in sentences), key=len)
    type(peer.tokenizer).batch_encode_plus = type(peer.tokenizer).__call__  # Its name until now

    def encode(size: int) -> None:
        for start in range(0, len(texts), size):
            peer.encode_text(texts[start : start + size], layer="all")

    theirs, size = min((seconds(partial(encode, size)), size) for size in (8, 32))
    ours, _ = time_extraction(BERT, sentences)
    work = f"Extract 13 layers of {len(sentences):,} sentences"
    report(work, "minicons", theirs, ours, f"Batches of {size}")


def compare_rates(sentences: sp.Corpus) -> None:
    """The two take turns, since a shared machine's speed drifts by more than they differ."""
    turns = [[time_extraction(name, sentences)[1] for name in (BERT, GPT2)] for _ in range(3)]
    bert, gpt2 = np.median(turns, axis=0)
    print(f"Pieces a second: BERT-base {bert:,.0f}, GPT-2 {gpt2:,.0f} ({gpt2 / bert:.0%})\n")


def against_scikit_learn(treebank: sp.Treebank, vectors: dict[str, Vectors]) -> None:
    rows = {split: np.concatenate(list(own)) for split, own in vectors.items()}
    tags = {split: [t for s in part for t in s.upos] for split, part in treebank.splits.items()}
    peer = make_pipeline(StandardScaler(), LogisticRegression())
    theirs = seconds(lambda: peer.fit(rows["train"], tags["train"]))
    probe, dev = sp.LinearProbe("upos", device="cpu"), (vectors["dev"], treebank.dev)
    ours = seconds(lambda: probe.fit(vectors["train"], treebank.train, dev))
    scores = peer.score(rows["test"], tags["test"])
    remark = f"{scores:.2%} and {probe.evaluate(vectors['test'], treebank.test)['accuracy']:.2%}"
    report("Train a linear probe of UPOS", "scikit-learn", theirs, ours, remark)


def write_2019_files(folder: Path, treebank: sp.Treebank, vectors: dict[str, Vectors]) -> None:
    for split, part in treebank.splits.items():
        with (folder / f"{split}.conllu").open("w", encoding="utf-8") as file:
            for s in part:  # That code takes the rows of multiword tokens for words.
                for n, (word, tag, head) in enumerate(zip(s.words, s.xpos, s.heads), 1):
                    print(n, word, "_", "_", tag, "_", head, "_", "_", "_", sep="\t", file=file)
                print(file=file)
        with h5py.File(folder / f"{split}.hdf5", "w") as arrays:
            for number, array in enumerate(vectors[split]):
                arrays[str(number)] = array[None]


def against_2019(
    code: Path, epochs: int, treebank: sp.Treebank, vectors: dict[str, Vectors], folder: Path
) -> None:
    write_2019_files(folder, treebank, vectors)
    corpus, embeddings = (
        {"root": str(folder), **{f"{split}_path": f"{split}.{ending}" for split in vectors}}
        for ending in ("conllu", "hdf5")
    )
    dataset = {"corpus": corpus, "embeddings": embeddings, "batch_size": 20}
    model = {"model_type": "ELMo-disk", "use_disk": True, "hidden_dim": 768, "model_layer": 0}
    probe = {"task_signature": "word_pair", "task_name": "parse-distance", "maximum_rank": 128}
    config = {
        "dataset": dataset | {"observation_fieldnames": list(FIELDNAMES)},
        "model": model,
        "probe": probe | {"psd_parameters": True, "params_path": "predictor.params"},
        "probe_training": {"epochs": epochs, "loss": "L1"},
        "reporting": {"root": str(folder), "reporting_methods": ["spearmanr", "uuas"]},
    }
    (file := folder / "config.yaml").write_text(yaml.safe_dump(config))
    flags = [file, "--seed", 1, "--train-probe", 1, "--results-dir"]
    quiet = {"TQDM_DISABLE": 1, "CUDA_VISIBLE_DEVICES": ""}
    theirs = run_python(AS_IN_2019, code / "structural-probes", *flags, folder / "theirs", **quiet)
    ours = run_python(COMMAND_LINE, "run", *flags, folder / "ours", **quiet)
    uuas = [float((folder / side / "dev.uuas").read_text()) for side in ("theirs", "ours")]
    remark = f"UUAS {uuas[0]:.1%} and {uuas[1]:.1%}"
    work = f"Run a distance probe's config, {epochs} epochs"
    report(work, "The 2019 code", theirs.seconds, ours.seconds, remark)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    parser.add_argument("--code-2019", type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    os.environ["SYNTAXPROBE_QUIET"] = "1"
    treebank, encoder = sp.load_treebank(arguments.treebank), sp.load_encoder(BERT, device="cpu")
    vectors = {split: encoder.embed(part, LAYER) for split, part in treebank.splits.items()}
    print_machine()
    compare_rates(treebank.train[::24])
    print_row("Work", "Peer", "Theirs, s", "Ours, s", "Ratio", "")
    against_minicons(treebank.train[::12])
    with tempfile.TemporaryDirectory() as os.environ["SYNTAXPROBE_CACHE"]:
        against_scikit_learn(treebank, vectors)
        if arguments.code_2019:
            folder = Path(os.environ["SYNTAXPROBE_CACHE"])
            against_2019(arguments.code_2019, arguments.epochs, treebank, vectors, folder)


if __name__ == "__main__":
    main()
