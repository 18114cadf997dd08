"""Models that depart from BERT's habits give the vectors of a direct call, or a remedy."""

import io
import json

import numpy as np
import peft
import pytest
import sentencepiece
import torch
import transformers
from transformers import AutoConfig, AutoModel

import syntaxprobe as sp
from syntaxprobe.core.files import fingerprint
from syntaxprobe.encoders.baselines import with_random_weights

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:::peft")]
WORDS = ["otters", "swim", "well"]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", *WORDS]
IDS = torch.tensor([[2, 6, 7, 8, 3]])
SIZES = {"vocab_size": 16, "hidden_size": 16, "num_hidden_layers": 3}
ATTENTION = {"num_attention_heads": 2, "intermediate_size": 16}
T5 = {"vocab_size": 16, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 3, "num_heads": 2}


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(VOCABULARY)})


def build(family, auto_class=AutoModel, **options):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return auto_class.from_config(AutoConfig.for_model(family, **SIZES | options)).eval()


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def load(*given):
    return sp.load_encoder(*given, precision="float32")


@torch.no_grad()
def direct_states(model, **inputs):
    return model(input_ids=IDS, output_hidden_states=True, **inputs).hidden_states


def assert_layers(encoder, states):
    """Through the cache, and beside a longer sentence. The words are the last pieces but one."""
    assert len(encoder.layers) == len(states)
    for layer, state in enumerate(states):
        found = encoder.embed([WORDS, WORDS * 2], layer)[0]
        np.testing.assert_allclose(found, state[0, -4:-1].detach(), atol=1e-4)


def plain_hash(model):
    """The hash by which version 0.1 knew a model's cached vectors."""
    weights = (w for name, w in sorted(model.state_dict().items()) if "pooler." not in name)
    return fingerprint([fingerprint(w.reshape(-1).view(torch.uint8).numpy()) for w in weights])


# Layer numbers


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("mamba", {}),
        ("mamba", {"num_hidden_layers": 1}),
        ("falcon_mamba", {}),
        ("rwkv", {}),
        ("rwkv", {"rescale_every": 1}),
    ],
)
def test_state_space_models_start_at_their_embeddings(family, options, tokenizer):
    model = build(family, **options)
    *after_blocks, _, normalised = direct_states(model)
    encoder = load(model, tokenizer)
    assert_layers(encoder, [model.get_input_embeddings()(IDS), *after_blocks, normalised])
    together = encoder.encode([WORDS], encoder.layers)
    np.testing.assert_allclose(together[0], encoder.embed([WORDS], 0)[0], atol=1e-6)
    assert encoder.transformer.hash_weights() != plain_hash(model)


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_other_models_keep_their_numbers_and_their_cache(family, tokenizer):
    encoder = load(model := build(family, **ATTENTION), tokenizer)
    assert_layers(encoder, direct_states(model))
    assert encoder.transformer.hash_weights() == plain_hash(model)


def test_residual_streams_are_joined(tokenizer):
    model = build(
        "gemma3n_text",
        **ATTENTION,
        num_key_value_heads=2,
        head_dim=8,
        vocab_size_per_layer_input=16,
        hidden_size_per_layer_input=4,
        num_kv_shared_layers=0,
    )
    states = [torch.cat(list(streams), dim=-1) for streams in direct_states(model)]
    assert_layers(encoder := load(model, tokenizer), states)
    assert encoder.widths == [4 * 16] * 4


def test_a_model_that_needs_a_language_says_how_to_give_it(tokenizer, tmp_path):
    model = build("xmod", **ATTENTION, languages=["en_XX", "fr_XX"], pad_token_id=0)
    with pytest.raises(sp.InputError, match=r"(?s)set_default_language.*load_encoder\(model, tok"):
        load(saved(tmp_path, model, tokenizer))
    for language in model.config.languages:
        model.set_default_language(language)
        assert_layers(load(model, tokenizer), direct_states(model))


# Checkpoints


@pytest.mark.parametrize("family", ["T5", "MT5", "UMT5", "LongT5"])
def test_an_encoder_saved_without_its_decoder(family, tokenizer, tmp_path):
    config = getattr(transformers, f"{family}Config")(**T5)
    model = getattr(transformers, f"{family}EncoderModel")(config).eval()
    encoder = load(saved(tmp_path, model, tokenizer))
    assert_layers(encoder, direct_states(model))
    assert encoder.transformer.hash_weights() == load(model, tokenizer).transformer.hash_weights()
    assert with_random_weights(encoder).widths == encoder.widths


def test_a_decoder_saved_without_its_encoder(tokenizer, tmp_path):
    sizes = {"d_model": 16, "decoder_layers": 2, "decoder_ffn_dim": 16}
    model = transformers.BartForCausalLM(transformers.BartConfig(vocab_size=16, **sizes)).eval()
    assert_layers(load(saved(tmp_path, model, tokenizer)), direct_states(model))


