"""The distance and depth probes, against plain autograd and on planted trees."""

import numpy as np
import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.encoders.vectors import as_vectors
from syntaxprobe.probes.geometry import Form
from syntaxprobe.probes.streaming import gather
from syntaxprobe.probes.structural import PROBES
from syntaxprobe.probes.structural_fitting import Examples
from syntaxprobe.probes.targets import gold_targets
from testkit import twins
from testkit.planted import plant_trees

both_kinds = pytest.mark.parametrize("kind", PROBES)
all_forms = pytest.mark.parametrize(
    "options", [{}, {"squared": False}, {"psd": False}], ids=["usual", "plain", "free"]
)
HEADLINE = {"distance": "uuas", "depth": "root_accuracy"}


@pytest.fixture(scope="module")
def planted(sample):
    return {
        split: plant_trees(corpus, seed)
        for seed, (split, corpus) in enumerate(sample.splits.items())
    }


@both_kinds
@all_forms
def test_gradient_equals_autograd(sample, kind, options):
    generator, corpus = torch.Generator().manual_seed(0), sample.train[:6]
    vectors = [torch.randn(len(sentence), 8, generator=generator) for sentence in corpus]
    matrix = torch.randn(3 if options.get("psd", True) else 8, 8, generator=generator) / 2
    targets = gold_targets(kind, corpus)
    expected = twins.batch_loss(
        kind, matrix.requires_grad_(), vectors, list(map(torch.tensor, targets)), **options
    ) / len(corpus)
    expected.backward()

    batch = Examples(as_vectors(vectors), targets, torch.device("cpu")).batch(range(len(corpus)))
    form = Form(kind == "distance", options.get("squared", True), options.get("psd", True))
    inputs = gather(batch.rows, batch.numbers)
    found = form.loss_and_gradient(matrix.detach(), inputs, batch.targets, batch.weights)
    torch.testing.assert_close(found, (expected, matrix.grad), rtol=1e-4, atol=1e-5)


@pytest.mark.slow
@both_kinds
def test_paper_schedule_follows_the_autograd_twin(sample, planted, kind):
    probe = PROBES[kind](16, schedule="paper", epochs=2, seed=3).fit(planted["train"], sample.train)
    expected = twins.fit(kind, planted["train"], sample.train, rank=16, epochs=2, seed=3)
    np.testing.assert_allclose(probe.matrix_, expected, atol=2e-4)


def test_paper_schedule_decays_on_plateaus_and_keeps_the_best(sample):
    rng, train, dev = np.random.default_rng(0), sample.train[:60], sample.dev
    noise, dev_noise = ([rng.normal(size=(len(s), 400)) for s in c] for c in (train, dev))
    probe = sp.DepthProbe(8, schedule="paper").fit(noise, train, dev=(dev_noise, dev))
    rate, best = 0.001, np.inf
    for epoch in probe.history_:
        assert epoch["rate"] == pytest.approx(rate, rel=1e-9, abs=0)
        rate *= 1 if epoch["dev_loss"] < best * (1 - 1e-4) else 0.1
        best = min(best, epoch["dev_loss"])
    assert len(probe.history_) < 40
    errors = [
        abs(p - twins.tree_depths(s.heads)).mean() for p, s in zip(probe.predict(dev_noise), dev)
    ]
    assert np.mean(errors) == pytest.approx(best, rel=1e-5)


@pytest.mark.slow
@both_kinds
@all_forms
def test_planted_trees_are_found_and_predictions_are_the_definition(sample, planted, kind, options):
    probe = PROBES[kind]("full", **options).fit(planted["train"], sample.train)
    assert probe.evaluate(planted["test"], sample.test)[HEADLINE[kind]] > 0.97
    for vectors, found in zip(planted["test"][:10], probe.predict(planted["test"])):
        expected = twins.predict(
            kind, torch.tensor(probe.matrix_), torch.tensor(vectors), **options
        )
        np.testing.assert_allclose(found, expected, atol=2e-3 if options else 1e-4, rtol=1e-4)


@pytest.mark.slow
def test_noise_is_not_decodable(sample):
    rng = np.random.default_rng(0)
    train, test = ([rng.normal(size=(len(s), 64)) for s in c] for c in (sample.train, sample.test))
    scores = sp.DistanceProbe(32, epochs=10).fit(train, sample.train).evaluate(test, sample.test)
    assert scores["uuas"] < sp.LinearBaseline().evaluate(sample.test)["uuas"] / 2


@pytest.mark.slow
@both_kinds
def test_units_do_not_matter(sample, planted, kind):
    def predictions(factor):
        train, test = ([words * factor for words in planted[split]] for split in ("train", "test"))
        probe = PROBES[kind](48, epochs=5).fit(train, sample.train)
        return np.concatenate([array.ravel() for array in probe.predict(test)])

    plain = predictions(1)
    assert plain.mean() > 1
    for scale in (1e-6, 0.01, 100, 1e6, np.logspace(-0.5, 4, 64)):
        assert np.abs(predictions(scale) - plain).mean() < 0.05, scale


