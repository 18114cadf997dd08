"""The biattentive network beside a plain twin, and the classifier on tasks with known answers."""

import json
import subprocess
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import syntaxprobe as sp
from syntaxprobe.corpora.formats.labelled import with_phrases
from syntaxprobe.encoders.elmo.allennlp_backend import find_allennlp
from syntaxprobe.tasks.classifier import BiattentiveNetwork, ClassifyingNetwork
from testkit.paths import ROOT, STORED
from testkit.toy_encoder import ToyEncoder

SMALL = {"words": 8, "hidden": 8, "maxout": 16, "epochs": 2, "device": "cpu"}
QUICK = SMALL | {"dropout": 0, "epochs": 20, "rate": 0.03}
LABELS = ["10", "9", "très bien"]


# The network


@pytest.fixture
def network():
    """Its weights are large, so that attention is far from even and every part matters."""
    torch.manual_seed(0)
    network = BiattentiveNetwork(width=5, hidden=3, maxout=6, labels=4, dropout=0.5).eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.8)
    return network


@pytest.fixture
def batch():
    """Its padding is as random as its words."""
    return torch.randn(4, 6, 5, generator=torch.manual_seed(1)), torch.tensor([3, 6, 1, 5])


def plain_lstm(lstm, words):
    state = cell = torch.zeros(lstm.hidden_size, dtype=torch.float64)
    for word in words:
        gates = lstm.weight_ih_l0 @ word + lstm.weight_hh_l0 @ state
        admit, keep, new, emit = (gates + lstm.bias_ih_l0 + lstm.bias_hh_l0).chunk(4)
        cell = keep.sigmoid() * cell + admit.sigmoid() * new.tanh()
        state = emit.sigmoid() * cell.tanh()
        yield state


def plain_bilstm(both, words):
    ahead, behind = plain_lstm(both.forwards[0], words), plain_lstm(both.backwards[0], words[::-1])
    return [torch.cat(pair) for pair in zip(ahead, reversed(list(behind)))]


def plain_attention(query, words):
    weights = [(query @ word).exp() for word in words]
    return sum(weight * word for weight, word in zip(weights, words)) / sum(weights)


def plain_logits(network, words):
    """One sentence, one word at a time, with no padding to mask."""
    xs = plain_bilstm(network.reader, [network.projection[1](word).relu() for word in words])
    cs = [plain_attention(x, xs) for x in xs]
    ys = plain_bilstm(network.integrator, [torch.cat([x, x - c, x * c]) for x, c in zip(xs, cs)])
    columns = list(zip(*ys))
    extremes = torch.stack([*map(max, columns), *map(min, columns)])
    h = torch.cat([extremes, sum(ys) / len(ys), plain_attention(network.salience.weight[0], ys)])
    for layer in network.output[1::2]:
        h = torch.stack([max(pieces) for pieces in layer.affine(h).split(4)])
    return h


def test_a_padded_batch_gives_the_logits_and_gradients_of_a_plain_loop(network, batch):
    network, vectors, lengths = network.double(), batch[0].double().requires_grad_(), batch[1]
    ours = network(vectors, lengths)
    plain = torch.stack([plain_logits(network, v[:n]) for v, n in zip(vectors, lengths)])
    assert_close(ours, plain)
    sources = [vectors, *network.parameters()]
    assert_close(*(torch.autograd.grad(found.square().sum(), sources) for found in (ours, plain)))


@pytest.mark.verify  # AllenNLP takes seconds to start.
def test_the_network_equals_one_of_allennlps_parts(network, batch, require, tmp_path):
    python = None
    with suppress(sp.InputError):
        python = find_allennlp()
    require(python, "AllenNLP's environment, which `make allennlp` builds")
    weights = {name: tensor.tolist() for name, tensor in network.state_dict().items()}
    given = {"weights": weights, "hidden": 3, "units": [6, 3, 4]}
    given |= {"vectors": batch[0].tolist(), "lengths": batch[1].tolist()}
    command = [
        python,
        "-I",
        ROOT / "testkit" / "allennlp_biattention.py",
        file := tmp_path / "logits.json",
    ]
    subprocess.run(command, input=json.dumps(given), text=True, check=True)
    assert_close(network(*batch), torch.tensor(json.loads(file.read_text())), atol=1e-4, rtol=1e-4)