def test_a_checkpoint_that_the_usual_class_does_not_fit(tokenizer, tmp_path):
    model = transformers.DPRContextEncoder(transformers.DPRConfig(**SIZES, **ATTENTION)).eval()
    assert_layers(load(saved(tmp_path, model, tokenizer)), direct_states(model))


def test_a_tokenizer_that_is_only_a_sentencepiece_model(sample, tmp_path):
    trained, texts = io.BytesIO(), (" ".join(sentence.words) for sentence in sample.dev)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=texts,
        model_writer=trained,
        vocab_size=200,
        minloglevel=2,
        **{"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3},
        **{"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"},
    )
    model = build("deberta-v2", **ATTENTION, vocab_size=210)
    (saved(tmp_path, model) / "spm.model").write_bytes(trained.getvalue())
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"vocab_type": "spm"}))

    by_word = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue()).encode(WORDS)
    ids = torch.tensor([[1, *(piece for word in by_word for piece in word), 2]])
    pieces = model(ids).last_hidden_state[0, 1:-1].detach().split([len(word) for word in by_word])
    expected = [word.mean(dim=0) for word in pieces]
    np.testing.assert_allclose(load(tmp_path).embed([WORDS], 3)[0], expected, atol=1e-4)

    (tmp_path / "spm.model").write_bytes(trained.getvalue()[:100])
    with pytest.raises(sp.InputError, match="SentencePiece's, either its file is damaged"):
        load(tmp_path)


# Adapters


def lora(**options):
    return peft.LoraConfig(init_lora_weights=False, **options)


def llama():
    return build("llama", transformers.AutoModelForCausalLM, **ATTENTION)


@pytest.mark.parametrize(
    ("make", "config"),
    [
        (lambda: build("bert", **ATTENTION), lora()),
        (lambda: build("bert", **ATTENTION), lora(task_type="FEATURE_EXTRACTION")),
        (
            lambda: build("bert", transformers.AutoModelForSequenceClassification, **ATTENTION),
            lora(task_type="SEQ_CLS"),
        ),
        (llama, lora(task_type="CAUSAL_LM")),
        (llama, peft.IA3Config(task_type="CAUSAL_LM", init_ia3_weights=False)),
        (llama, peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)),
        (llama, peft.PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)),
    ],
)
def test_a_live_adapted_model_is_read_with_its_adapter(make, config, tokenizer):
    model = peft.get_peft_model(make(), config).eval()
    inputs = {"attention_mask": torch.ones_like(IDS)}
    assert_layers(encoder := load(model, tokenizer), direct_states(model, **inputs))
    with model.disable_adapter():
        assert_layers(encoder, direct_states(make()))
    with torch.no_grad():  # As a step of training would
        for weight in filter(lambda weight: weight.requires_grad, model.parameters()):
            weight += torch.rand_like(weight)
    assert_layers(encoder, direct_states(model, **inputs))


def test_an_adapted_encoder_and_decoder(tokenizer):
    t5 = transformers.T5ForConditionalGeneration(transformers.T5Config(**T5))
    model = peft.get_peft_model(t5, lora(task_type="SEQ_2_SEQ_LM")).eval()
    assert_layers(load(model, tokenizer), direct_states(t5.encoder))


@pytest.mark.parametrize("is_wrapped", [True, False])
def test_the_active_adapter_and_its_scale_are_never_stale(is_wrapped, tokenizer):
    model = llama()
    if is_wrapped:
        (model := peft.get_peft_model(model, lora(), "first")).add_adapter("second", lora())
    else:
        for name in ("first", "second"):
            model.add_adapter(lora(), name)
    encoder = load(model.eval(), tokenizer)
    for name in ("first", "second"):
        model.set_adapter(name)
        assert_layers(encoder, direct_states(model))
    with peft.helpers.rescale_adapter_scale(model, 3):
        assert_layers(encoder, direct_states(model))


def test_adapted_embeddings_reach_the_baselines(tokenizer):
    model = peft.get_peft_model(llama(), lora(target_modules=["embed_tokens"])).eval()
    found = load(model, tokenizer).context_free([WORDS])[0]
    np.testing.assert_allclose(found, direct_states(model)[0][0, 1:-1], atol=1e-5)


def test_a_saved_adapter_takes_the_tokenizer_of_its_base(tokenizer, tmp_path):
    base = type(llama()).from_pretrained(saved(tmp_path / "base", llama(), tokenizer))
    model = peft.get_peft_model(base, lora(task_type="CAUSAL_LM")).eval()
    assert_layers(load(saved(tmp_path / "adapter", model)), direct_states(model))
