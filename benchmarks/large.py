"""Time, memory and files for a large decoder, from an empty cache to the distance probe's report.

    python -m benchmarks.large [TREEBANK] [--model NAME] [--max-train N] [--max-eval N] [--cap GB]

Without --model, it has random weights, in the shape of a Llama with seven billion. Its files take
13 GB of scratch space. Either model is loaded in bfloat16. With a cap that is below the size of the
vectors, the sweep takes its layers in turns.
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer, LlamaConfig, LlamaModel

import syntaxprobe as sp
from benchmarks.common import (
    COMMAND_LINE,
    GALLERY,
    add_treebank,
    print_machine,
    print_row,
    run_python,
)


def write_random_llama(folder: Path) -> Path:
    tokenizer = AutoTokenizer.from_pretrained(GALLERY[-1])
    config = LlamaConfig(vocab_size=len(tokenizer))  # Its other sizes are those of the 7B.
    with torch.device("meta"):
        shapes = LlamaModel(config).state_dict()
    # Drawing every number would take minutes, so each matrix is another stretch of one draw.
    torch.manual_seed(0)
    size = max(own.numel() for own in shapes.values()) + len(shapes)
    draw = (torch.randn(size) * config.initializer_range).bfloat16()
    files = {name: f"{number}.safetensors" for number, name in enumerate(shapes)}
    config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    for number, (name, own) in enumerate(shapes.items()):
        weight = draw[number:][: own.numel()] if own.ndim == 2 else draw.new_ones(own.shape)
        save_file({name: weight.view(own.shape)}, folder / files[name])
    index = {"metadata": {}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_treebank(parser)
    parser.add_argument("--model")
    parser.add_argument("--max-train", type=int, default=150)
    parser.add_argument("--max-eval", type=int, default=40)
    parser.add_argument("--cap", type=float, default=50)
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        cache, out = Path(scratch, "cache"), Path(scratch, "out")
        model = arguments.model or write_random_llama(Path(scratch, "random-7b"))
        flags = ["--model", model, "--dtype", "bfloat16", "--probes", "distance", "--out", out]
        flags += ["--treebank", arguments.treebank]
        flags += ["--max-train", arguments.max_train, "--max-eval", arguments.max_eval]
        variables = {"SYNTAXPROBE_CACHE": cache, "SYNTAXPROBE_CACHE_GB": arguments.cap}
        cost = run_python(COMMAND_LINE, "probe", *flags, **variables)
        sizes = [file.stat().st_size for file in cache.glob("vectors/*/*")]
        results = sp.load_results(out)
    best, layers = results.cell("distance"), results.table["layer"].nunique()
    words = sum(best.record["corpus"][split]["words"] for split in ("train", "dev", "test"))
    print_row("Model", "Layers", "Words", "Seconds", "Memory, GB", "Files", "GB", "Best test UUAS")
    print_row(
        *(Path(model).name, layers, f"{words:,}", f"{cost.seconds:.0f}", f"{cost.gigabytes:.1f}"),
        *(len(sizes), f"{sum(sizes) / 1e9:.1f}"),
        f"{100 * best.values['test']['uuas']:.1f}, at layer {best.labels['layer']}",
    )


if __name__ == "__main__":
    main()
