"""Summaries, LaTeX tables and methods paragraphs."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.results.cells import Cell, CellKind
from testkit.made_up import made_up
from testkit.paths import ROOT

STORED = ROOT / "tests" / "stored"
NAME = "[a]_b 5% & #$~^\\{} é猫"


def rows(latex):
    """The entries of each line of a table, without their intervals."""
    lines = (line.removesuffix(r"\\") for line in latex.splitlines() if " & " in line)
    return [[e.split(r"\,")[0].strip() for e in line.split(" & ")] for line in lines]


def percent(results, **where):
    table = results.table.query(" and ".join(f"{k} == {v!r}" for k, v in where.items()))
    return f"{100 * table.loc[table['split'] == 'test', 'value'].mean():.1f}"


@pytest.mark.slow
def test_the_summary_has_the_means_and_the_printed_intervals():
    results = made_up({1: 0.5, 2: 0.7}, seeds=3, sd="low") + made_up({1: 0.6}, sd="high")
    summary = results.summary().query("split == 'test'")
    assert summary["seeds"].tolist() == [pd.NA, 3, 3, 1]
    assert summary["tag_sd"].tolist()[1:] == ["low", "low", "high"]
    values = [cell.values["test"]["uuas"] for cell in results.select(layer=2).cells[1:]]
    row = summary.iloc[2]
    assert [row["value"], row["sd"]] == pytest.approx([np.mean(values), np.std(values, ddof=1)])
    assert f"{100 * row['value']:.1f} ±{100 * (row['high'] - row['value']):.1f}" in str(results)


def test_a_seed_without_a_score_is_not_counted():
    linear, first, second = made_up({1: 0.5}, seeds=2).cells
    second = replace(second, values=second.values | {"test": {"uuas": np.nan}})
    results = sp.Results([linear, first, second])
    last = results.summary().iloc[-1]
    assert [last["seeds"], last["value"]] == [1, first.values["test"]["uuas"]]


@pytest.mark.slow
def test_layers_are_chosen_on_dev_and_tags_are_rows():
    late = made_up({1: (0.8, 0.6), 2: (0.5, 0.9)}, "org/otter", step=1000)
    results = late + made_up({1: 0.2, 2: 0.3}, "org/otter", step=20)
    assert rows(results.to_latex(labels={"step": "Updates", "uuas": "Edges"})) == [
        ["Model", "Updates", "Layer", "Edges"],
        ["LINEAR", "", "", percent(results, model="LINEAR")],
        ["otter", "20", "2", percent(results, step=20, layer=2)],
        ["", "1000", "1", rf"\textbf{{{percent(results, step=1000, layer=1)}}}"],
    ]
    assert [row[-1] for row in rows(late.to_latex())[2:]] == [
        "$^*$" + percent(late, layer=1),
        rf"\textbf{{{percent(late, layer=2)}}}",
    ]


@pytest.mark.slow
def test_a_shorter_code_is_better_and_is_read_at_the_models_layer():
    def cells(model, layer, accuracy, bits):
        labels = {"model": model, "layer": layer, "probe": "upos", "seed": 0}
        scores = {split: {"accuracy": accuracy} for split in ("dev", "test")}
        yield Cell("", CellKind(), labels, scores, {})
        code = {"train": {"code_length": bits}}
        yield Cell("", CellKind(), labels | {"control": "mdl"}, code, {})

    runs = [("a", 1, 0.9, 2000), ("a", 2, 0.5, 10), ("b", 1, 0.8, 900)]
    latex = sp.Results(cell for run in runs for cell in cells(*run)).to_latex()
    assert rows(latex)[1:] == [["a", r"\textbf{90.0}", "2,000"], ["b", "80.0", r"\textbf{900}"]]
    assert "for Code length, lower is better" in latex


@pytest.mark.slow
def test_a_transfer_is_its_matrix():
    results = sp.load_results(ROOT / "nbs/explore/gallery/transfer")
    matrix = results.transfer_matrix()
    short = {name: name.split("-")[1] for name in matrix}
    heading, *body = rows(re.sub(r"\\textbf{(.*?)}", r"\1", results.to_latex(labels=short)))
    wanted = matrix.rename(index=short).map(lambda value: f"{100 * value:.1f}")
    assert heading == ["Trained on", *short.values()]
    assert {name: scores for name, *scores in body} == wanted.T.to_dict("list")
    assert [row[0] for row in body[1:5]] == heading[1:]
    others = results.select(trained_on="others").transfer_matrix()
    pd.testing.assert_frame_equal(others, matrix.loc[["others", "LINEAR"]])


@pytest.mark.parametrize(
    "arguments",
    [{"split": "train"}, {"metrics": "f1"}, {"metrics": []}, {"layers": 7}, {"label": "a}"}],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(sp.InputError, match=f"{next(iter(arguments))} must be"):
        made_up({1: 0.5}).to_latex(**arguments)


def test_the_methods_say_whom_each_fact_is_about():
    text = (made_up({0: 0.5, 1: 0.5, 2: 0.5}, seeds=3) + made_up({4: 0.5}, "seal")).methods()
    for said in (
        "We probed otter and seal on web (60 train, 60 dev and 60 test sentences).",
        "For otter, we trained a distance probe (Hewitt and Manning, 2019) on layers 0 to 2 at",
        "For otter, scores are means over 3 seeds",
        "For seal, each score is that of one seed.",
    ):
        assert said in text
    paragraph, reference = text.split("\n\n")
    assert "control" not in paragraph and reference.startswith("John Hewitt and Christopher D.")
    assert "chosen" in paragraph and "chosen" not in made_up({4: 0.5}).methods()


def test_in_html_only_the_layer_stands_before_the_scores():
    page = made_up({1: 0.5, 2: 0.6}, "org/otter")._repr_html_()
    body = page.split("<tbody>")[1]
    assert re.findall("<th>(.*)</th>", body) == ["LINEAR", "1", "2"]
    assert "model org/otter, rank 8</b>" in page


@pytest.mark.slow
def test_tables_and_methods_compile_and_fit_the_page(require, tmp_path):
    require(all(map(shutil.which, ["pdflatex", "bibtex", "pdftotext"])), "LaTeX and pdftotext")
    wide = sum(made_up({1: 0.6}, NAME, corpus=f"a_long_corpus_{n}") for n in range(6))
    long = made_up(dict.fromkeys(range(24), 0.5), "/a/folder " + "w" * 50)
    folders = ["results-1", "results-2", "results-2-tasks", "shallow-syntax-1/downstream"]
    every = [wide, *(sp.load_results(STORED / name) for name in folders)]
    tables = [results.to_latex() for results in every] + [long.to_latex(caption="Long.")]
    joined = every[0] + every[2] + every[4]
    (tmp_path / "papers.bib").write_text(joined.methods("bibtex"), "utf-8")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[11pt]{article}\usepackage{booktabs,natbib}\begin{document}\sloppy"
        + "\n".join([joined.methods("latex"), *tables])
        + r"\bibliographystyle{plainnat}\bibliography{papers}\end{document}",
        "utf-8",
    )
    latex, printed = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"], []
    for command in (latex, ["bibtex", "paper"], latex, ["pdftotext", "-raw", "paper.pdf", "-"]):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
        printed.append(" ".join(done.stdout.decode(errors="replace").split()))
        assert done.returncode == 0, printed[-1][-1500:]
    _, bibliography, log, text = printed
    assert "Overfull" not in log and "too large" not in log and "Warning" not in bibliography
    assert "Continued." in text and "5% & #$" in text
    assert "[U+732B]" in text and "Deep Water" in text
    assert all(percent(wide, corpus=name, layer=1) in text for name in wide.table["corpus"])
