"""Whatever takes a corpus takes it in any form that `load_corpus` does."""

from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.experiments.downstream import plan_chunk_comparison
from syntaxprobe.experiments.setups import Setup
from syntaxprobe.experiments.sweeps import plan_sweep
from syntaxprobe.experiments.transfer import plan_transfer
from testkit.toy_encoder import ToyEncoder

WORDS = [[f"Name{number}", "left", "early"] for number in range(20)]
TREES = [{"tokens": words, "head": [2, 0, 2]} for words in WORDS]
ENTITIES = [{"tokens": words, "ner_tags": ["B-PER", "O", "O"]} for words in WORDS]
PARSED = sp.load_treebank([sp.Sentence(words, [2, 0, 2]) for words in WORDS])
TAGGED = sp.load_corpus([sp.TaggedSentence(words, ["B-PER", "O", "O"]) for words in WORDS])


class Dataset:
    """Like a Hugging Face dataset, it is no list, and holds its tags as numbers."""

    def __init__(self, rows):
        self.features = {"ner_tags": [SimpleNamespace(names=["O", "B-PER"])]}
        self.rows = [row | {"ner_tags": [1, 0, 0]} if "ner_tags" in row else row for row in rows]

    def __iter__(self):
        return iter(self.rows)


def by_split(rows):
    own = {split: [s.words for s in part] for split, part in TAGGED.splits.items()}
    return {s: Dataset([row for row in rows if row["tokens"] in own[s]]) for s in own}


FORMS = {"frame": pd.DataFrame, "dicts": list, "once": iter, "dataset": Dataset, "splits": by_split}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def content(corpus):
    return [
        [(s.words, getattr(s, "heads", None) or s.tags) for s in p] for p in corpus.splits.values()
    ]


@every_form
def test_plans_hold_the_sentences_that_were_given(form):
    tasks = [sp.ProbeTask(name, form(ENTITIES)) for name in ("ner", "names")]
    studies = plan_sweep(ToyEncoder(), form(TREES), Setup(), tasks=tasks).studies
    assert [content(s.data.corpus) for s in studies] == list(map(content, [PARSED, TAGGED, TAGGED]))
    chunks = plan_chunk_comparison("ner", form(ENTITIES), seeds=0, preset="tiny")
    assert content(chunks.inputs.corpus) == content(TAGGED)

    other = sp.load_treebank([replace(s, words=s.words[::-1]) for s in PARSED.train], name="other")
    both = [other, given := form(TREES)]
    [(source, _)] = plan_transfer(ToyEncoder(), both, Setup(), train_on=given).sources
    assert content(source.data.corpus) == content(PARSED)


@every_form
def test_extraction_reads_the_words_and_not_the_headings(cache, form):
    sp.extract(encoder := ToyEncoder(), form(ENTITIES), layers=1)
    assert sorted(encoder.asked) == sorted((words[0], 1) for words in WORDS)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    options = {"layers": 1, "ranks": 2, "probes": "distance", "schedule": "paper"}
    results = sp.sweep(ToyEncoder(), PARSED, max_train=9, max_eval=1, **options)
    results.save(folder := tmp_path_factory.mktemp("results"))
    return sp.load_results(folder), sp.breakdown(results, "depth")


@pytest.mark.slow
@every_form
def test_results_on_a_sample_find_their_sentences_again(loaded, form):
    results, expected = loaded
    found = sp.breakdown(results, "depth", treebank=form(TREES), encoders=ToyEncoder())
    assert found.equals(expected)
