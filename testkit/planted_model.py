"""A language model with two planted trees. Both are decodable, and it predicts from only one.

A word such as `wabc` spells its node in the used tree, its node in the idle tree, and an echo.
Each has dimensions of its own, as has the position. A word's echo is the node that the word before
it has in the used tree, and the rest is chance. The one block passes its input on unchanged.
"""

from itertools import permutations, product

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

import syntaxprobe as sp

NODES, RANK, WIDTH = 6, 5, 20
PARENTS = {"used": [None, 0, 0, 1, 1, 2], "idle": [None, 0, 1, 1, 0, 4]}
WORDS = list(product(range(NODES), repeat=3))


def _name(word):
    return "w" + "".join("abcdef"[node] for node in word)


def _paths(parents):
    """Each node has a 1 for each edge above it, so squared distances are those of the tree."""
    rows = np.zeros((NODES, NODES))
    for node, parent in enumerate(parents):
        if parent is not None:
            rows[node] = rows[parent] + np.eye(NODES)[node]
    return rows[:, 1:]


def planted_model():
    used, idle = (_paths(parents) for parents in PARENTS.values())
    vocabulary = {_name(word): number for number, word in enumerate(WORDS)} | {"<s>": len(WORDS)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<s>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    sizes = {"vocab_size": len(vocabulary), "n_positions": 8, "n_embd": WIDTH, "n_layer": 1}
    ends = {"bos_token_id": len(WORDS), "eos_token_id": len(WORDS)}
    model = GPT2LMHeadModel(GPT2Config(**sizes, **ends, n_head=2, tie_word_embeddings=False))
    words, positions = np.zeros((len(vocabulary), WIDTH)), np.zeros((8, WIDTH))
    head, biases = np.zeros((len(vocabulary), WIDTH)), np.full(len(vocabulary), -1e3)
    for number, (a, b, echo) in enumerate(WORDS):
        words[number, :10], words[number, 15:] = [*used[a], *idle[b]], np.eye(NODES)[echo, 1:]
        before = used[echo]  # The score falls with the squared distance from this.
        head[number, :5], biases[number] = 8 * before, -4 * before.sum()
    positions[1:7, 10:15] = _paths([None, *range(NODES - 1)])
    model.transformer.ln_f, model.lm_head = torch.nn.Identity(), torch.nn.Linear(WIDTH, len(head))
    with torch.no_grad():
        for weight in model.transformer.h.parameters():
            weight.zero_()
        own = (model.transformer.wte.weight, model.transformer.wpe.weight)
        for weight, value in zip(
            (*own, *model.lm_head.parameters()), (words, positions, head, biases)
        ):
            weight.copy_(torch.from_numpy(value))
    fast = PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", unk_token="<s>")
    return sp.load_encoder(model.eval(), fast, name="planted")


def planted_words(count, seed):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        used = rng.permutation(NODES)
        yield list(zip(used, rng.permutation(NODES), np.roll(used, 1)))


def planted_treebank(tree):
    """The same sentences for either of the `PARENTS`."""
    column, parents = list(PARENTS).index(tree), PARENTS[tree]

    def sentence(words):
        nodes = [word[column] for word in words]
        heads = [0 if parents[node] is None else nodes.index(parents[node]) + 1 for node in nodes]
        return sp.Sentence(list(map(_name, words)), heads, upos=[f"N{node}" for node in nodes])

    parts = (map(sentence, planted_words(n, seed)) for seed, n in enumerate((48, 12, 40)))
    return sp.Treebank(*map(list, parts), name=tree)


def planted_pairs(count=60):
    """In the bad sentence, the last word has the wrong echo."""
    for *start, (a, b, echo) in planted_words(count, seed=9):
        ends = [(a, b, echo), (a, b, (echo + 1 + b % 5) % NODES)]
        yield tuple(" ".join(map(_name, [*start, end])) for end in ends)


def planted_prompts():
    for a, other in permutations(range(NODES), 2):
        yield list(map(_name, [(a, 0, 0), (other, 0, 0), (0, 0, a), (0, 0, other)]))
