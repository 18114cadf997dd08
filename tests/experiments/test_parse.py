"""`parse` gives the tree that its probes predict, whatever form the input takes."""

import gzip
import io
import shutil
from xml.etree import ElementTree

import conllu
import numpy as np
import pytest
from wcwidth import wcswidth

import syntaxprobe as sp
from syntaxprobe.encoders import recorded
from syntaxprobe.experiments.parsing import choose_probes
from testkit import twins

pytestmark = pytest.mark.slow

TEXT = "The otter didn't eat (much) fish. It slept!"
WORDS = [
    ["The", "otter", "did", "n't", "eat", "(", "much", ")", "fish", "."],
    ["It", "slept", "!"],
]


@pytest.fixture(scope="module")
def results(tiny_bert, treebank):
    return sp.sweep(tiny_bert, treebank, layers=[1, 2], ranks=[8], max_train=4)


@pytest.fixture(scope="module")
def own(results, tiny_bert):
    return {"probes": results, "encoder": tiny_bert}


@pytest.fixture(scope="module")
def flags(results, tiny_bert, tmp_path_factory):
    results.save(folder := tmp_path_factory.mktemp("results"))
    return ["--probes", folder, "--model", tiny_bert]


@pytest.fixture(scope="module")
def labelled(tiny_bert, sample):
    """A DepProbe whose maps read layers 1 and 2, and a polar probe."""
    encoder, train = sp.load_encoder(tiny_bert), sample.train[:12]
    layers = {"heads": encoder.embed(train, 1), "relations": encoder.embed(train, 2)}
    return {
        "depprobe": sp.DepProbe(8, epochs=5).fit(layers, train),
        "polar": sp.PolarProbe(8, epochs=5).fit(layers["heads"], train),
    }


def test_a_parse_holds_the_probes_predictions(results, own, tiny_bert):
    tree = sp.parse(WORDS[0], layer=2, **own)
    vectors = sp.load_encoder(tiny_bert).embed([WORDS[0]], layer=2)
    assert np.array_equal(tree.distances, results.probe("distance", 2).predict(vectors)[0])
    assert np.array_equal(tree.depths, results.probe("depth", 2).predict(vectors)[0])
    best = results.probe("distance").source_.layer
    assert np.array_equal(
        sp.parse(WORDS[0], **own).depths, sp.parse(WORDS[0], layer=best, **own).depths
    )


def test_one_sentence_gives_a_parse_and_the_rest_a_list(own, sample, tmp_path):
    (file := tmp_path / "text.gz").write_bytes(gzip.compress("It slept!\r\n".encode("utf-16")))
    for one in ("It slept!", WORDS[1], sp.Sentence(WORDS[1], [2, 0, 2])):
        assert sp.parse(one, **own).words == WORDS[1]
    for several, words in [(TEXT, WORDS), (WORDS, WORDS), (file, WORDS[1:])]:
        assert [tree.words for tree in sp.parse(several, **own)] == words
    assert [tree.id for tree in sp.parse(sample.dev[:3], **own)] == [s.id for s in sample.dev[:3]]
    with pytest.raises(AttributeError, match=r"parses\[0\].heads"):
        _ = sp.parse(TEXT, **own).heads
    with pytest.warns(sp.SyntaxprobeWarning, match="parsed as text"):
        sp.parse(str(file), **own)


def test_conllu_is_read_back(own, tmp_path):
    trees = sp.parse(f"{TEXT}\n\n# _ 猫 = 50%\n\n...", **own)
    trees.save(file := tmp_path / "trees.conllu")
    theirs, ours = conllu.parse(file.read_text(encoding="utf-8")), sp.read_treebank(file)
    assert len(trees) == len(theirs) == len(ours) == 4
    for tree, tokens, sentence in zip(trees, theirs, ours):
        assert tree.words == [token["form"] for token in tokens] == sentence.words
        assert tree.heads == [token["head"] for token in tokens] == sentence.heads
        assert tree.heads.count(0) == 1 and sentence.relations is None
        spelt = "".join(token["form"] + ("" if token["misc"] else " ") for token in tokens)
        assert spelt.strip() == tokens.metadata["text"] == tree.text
    assert sp.parse(file, **own).to_conllu() == trees.to_conllu()


