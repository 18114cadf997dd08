"""Models load in the precision and with the device map that is asked for."""

import gc
import json

import numpy as np
import pytest
import torch
from accelerate import cpu_offload
from transformers import AutoModel, AutoModelForMaskedLM

import syntaxprobe as sp
from syntaxprobe.encoders.baselines import with_random_weights
from syntaxprobe.encoders.recorded import open_encoder
from syntaxprobe.results.recorded import find_encoder
from testkit.tiny_models import tiny_model

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cache")]
WORDS = [["Otters", "swim", "well"], ["Yes"]]
ON_DISK = {
    "bert": {"embeddings": "disk", "encoder.layer.0": "cpu", "encoder.layer.1": "disk"}
    | {"encoder.layer.2": "disk", "pooler": "disk"},
    "gpt2": {"wte": "disk", "wpe": "disk", "drop": "cpu", "h": "disk", "ln_f": "cpu"},
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """BERT's checkpoint has a task head and no pooler, as real ones do."""
    found = {}
    for family, auto_class in [("bert", AutoModelForMaskedLM), ("gpt2", AutoModel)]:
        found[family] = tmp_path_factory.mktemp("models") / family
        for part in tiny_model(family, auto_class=auto_class):
            part.save_pretrained(found[family])
    return found


def assert_same_encoder(found, wanted):
    assert found.identity == wanted.identity
    for layers in ([1], [0, 3]):  # Stopped early, and run to the end
        np.testing.assert_equal(found.encode(WORDS, layers), wanted.encode(WORDS, layers))
    np.testing.assert_equal(found.context_free(WORDS).rows, wanted.context_free(WORDS).rows)


def test_each_precision_is_an_encoder_of_its_own(folders):
    full = sp.load_encoder(folders["bert"], precision="float32")
    assert full.identity.dtype == "float32"
    identities = {full.identity}
    for dtype in (torch.bfloat16, "float16"):
        half = sp.load_encoder(folders["bert"], dtype=dtype, precision="float32")
        name = str(dtype).removeprefix("torch.")
        assert (half.name, half.identity.dtype) == (f"bert ({name})", name)
        assert with_random_weights(half).identity.dtype == name
        model = AutoModel.from_pretrained(folders["bert"], dtype=dtype)
        inputs = half.tokenizer("Yes", return_tensors="pt")
        direct = model(**inputs, output_hidden_states=True).hidden_states[2][0, 1:2]
        [found], [exact] = (encoder.embed([["Yes"]], 2) for encoder in (half, full))
        np.testing.assert_array_equal(found, direct.detach().float().numpy())
        assert 0 < abs(found - exact).max() < 0.1
        identities.add(half.identity)
    assert len(identities) == 3


def test_auto_is_the_precision_of_the_checkpoint(tmp_path):
    model, tokenizer = tiny_model("bert")
    for part in (model.bfloat16(), tokenizer):
        part.save_pretrained(tmp_path)
    loaded = sp.load_encoder(tmp_path, dtype="auto")
    assert loaded.identity.dtype == "bfloat16"
    assert loaded.identity == sp.load_encoder(model, tokenizer).identity


@pytest.mark.parametrize(("family", "dtype"), [("bert", None), ("gpt2", "bfloat16")])
def test_offloading_to_disk_changes_nothing(folders, family, dtype, cache):
    device_map = json.dumps(ON_DISK[family])
    offloaded = sp.load_encoder(folders[family], dtype=dtype, device_map=device_map)
    assert_same_encoder(offloaded, plain := sp.load_encoder(folders[family], dtype=dtype))
    assert with_random_weights(offloaded).identity == with_random_weights(plain).identity
    assert offloaded.transformer.module.get_input_embeddings().weight.is_meta
    assert len(list(cache.glob("offload-*"))) == 1
    del offloaded
    gc.collect()
    assert not list(cache.glob("offload-*"))


def test_offloading_to_memory_changes_nothing_and_hashes_a_module_at_a_time(monkeypatch):
    model, tokenizer = tiny_model("bert")
    offloaded, loaded = cpu_offload(tiny_model("bert")[0], torch.device("cpu")), []
    encoder = sp.load_encoder(offloaded, tokenizer)
    assert_same_encoder(encoder, sp.load_encoder(model, tokenizer))

    def count(_):
        loaded.append(sum(not weight.is_meta for weight in offloaded.parameters()))

    monkeypatch.setattr("syntaxprobe.encoders.huggingface.transformer.fingerprint", count)
    encoder.transformer.hash_weights()
    assert len(loaded) > 50 and max(loaded) == 0


def test_auto_keeps_to_the_memory_of_the_job(folders, monkeypatch):
    monkeypatch.setattr(
        "syntaxprobe.encoders.huggingface.placement.machine_memory", lambda: 4 * 3_000_000
    )
    encoder = sp.load_encoder(folders["bert"], device_map="auto")  # Its weights take 3.9 MB.
    assert any(weight.is_meta for weight in encoder.transformer.module.parameters())
    assert_same_encoder(encoder, sp.load_encoder(folders["bert"]))


def test_results_and_probes_find_their_precision_again(folders, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(folders["bert"].parent)
    encoder = sp.load_encoder("bert", dtype="bfloat16")
    treebank = sp.Treebank(sample.train[:8], sample.dev[:8], sample.test[:8])
    sp.sweep(encoder, treebank, layers=1, ranks=2).save(tmp_path / "run")
    results = sp.load_results(tmp_path / "run")
    assert find_encoder(results.cell("distance")).identity == encoder.identity
    for kind in ("distance", "depth"):
        results.probe(kind).save(tmp_path / kind)
    by_name = sp.parse("Otters swim.", probes=[tmp_path / "distance", tmp_path / "depth"])
    assert by_name.heads == sp.parse("Otters swim.", probes=results, encoder=encoder).heads
    assert len(list((tmp_path / "cache" / "vectors").iterdir())) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dtype": "int4"}, "dtype must be one of"),
        ({"device_map": "everywhere"}, "cannot load the model .* everywhere"),
        ({"device_map": ["cpu"]}, "device_map is one of auto"),
        ({"device_map": {"embeddings": "cpu", "pooler": "disk"}}, "cannot load the model"),
    ],
)
def test_bad_options_are_refused(folders, options, cause, cache):
    with pytest.raises(sp.InputError, match=cause):
        sp.load_encoder(folders["bert"], **options)
    assert not list(cache.glob("offload-*"))


