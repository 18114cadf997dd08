"""Finding a treebank's files, drawing missing splits, and downloading."""

import gzip
import io
import tarfile

import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.datasets import ud
from syntaxprobe.corpora.punctuation import find_punctuation
from syntaxprobe.results.recorded import find_treebank
from syntaxprobe.results.shipped import shipped_results


def sentences(prefix, count):
    return "".join(f"1\t{prefix}{n}\t_\tX\t_\t_\t0\troot\t_\t_\n\n" for n in range(count))


def words(corpus):
    return [sentence.words[0] for sentence in corpus]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("en_x-ud-train.conllu", "en_x-ud-dev.conllu", "en_x-ud-test.conllu"),
        ("ptb3-wsj-train.conllx", "ptb3-wsj-dev.conllx", "ptb3-wsj-test.conllx"),
        ("Training.conll", "valid.conll", "test.conll"),
        ("train/a.conllu", "dev/a.conllu", "test/a.conllu"),
        ("test_suite.train.conllu", "test_suite.dev.conllu", "test_suite.test.conllu"),
        ("wsj_0200.dp", "wsj_2200.dp", "wsj_2399.dp"),
    ],
)
def test_file_names_give_the_splits(tmp_path, names):
    files = {name: sentences(split, 1) for name, split in zip(names, ["train", "dev", "test"])}
    treebank = sp.load_treebank(write(tmp_path, files | {"README.md": "About"}))
    assert words(treebank.train + treebank.dev + treebank.test) == ["train0", "dev0", "test0"]
    assert not treebank.seeded_splits


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "holds no treebank file"),
        (["en-train.conllu", "fr-train.conllu"], "several treebanks"),
        (["train.conllu", "train.conllx"], "has both"),
    ],
)
def test_ambiguous_folders_are_refused(tmp_path, names, message):
    with pytest.raises(sp.InputError, match=message):
        sp.load_treebank(write(tmp_path, dict.fromkeys(names, sentences("w", 20))))


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        (["train"], (33, 12, 5)),
        (["test"], (33, 12, 5)),
        (["train", "test"], (38, 12, 50)),
        (["train", "dev"], (45, 50, 5)),
        (["dev", "test"], (38, 12, 50)),
    ],
)
def test_missing_splits_are_drawn(tmp_path, given, sizes):
    write(tmp_path, {f"{split}.conllu": sentences(split, 50) for split in given})
    treebank = sp.load_treebank(tmp_path)
    assert tuple(map(len, treebank.splits.values())) == sizes
    assert len(set(words(treebank.train + treebank.dev + treebank.test))) == 50 * len(given)
    assert "at random (seed 0)" in treebank.notes[0]
    assert sp.load_treebank(tmp_path) == treebank
    assert sp.load_treebank(tmp_path, seed=1).train != treebank.train


def test_a_treebank_without_its_text_is_refused(tmp_path):
    write(tmp_path, {"train.conllu": "1\t_\t_\tX\t_\t_\t0\troot\t_\t_\n\n" * 20})
    with pytest.raises(sp.InputError, match="without its text"):
        sp.load_treebank(tmp_path)


def test_subsamples_are_nested(sample):
    small, large = ({s.id for s in sample.subsample(size).train} for size in (20, 100))
    assert len(small) == 20 and small < large
    assert large != {sentence.id for sentence in sample.train[:100]}


def test_the_sample(sample):
    corpus = sample.train + sample.dev + sample.test
    assert len({tuple(sentence.words) for sentence in corpus}) == len(corpus) >= 400
    assert all(s.heads.count(0) == 1 and s.upos and s.xpos and s.relations for s in corpus)
    assert "model-labelled" in sample.notes[0]


@pytest.mark.slow
def test_published_counts(ewt, shared):
    counts = [(len(corpus), sum(map(len, corpus))) for corpus in ewt.splits.values()]
    assert counts == [(12_544, 204_577), (2_001, 25_147), (2_077, 25_094)]
    penn = sp.load_treebank(shared / "data/ptb-sample/dependency_treebank.tar.gz")
    corpus = penn.train + penn.dev + penn.test
    assert (len(corpus), sum(map(len, corpus)), penn.seeded_splits) == (3_914, 94_084, ())
    assert find_punctuation(penn.dev).rule == "ptb"


