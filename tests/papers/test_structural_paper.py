"""The paper's pipeline, end to end on random models as deep as the real ones."""

import pandas as pd
import pytest

import syntaxprobe as sp
from syntaxprobe.papers.structural import runs as structural_runs
from testkit.random_elmo import write_random_elmo
from testkit.tiny_models import tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def treebank(sample):
    return sp.Treebank(sample.train[:4], sample.dev[:4], sample.test[:4], name="toy")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, treebank):
    """A run with ELMo. The shipped run is the one without."""
    folder, models = tmp_path_factory.mktemp("paper"), {}
    for family, depth in [("BERT-base", 9), ("BERT-large", 17)]:
        models[family] = sp.load_encoder(*tiny_model("bert", num_hidden_layers=depth), name=family)
    write_random_elmo(folder / "elmo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(structural_runs, "MODELS", models)
        patch.setattr(structural_runs, "RANKS", [64, 128, 256])  # Those that a claim compares
        sp.reproduce("structural-probe", treebank, elmo=folder / "elmo", out=folder)
    return folder


@pytest.fixture(scope="module")
def shipped():
    return sp.load_reproduction("structural-probe").results


def test_the_folder_takes_the_same_run_and_no_other(folder, treebank, monkeypatch):
    def begin(*_):
        raise RuntimeError("begun")

    monkeypatch.setattr("syntaxprobe.papers.structural.reproduction.run_experiments", begin)
    with pytest.raises(RuntimeError, match="begun"):
        sp.reproduce("structural-probe", treebank, elmo=folder / "elmo", out=folder)
    with pytest.raises(sp.InputError, match="as its ELMo"):
        sp.reproduce("structural-probe", treebank, out=folder)
    with pytest.raises(sp.InputError, match="other train sentences"):
        sp.reproduce("structural-probe", treebank, elmo=folder / "elmo", max_train=2, out=folder)


def test_elmo_rows_fill_in(folder, treebank):
    run = sp.load_reproduction(folder)
    table = run.table()
    assert "not run" not in table.to_numpy() and "not run" not in set(run.claims()["verdict"])
    direct = sp.sweep(folder / "elmo", treebank, layers=1, ranks="full", punctuation="ptb").table
    uuas = direct.query("layer == 1 and split == 'test' and metric == 'uuas'")["value"].item()
    ours = table["Ours (toy)"]
    assert ours.loc[("ELMO1", "ELMo, layer 1"), "UUAS"] == f"{100 * uuas:.1f}"
    published = table["Paper (Penn Treebank)", "UUAS"]
    assert (published["PROJ0", "ELMo"], published["PROJ0", "BERT-base"]) == ("59.8", "")


def test_the_table_and_every_figure_are_written(folder):
    table = pd.read_csv(folder / "table-1.csv", header=[0, 1], index_col=[0, 1])
    assert (
        table.columns.names == ["Full rank", 'punctuation="ptb"'] and "BERTLARGE16" in table.index
    )
    assert len(pd.read_csv(folder / "claims.csv")) == 5
    for number in range(1, 10):
        assert (folder / f"figure-{number}.pdf").read_bytes().startswith(b"%PDF")
        assert (folder / f"figure-{number}.png").read_bytes().startswith(b"\x89PNG")


def test_the_shipped_run_is_on_the_whole_of_ewt(shipped, ewt):
    assert len(shipped.settings) >= 2
    for record in shipped.settings:
        found = {split: record["corpus"][split]["fingerprint"] for split in ewt.splits}
        assert found == {split: corpus.fingerprint() for split, corpus in ewt.splits.items()}


def test_the_shipped_run_has_every_curve(shipped):
    table = shipped.table
    for model, depth, layer in [("base", 12, 8), ("large", 24, 17)]:
        rows = table[table["model"] == f"google-bert/bert-{model}-cased"]
        assert set(rows.query("rank == 128")["layer"]) == set(range(depth + 1))
        assert set(rows[rows["layer"] == layer]["rank"]) > {2**power for power in range(9)}


@pytest.mark.parametrize("kind", ["distance", "depth"])
def test_shipped_probes_earn_their_recorded_scores(shipped, ewt, ewt_dev_vectors, kind):
    cell = shipped.cell(kind, model="google-bert/bert-base-cased", layer=7, rank=128)
    found = cell.probe.evaluate(ewt_dev_vectors, ewt.dev, "ptb")
    assert found == pytest.approx(cell.values["dev"], abs=0.001)


def test_the_penn_treebank_is_taken_when_the_user_has_it(tmp_path, monkeypatch):
    for split, count in [("train", 39_832), ("dev", 1_700), ("test", 2_416)]:
        (tmp_path / f"{split}.conllx").write_text("1\tSwim\t_\tVB\tVB\t_\t0\troot\n\n" * count)
    monkeypatch.setenv("SYNTAXPROBE_PTB", str(tmp_path))
    treebank = structural_runs.choose_treebank(None)
    assert "the Penn Treebank, as in the paper" in structural_runs.corpus_statement(treebank)
    assert "stands in" in structural_runs.corpus_statement(treebank.subsample(100))


def test_unconverted_trees_are_explained(command, tmp_path):
    (tmp_path / "wsj_0200.mrg").write_text("( (S (VB Swim)))")
    done = command("reproduce", "structural-probe", "--treebank", tmp_path, "--out", tmp_path)
    assert done.returncode == 2 and "Stanford Dependencies" in done.stderr
