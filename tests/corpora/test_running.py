"""Streams of running text, and the corpora that are loaded by name."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import tracemalloc
import zipfile
from contextlib import suppress
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

import syntaxprobe as sp
from syntaxprobe.core.files import DATA_FOLDER
from syntaxprobe.corpora import tokenization as splitting
from syntaxprobe.corpora.datasets.wall_street_journal import (
    CONLL2000,
    PENN_TREES,
    load_conll2000,
    load_penn_trees,
)
from syntaxprobe.corpora.datasets.wikitext import WIKITEXT, wikitext_files
from syntaxprobe.corpora.formats import running_text as running
from syntaxprobe.corpora.formats import text
from syntaxprobe.corpora.formats.running_text import (
    LAYOUTS,
    find_text_files,
    guess_layout,
    stream_sentences,
)
from syntaxprobe.corpora.sentences import MAX_WORDS


def sentences(content, layout="auto"):
    data = content.encode() if isinstance(content, str) else content
    return [" ".join(words) for words in stream_sentences(io.BytesIO(data), layout)]


class Trickle(io.RawIOBase):
    """A pipe that cannot seek, and gives a few bytes at a time."""

    def __init__(self, data, step):
        self.data, self.step = io.BytesIO(data), step

    def read(self, size):
        return self.data.read(min(size, self.step))


@given(
    st.text("a\r\né\ufeff😀", max_size=12),
    st.sampled_from(["utf-8", "utf-16-be", "utf-16-le"]),
    st.sampled_from([bytes, gzip.compress, lambda data: bz2.compress(data, 1), lzma.compress]),
    st.integers(1, 5),
)
def test_blocks_may_end_anywhere(ending, encoding, compress, step):
    content = "\ufeff" + "a" * 1000 + ending
    expected = re.sub("\n\ufeff+", "\n", re.sub(r"\r{0,2}\n|\r", "\n", content[1:]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BLOCK", step)
        stream = Trickle(compress(content.encode(encoding)), step)
        assert "".join(text.stream_text(stream, "pipe")) == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Otters swim .\r\n" * 9000 + b"caf\xe9 .", "line 9001: cannot decode byte 0xe9"),
        (b"Otters swim .\n" * 9000 + b"caf\xc3", "line 9001: cannot decode byte 0xc3"),
        (b"Otters swim .\n" * 9000 + b"\0", "line 9001: there is a zero byte"),
        (gzip.compress(b"Otters swim .\n" * 9000)[:-9], "the compressed file is damaged"),
        (b"PK\x03\x04", "is an archive"),
        (b" \n\n", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_refused_with_their_place(data, cause):
    with pytest.raises(sp.InputError, match=cause):
        sentences(data)


@pytest.mark.parametrize(
    "paragraph",
    [
        'He said , " It sank . " | " Why ? " she asked . | Nobody knew .',
        'It sank . | " We swam . | We lived . " | <unk> did not .',
        "Dr. Ito left the U.S. Navy . | ( He swam . ) | So did H. Lee .",
        "Ito ( ed . ) , vol . 2 , p . 14 . | 1990 was wet . | Mr . Lee said no . | He left .",
        'They sang " Help ! " , and left Yahoo ! . | Why ? ! | " . "',
        "It is ' the end . ' | The otters ' den fell .",
    ],
)
def test_paragraphs_are_split_into_sentences(paragraph):
    content = f" \n = Title = \n \n {paragraph.replace('| ', '')} \n = = Part ! Two = = \n"
    assert sentences(content) == paragraph.split(" | ")


def test_wikitext_loses_only_its_headings(shared):
    path = wikitext_files(shared / "data" / "wikitext-2")["dev"]
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    assert (len(lines), sum(len(line.split()) for line in lines)) == (3760, 213886)
    kept = [word for line in lines if not line.startswith(" = ") for word in line.split()]
    spelled = "".join(word[1] if word in ("@-@", "@,@", "@.@") else word for word in kept)
    found = list(stream_sentences(path))
    assert "".join(chain(*found)) == spelled
    assert " ".join(found[1]) == "It is closely related to the American lobster , H. americanus ."
    assert {"0.7", "red-tipped", "<unk>"} <= set(chain(*found[:20]))


def test_raw_text_splits_as_if_it_were_read_whole(sample, monkeypatch):
    monkeypatch.setattr(splitting, "_PASSAGE", 300)
    prose = " ".join(sentence.text for sentence in sample.train)
    wrapped = re.sub(r"(.{25,70}?) (?=[A-Za-d])", "\\1\n", prose)
    assert sentences(wrapped) == [" ".join(words) for _, words in splitting.split_text(wrapped)]


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        ("Do it.", "text"),
        ("It's late", "text"),
        ("\tOtters swim far out to sea, and dive.\n\tThey eat fish there.", "text"),
        ("Mr. Ito left Acme Corp. in May .\nHe did n't return .", "lines"),
        ("otters swim\nthey dive", "lines"),
        ("A well @-@ fed otter", "wikitext"),
        ("Otters\tNNS\nswim\tVBP", "columns"),
        ("sentence_id,word,tag\n1,Otters,NNS", "columns"),
        ('{"tokens": ["Swim"], "ner_tags": [0]}\n' * 2, "columns"),
        ("# text = Swim\n1 Swim _ VERB VB _ 0 root _ _", "conllu"),
    ],
)
def test_layouts_are_told_apart(content, layout):
    assert guess_layout(content.split("\n")) == layout


def test_annotated_files_give_their_words(sample):
    streamed = list(stream_sentences(DATA_FOLDER / "sample" / "sample-test.conllu"))
    assert streamed == [sentence.words for sentence in sample.test]
    unparsed = "1-2\tDon't" + "\t_" * 8 + "\n1\tDo" + "\t_" * 8 + "\n2\tn't" + "\t_" * 8
    assert sentences(unparsed) == ["Do n't"]
    assert sentences("# # B-NP\n3 CD I-NP\nfell VBD B-VP\n\nSo RB O") == ["# 3 fell", "So"]
    assert sentences("# text = In Oslo\n1\tIn\tO\n2\tOslo\tB-LOC") == ["In Oslo"]


def test_folders_and_patterns_give_their_shards_in_order(tmp_path):
    (tmp_path / "training").mkdir()
    for shard in (2, 1):
        data = gzip.compress(f"Shard {shard} . Still {shard} .\n".encode())
        (tmp_path / "training" / f"news.en-0000{shard}-of-00100").write_bytes(data)
    (tmp_path / "README.md").write_text("No corpus.")
    (tmp_path / "_SUCCESS").touch()
    for paths in (tmp_path, [str(tmp_path / "training" / "news.en-*")]):
        assert [words[1] for words in stream_sentences(paths, "lines")] == ["1", "2"]
    for wrong in ([tmp_path, tmp_path / "absent"], tmp_path / "_SUCCESS", [], "", None):
        with pytest.raises(sp.InputError):
            stream_sentences(wrong)
    (tmp_path / "news.en.heldout-00000-of-00050").write_text("Held out .")
    with pytest.warns(sp.SyntaxprobeWarning, match="1 held-out file.* not trained on"):
        assert len(find_text_files(tmp_path, for_training=True)) == 2
    assert len(find_text_files(tmp_path)) == 3


@pytest.mark.parametrize("layout", ["lines", "wikitext", "text"])
def test_endless_sentences_are_cut_and_lose_no_word(layout):
    words = [f"w{number}" for number in range(30_000)]
    with pytest.warns(sp.SyntaxprobeWarning, match="were cut into pieces") as caught:
        found = list(stream_sentences(io.BytesIO(" ".join(words).encode()), layout))
    assert list(chain(*found)) == words and max(map(len, found)) == MAX_WORDS and len(caught) == 1


@pytest.mark.filterwarnings("ignore:.*were cut into pieces")
@pytest.mark.parametrize(
    ("layout", "unit"),
    [
        ("lines", "{} swims .\n"),
        ("lines", "{} "),
        ("wikitext", " {} swims . It dives . \n"),
        ("text", "{} swims.\n"),
        ("text", "{} "),
        ("conllu", "1\t{}\t_\t_\t_\t_\t0\troot\t_\t_\n\n"),
    ],
)
def test_memory_does_not_grow_with_the_file(layout, unit):
    def peak(size):
        content = unit.format("Otter" * 100).encode() * (size // 500)
        stream = io.BytesIO(gzip.compress(content, 1))
        tracemalloc.start()
        try:
            assert sum(map(len, stream_sentences(stream, layout))) >= size // 500
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(4 * 4 * running._LONGEST_LINE) < peak(4 * running._LONGEST_LINE) + 300_000


PIECES = [*".?\"')= \n\t#1aA\x1c", "@-@", "\t_" * 8, " B-X\n"]


@given(
    st.binary(max_size=20) | st.lists(st.sampled_from(PIECES)).map(lambda p: "".join(p).encode()),
    st.sampled_from([b"", b"\x1f\x8b", b"BZh9", b"\xff\xfe", b"Otters swim . "]),
)
def test_any_bytes_are_read_or_refused(data, start):
    for layout in LAYOUTS:
        with suppress(sp.InputError):
            for words in stream_sentences(io.BytesIO(start + data), layout):
                assert words and all(words)


def sizes(splits):
    return [len(split) for split in splits.values()], sum(map(len, chain(*splits.values())))


@pytest.fixture
def mirror(server, cache, monkeypatch):
    """Gives the place of each of a corpus's downloads on the loopback server."""
    monkeypatch.setenv("SYNTAXPROBE_DATA_URL", server.url)

    def places(dataset):
        paths = [server.folder / address for address in dataset.downloads]
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        return paths

    return places


