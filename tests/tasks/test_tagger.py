"""The tagger, on small languages whose right answers are known."""

import gzip
import itertools
import random

import numpy as np
import pytest
import torch

import syntaxprobe as sp
from syntaxprobe.core.files import load_arrays
from syntaxprobe.tasks.layers import embed_layers
from syntaxprobe.tasks.steps import TaskBatch
from syntaxprobe.tasks.tagger import TaggingNetwork
from syntaxprobe.tasks.vocabulary import read_word_vectors
from testkit.paths import STORED
from testkit.toy_encoder import ToyEncoder

SMALL = {"words": 8, "characters": 8, "hidden": 12, "depth": 1, "epochs": 2, "device": "cpu"}
QUICK = SMALL | {"dropout": 0, "epochs": 25, "rate": 0.05}


def phrases(count, seed=0, scheme="iob2"):
    """Noun groups, some of them neighbours, around a verb group."""
    rng, sentences = random.Random(seed), []
    for _ in range(count):
        words, tags = [], []
        for label in rng.choice([["NP", "VP"], ["NP", "VP", "NP", "NP"]]):
            head = rng.choice(["otter", "fish"] if label == "NP" else ["gave", "sent"])
            group = [*(["the", "old"] if label == "NP" else ["has"])[: rng.randrange(3)], head]
            words += group
            tags += [f"B-{label}"] + [f"I-{label}"] * (len(group) - 1)
        sentences.append(sp.TaggedSentence([*words, "."], sp.convert_tags([*tags, "O"], scheme)))
    return sentences


def strangers(count, seed):
    """Words that never recur, tagged by whether their first number is even."""
    numbers = np.random.default_rng(seed).integers(10**9, size=(count, 3, 2))
    return [
        sp.TaggedSentence([f"{a}x{b}" for a, b in row], [("even", "odd")[a % 2] for a, _ in row])
        for row in numbers
    ]


@pytest.fixture(scope="module")
def trained():
    return sp.Tagger(**QUICK | {"epochs": 35}).fit(phrases(50))


# Learning


@pytest.mark.slow
def test_learns_spans(trained):
    test = phrases(30, seed=2)
    assert trained.predict(test) == [s.tags for s in test]
    assert trained.evaluate(test) == {"f1": 1.0}
    assert trained.predict([]) == []


@pytest.mark.parametrize("scheme", ["iob1", "iob2", "bioul", "iobes"])
def test_even_an_ignorant_tagger_writes_sound_tags_in_the_given_scheme(scheme):
    tagger = sp.Tagger(**SMALL).fit(phrases(20, scheme=scheme))
    torch.nn.init.normal_(tagger.network_.output.weight, std=9, generator=torch.manual_seed(0))
    predicted = tagger.predict(phrases(20, seed=1))
    assert len({tag for tags in predicted for tag in tags}) > 2
    assert predicted == [sp.convert_tags(tags, scheme) for tags in predicted]


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["ner", "fine-grained"])
def test_the_papers_architectures_learn_spans(architecture, tmp_path):
    tagger = sp.Tagger(**QUICK, architecture=architecture).fit(phrases(50))
    tagger.save(tmp_path)
    assert sp.load_tagger(tmp_path).evaluate(phrases(30, seed=2)) == {"f1": 1.0}


def test_the_papers_architectures_have_its_sizes():
    def count(architecture):
        tagger = sp.Tagger(architecture=architecture, words=0, hidden=200, epochs=1)
        return sum(weight.numel() for weight in tagger.fit(phrases(1)).network_.parameters())

    def lstm(width, hidden):
        return 4 * hidden * (width + hidden + 2)

    def highway(width, hidden):
        return 6 * hidden * (width + 1) + 5 * hidden * hidden

    crf = 9 * (400 + 1) + 9 * 9
    characters = 259 * 16 + 128 * (3 * 16 + 1)
    assert count("ner") == characters + 2 * (lstm(128, 200) + lstm(400, 200)) + crf
    characters, tanh = 259 * 25 + lstm(25, 128), 400 * (400 + 1)
    layers = 2 * (highway(128, 200) + highway(400, 200))
    assert count("fine-grained") == characters + layers + tanh + crf


