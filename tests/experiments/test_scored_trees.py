"""The trees that `parse` exports are those that the table scored, and nothing else is lost."""

from dataclasses import replace

import conllu
import numpy as np
import pytest

import syntaxprobe as sp
from testkit import twins

pytestmark = pytest.mark.slow

PENN_MARKS = {"``", "''", ",", ".", ":", "-LRB-", "-RRB-"}
IS_MARK = {
    "upos": lambda token: token["upos"] == "PUNCT",
    "ptb": lambda token: token["xpos"] in PENN_MARKS,
    "keep": lambda token: False,
}
HARBOUR = """\
# newdoc id = coast
# sent_id = s1
# text = Voy al puerto.
# text_en = I go to the harbour.
1\tVoy\tir\tVERB\tvm\tMood=Ind\t0\troot\t0:root\t_
2-3\tal\t_\t_\t_\t_\t_\t_\t_\t_
2\ta\ta\tADP\tsp\t_\t4\tcase\t4:case\t_
3\tel\tel\tDET\tda\tDefinite=Def\t4\tdet\t4:det\t_
3.1\tgran\tgrande\tADJ\t_\t_\t_\t_\t4:amod\t_
4\tpuerto\tpuerto\tNOUN\tnc\tGender=Masc\t1\tobl\t1:obl\tSpaceAfter=No
5\t.\t.\tPUNCT\tfp\t_\t1\tpunct\t1:punct\t_

"""


@pytest.fixture(scope="module")
def small(sample):
    def disagree(sentence):  # So that each rule, and the word's characters, mark other words
        upos = ["PUNCT" if word == "the" else t for word, t in zip(sentence.words, sentence.upos)]
        xpos = [":" if word == "a" else tag for word, tag in zip(sentence.words, sentence.xpos)]
        return replace(sentence, upos=upos, xpos=xpos)

    return sp.Treebank(sample.train[:5], sample.dev[:4], list(map(disagree, sample.test[:15])))


def rescore(exported, gold, is_mark):
    """Every score that can be counted from a CoNLL-U file."""
    found = [[t for t in tokens if type(t["id"]) is int] for tokens in conllu.parse(exported)]
    trees = [([t["head"] for t in row], [t["deprel"] for t in row]) for row in found]
    masks = [list(map(is_mark, row)) for row in found]
    edges = [
        heads[word] == head or heads[head - 1] == word + 1
        for (heads, _), sentence, mask in zip(trees, gold, masks)
        for word, head in enumerate(sentence.heads)
        if head and not mask[word]
    ]
    roots = [heads.index(0) == s.heads.index(0) for (heads, _), s in zip(trees, gold)]
    unlabelled = {"uuas": np.mean(edges), "root_accuracy": np.mean(roots)}
    return twins.attachment_scores(trees, gold, masks) | unlabelled


@pytest.mark.parametrize("rule", IS_MARK)
def test_exported_trees_have_the_tables_scores(encoder, small, rule):
    kinds = ["depprobe", "polar", "distance", "depth"]
    results = sp.sweep(encoder, small, probes=kinds, layers=1, ranks=4, punctuation=rule)
    table, compared = results.table.query("split == 'test' and model != 'LINEAR'"), 0
    for probes in (["depprobe"], ["polar"], ["distance", "depth"]):
        trees = sp.parse(small.test, probes=results.select(probe=probes))
        scores = rescore(trees.to_conllu(), small.test, IS_MARK[rule])
        for row in table[table.probe.isin(probes) & table.metric.isin(scores)].itertuples():
            assert scores[row.metric] == pytest.approx(row.value), (row.probe, row.metric)
            compared += 1
    assert compared == 10
    pair = [results.probe("distance"), results.probe("depth")]
    again = sp.parse(small.test, probes=pair, encoder=encoder, punctuation=rule)
    assert again.to_conllu() == trees.to_conllu()


@pytest.fixture(scope="module")
def depprobe(encoder, small):
    return sp.DepProbe(4, epochs=2).fit(encoder.embed(small.train, 1), small.train)


def test_parse_gives_what_predict_gives(encoder, small, depprobe):
    wanted = depprobe.predict(encoder.embed(small.test, 1))
    for given in (small.test, [sentence.words for sentence in small.test]):
        trees = sp.parse(given, probes=depprobe, encoder=encoder)
        assert [(tree.heads, tree.relations) for tree in trees] == wanted


@pytest.mark.filterwarnings("error::syntaxprobe.SyntaxprobeWarning")
@pytest.mark.parametrize("options", [{"text": "original"}, {"tokenization": "2019"}], ids=str)
def test_the_model_is_loaded_with_the_probes_options(tiny_bert, small, options):
    vectors = sp.load_encoder(tiny_bert, **options).embed(small.train, 1)
    probe = sp.DepProbe(4, epochs=1).fit(vectors, small.train)
    trees = sp.parse(small.train, probes=probe, encoder=tiny_bert)
    assert all(map(np.array_equal, (tree.distances for tree in trees), probe.distances(vectors)))


def with_trees(text, trees):
    rows = [line.split("\t") for line in text.split("\n")]
    for row, tree in zip((row for row in rows if row[0].isdecimal()), trees):
        row[6:8] = map(str, tree)
    return "\n".join(map("\t".join, rows))


@pytest.mark.parametrize("text", [HARBOUR, with_trees(HARBOUR, ["__"] * 5)], ids=["gold", "bare"])
def test_the_command_changes_only_the_tree(command, tiny_bert, depprobe, tmp_path, text):
    depprobe.save(tmp_path / "probe")
    (file := tmp_path / "harbour.conllu").write_text(text, encoding="utf-8")
    tree = sp.parse(["Voy", "a", "el", "puerto", "."], probes=depprobe, encoder=tiny_bert)
    flags = ["--probes", tmp_path / "probe", "--model", tiny_bert, "--format", "conllu"]
    assert command("parse", file, *flags).stdout == with_trees(
        text, zip(tree.heads, tree.relations)
    )
