"""Every reader on the ordinary variants of a file, on damaged ones, and past its limits."""

import bz2
import csv
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import syntaxprobe as sp
from syntaxprobe.corpora.formats.text import MAX_LINE
from testkit.reader_samples import CONLLU, SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::syntaxprobe.core.errors.SyntaxprobeWarning")


@pytest.fixture
def read(tmp_path):
    def read_as(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return SAMPLES[name].read(tmp_path / name)

    return read_as


VARIANTS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip twice": lambda text: gzip.compress(gzip.compress(text.encode())),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "big-endian UTF-16": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2),
    "no last newline": lambda text: text.rstrip("\n"),
    "blank lines around": lambda text: f"\n\n{text}\n\n\n",
    "repeated blank lines": lambda text: text.replace("\n\n", "\n\n\n\n"),
    "spaces on blank lines": lambda text: text.replace("\n\n", "\n  \n"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_variants_read_as_the_clean_file(read, name):
    text = SAMPLES[name].text
    clean = read(name, text)
    assert clean
    for variant, change in VARIANTS.items():
        assert read(name, change(text)) == clean, variant


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    "name",
    ["treebank.conllu", "errors.tsv", "own-scores.tsv", "own-reviews.tsv", "it-happened.tsv"],
)
def test_a_spreadsheets_quotes_are_undone(read, name, quoting):
    text = SAMPLES[name].text.replace("Otters", '"')
    rows = [line.split("\t") if line else [] for line in text.splitlines()]
    csv.writer(saved := io.StringIO(), delimiter="\t", quoting=quoting).writerows(rows)
    assert read(name, saved.getvalue()) == read(name, text)


@pytest.mark.parametrize("name", SAMPLES)
def test_what_is_no_such_file_is_refused_by_name(read, name):
    text = SAMPLES[name].text
    wrong = [(text + "é\n").encode("latin-1"), gzip.compress(text.encode())[:-9], b"PK\x03\x04"]
    wrong += [text.encode("utf-16-be"), text.encode("utf-32")]
    for content in wrong if name.endswith(".auto") else [*wrong, "", " \n\n"]:
        with pytest.raises(sp.InputError, match=re.escape(name)):
            read(name, content)


PIECES = [
    *"\n\t ()#_\"',;:-|*0123\\{}[]<>&!%=~\0\xa0\u2028²",
    *[
        "\n\n",
        "-1",
        "9" * 5000,
        "1e999",
        "nan",
        "null",
        "[]",
        "{}",
        "true",
        "1-2",
        "8.1",
        "B-",
        "X-Y",
    ],
    *["\\ud800", "(<L ", "-NONE-", "-DOCSTART-", "__label__", "!!bool ", "2019-13-01", "*a", "&a "],
]
EDITS = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 4), st.sampled_from(["", *PIECES])), max_size=5
)


def survives(read, name, edits, end):
    """Replace whole tokens, so that damage gets past the first check, and perhaps cut the file."""
    tokens = re.findall(r'"[^"\n]*"|\w+|.', SAMPLES[name].text, re.DOTALL)
    for place, length, piece in edits:
        start = place % (len(tokens) + 1)
        tokens[start : start + length] = [piece]
    with suppress(sp.InputError):
        repr(read(name, "".join(tokens).encode()[:end]))


@pytest.mark.slow
@settings(max_examples=20)
@given(EDITS, st.none() | st.integers(0, 400))
def test_only_input_errors_escape(read, edits, end):
    for name in SAMPLES:
        survives(read, name, edits, end)


@pytest.mark.verify
@settings(max_examples=1500)
@given(EDITS, st.none() | st.integers(0, 400))
def test_only_input_errors_escape_at_length(read, edits, end):
    for name in SAMPLES:
        survives(read, name, edits, end)


def packed(kind, files):
    """An archive of files, given by name."""
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), mtime=0) if kind == "tar.gz" else buffer.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def test_an_archive_with_any_byte_changed_is_read_or_refused(tmp_path, kind):
    sound, path = packed(kind, {"a.mrg": b"(S (VB Swim))"}), tmp_path / f"trees.{kind}"
    outcomes = set()
    # Of a plain tar file, only the header has a checksum.
    for place in range(160 if kind == "tar" else len(sound)):
        for bits in (0x01, 0xFF):
            path.write_bytes(sound[:place] + bytes([sound[place] ^ bits]) + sound[place + 1 :])
            try:
                outcomes.add(str(*sp.read_bracketed(path)))
            except sp.InputError:
                outcomes.add("refused")
    assert "refused" in outcomes and outcomes <= {"(S (VB Swim))", "refused"}


