"""One mechanism edits every family, leaves nothing behind, and erases what it says."""

import numpy as np
import pytest
import torch
import transformers
from peft import LoraConfig, PromptTuningConfig, get_peft_model

import syntaxprobe as sp
from syntaxprobe.behaviour.edits import Edit, Editor
from syntaxprobe.behaviour.erasers import Moments, equal_variance, leace, projection, row_space
from syntaxprobe.behaviour.language_models import editable_model
from syntaxprobe.corpora.surface import spaced
from syntaxprobe.encoders.vectors import Vectors
from testkit.tiny_models import REAL_MODELS, tiny_model

IDS = [[11, 12, 13, 14, 15]]
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
OTHERS = {
    "albert": SIZES | {"embedding_size": 8},
    "deberta-v2": SIZES,
    "distilbert": {"dim": 16, "n_layers": 3, "n_heads": 2, "hidden_dim": 32},
    "mamba": {"hidden_size": 16, "num_hidden_layers": 3, "state_size": 4},
    "opt": {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "ffn_dim": 32},
    "rwkv": {"hidden_size": 16, "num_hidden_layers": 3},
    "xlm": {"emb_dim": 16, "n_layers": 3, "n_heads": 2},
}


def build(family):
    if family in REAL_MODELS:
        return tiny_model(family)
    tokenizer = tiny_model("bert")[1]
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **OTHERS[family])
    return transformers.AutoModel.from_config(config).eval(), tokenizer


def traces(model):
    return [
        (len(m._forward_hooks), len(m._forward_pre_hooks), "forward" in vars(m), m.training)
        for m in model.modules()
    ]


@pytest.mark.slow
@pytest.mark.parametrize("family", [*REAL_MODELS, *OTHERS])
def test_an_edit_meets_the_probes_vectors_and_the_model_runs_on_from_them(family):
    """With all of another sentence's vectors at a layer, the output is that sentence's."""
    transformer = sp.load_encoder(*build(family)).transformer
    layers, other, seen = range(len(transformer.widths)), [[21, 22, 23, 24, 25]], {}
    ours, theirs = (transformer.hidden_states(ids, layers) for ids in (IDS, other))

    def replacing(layer):
        return lambda vectors: (seen.setdefault(layer, vectors.clone()), theirs[layer][0])[1]

    edits = [Edit(k, change) for k in layers for change in (replacing(k), lambda vectors: vectors)]
    where = torch.ones(1, 5, dtype=torch.bool)
    plain, *edited = Editor(transformer).run(lambda: transformer.run(IDS)[0].clone(), where, edits)
    for layer in layers:
        torch.testing.assert_close(seen[layer], ours[layer][0])
        torch.testing.assert_close(edited[2 * layer], transformer.run(other)[0])
        assert torch.equal(edited[2 * layer + 1], plain)


@pytest.mark.slow
def test_the_layers_below_run_once_and_a_live_model_is_left_as_it_was():
    model, tokenizer = tiny_model("gpt2", auto_class=transformers.AutoModelForCausalLM)
    scorer, texts, calls = (
        editable_model(sp.load_encoder(model.train(), tokenizer)),
        [spaced("Otters swim far")],
        [],
    )
    edits = [Edit(2, lambda vectors, by=by: by * vectors) for by in (1, 0, -1)]
    scorer.bits(texts, edits)
    for number, block in enumerate(model.transformer.h):
        block.mlp.register_forward_hook(lambda *_, number=number: calls.append(number))
    before, weights = traces(model), {n: w.clone() for n, w in model.state_dict().items()}
    [(plain, same, zeroed, _)] = scorer.bits(texts, edits)
    assert calls == [0, 1, 2, 2, 2, 2]
    assert (plain == same).all() and plain[2] != zeroed[2]

    with pytest.raises(ZeroDivisionError):
        scorer.bits(texts, [Edit(2, lambda _: 1 / 0)])
    assert traces(model) == before and (scorer.bits(texts)[0] == plain).all()
    assert all(torch.equal(weights[name], own) for name, own in model.state_dict().items())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lora", "prompt", "opt"])
def test_wrapped_models_are_scored_and_edited(kind):
    model, tokenizer = tiny_model("smollm2", auto_class=transformers.AutoModelForCausalLM)
    if kind == "opt":
        config = transformers.OPTConfig(vocab_size=len(tokenizer), **OTHERS["opt"])
        model = transformers.OPTForCausalLM(config)
    elif kind == "lora":
        model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False))
    else:
        model = get_peft_model(
            model, PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
        )
    texts = [spaced(f"The otters swim {'far ' * n}out") for n in range(20)]
    scorer = editable_model(sp.load_encoder(model.eval(), tokenizer))
    plain, middle, last = scorer.bits(texts, [Edit(k, torch.zeros_like) for k in (1, 3)])[2]
    ids = torch.tensor([tokenizer.bos_token_id, *tokenizer(texts[2].text)["input_ids"]])
    with torch.no_grad():
        logits = model(input_ids=ids[None]).logits[0, -len(ids) : -1]
    wanted = torch.nn.functional.cross_entropy(logits, ids[1:], reduction="sum")
    assert plain.sum() * np.log(2) == pytest.approx(wanted.item(), rel=1e-5)
    assert plain[0] == middle[0] == last[0] and plain[-1] != middle[-1]
    assert last[-1] == pytest.approx(np.log2(len(tokenizer)))


@pytest.fixture(scope="module")
def layer():
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=500)
    rows = (
        rng.normal(size=(500, 12)) @ rng.normal(size=(12, 12)) + rng.normal(size=(4, 12))[classes]
    )
    return Vectors(rows * np.geomspace(1, 50, 12) + 7, [200, 300]), classes


def test_leace_agrees_with_concept_erasure(layer):
    from concept_erasure import LeaceEraser

    vectors, classes = layer
    rows, labels = torch.from_numpy(vectors.rows), torch.eye(4).double()[classes]
    eraser = leace(vectors, classes, Moments.of(vectors))
    plain = {"shrinkage": False, "constrain_cov_trace": False, "svd_tol": 1e-8}
    torch.testing.assert_close(eraser.apply(rows), LeaceEraser.fit(rows, labels, **plain)(rows))
    assert eraser.left.shape == (12, 3)
    assert np.abs(np.cov(eraser.apply(rows).T, labels.T)[:12, 12:]).max() < 1e-9


def test_a_projection_blinds_its_probe_and_its_control_removes_as_much(layer):
    vectors, _ = layer
    rows, moments = torch.from_numpy(vectors.rows), Moments.of(vectors)
    matrix = np.random.default_rng(1).normal(size=(3, 12))
    eraser = projection(moments.mean, row_space(matrix))
    assert np.ptp(eraser.apply(rows).numpy() @ matrix.T, axis=0).max() < 1e-9
    wanted = (rows - eraser.apply(rows)).square().sum().item() / 499
    controls = [equal_variance(moments, 3, moments.removed(eraser), seed) for seed in (0, 1)]
    for directions in controls:
        assert directions.T @ directions == pytest.approx(np.eye(3))
        assert (vectors.rows @ directions).var(axis=0, ddof=1).sum() == pytest.approx(
            wanted, rel=1e-4
        )
    assert not np.allclose(*controls)