@pytest.mark.parametrize(("architecture", "penalty"), [("ner", 0), ("fine-grained", 0.001)])
def test_only_the_fine_grained_mix_is_penalised(architecture, penalty):
    tagger = sp.Tagger(ToyEncoder(), **SMALL, architecture=architecture).fit(data := phrases(1))
    network, text = tagger.network_.eval(), [data[0].words]
    corpus = network.inputs.prepare(text, embed_layers(ToyEncoder(), text, [0, 1, 2]), {})
    batch, losses = TaskBatch(corpus, [0], network.targets([data[0].tags])), []
    for weight in (0, 10):  # The same mix, since a softmax ignores a shift
        network.inputs.mix.mix.weights.data.fill_(weight)
        losses.append(network.loss(batch).item())
    assert losses[1] - losses[0] == pytest.approx(penalty * 3 * 10**2, abs=1e-5)


@pytest.mark.slow
def test_the_span_bonus_is_earned_once_by_each_span():
    words, found = ["the", "old", "fish", "."], set()
    for bonus in (-9, 0, 9):
        tagger = sp.Tagger(**SMALL, architecture="ner", span_bonus=bonus).fit(phrases(9))
        network = tagger.network_.eval()
        (emissions,), _ = network(network.inputs.prepare([words], [], {}), [0])
        scores = {}
        for tags in itertools.product(["O", "B-NP", "I-NP", "B-VP", "I-VP"], repeat=4):
            (path,) = network.tagset.encode([tags := sp.convert_tags(tags, "iob2")])
            score = emissions[range(4), path].sum() + network.transitions[path[:-1], path[1:]].sum()
            scores[tuple(tags)] = score + bonus * sum(tag[0] == "B" for tag in tags)
        found.add(best := max(scores, key=scores.get))
        assert tagger.predict([words]) == [list(best)]
    assert len(found) == 3


@pytest.mark.parametrize(
    ("schedule", "rates"), [("constant", [8, 8, 8, 8]), ("halving", [8, 8, 4, 2])]
)
def test_patience_ends_a_run_that_does_not_gain(schedule, rates):
    hopeless = [sp.TaggedSentence(["fish"], ["B-OTHER"])]
    tagger = sp.Tagger(**QUICK | {"rate": 0.008}, patience=3, schedule=schedule, average=False)
    assert [1000 * epoch["rate"] for epoch in tagger.fit(phrases(3), hopeless).history_] == rates


@pytest.mark.slow
def test_features_alone_can_give_the_answer():
    train, test = strangers(30, 0), strangers(10, 1)
    hints = [{"hint": [[tag[0] for tag in s.tags] for s in split]} for split in (train, test)]
    tagger = sp.Tagger(**QUICK | {"words": 0, "characters": 0})
    tagger.fit(train, test, features=hints[0], dev_features=hints[1])
    assert tagger.evaluate(test, hints[1]) == {"accuracy": 1.0}
    with pytest.raises(sp.InputError, match=r"takes the features \['hint'\]; got \[\]"):
        tagger.predict(test)


def test_the_mix_finds_the_layer_that_knows():
    class Parity:
        name, layers = "parity", range(3)

        def embed(self, sentences, layer):
            def digit(word):
                return int(word.split("x")[layer != 1]) // (1 + 9 * (layer == 2))

            return [[[500 + 100 * (digit(w) % 2)] for w in s.words] for s in sentences]

    tagger = sp.Tagger(Parity(), **QUICK | {"words": 0, "characters": 0}).fit(strangers(50, 0))
    assert tagger.evaluate(strangers(20, 1)) == {"accuracy": 1.0}
    assert tagger.network_.inputs.mix.mix.weights.argmax() == 1


