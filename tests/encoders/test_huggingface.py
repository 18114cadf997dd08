"""A word's vector is the mean of its pieces in a direct call, whatever the model."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import syntaxprobe as sp
from syntaxprobe.encoders.huggingface.pieces import windows
from testkit import twins
from testkit.tiny_models import DECODERS, REAL_MODELS, tiny_model

pytestmark = pytest.mark.slow
SENTENCES = [
    ["Otters"],
    ["The", "U.S.", "did", "n't", "pay", "$", "6 000", "for", "unhappiness", "."],
    ["Café", "(", "naïve", ")", "🙂", "กินข้าว", "水獭", "#tag", "_", "a_b"],
    ["She", "said", "that", "the", "chef", "who", "ran", "to", "the", "store", "was", "out"] * 3,
    ["The", "U.S.", "did", "n't", "pay", "$", "6 000", "for", "unhappiness"],
]


def assert_close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())


def assert_matches_direct_calls(encoder, model, tokenizer, start=(), pooling="mean"):
    expected = [twins.word_vectors(model, tokenizer, w, start, pooling) for w in SENTENCES]
    assert list(encoder.layers) == list(range(len(expected[0])))
    for layer in encoder.layers:
        found = encoder.embed(SENTENCES, layer)
        for words, together, direct in zip(SENTENCES, found, expected, strict=True):
            assert together.dtype == np.float32
            assert_close(together, direct[layer])
            assert_close(encoder.encode([words], [layer])[layer], direct[layer])


# XLM-R has RoBERTa's architecture and T5's kind of tokenizer, and its own takes seconds to load.
@pytest.mark.parametrize("family", [family for family in REAL_MODELS if family != "xlm-r"])
def test_tiny_models(family, tmp_path, monkeypatch):
    model, tokenizer = tiny_model(family)
    monkeypatch.setattr(tokenizer, "padding_side", "left")
    model.save_pretrained(tmp_path)
    encoder = sp.load_encoder(tmp_path, tokenizer, precision="float32")
    start = [tokenizer.bos_token_id] if family in DECODERS else []
    assert_matches_direct_calls(encoder, model, tokenizer, start)

    assert encoder.transformer.ignores_padding
    padded = encoder.transformer.hidden_states([[9, 10], [9, 10, 11, 12]], [2])[2]
    assert_close(padded[:1, :2], encoder.transformer.hidden_states([[9, 10]], [2])[2].numpy())

    started = set()
    for name, module in encoder.transformer.module.named_modules():
        module.register_forward_hook(lambda *_, name=name: started.update(name.split(".")[:3]))
    encoder.encode(SENTENCES, [1])
    assert "0" in started and "2" not in started, "the third block ran for layer 1"


@pytest.mark.verify
@pytest.mark.parametrize("family", REAL_MODELS)
def test_real_models(family):
    name = REAL_MODELS[family]
    model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    start = [tokenizer.bos_token_id] if family in DECODERS else []
    assert_matches_direct_calls(sp.load_encoder(name, precision="float32"), model, tokenizer, start)


@pytest.mark.parametrize(
    ("family", "head"),
    [("bert", "MaskedLM"), ("gpt2", "CausalLM"), ("t5", "Seq2SeqLM")],
)
def test_a_live_model_with_a_head_comes_back_unchanged(family, head):
    model, tokenizer = tiny_model(family, auto_class=getattr(transformers, f"AutoModelFor{head}"))
    start = [tokenizer.bos_token_id] if family in DECODERS else []
    expected = twins.word_vectors(model, tokenizer, SENTENCES[1], start)
    encoder = sp.load_encoder(model.train(), tokenizer, precision="float32")
    for layer in (1, 3):
        assert_close(encoder.embed(SENTENCES, layer)[1], expected[layer])
    assert all(module.training for module in model.modules())


SMALL = {"num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 29_000}


@pytest.mark.parametrize(
    ("architecture", "sizes"),
    [
        ("albert", {"hidden_size": 16, "embedding_size": 8, "intermediate_size": 16}),
        ("convbert", {"hidden_size": 16, "embedding_size": 16, "intermediate_size": 16}),
        ("distilbert", {"dim": 16, "hidden_dim": 16}),
        ("deberta-v2", {"hidden_size": 16, "intermediate_size": 16}),
        ("xlnet", {"d_model": 16, "d_inner": 16, "d_head": 8}),
        ("bart", {"d_model": 16, "encoder_ffn_dim": 16, "decoder_layers": 1}),
    ],
)
def test_architectures_that_break_the_usual_assumptions(architecture, sizes):
    config = transformers.AutoConfig.for_model(architecture, **SMALL, **sizes)
    model, tokenizer = transformers.AutoModel.from_config(config).eval(), tiny_model("bert")[1]
    encoder = sp.load_encoder(model, tokenizer, precision="float32")
    assert_matches_direct_calls(encoder, model, tokenizer)


def test_a_tokenizer_without_offsets():
    model, tokenizer = tiny_model("t5", vocab_size=384)[0], transformers.ByT5Tokenizer()
    encoder = sp.load_encoder(model, tokenizer, precision="float32")
    assert_matches_direct_calls(encoder, model, tokenizer)


@pytest.mark.parametrize("pooling", ["first", "last"])
def test_pooling(pooling):
    model, tokenizer = tiny_model("bert")
    encoder = sp.load_encoder(model, tokenizer, pooling=pooling, precision="float32")
    assert_matches_direct_calls(encoder, model, tokenizer, pooling=pooling)


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["-LRB-", "friend-LSB-s-RSB-", "-RCB-"], ["(", "friend[s]", "}"]),
        (["\xad", "a", "\u200b", " ", "b", "\xad"], ["[UNK]", "a", "[UNK]", "[UNK]", "b", "[UNK]"]),
    ],
)
def test_what_the_model_is_shown(words, shown):
    model, tokenizer = tiny_model("bert")
    encoder = sp.load_encoder(model, tokenizer, precision="float32")
    assert_close(encoder.embed([words], 2)[0], twins.word_vectors(model, tokenizer, shown)[2])
    assert encoder.describe([words])["words_without_pieces"] == shown.count("[UNK]")


@given(st.integers(1, 80), st.integers(1, 20))
def test_windows_answer_for_every_piece_once(length, limit):
    found = windows(length, limit)
    assert [position for _, owned in found for position in owned] == list(range(length))
    assert all(len(seen) == min(length, limit) and set(owned) <= set(seen) for seen, owned in found)


@pytest.mark.parametrize(("family", "room"), [("bert", 14), ("roberta", 12), ("gpt2", 15)])
def test_long_sentences_go_through_windows(family, room):
    model, tokenizer = tiny_model(family, max_position_embeddings=16)
    encoder = sp.load_encoder(model, tokenizer, precision="float32")
    start, words = [tokenizer.bos_token_id] if family in DECODERS else [], SENTENCES[3]
    expected = twins.word_vectors(model, tokenizer, words[:room], start)[3]
    assert_close(encoder.embed([words[:room]], 3)[0], expected)

    [found] = encoder.embed([words], 3)
    assert found.shape == (36, 32) and (abs(found).sum(axis=1) > 0).all()
    assert_close(found[: room // 2], expected[: room // 2])
    if family == "bert":  # The others would spell a first word differently, without its space.
        last = twins.word_vectors(model, tokenizer, words[-room:])[3]
        assert_close(found[-room // 2 :], last[-room // 2 :])


def test_baselines_start_from_token_embeddings_without_positions():
    model, tokenizer = tiny_model("bert")
    encoder, words = sp.load_encoder(model, tokenizer), SENTENCES[1]
    table = model.get_input_embeddings().weight.detach().numpy()
    ids = tokenizer(words, add_special_tokens=False)["input_ids"]
    plain = np.array([table[pieces].mean(axis=0) for pieces in ids])
    assert_close(sp.BaselineEncoder("ELMO0", encoder).embed(SENTENCES)[1], plain)

    places = range(len(words))
    weights = [[2.0 if i == j else 2.0 ** -abs(i - j) for j in places] for i in places]
    decayed = np.array([np.average(plain, axis=0, weights=row) for row in weights])
    assert_close(sp.BaselineEncoder("DECAY0", encoder).embed(SENTENCES)[1], decayed)

    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(4)
        projected = torch.nn.LSTM(32, 16, bidirectional=True)(torch.tensor(plain))[0].numpy()
    assert_close(sp.BaselineEncoder("PROJ0", encoder, seed=4).embed(SENTENCES)[1], projected)


def test_bad_models_are_named(tiny_bert, encoder, tmp_path):
    model, tokenizer = tiny_model("bert")
    model.save_pretrained(tmp_path / "bare")
    partial = {name: t for name, t in model.state_dict().items() if "layer.2" not in name}
    model.save_pretrained(tmp_path / "partial", state_dict=partial)
    for call, message in [
        (lambda: sp.load_encoder(tmp_path / "absent"), "no such folder"),
        (lambda: sp.load_encoder(tmp_path), "cannot load the model"),
        (lambda: sp.load_encoder(tmp_path / "bare"), "has no tokenizer"),
        (
            lambda: sp.load_encoder(tmp_path / "partial", tokenizer),
            "lacks 16 of its model's weights",
        ),
        (lambda: sp.load_encoder(model), "needs its tokenizer"),
        (lambda: sp.load_encoder(model, tiny_model("gpt2")[1]), "does not belong"),
        (lambda: sp.load_encoder(42), "not an encoder"),
        (lambda: sp.load_encoder(tiny_bert, pooling="max"), "pooling must be"),
        (lambda: encoder.embed([["a"]], layer=-1), "layers are 0 to 3"),
        (lambda: encoder.embed(["a sentence"], layer=1), "list of words"),
        (lambda: encoder.embed([[]], layer=1), "1 to 2000 words"),
    ]:
        with pytest.raises(sp.InputError, match=message):
            call()
