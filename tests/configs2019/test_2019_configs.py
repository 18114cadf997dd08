"""`syntaxprobe run`, from configs as the 2019 code took them to the files that it wrote."""

import gzip
import io
import json
import re
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from scipy.stats import spearmanr
from transformers import AutoModel, AutoTokenizer

import syntaxprobe as sp
from syntaxprobe.core.files import DATA_FOLDER
from testkit import twins
from testkit.plain_2019 import (
    FIELDNAMES,
    PUNCTUATION,
    bert_pieces,
    is_word,
    read_rows,
    write_config,
    write_hdf5,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*multiword tokens")
ONE_WORD = "1\tHello\t_\tINTJ\tUH\t_\t0\troot\t_\t_\n\n"
METHODS = "reporting.reporting_methods"


def planted(rows, rng):
    """Three layers for every row. In layer 1 each edge has an axis, beside eight of loud noise."""
    array = rng.normal(size=(3, len(rows), 48))
    places = [place for place, row in enumerate(rows) if is_word(row)]
    for word, place in enumerate(places):
        array[1, place, :40], ancestor = 0, word
        while head := int(rows[places[ancestor]][6]):
            array[1, place, ancestor % 40], ancestor = 1, head - 1
    return array.astype(np.float32)


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    """A folder with a corpus and its vectors, and for each split the words' own."""
    folder, rng, vectors = tmp_path_factory.mktemp("2019"), np.random.default_rng(0), {}
    for split, size in {"train": 120, "dev": 24, "test": 12}.items():
        whole = (DATA_FOLDER / "sample" / f"sample-{split}.conllu").read_text(encoding="utf-8")
        text = ONE_WORD + "\n\n".join(whole.split("\n\n")[:size]) + "\n\n"
        (folder / f"{split}.conllu").write_text(text, encoding="utf-8")
        sentences = read_rows(text)
        arrays = [planted(rows, rng) for rows in sentences]
        write_hdf5(folder / f"{split}.hdf5", arrays)
        vectors[split] = [a[:, list(map(is_word, rows))] for a, rows in zip(arrays, sentences)]
    assert any(s.extra_rows for s in sp.read_treebank(folder / "dev.conllu"))
    return folder, vectors


@pytest.fixture
def vectors(material, tmp_path, monkeypatch):
    """Work in a copy of the material."""
    monkeypatch.chdir(shutil.copytree(material[0], tmp_path / "work"))
    return material[1]


def config(task="distance", changes=()):
    return write_config(Path("run.yaml"), task, changes)


def proj(folder):
    state = torch.load(folder / "predictor.params", weights_only=True)
    assert list(state) == ["proj"]
    return state["proj"]


def predictions(folder, task, arrays, psd=True):
    return [twins.predict(task, proj(folder).T, torch.tensor(a), psd=psd).numpy() for a in arrays]


def numbers(path):
    return [[float(value) for value in line.split("\t")] for line in path.read_text().splitlines()]


def check_score_files(folder, split, task, predicted):
    corpus = sp.read_treebank(f"{split}.conllu")
    masks = [[tag in PUNCTUATION for tag in sentence.xpos] for sentence in corpus]
    by_length = defaultdict(list)
    for values, sentence in zip(predicted[1:], corpus[1:]):
        gold = (twins.tree_depths if task == "depth" else twins.tree_distances)(sentence.heads)
        rows = zip(np.atleast_2d(values), np.atleast_2d(gold))
        by_length[len(sentence)] += [spearmanr(*pair).statistic for pair in rows]
    lines = [[1, np.nan], *([n, np.mean(by_length[n])] for n in sorted(by_length))]
    assert (folder / f"{split}.spearmanr").read_text().startswith("1\tnan\n")
    np.testing.assert_allclose(numbers(folder / f"{split}.spearmanr"), lines, atol=1e-3)
    scorer = twins.depth_scores if task == "depth" else twins.distance_scores
    accuracy, correlation = scorer(predicted, corpus, masks).values()
    assert numbers(folder / f"{split}.spearmanr-5_50-mean") == [[pytest.approx(correlation, 1e-3)]]
    if task == "depth":
        line = f"{accuracy}\t{round(accuracy * len(corpus))}\t{len(corpus)}\n"
        assert (folder / f"{split}.root_acc").read_text() == line
    else:
        assert (folder / f"{split}.uuas").read_text() == f"{accuracy}\n"
    return accuracy


@pytest.mark.slow
@pytest.mark.parametrize("psd", [True, False])
@pytest.mark.parametrize("task", ["distance", "depth"])
def test_a_run_writes_the_files_of_the_2019_code(vectors, command, task, psd):
    path = config(task, {"probe.psd_parameters": psd})
    done = command("run", path, "--test")
    [folder] = Path("results").iterdir()
    assert done.returncode == 0 and str(folder) in done.stdout
    assert re.fullmatch(rf"ELMo-disk-parse-{task}-\d{{4}}(-(0|[1-9]\d*)){{6}}", folder.name)
    own = ["uuas"] if task == "distance" else ["root_acc"]
    names = {
        f"{s}.{n}" for s in ("dev", "test") for n in ["spearmanr", "spearmanr-5_50-mean", *own]
    }
    names |= {"run.yaml", "predictor.params", *["dev.tikz"] * (task == "distance")}
    assert {file.name for file in folder.iterdir()} == names
    assert (folder / "run.yaml").read_bytes() == path.read_bytes()
    assert proj(folder).shape == (48, 40 if psd else 48)
    assert not (folder / "predictor.params").read_bytes().startswith(b"PK")  # Old PyTorch reads it.
    for split in ("dev", "test"):
        predicted = predictions(folder, task, [array[1] for array in vectors[split]], psd)
        assert check_score_files(folder, split, task, predicted) > 0.8
    assert (sp.load_probe(folder).kind, sp.load_probe(folder).psd) == (task, psd)


@pytest.mark.slow
def test_a_piece_file_is_indexed_as_the_config_says(vectors):
    for split in ("train", "dev"):
        corpus = sp.read_treebank(f"{split}.conllu")
        owners = [list(bert_pieces(sentence.words)[1]) for sentence in corpus]
        write_hdf5(f"{split}.hdf5", [a[:, rows] for a, rows in zip(vectors[split], owners)])
    Path("test.hdf5").unlink()
    folder = sp.run_config(config("depth", {"model.model_type": "BERT-disk"})).folder
    predicted = predictions(folder, "depth", [array[1] for array in vectors["dev"]])
    assert check_score_files(folder, "dev", "depth", predicted) > 0.8


@pytest.mark.slow
def test_decay_is_built_on_the_configs_layer(vectors):
    def decayed(array):
        weights = 0.5 ** np.abs(np.subtract.outer(*[np.arange(len(array))] * 2)) + np.eye(
            len(array)
        )
        return (weights @ array / weights.sum(axis=1, keepdims=True)).astype(np.float32)

    folder = sp.run_config(config("depth", {"model.model_type": "ELMo-decay"})).folder
    inputs = [decayed(array[1]) for array in vectors["dev"]]
    check_score_files(folder, "dev", "depth", predictions(folder, "depth", inputs))


@pytest.mark.slow
def test_the_seed_restores_a_random_projection(vectors):
    path = config("depth", {"model.model_type": "ELMo-random-projection"})
    first = sp.run_config(path, seed=3)
    with pytest.warns(sp.SyntaxprobeWarning, match="PROJ0's random weights are not stored"):
        same, other = (sp.run_config(path, results_dir=first.folder, seed=s) for s in (3, 4))
    assert first.scores == same.scores != other.scores


@pytest.mark.slow
def test_a_results_directory_is_retrained_only_on_request(vectors, command):
    path, folder = config(changes={"probe_training.epochs": 2}), Path("old")
    assert command("run", path, "--train-probe", 0).stderr.startswith("there is no trained probe")
    assert "at old/predictor.params" in command("run", path, "--results-dir", folder).stderr
    assert not folder.exists() and not Path("results").exists()

    command("run", path, "--results-dir", folder, "--train-probe", 1, "--report-results", 0)
    assert {file.name for file in folder.iterdir()} == {"run.yaml", "predictor.params"}
    first = proj(folder)
    for _ in range(2):
        assert not command("run", folder / path, "--results-dir", folder, "--seed", 1).returncode
    assert (folder / "dev.tikz").read_text().count(r"\begin{dependency}") == 20
    assert proj(folder).equal(first)
    command("run", path, "--results-dir", folder, "--train-probe", 1, "--seed", 1)
    assert not proj(folder).equal(first) and proj(folder / "earlier-1").equal(first)

    wider = config(changes={"model.hidden_dim": 64})
    assert "takes vectors 48 wide" in command("run", wider, "--results-dir", folder).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schedule", "cap", "epochs"), [("fast", 2, 2), ("fast", 999, None), ("paper", 3, 3)]
)
def test_epochs_are_a_cap(vectors, schedule, cap, epochs):
    path = config("depth", {"probe_training.epochs": cap})
    folder = sp.run_config(path, schedule=schedule, seed=2, report=False).folder
    train, dev = (
        ([array[1] for array in vectors[s]], sp.read_treebank(f"{s}.conllu"))
        for s in ("train", "dev")
    )
    probe = sp.DepthProbe(40, seed=2, schedule=schedule, epochs=epochs).fit(*train, dev=dev)
    np.testing.assert_allclose(proj(folder).T, probe.matrix_, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["distance", "depth"])