def test_pretrained_vectors_serve_words_that_training_never_saw(tmp_path):
    train, test = strangers(30, 0), strangers(10, 1)
    pairs = [pair for s in train + test for pair in zip(s.words, s.tags)]
    file = tmp_path / "glove.txt"
    file.write_text("".join(f"{word} {1 if tag == 'odd' else -1} 0.5\n" for word, tag in pairs))
    sp.Tagger(word_vectors=file, **QUICK | {"characters": 0}).fit(train).save(tmp_path)
    file.unlink()
    assert sp.load_tagger(tmp_path).evaluate(test) == {"accuracy": 1.0}


@pytest.mark.parametrize("is_tuned", [True, False])
def test_word_vectors_are_tuned_or_fixed_and_kept_from_the_top(tmp_path, is_tuned):
    (file := tmp_path / "glove.txt").write_text("weasel 1 2\nstoat 3 4\notter 5 6\n")
    options = SMALL | {"characters": 0, "tune_vectors": is_tuned, "kept_vectors": 1}
    sp.Tagger(word_vectors=file, **options).fit(phrases(20)).save(tmp_path)
    inputs = sp.load_tagger(tmp_path).network_.inputs.eval()
    (vectors,), _ = inputs(inputs.prepare([["Weasel", "stoat", "otter"]], [], {}), [0])
    given = torch.tensor([[1.0, 2], [0, 0], [5, 6]])
    assert torch.allclose(vectors, given, atol=0.1) and torch.equal(vectors, given) != is_tuned


@pytest.mark.parametrize(
    "data",
    [
        b"the 1 -2.5\n2 3e-1 4",
        b"2 2\r\nthe 1 -2.5 \r\n\r\n2 3e-1 4 \r\n",
        gzip.compress("the\t1\t-2.5\n2\t3e-1  4\n".encode("utf-16")),
    ],
)
def test_word_vector_files(tmp_path, data):
    (file := tmp_path / "vectors").write_bytes(data)
    vectors = read_word_vectors(file)
    assert list(vectors) == ["the", "2"]
    assert np.allclose(list(vectors.values()), [[1, -2.5], [0.3, 4]])


@pytest.mark.parametrize("row", ["b 1", "b 1 2 3", "b 1 nan", "b 1 1e99", "b 1 x", "b"])
def test_a_bad_vector_is_refused_by_line(tmp_path, row):
    (file := tmp_path / "vectors").write_text(f"a 1 2\n{row}\n")
    with pytest.raises(sp.InputError, match="line 2: expected a word and 2 finite numbers"):
        read_word_vectors(file)


# Repeatability


def test_scores_do_not_depend_on_the_batch():
    text = [["A"], ["the", "old", "otter", "\ud800", "x" * 99, "ภาษา"], ["fish", "sent"]]
    network = sp.Tagger(ToyEncoder(), **SMALL | {"depth": 2}).fit(phrases(9)).network_.eval()

    def emissions(sentences):
        layers = embed_layers(Lengths(), sentences, [0, 1, 2])
        return network(network.inputs.prepare(sentences, layers, {}), range(len(sentences)))[0]

    class Lengths:
        def embed(self, sentences, layer):
            return [[[len(w), layer, 1, 2] for w in s.words] for s in sentences]

    for words, together in zip(text, emissions(text)):
        torch.testing.assert_close(emissions([words])[0], together[: len(words)])


