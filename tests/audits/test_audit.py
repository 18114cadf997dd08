"""An audit says yes to planted trees, and no to noise and to word order."""

import html
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import syntaxprobe as sp
from syntaxprobe.audits.checks import Check
from syntaxprobe.audits.write_up import latex, verdict
from testkit.planted import plant_trees

NAME = "<b>my_model$ 50% & Ж"


@pytest.fixture(scope="module")
def treebank(sample):
    return sp.Treebank(sample.train[:60], sample.dev[:20], sample.test, name="few")


@pytest.fixture(scope="module")
def unlabelled(treebank):
    splits = ([replace(s, relations=None) for s in corpus] for corpus in treebank.splits.values())
    return sp.Treebank(*splits, name="bare")


def sentences(treebank):
    return [sentence for corpus in treebank.splits.values() for sentence in corpus]


def outcomes(found, metric):
    rows = found.table[found.table["metric"] == metric]
    return dict(zip(rows["control"], rows["outcome"]))


@pytest.fixture(scope="module")
def planted(treebank, tmp_path_factory):
    """Layer 1 holds the trees and the relations, and layer 0 holds noise."""
    corpus, rng = sentences(treebank), np.random.default_rng(0)
    codes = {r: 3 * rng.normal(size=8) for s in corpus for r in sorted(s.relations)}
    layers = [
        np.stack([rng.normal(size=(len(s), 72)), np.hstack([v, [codes[r] for r in s.relations]])])
        for s, v in zip(corpus, plant_trees(corpus, seed=0))
    ]
    out = tmp_path_factory.mktemp("audit")
    return sp.audit(sp.from_vectors(layers, treebank, name=NAME), treebank, out, rank=64), out


@pytest.mark.slow
def test_planted_trees_are_recovered_and_said_to_be(planted):
    found, _ = planted
    uuas = found.table.query("metric == 'uuas'")["value"].max()
    assert found.layer == 1 and uuas > 0.95
    assert found.verdict.startswith(f"Parse trees are decodable from layer 1 of {NAME}")
    assert f"{100 * uuas:.1f}%" in found.verdict and "Random weights were not" in found.verdict
    skipped = found.table[found.table["outcome"] != "better"]
    assert set(skipped["control"]) == {"random"} and set(skipped["outcome"]) == {"not run"}
    assert "Not run. The comparison with random weights, because" in repr(found)
    assert "random weights" not in found.methods and "14 tests" in found.methods


@pytest.mark.slow
def test_its_tests_are_those_of_compare_with_holms_adjustment(planted):
    found, _ = planted
    made = found.table.dropna(subset="p_value")
    columns = ["difference", "low", "high", "p_value"]
    rivals = {"LINEAR": "LINEAR", "position": "position", "layer 0": found.results.select(layer=0)}
    for control, rival in rivals.items():
        wanted = sp.compare(found.results.select(layer=1), rival).set_index("metric")
        rows = made[(made["control"] == control) & (made["metric"] != "compression")]
        rows = rows.set_index("metric")
        assert len(rows) > 1 and np.allclose(rows[columns], wanted.loc[rows.index, columns], atol=0)
    own = found.results.table.query("layer == 1 and split != 'dev'").set_index("metric")["value"]
    differences = made.set_index("control")["difference"]
    assert differences["task"] == pytest.approx(own["selectivity"])
    assert differences["conditional"] == pytest.approx(-own["conditional_bits"])
    assert made["p_holm"].min() == pytest.approx(14 * made["p_value"].min(), rel=1e-9, abs=0)


@pytest.mark.slow
def test_its_files(planted):
    found, out = planted
    page = html.unescape((out / "report.html").read_text("utf-8"))
    assert all(text in page for text in (found.verdict, found.methods, found.latex))
    assert "<b>" not in (out / "report.html").read_text("utf-8") and page.count("<img") == 4
    assert sp.load_results(out).table.equals(found.results.table)
    assert list(pd.read_csv(out / "audit.csv")["outcome"]) == list(found.table["outcome"])
    assert set(pd.read_csv(out / "breakdowns.csv")["probe"]) == {"distance", "depth", "relation"}