def test_the_papers_sizes_and_dropout():
    with torch.device("meta"):
        network = BiattentiveNetwork(width=300, hidden=300, maxout=1200, labels=5, dropout=0.25)
    lstms = [(m.input_size, m.hidden_size) for m in network.modules() if hasattr(m, "hidden_size")]
    assert lstms == [(300, 300)] * 2 + [(1800, 300)] * 2
    maxouts = [tuple(layer.affine.weight.shape) for layer in network.output[1::2]]
    assert maxouts == [(4 * 1200, 2400), (4 * 600, 1200), (4 * 5, 600)]
    dropouts = [*network.projection[::3], *network.output[::2]]
    assert [dropout.p for dropout in dropouts] == [0.25, 0.25, 0.1, 0.2, 0.3]


# Learning


def strangers(count, seed):
    """Words that never recur. Each begins with the number of its sentence's label."""
    rng, sentences = np.random.default_rng(seed), []
    for number in rng.integers(len(LABELS), size=count):
        spellings = rng.choice(list("abcdefghij"), size=(rng.integers(1, 5), 9))
        words = [f"{number}{''.join(letters)}" for letters in spellings]
        sentences.append(sp.LabelledSentence(words, LABELS[number]))
    return sentences


TRAIN, TEST = strangers(60, seed=0), strangers(20, seed=1)


class Initials:
    """An encoder whose layer 1 alone knows how a word begins."""

    name, layers = "initials", range(3)

    def embed(self, sentences, layer):
        return [
            [
                np.eye(3)[int(word[0]) if layer == 1 else ord(word[1 + layer]) % 3]
                for word in s.words
            ]
            for s in sentences
        ]


def initials(sentences):
    return {"initial": [[word[0] for word in sentence.words] for sentence in sentences]}


@pytest.mark.slow
def test_features_alone_can_give_the_answer():
    classifier = sp.Classifier(**QUICK | {"words": 0})
    classifier.fit(TRAIN, TEST, features=initials(TRAIN), dev_features=initials(TEST))
    assert classifier.predict(TEST, initials(TEST)) == [sentence.label for sentence in TEST]
    assert classifier.predict([], initials([])) == []


def test_words_and_features_start_close_to_zero_and_an_unknown_tag_at_zero():
    inputs = sp.Classifier(**SMALL, rate=1e-9).fit(TRAIN, features=initials(TRAIN)).network_.inputs
    words, tags = inputs.words.weight, inputs.features[0].weight
    assert 0 < words.abs().max() < 0.05 and 0 < tags.abs().max() < 0.05 and not tags[0].any()


@pytest.mark.slow
def test_an_encoder_joins_the_words_and_the_mix_finds_the_layer_that_knows():
    classifier = sp.Classifier(Initials(), **QUICK | {"batch_size": 20, "rate": 0.05}).fit(TRAIN)
    inputs = classifier.network_.inputs
    assert classifier.evaluate(TEST)["accuracy"] >= 0.9  # A mix keeps a little of the other layers.
    assert inputs.layout.width == 8 + 3 and inputs.mix.mix.weights.argmax() == 1


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"tune_vectors": True}])
def test_pretrained_vectors_stay_fixed_unless_tuned_and_serve_unseen_words(options, tmp_path):
    rows = {word: np.eye(3)[int(word[0])] for s in TRAIN + TEST for word in s.words}
    file = tmp_path / "glove.txt"
    file.write_text("".join(f"{word} {x} {y} {z}\n" for word, (x, y, z) in rows.items()))
    sp.Classifier(word_vectors=file, **QUICK | options).fit(TRAIN).save(tmp_path)
    file.unlink()
    classifier = sp.load_classifier(tmp_path)
    assert classifier.evaluate(TEST) == {"accuracy": 1.0}
    inputs = classifier.network_.inputs.eval()
    vectors, _ = inputs(inputs.prepare([list(rows)], [], {}), [0])
    assert (vectors[0].tolist() == [row.tolist() for row in rows.values()]) == (not options)


@pytest.mark.slow
def test_maxout_pieces_part_and_share_the_wins():
    scorer = sp.Classifier(Initials(), 1, **QUICK).fit(TRAIN).network_.scorer.eval()
    pieces = []
    scorer.output[1].affine.register_forward_hook(lambda *call: pieces.append(call[-1]))
    scorer(torch.randn(50, 4, 8 + 3, generator=torch.manual_seed(0)), torch.full((50,), 4))
    winners = pieces[0].unflatten(1, (-1, 4)).argmax(dim=-1)
    assert sum(len(unit.unique()) > 1 for unit in winners.T) > winners.shape[1] / 2


