"""Corpora by name: open ones, their downloads, and licensed ones from made-up files."""

import gzip
import tarfile
import zipfile
from functools import cache
from itertools import chain

import nltk
import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.datasets import open_corpora, sources
from syntaxprobe.corpora.datasets.factuality import join_judgements
from syntaxprobe.corpora.datasets.wall_street_journal import (
    CONLL2000,
    PENN_TREES,
    load_conll2000,
    load_penn_trees,
)
from syntaxprobe.corpora.datasets.wikitext import WIKITEXT, wikitext_files
from syntaxprobe.corpora.formats.archives import is_named
from syntaxprobe.corpora.formats.labelled import with_phrases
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sentences", "words", "note"),
    [
        ("conll2000", [7936, 1000, 2012], 211_727 + 47_377, "last 1,000 training"),
        ("wnut17", [3394, 1009, 1287], 62_730 + 15_733 + 23_394, "for CoNLL-2003"),
        ("crossner", [700 + 1696, 425, 2506], 204_558, "for OntoNotes"),
        ("gum", [10_224, 1575, 1464], 177_410 + 28_119 + 28_397, "made by a parser"),
        ("realec", [3253, 407, 407], 88_008, "for FCE"),
        ("pmb:ccg", [7745, 1174, 1053], 50_408 + 7368 + 6821, "for CCGbank"),
        ("ptb-sample:pos", [3396, 273, 245], 94_084, "for the Penn Treebank"),
    ],
)
def test_open_corpora_are_found_among_others(load, server, name, sentences, words, note):
    corpus = load(name)
    assert (sizes(corpus), sum(map(len, every(corpus)))) == (sentences, words)
    assert corpus.name == name and note in corpus.notes[0] and not server.requests


@pytest.mark.slow
def test_tags_and_words_are_those_that_the_corpora_describe(load):
    assert len(set(targets(load("pmb:ccg").train))) == 294
    assert len(set(targets(load("pmb:semantic").train))) == 69
    assert len({tag[2:] for tag in targets(every(load("crossner"))) if tag != "O"}) == 39
    assert set(targets(load("realec").train)) == {"c", "i"}
    assert targets(every(load("realec"))).count("i") == 8103
    assert sum(s.words.count('"') for s in every(load("realec"))) == 144
    assert any("Charles de Gaulle" in sentence.words for sentence in load("pmb:ccg").train)


@pytest.mark.slow
def test_streusle_trains_on_the_draft_without_dev_and_test(load):
    roles, functions = load("streusle:role"), load("streusle:function")
    assert (len(targets(roles.dev)), len(targets(roles.test))) == (428, 456)
    assert [s.words for s in every(roles)] == [s.words for s in every(functions)]
    assert set(targets(functions.dev + functions.test)) <= set(targets(functions.train))
    long = {tuple(s.words) for s in roles.train if len(s) > 12}
    assert not any(tuple(s.words) in long for s in roles.dev + roles.test)
    assert "draft" in roles.notes[1]


@pytest.mark.slow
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


@pytest.mark.slow
def test_it_happened_refuses_a_later_treebank(shared):
    [judgements] = (shared / "data" / "uds-it-happened").glob("*.tsv.gz")
    header, *rows = gzip.decompress(judgements.read_bytes()).splitlines(keepends=True)
    of_dev = header + b"".join(row for row in rows if b"-dev.conllu" in row)
    later = shared / "data" / "ud-english-ewt" / "en_ewt-ud-dev.conllu.gz"
    with pytest.raises(sp.InputError, match=r"miss their word .* release 1\.2 to 1\.4"):
        join_judgements(of_dev, "judgements", {"dev": (later.read_bytes(), later.name)})


