"""What the explorer of `toy_explorer.two_runs` must show, worked out without any of its code.

Each function gives the lines of one part of the screen. They come from the results' table, their
sentences' scores, `sp.breakdown`, and the probes' own predictions.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from scipy.stats import spearmanr

import syntaxprobe as sp
from syntaxprobe.metrics.formatting import METRIC_NAMES, PERCENTAGES, format_interval
from testkit.toy_explorer import ENCODERS, treebanks
from testkit.twins import tree_distances

RUNS = {"alpha": ("north", "ptb"), "beta": ("south", "keep")}
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)")
TREEBANKS = treebanks()


def agrees(shown, wanted):
    """Whether two lines have the same words, and numbers that differ only by rounding."""
    ours, theirs = NUMBER.split(shown), NUMBER.split(wanted)
    return ours[::2] == theirs[::2] and all(
        abs(float(a) - float(b)) <= 0.501 * 10.0 ** -len(a.partition(".")[2])
        for a, b in zip(ours[1::2], theirs[1::2])
    )


@cache
def _table(results):
    return results.table


@dataclass
class Choices:
    """Where the controls stand."""

    results: sp.Results
    model: str
    layer: int
    rank: int
    compare: str = ""
    compare_layer: int = 0
    compare_rank: int = 0
    probe: str = "distance"
    metric: str = "uuas"
    split: str = "dev"
    view: str = ""  # Nothing, while the sentence is shut
    order: str = "corpus"
    search: str = ""
    sentence: int | None = None  # By default the first in the list
    words: list[str] = field(default_factory=list)  # Of a typed sentence
    by: str = ""

    def picks(self, kind=None):
        both = [
            (self.model, self.layer, self.rank),
            (self.compare, self.compare_layer, self.compare_rank),
        ]
        has_rank = (kind or self.probe) != "upos"
        return [(model, layer, rank if has_rank else None) for model, layer, rank in both if model]

    def has(self, kind, model, layer):
        table = _table(self.results)
        return ((table.probe == kind) & (table.model == model) & (table.layer == layer)).any()

    @property
    def corpus(self):
        return TREEBANKS[RUNS[self.model][0]].splits[self.split]


def run_name(model, of=None):
    return "{}, corpus {}, punctuation {}".format(model, *RUNS[of or model])


def pick_name(model, layer, rank):
    return f"{run_name(model)}, layer {layer}" + f", rank {rank}" * bool(rank)


def _rows(at, model):
    table = _table(at.results)
    return table[(table.model == model) & (table.split == at.split)].fillna({"rank": 0})


def _band(row):
    scale = 100 if row.metric in PERCENTAGES else 1
    value, low, high = (f"{scale * end:.6f}" for end in (row.value, row.low, row.high))
    return value if low == high else f"{value} ({low} to {high})"


def headlines(at):
    for model, layer, rank in at.picks():
        yield f"● {pick_name(model, layer, rank)} on {RUNS[model][0]} ({at.split})"
        kinds = ["distance", "depth"] if at.probe in ("distance", "depth") else [at.probe]
        for row in _rows(at, model).itertuples():
            if row.probe in kinds and (row.layer, row.rank) == (layer, rank or 0):
                score = format_interval(row.metric, row.value, row.low, row.high)
                yield f"{METRIC_NAMES[row.metric]} {score}"


def points(at):
    """The curves' points and the heat maps' cells, as they read under the pointer."""
    for model, layer, rank in at.picks():
        rows = _rows(at, model)
        for row in rows[(rows.probe == at.probe) & (rows.metric == at.metric)].itertuples():
            if not rank:
                yield f"{run_name(model)}: {_band(row)} at {row.layer}"
                continue
            yield f"Layer {row.layer}, rank {row.rank}: {_band(row)}"
            if row.rank == rank:
                yield f"{run_name(model)}, rank {rank}: {_band(row)} at {row.layer}"
            if row.layer == layer:
                yield f"{run_name(model)}, layer {layer}: {_band(row)} at {row.rank}"


def levels(at):
    rows = _rows(at, "LINEAR")
    rows = rows[(rows.probe == at.probe) & (rows.metric == at.metric)]
    for model in {model for model, *_ in at.picks()}:
        for value in rows[rows.corpus == RUNS[model][0]].value:
            scale = 100 if at.metric in PERCENTAGES else 1
            yield f"{run_name('LINEAR', model)} {scale * value:.6f}"


_cached_scores, _cached_probe, _cached_breakdown = map(
    cache, [sp.Results.sentence_scores, sp.Results.probe, sp.breakdown]
)


def _sentence_scores(at, kind, model, layer, rank):
    return _cached_scores(at.results, kind, layer, split=at.split, model=model, rank=rank)


def _listed(at):
    """Each listed sentence's index and verdict."""
    order, first = [(index, "") for index in range(len(at.corpus))], at.picks()[0]
    if at.order == "worst" and at.has(at.probe, *first[:2]):
        scores = _sentence_scores(at, at.probe, *first)
        right = {"las": "labelled", "uas": "heads", "label_accuracy": "labels"}.get(at.metric)
        wrong = scores["words"] - scores[right] if right else scores["total"] - scores["correct"]
        ties, verdicts = scores.get("spearman", 0 * wrong), [f"{count} wrong" for count in wrong]
        if at.metric in ("dspr", "nspr"):
            wrong, verdicts = 0 * wrong, [f"{value:.6f}" for value in ties]
        elif at.metric == "root_accuracy":
            verdicts = ["wrong root" if count else "right root" for count in wrong]
        indices = sorted(scores.index, key=lambda i: (-wrong[i], ties[i]))
        order = [(index, f"[{verdicts[index]}] ") for index in indices]
    return [(i, v) for i, v in order if at.search in " ".join(at.corpus[i].words).lower()]