def test_the_seed_decides_and_the_callers_generator_is_left_alone(tmp_path):
    state = torch.manual_seed(5).get_state()
    first, again, other = (sp.Tagger(**SMALL, seed=seed).fit(phrases(9)) for seed in (0, 0, 1))
    first.save(tmp_path)
    assert sp.load_tagger(tmp_path).fingerprint() == first.fingerprint()
    assert first.fingerprint() == again.fingerprint() != other.fingerprint()
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["standard", "fine-grained"])
def test_an_interrupted_fit_resumes_to_the_same_weights(architecture, tmp_path, monkeypatch):
    data = phrases(90), phrases(5, seed=1)
    options = SMALL | {"epochs": 3, "architecture": architecture}
    step, steps = TaggingNetwork.step, []

    def counted(network, batch):
        steps.append(batch)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return step(network, batch)

    unbroken = sp.Tagger(**options).fit(*data)
    monkeypatch.setattr(TaggingNetwork, "step", counted)
    with pytest.raises(KeyboardInterrupt):
        sp.Tagger(**options).fit(*data, checkpoint=tmp_path / "state")
    resumed = sp.Tagger(**options).fit(*data, checkpoint=tmp_path / "state")
    assert len(steps) == 3 * 2 + 1  # Only the step that was interrupted is repeated.
    assert (resumed.fingerprint(), resumed.history_) == (unbroken.fingerprint(), unbroken.history_)
    with pytest.raises(sp.InputError, match="other data or settings"):
        sp.Tagger(**options).fit(data[0][1:], data[1], checkpoint=tmp_path / "state")


# Files


@pytest.mark.slow
def test_half_precision_is_kept_where_it_loses_nothing(trained, tmp_path):
    files = [tmp_path / f"{name}.safetensors" for name in ("full", "half", "copy")]
    trained.save(files[0])
    trained.save(files[1], half=True)
    (halved := sp.load_tagger(files[1])).save(files[2])
    assert sp.load_tagger(files[2]).fingerprint() == halved.fingerprint() != trained.fingerprint()
    assert files[2].stat().st_size == files[1].stat().st_size < files[0].stat().st_size
    assert halved.evaluate(phrases(9, seed=3)) == {"f1": 1.0}