def test_predictions_and_observations_in_any_column_order(vectors, task):
    order = [4, 6, 2, 0, 1]
    for split in ("train", "dev"):
        rows = read_rows(Path(f"{split}.conllu").read_text(encoding="utf-8"))
        blocks = ["\n".join("\t".join(row[i] for i in order) for row in s) for s in rows]
        Path(f"{split}.conllu").write_text("# A comment\n" + "\n\n".join(blocks), encoding="utf-8")
    changes = {
        "dataset.observation_fieldnames": [*(FIELDNAMES[i] for i in order), "embeddings"],
        "probe_training.epochs": 1,
        METHODS: ["write_predictions", "tsne"],
    }
    with pytest.warns(sp.SyntaxprobeWarning, match="reporting_methods has 'tsne'"):
        folder = sp.run_config(config(task, changes)).folder
    observed, padded = (
        json.loads((folder / f"dev.{name}").read_text()) for name in ("observations", "predictions")
    )
    columns = [[[row[i] for row in s if is_word(row)] for i in order] for s in rows]
    assert observed == [columns[:20], columns[20:]]
    wanted = predictions(folder, task, [array[1] for array in vectors["dev"]])
    for found, batch in zip(padded, [wanted[:20], wanted[20:]], strict=True):
        longest = max(map(len, batch))
        np.testing.assert_allclose(
            found, [np.pad(p, (0, longest - len(p))) for p in batch], atol=1e-4
        )


