"""The shipped chunker, `sp.chunk`, `sp.train_chunker` and their commands."""

import gzip
import io
import json
from itertools import count, islice

import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.chunking import chunker as chunk_module
from syntaxprobe.chunking.training import label_shares
from syntaxprobe.corpora.datasets.wall_street_journal import load_conll2000
from syntaxprobe.corpora.formats.tagged import write_tagged
from syntaxprobe.tasks.features import SHIPPED_CHUNKER, load_chunker
from syntaxprobe.tasks.tagger import TaggingNetwork
from syntaxprobe.tasks.vocabulary import penn_spelling

TEXT = "The old otter has eaten fish. She swam to the bank."
OTTER = ["The", "old", "otter", "has", "eaten", "fish", "."]
TAGS = ["B-NP", "I-NP", "I-NP", "B-VP", "I-VP", "B-NP", "O"]
BRACKETS = [
    "[NP The old otter] [VP has eaten] [NP fish] .",
    "[NP She] [VP swam] [PP to] [NP the bank] .",
]


@pytest.fixture(scope="module")
def conll(shared):
    return load_conll2000(shared / "data" / "conll2000")


@pytest.fixture(scope="module")
def chunker():
    return load_chunker()


def report_of(folder):
    return json.loads((folder / "report.json").read_text())


# The shipped chunker


def test_shipped_weights_are_those_of_the_report_and_come_from_conll_alone(chunker, tmp_path):
    report = report_of(SHIPPED_CHUNKER)
    assert (report["format"], report["version"]) == ("syntaxprobe.chunker-report", 1)
    assert {split: size["sentences"] for split, size in report["data"].items()} == {
        "train": 7936,
        "dev": 1000,
        "test": 2012,
    }
    chunker.save(tmp_path)
    assert load_chunker(tmp_path).fingerprint() == chunker.fingerprint() == report["chunker"]
    assert (tmp_path / "tagger.safetensors").stat().st_size < 5e6


@pytest.mark.verify
def test_shipped_chunker_on_conll2000(chunker, conll):
    f1 = chunker.evaluate(conll["test"])["f1"]
    print(f"\nShipped chunker, CoNLL-2000 test: F1 {100 * f1:.2f}")
    assert f1 >= 0.93
    assert f1 == pytest.approx(report_of(SHIPPED_CHUNKER)["scores"]["test_f1"], abs=1e-4)


@pytest.mark.slow
def test_label_shares_are_near_the_papers(conll):
    shares = label_shares(conll["train"] + conll["dev"])
    assert shares.loc["NP", "share"] == 55_081 / 106_978  # As the shared task counts them
    assert list(shares.index[:3]) == ["NP", "VP", "PP"] and len(shares) == 11
    assert (shares["share"] - shares["paper_share"]).abs().max() < 0.003


@pytest.mark.slow
def test_plain_text_is_read_as_the_corpus_writes_it(chunker, conll):
    plain = {"``": '"', "''": '"', "-LRB-": "(", "-RRB-": ")", "--": "—", "'s": "’s"}
    penn = [s.words for s in conll["dev"] if s.words.count("``") == s.words.count("''") == 1]
    penn = [words for words in penn if words.index("``") < words.index("''")]
    typed = [[plain.get(word, word).replace("\\/", "/") for word in words] for words in penn]
    assert len(penn) > 50 and list(map(penn_spelling, typed)) == penn
    assert chunker.predict(typed) == chunker.predict(penn)


# sp.chunk


def test_every_form_of_input(tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(TEXT.encode("utf-16")))
    write_tagged(tmp_path / "b.txt", [sp.TaggedSentence(OTTER, ["O"] * 7)])
    words = [OTTER, ["She", "swam", "to", "the", "bank", "."]]
    tagged = [sp.TaggedSentence(w, ["O"] * len(w)) for w in words]
    for given in (
        TEXT,
        words,
        iter(words),
        tagged,
        tmp_path / "a.txt.gz",
        io.BytesIO(TEXT.encode()),
    ):
        assert str(sp.chunk(given)) == "\n".join(BRACKETS)
    for given in (OTTER, " ".join(OTTER), tagged[0], sp.Sentence(OTTER, [2, 3, 5, 5, 0, 5, 5])):
        assert (sp.chunk(given).words, sp.chunk(given).tags) == (OTTER, TAGS)
    assert str(sp.chunk(tmp_path)) == "\n".join([*BRACKETS, BRACKETS[0]])
    assert sp.chunk("She said it's fine.", layout="lines").words[2:] == ["it's", "fine."]
    assert list(map(str, sp.chunk(TEXT, stream=True))) == BRACKETS


def test_a_stream_holds_one_block(monkeypatch):
    monkeypatch.setattr(chunk_module, "_BLOCK_WORDS", 3 * len(OTTER))
    read = count()
    found = sp.chunk((OTTER for _ in read), stream=True)
    assert [sentence.tags for sentence in islice(found, 4)] == [TAGS] * 4
    assert next(read) == 2 * 3


def test_words_stay_text_in_the_drawing():
    drawing = sp.chunk(["<script>", "&", "$x$"])._repr_html_()
    assert "<script>" not in drawing and "&lt;script&gt;" in drawing and "mathjax_ignore" in drawing


