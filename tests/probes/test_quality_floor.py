"""A real model on a real treebank, at a size that every run of the tests can afford."""

import pytest

import syntaxprobe as sp

MARGINS = {"uuas": 0.05, "root_accuracy": 0.20}


@pytest.mark.slow
def test_bert_beats_linear_and_its_own_embeddings_on_ewt(bert, ewt):
    treebank = sp.Treebank(ewt.train[::50], ewt.dev[::200], ewt.test[::24])
    table = sp.sweep(bert, treebank, layers=[0, 4], ranks=32).table.query("split == 'test'")
    for metric, margin in MARGINS.items():
        rows = table[table.metric == metric]
        [linear] = rows[rows.model == "LINEAR"].value
        embeddings, middle = rows[rows.model != "LINEAR"].sort_values("layer").value
        print(metric, linear, embeddings, middle)
        assert middle > linear + margin and middle > embeddings + margin