@pytest.mark.slow
def test_the_best_epoch_on_dev_is_kept():
    """Dev's labels are shifted, so that learning makes them wrong."""
    dev = [sp.LabelledSentence(s.words, LABELS[LABELS.index(s.label) - 1]) for s in TEST]
    classifier = sp.Classifier(Initials(), 1, **QUICK, schedule="constant").fit(TRAIN, dev)
    errors = [epoch["dev_loss"] for epoch in classifier.history_]
    assert 1 - classifier.evaluate(dev)["accuracy"] == min(errors) < errors[-1] == 1


@pytest.mark.verify
def test_sentiment_is_learnt_at_once_and_chunk_features_do_not_hold_it_back(shared):
    sst = sp.load_corpus("sst", data=shared / "data")
    train, dev = with_phrases(sst.train, 20_000, seed=0), list(sst.dev)
    tags, dev_tags = (
        {"chunk": [sp.convert_tags(c.tags, "bioul") for c in sp.chunk([s.words for s in split])]}
        for split in (train, dev)
    )
    classifier = sp.Classifier(words=64, hidden=48, maxout=96, dropout=0.4, epochs=4)
    classifier.fit(train, dev, features=tags, dev_features=dev_tags)
    accuracies = [1 - epoch["dev_loss"] for epoch in classifier.history_]
    majority = max(Counter(sentence.label for sentence in dev).values()) / len(dev)
    print(f"SST-5 dev: {max(accuracies):.1%}, where its commonest label has {majority:.1%}")
    assert min(accuracies) > majority + 0.1


# Repeatability and files


@pytest.mark.slow
def test_an_interrupted_fit_resumes_to_what_its_seed_gives(tmp_path, monkeypatch):
    options, step, steps = SMALL | {"epochs": 3, "batch_size": 30}, ClassifyingNetwork.step, []

    def counted(network, batch):
        steps.append(batch)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return step(network, batch)

    unbroken, other = (sp.Classifier(**options, seed=seed).fit(TRAIN) for seed in (0, 1))
    monkeypatch.setattr(ClassifyingNetwork, "step", counted)
    with pytest.raises(KeyboardInterrupt):
        sp.Classifier(**options).fit(TRAIN, checkpoint=tmp_path / "state")
    resumed = sp.Classifier(**options).fit(TRAIN, checkpoint=tmp_path / "state")
    assert len(steps) == 3 * 2 + 1
    assert resumed.fingerprint() == unbroken.fingerprint() != other.fingerprint()


def test_a_saved_classifier_comes_back_whole(tmp_path):
    classifier = sp.Classifier(ToyEncoder(), [0, 2], **SMALL | {"maxout": 1}, patience=3, seed=4)
    classifier.fit(TRAIN, features=initials(TRAIN)).save(tmp_path)
    loaded = sp.load_classifier(tmp_path / "classifier.safetensors", ToyEncoder())
    assert (loaded.header(), loaded.fingerprint()) == (
        classifier.header(),
        classifier.fingerprint(),
    )
    assert loaded.predict(TEST, initials(TEST)) == classifier.predict(TEST, initials(TEST))


def test_a_classifier_of_format_1_still_opens():
    classifier = sp.load_classifier(STORED / "classifier-1.safetensors", ToyEncoder())
    text = [["slow", "but", "moving"], ["moving", "but", "slow"], ["so", "so"]]
    chunks = {"chunk": [["U-ADJP", "O", "U-ADJP"]] * 2 + [["O", "O"]]}
    assert classifier.predict(text, chunks) == ["liked", "disliked", "unsure"]
    assert (classifier.layers, classifier.hidden, classifier.maxout) == ([0, 2], 6, 9)
    network = classifier.network_.eval()
    corpus = network.inputs.prepare(text, classifier._embed(text), chunks)
    assert network(corpus, [0, 1, 2])[0].tolist() == pytest.approx([0.501, 3.67, -3.496], abs=1e-3)
    assert classifier.fingerprint() == "ac0097f8fbee4326131fd5fef653d5c1"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sp.Classifier(maxout=0), "maxout must be"),
        (lambda: sp.Classifier().fit([]), "there are no sentences"),
        (lambda: sp.Classifier().fit([("a film", "good")]), "list of `LabelledSentence`"),
        (lambda: sp.Classifier().fit(TRAIN[:1]), "a classifier needs two"),
        (lambda: sp.Classifier().fit(TRAIN, [sp.LabelledSentence(["a"], "ten")]), r"has \['ten'\]"),
        (lambda: sp.Classifier(words=0).fit(TRAIN), "has no input"),
        (lambda: sp.Classifier().predict([["a"]]), "the classifier is not trained"),
        (
            lambda: sp.load_classifier(STORED / "tagger-1.safetensors"),
            r"not syntaxprobe\.classifier",
        ),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(sp.InputError, match=cause):
        call()