@pytest.mark.slow
@pytest.mark.parametrize(("task", "kinds"), [("distance", ["gold", "pred"]), ("depth", ["depth"])])
def test_images_are_drawn_for_dev_only(vectors, monkeypatch, task, kinds):
    monkeypatch.setattr("syntaxprobe.configs2019.reports._EXAMPLES", 2)
    path = config(task, {METHODS: ["image_examples"], "probe_training.epochs": 1})
    images = sorted(sp.run_config(path, test=True).folder.glob("*.png"))
    assert [image.name for image in images] == [f"dev-{k}{n}.png" for k in kinds for n in (0, 1)]
    assert len({image.read_bytes() for image in images}) == len(images)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("model.model_type", "ELMo", "must be one of ELMo-disk, BERT-disk, ELMo-decay"),
        ("model.hidden_dim", 1024, "is 1024, but train.hdf5 is 48 wide"),
        ("model.model_layer", 3, "is 3, but train.hdf5 has indices 0 to 2"),
        ("model.model_layer", None, "is missing"),
        ("model.use_disk", False, "must be True"),
        ("probe.task_name", "parse-labels", "got 'parse-labels'"),
        ("probe.task_signature", "word", "must be word_pair for parse-distance"),
        ("probe.maximum_rank", 0, "whole number of at least 1"),
        ("probe.psd_parameters", "sometimes", "must be True or False"),
        ("probe.params_path", None, "is missing"),
        ("probe_training.loss", "L2", "must be one of L1"),
        ("probe_training.epochs", "many", "whole number"),
        ("dataset.batch_size", None, "is missing"),
        ("dataset.observation_fieldnames", ["index", "form", "embeddings"], "must name sentence"),
        ("dataset.corpus.dev_path", "gone.conllu", "leads to gone.conllu"),
        ("dataset.embeddings.root", ["."], "must be a path"),
        ("reporting.root", None, "is missing"),
        (METHODS, "uuas", "must be a list"),
    ],
)
def test_a_bad_value_names_its_key_and_leaves_nothing(vectors, command, key, value, cause):
    done = command("run", config(changes={key: value}))
    assert done.returncode == 2 and not Path("results").exists()
    assert done.stderr.startswith(f"run.yaml: {key} ") and cause in done.stderr


