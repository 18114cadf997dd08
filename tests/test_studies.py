"""The tutorial's four studies, cell for cell, with tiny models and a few sentences."""

import json
import re
import shutil
import subprocess

import pytest

from testkit.paths import ROOT
from testkit.tiny_models import tiny_model

NOTEBOOK = json.loads((ROOT / "nbs" / "tutorials" / "studies.ipynb").read_text("utf-8"))
CELLS = [
    "".join(line for line in cell["source"] if not line.startswith(("#|", "# |")))
    for cell in NOTEBOOK["cells"]
    if cell["cell_type"] == "code"
]
STUDIES = ["tuning", "transfer", "entities", "training"]
SMALLER = {
    r'"max_train": \d+, "max_eval": \d+': '"max_train": 6, "max_eval": 6, "schedule": "paper"',
    r"range\(3\)": "range(2)",
    r"tasks=task": 'tasks=task, schedule="paper"',
    r"range\(0, 13, 2\)": "range(2)",
    r"range\(1, \d+\)": "range(1, 11)",
    r'"n_layer": 2': '"n_layer": 1',
    r'"ud:(\w+)"': r'"\1"',
    r'"wnut17"': '"./wnut17"',
    r'"(distilbert|google-bert)/': '"',
}


@pytest.mark.parametrize("study", STUDIES)
def test_a_study_takes_ten_lines_with_its_imports(study):
    [cell] = [cell for cell in CELLS if f'"{study}.pdf"' in cell]
    lines = [line for line in [*CELLS[0].splitlines(), *cell.splitlines()] if line]
    assert f'"{study}.tex"' in cell and len(lines) <= 10
    assert max(map(len, lines)) <= 100 and ";" not in cell


def write_stand_ins(folder, sample):
    """Models and corpora in folders that have the real ones' names."""
    base = "distilbert-base-uncased"
    names = [base, f"{base}-finetuned-sst-2-english", "bert-base-multilingual-cased"]
    for seed, name in enumerate(names):
        for part in tiny_model("bert", seed, num_hidden_layers=1):
            part.save_pretrained(folder / name)
    for start, name in enumerate(["en_ewt", "fr_sequoia", "it_twittiro"]):
        (folder / name).mkdir()
        for split, part in sample.splits.items():
            (folder / name / f"{split}.conllu").write_text(part[start:36:3].to_conllu(), "utf-8")
    (folder / "wnut17").mkdir()
    for split, part in sample.splits.items():
        tags = (
            [f"{w}\t{'B-thing' if t == 'NOUN' else 'O'}\n" for w, t in zip(s.words, s.upos)]
            for s in part[:20]
        )
        (folder / "wnut17" / f"{split}.txt").write_text("\n".join(map("".join, tags)), "utf-8")


@pytest.mark.slow
def test_the_studies_run_and_their_tables_compile(sample, require, tmp_path, monkeypatch):
    write_stand_ins(tmp_path, sample)
    monkeypatch.chdir(tmp_path)
    cells = CELLS
    for pattern, smaller in SMALLER.items():
        assert any(re.search(pattern, cell) for cell in cells), pattern
        cells = [re.sub(pattern, smaller, cell) for cell in cells]
    names, scores = {}, []
    for cell in cells:
        if is_study := "savefig" in cell:
            names = {}  # A study needs nothing but the imports.
        exec(f"{cells[0]}\n{cell}", names)
        if is_study:
            best = (names.get("after") or names["results"]).best()
            own = best.query("split == 'test' and metric in ('uuas', 'f1')")
            scores += list(own.groupby(["corpus", "low"])["value"].mean())

    require(all(map(shutil.which, ["pdflatex", "pdftotext"])), "pdflatex and pdftotext")
    parts = (rf"\input{{{s}}}\includegraphics[width=10cm]{{{s}.pdf}}\clearpage" for s in STUDIES)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        rf"\begin{{document}}{''.join(parts)}\end{{document}}"
    )
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for command in (latex, ["pdftotext", "-raw", "paper.pdf", "-"]):
        done = subprocess.run(command, capture_output=True, timeout=120)
        printed = done.stdout.decode(errors="replace")
        assert done.returncode == 0 and "Overfull" not in printed, printed[-1500:]
    assert len(scores) >= 6 and all(f"{100 * score:.1f}" in printed for score in scores)
    assert all(name in printed for name in ("Fine-tuned", "Italian", "DistilBERT", "Tiny GPT-2"))
