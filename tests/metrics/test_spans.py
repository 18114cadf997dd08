"""Strict span scores, against seqeval's strict mode."""

from itertools import product

import numpy as np
import pytest
from seqeval.metrics import classification_report
from seqeval.scheme import BILOU, IOB1, IOB2, IOBES, Tokens

import syntaxprobe as sp
from syntaxprobe.metrics.spans import strict_spans

# seqeval has no BMES, which is IOBES with M for I.
SCHEMES = {
    "iob1": (IOB1, "IB"),
    "iob2": (IOB2, "IB"),
    "bioul": (BILOU, "BIUL"),
    "iobes": (IOBES, "BIES"),
    "bmes": (IOBES, "BMES"),
}
each_scheme = pytest.mark.parametrize("scheme", SCHEMES)


def all_tags(scheme):
    return ["O", *(f"{prefix}-{kind}" for prefix in SCHEMES[scheme][1] for kind in "xy")]


def for_seqeval(tags):
    return [tag.replace("M-", "I-") for tag in tags]


@each_scheme
def test_every_short_sequence_has_the_spans_of_seqeval(scheme):
    length = 5 if scheme in ("iob1", "iob2") else 3
    for tags in product(all_tags(scheme), repeat=length):
        entities = Tokens(for_seqeval(tags), SCHEMES[scheme][0]).entities
        assert strict_spans(tags, scheme) == [(e.start, e.end, e.tag) for e in entities], tags


@each_scheme
def test_a_faulty_tagger_has_the_scores_of_seqeval(scheme):
    rng = np.random.default_rng(0)
    drawn = rng.choice(["O", "B-x", "I-x", "I-x", "B-y", "I-y"], size=(30, 10)).tolist()
    gold = [sp.convert_tags(tags, scheme) for tags in drawn]
    slips = rng.choice(all_tags(scheme), size=(30, 10))
    found = np.where(rng.random((30, 10)) < 0.3, slips, gold).tolist()
    sides = ([for_seqeval(tags) for tags in side] for side in (gold, found))
    theirs = classification_report(
        *sides, mode="strict", scheme=SCHEMES[scheme][0], output_dict=True
    )
    table = sp.span_table(gold, found, strict=scheme)
    for ours, name in [("x", "x"), ("y", "y"), ("overall", "micro avg")]:
        row = table.loc[ours, ["precision", "recall", "f1", "gold"]].tolist()
        assert row == pytest.approx(list(theirs[name].values()))
    strict = sp.span_f1(gold, found, strict=scheme)
    assert strict == pytest.approx(theirs["micro avg"]["f1-score"]) != sp.span_f1(gold, found)


@pytest.mark.parametrize(
    ("strict", "cause"),
    [
        ("iob2", "sentence 1: the tag 'S-x' is not of the scheme iob2"),
        ("IOB", "strict must be one of iob1"),
        (True, "strict must be one of iob1"),
    ],
)
def test_a_wrong_scheme_is_refused(strict, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.span_f1([["B-x"]], [["S-x"]], strict=strict)
