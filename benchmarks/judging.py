"""Scoring minimal pairs, side by side with minicons at its best batch size.

    python -m benchmarks.judging [--pairs 200] [--masked-pairs 30]

Both score the same pairs of BLiMP with the same model, and must agree. The pairs are the first of
two paradigms, one on agreement and one on islands. Ours is the whole of `judge` from an empty
cache. Times are processor seconds, and leave out the loading of the model.
"""

import argparse
import math
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from minicons import scorer
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

import syntaxprobe as sp
from benchmarks.common import local_copy
from syntaxprobe.core.files import Array
from syntaxprobe.corpora.pairs import Pairs

PARADIGMS = ["distractor_agreement_relational_noun", "wh_island"]
CASES = {
    "openai-community/gpt2": (AutoModelForCausalLM, scorer.IncrementalLMScorer, (8, 32, 128)),
    "google-bert/bert-base-cased": (AutoModelForMaskedLM, scorer.MaskedLMScorer, (1, 4, 16)),
}


def timed(score: Callable[[], Array]) -> tuple[float, Array]:
    start = time.process_time()
    found = score()
    return time.process_time() - start, found


def by_us(encoder: sp.Encoder, pairs: Pairs) -> Array:
    scores = sp.judge(encoder, pairs).sentence_scores("minimal pairs")
    return -math.log(2) * scores[["good_bits", "bad_bits"]].to_numpy().ravel()


def by_minicons(peer: scorer.LMScorer, pairs: Pairs, size: int) -> Array:
    texts = [text for pair in pairs for text in pair[:2]]
    is_masked = isinstance(peer, scorer.MaskedLMScorer)
    options = {"PLL_metric": "within_word_l2r"} if is_masked else {"bos_token": True}
    batches = (texts[start : start + size] for start in range(0, len(texts), size))
    return np.concatenate(
        [peer.sequence_score(b, lambda x: x.sum().item(), **options) for b in batches]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--masked-pairs", type=int, default=30)
    counts = vars(parser.parse_args()).values()
    blimp = sp.load_pairs("blimp", data=local_copy("blimp"))
    print("| Model | Pairs | Ours | minicons, by batch size | Ratio | Largest difference |")
    for (name, (kind, make, sizes)), count in zip(CASES.items(), counts):
        pairs = sp.load_pairs([p for own in PARADIGMS for p in blimp.select(own)[: count // 2]])
        model, tokenizer = kind.from_pretrained(name), AutoTokenizer.from_pretrained(name)
        # minicons calls the tokenizer by a name that Transformers 5 has dropped.
        type(tokenizer).batch_encode_plus = type(tokenizer).__call__
        encoder = sp.load_encoder(name, device="cpu")
        with tempfile.TemporaryDirectory() as cache:
            os.environ.update(SYNTAXPROBE_CACHE=cache, SYNTAXPROBE_QUIET="1")
            by_us(encoder, blimp[:1])  # Imports, and the loading of the head
            ours, found = timed(partial(by_us, encoder, pairs))
        peer = make(model, "cpu", tokenizer=tokenizer)
        theirs = {size: timed(partial(by_minicons, peer, pairs, size)) for size in sizes}
        best, wanted = min(theirs.values(), key=lambda own: own[0])
        each = ", ".join(f"{taken:.1f} at {size}" for size, (taken, _) in theirs.items())
        gap = np.abs(found - wanted).max()
        print(f"| {name} | {len(pairs)} | {ours:.1f} | {each} | {best / ours:.2f} | {gap:.0e} |")


if __name__ == "__main__":
    main()