def test_other_faults_are_found_before_training(vectors, command):
    done = command("run", config(changes={"dataset.embeddings.test_path": "dev.hdf5"}), "--test")
    assert re.match(r"dev\.hdf5 does not fit .* sentence 2 .* \d+ words.* \d+ vectors", done.stderr)
    for text, cause in [
        ("probe:\n\ttask_name: demo", "line 2: not valid YAML"),
        ("", "no sections"),
    ]:
        Path("run.yaml").write_text(text)
        assert cause in command("run", "run.yaml").stderr
    assert not Path("results").exists()


@pytest.mark.slow
def test_the_demo_parses_standard_input(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    matrix = torch.randn(768, 8, generator=torch.Generator().manual_seed(0)) / 28
    torch.save({"proj": matrix}, "any.params")
    sections = {
        "model": {
            "hidden_dim": 768,
            "model_type": "BERT-disk",
            "use_disk": False,
            "model_layer": 1,
        },
        "probe": {
            "task_name": "demo",
            **{f"{k}_params_path": "any.params" for k in ("distance", "depth")},
        },
        "reporting": {"root": "results"},
    }
    Path("demo.yaml").write_text(yaml.safe_dump(sections))
    line = "Well , the U.S. otters near the old mill do n't often sink , do they ?"
    for typed, status in [("\n", 2), (f"\n{line}\r\n", 0)]:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        assert command("run", "demo.yaml").returncode == status
    [folder] = Path("results").glob("BERT-disk-demo-*")
    names = {"demo.yaml", "demo.tikz", "demo-dist-pred0.png", "demo-depth-pred0.png"}
    assert {file.name for file in folder.iterdir()} == names

    name, (pieces, owners) = "google-bert/bert-base-cased", bert_pieces(words := line.split())
    ids = torch.tensor([AutoTokenizer.from_pretrained(name).convert_tokens_to_ids(list(pieces))])
    with torch.no_grad():
        model = AutoModel.from_pretrained(name, num_hidden_layers=2)
        states = model(ids, token_type_ids=torch.ones_like(ids)).last_hidden_state[0]
    by_word = torch.stack([states[torch.tensor(owners) == n].mean(0) for n in range(len(words))])
    distances = twins.predict("distance", matrix.T, by_word).numpy()
    edges = re.findall(r"depedge(.*?)\{(\d+)\}\{(\d+)\}", (folder / "demo.tikz").read_text())
    assert all("edge below" in options for options, _, _ in edges)
    wanted = twins.spanning_tree(distances, [word in PUNCTUATION for word in words])
    assert {(int(i) - 1, int(j) - 1) for _, i, j in edges} == wanted


@pytest.mark.verify
def test_the_2019_codes_own_score_files_are_reproduced(shared, ewt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus = shared / "data" / "ud-english-ewt" / "en_ewt-ud-dev.conllu.gz"
    encoder = sp.load_encoder("google-bert/bert-base-cased", precision="float32")
    arrays = []
    sentences = read_rows(gzip.decompress(corpus.read_bytes()).decode())
    for rows, by_word in zip(sentences, encoder.embed(ewt.dev, layer=7), strict=True):
        arrays.append(np.full((1, len(rows), 768), 99, dtype=np.float32))
        arrays[-1][0, list(map(is_word, rows))] = by_word
    write_hdf5("dev.hdf5", arrays)
    changes = {
        "dataset.corpus.dev_path": str(corpus),
        "model.hidden_dim": 768,
        "model.model_layer": 0,
    }
    for task in ("distance", "depth"):
        oracle, folder = shared / "oracle" / task, Path(task)
        folder.mkdir()
        shutil.copy(oracle / "predictor.params", folder)
        sp.run_config(config(task, changes), results_dir=folder)
        files = list(oracle.glob("dev.*"))
        assert len(files) == 3
        for file in files:
            np.testing.assert_allclose(numbers(folder / file.name), numbers(file), atol=1e-5)