@pytest.fixture(scope="module")
def bomb():
    """A thousand times as large when unpacked: 4 GB."""
    return gzip.compress((b" " * 9_999 + b"\n") * 400) * 1000


@pytest.mark.slow
@pytest.mark.parametrize("name", ["entities.txt", "trees.mrg", "lines.txt", "glove.txt"])
def test_a_file_that_unpacks_too_far_is_refused(read, bomb, name):
    with pytest.raises(sp.InputError, match="more than the limit of 200 times its size"):
        read(name, bomb)


@pytest.mark.slow
def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, bomb):
    header = tarfile.TarInfo("README")
    header.size = 4_000_000_000
    small = gzip.compress(b" " * 1_000_000)
    archives = {
        "unread.tar.gz": gzip.compress(header.tobuf()) + bomb,
        "nested.zip": packed("zip", {"train.conllu": bomb}),
        "many.zip": packed("zip", {f"{number}.conllu": small for number in range(100)}),
    }
    for name, content in archives.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(sp.InputError, match="more than the limit of 200 times its size"):
            sp.load_treebank(tmp_path / name)


@pytest.mark.parametrize(
    "name",
    [
        "treebank.conllu",
        "entities.txt",
        "own-reviews.tsv",
        "demo.gold_conll",
        "wsj_0001.auto",
        "streusle.sst",
        "it-happened.tsv",
        "glove.txt",
    ],
)
def test_an_endless_line_is_refused(read, name):
    with pytest.raises(sp.InputError, match="longer than the limit of 1,000,000 characters"):
        read(name, SAMPLES[name].text + "a" * (MAX_LINE + 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("treebank.dp", "a\tX\t0\n" * 3000),
        ("entities.txt", "a O\n" * 3000),
        ("trees.mrg", "(S " + "(X a)" * 3000),
        ("own-reviews.tsv", "good\t" + "a " * 3000),
        ("demo.gold_conll", "".join(f"d 0 {n} a X * - - - - * -\n" for n in range(3000))),
        ("wsj_0001.auto", "(<L N X X a N>) " * 3000),
        ("raw.txt", "a " * 5_000_000),
    ],
    ids=lambda value: value[:15],
)
def test_an_endless_sentence_is_refused(read, name, text):
    with pytest.raises(sp.InputError, match=rf"{name}.*2000 words"):
        read(name, text)


def aliases(levels, use):
    lines = [f"a{n + 1}: &a{n + 1} " + use.format(f"*a{n}, " * 9) for n in range(levels)]
    return "\n".join(["a0: &a0 {b: c}", *lines])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("streusle.json", "[" * 100_000, "not JSON that can be read"),
        ("it-happened.json", '{"1": {"sentence": ["\\ud800"]}}', "not JSON that can be read"),
        ("config.yaml", "a: " + "[" * 600, "nests too deeply"),
        ("config.yaml", "a: 1\n" * 100_000, "limit of 100,000 characters"),
        ("config.yaml", aliases(20, "[{}]"), "limit of 10,000 values"),
        ("config.yaml", aliases(20, "{{<<: [{}]}}"), "limit of 10,000 values"),
        ("config.yaml", "a: &a [*a]", "limit of 10,000 values"),
        ("config.yaml", "date: 2019-13-01", "month must be in 1..12"),
    ],
    ids=lambda value: value[:15],
)
def test_records_past_a_limit_are_refused(read, name, text, cause):
    with pytest.raises(sp.InputError, match=rf"{name}.*{cause}"):
        read(name, text)


def test_a_long_run_of_spaces_is_read(read):
    """A pattern that starts again at each space would take minutes."""
    padded = CONLLU.replace("\tswam\t", " " * 500_000 + "swam\t")
    assert read("treebank.conllu", padded) == read("treebank.conllu", CONLLU)


@pytest.mark.parametrize("path", [3, "a\0b", "a" * 5000, "~no-such-user/a"], ids=type)
@pytest.mark.parametrize(
    "load", [sp.load_corpus, sp.load_treebank, sp.read_tagged, sp.read_bracketed, sp.read_treebank]
)
def test_what_is_no_path_is_refused(load, path):
    with pytest.raises(sp.InputError, match=r"expected (the|a) path|name too long"):
        load(path)
