"""The four downstream models as whole jobs: trained, saved, opened, and put to the question."""

import shutil
import statistics

import pytest
from seqeval.metrics import f1_score

import syntaxprobe as sp
from syntaxprobe.corpora.formats.bracketed import parse_brackets
from syntaxprobe.tasks.model import TaskModel
from testkit.paths import STORED

PEOPLE, PLACES = ["Mara", "Ivo", "Tam", "Quill", "Noor", "Bea"], ["Oslo", "Lima", "Kyiv", "Pune"]
FACTS = [(p, verb, c) for p in PEOPLE for verb in ("loves", "hates") for c in PLACES]
LINES = {
    "ner": "{0}\tB-PER\n{1}\tO\n{2}\tB-LOC\n.\tO\n\n",
    "parsing": "(S (NP (NNP {0})) (VP (VBZ {1}) (NP (NNP {2}))) (. .))\n",
    "sentiment": "{1}\t{0} {1} {2} .\n",
}
LINES["fine-ner"] = LINES["ner"]
QUICK = {"preset": "tiny", "epochs": 25, "rate": 0.03, "batch_size": 16}


def write_corpus(folder, task):
    folder.mkdir()
    dev, test = FACTS[::7], FACTS[3::7]
    parts = {"train": [f for f in FACTS * 3 if f not in dev + test], "dev": dev, "test": test}
    for split, facts in parts.items():
        (folder / f"{split}.txt").write_text("".join(LINES[task].format(*fact) for fact in facts))
    return folder


@pytest.mark.parametrize("task", LINES)
def test_a_model_learns_is_saved_and_predicts_its_own_format(task, tmp_path, command):
    corpus, out = write_corpus(tmp_path / "corpus", task), tmp_path / "model"
    trained = sp.train_model(task, corpus, chunks=True, out=out, **QUICK)
    assert set(trained.scores["test"].values()) == {1}
    assert set(trained.taggers) == ({"chunk", "pos"} if task == "parsing" else {"chunk"})

    done = command("predict", out, "Ivo hates Lima. Bea loves Oslo.")
    wanted = LINES[task].format("Ivo", "hates", "Lima") + LINES[task].format("Bea", "loves", "Oslo")
    assert (done.returncode, done.stdout) == (0, wanted)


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


@pytest.fixture(scope="module")
def names(sample):
    def tagged(sentence):
        tags = ["I-N" if tag in ("NOUN", "PROPN") else "O" for tag in sentence.upos]
        return sp.TaggedSentence(sentence.words, sp.convert_tags(tags, "iob2"))

    return sp.Splits(*(map(tagged, part[:80]) for part in sample.splits.values()), name="nouns")


def test_the_question_is_answered_by_the_models_that_one_would_train(names, monkeypatch):
    options = {"preset": "tiny", "epochs": 4, "rate": 0.02}
    effect = sp.compare_chunks("ner", names, seeds=[3, 4], **options)
    for column, chunks in (("without", False), ("with", True)):
        found = sp.train_model("ner", names, chunks=chunks, seed=4, **options).predict(names.test)
        by_seqeval = f1_score([s.tags for s in names.test], [s.tags for s in found])
        assert 0 < effect.table.loc[4, column] == pytest.approx(by_seqeval)
    differences = list(effect.table["with"] - effect.table["without"])
    summary = effect.summary
    assert summary["difference"] == pytest.approx(statistics.mean(differences))
    assert summary["sd"] == pytest.approx(statistics.stdev(differences))
    assert summary["low"] < summary["difference"] < summary["high"]

    monkeypatch.setattr(TaskModel, "fit", lambda *_, **__: pytest.fail("trained again"))
    assert sp.compare_chunks("ner", names, seeds=[3, 4], **options).table.equals(effect.table)
    assert "One seed" in repr(sp.compare_chunks("ner", names, seeds=3, **options))


def test_the_question_from_the_command_line(tmp_path, command):
    corpus, out = write_corpus(tmp_path / "corpus", "sentiment"), tmp_path / "out"
    flags = ["--corpus", corpus, "--preset", "tiny", "--seeds", "0-1", "--out", out]
    done = command("compare-chunks", "sentiment", *flags)
    assert done.returncode == 0 and "95% interval" in done.stdout
    models = set(sp.load_results(out).table["model"])
    assert models == {"MAJORITY", "no encoder", "no encoder + chunks"}


def test_parts_of_two_models_are_not_opened_as_one(names, tmp_path):
    for seed in (0, 1):
        sp.train_model("ner", names, preset="tiny", seed=seed, out=tmp_path / str(seed))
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
def test_bad_arguments_are_refused(names, task, arguments, cause):
    for job in (sp.train_model, sp.compare_chunks):
        with pytest.raises(sp.InputError, match=cause):
            job(task, names, **arguments)


def test_a_stored_model_opens():
    model = sp.load_model(STORED / "model-1")
    [tree] = parse_brackets(LINES["parsing"].format("Ivo", "hates", "Lima"))
    assert model.predict(tree.words) == tree and model.scores["test"]["f1"] == 1
