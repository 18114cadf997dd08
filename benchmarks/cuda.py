"""The main jobs on a GPU, beside the same machine's processor.

    python -m benchmarks.cuda [TREEBANK]

The models have the shapes of BERT-base and GPT-2, and random weights, since speed does not depend
on them. Each job starts from an empty cache, after a warm-up, with its model loaded.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoTokenizer

import syntaxprobe as sp
from benchmarks.common import BERT, GPT2, add_treebank, print_machine, print_row, seconds

Job = Callable[[sp.Treebank], object]


def write_random(name: str, kind: type, folder: Path) -> Path:
    kind.from_config(AutoConfig.from_pretrained(name)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    return folder


def pretrain(device: str, treebank: sp.Treebank) -> None:
    folder = Path(os.environ["SYNTAXPROBE_CACHE"], str(len(treebank.train)))
    text = folder.with_suffix(".txt")
    text.write_text("".join(" ".join(s.words) + "\n" for s in treebank.train), "utf-8")
    sp.pretrain(text, folder, epochs=1, device=device)


def jobs(bert: Path, gpt2: Path, device: str) -> dict[str, Job]:
    masked, causal = (sp.load_encoder(model, device=device) for model in (bert, gpt2))

    def tag(treebank: sp.Treebank) -> None:
        tagged = [sp.TaggedSentence(s.words, s.upos) for s in treebank.train]
        sp.Tagger(epochs=1, device=device).fit(tagged)

    return {
        "13 layers of BERT-base, both probes": partial(sp.sweep, masked, device=device),
        "GPT-2's surprisal of the dev set": lambda treebank: sp.surprisal(causal, treebank.dev),
        "An epoch of a tagger": tag,
        "An epoch of ELMo-transformer, `small`": partial(pretrain, device),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    treebank = sp.load_treebank(parser.parse_args().treebank).subsample(3000, 1000)
    if not torch.cuda.is_available():
        raise SystemExit("This machine has no CUDA device that PyTorch can use.")
    os.environ["SYNTAXPROBE_QUIET"] = "1"
    print_machine()
    print_row("Work", "CPU, s", "GPU, s", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        bert = write_random(BERT, AutoModel, Path(scratch, "bert"))
        gpt2 = write_random(GPT2, AutoModelForCausalLM, Path(scratch, "gpt2"))
        by_device = [jobs(bert, gpt2, device) for device in ("cpu", "cuda")]
        for work in by_device[0]:
            taken = []
            for own in by_device:
                with tempfile.TemporaryDirectory() as os.environ["SYNTAXPROBE_CACHE"]:
                    own[work](treebank.subsample(10, 10))
                    taken.append(seconds(partial(own[work], treebank)))
            print_row(work, *(f"{figure:.1f}" for figure in (*taken, taken[0] / taken[1])))


if __name__ == "__main__":
    main()