def test_refusals():
    small = {"hidden": 2, "depth": 1, "epochs": 1}
    plain = sp.Tagger(**small).fit([sp.TaggedSentence(["a"], ["DT"])])
    hinted = sp.Tagger(**small).fit([sp.chunk(OTTER)], features={"pos": [OTTER]})
    for given, options, cause in [
        (" \n", {}, "is empty"),
        (7, {}, "expected text"),
        (TEXT, {"layout": "prose"}, "layout must be one of"),
        (TEXT, {"chunker": 7}, "a chunker is a `Tagger`"),
        (TEXT, {"chunker": sp.Tagger()}, "not trained yet"),
        (TEXT, {"chunker": plain}, "mark no spans"),
        (TEXT, {"chunker": hinted, "stream": True}, r"needs the features \['pos'\]"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            sp.chunk(given, **options)


# syntaxprobe chunk


def test_command_reads_text_files_and_standard_input(command, tmp_path, monkeypatch):
    (file := tmp_path / "text.txt").write_text(TEXT)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    for arguments in ([TEXT], TEXT.split(), [file], []):
        assert command("chunk", *arguments).stdout.splitlines() == BRACKETS
    run = command("chunk", file, file, "--format", "columns", "--out", tmp_path / "out.tsv")
    assert run.stdout.startswith("Wrote 4 sentence(s)")
    assert sp.read_tagged(tmp_path / "out.tsv")[2] == sp.TaggedSentence(OTTER, TAGS)


def test_command_loses_nothing(command, tmp_path):
    (good := tmp_path / "good.txt").write_text(TEXT)
    (bad := tmp_path / "bad.txt").write_bytes(b"Fine.\nCaf\xe9 au lait.")
    for arguments, cause in [
        ([bad, "--out", good], "line 2: cannot decode"),
        ([good, "--out", good], "not one that is read"),
        ([tmp_path, "--out", good], "not one that is read"),
        ([good, tmp_path / "missing.txt"], "no such file"),
        ([TEXT, "--format", "json"], "--format must be one of"),
        ([TEXT, "--model", "gpt2"], "trained without an encoder"),
    ]:
        run = command("chunk", *arguments)
        assert run.returncode == 2 and cause in run.stderr and not run.stdout
    assert good.read_text() == TEXT and len(list(tmp_path.iterdir())) == 2


# Training


@pytest.fixture
def corpus(tmp_path):
    """Each split has its own verbs, and the trees repeat one sentence of each held-out split."""
    verbs = {"train": ["swim", "swim"], "dev": ["dive"], "test": ["eat"]}
    for split in verbs:
        sentences = [sp.TaggedSentence(["We", verb], ["B-NP", "B-VP"]) for verb in verbs[split]]
        write_tagged(tmp_path / "conll" / f"{split}.txt", sentences)
    (tmp_path / "trees").mkdir()
    files = {1: ["play", "dive", "eat", "nap", "hide"] * 2, 160: ["nap", "run"], 180: ["hide"]}
    for number, verbs in files.items():
        trees = [f"( (S (NP (PRP We)) (VP (VBP {verb}))) )\n" for verb in verbs]
        (tmp_path / "trees" / f"wsj_{number:04}.mrg").write_text("".join(trees))
    return tmp_path


@pytest.mark.slow
def test_training_keeps_held_out_sentences_out_and_resumes(command, corpus, monkeypatch):
    out = corpus / "run"
    flags = ["--conll", corpus / "conll", "--trees", corpus / "trees", "--epochs", 5, "--out", out]
    assert "F1 100.00 on dev and 100.00 on test" in command("train-chunker", *flags).stdout
    assert load_chunker(out).header()["inputs"]["forms"] == ["we", "swim", "play"]
    report = report_of(out)
    assert report["data"]["converted"] == {"sentences": 2, "words": 4, "dropped": 8}
    table = pd.read_csv(out / "types.csv", index_col="type")
    assert table["gold"].to_dict() == {"NP": 1, "VP": 1, "overall": 2}
    assert command("chunk", "We play", "--chunker", out).stdout == "[NP We] [VP play]\n"

    monkeypatch.setattr(TaggingNetwork, "step", None)
    again = sp.train_chunker(out, corpus / "conll", trees=corpus / "trees", epochs=5)
    assert again.chunker.fingerprint() == report["chunker"]
    assert "other data or settings" in command("train-chunker", *flags, "--seed", 1).stderr
    (out / "checkpoint.safetensors").unlink()
    assert "already holds a tagger" in command("train-chunker", *flags).stderr


@pytest.mark.slow
def test_a_chunker_over_an_encoder(command, corpus, tiny_bert):
    flags = ["--conll", corpus / "conll", "--model", tiny_bert, "--layers", "1-2", "--epochs", 5]
    assert command("train-chunker", *flags, "--out", corpus / "run").returncode == 0
    assert report_of(corpus / "run")["layers"] == [1, 2]
    run = command("chunk", "We swim", "--chunker", corpus / "run", "--model", tiny_bert)
    assert (run.stdout, run.stderr) == ("[NP We] [VP swim]\n", "")
    with pytest.raises(sp.InputError, match="needs the encoder tiny-bert"):
        load_chunker(corpus / "run", alone=True)


@pytest.mark.slow
def test_training_finds_its_corpus_by_name(command, corpus, server, monkeypatch):
    monkeypatch.setenv("SYNTAXPROBE_DATA_URL", server.url)
    (corpus / "conll").rename(corpus / "conll2000")
    done = command("train-chunker", "--data", corpus, "--epochs", 1, "--out", corpus / "run")
    assert done.returncode == 0 and not server.requests, done.stderr
    assert report_of(corpus / "run")["data"]["train"] == {"sentences": 2, "words": 4}


def test_training_refuses_another_kind_of_corpus(corpus, sample):
    with pytest.raises(sp.InputError, match="holds a Sentence, where a TaggedSentence is needed"):
        sp.train_chunker(corpus / "run", sample)
    with pytest.raises(sp.InputError, match="holds a Sentence, where a Tree is needed"):
        sp.train_chunker(corpus / "run", corpus / "conll", trees=sample)
