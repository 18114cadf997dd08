"""The four downstream models as whole jobs: trained, saved and opened."""

import shutil

import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.formats.bracketed import parse_brackets
from testkit.paths import STORED
from testkit.toy_downstream import LINES, nouns, write_corpus

QUICK = {"preset": "tiny", "epochs": 12, "rate": 0.03, "batch_size": 16}


@pytest.mark.slow
@pytest.mark.parametrize("task", LINES)
def test_a_model_learns_is_saved_and_predicts_its_own_format(task, tmp_path, command):
    corpus, out = write_corpus(tmp_path / "corpus", task), tmp_path / "model"
    trained = sp.train_model(task, corpus, chunks=True, out=out, **QUICK)
    assert set(trained.scores["test"].values()) == {1}
    assert set(trained.taggers) == ({"chunk", "pos"} if task == "parsing" else {"chunk"})

    done = command("predict", out, "Ivo hates Lima. Bea loves Oslo.")
    wanted = LINES[task].format("Ivo", "hates", "Lima") + LINES[task].format("Bea", "loves", "Oslo")
    assert (done.returncode, done.stdout) == (0, wanted)


@pytest.mark.slow
def test_the_command_trains_over_an_encoder_and_finds_it_again(tmp_path, command, tiny_bert):
    corpus, out = write_corpus(tmp_path / "corpus", "ner"), tmp_path / "model"
    (vectors := tmp_path / "glove.txt").write_text("mara 1 0 0\noslo 0 1 0\nloves 0 0 1\n")
    flags = ["--train", corpus / "train.txt", "--model", tiny_bert, "--layers", "1,3", "--out", out]
    flags += ["--preset", "tiny", "--word-vectors", vectors]
    first = command("train", "ner", *flags)
    assert first.returncode == 0 and "NER on corpus (tiny-bert)" in first.stdout
    opened = sp.load_model(out, tiny_bert)
    assert opened.model.layers == [1, 3] and opened.predict(["Mara", "left"]).words == [
        "Mara",
        "left",
    ]
    assert command("train", "ner", *flags).stdout == first.stdout

    vectors.write_text("mara 1 0 0\noslo 0 1 0\nloves 0 0 2\n")
    refused = command("train", "ner", *flags)
    assert refused.returncode == 2 and "differs in its options" in refused.stderr


@pytest.mark.slow
def test_parts_of_two_models_are_not_opened_as_one(sample, tmp_path):
    for seed in (0, 1):
        sp.train_model(
            "ner", nouns(sample), preset="tiny", epochs=1, seed=seed, out=tmp_path / str(seed)
        )
    shutil.copy(tmp_path / "1" / "network.safetensors", tmp_path / "0")
    with pytest.raises(sp.InputError, match="belongs to another model"):
        sp.load_model(tmp_path / "0")


@pytest.mark.parametrize(
    ("task", "arguments", "cause"),
    [
        ("tagging", {}, "task must be one of"),
        ("parsing", {}, "where a Tree is needed"),
        ("ner", {"preset": "huge"}, "preset must be one of"),
        ("ner", {"width": 3}, "has no option width"),
        ("ner", {"layers": [1]}, "no encoder"),
        ("ner", {"word_vectors": "missing.txt"}, "missing.txt"),
    ],
)
def test_bad_arguments_are_refused(sample, task, arguments, cause):
    for job in (sp.train_model, sp.compare_chunks):
        with pytest.raises(sp.InputError, match=cause):
            job(task, nouns(sample), **arguments)


def test_a_stored_model_opens():
    model = sp.load_model(STORED / "model-1")
    [tree] = parse_brackets(LINES["parsing"].format("Ivo", "hates", "Lima"))
    assert model.predict(tree.words) == tree and model.scores["test"]["f1"] == 1
