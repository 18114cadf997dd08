"""Streams of running text, in every layout and of any size."""

import bz2
import gzip
import io
import lzma
import re
import tracemalloc
from contextlib import suppress
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

import syntaxprobe as sp
from syntaxprobe.core.files import DATA_FOLDER
from syntaxprobe.corpora import tokenization as splitting
from syntaxprobe.corpora.datasets.wikitext import wikitext_files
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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
    for wrong, cause in [
        ([tmp_path, tmp_path / "absent"], "no such file"),
        (tmp_path / "_SUCCESS", "is empty"),
        *((nothing, "expected the paths") for nothing in ([], "", None)),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            stream_sentences(wrong)
    (tmp_path / "news.en.heldout-00000-of-00050").write_text("Held out .")
    with pytest.warns(sp.SyntaxprobeWarning, match="1 held-out file.* not trained on"):
        assert len(find_text_files(tmp_path, for_training=True)) == 2
    assert len(find_text_files(tmp_path)) == 3


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["lines", "wikitext", "text"])
def test_endless_sentences_are_cut_and_lose_no_word(layout):
    words = [f"w{number}" for number in range(30_000)]
    with pytest.warns(sp.SyntaxprobeWarning, match="were cut into pieces") as caught:
        found = list(stream_sentences(io.BytesIO(" ".join(words).encode()), layout))
    assert list(chain(*found)) == words and max(map(len, found)) == MAX_WORDS and len(caught) == 1


@pytest.mark.slow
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


@pytest.mark.slow
@given(
    st.binary(max_size=20) | st.lists(st.sampled_from(PIECES)).map(lambda p: "".join(p).encode()),
    st.sampled_from([b"", b"\x1f\x8b", b"BZh9", b"\xff\xfe", b"Otters swim . "]),
)
def test_any_bytes_are_read_or_refused(data, start):
    for layout in LAYOUTS:
        with suppress(sp.InputError):
            for words in stream_sentences(io.BytesIO(start + data), layout):
                assert words and all(words)