def listing(at):
    return [f"{index + 1}. {verdict}" for index, verdict in _listed(at)]


def chosen(at):
    return _listed(at)[0][0] if at.sentence is None else at.sentence


def place(at):
    if at.view and not at.words:
        indices = [index for index, _ in _listed(at)]
        yield f"{indices.index(chosen(at)) + 1} of {len(indices)} {at.split} sentences"


def _drawn(at):
    """The kind of probe that draws the view, the sentence, and each probe with its vectors."""
    tree_kind = "depprobe" if at.probe == "depprobe" else "distance"
    kind = {"depths": "depth", "labels": "upos"}.get(at.view, tree_kind)
    sentence = sp.Sentence(at.words, [0] * len(at.words)) if at.words else at.corpus[chosen(at)]
    for pick in dict.fromkeys(at.picks(kind)) if at.view else ():
        model, layer, rank = pick
        if at.has(kind, model, layer):
            probe = _cached_probe(at.results, kind, layer, model=model, rank=rank)
            yield kind, sentence, pick, probe, ENCODERS[model].embed([sentence], layer)


def verdicts(at):
    """What stands after each probe's layer and rank, above the sentence."""
    for kind, sentence, pick, probe, vectors in () if at.words else _drawn(at):
        model, layer, rank = pick
        if model == at.model:
            scores = _sentence_scores(at, kind, *pick).iloc[chosen(at)]
        else:
            scored = probe.score_sentences(vectors, [sentence], RUNS[model][1])
            scores = {name: column[0] for name, column in scored.items()}
        if at.view == "distances":
            read = probe.distances if kind == "depprobe" else probe.predict
            rows = zip(read(vectors)[0], tree_distances(sentence.heads))
            verdict = f"Spearman {np.mean([spearmanr(*row).statistic for row in rows]):.6f}"
        elif at.view == "depths":
            verdict = f"Spearman {scores['spearman']:.6f}"
        elif kind == "depprobe":
            counts = scores["heads"], scores["words"], scores["labelled"]
            verdict = "{} of {} heads correct, {} with their relation".format(*counts)
        else:
            things = "labels" if kind == "upos" else "edges"
            verdict = f"{scores['correct']} of {scores['total']} {things} correct"
        yield f"{pick_name(model, layer, rank)}: {verdict}"


def word_values(at):
    """Every predicted depth and distance. A tree shows those of its edges alone."""
    for kind, sentence, _, probe, vectors in _drawn(at):
        words = sentence.words
        if at.view == "depths":
            for word, depth in zip(words, probe.predict(vectors)[0]):
                yield f"{word}: {depth:.6f}"
        elif kind == "distance" or at.view == "distances":
            (distances,) = (probe.distances if kind == "depprobe" else probe.predict)(vectors)
            for i, j in combinations_with_replacement(range(len(words)), 2):
                yield f"{words[i]} – {words[j]}: {distances[i, j]:.6f}"


def bars(at):
    """The breakdown's bars, each by its model, corpus, layer and group."""
    metric = at.metric
    if metric in ("dspr", "nspr", "bits_per_label") or (
        metric == "root_accuracy" and at.by != "sentence_length"
    ):
        metric = None
    picks = [pick for pick in at.picks() if at.by and at.has(at.probe, *pick[:2])]
    has_ranks = len({rank for *_, rank in picks}) > 1
    for model, layer, rank in picks:
        where = {"model": model, "corpus": RUNS[model][0], "layer": layer, "rank": rank}
        scored = {"probe": at.probe, "metric": metric, "split": at.split}
        for row in _cached_breakdown(at.results, at.by, **scored, **where).itertuples():
            name = run_name(row.model, model) if len(picks) > 1 else row.model
            if row.model == model:
                name += f", layer {layer}" + f", rank {rank}" * has_ranks
            band = f"{100 * row.value:.6f} ({100 * row.low:.6f} to {100 * row.high:.6f})"
            yield f"{name}, {row.group}: {band} of {row.count}"


PARTS = headlines, points, levels, listing, place, verdicts, word_values, bars
