"""DepProbe and the polar probe, against plain twins and on planted trees."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg

import syntaxprobe as sp
from syntaxprobe.core.files import load_arrays
from syntaxprobe.corpora.punctuation import find_punctuation
from syntaxprobe.corpora.sentences import find_fault, tree_distances
from syntaxprobe.encoders.identity import EncoderIdentity
from syntaxprobe.encoders.vectors import Source, as_vectors
from syntaxprobe.probes.geometry import Form
from syntaxprobe.probes.polar import _LabelledExamples
from syntaxprobe.viz.edges import sample_edges
from testkit import twins
from testkit.paths import STORED
from testkit.planted import plant_labelled_trees

TOY = EncoderIdentity("toy")
CLASSES = {"depprobe": sp.DepProbe, "polar": sp.PolarProbe}
both_kinds = pytest.mark.parametrize("kind", CLASSES)


@pytest.fixture(scope="module")
def names(sample):
    sentences = sample.train + sample.dev + sample.test
    return sorted({name.partition(":")[0] for s in sentences for name in s.relations})


@pytest.fixture(scope="module")
def planted(sample, names):
    """Vectors of the dev split."""
    return plant_labelled_trees(sample.dev, 1, names, along="paths")


@pytest.fixture(scope="module")
def rough(sample, planted):
    """Probes that are trained too little to be right."""
    return {kind: cls(8, epochs=4).fit(planted, sample.dev) for kind, cls in CLASSES.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("probe", "along"),
    [(sp.DepProbe("full", epochs=40), "words"), (sp.PolarProbe("full", angle_weight=0.3), "paths")],
    ids=CLASSES,
)
def test_planted_labelled_trees_are_recovered(sample, names, probe, along):
    train, test = (
        plant_labelled_trees(corpus, seed, names, along)
        for seed, corpus in enumerate((sample.train, sample.test))
    )
    scores = probe.fit(train, sample.train).evaluate(test, sample.test, "keep")
    assert scores == {"las": 1, "uas": 1, "label_accuracy": 1, "uuas": 1}


@both_kinds
@pytest.mark.parametrize("rule", ["upos", "ptb", "keep"])
def test_scores_equal_the_twins(sample, planted, rough, kind, rule):
    probe, vectors, corpus = rough[kind], planted[:15], sample.dev[:15]
    masks = find_punctuation(corpus, rule).masks
    expected = twins.attachment_scores(trees := probe.predict(vectors), corpus, masks)
    expected["uuas"] = np.mean(
        [
            tree.heads[word] == head or tree.heads[head - 1] == word + 1
            for tree, sentence, mask in zip(trees, corpus, masks)
            for word, head in enumerate(sentence.heads)
            if head and not mask[word] and not mask[head - 1]
        ]
    )
    assert 0 < expected["las"] < expected["uas"] < 1
    assert probe.evaluate(vectors, corpus, rule) == pytest.approx(expected)


@settings(max_examples=25)
@given(st.integers(1, 9), st.integers(0, 1000))
def test_depprobe_decodes_as_its_paper_says(rough, length, seed):
    probe, arrays = rough["depprobe"], rough["depprobe"].arrays()
    words = np.random.default_rng(seed).normal(size=(length, probe.matrix_.shape[1]))
    distances = twins.predict("distance", torch.tensor(probe.matrix_).double(), torch.tensor(words))
    logits = words @ arrays["relations_matrix"].T + arrays["relations_bias"]
    assert probe.predict([words]) == [
        twins.depprobe_tree(distances.numpy(), logits, probe.relations_)
    ]


@settings(max_examples=25)
@given(st.integers(1, 6), st.integers(0, 1000))
def test_the_polar_probe_takes_the_best_tree(rough, length, seed):
    probe = rough["polar"]
    words = np.random.default_rng(seed).normal(size=(length, probe.matrix_.shape[1]))
    arcs = twins.polar_arcs(words @ probe.matrix_.T, probe.prototypes_, probe.relations_)
    assert probe.predict([words]) == [twins.polar_tree(arcs, length)]


@both_kinds
def test_any_vectors_give_one_tree(rough, kind):
    width, rng = rough[kind].matrix_.shape[1], np.random.default_rng(0)
    vectors = [np.zeros((5, width)), np.ones((1, width)), rng.normal(size=(300, width)) * 1e4]
    for heads, relations in rough[kind].predict(vectors):
        assert find_fault(heads) is None and heads.count(0) == 1
        assert [head == 0 for head in heads] == [name == "root" for name in relations]
    assert rough[kind].predict([]) == []


def test_the_polar_gradient_equals_autograd(sample):
    generator = torch.Generator().manual_seed(0)
    corpus = [*sample.train[:5], sp.Sentence(["Go"], [0], relations=["root"])]
    vectors = [torch.randn(len(sentence), 8, generator=generator) for sentence in corpus]
    matrix = (torch.randn(3, 8, generator=generator) / 2).requires_grad_()
    targets = list(map(torch.tensor, tree_distances(corpus)))
    expected = twins.batch_loss("distance", matrix, vectors, targets) / len(corpus)
    expected = expected + 70 * twins.angle_loss(matrix, vectors, corpus)
    expected.backward()

    batch = _LabelledExamples(vectors, corpus, 70, "cpu").batch(range(len(corpus))).for_form()
    found = Form(is_pairwise=True).loss_and_gradient(matrix.detach(), *batch)
    torch.testing.assert_close(found, (expected, matrix.grad), rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(Form(is_pairwise=True).loss(matrix.detach(), *batch), expected)


def test_prototypes_are_mean_edges(sample, planted, rough):
    probe = rough["polar"]
    edges, names = twins.gold_edges(
        torch.tensor(probe.matrix_), map(torch.tensor, planted), sample.dev
    )
    assert probe.relations_ == sorted(set(names))
    expected = [edges[names == name].mean(dim=0) for name in probe.relations_]
    np.testing.assert_allclose(probe.prototypes_, np.stack(expected), atol=1e-4)


def test_both_extend_the_distance_probe(sample, planted, rough):
    matrix = sp.DistanceProbe(8, epochs=4).fit(planted, sample.dev).matrix_
    plain = sp.PolarProbe(8, epochs=4, angle_weight=0).fit(planted, sample.dev)
    assert np.array_equal(rough["depprobe"].matrix_, matrix)
    assert np.array_equal(plain.matrix_, matrix)
    assert not np.allclose(rough["polar"].matrix_, matrix)


def test_depprobe_reads_two_layers(sample, names, tmp_path):
    corpus, planted = sample.dev, plant_labelled_trees(sample.dev, 0, names)
    layers = {
        "heads": as_vectors(words[:, :64] for words in planted),
        "relations": as_vectors(words[:, 64:] for words in planted),
    }
    layers["heads"].source, layers["relations"].source = Source(TOY, 6), Source(TOY, 7)
    sp.DepProbe(8, epochs=20).fit(layers, corpus, dev=(layers, corpus)).save(tmp_path)
    probe = sp.load_probe(tmp_path)
    assert (probe.source_.layer, probe.relations_source_.layer) == (6, 7)
    assert probe.evaluate(layers, corpus)["label_accuracy"] == 1
    for vectors, cause in [
        (layers["heads"], "reads two layers"),
        ({"heads": layers["heads"]}, "go by the keys"),
        (layers | {"relations": layers["relations"][1:]}, "not of the same sentences"),
        (layers | {"relations": layers["heads"]}, "these are 64 wide"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            probe.predict(vectors)
    layers["relations"].source = Source(TOY, 8)
    with pytest.warns(sp.SyntaxprobeWarning, match="trained on layer 7 of toy"):
        probe.predict(layers)


@both_kinds
@pytest.mark.parametrize("schedule", ["fast", "paper"])
def test_a_saved_probe_predicts_the_same(sample, planted, kind, schedule, tmp_path):
    data = planted[:20], sample.dev[:20]
    probe = CLASSES[kind](4, seed=2, epochs=2, schedule=schedule)
    probe.fit(*data, dev=(planted[20:30], sample.dev[20:30])).save(tmp_path)
    loaded = sp.load_probe(tmp_path)
    assert loaded.predict(data[0]) == probe.predict(data[0]) and loaded.header() == probe.header()
    assert np.array_equal(copy(probe).fit(*data, dev=data).matrix_, loaded.fit(*data, data).matrix_)
    with pytest.raises(sp.InputError, match="upgrade"):  # As a reader of version 1 has it
        load_arrays(tmp_path / "probe.safetensors", "probe", 1)


@both_kinds
def test_stored_probes_of_version_2(kind):
    probe = sp.load_probe(STORED / f"{kind}-2.safetensors")
    assert (probe.kind, probe.rank, probe.seed, probe.source_.layer) == (kind, 2, 3, 1)
    assert probe.matrix_.tolist() == [[1, 0, 0], [0, 2, 0]]
    words = np.array([[1, 0, 0], [0, 0, 1], [0, 1, 0]])
    assert probe.predict([words]) == [([2, 0, 2], ["nsubj", "root", "obj"])]


@both_kinds
def test_bad_input_is_refused(sample, planted, rough, kind):
    corpus, vectors, new = sample.dev[:3], planted[:3], CLASSES[kind](4, epochs=1)
    bare = [replace(sentence, relations=None) for sentence in corpus]
    for work, cause in [
        (lambda: new.fit(vectors, bare), "need a treebank with relations"),
        (lambda: new.fit(vectors, corpus, dev=(vectors, bare)), "need a treebank with relations"),
        (lambda: new.fit(vectors, corpus, dev=(vectors, [["a"]])), "expected sentences with trees"),
        (lambda: new.fit(vectors, corpus, dev=vectors), "dev is a pair"),
        (lambda: new.fit(vectors[:2], corpus), "3 sentences but vectors for 2"),
        (lambda: new.fit([], []), "no sentences"),
        (lambda: new.fit([np.ones((1, 4))], [sp.Sentence(["Go"], [0])]), "no relation but root"),
        (lambda: new.predict(vectors), "not trained"),
        (lambda: new.save("nowhere"), "not trained"),
        (lambda: rough[kind].evaluate(vectors, bare), "need a treebank with relations"),
        (lambda: rough[kind].evaluate(vectors[:2], corpus), "3 sentences but vectors for 2"),
        (lambda: rough[kind].evaluate(vectors, corpus, "none"), "punctuation must be"),
        (lambda: rough[kind].predict([np.ones((2, 3))]), "these are 3 wide"),
        (lambda: sp.PolarProbe(angle_weight=-1), "at least 0"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            work()


def test_sampled_edges_are_the_gold_ones(sample, planted):
    corpus, vectors = sample.dev[5:25], as_vectors(planted)[5:25]
    edges, names = twins.gold_edges(torch.eye(vectors.width), map(torch.tensor, vectors), corpus)
    found = sample_edges(vectors, corpus, 3, most=1000, seed=0)
    counts = {name: (names == name).sum() for name in set(names) - {"punct"}}
    assert [len(rows) for rows in found.values()] == sorted(counts.values())[:-4:-1]
    for name, rows in found.items():
        assert sorted(rows.tolist()) == sorted(edges[names == name].tolist())


@pytest.mark.slow
def test_the_map_of_edges_names_each_cluster_in_place(sample, planted, rough):
    probe, width = copy(rough["polar"]), planted[0].shape[1]
    probe.matrix_ = np.diag(np.where(np.arange(width) < 64, 0.05, 1)).astype(np.float32)
    figure = sp.plot_edges(probe, planted, sample.dev, relations=6, per_relation=15)
    FigureCanvasAgg(figure).draw()
    (axes,) = figure.axes
    groups = {dots.get_label(): dots.get_offsets() for dots in axes.collections}
    assert len(groups) == len(axes.texts) == 6 and {len(dots) for dots in groups.values()} == {15}
    for text in axes.texts:
        gaps = {n: np.hypot(*(dots - text.get_position()).T).mean() for n, dots in groups.items()}
        assert min(gaps, key=gaps.get) == text.get_text()
    boxes = [text.get_window_extent() for text in axes.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    for options, cause in [
        ({"probe": sp.DepthProbe()}, "edges need the B"),
        ({"probe": sp.DistanceProbe()}, "not trained"),
        ({"relations": ["subject"]}, "a relation must be one of"),
        ({"relations": []}, "needs 10 edges"),
        ({"relations": 2, "per_relation": 2}, "needs 10 edges"),
        ({"vectors": planted[1:]}, "words but"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            sp.plot_edges(**{"probe": probe, "vectors": planted, "sentences": sample.dev} | options)