def test_options_that_cannot_apply_are_refused(folders, monkeypatch):
    with pytest.raises(sp.InputError, match="dtype does not apply to a live model"):
        sp.load_encoder(*tiny_model("bert"), dtype="bfloat16")
    with pytest.raises(sp.InputError, match="device_map does not apply to ELMo"):
        sp.load_encoder("elmo:small", device_map="auto")
    monkeypatch.setattr("syntaxprobe.encoders.huggingface.placement.find_spec", lambda _: None)
    with pytest.raises(sp.InputError, match="device_map needs accelerate"):
        sp.load_encoder(folders["bert"], device_map="auto")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt2", "smollm2", "modernbert", "t5"])
def test_mixed_precision_is_close_and_is_another_encoder(family, treebank, tmp_path, monkeypatch):
    for part in tiny_model(family):
        part.save_pretrained(tmp_path)
    exact, mixed = (sp.load_encoder(tmp_path, dtype=d, device="cpu") for d in (None, "mixed"))
    words = [list(sentence.words) for sentence in treebank.dev]
    wanted, found = (encoder.encode(words, [3])[3] for encoder in (exact, mixed))
    monkeypatch.setattr("syntaxprobe.core.devices.has_bfloat16", lambda device: False)
    imitated = sp.load_encoder(tmp_path, dtype="mixed", device="cpu").encode(words, [3])[3]
    size = np.linalg.norm(wanted)
    assert np.linalg.norm(imitated - found) < np.linalg.norm(found - wanted) < 0.02 * size
    assert mixed.name == f"{exact.name} (mixed)" and mixed.identity.dtype == "mixed"
    assert "dtype" in mixed.identity.differences(exact.identity)
    assert open_encoder(tmp_path, mixed.identity).identity == mixed.identity
    assert with_random_weights(mixed).identity.dtype == "mixed"


@pytest.mark.slow
def test_a_live_model_that_is_cast_later_says_so():
    model, tokenizer = tiny_model("bert")
    live = sp.load_encoder(model, tokenizer)
    assert live.identity.dtype == "float32"
    model.bfloat16()
    assert live.identity.dtype == "bfloat16"