@pytest.mark.parametrize("kind", ["depprobe", "polar"])
def test_a_labelled_probe_gives_its_own_tree(labelled, results, tiny_bert, command, tmp_path, kind):
    probe, words, encoder = labelled[kind], WORDS[0][:5], sp.load_encoder(tiny_bert)
    vectors = encoder.embed([words], 1)
    layers = {"heads": vectors, "relations": encoder.embed([words], 2)}
    tree = sp.parse(words, probes=probe, encoder=tiny_bert)
    assert [(tree.heads, tree.relations)] == probe.predict(vectors if kind == "polar" else layers)
    assert np.array_equal(tree.distances, probe.distances(vectors)[0])
    assert np.array_equal(tree.depths, twins.tree_depths(tree.heads))
    depth = results.probe("depth", 1)
    both = sp.parse(words, probes=[depth, probe], layer=1, encoder=tiny_bert)
    assert both.heads == tree.heads and np.array_equal(both.depths, depth.predict(vectors)[0])
    probe.save(tmp_path)
    flags = ["--probes", tmp_path, "--model", tiny_bert, "--tokenized"]
    assert command("parse", *words, *flags).stdout == f"{tree}\n"
    with pytest.raises(sp.InputError, match=f"one DepProbe or PolarProbe.* got {kind}, {kind}"):
        sp.parse(words, probes=[probe, probe], encoder=tiny_bert)


def test_results_give_their_labelled_probe_and_no_control(tiny_bert, sample):
    options = {"layers": 1, "ranks": 4, "controls": ["random", "position"]}
    small = sp.Treebank(sample.train[:3], sample.dev[:5], sample.test[:5])
    results = sp.sweep(tiny_bert, small, probes=["polar"], **options)
    found, wanted = (
        sp.parse(WORDS[0], probes=given, encoder=tiny_bert)
        for given in (results, results.probe("polar"))
    )
    assert found.relations == wanted.relations and np.array_equal(found.distances, wanted.distances)


@pytest.mark.parametrize("kind", ["depprobe", "polar"])
def test_labelled_conllu_is_one_tree(labelled, tiny_bert, kind):
    text = f"{TEXT}\n\n# _ 猫 = 50%\n\n... !\n\nGo"
    trees = sp.parse(text, probes=labelled[kind], encoder=tiny_bert)
    theirs = conllu.parse(trees.to_conllu())
    assert len(theirs) == len(trees) == 5
    for tree, tokens in zip(trees, theirs):
        assert [(t["head"], t["deprel"]) for t in tokens] == list(zip(tree.heads, tree.relations))
        root = tokens.to_tree()
        assert [t["id"] for t in tokens if t["deprel"] == "root"] == [root.token["id"]]
        assert len(conllu.parse(root.serialize())[0]) == len(tree.words)  # All hang from it.


def test_drawings_have_the_relations():
    relations = ["<b>", "root", "a_b", "猫"]
    tree = sp.Parse(list("wxyz"), [2, 0, 4, 2], np.ones((4, 4)), np.ones(4), relations=relations)
    drawing = ElementTree.fromstring(tree.to_svg())
    assert [text.text for text in drawing.iterfind(".//{*}text")] == [*relations, *tree.words]
    lines = str(tree).splitlines()
    assert len({wcswidth(line) for line in lines}) == 1
    assert all(f"─ {name} ─" in line for name, line in zip(relations, lines[1:]))
    assert r"{4}{3}{a\_b}" in tree.to_tikz() and "{2}{root}" in tree.to_tikz()


def test_drawings_have_the_words_and_an_arrow_for_each(own):
    words = ["<script>", "$x$", "50%", "a_b", "日本語"]
    tree = sp.parse(words, **own)
    for drawing in map(ElementTree.fromstring, (tree.to_svg(), tree._repr_html_())):
        assert [text.text for text in drawing.iterfind(".//{*}text")] == ["root", *words]
        assert len(drawing.findall(".//{*}title")) == len(words) - 1
    assert all(word in str(tree) for word in words)
    for word, head in enumerate(tree.heads, 1):
        assert (f"]{{{head}}}{{{word}}}{{.}}" if head else f"]{{{word}}}{{.}}") in tree.to_tikz()


