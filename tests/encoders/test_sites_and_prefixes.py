"""Parts of a block as the probed site, and a text before the sentence, against direct calls."""

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

import syntaxprobe as sp
from syntaxprobe.encoders.recorded import recorded_encoder
from testkit.tiny_models import tiny_model

pytestmark = pytest.mark.slow
WORDS = ["The", "dog", "is", "here"]  # A piece each
SMALL = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
# The path to the blocks, and in a block to what its attention and its MLP add
ARCHITECTURES = {
    "gpt2": ({}, "h", "attn", "mlp"),
    "llama": ({"intermediate_size": 64}, "layers", "self_attn", "mlp"),
    "gpt_neox": ({"intermediate_size": 64}, "layers", "attention", "mlp"),
    "opt": ({"ffn_dim": 64, "word_embed_proj_dim": 16}, "decoder.layers", "self_attn", "fc2"),
    "gemma2": (
        {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 16},
        *("layers", "post_attention_layernorm", "post_feedforward_layernorm"),
    ),
}


def direct(model, module, ids):
    outputs = []
    with module.register_forward_hook(lambda *call: outputs.append(call[-1])), torch.no_grad():
        model(torch.tensor([ids]))
    output = outputs[0][0] if isinstance(outputs[0], tuple) else outputs[0]
    return output.reshape(len(ids), -1).numpy()


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_site_is_the_output_of_the_module_with_that_name(name):
    sizes, blocks, *paths = ARCHITECTURES[name]
    _, tokenizer = tiny_model("gpt2")
    torch.manual_seed(0)
    config = AutoConfig.for_model(name, vocab_size=len(tokenizer), **SMALL, **sizes)
    model = AutoModel.from_config(config).eval()
    ids = [tokenizer.bos_token_id, *tokenizer(" ".join(WORDS))["input_ids"]]
    for site, path in zip(("attention", "mlp"), paths):
        encoder = sp.load_encoder(model, tokenizer, site=site, precision="float32")
        for layer in (1, 3):
            wanted = direct(model, model.get_submodule(f"{blocks}.{layer - 1}.{path}"), ids)
            found = encoder.embed([WORDS, WORDS[::-1]], layer)[0]
            np.testing.assert_allclose(found, wanted[1:], atol=1e-5)
    stream = sp.load_encoder(model, tokenizer, precision="float32")
    np.testing.assert_equal(encoder.encode([WORDS], [0, 2])[0], stream.encode([WORDS], [0])[0])


@pytest.mark.parametrize(
    ("family", "prefix", "start", "shown"),
    [
        ("gpt2", "It rained.", "<|endoftext|>", "It rained. "),
        ("gpt2", "Text:\n", "<|endoftext|>", "Text:\n"),
        ("gpt2", "<|endoftext|>", "", "<|endoftext|>"),
        ("roberta", "It rained. ", "", "It rained. "),
        ("bert", "It rained.", "", "It rained. "),
    ],
)
def test_a_prefix_is_read_and_not_probed(family, prefix, start, shown):
    model, tokenizer = tiny_model(family)
    encoder = sp.load_encoder(model, tokenizer, prefix=prefix, precision="float32")
    ids = tokenizer(start + shown + " ".join(WORDS))["input_ids"]
    states = model(torch.tensor([ids])).last_hidden_state[0].detach()
    wanted = states[-4:] if family == "gpt2" else states[-5:-1]
    np.testing.assert_allclose(encoder.embed([WORDS], 3)[0], wanted, atol=1e-5)


def test_a_chat_is_the_tokenizers_own_template():
    model, tokenizer = tiny_model("smollm2")
    encoder = sp.load_encoder(model, tokenizer, chat=True, prefix="Read:", precision="float32")
    message = {"role": "user", "content": " ".join(["Read:", *WORDS])}
    text = tokenizer.apply_chat_template([message], tokenize=False)
    ids = tokenizer(text.removesuffix("<|im_end|>\n"))["input_ids"]
    wanted = model(torch.tensor([ids])).last_hidden_state[0, -4:].detach()
    np.testing.assert_allclose(encoder.embed([WORDS], 3)[0], wanted, atol=1e-5)


def test_surprisal_is_conditioned_on_the_prefix():
    live = tiny_model("gpt2", auto_class=AutoModelForCausalLM)
    whole = sp.surprisal(live, [["It", "rained", *WORDS]])["surprisal"]
    after = sp.surprisal(sp.load_encoder(live, prefix="It rained"), [WORDS])["surprisal"]
    assert after.tolist() == pytest.approx(whole[2:].tolist(), abs=1e-4)


def test_each_is_another_encoder_which_is_found_again(tmp_path, treebank, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in tiny_model("gpt2"):
        part.save_pretrained("tiny")
    choices = [{}, {"site": "mlp"}, {"site": "attention"}, {"prefix": "A."}, {"prefix": "B."}]
    plain, *others = (sp.load_encoder("tiny", **options) for options in choices)
    assert len({encoder.identity for encoder in (plain, *others)}) == len(choices)
    probe = sp.DepthProbe(2, epochs=1).fit(plain.embed(treebank.train, 1), treebank.train)
    for encoder, options in zip(others, choices[1:]):
        assert recorded_encoder(encoder.identity).identity == encoder.identity
        with pytest.warns(sp.SyntaxprobeWarning, match=f"differ in their {next(iter(options))}"):
            probe.predict(encoder.embed([WORDS], 1))
    flags = ["--site", "mlp", "--prefix", "A.", "--layers", "1", "--ranks", "2", "--out", "run"]
    done = command("probe", "--model", "tiny", "--treebank", "sample", "--max-train", 10, *flags)
    assert done.returncode == 0 and "tiny (mlp) (with a prefix)" in done.stdout
    assert "after a fixed prefix" in sp.load_results("run").methods()


def test_what_cannot_be_done_is_refused(treebank):
    with pytest.raises(sp.InputError, match="those of a BertModel do not"):
        sp.load_encoder(tiny_model("bert"), site="mlp")
    live = tiny_model("gpt2", auto_class=AutoModelForCausalLM)
    with pytest.raises(sp.InputError, match="no chat template"):
        sp.load_encoder(live, chat=True)
    with pytest.raises(sp.InputError, match="none for text after the prefix"):
        sp.load_encoder(live, prefix="word " * 1100).embed([WORDS], 1)
    with pytest.raises(sp.InputError, match="only the residual stream can be edited"):
        sp.erase(sp.load_encoder(live, site="mlp"), treebank)
