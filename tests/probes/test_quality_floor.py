"""A real model on a real treebank, at a size that every run of the tests can afford."""

import pytest

import syntaxprobe as sp

ABOVE_LINEAR, ABOVE_EMBEDDINGS = 0.20, 0.10


@pytest.mark.slow
def test_bert_beats_linear_and_its_own_embeddings_on_ewt(ewt):
    """All three splits are cut from EWT's dev set, whose vectors other tests need too."""
    bert = sp.load_encoder("google-bert/bert-base-cased", precision="float32")
    treebank = sp.Treebank(ewt.dev[:1400], ewt.dev[1400:1550], ewt.dev[1550:])
    table = sp.sweep(bert, treebank, layers=[0, 7], ranks=32).table.query("split == 'test'")
    for metric in ("uuas", "root_accuracy"):
        rows = table[table.metric == metric]
        [linear] = rows[rows.model == "LINEAR"].value
        embeddings, middle = rows[rows.model != "LINEAR"].sort_values("layer").value
        assert middle > linear + ABOVE_LINEAR and middle > embeddings + ABOVE_EMBEDDINGS
