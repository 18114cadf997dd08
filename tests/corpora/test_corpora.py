"""`load_corpus`: open corpora, licensed ones from made-up files, and users' own files."""

import gzip
import json
import shutil
import tarfile
import zipfile
from functools import cache
from itertools import chain

import nltk
import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.datasets import open_corpora, sources
from syntaxprobe.corpora.formats.labelled import with_phrases
from syntaxprobe.corpora.formats.tagged import write_tagged
from testkit import reader_samples as samples

SPLITS = ("train", "dev", "test")


@pytest.fixture(autouse=True)
def mirror(server, cache, monkeypatch):
    """Every download goes to the loopback server, even one that has a host of its own."""
    monkeypatch.setenv("SYNTAXPROBE_DATA_URL", server.url)
    monkeypatch.setenv("SYNTAXPROBE_UD_URL", server.url)
    download = sources.verified_download
    monkeypatch.setattr(
        sources,
        "verified_download",
        lambda url, *rest: download(url.replace("https:/", server.url), *rest),
    )


@pytest.fixture(scope="module")
def load(shared):
    return cache(lambda name: sp.load_corpus(name, data=shared / "data"))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def sizes(corpus):
    return [len(split) for split in corpus.splits.values()]


def every(corpus):
    return list(chain(*corpus.splits.values()))


def targets(sentences):
    return [tag for sentence in sentences for tag in sentence.tags if tag is not None]


@pytest.mark.parametrize(
    ("name", "sentences", "words", "note"),
    [
        ("conll2000", [7936, 1000, 2012], 211_727 + 47_377, "last 1,000 training"),
        ("wnut17", [3394, 1009, 1287], 62_730 + 15_733 + 23_394, "for CoNLL-2003"),
        ("crossner", [700 + 1696, 425, 2506], 204_558, "for OntoNotes"),
        ("realec", [3253, 407, 407], 88_008, "for FCE"),
        ("pmb:ccg", [7745, 1174, 1053], 50_408 + 7368 + 6821, "for CCGbank"),
        ("ptb-sample:pos", [3396, 273, 245], 94_084, "for the Penn Treebank"),
    ],
)
def test_open_corpora_are_found_among_others(load, server, name, sentences, words, note):
    corpus = load(name)
    assert (sizes(corpus), sum(map(len, every(corpus)))) == (sentences, words)
    assert corpus.name == name and note in corpus.notes[0] and not server.requests


def test_tags_and_words_are_those_that_the_corpora_describe(load):
    assert len(set(targets(load("pmb:ccg").train))) == 294
    assert len(set(targets(load("pmb:semantic").train))) == 69
    assert len({tag[2:] for tag in targets(every(load("crossner"))) if tag != "O"}) == 39
    assert targets(every(load("realec"))).count("i") == 8103
    assert sum(s.words.count('"') for s in every(load("realec"))) == 144
    assert any("Charles de Gaulle" in sentence.words for sentence in load("pmb:ccg").train)


def test_streusle_trains_on_the_draft_without_dev_and_test(load):
    roles, functions = load("streusle:role"), load("streusle:function")
    assert (len(targets(roles.dev)), len(targets(roles.test))) == (428, 456)
    assert [s.words for s in every(roles)] == [s.words for s in every(functions)]
    assert set(targets(functions.dev + functions.test)) <= set(targets(functions.train))
    long = {tuple(s.words) for s in roles.train if len(s) > 12}
    assert not any(tuple(s.words) in long for s in roles.dev + roles.test)
    assert "draft" in roles.notes[1]


def test_it_happened_has_the_means_that_pandas_finds(load, shared):
    corpus = load("it-happened")
    assert [len(targets(split)) for split in corpus.splits.values()] == [22_108, 2642, 2539]
    [path] = (shared / "data" / "uds-it-happened").glob("*.tsv.gz")
    rows = pd.read_csv(path, sep="\t", quoting=3, dtype={"Happened": str})
    rows = rows.query("Keep and Happened != 'na' and Split == 'test'")
    scores = rows.Confidence.astype(int) * rows.Happened.map({"true": 0.75, "false": -0.75})
    numbers = rows["Sentence.ID"].str.split().str[1].astype(int)
    assert targets(corpus.test) == pytest.approx(
        list(scores.groupby([numbers, rows["Pred.Token"]]).mean())
    )