@pytest.mark.slow
def test_a_saved_tagger_finds_its_encoder_and_notices_a_change(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.chdir(tiny_bert.parent)
    encoder, test = sp.load_encoder("tiny-bert", pooling="first"), phrases(5, seed=1)
    tagger = sp.Tagger(encoder, [1, 2], **SMALL).fit(phrases(9))
    tagger.save(tmp_path)
    loaded = sp.load_tagger(tmp_path)
    assert (loaded.layers, loaded.encoder.pooling) == ([1, 2], "first")
    assert loaded.predict(test, cache=False) == tagger.predict(test)
    with pytest.warns(sp.SyntaxprobeWarning, match="differs from that in its pooling"):
        sp.load_tagger(tmp_path, sp.load_encoder(tiny_bert))
    tagger.source_["weights"] = "those of an earlier checkpoint"
    tagger.save(tmp_path)
    with pytest.raises(sp.InputError, match="differs in its weights"):
        sp.load_tagger(tmp_path)


def test_tagger_version_1():
    """It has every kind of input, and was trained on `phrases(40)`."""
    tagger = sp.load_tagger(STORED / "tagger-1.safetensors", ToyEncoder())
    words, case = ["The", "old", "otter", "has", "sent", "fish", "."], ["upper"] + ["lower"] * 6
    tags = ["B-NP", "I-NP", "E-NP", "B-VP", "E-VP", "S-NP", "O"]
    assert tagger.predict([words], {"case": [case]}) == [tags]
    assert (tagger.layers, tagger.hidden, tagger.seed) == ([0, 2], 6, 3)
    assert tagger.network_.inputs.pretrained.tolist() == [[0, 0], [1, 0], [0, 0.5]]
    assert tagger.fingerprint() == "bfa360ce5c5b3d7378fe7f6d859ff527"


def test_tagger_version_2():
    """It has an encoder and fixed word vectors, and was trained on `phrases(40)`."""
    tagger = sp.load_tagger(STORED / "tagger-2.safetensors", ToyEncoder())
    words = ["the", "old", "otter", "has", "sent", "fish", "."]
    assert tagger.predict([words]) == [["B-NP", "I-NP", "I-NP", "B-VP", "I-VP", "B-NP", "O"]]
    assert (tagger.architecture, tagger.span_bonus, tagger.patience) == ("fine-grained", 0.5, 30)
    assert tagger.network_.inputs.pretrained.tolist() == [[0, 0], [1, 0], [0, 0.5]]
    assert tagger.fingerprint() == "b9792ddb8aab98802f7ef0032f3da37f"


def test_format_1_is_written_unless_a_later_option_is_set(tmp_path):
    file = tmp_path / "tagger.safetensors"
    sp.Tagger(**SMALL).fit(phrases(1)).save(file)
    first = load_arrays(STORED / "tagger-1.safetensors", "tagger", 1)[0]
    header = load_arrays(file, "tagger", 1)[0]
    assert all(header[part].keys() == first[part].keys() for part in ("inputs", "options"))
    for option in [{"architecture": "ner"}, {"span_bonus": 1}, {"patience": 1}, {"average": False}]:
        file.unlink()
        sp.Tagger(**SMALL, **option).fit(phrases(1)).save(file)
        with pytest.raises(sp.InputError, match="has format version 2"):
            load_arrays(file, "tagger", 1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sp.Tagger("bert-base-cased"), "is not an encoder; `load_encoder` makes one"),
        (lambda: sp.Tagger(layers=[7]), "no encoder to take them from"),
        (lambda: sp.Tagger(ToyEncoder(), [1, 7]), "toy has no layer 7"),
        (lambda: sp.Tagger(ToyEncoder(), []), "at least one layer"),
        (lambda: sp.Tagger(dropout=1), "dropout must be"),
        (lambda: sp.Tagger(rate=float("nan")), "rate must be"),
        (lambda: sp.Tagger(architecture="crf"), "one of standard, ner, fine-grained"),
        (lambda: sp.Tagger(schedule="cosine"), "one of decay, constant, halving"),
        (lambda: sp.Tagger(patience=0), "patience must be"),
        (lambda: sp.Tagger(batch_size=0), "batch_size must be"),
        (lambda: sp.Tagger(average=0.99), "average must be True or False"),
        (lambda: sp.Tagger(span_bonus=float("inf")), "span_bonus must be"),
        (lambda: sp.Tagger(span_bonus=1).fit(strangers(1, 0)), "these mark none"),
        (lambda: sp.Tagger().fit([sp.TaggedSentence(["a"], [None])]), "sentence 1 lacks one"),
        (lambda: sp.Tagger().fit([]), "there are no sentences"),
        (lambda: sp.Tagger().fit([["a", "b"]]), "list of `TaggedSentence`"),
        (lambda: sp.Tagger(words=0, characters=0).fit(phrases(1)), "has no input"),
        (lambda: sp.Tagger().fit(phrases(1), strangers(1, 0)), "unknown prefix"),
        (lambda: sp.Tagger().fit(phrases(2), features={"pos": []}), "2 sentences have 0 lists"),
        (lambda: sp.Tagger().fit(phrases(1), features={"pos": None}), "named lists of tags"),
        (lambda: sp.Tagger().fit(phrases(1), features={"pos": [7]}), "sentence 1 needs a list"),
        (lambda: sp.Tagger().predict([["a"]]), "not trained yet"),
        (lambda: sp.Tagger().save("nowhere"), "not trained yet"),
        (lambda: sp.load_tagger("nowhere"), "no such file"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(sp.InputError, match=cause):
        call()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("The otter", "expected a list of sentences"),
        (["The", "otter"], "list of words"),
        ([[]], "needs 1 to"),
        ([["a", 1]], "a word is a string"),
    ],
)
def test_sentences_are_lists_of_words(trained, given, cause):
    with pytest.raises(sp.InputError, match=cause):
        trained.predict(given)


@pytest.mark.slow
def test_a_saved_tagger_finds_the_output_layer_of_its_msync(tmp_path):
    encoder, test = sp.load_encoder("msync:small", output_layer=True), phrases(3, seed=1)
    tagger = sp.Tagger(encoder, encoder.layers[-1], hidden=4, epochs=1).fit(phrases(4))
    tagger.save(tmp_path)
    assert sp.load_tagger(tmp_path).predict(test) == tagger.predict(test)
