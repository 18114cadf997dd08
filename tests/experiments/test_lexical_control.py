"""The lexical control tells a probe that knows its sentences from one that knows their trees."""

from dataclasses import replace

import numpy as np
import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.sentences import tree_depths
from syntaxprobe.corpora.swapping import swapped_treebank
from syntaxprobe.probes.structural import StructuralProbe
from testkit.toy_encoder import ToyEncoder

QUICK = {"layers": 1, "probes": "distance", "schedule": "paper", "ranks": 4, "controls": "lexical"}


class ByHeart:
    """Layer 0 holds the depths of any sentence, and layer 1 only those of the `known` ones."""

    name, layers = "by heart", (0, 1)

    def __init__(self, known):
        self.known = {tuple(s.words) for part in known.splits.values() for s in part}

    def embed(self, sentences, layer):
        rng, planted = (
            np.random.default_rng(0),
            [np.sqrt(d)[:, None] for d in tree_depths(sentences)],
        )
        is_held = [not layer or tuple(s.words) in self.known for s in sentences]
        return [own if held else rng.normal(size=own.shape) for own, held in zip(planted, is_held)]


@pytest.mark.slow
def test_only_what_rests_on_the_words_is_lost(treebank, tmp_path):
    options = QUICK | {"probes": "depth", "layers": "all", "ranks": 1}
    sp.sweep(ByHeart(treebank), treebank, **options).save(tmp_path)
    results = sp.load_results(tmp_path)
    trees, words = (sp.compare(results.select(layer=k), "lexical").iloc[-1] for k in (0, 1))
    assert trees["difference"] == 0 and trees["b"] > 0.99 and words["low"] > 0.7
    assert set(results.table["corpus"]) == {"few"} and set(results.best()["control"]) == {"none"}
    assert f"with {swapped_treebank(treebank)[1]:.0%} of the words swapped" in str(results)
    assert all(cell.is_model_labelled for cell in results.cells)


@pytest.mark.slow
def test_the_trained_probe_reads_the_swapped_text(tiny_bert, treebank, monkeypatch):
    encoder = sp.load_encoder(tiny_bert, text="original")
    plain = sp.sweep(encoder, treebank, **QUICK | {"controls": ()})
    monkeypatch.delattr(StructuralProbe, "fit")
    results, test = sp.sweep(encoder, treebank, **QUICK), swapped_treebank(treebank)[0].test
    by_hand = plain.probe("distance").evaluate(encoder.embed(test, 1), test)
    assert results.cell("distance", control="lexical").values["test"] == by_hand
    assert by_hand != plain.cell("distance").values["test"]
    assert encoder.describe(test)["sentences_without_text"] == 0
    monkeypatch.delattr(StructuralProbe, "score_sentences")
    assert sp.sweep(encoder, treebank, **QUICK).table.equals(results.table)


@pytest.mark.slow
def test_a_task_has_the_control_if_its_corpus_has_upos(treebank):
    tagged = [sp.TaggedSentence(s.words, s.xpos) for s in treebank.test]
    tasks = [sp.ProbeTask("trees", treebank), sp.ProbeTask("words", tagged)]
    with pytest.warns(match="corpus has none, so it goes without"):
        results = sp.sweep(
            ToyEncoder(), tasks=tasks, layers=1, controls="lexical", schedule="paper"
        )
    assert set(results.table.query("control == 'lexical'")["probe"]) == {"trees"}


def test_a_control_that_cannot_run_is_refused_before_any_work(cache, treebank):
    bare = sp.Treebank(*([replace(s, upos=None) for s in p] for p in treebank.splits.values()))
    with pytest.raises(sp.InputError, match=r"UPOS tags .* has none"):
        sp.sweep(ToyEncoder(), bare, **QUICK)
    arrays = [np.ones((len(s), 4)) for part in treebank.splits.values() for s in part]
    with pytest.raises(sp.InputError, match="lexical needs vectors of new sentences"):
        sp.sweep(sp.from_vectors(arrays, treebank, first_layer=1), treebank, **QUICK)
    assert not list(cache.rglob("*.safetensors"))


@pytest.mark.slow
def test_the_command_runs_it_on_a_sample(command, tiny_bert, tmp_path):
    flags = ["--treebank", "sample", "--layers", "1", "--probes", "distance", "--ranks", "4"]
    flags += ["--max-train", "10", "--max-eval", "8", "--schedule", "paper", "--out", tmp_path]
    done = command("probe", "--model", tiny_bert, "--controls", "lexical", *flags)
    assert done.returncode == 0 and "Scored on 8 of" in done.stdout and "too few" in done.stdout
    results = sp.load_results(tmp_path)
    assert len(results.sentence_scores("distance", control="lexical")) == 8
    [legend] = (figure := sp.plot_layers(results)).legends or [figure.axes[0].get_legend()]
    assert sum("swapped" in text.get_text() for text in legend.get_texts()) == 1
    assert set(sp.breakdown(results, "depth", encoders=tiny_bert)["control"]) == {"none"}