def test_it_happened_refuses_a_later_treebank(shared, tmp_path):
    shutil.copytree(shared / "data" / "uds-it-happened", tmp_path / "judgements")
    for path in (shared / "data" / "ud-english-ewt").glob("*.gz"):
        shutil.copy(path, tmp_path / path.name.replace("en_ewt", "en"))
    with pytest.raises(sp.InputError, match=r"miss their word .* release 1\.2 to 1\.4"):
        sp.load_corpus("it-happened", data=tmp_path)


def test_sentiment_phrases_are_the_subtrees_that_nltk_finds(load, shared):
    corpus = load("sst")
    assert sizes(corpus) == [8544, 1101, 2210]
    assert sum(1 + len(sentence.phrases) for sentence in corpus.train) == 318_582
    lines = gzip.decompress((shared / "data" / "sst" / "dev.txt.gz").read_bytes()).splitlines()
    trees = [nltk.Tree.fromstring(line.decode()) for line in lines[:100]]
    expected = [(node.leaves(), node.label()) for tree in trees for node in tree.subtrees()]
    assert sorted((s.words, s.label) for s in with_phrases(corpus.dev[:100])) == sorted(expected)
    sampled = with_phrases(corpus.dev[:100], limit=500)
    assert len({(*s.words, s.label) for s in sampled[100:]}) == len(sampled) - 100 == 500
    assert sampled == with_phrases(corpus.dev[:100], 500) != with_phrases(corpus.dev[:100], 500, 1)


def test_a_treebank_is_named_after_its_release_only_if_it_is_that(shared, tmp_path, server):
    assert sp.load_corpus("ud:it_twittiro", data=shared / "data").name == "ud:it_twittiro@2.17"
    write(tmp_path, {f"old/it_twittiro-ud-{split}.conllu": samples.CONLLU for split in SPLITS})
    assert sp.load_corpus("ud:it_twittiro", data=tmp_path).name == "ud:it_twittiro"
    assert not server.requests
    with pytest.raises(sp.InputError, match="cannot download"):
        sp.load_corpus("ud:it_twittiro@2.17", data=tmp_path)


def publish(server, dataset, folder):
    """Put each of a corpus's files at its address."""
    for address in dataset.downloads:
        (path := server.folder / address.removeprefix("https://")).parent.mkdir(
            parents=True, exist_ok=True
        )
        if path.suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                for file in folder.glob("*.gz"):
                    archive.writestr(f"trees/{file.stem}", gzip.decompress(file.read_bytes()))
        else:
            below = folder / path.parent.name if (folder / path.parent.name).exists() else folder
            path.write_bytes(gzip.decompress((below / f"{path.name}.gz").read_bytes()))


