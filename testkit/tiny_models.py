"""Random models of real architectures, small enough for tests, with the real tokenizers."""

from copy import deepcopy
from functools import cache

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

REAL_MODELS = {
    "bert": "google-bert/bert-base-cased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-r": "FacebookAI/xlm-roberta-base",
    "modernbert": "answerdotai/ModernBERT-base",
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "t5": "google-t5/t5-small",
}
DECODERS = ("gpt2", "smollm2")

_SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "intermediate_size": 64,
    "d_ff": 64,
    "d_kv": 16,
}


@cache
def _real_parts(family):
    name = REAL_MODELS[family]
    return AutoConfig.from_pretrained(name), AutoTokenizer.from_pretrained(name)


def tiny_model(family, seed=0, auto_class=AutoModel, **changes):
    """A model 3 blocks deep and 32 wide, and its tokenizer, which all tests share."""
    real_config, tokenizer = _real_parts(family)
    config = deepcopy(real_config)
    for name, value in (_SIZES | changes).items():
        if hasattr(config, name):
            setattr(config, name, value)
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[: config.num_hidden_layers]
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = auto_class.from_config(config, dtype=torch.float32).eval()
    return model, tokenizer
