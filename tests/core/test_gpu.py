"""Every job runs on CUDA and agrees with the CPU. Without a GPU, a make-believe one stands in."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM

import syntaxprobe as sp
from syntaxprobe.tasks import features
from testkit.pretend_gpu import pretend_gpu
from testkit.random_elmo import write_random_elmo
from testkit.tiny_models import tiny_model
from testkit.toy_downstream import nouns, write_corpus

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::syntaxprobe.SyntaxprobeWarning", "ignore:.*without cuDNN"),
]
PAIRS = [("The keys are here.", "The keys is here."), ("A dog barks.", "A dog bark.")]


@pytest.fixture
def on_both(tmp_path, monkeypatch):
    """Gives what a job returns on the GPU and on the CPU, each from an empty cache."""

    def run(job, device):
        monkeypatch.setenv("SYNTAXPROBE_CACHE", str(tmp_path / device))
        try:
            return job(device)
        finally:
            features._shipped.cache_clear()  # It must not stay on a device that is gone.

    def both(job):
        if torch.cuda.is_available():
            before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
            found = run(job, "cuda")
            assert torch.cuda.memory_stats()["allocation.all.allocated"] > before
        else:
            with pretend_gpu() as gpu:
                found = run(job, "cuda")
            assert gpu.operations
        return found, run(job, "cpu")

    return both


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for family, kind in [("gpt2", AutoModelForCausalLM), ("bert", AutoModelForMaskedLM)]:
        for part in tiny_model(family, auto_class=kind):
            part.save_pretrained(folder / family)
    write_random_elmo(folder / "elmo")
    return folder


def assert_scores_agree(found, wanted, tolerance=0.03):
    """Training magnifies rounding, so scores are compared on average."""
    gaps = (found.table["value"] - wanted.table["value"]) / wanted.table["value"].abs().clip(1)
    assert gaps.notna().equals(wanted.table["value"].notna()) and gaps.abs().mean() < tolerance


def test_the_make_believe_gpu_refuses_what_a_real_one_does():
    with pretend_gpu():
        there, here = torch.ones(2, device="cuda"), torch.ones(2)
        for wrong in (lambda: there + here, there[:1].numpy, lambda: here[there.long()]):
            with pytest.raises((RuntimeError, TypeError), match="on the GPU"):
                wrong()
        assert (there[here.long()] + here.to(there)).cpu().numpy().tolist() == [2, 2]


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("bert", {}, 2e-3),
        ("gpt2", {"site": "mlp", "prefix": "Read this:"}, 2e-3),
        ("gpt2", {"dtype": "mixed"}, 2e-2),
        ("bert", {"dtype": "bfloat16"}, 3e-2),
        ("elmo", {}, 2e-3),
        ("elmo", {"stateful": True}, 2e-3),
        ("msync:small", {}, 2e-3),
    ],
)
def test_vectors(name, options, tolerance, on_both, models, treebank):
    def embed(device):
        encoder = sp.load_encoder(name if ":" in name else models / name, device=device, **options)
        return np.concatenate(encoder.embed(treebank.dev, encoder.layers[-1]))

    found, wanted = on_both(embed)
    assert np.linalg.norm(found - wanted) < tolerance * np.linalg.norm(wanted)


@pytest.mark.parametrize(
    "options",
    [
        {"probes": ["distance", "depth"], "controls": ["random", "position", "lexical"]},
        {"probes": ["depprobe", "polar"]},
        {"probes": "upos", "controls": ["task", "conditional"]},
        {"probes": ["depth", "upos"], "schedule": "paper"},
    ],
    ids=["structural", "labelled", "linear", "paper"],
)
def test_sweeps(options, on_both, models, treebank):
    def sweep(device):
        return sp.sweep(models / "bert", treebank, layers=1, ranks=4, device=device, **options)

    assert_scores_agree(*on_both(sweep))


@pytest.mark.parametrize("metric", ["f1", "pearson"])
def test_tasks_of_ones_own(metric, on_both, models, treebank):
    label = (lambda w: len(w) / 3) if metric == "pearson" else (lambda w: "sl"[len(w) > 4])
    parts = treebank.splits.values()
    tagged = ([sp.TaggedSentence(s.words, [*map(label, s.words)]) for s in p] for p in parts)
    positive = "l" if metric == "f1" else None
    task = sp.ProbeTask("length", sp.Splits(*tagged), metric=metric, positive=positive)
    assert_scores_agree(
        *on_both(lambda d: sp.sweep(models / "bert", tasks=task, layers=1, device=d))
    )


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_behaviour(family, on_both, models, treebank):
    def measure(device):
        model, few = sp.load_encoder(models / family, device=device), treebank.subsample(12, 6)
        found = sp.judge(model, PAIRS) + sp.attention_heads(model, few)
        found += sp.erase(model, few, pairs=PAIRS, layers=1, ranks=2, draws=1, device=device)
        if family == "gpt2":
            probes = sp.sweep(model, few, layers=1, ranks=2, probes="distance", device=device)
            found += sp.interchange(
                model, [("The key", "The keys", "is", "are")] * 2, probes=probes
            )
        return sp.surprisal(model, [PAIRS[0][0]])["surprisal"], found

    (bits, found), (wanted_bits, wanted) = on_both(measure)
    np.testing.assert_allclose(bits, wanted_bits, atol=1e-3)
    assert_scores_agree(found, wanted)


@pytest.mark.parametrize("task", ["ner", "fine-ner", "parsing", "sentiment"])
def test_task_models(task, on_both, models, sample, tmp_path):
    corpus = nouns(sample) if task == "ner" else write_corpus(tmp_path / "corpus", task)

    def train(device):
        options = {"encoder": models / "bert", "chunks": True, "preset": "tiny", "epochs": 2}
        sp.train_model(task, corpus, out=tmp_path / f"{device}-run", device=device, **options)
        # Each device has its own random numbers, so both read the weights that the GPU trained.
        loaded = sp.load_model(tmp_path / "cuda-run", models / "bert", device=device)
        return loaded.predict(sample.dev[:3])

    found, wanted = on_both(train)
    assert found == wanted


@pytest.mark.parametrize(
    ("model", "base"),
    [("elmo-transformer", None), ("msync", None), ("msync-b", None), ("msync-shuffled", "gpt2")],
)
def test_pretraining(model, base, on_both, models, sample, tmp_path):
    for split in ("train", "dev"):
        lines = (" ".join(sentence.words) + "\n" for sentence in sample.splits[split][:30])
        (tmp_path / f"{split}.txt").write_text("".join(lines), "utf-8")

    def train(device):
        options = {"dev": tmp_path / "dev.txt", "model": model, "preset": "tiny", "steps": 3}
        options["base"] = base and models / base
        run = sp.pretrain(
            tmp_path / "train.txt", tmp_path / f"{device}-run", device=device, **options
        )
        return run.scores["dev"]["forward_loss"]

    found, wanted = on_both(train)
    assert found == pytest.approx(wanted, rel=0.02)