def test_conll2000_is_downloaded_once(shared, server, mirror):
    folder = shared / "data" / "conll2000"
    with zipfile.ZipFile(mirror(CONLL2000)[0], "w") as archive:
        for name in ("train.txt", "test.txt"):
            archive.writestr(
                f"conll2000/{name}", gzip.decompress((folder / f"{name}.gz").read_bytes())
            )
    splits = load_conll2000()
    assert sizes(splits) == ([7936, 1000, 2012], 211727 + 47377)
    assert splits == load_conll2000(folder)
    assert list(CONLL2000.read().values()) == list(CONLL2000.read(mirror(CONLL2000)[0]).values())
    assert len(server.requests) == 1


def test_the_penn_sample_is_split_by_file(shared, mirror):
    folder = shared / "data" / "ptb-sample"
    with (
        tarfile.open(folder / "treebank.tar.gz") as tar,
        zipfile.ZipFile(mirror(PENN_TREES)[0], "w") as archive,
    ):
        for member in filter(tarfile.TarInfo.isfile, tar):
            archive.writestr(member.name, tar.extractfile(member).read())
    assert list(PENN_TREES.read().values()) == list(PENN_TREES.read(folder).values())
    assert sizes(load_penn_trees(folder)) == ([3396, 273, 245], 94084)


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


def test_a_damaged_download_is_never_used(shared, server, mirror):
    originals = wikitext_files(shared / "data" / "wikitext-2")
    contents = [gzip.decompress(path.read_bytes()) for path in originals.values()]
    for place, content in zip(mirror(WIKITEXT), contents):
        place.write_bytes(content)
    wikitext_files()["dev"].write_text("Damaged")
    assert [path.read_bytes() for path in wikitext_files().values()] == contents
    assert len(server.requests) == 4
    mirror(CONLL2000)[0].write_text("<html>Sign in</html>")
    with pytest.raises(sp.InputError, match="its checksum is wrong"):
        load_conll2000()
    with pytest.raises(sp.InputError, match="cannot download"):
        load_penn_trees()


@pytest.mark.parametrize("load", [load_conll2000, load_penn_trees, wikitext_files])
def test_a_wrong_folder_is_refused(tmp_path, load):
    for source, cause in [(tmp_path / "absent", "no such file"), (tmp_path, "holds none")]:
        with pytest.raises(sp.InputError, match=cause):
            load(source)
    (tmp_path / "train.txt").write_text("Otters NNS B-NP\n")
    with pytest.raises(sp.InputError, match=r"is missing|holds none"):
        load(tmp_path)
