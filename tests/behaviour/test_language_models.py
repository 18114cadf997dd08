"""Surprisals against published values, other software, and the plain way to compute them."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, MambaConfig, MambaForCausalLM

import syntaxprobe as sp
from syntaxprobe.behaviour.language_models import language_model
from syntaxprobe.behaviour.questions import causal_rows
from syntaxprobe.corpora.surface import spaced
from testkit.tiny_models import tiny_model

KEYS = [f"The keys to the cabinet {verb} on the table." for verb in ("are", "is")]
TEXTS = [
    f"{start} {end}"
    for start in ("The otter", "The otters", "The otters of Zanzibar's harbour", "A café")
    for end in ("swims.", "swim.", "swim", "isn't swimming  far.", "dove " * 70)
]


def log_probabilities(model, texts, **options):
    pairs = [(text, "No.") for text in texts]
    scores = sp.judge(model, pairs, **options).sentence_scores("minimal pairs")
    return (-math.log(2) * scores["good_bits"]).tolist()


@pytest.mark.slow
def test_gpt2_gives_the_known_scores():
    gpt2 = sp.load_encoder("openai-community/gpt2")
    assert log_probabilities(gpt2, KEYS) == pytest.approx([-37.8271, -40.1867], abs=1e-3)
    without = log_probabilities(gpt2, KEYS, start_token=False)
    assert without == pytest.approx([-34.9814, -38.0084], abs=1e-3)
    table = sp.surprisal(gpt2, KEYS[0], start_token=False)
    assert table["word"].tolist() == [*KEYS[0][:-1].split(), "."]
    assert table["surprisal"].isna().tolist() == [True] + [False] * 9
    assert -math.log(2) * table["surprisal"].sum() == pytest.approx(without[0], abs=1e-3)


@pytest.mark.slow
def test_bert_gives_the_known_scores():
    bert, souvenir = "google-bert/bert-base-uncased", "The traveler lost the souvenir."
    found = log_probabilities(bert, [*KEYS, souvenir])
    assert found == pytest.approx([-13.9627, -23.4151, -32.7798], abs=1e-3)
    original = log_probabilities(bert, [souvenir], masking="original")
    assert original == pytest.approx([-18.0147], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_masked_scores_equal_those_of_minicons(family, monkeypatch):
    from minicons.scorer import MaskedLMScorer

    model, tokenizer = tiny_model(family, auto_class=AutoModelForMaskedLM, initializer_range=0.2)
    # minicons calls the tokenizer by a name that Transformers 5 has dropped.
    monkeypatch.setattr(type(tokenizer), "batch_encode_plus", type(tokenizer).__call__, False)
    texts = [text for text in TEXTS[5:] if len(text) < 60]
    peer = MaskedLMScorer(model, "cpu", tokenizer)
    for ours, theirs in {"within-word": "within_word_l2r", "original": "original"}.items():
        wanted = peer.sequence_score(texts, lambda x: x.sum().item(), PLL_metric=theirs)
        found = log_probabilities((model, tokenizer), texts, masking=ours)
        assert found == pytest.approx(wanted, abs=1e-3)


def causal(family):
    if family != "mamba":
        return tiny_model(family, auto_class=AutoModelForCausalLM, initializer_range=0.2)
    tokenizer = tiny_model("gpt2")[1]
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "state_size": 4, "initializer_range": 0.5}
    return MambaForCausalLM(MambaConfig(vocab_size=len(tokenizer), **sizes)).eval(), tokenizer


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gpt2", "smollm2", "mamba"])
def test_shared_beginnings_change_no_score(family):
    model, tokenizer = causal(family)
    scorer = language_model(sp.load_encoder(model, tokenizer))
    for text, bits in zip(TEXTS, scorer.bits(list(map(spaced, TEXTS)))):
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(text)["input_ids"]]])
        with torch.no_grad():
            nats = model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
        assert bits.sum() * math.log(2) == pytest.approx(nats, rel=1e-5)
    assert bool(scorer.predictor.tree_size) == (family != "mamba")


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=7).map(tuple), min_size=1),
    st.integers(0, 14),
)
def test_each_question_follows_its_own_sentences_beginning(sentences, size):
    rows, answers = causal_rows(sentences, 1, size)
    for sentence in sentences:
        assert len(answers[sentence]) == len(sentence) - 1
        for depth, (number, question) in enumerate(answers[sentence], 1):
            row, before = rows[number], []
            position, piece = row.asked[question]
            assert (position in row.edited) == (depth > 1)
            while position >= 0:
                before.insert(0, row.ids[position])
                position = row.parents[position]
            assert (*before, piece) == sentence[: depth + 1]
    assert all(len(row.ids) <= size for row in rows if row.is_tree)


@pytest.mark.slow
def test_a_tokenizer_that_adds_a_start_token_gets_no_second():
    model, tokenizer = causal("gpt2")
    adding = type(tokenizer).from_pretrained(tokenizer.name_or_path, add_bos_token=True)
    assert adding("a")["input_ids"][0] == tokenizer.bos_token_id
    for start_token in (True, False):
        plain, added = (
            log_probabilities((model, own), KEYS, start_token=start_token)
            for own in (tokenizer, adding)
        )
        assert plain == pytest.approx(added)


@pytest.mark.slow
def test_a_saved_model_finds_its_head_and_another_head_is_not_served(tmp_path):
    model, tokenizer = tiny_model("bert", auto_class=AutoModelForMaskedLM)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    live = log_probabilities((model, tokenizer), KEYS)
    assert log_probabilities(sp.load_encoder(tmp_path), KEYS) == pytest.approx(live)
    model.cls.predictions.bias.data[tokenizer.vocab["keys"]] += 3
    assert log_probabilities((model, tokenizer), KEYS)[0] == pytest.approx(live[0] + 3, abs=0.05)


@pytest.mark.slow
def test_what_cannot_be_scored_is_refused(tiny_bert):
    arrays = sp.from_vectors([np.ones((1, 2))], [["a"]])
    for model in (
        tiny_bert,
        tiny_model("gpt2"),
        tiny_model("t5"),
        arrays,
        "elmo-transformer:small",
    ):
        with pytest.raises(sp.InputError, match="no language-model head"):
            sp.surprisal(model, KEYS)
    with pytest.raises(sp.InputError, match="seen the future"):
        sp.judge("msync:small", [KEYS])
    model = causal("gpt2")
    with pytest.raises(sp.InputError, match="sentence 2 is empty"):
        sp.surprisal(model, ["Fine.", " "])
    for score in (sp.surprisal, lambda model, texts: sp.judge(model, [texts])):
        with pytest.raises(sp.InputError, match=r"1,100 pieces.*at most 1,023"):
            score(model, ["Fine.", " ".join(["word"] * 1100)])


@pytest.mark.slow
def test_an_elmo_transformer_predicts_without_the_future(sample, tmp_path):
    lines = [" ".join(sentence.words) for sentence in sample.train[:60]]
    (tmp_path / "text").write_text("\n".join(lines), "utf-8")
    sp.pretrain(tmp_path / "text", tmp_path / "run", preset="tiny", epochs=1)
    texts = ["The dog", "The dog is here .", "The dog of the house", "The xyzzy"]
    table = sp.surprisal(tmp_path / "run", texts)
    short, *longer, _ = (rows["surprisal"].tolist() for _, rows in table.groupby("sentence"))
    assert all(own[:2] == pytest.approx(short, abs=1e-4) for own in longer)
    words = language_model(sp.load_encoder(tmp_path / "run"))._places
    known = [word for word in words if word.isalpha()]
    firsts = sp.surprisal(tmp_path / "run", known)["surprisal"]
    assert 0.1 < (2**-firsts).sum() < 1


@pytest.mark.slow
def test_words_stay_text_in_the_drawing():
    page = sp.surprisal(causal("gpt2"), [["<b>", "$x$", "&"]])._repr_html_()
    assert "&lt;b&gt;" in page and "<b>" not in page and "mathjax_ignore" in page
