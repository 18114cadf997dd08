"""What the commands have in common: how a corpus is named, and what an exit status means."""

import errno
import os
from pathlib import Path

import pytest

import syntaxprobe as sp
from syntaxprobe.corpora.formats.conllu_writer import format_conllu
from syntaxprobe.encoders.baselines import PositionEncoder


@pytest.fixture
def data(treebank, tmp_path, server, monkeypatch):
    """A folder with copies of two treebanks, neither of which can be downloaded."""
    monkeypatch.setenv("SYNTAXPROBE_UD_URL", server.url)
    (folder := tmp_path / "data").mkdir()
    for prefix in ("en_gum", "fr_gsd"):
        for split, corpus in treebank.splits.items():
            (folder / f"{prefix}-ud-{split}.conllu").write_text(format_conllu(corpus), "utf-8")
    return folder


def test_a_sweep_finds_its_treebank_in_data(data):
    results = sp.sweep(PositionEncoder(), "ud:en_gum", data=data, probes="depth", ranks=2)
    assert set(results.table["corpus"]) == {"ud:en_gum"}


@pytest.mark.parametrize(
    "arguments",
    [
        ["probe", "--model", "./absent"],
        ["probe", "--model", "./absent", "--transfer", "ud:fr_gsd"],
        ["extract", "--model", "./absent"],
        ["audit", "./absent"],
    ],
)
def test_a_command_finds_its_treebanks_in_data(command, data, arguments, monkeypatch):
    """Corpora are read first, so a command that gets as far as its model has found them."""
    monkeypatch.chdir(data.parent)
    flags = [*arguments, "--treebank", "ud:en_gum"]
    assert "cannot download" in command(*flags).stderr
    assert command(*flags, "--data", data).stderr == "./absent: no such folder\n"


def test_a_full_disk_is_no_bad_input(command, tmp_path, monkeypatch):
    def fill_disk(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    trees, out = tmp_path / "trees.mrg", tmp_path / "chunks.txt"
    assert command("convert", trees, "--out", out).returncode == 2
    trees.write_text("(S (NP (NNS Otters)) (VP (VBP swim)))")
    monkeypatch.setattr(os, "fsync", fill_disk)
    done = command("convert", trees, "--out", out)
    assert done.returncode == 1 and done.stderr.startswith(f"cannot write {out}")


def test_grouped_flags_reach_the_library(command, tmp_path, monkeypatch):
    calls = {}
    monkeypatch.setattr(sp, "load_corpus", lambda source, **given: calls.update(given))
    monkeypatch.setattr(sp, "train_model", lambda *_, **__: None)
    columns = ["--column", "-1", "--word-column", "Word", "--no-header", "--tag-names", "O, B-PER"]
    assert command("train", "ner", "--train", "a.csv", *columns, "--out", tmp_path).returncode == 0
    assert {name: value for name, value in calls.items() if value is not None} == {
        "kind": "tagged",
        "train": Path("a.csv"),
        "column": -1,
        "word_column": "Word",
        "header": False,
        "tag_names": ["O", "B-PER"],
    }
