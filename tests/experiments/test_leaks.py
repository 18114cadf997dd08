"""Test data never reaches training."""

from dataclasses import replace
from itertools import combinations

import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.formats.labelled import with_phrases
from syntaxprobe.corpora.sentences import LabelledSentence
from syntaxprobe.corpora.splits import complete_splits, screened, shuffled
from testkit.planted import Noise


def words(sentence):
    return tuple(sentence.words)


def shared_by(corpus, key):
    parts = [set(map(key, part)) for part in corpus.splits.values()]
    return set().union(*(a & b for a, b in combinations(parts, 2)))


def score(results, model, metric):
    [value] = results.table.query("model == @model and metric == @metric and split == 'test'").value
    return value


def one_word(word, document=None):
    return sp.Sentence([word], [0], document=document)


# Drawn splits


@pytest.mark.slow
def test_noise_learns_nothing_from_a_file_of_repeats(sample, tmp_path):
    rows = (
        "".join(f"{n}\t{w}\t_\t{t}\t_\t_\t{h}\tdep\t_\t_\n" for n, (w, t, h) in enumerate(row, 1))
        for row in (zip(s.words, s.upos, s.heads) for s in sample.train[:36])
    )
    (tmp_path / "thrice.conllu").write_text("\n".join([*rows] * 3))
    treebank = sp.load_treebank(tmp_path / "thrice.conllu")
    assert not shared_by(treebank, words) and sum(map(len, treebank.splits.values())) == 108
    assert score(sp.sweep(Noise(), treebank, probes="upos"), "noise", "accuracy") < 0.3


@pytest.mark.slow
def test_a_draw_from_ewt_keeps_repeats_and_documents_together(ewt):
    drawn = complete_splits({"train": ewt.train}, "ewt", 0)
    assert not shared_by(drawn, words) and not shared_by(drawn, lambda s: s.document)
    assert sum(map(len, drawn.splits.values())) == len(ewt.train)
    assert all(1100 < len(part) < 1400 for part in (drawn.dev, drawn.test))


@pytest.mark.parametrize(
    ("block", "kind"),
    [
        ("{} B-X\nswims O\n\n", "tagged"),
        ("(S (NN {}) (VBZ swims))\n", "trees"),
        ("{} swims well\tgood\n", "labelled"),
    ],
)
def test_every_kind_of_corpus_keeps_its_repeats_together(tmp_path, block, kind):
    names = [f"{spelling}{n}" for spelling in ("otter", "Otter", "otter") for n in range(50)]
    (tmp_path / "file.txt").write_text("".join(map(block.format, names)))
    corpus = sp.load_corpus(tmp_path / "file.txt", kind=kind)
    assert not shared_by(corpus, lambda s: s.words[0].lower()) and len(corpus.test) == 15


def test_tagged_documents_stay_together(tmp_path):
    sentences = [f"d{n // 5} B-X\nw{n} O\n\n" for n in range(200)]
    text = "".join("-DOCSTART- O\n\n" * (n % 5 == 0) + s for n, s in enumerate(sentences))
    (tmp_path / "news.txt").write_text(text)
    assert not shared_by(sp.load_corpus(tmp_path / "news.txt"), lambda s: s.words[0])


def test_a_test_sentence_is_no_training_phrase():
    long = [LabelledSentence(["so", f"w{n}"], "a", [(1, 2, "a")]) for n in range(50)]
    short = [LabelledSentence([f"w{n}"], "a") for n in range(50)]
    drawn = complete_splits({"train": long + short}, "reviews", 0)
    assert set(map(words, with_phrases(drawn.train))).isdisjoint(map(words, drawn.test))
    with pytest.raises(sp.InputError, match="25 of 25 dev sentences are also in train"):
        screened(sp.Splits(long, short[:25], short[25:]))


def test_a_signature_does_not_make_one_document_of_all():
    letters = [one_word(f"w{n}" if n % 5 else "Regards", f"letter {n // 5}") for n in range(200)]
    drawn = complete_splits({"train": letters}, "letters", 0)
    assert not shared_by(drawn, words)
    assert not shared_by(drawn, lambda s: s.document if s.words != ["Regards"] else id(s))


