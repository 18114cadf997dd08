"""Accuracy on minimal pairs, and the best attention heads, against plain counts."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM

import syntaxprobe as sp
from syntaxprobe.behaviour.language_models import CausalModel
from testkit import planted_model as planted
from testkit.tiny_models import tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model():
    return planted.planted_model()


@pytest.fixture(scope="module")
def pairs():
    """The model is right on `easy`, wrong on `reversed`, and ties on half of `half`."""
    own = list(planted.planted_pairs(36))
    return [
        *((good, bad, "easy", "first") for good, bad in own[:20]),
        *((bad, good, "reversed", "first") for good, bad in own[20:24]),
        *(
            (good, good if n % 2 else bad, "half", "second")
            for n, (good, bad) in enumerate(own[24:])
        ),
    ]


def scores(results, model, metric="accuracy"):
    rows = results.table.query("model == @model and metric == @metric")
    return dict(zip(rows["paradigm"], rows["value"]))


def test_each_paradigm_counts_alike_and_ties_are_wrong(model, pairs):
    results = sp.judge(model, pairs)
    wanted = {
        "all": 0.5,
        "all first": 0.5,
        "easy": 1,
        "reversed": 0,
        "all second": 0.5,
        "half": 0.5,
    }
    assert scores(results, "planted") == pytest.approx(wanted)
    assert scores(results, "planted", "ties")["all"] == pytest.approx(0.5 / 3)
    assert scores(results, "CHANCE") == pytest.approx(dict.fromkeys(wanted, 0.5))
    assert results.table.eval("low <= value + 1e-9 and value <= high + 1e-9").all()
    short = sp.judge(model, [("waaa", "waaa wbaa"), ("waaa", "wbaa")])
    assert scores(short, "SHORTER") == {"all": 0.75}


def test_judgements_do_all_that_results_do(model, pairs, tmp_path):
    results = sum(sp.judge(model, pairs, start_token=bool(n), tags={"start": n}) for n in (0, 1))
    results.save(tmp_path / "run")
    assert sp.load_results(tmp_path / "run").table.equals(results.table)
    one = results.select(start=1)
    assert sp.compare(one, "CHANCE")["difference"].tolist() == pytest.approx([0])
    by_paradigm = sp.compare(one, "CHANCE", by="paradigm").set_index("paradigm")
    assert by_paradigm.loc["easy", "difference"] == 0.5 and by_paradigm.loc["easy", "p_holm"] < 0.05
    assert sp.compare(one, "CHANCE", by="phenomenon")["phenomenon"].tolist() == [
        "all",
        "first",
        "second",
    ]
    with pytest.raises(sp.InputError, match="cannot be paired"):
        sp.compare(one.select(paradigm="easy"), one.select(paradigm="half"))
    with pytest.raises(sp.InputError, match="start_token"):
        sp.judge(model, pairs) + sp.judge(model, pairs, start_token=False)
    assert "planted, start 1" in repr(results) and "reversed" in results._repr_html_()
    assert "SHORTER" in one.to_latex() and "after a start token" in one.methods()
    axes = sp.plot_pairs(results).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["all", "first", "second"]
    sp.write_report(one, tmp_path / "report.html")
    assert "reversed" in (tmp_path / "report.html").read_text("utf-8")


def test_a_stopped_run_resumes(model, cache, monkeypatch):
    pairs, sizes, bits = list(planted.planted_pairs(600)), [], CausalModel.bits

    def counted(self, texts, edits):
        sizes.append(len(texts))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        return bits(self, texts, edits)

    monkeypatch.setattr(CausalModel, "bits", counted)
    with pytest.raises(KeyboardInterrupt):
        sp.judge(model, pairs)
    assert scores(sp.judge(model, pairs), "planted") == {"all": 1} and sizes == [1000, 200, 200]


def test_gpt2_passes_the_published_number_of_items(shared):
    suites = sp.load_pairs("syntaxgym", data=shared / "data" / "syntaxgym")
    suites = suites.select("number_prep", "reflexive_prep_fem")
    results = sp.judge("openai-community/gpt2", suites, start_token=False)
    found = scores(results, "openai-community/gpt2")
    assert [19 * found["number_prep"], 19 * found["reflexive_prep_fem"]] == pytest.approx([15, 4])
    assert scores(results, "CHANCE")["all"] == pytest.approx(0.25, abs=0.02)
    with pytest.raises(sp.InputError, match="masked model"):
        sp.judge(tiny_model("bert", auto_class=AutoModelForMaskedLM), suites)


def plain_hits(model, tokenizer, sentence, starts):
    """Whether each block, head, direction and word names the gold head, one weight at a time."""
    parts = [
        tokenizer(" " * bool(n) + word, add_special_tokens=False)["input_ids"]
        for n, word in enumerate(sentence.words)
    ]
    ends = np.cumsum([1, *map(len, parts)])
    ids = [starts[0], *(piece for part in parts for piece in part), *starts[1:]]
    with torch.no_grad():
        weights = torch.cat(model(torch.tensor([ids]), output_attentions=True).attentions).numpy()
    words = np.zeros((*weights.shape[:2], len(parts), len(parts)))
    for i, j in np.ndindex(words.shape[2:]):
        between = weights[:, :, ends[i] : ends[i + 1], ends[j] : ends[j + 1]]
        words[:, :, i, j] = between.sum(axis=3).mean(axis=2) * (i != j)
    both = np.stack([words, words.swapaxes(2, 3)], axis=2)
    return (both.argmax(axis=-1) + 1 == sentence.heads) & (both.max(axis=-1) > 0)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_heads_are_chosen_on_dev_and_scored_on_test(family, sample):
    model, tokenizer = tiny_model(family, initializer_range=0.3)
    few, kernel = sample.subsample(5, 15), model.config._attn_implementation
    results = sp.attention_heads((model, tokenizer), few)
    assert model.config._attn_implementation == kernel != "eager"

    model.set_attn_implementation("eager")
    starts = [101, 102] if family == "bert" else [tokenizer.bos_token_id]
    for relation in ("all", "det"):
        shares, offsets = {}, {}
        for split in ("dev", "test"):
            own = few.splits[split]
            hits = np.concatenate([plain_hits(model, tokenizer, s, starts) for s in own], axis=-1)
            chosen = [relation in ("all", name) for s in own for name in s.relations]
            steps = np.array([h - i if h else 0 for s in own for i, h in enumerate(s.heads, 1)])[
                chosen
            ]
            shares[split] = hits[..., chosen].mean(axis=-1)
            offsets[split] = {step: (steps == step).mean() for step in (1, -1, 2, -2)}
        block, head, direction = np.unravel_index(shares["dev"].argmax(), shares["dev"].shape)
        cell, offset = results.select(relation=relation).cells
        assert (cell.labels["layer"], cell.tags["head"]) == (block + 1, head)
        assert cell.values["test"]["accuracy"] == pytest.approx(
            shares["test"][block, head, direction]
        )
        assert offset.tags["offset"] == max(offsets["dev"], key=offsets["dev"].get)
        assert offset.values["test"]["accuracy"] == pytest.approx(
            offsets["test"][offset.tags["offset"]]
        )
    drawn = sp.plot_heads(results, "det").axes[0].collections[0].get_array()
    assert drawn.data == pytest.approx(100 * shares["dev"].max(axis=-1), abs=0.01)
    assert "det" in sp.compare(results, "OFFSET", by="relation")["relation"].tolist()
    assert "offset 1" in repr(results) and "OFFSET" in results.to_latex()


def test_the_commands_write_their_tables_and_resume(command, tmp_path):
    for part in tiny_model("gpt2", auto_class=AutoModelForCausalLM):
        part.save_pretrained(tmp_path / "model")
    (tmp_path / "mine.csv").write_text("yes,no\nIt swims.,It swim.\nThey swim.,They swims.\n")
    shared = ["--model", tmp_path / "model", "--pairs", tmp_path / "mine.csv"]
    refused = command("judge", *shared, "--out", tmp_path / "judge")
    assert refused.returncode == 2 and "no column `good`" in refused.stderr
    shared += ["--good", "yes", "--bad", "no"]
    small = [
        "--treebank=sample",
        "--layers=1",
        "--ranks=2",
        "--draws=1",
        "--max-train=8",
        "--max-eval=3",
    ]
    for name, flags, shown in [("judge", [], "CHANCE"), ("erase", small, "equal variance")]:
        first, again = (command(name, *shared, *flags, "--out", tmp_path / name) for _ in range(2))
        assert first.returncode == 0 and shown in first.stdout and again.stdout == first.stdout
        assert shown in (tmp_path / name / "report.html").read_text("utf-8")
        assert len(sp.load_results(tmp_path / name).cells) > 2
    other = command("judge", *shared, "--out", tmp_path / "erase")
    assert other.returncode == 2 and "holds a run that differs" in other.stderr


@pytest.mark.verify
@pytest.mark.parametrize(
    ("name", "paradigm", "start_token", "published"),
    [
        ("syntaxgym", "all", False, 78.4),
        ("blimp", "inchoative", False, 69.5),
        ("blimp", "inchoative", True, 71.4),
        ("blimp", "all", False, 81.07),
    ],
)
def test_gpt2_has_its_known_accuracy(shared, name, paradigm, start_token, published):
    pairs = sp.load_pairs(name, data=shared / "data" / name)
    pairs = pairs if paradigm == "all" else pairs.select(paradigm)
    results = sp.judge("openai-community/gpt2", pairs, start_token=start_token)
    print(results)
    assert 100 * scores(results, "openai-community/gpt2")["all"] == pytest.approx(
        published, abs=0.3
    )