@pytest.mark.parametrize(
    ("name", "dataset", "folder"),
    [
        ("wnut17", open_corpora.WNUT17, "wnut17"),
        ("crossner", open_corpora.CROSSNER, "crossner"),
        ("realec", open_corpora.REALEC, "realec"),
        ("pmb:ccg", open_corpora.PMB, "pmb"),
        ("streusle:role", open_corpora.STREUSLE, "streusle"),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_a_corpus_is_downloaded_once(load, shared, server, tmp_path, name, dataset, folder):
    publish(server, dataset, shared / "data" / folder)
    (tmp_path / "empty").mkdir()
    assert sp.load_corpus(name, data=tmp_path / "empty") == load(name)
    assert dataset.gather(None) and len(server.requests) == len(dataset.downloads)


@pytest.mark.parametrize(
    ("dataset", "folder"),
    [
        (open_corpora.SST, "sst"),
        (open_corpora.IT_HAPPENED, "uds-it-happened"),
        (open_corpora.EWT_1_4, "ud-english-ewt-r1.4"),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_the_larger_corpora_pass_their_checksums(shared, server, dataset, folder):
    publish(server, dataset, shared / "data" / folder)
    found = dataset.find(shared / "data" / folder)
    assert sorted(dataset.gather(None).values()) == sorted(map(gzip.decompress, found.values()))


def test_a_download_with_another_checksum_is_refused(server):
    write(server.folder, dict.fromkeys(open_corpora.REALEC.downloads, samples.ERRORS * 10))
    with pytest.raises(sp.InputError, match="its checksum is wrong"):
        sp.load_corpus("realec")


def test_one_corpus_is_not_taken_for_another(shared, tmp_path):
    shutil.copytree(shared / "data" / "conll2000", tmp_path / "downloads")
    assert sizes(sp.load_corpus("conll2000", data=tmp_path / "downloads")) == [7936, 1000, 2012]
    for name in ["conll2003", "semantic-tags", "ptb", "sst", "crossner"]:
        with pytest.raises(sp.InputError, match="holds none of the files"):
            sp.load_corpus(name, data=tmp_path / "downloads")


@pytest.mark.parametrize(
    "name", ["ccgbank", "conll2003", "fce", "ontonotes", "ptb", "ptb:pos", "semantic-tags"]
)
def test_a_licensed_corpus_says_what_to_give(shared, server, name):
    for data in (None, shared / "data"):
        with pytest.raises(sp.InputError, match=r"is licensed .* a folder that holds \w"):
            sp.load_corpus(name, data=data)
    assert not server.requests


def marked(text, word, names):
    """A file for each split, in which `word` has become the split's name."""
    return {name: text.replace(word, split) for name, split in zip(names, SPLITS)}


def each(pattern):
    return [pattern.format(split) for split in SPLITS]


PENN = marked(samples.TREES, "Zoë", [f"mrg/wsj/{n}/wsj_{n}01.mrg" for n in ("02", "22", "23")])
PENN |= {f"mrg/wsj/{n}/wsj_{n}01.mrg": samples.TREES for n in ("00", "24")}
PENN_TAGS = ["NNP", "VBD", "TO", "VB", "."]
ONTONOTES = {
    f"v4/{split}/data/english/annotations/{part}/00/a.gold_conll": samples.ONTONOTES.replace(
        "Zoë", word if part == "nw" else "Amen"
    )
    for split, word in zip(
        ["train", "development", "test", "conll-2012-test"], ["train", "dev", "no", "test"]
    )
    for part in ("nw", "pt")
}
CCG = marked(samples.CCGBANK, "Cafés", [f"AUTO/{n}/wsj_{n}01.auto" for n in ("21", "00", "23")])
LEX = samples.conllulex("a.1", samples.LEX_ROWS)
ROLES = [None, None, "p.Co-Agent", None, None, None, None]
ONE_LINE = "(TOP (S (NNP Zoë) (VBD swam)))\n" * 2
LAYOUTS = {
    "sections": ("ptb:pos", PENN, 2, PENN_TAGS),
    "a copy": ("ptb:pos", marked(ONE_LINE, "Zoë", each("ptb3/{}.txt")), 2, ["NNP", "VBD"]),
    "a parser's copy": (
        "ptb:pos",
        marked(ONE_LINE, "Zoë", ["02-21.10way.clean", "22.auto.clean", "23.auto.clean"]),
        2,
        ["NNP", "VBD"],
    ),
    "CoNLL-X": (
        "ptb:pos",
        marked(samples.CONLLX, "Otters", each("wsj.{}.conllx")) | PENN,
        2,
        ["NNS", "VBD"],
    ),
    "IOB1": (
        "conll2003",
        marked(samples.CONLL2003, "Mara", ["eng.train", "eng.testa", "eng.testb"]),
        2,
        ["I-PER", "I-PER", "O", "I-LOC"],
    ),
    "IOB2": (
        "conll2003",
        marked("Mara B-PER\n", "Mara", [f"CoNLL-03/{s}.txt" for s in ("train", "valid", "test")]),
        1,
        ["B-PER"],
    ),
    "OntoNotes": ("ontonotes", ONTONOTES, 2, ["B-PERSON", "I-PERSON", "O", "B-GPE"]),
    "CCGbank": (
        "ccgbank",
        CCG | {"AUTO/22/wsj_2201.auto": samples.CCGBANK},
        2,
        ["N", "S[dcl]\\NP"],
    ),
    "FCE": (
        "fce",
        marked(samples.ERRORS, "She", each("fce-public.{}.original.tsv")),
        2,
        [*"cicccc"],
    ),
    "semantic tags": (
        "semantic-tags",
        marked("A\tDIS\n", "A", each("semtag_{}.conll")),
        1,
        ["DIS"],
    ),
    "STREUSLE's release": (
        "streusle:role",
        marked(LEX, "Zoë", each("streusle.ud_{}.conllulex"))
        | {"streusle_v4.mwes.sst": samples.draft("a.2")},
        1,
        ROLES,
    ),
    "STREUSLE's draft": (
        "streusle:role",
        {f"streusle.ud_{split}.conllulex": LEX.replace("Zoë", split) for split in SPLITS[1:]}
        | {
            "streusle_v4.mwes.sst": samples.draft("a.1")
            + samples.draft("b").replace("Zoë", "train")
        },
        1,
        ROLES,
    ),
    "STREUSLE's JSON": (
        "streusle:function",
        marked(samples.STREUSLE_JSON, "Zoë", each("streusle.ud_{}.json")),
        1,
        [None, None, "p.Accompanier", None, None, None, None],
    ),
    "It-Happened's JSON": (
        "it-happened",
        marked(samples.FACTUALITY_JSON, "Zoë", each("it-happened_eng_ud1.2_07092017.{}.json")),
        1,
        [None, 3.0, -1.5],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_papers_corpora_are_read_as_they_are_distributed(tmp_path, layout):
    name, files, count, tags = LAYOUTS[layout]
    write(tmp_path / "data", {"other/train.txt": "Oslo B-LOC\n", "x/wsj_0001.mrg": samples.TREES})
    corpus = sp.load_corpus(name, data=write(tmp_path / "data" / "mine", files).parent)
    for split, sentences in corpus.splits.items():
        assert (len(sentences), sentences[0].words[0], sentences[0].tags) == (count, split, tags)


def test_a_corpus_may_be_linked_or_left_in_its_archive(tmp_path):
    unpacked = sp.load_corpus("ptb", data=write(tmp_path / "far", PENN))
    assert str(unpacked.dev[0]).startswith("(S (NP-SBJ-1 (NNP dev))")
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "wsj").symlink_to(tmp_path / "far")
    (tmp_path / "links" / "loop").symlink_to(tmp_path / "links")
    assert sp.load_corpus("ptb", data=tmp_path / "links") == unpacked
    (tmp_path / "ldc").mkdir()
    with tarfile.open(tmp_path / "ldc" / "treebank_3_LDC99T42.tgz", "w:gz") as archive:
        archive.add(tmp_path / "far", "treebank_3")
    assert sp.load_corpus("ptb", data=tmp_path / "ldc") == unpacked


def test_two_copies_are_refused(tmp_path):
    for copy in ("v4", "v9"):
        write(tmp_path / copy, ONTONOTES | LAYOUTS["IOB1"][1])
    for name in ("ontonotes", "conll2003"):
        with pytest.raises(sp.InputError, match=r"v4.* (or|and) .*v9.*give a folder with"):
            sp.load_corpus(name, data=tmp_path)


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("own-treebank.txt", sp.Sentence),
        ("own-entities.txt", sp.TaggedSentence),
        ("own-sentiment.txt", sp.LabelledSentence),
        ("own-reviews.csv", sp.LabelledSentence),
    ],
)
def test_a_folders_files_give_its_kind_and_splits(tmp_path, name, first):
    files = dict.fromkeys(each("mine/{}." + name[-3:]), samples.SAMPLES[name].text)
    corpus = sp.load_corpus(write(tmp_path, files | {"mine/README.md": "About"}) / "mine")
    assert type(corpus.test[0]) is first and corpus.name == "mine" and not corpus.seeded_splits
    assert isinstance(corpus, sp.Treebank) == (first is sp.Sentence)
    assert sp.load_corpus(corpus) is corpus


def test_missing_splits_are_drawn_as_a_treebanks_are(tmp_path):
    rows = "".join(f"1\tw{n}\t_\tX\t_\t_\t0\troot\t_\t_\n\n" for n in range(50))
    path = write(tmp_path, {"a.conllu": rows}) / "a.conllu"
    tagged, treebank = (
        sp.load_corpus(path, column=3, word_column=1, seed=3),
        sp.load_treebank(path, seed=3),
    )
    assert [(s.words, s.tags) for s in every(tagged)] == [(s.words, ["X"]) for s in every(treebank)]
    assert (tagged.notes, tagged.seeded_splits) == (treebank.notes, SPLITS)
    assert sp.load_corpus(path, seed=3) == treebank


def own(folder, text, **options):
    path = write(folder, {"own.txt": text}) / "own.txt"
    return sp.load_corpus(train=path, dev=path, test=path, **options).train


@pytest.mark.parametrize("tags", [["a", None], [None, -1.5], [2.0, 1e-07], ["1", "2"]])
def test_written_targets_read_back(tmp_path, tags):
    sentences = [sp.TaggedSentence(["Otters", "swam"], tags)] * 2
    write_tagged(tmp_path / "written", sentences)
    assert own(tmp_path, "token\tlabel\n" + (tmp_path / "written").read_text()) == sentences


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1\tIt works, I say.\n0\tNo.", {}),
        ("sentence\tlabel\nIt works, I say.\t1\nNo.\t0", {}),
        ("1 It works , I say .\n0 No .", {}),
        ("1 ||| It works , I say .\n0 ||| No .", {}),
        ("__label__1 It works, I say.\n__label__0 No.", {}),
        ('1,"It works, I say."\n0,No.', {}),
        ('Text, Label\n"It works,\nI say.", 1\nNo., 0\n,', {}),
        ("id;label;text\n7;1;It works, I say.\n8;0;No.", {}),
        (
            "7\t1\t*\tIt works, I say.\n8\t0\t\tNo.",
            {"column": 1, "word_column": 3, "kind": "labelled"},
        ),
        (
            "\n".join(
                json.dumps({"text": t, "label": n})
                for t, n in [("It works, I say.", 1), ("No.", 0)]
            ),
            {},
        ),
    ],
)
def test_layouts_of_labelled_texts(tmp_path, text, options):
    assert own(tmp_path, text, **options) == [
        sp.LabelledSentence(["It", "works", ",", "I", "say", "."], "1"),
        sp.LabelledSentence(["No", "."], "0"),
    ]


def test_labels_that_differ_in_case_are_one_class(tmp_path):
    with pytest.warns(sp.SyntaxprobeWarning, match="'Good' is taken as 'good'"):
        found = own(tmp_path, "good\tIt works.\nGood\tIt shines.")
    assert [sentence.label for sentence in found] == ["good", "good"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a\t1.5\nb\t2.5\n\nc\tNA", {}, r"sentence 2 \(c\): a tag is neither _ nor a finite"),
        ("a\t1.5\nb\t2.5\n\nc\tnan", {}, "sentence 2.*finite"),
        ("a\t1,5\n\nb\t2,5", {}, r"sentence 1.*such as 1\.5"),
        ("a\t_\n\nb\t_", {}, "every tag is _"),
        ("good pos\nbad neg", {}, "give kind="),
        ("a b", {"kind": "chunks"}, "kind must be one of"),
        ("x\t1\tIt works.\ny\t0\tIt fails.", {}, "give column=.* as 0 or 1"),
        ("1\tIt works.\n0\tIt fails.\n\tWhy so?", {}, "line 3: the label is empty"),
        ("__label__a __label__b It works.", {}, "line 1: the text has several labels"),
        ('text,label\n"It works,good', {}, "line 2: this is not CSV"),
        ("".join(f"{n}\tIt works.\n" for n in range(20)), {}, "20 texts have 20 labels"),
    ],
)
def test_own_files_that_cannot_be_used_are_refused(tmp_path, text, options, cause):
    with pytest.raises(sp.InputError, match=cause):
        own(tmp_path, text, **options)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "give either"),
        ({"source": "sst", "train": "a"}, "give either"),
        ({"source": "conll-2000"}, "one of the names ccgbank, conll2000"),
        ({"source": "conll2000", "column": 1}, "for your own files"),
        ({"source": "conll2000", "data": "no-such-folder"}, "no such file or folder"),
    ],
)
def test_wrong_arguments_are_refused(arguments, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.load_corpus(**arguments)


@pytest.mark.parametrize("tags", [["a", 1.0], [float("nan"), 1.0], [True, False], "ab"])
def test_tags_are_all_strings_or_all_finite_numbers(tags):
    with pytest.raises(sp.InputError, match="strings, or of finite numbers"):
        sp.TaggedSentence(["Otters", "swam"], tags)