def test_probes_come_as_objects_files_or_a_folder(results, flags, tiny_bert, tmp_path):
    pair = [results.probe("depth", 1), results.probe("distance", 1)]
    for probe in pair:
        probe.save(tmp_path / probe.kind)
    forms = [results, flags[1], pair, (tmp_path / "distance", str(tmp_path / "depth"))]
    trees = [sp.parse(WORDS[0], layer=1, probes=form, encoder=tiny_bert) for form in forms]
    assert all(np.array_equal(tree.distances, trees[0].distances) for tree in trees)


def test_the_probes_name_a_model_that_loads_once(flags, tiny_bert, tmp_path, monkeypatch):
    loads = []

    def load_encoder(name, **options):
        loads.append(name)
        return sp.load_encoder(name, **options)

    shutil.copytree(tiny_bert, tmp_path / tiny_bert.name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(recorded, "load_encoder", load_encoder)
    recorded._load.cache_clear()
    for layer in (1, 2):
        sp.parse("It slept!", layer=layer, probes=flags[1])
    assert loads == [tiny_bert.name]


def test_bad_input_is_refused(results, own, tmp_path):
    (binary := tmp_path / "binary").write_bytes(b"Some text, which goes on for a while.\n\0")
    for text, cause in [
        (" \n", "is empty"),
        ([], "1 to 2000 words"),
        (None, "expected text"),
        (["a", ""], "not empty"),
        ("word " * 2001, "limit of 2000 words"),
        (tmp_path / "missing.txt", "No such file"),
        (binary, "line 2: there is a zero byte"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            sp.parse(text, **own)
    for options, cause in [
        ({"layer": 3}, r"layers \[1, 2\], and none for layer 3"),
        ({"layer": "1"}, "whole number"),
        ({"probes": results.probe("distance")}, "one depth probe; got 1 and 0"),
        ({"probes": tmp_path / "missing"}, "no such file or folder"),
        ({"probes": [sp.DistanceProbe(), sp.DepthProbe()]}, "does not name its layer"),
        ({"probes": [sp.DistanceProbe(), sp.DepthProbe()], "layer": 1}, "not trained"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            sp.parse("It slept!", **own | options)


def test_the_command_reads_text_files_and_standard_input(
    command, flags, own, tmp_path, monkeypatch
):
    trees = sp.parse(TEXT, **own)
    (file := tmp_path / "text.txt").write_text(TEXT)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    for given_text in ([TEXT], TEXT.split(), [file], []):
        assert command("parse", *given_text, *flags).stdout == f"{trees}\n"
    assert command("parse", TEXT, *flags, "--format", "conllu").stdout == trees.to_conllu()
    assert "didn't" in command("parse", TEXT, *flags, "--tokenized").stdout
    assert command("parse", TEXT, *flags, "--out", tmp_path / "trees.svg").returncode == 0
    assert (tmp_path / "trees.svg").read_text(encoding="utf-8") == trees.to_svg()
    for arguments, cause in [
        (["missing.txt"], "No such file"),
        ([TEXT, "--format", "png"], "--format must be one of"),
        ([TEXT, "--out", tmp_path / "trees.png"], "must be one of .txt"),
        ([file, "--out", file], "not the one that is parsed"),
    ]:
        done = command("parse", *arguments, *flags)
        assert done.returncode == 2 and cause in done.stderr
    assert file.read_text() == TEXT


def attachment_scores(sentences, **options):
    trees = [(tree.heads, tree.relations) for tree in sp.parse(sentences, **options)]
    return twins.attachment_scores(trees, sentences, [[False] * len(s) for s in sentences])


@pytest.mark.filterwarnings("error::syntaxprobe.SyntaxprobeWarning")
def test_the_shipped_probes_find_trees_in_the_middle_of_bert(sample):
    best, first = (attachment_scores(sample.dev[:20], layer=layer) for layer in (None, 0))
    assert best["uas"] > best["las"] > 0.65 > first["uas"] > first["las"]


def test_every_layer_has_shipped_probes():
    for layer in range(13):
        edges, depths, *_ = choose_probes(None, layer, None)
        assert edges.source_ == depths.source_
        assert not edges.source_.differences(edges.relations_source_)
        assert edges.source_.layer == layer and {"root", "nsubj"} < set(edges.relations_)


@pytest.mark.verify
def test_the_shipped_probes_on_ewt_dev(ewt):
    scores = attachment_scores(ewt.dev)
    print(f"On EWT dev, with gold words and punctuation included: {scores}")
    assert scores["uas"] > 0.74 and scores["las"] > 0.69
