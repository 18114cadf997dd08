"""A finished command repeats itself without loading anything, unless something has changed."""

import os
import shutil
import subprocess
import sys

import pytest

import syntaxprobe as sp
from syntaxprobe.cli.flags import ModelFlags
from syntaxprobe.cli.receipts import receipt_name
from syntaxprobe.corpora.formats.conllu_writer import format_conllu
from testkit.tiny_models import tiny_model


@pytest.mark.slow
def test_a_finished_probe(command, tiny_bert, treebank, cache, tmp_path, monkeypatch):
    model, trees, out = shutil.copytree(tiny_bert, tmp_path / "m"), tmp_path / "t", tmp_path / "o"
    trees.mkdir()
    for split, part in treebank.splits.items():
        (trees / f"{split}.conllu").write_text(format_conllu(part), "utf-8")
    (trees / "stray.conllu").write_text(format_conllu(treebank.dev[:1]), "utf-8")
    job = ["probe", "--model", model, "--treebank", trees, "--layers", "1", "--ranks", "2"]
    job += ["--probes", "depth", "--out", out]
    loads, load = [], ModelFlags.load
    monkeypatch.setattr(ModelFlags, "load", lambda *a: loads.append(1) or load(*a))
    first = command(*job)
    assert first.returncode == 0 and "Warning" in first.stderr

    script = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules));"
    script += "from syntaxprobe.cli.main import main; main()"
    again = subprocess.run([sys.executable, "-c", script, *job], capture_output=True, text=True)
    assert (again.stdout, again.stderr) == (first.stdout + "False\n", first.stderr)

    (out / "layers.png").unlink()
    assert command(*job).stdout == first.stdout and (out / "layers.png").exists()
    assert command(*job).stdout == first.stdout and len(loads) == 2
    tiny_model("bert", seed=1)[0].save_pretrained(model)
    assert "differs in its encoder's weights" in command(*job).stderr
    command("cache", "clear")
    assert not list(cache.rglob("*.receipt"))


def test_an_edit_is_seen_even_with_its_size_and_time_put_back(tmp_path):
    (file := tmp_path / "deep" / "train.tsv").parent.mkdir()
    file.write_text("a")
    before, status = receipt_name({"tasks": [f"pos={tmp_path}"]}, None, [], None), file.stat()
    assert before == receipt_name({"tasks": [f"pos={tmp_path}"]}, None, [], None)
    while file.stat().st_ctime_ns == status.st_ctime_ns:  # The clock has coarse ticks.
        file.write_text("b")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert before != receipt_name({"tasks": [f"pos={tmp_path}"]}, None, [], None)


def test_a_new_commit_on_the_hub_is_another_model(monkeypatch):
    def name_at(commit):
        found = type("Metadata", (), {"commit_hash": commit})
        monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda url: found)
        return receipt_name({}, None, ["some/model"], None)

    assert name_at("a") == name_at("a") != name_at("b")


def test_there_is_no_receipt_in_doubt(tmp_path):
    for name in ("config.json", "adapter_config.json"):
        (tmp_path / name).write_text("{}")
    os.mkfifo(pipe := tmp_path / "pipe")
    assert receipt_name({"train": pipe}, None, [], None) is None
    for model in (str(tmp_path), "elmo:small", str(sp.load_pretraining("msync:small").folder)):
        assert receipt_name({}, None, [model], None) is None
