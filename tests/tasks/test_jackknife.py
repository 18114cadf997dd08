"""No chunker tags a task's training sentence that it has learnt from."""

from unittest.mock import patch

import pytest

import syntaxprobe as sp
from syntaxprobe.tasks.features import Fold
from syntaxprobe.tasks.training import TaskTraining
from testkit.toy_downstream import nouns


def constant(label):
    """A chunker that makes each word a chunk with this label."""
    sentences = [sp.TaggedSentence(["a"] * n, [f"B-{label}"] * n) for n in (1, 2, 3)]
    return sp.Tagger(words=2, characters=0, hidden=2, depth=1, epochs=20, rate=0.1).fit(sentences)


@pytest.mark.slow
def test_each_fold_is_tagged_by_its_own_chunker(sample):
    corpus, main = nouns(sample), constant("MAIN")
    words = [tuple(sentence.words) for sentence in corpus.train]
    folds = [Fold(frozenset(words[:3]), constant("A")), Fold(frozenset(words[5:6]), constant("B"))]
    elsewhere = [Fold(frozenset({("unrelated",)}), main)]
    plain, idle, training = (
        TaskTraining("ner", corpus, chunker=main, folds=own, preset="tiny")
        for own in ((), elsewhere, folds)
    )
    assert plain.settings() == idle.settings() != training.settings()

    with patch.object(training.model, "fit") as fit:
        training.fit()
    given = fit.call_args.kwargs
    train, dev = ([row[0][2:] for row in given[n]["chunk"]] for n in ("features", "dev_features"))
    assert train == ["A"] * 3 + ["MAIN"] * 2 + ["B"] + ["MAIN"] * 34 and set(dev) == {"MAIN"}