def test_one_document_is_still_split_and_says_so():
    drawn = complete_splits(
        {"train": [one_word(f"w{n % 50}", "novel") for n in range(100)]}, "x", 0
    )
    assert not shared_by(drawn, words) and "documents are too few" in drawn.notes[0]


def test_a_drawn_dev_split_avoids_the_given_test_split():
    drawn = complete_splits({"train": range(400), "test": range(200)}, "numbers", 0)
    assert min(drawn.dev) >= 200


def test_a_tiny_training_set_is_not_asked_for_dev():
    drawn = complete_splits({"train": range(31), "test": range(31, 1078)}, "kk", 0)
    assert drawn.train == [*range(31)] and len(drawn.dev) > 100
    assert sorted([*drawn.dev, *drawn.test]) == [*range(31, 1078)]
    assert len(complete_splits({"train": range(150)}, "small", 0).dev) == 30


@pytest.mark.slow
def test_results_on_splits_drawn_singly_are_broken_down_on_those(sample, tmp_path):
    pool = [*sample.train[:40]] * 2
    order = shuffled(80, 0)
    parts = ([pool[i] for i in sorted(part)] for part in (order[16:], order[:8], order[8:16]))
    singly = sp.Treebank(*parts, name="mine", keep_overlap=True)
    results = sp.sweep(Noise(), singly, probes="distance", ranks=2)
    results.save(tmp_path)
    loaded, today = sp.load_results(tmp_path), complete_splits({"train": pool}, "mine", 0)
    assert today.test != singly.test
    found = sp.breakdown(loaded, "relation", treebank=today, encoders=Noise())
    assert found.equals(sp.breakdown(results, "relation"))
    other = complete_splits({"train": pool}, "mine", 1)
    with pytest.raises(sp.InputError, match="treebank"):
        sp.breakdown(loaded, "relation", treebank=other, encoders=Noise())


# Given splits


def test_one_file_for_every_split_is_refused(sample):
    same = sp.Treebank(*[sample.train[:20]] * 3)
    tagged = sp.Splits(*[[sp.TaggedSentence(s.words, ["O"] * len(s)) for s in same.train]] * 3)
    for run in (
        lambda: sp.sweep(Noise(), same),
        lambda: sp.sweep(Noise(), tasks=sp.ProbeTask("mine", tagged)),
        lambda: sp.transfer(Noise(), [sample, same]),
    ):
        with pytest.raises(sp.InputError, match="20 of 20 dev sentences are also in train"):
            run()


def test_task_models_and_the_chunker_refuse_it_too(tmp_path):
    same = sp.Splits(*[[sp.TaggedSentence([f"w{n}"], ["B-NP"]) for n in range(5)]] * 3)
    with pytest.raises(sp.InputError, match="also in train"):
        sp.train_chunker(tmp_path / "chunker", same)
    with pytest.raises(sp.InputError, match="also in train"):
        sp.compare_chunks("ner", corpus=same)


def test_gross_overlap_is_not_scored(sample):
    clean = sp.Treebank(sample.train[:20], sample.dev[:10], sample.test[:20])
    leaky = replace(clean, test=clean.train[:7] + clean.test + clean.dev[:3])
    with pytest.warns(match="10 of 30 test sentences are also in train or dev, and are left out"):
        found = sp.sweep(Noise(), leaky, probes="distance", ranks=2)
    assert found.table.equals(sp.sweep(Noise(), clean, probes="distance", ranks=2).table)
    assert any("10 of 30 test sentences" in note for note in found.notes)


@pytest.mark.slow
def test_standard_splits_stay_whole_and_their_overlap_is_counted(ewt):
    found = screened(ewt)
    assert found.splits == ewt.splits
    train = {"".join(s.words).lower() for s in ewt.train}
    count = sum("".join(s.words).lower() in train for s in ewt.dev)
    assert f"{count} of 2,001 dev sentences are also in train" in found.notes[0]