@pytest.mark.slow
def test_the_latex_compiles_and_fits_a_column(planted, require):
    found, out = planted
    has_programs = all(map(shutil.which, ["pdflatex", "pdftotext"]))
    require(has_programs, "pdflatex and pdftotext")
    losing = [
        check._replace(difference=-check.difference, high=-check.low) for check in found.checks
    ]
    (out / "losing.tex").write_text(latex(losing, "", ""), "utf-8")
    (out / "paper.tex").write_text(
        r"\documentclass[11pt,twocolumn]{article}\usepackage[a4paper,margin=2.5cm]{geometry}"
        r"\usepackage{booktabs}\setlength{\columnsep}{0.6cm}"
        r"\begin{document}\sloppy\input{audit}\input{losing}\end{document}"
    )
    printed = []
    for command in (
        ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"],
        ["pdftotext", "-raw", "paper.pdf", "-"],
    ):
        done = subprocess.run(command, cwd=out, capture_output=True, timeout=120)
        assert done.returncode == 0, done.stdout.decode(errors="replace")[-1500:]
        printed.append(" ".join(done.stdout.decode(errors="replace").split()))
    log, text = printed
    chain = found.table.query("metric == 'uuas' and control == 'LINEAR'")["control_value"].item()
    assert f"chain {100 * chain:.1f} +" in text and "50% & [U+0416]" in text
    assert "Overfull" not in log


@pytest.mark.verify  # The audit's notebook asks the same of trees without labels, in less time.
def test_on_noise_nothing_is_decodable(treebank):
    rng = np.random.default_rng(0)
    noise = [rng.normal(size=(2, len(s), 16)) for s in sentences(treebank)]
    found = sp.audit(sp.from_vectors(noise, treebank), treebank, rank=16)
    assert found.verdict.startswith("Nothing is decodable") and "It beats" not in repr(found)
    assert outcomes(found, "uuas")["LINEAR"] == "worse"


def positions(treebank):
    """Sines and cosines of each word's place, as a transformer is given them."""
    angles = [np.arange(len(s))[:, None] * 0.6 ** np.arange(8) for s in sentences(treebank)]
    return sp.from_vectors([np.hstack([np.sin(a), np.cos(a)]) for a in angles], treebank)


@pytest.mark.verify
def test_position_is_no_better_than_word_order_on_a_large_test_set(ewt):
    treebank = ewt.subsample(2000)
    assert "is no better than word order:" in sp.audit(positions(treebank), treebank).verdict


@pytest.mark.slow
def test_position_is_no_better_than_word_order(unlabelled):
    found = sp.audit(positions(unlabelled), unlabelled, rank=16)
    assert "is no better than word order:" in found.verdict
    assert outcomes(found, "uuas")["shuffled"] == "better"
    assert set(outcomes(found, "accuracy").values()) == {"not run"}
    assert "bare has no relation labels" in " ".join(repr(found).split())


@pytest.mark.parametrize(
    "tied, words",
    [
        ("random", "no better than with random weights"),
        ("layer 0", "no better than from layer 0"),
        ("position", "word order for parse trees, though it is for depths and relation"),
    ],
)
def test_the_verdict_stops_at_the_first_control_that_is_not_beaten(tied, words):
    checks = [
        Check(probe, metric, control, outcome="better")
        for probe, metric in [("distance", "uuas"), ("depth", "nspr"), ("relation", "accuracy")]
        for control in ("shuffled", "LINEAR", "position", "random", "layer 0")
        if (metric, control) != ("uuas", tied)
    ]
    checks.append(Check("distance", "uuas", tied, outcome="no clear difference"))
    assert words in verdict(checks, "m", 1)


@pytest.mark.slow
def test_the_command_runs_random_weights_and_resumes(
    command, tiny_bert, unlabelled, tmp_path, cache, monkeypatch
):
    monkeypatch.setattr("syntaxprobe.audits.audit.plot_breakdown", lambda _: Figure())
    for split, corpus in unlabelled.splits.items():
        rows = ([f"{w}\t_\t{h}\n" for w, h in zip(s.words, s.heads)] for s in corpus[:8])
        (tmp_path / f"{split}.dp").write_text("\n".join(map("".join, rows)), "utf-8")
    flags = ["--treebank", tmp_path, "--layers", "1-2", "--rank", "4", "--out", tmp_path / "out"]
    first = command("audit", tiny_bert, *flags)
    assert first.returncode == 0 and str(tmp_path / "out" / "report.html") in first.stdout
    table = pd.read_csv(tmp_path / "out" / "audit.csv").set_index(["metric", "control"])
    assert table.loc[("uuas", "random"), "outcome"] == "no clear difference"

    cells = {file: file.stat().st_ino for file in cache.rglob("*.safetensors")}
    sp.audit(tiny_bert, tmp_path, layers=[1, 2], rank=4)
    assert cells and cells == {file: file.stat().st_ino for file in cache.rglob("*.safetensors")}


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "give --treebank"), (["--treebank", "sample", "--rank", "4,8"], "--rank takes")],
)
def test_bad_flags_are_refused_before_the_model_loads(command, flags, message):
    done = command("audit", "no/such-model", *flags)
    assert done.returncode == 2 and done.stderr.startswith(message)
