"""Compute the gallery: five models on EWT, transfer among four languages, and erasures.

    python scripts/gallery.py [--data FOLDER] [--only PART]

It takes about an hour and 35 GB of cache on two cores, and resumes. The treebanks are downloaded,
or found in FOLDER under the names below.
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd
from shipping import in_place_of

import syntaxprobe as sp
from syntaxprobe.core.files import write_file
from syntaxprobe.core.spreadsheets import csv_text

OUT = Path(__file__).parent.parent / "nbs" / "explore" / "gallery"
MODELS = [
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
MULTILINGUAL, LAYER = "google-bert/bert-base-multilingual-cased", 7
TREEBANKS = {
    "ud-english-ewt": "ud:English-EWT@2.16",
    "ud-french-sequoia": "ud:French-Sequoia@2.16",
    "ud-italian-twittiro": "ud:Italian-TWITTIRO@2.17",
    "ud-thai-tud": "ud:Thai-TUD@2.17",
}


def layers(treebanks: list[sp.Treebank]) -> None:
    sweeps = [sp.sweep(model, treebanks[0], probes="distance") for model in MODELS]
    with in_place_of(OUT / "layers") as folder:
        sum(sweeps[1:], sweeps[0]).save(folder, table_only=True)
    # A breakdown needs the vectors, so its table is kept too.
    tables = [sp.breakdown(results, "head_direction") for results in sweeps]
    joined = pd.concat(tables).drop_duplicates()
    write_file(OUT / "head_direction.csv", csv_text(joined, index=False, float_format="%.6g"))


def transfer(treebanks: list[sp.Treebank]) -> None:
    results = sp.transfer(MULTILINGUAL, treebanks, layers=LAYER, train_on=["each", "others"])
    with in_place_of(OUT / "transfer") as folder:
        results.save(folder, table_only=True)


def use(treebanks: list[sp.Treebank], data: Path | None) -> None:
    """Samples keep this short. BERT needs a pass for each piece of a pair, and so goes without."""
    few, options = treebanks[0].subsample(2000, 200), {"layers": range(2, 11, 2), "data": data}
    for name, model in (("gpt2", MODELS[3]), ("bert", MODELS[0])):
        probes = sp.sweep(model, few, ranks=32, probes="distance", **options)
        found = sp.attention_heads(model, few)
        if name == "gpt2":
            found += sp.interchange(model, probes=probes, **options)
        pairs = {"pairs": "blimp", "max_pairs": 201} if name == "gpt2" else {}
        found += sp.erase(model, few, probes=probes, draws=2, **pairs, **options)
        with in_place_of(OUT / f"use-{name}") as folder:
            (probes + found).save(folder, table_only=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", choices=["layers", "transfer", "use"])
    arguments = parser.parse_args()
    parts = {"layers": layers, "transfer": transfer, "use": partial(use, data=arguments.data)}
    treebanks = [
        sp.load_treebank(arguments.data / folder if arguments.data else name, name=folder)
        for folder, name in TREEBANKS.items()
    ]
    for name in [arguments.only] if arguments.only else parts:
        parts[name](treebanks)


if __name__ == "__main__":
    main()