@pytest.mark.parametrize(
    ("upos", "xpos", "rule"),
    [
        (["VERB", "PUNCT"], ["V", "FS"], "upos"),
        (["VB", "."], ["VB", "."], "ptb"),
        (["VB", "."], None, "ptb"),
        (["VERB", "."], ["VB", "."], "ptb"),
        (["V", "Punc"], ["V", "Punc"], "characters"),
        (None, None, "characters"),
    ],
)
def test_punctuation_falls_back(upos, xpos, rule):
    found = find_punctuation([sp.Sentence(["Swim", "!"], [0, 1], upos=upos, xpos=xpos)])
    assert (found.rule, found.masks[0].tolist()) == (rule, [False, True])


@pytest.fixture
def publish(server, cache, monkeypatch):
    """Put a release on the loopback server, laid out as GitHub does."""
    monkeypatch.setenv("SYNTAXPROBE_UD_URL", server.url)

    def put(repository, version, files):
        path = server.folder / repository / "archive/refs/tags" / f"r{version}.tar.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(path, "w:gz", compresslevel=1) as tar:
            for name, content in files.items():
                data = content.encode() if isinstance(content, str) else content
                member = tarfile.TarInfo(f"{repository}-r{version}/{name}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))

    return put


RUSSIAN = {
    "ru_syntagrus-ud-train-b.conllu": sentences("b", 10),
    "ru_syntagrus-ud-train-a.conllu": sentences("a", 10),
    "ru_syntagrus-ud-test.conllu": sentences("test", 3),
    "not-to-release/ru_syntagrus-ud-dev.conllu": "A draft",
}


def test_a_release_is_downloaded_once(publish, server):
    publish("ud_russian-syntagrus", "2.17", RUSSIAN)
    treebank = sp.load_treebank("ud:ru_syntagrus")
    assert treebank.name == "ud:ru_syntagrus@2.17"
    assert (len(treebank.train), treebank.seeded_splits) == (18, ("train", "dev"))
    assert sp.load_treebank("ud:Russian-SynTagRus").train == treebank.train
    assert len(server.requests) == 1


def test_a_damaged_download_is_fetched_again(publish, server, cache):
    publish("ud_russian-syntagrus", "2.15", RUSSIAN)
    treebank = sp.load_treebank("ud:ru_syntagrus@2.15")
    [archive] = cache.rglob("*.tar.gz")
    archive.write_bytes(archive.read_bytes()[:100])
    assert sp.load_treebank("ud:ru_syntagrus@2.15") == treebank
    assert len(server.requests) == 2


def test_a_wrong_checksum_is_refused_and_not_kept(publish, cache):
    publish("ud_english-ewt", "2.16", {"en_ewt-ud-train.conllu": sentences("w", 20)})
    with pytest.raises(sp.InputError, match=r"does not have the checksum of release 2\.16"):
        sp.load_treebank("ud:en_ewt")
    assert not list(cache.rglob("*.tar.gz"))


def test_an_unknown_treebank_names_its_address(publish):
    with pytest.raises(sp.InputError, match=r"cannot download .*ud_english-nope.*404"):
        sp.load_treebank("ud:en_nope")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "repository", "version"),
    [
        ("fr_sequoia", "ud_french-sequoia", "2.16"),
        ("it_twittiro", "ud_italian-twittiro", "2.17"),
        ("th_tud", "ud_thai-tud", "2.17"),
    ],
)
def test_real_releases_pass_their_checksums(shared, publish, name, repository, version):
    folder = shared / "data" / repository.replace("_", "-")
    files = {path.stem: gzip.decompress(path.read_bytes()) for path in folder.glob("*.gz")}
    publish(repository, version, files)
    release = ud.find_release(name)
    assert release.is_in(files) and ud._fetch_release(release) == files


@pytest.mark.slow
def test_the_shipped_results_find_their_treebank(shared, publish, ewt):
    """The explorer needs it to train a cell that was shipped without its probe."""
    folder = shared / "data" / "ud-english-ewt"
    files = {path.stem: gzip.decompress(path.read_bytes()) for path in folder.glob("*.gz")}
    publish("ud_english-ewt", "2.16", files)
    cell = shipped_results().cell("distance")
    assert find_treebank(cell) is None
    assert find_treebank(cell, download=True).splits == ewt.splits