@pytest.mark.slow
def test_distances_ignore_a_large_offset_and_a_constant_dimension(sample, planted):
    train, test = (
        [np.pad(words, [(0, 0), (0, 1)]) + 500 for words in planted[s]] for s in ("train", "test")
    )
    probe = sp.DistanceProbe(48, epochs=25).fit(train, sample.train)
    assert probe.evaluate(test, sample.test)["uuas"] > 0.97


@pytest.mark.slow
@pytest.mark.parametrize("size", [0.001, 1, 1000])
def test_a_target_of_any_size(sample, size, tmp_path):
    def position(sentence):
        return size * np.arange(len(sentence))

    rng = np.random.default_rng(0)
    vectors = [np.c_[np.arange(len(s)) ** 0.5, rng.normal(size=(len(s), 7))] for s in sample.train]
    probe = sp.DepthProbe(4, target=position).fit(vectors, sample.train)
    np.testing.assert_allclose(
        probe.predict(vectors)[0], position(sample.train[0]), atol=0.2 * size
    )

    probe.save(tmp_path)
    loaded = sp.load_probe(tmp_path)
    with pytest.raises(sp.InputError, match="trained on the target position"):
        loaded.evaluate(vectors, sample.train)
    loaded.target = position
    assert loaded.evaluate(vectors, sample.train)["nspr"] > 0.99


def test_a_seed_fixes_the_result_and_global_state_is_untouched(sample, planted):
    state = torch.get_rng_state(), np.random.get_state()[1].copy()
    first, again, other = (
        sp.DistanceProbe(8, seed=seed, epochs=1).fit(planted["dev"], sample.dev).matrix_
        for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()
    assert torch.equal(state[0], torch.get_rng_state())
    assert (state[1] == np.random.get_state()[1]).all()


@both_kinds
@all_forms
def test_save_and_load(sample, planted, tmp_path, kind, options):
    probe = PROBES[kind](8, seed=5, epochs=1, **options).fit(planted["dev"], sample.dev)
    for name in ("probe", "probe.safetensors"):
        probe.save(tmp_path / name)
        loaded, vectors = sp.load_probe(tmp_path / name), planted["test"][:1]
        assert (type(loaded), loaded.rank, loaded.seed) == (type(probe), 8, 5)
        assert (loaded.predict(vectors)[0] == probe.predict(vectors)[0]).all()


def test_a_damaged_probe_is_refused(sample, planted, tmp_path):
    sp.DepthProbe(2, epochs=1).fit(planted["dev"], sample.dev).save(
        path := tmp_path / "p.safetensors"
    )
    data = path.read_bytes()
    for damaged in (b"", data[:50], data[:-1], data[:-1] + b"!", data.replace(b"depth", b"dumpy")):
        path.write_bytes(damaged)
        with pytest.raises(sp.InputError, match=r"p\.safetensors"):
            sp.load_probe(path)


@pytest.mark.slow
def test_a_probe_knows_its_vectors(tiny_bert, sample, tmp_path, recwarn):
    encoder, corpus = sp.load_encoder(tiny_bert), sample.dev[:5]
    sp.DepthProbe(4, epochs=1).fit(encoder.embed(corpus, 2), corpus).save(tmp_path)
    probe = sp.load_probe(tmp_path)
    probe.predict(sp.load_encoder(tiny_bert, name="renamed").embed(corpus, 2))
    assert not [w for w in recwarn if w.category is sp.SyntaxprobeWarning]
    for other, layer in [(encoder, 1), (sp.load_encoder(tiny_bert, pooling="first"), 2)]:
        with pytest.warns(sp.SyntaxprobeWarning, match="trained on layer 2 of tiny-bert"):
            probe.predict(other.embed(corpus, layer))


def test_bad_input_is_named(sample, planted):
    vectors, corpus = planted["dev"], sample.dev
    fitted = sp.DepthProbe(2, epochs=1).fit(vectors, corpus)
    for call, message in [
        (lambda: sp.DistanceProbe(rank=0), "a rank that is not 'full'"),
        (lambda: sp.DistanceProbe(schedule="slow"), "schedule must be one of fast, paper"),
        (lambda: sp.DistanceProbe().predict(vectors), "not trained"),
        (lambda: sp.DistanceProbe().fit([], []), "no sentences"),
        (lambda: sp.DistanceProbe().fit(vectors[:-1], corpus), "75 sentences but vectors for 74"),
        (
            lambda: sp.DistanceProbe().fit([v[1:] for v in vectors], corpus),
            "sentence 1 .* words but",
        ),
        (lambda: sp.DistanceProbe().fit([v * np.nan for v in vectors], corpus), "NaN"),
        (lambda: sp.DistanceProbe().fit(vectors, [s.words for s in corpus]), "with trees"),
        (lambda: fitted.predict([v[:, :5] for v in vectors]), "64 wide, and these are 5 wide"),
        (lambda: fitted.predict(vectors[0]), r"shape \(64,\)"),
        (lambda: fitted.evaluate(vectors, corpus, punctuation="none"), "punctuation must be"),
    ]:
        with pytest.raises(sp.InputError, match=message):
            call()