@pytest.mark.slow
def test_sentiment_phrases_are_the_subtrees_that_nltk_finds(load, shared):
    corpus = load("sst")
    assert sizes(corpus) == [8544, 1101, 2210]
    assert sum(1 + len(sentence.phrases) for sentence in corpus.train) == 318_582
    words = [word for sentence in corpus.train for word in sentence.words]
    assert (len(words), sum("\u00a0" in word for word in words)) == (163_563, 3)
    lines = gzip.decompress((shared / "data" / "sst" / "dev.txt.gz").read_bytes()).splitlines()
    trees = [nltk.Tree.fromstring(line.decode()) for line in lines[:100]]
    expected = [(node.leaves(), node.label()) for tree in trees for node in tree.subtrees()]
    assert sorted((s.words, s.label) for s in with_phrases(corpus.dev[:100])) == sorted(expected)
    sampled = with_phrases(corpus.dev[:100], limit=500)
    assert len({(*s.words, s.label) for s in sampled[100:]}) == len(sampled) - 100 == 500
    assert sampled == with_phrases(corpus.dev[:100], 500) != with_phrases(corpus.dev[:100], 500, 1)


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_corpus_that_is_not_in_the_folder_is_downloaded(load, shared, server, tmp_path):
    publish(server, open_corpora.REALEC, shared / "data" / "realec")
    (tmp_path / "empty").mkdir()
    assert sp.load_corpus("realec", data=tmp_path / "empty") == load("realec")
    assert len(server.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "folder"),
    [
        (CONLL2000, "conll2000"),
        (open_corpora.WNUT17, "wnut17"),
        (open_corpora.CROSSNER, "crossner"),
        (open_corpora.PMB, "pmb"),
        (open_corpora.STREUSLE, "streusle"),
        (open_corpora.SST, "sst"),
        (open_corpora.IT_HAPPENED, "uds-it-happened"),
        (open_corpora.EWT_1_4, "ud-english-ewt-r1.4"),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_downloads_pass_their_checksums_and_are_fetched_once(shared, server, dataset, folder):
    publish(server, dataset, shared / "data" / folder)
    fetched, found = dataset.gather(None), dataset.find(shared / "data" / folder)
    assert sorted(fetched.values()) == sorted(map(gzip.decompress, found.values()))
    assert all(is_named(path, dataset.files) for path in fetched)
    assert dataset.gather(None) == fetched and len(server.requests) == len(dataset.downloads)
    if dataset is open_corpora.CROSSNER:  # Its loader tells the domains by their folders.
        assert {path.split("/")[-2] for path in fetched} == {p.split("/")[-2] for p in found}


def places(server, dataset):
    """Where each of a corpus's downloads is on the loopback server."""
    paths = [server.folder / address for address in dataset.downloads]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    return paths


@pytest.mark.slow
def test_the_penn_sample_passes_its_checksum(shared, server):
    folder, [place] = shared / "data" / "ptb-sample", places(server, PENN_TREES)
    with tarfile.open(folder / "treebank.tar.gz") as tar, zipfile.ZipFile(place, "w") as archive:
        for member in filter(tarfile.TarInfo.isfile, tar):
            archive.writestr(member.name, tar.extractfile(member).read())
    fetched, unpacked, packed = (list(PENN_TREES.read(s).values()) for s in (None, folder, place))
    assert fetched == unpacked == packed and len(fetched) == 199


@pytest.mark.slow
def test_gum_passes_its_checksums(load, shared, server):
    [index] = places(server, open_corpora.GUM_SPLITS)
    index.write_bytes((shared / "data" / "gum" / "splits.md").read_bytes())
    with tarfile.open(shared / "data" / "gum" / "const.tar.gz") as tar:
        tar.extractall(index.parent, filter="data")
    assert sp.load_corpus("gum") == load("gum")
    (index.parent / "const" / "GUM_bio_byron.ptb").unlink()
    with pytest.raises(sp.InputError, match=r"GUM_bio_byron\.ptb is missing"):
        sp.load_corpus("gum", data=index.parent.rename(index.parent.with_name("gum")))


def test_the_whole_penn_treebank_is_split_by_section(tmp_path):
    for section in range(25):
        folder = tmp_path / "parsed" / "mrg" / "wsj" / f"{section:02}"
        folder.mkdir(parents=True)
        (folder / f"WSJ_{section:02}01.MRG").write_text(f"( (NP (CD {section})) )")

    def sections(**options):
        splits = load_penn_trees(tmp_path, **options).values()
        return [[int(tree.words[0]) for tree in trees] for trees in splits]

    assert sections() == [list(range(2, 22)), [22], [23]]
    assert sections(for_chunker=True) == [[*range(15), 19, 21, 24], [22], [23]]


@pytest.mark.slow
def test_a_damaged_download_is_never_used(shared, server):
    originals = wikitext_files(shared / "data" / "wikitext-2")
    contents = [gzip.decompress(path.read_bytes()) for path in originals.values()]
    for place, content in zip(places(server, WIKITEXT), contents):
        place.write_bytes(content)
    wikitext_files()["dev"].write_text("Damaged")
    assert [path.read_bytes() for path in wikitext_files().values()] == contents
    assert len(server.requests) == 4
    places(server, CONLL2000)[0].write_text("<html>Sign in</html>")
    with pytest.raises(sp.InputError, match="its checksum is wrong"):
        load_conll2000()
    with pytest.raises(sp.InputError, match="cannot download"):
        load_penn_trees()


@pytest.mark.parametrize("loader", [load_conll2000, load_penn_trees, wikitext_files])
def test_a_wrong_folder_is_refused(tmp_path, loader):
    for source, cause in [(tmp_path / "absent", "no such file"), (tmp_path, "holds none")]:
        with pytest.raises(sp.InputError, match=cause):
            loader(source)
    (tmp_path / "train.txt").write_text("Otters NNS B-NP\n")
    with pytest.raises(sp.InputError, match=r"is missing|holds none"):
        loader(tmp_path)


def test_a_download_with_another_checksum_is_refused(server):
    write(server.folder, dict.fromkeys(open_corpora.REALEC.downloads, samples.ERRORS * 10))
    with pytest.raises(sp.InputError, match="its checksum is wrong"):
        sp.load_corpus("realec")


@pytest.mark.slow
def test_one_corpus_is_not_taken_for_another(shared, tmp_path):
    for name in ("train.txt", "test.txt"):
        text = gzip.decompress((shared / "data" / "conll2000" / f"{name}.gz").read_bytes()).decode()
        write(tmp_path / "downloads", {name: "\n\n".join(text.split("\n\n")[:80])})
    assert sizes(sp.load_corpus("conll2000", data=tmp_path / "downloads")) == [70, 10, 80]
    assert len(load_conll2000(tmp_path / "downloads")["dev"]) == 10
    for name in ["conll2003", "semantic-tags", "ptb", "sst", "crossner"]:
        with pytest.raises(sp.InputError, match="holds none of the files"):
            sp.load_corpus(name, data=tmp_path / "downloads")


@pytest.mark.slow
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


def document(name, words, entity):
    rows = (
        f"{name} 0 {i} {word} NNP * - - - - {'*' if i else entity} -"
        for i, word in enumerate(words)
    )
    return "\n".join([f"#begin document ({name}); part 000", *rows, "", "#end document", ""])


def test_ontonotes_in_the_layout_of_release_v12(tmp_path):
    marked = ["bc/p2.5_a2e/00/p2.5_a2e_0010", "bc/p2.5_a2e/00/p2.5_a2e_0011", "wb/p2.5_c2e/00/c"]
    unmarked = ["wb/sel", "wb/dev_09_c2e", "nw/dev_09_c2e", "nw/p2.5_c2e", "pt/nt", "pt/ot"]
    for split in ("train", "development", "test", "conll-2012-test"):
        texts = {name: ([split, name, "/.", "/?"], "(GPE)") for name in marked}
        texts |= {f"{part}/00/a": (["Oslo"], "*") for part in unmarked}
        texts |= {"tc/ch/00/long": (["Oslo"] * 150, "*"), "wb/x/00/short": (["Hi", split], "*")}
        for name, (words, entity) in texts.items():
            file = tmp_path / "data" / split / "data/english/annotations" / f"{name}.gold_conll"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(document(name, words, entity))
    corpus = sp.load_corpus("ontonotes", data=tmp_path)
    for found, split in zip(corpus.splits.values(), ("train", "development", "conll-2012-test")):
        assert [s.words for s in found] == [*([split, n, ".", "?"] for n in marked), ["Hi", split]]
        assert [s.document for s in found] == [*marked, "wb/x/00/short"]
