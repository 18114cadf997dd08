"""The explorer, as its kernel sees it: controls go in, and HTML comes out."""

import base64
import html
import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import rc_context

import syntaxprobe as sp
from syntaxprobe.drawing.figures import render
from syntaxprobe.drawing.svg_arcs import arcs_html
from syntaxprobe.experiments import costs, exploration
from syntaxprobe.results import readings, recorded
from syntaxprobe.results.recorded import find_encoder, find_treebank
from syntaxprobe.viz import widgets
from syntaxprobe.viz.explorer import scores_panel
from testkit.paths import ROOT
from testkit.toy_explorer import ENCODERS, treebanks

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("brief_training")]

AWKWARD = ["<script>", "$x$", "50%", "a_b"]
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


@pytest.fixture(scope="module")
def treebank(sample):
    return sp.Treebank(sample.train[:30], sample.dev[:12], sample.test[:8], name="few")


@pytest.fixture(scope="module")
def results(encoder, treebank):
    options = {"max_train": 20, "punctuation": "keep", "tags": {"step": 5}}
    return sp.sweep(encoder, treebank, layers=[0, 2], ranks=4, **options)


@pytest.fixture(scope="module")
def loaded(results, tmp_path_factory):
    results.save(folder := tmp_path_factory.mktemp("results"))
    return sp.load_results(folder)


def scores(explorer):
    return explorer._scores.value


def sentence(explorer):
    return explorer._sentences.pane.value


def test_shipped_scores_open_without_a_model_or_a_download(monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail("nothing should be loaded")

    monkeypatch.setattr(exploration, "find_encoder", refuse)
    monkeypatch.setattr(recorded, "load_treebank", refuse)
    explorer = sp.explore().choose(layer=3, metric="nspr", split="test")
    table = explorer.results.select(model="google-bert/bert-base-cased").table
    row = table.query("layer == 3 and rank == 128 and split == 'test'")
    assert f">{row.set_index('metric')['value']['nspr']:.3f}</b>" in scores(explorer)
    assert "Layer 12, rank 128: 0." in scores(explorer) and "LINEAR" in scores(explorer)
    assert "<svg" not in sentence(explorer) and "alert" not in sentence(explorer)


def test_the_first_comparison_has_every_probe_and_interval():
    explorer = sp.explore().choose(compare="google-bert/bert-large-cased")
    assert not explorer._exploration.missing(explorer._selection.picks)
    assert "95% intervals" in scores(explorer)
    large = explorer.results.select(model="google-bert/bert-large-cased", rank=64)
    for kind in ("distance", "depth"):
        assert {large.probe(kind, layer).matrix_.shape for layer in range(25)} == {(64, 1024)}
    for layer in (0, 24):
        explorer.choose(compare_layer=layer)
        assert explorer._training.button.layout.display == "none"


def test_the_sentence_follows_the_slider_with_one_pass(results, encoder, treebank, monkeypatch):
    first, pictures = treebank.dev[0], {}
    for layer in (0, 2):
        (distances,) = results.probe("distance", layer).predict(encoder.embed([first], layer))
        labelled = {f"tiny-bert, layer {layer}, rank 4": distances}
        pictures[layer] = arcs_html(first, labelled, punctuation="keep")
    passes, encode = [], type(encoder)._pooled_batches
    monkeypatch.setattr(type(encoder), "_pooled_batches", lambda *a: passes.append(1) or encode(*a))
    explorer = sp.explore(results)
    for layer, picture in pictures.items():
        explorer._first.layer.value = layer
        assert picture in sentence(explorer)
    assert len(passes) == 1

    explorer._first.layer.value = 1
    assert "<svg" not in sentence(explorer) and "no distance probe" in sentence(explorer)
    assert "not trained yet" in scores(explorer)


def test_search_and_sort(results, treebank):
    explorer = sp.explore(results).choose(layer=2, order="worst")
    table = results.sentence_scores("distance", 2, split="dev")
    worst = table.iloc[explorer._sentences.controls.listed.value].astype(int)
    assert worst["total"] - worst["correct"] == (table["total"] - table["correct"]).max()
    assert f"{worst['correct']} of {worst['total']} edges correct" in sentence(explorer)

    assert "boathouse" in sentence(explorer.choose(search="BOATHOUSE"))
    assert "1 of 1 dev sentences" in sentence(explorer)
    assert "<svg" not in sentence(explorer.choose(search="zebra"))
    assert "no dev sentence has" in sentence(explorer)


def test_training_adds_the_cell_that_a_sweep_would(results, loaded, tiny_bert, treebank, cache):
    explorer = sp.explore(loaded, treebank=treebank, encoders=tiny_bert).choose(layer=1, rank=3)
    assert "rank 3: not trained" in scores(explorer) and explorer._first.rank_slider.value == 3
    for said in ("2 probes", "downloads nothing", "a minute or less", str(cache / "cells")):
        assert said in explorer._training.status.value
    explorer._training.button.click()
    assert "Training is done" in (status := explorer._training.status.value)
    key = explorer.results.cell("depth", layer=1).key
    assert str(cache / "cells") in status and (cache / "cells" / f"{key}.safetensors").exists()
    assert explorer._training.progress.value == explorer._training.progress.max == 2
    assert "not trained yet" not in scores(explorer)
    assert explorer._training.button.layout.display == "none"

    options = {"max_train": 20, "punctuation": "keep", "tags": {"step": 5}}
    wanted = results + sp.sweep(tiny_bert, treebank, layers=1, ranks=3, **options)
    assert explorer.results.table.equals(wanted.table)
    assert len(loaded.cells) == len(results.cells)
    assert not explorer.choose(layer=2, rank=4)._training.status.value


def test_training_beside_an_earlier_release_starts_a_curve_of_its_own(results, encoder, treebank):
    old = sp.Results(
        replace(cell, key=f"old-{cell.key}", record=cell.record | {"method_version": 1})
        for cell in results.cells
    )
    explorer = sp.explore(old, treebank=treebank, encoders=[encoder]).choose(layer=1, rank=2)
    assert "starts a new curve" in explorer._training.status.value
    explorer._training.button.click()
    [(run, layer, rank)] = explorer._selection.picks
    assert (run.name, layer, rank) == ("tiny-bert, method_version 2", 1, 2)
    assert set(run.cells) == {("distance", 1, 2, 0), ("depth", 1, 2, 0)}
    assert len(explorer.results.cells) == len(old.cells) + 2
    assert explorer._training.button.layout.display == "none"


def test_scores_without_probes_can_be_trained_again(results, encoder, treebank, tmp_path):
    results.save(tmp_path, table_only=True)
    explorer = sp.explore(tmp_path, treebank=treebank, encoders=[encoder]).choose(view="depths")
    assert "no depth probe" in sentence(explorer)
    explorer._training.button.click()
    assert "<svg" in sentence(explorer) and len(explorer.results.cells) == len(results.cells)


def test_two_models_side_by_side(results, encoder, treebank):
    decay = sp.BaselineEncoder("DECAY0", encoder)
    options = {"max_train": 20, "punctuation": "keep", "tags": {"step": 5}}
    explorer = sp.explore(results + sp.sweep(decay, treebank, ranks=4, **options))
    assert list(explorer._selection.levels) == ["LINEAR", f"{decay.name}, rank 4"]
    explorer.choose(layer=2, compare=decay.name)
    assert scores(explorer).count("<polyline") == 4 and scores(explorer).count("Layer × rank") == 2
    assert "tiny-bert, layer 2" in sentence(explorer)
    assert f"{decay.name}, layer 0" in sentence(explorer)
    assert scores(explorer.choose(compare=None)).count("<polyline") == 2


def test_loaded_results_say_what_they_lack(loaded, tiny_bert):
    explorer = sp.explore(loaded).choose(view="arcs")
    assert "alert" in sentence(explorer) and "encoders=" in sentence(explorer)
    assert "<svg" in scores(explorer.choose(layer=0))

    explorer = sp.explore(loaded, encoders=tiny_bert).choose(order="worst")
    assert "sample treebank, not from few" in sentence(explorer)
    explorer.choose(layer=1)._training.button.click()
    assert "treebank=" in explorer._training.status.value and explorer.results is loaded


def test_other_weights_and_other_sentences_are_refused(loaded, tiny_bert, treebank):
    cell, changed = loaded.cell("depth"), sp.load_encoder(tiny_bert)
    next(changed.transformer.module.parameters()).data += 1
    with pytest.raises(sp.InputError, match="differs in its weights"):
        find_encoder(cell, changed)
    assert find_encoder(cell, sp.load_encoder(tiny_bert, name="other")).name == "tiny-bert"
    assert find_treebank(cell, replace(treebank, dev=treebank.dev[1:])) is None
    assert len(find_treebank(cell, treebank).train) == 20


def test_a_name_stays_a_name(tiny_bert, treebank):
    fresh = sp.sweep(tiny_bert, treebank, layers=1, ranks=2, probes="depth")
    assert fresh.cell("depth").encoder == tiny_bert
    explorer = sp.explore(fresh).choose(text="It works.")
    assert "Depths of" in sentence(explorer) and explorer._first.layer.max == 3


def test_typed_text_has_no_gold_and_no_arcs_to_punctuation(encoder, treebank):
    found = sp.sweep(encoder, treebank, layers=1, ranks=2, probes="distance", punctuation="ptb")
    page = sentence(sp.explore(found).choose(text="Otters don't swim, alas. Do they?"))
    assert page.count('data-kind="predicted"') == page.count("data-kind") == 4
    assert "The first of your 2 sentences" in page


def test_a_failure_replaces_the_picture(results, monkeypatch):
    explorer = sp.explore(results).choose(layer=0)
    assert "300 words" in sentence(explorer.choose(text="word " * 301))
    assert "<svg" not in sentence(explorer)
    assert "<svg" in sentence(explorer.choose(text="It works."))
    with monkeypatch.context() as patch:
        patch.setattr(scores_panel, "run_scores", lambda *_, **__: 1 / 0)
        explorer._first.layer.value = 2
    for pane in (scores(explorer), sentence(explorer)):
        assert "ZeroDivisionError" in pane and "<svg" not in pane
    assert "<svg" in scores(explorer.choose(layer=0))


def test_bad_choices_are_refused(results):
    explorer = sp.explore(results)
    for choice, culprit in [({"layer": 9}, 9), ({"model": "x"}, "x"), ({"hue": "red"}, "hue")]:
        with pytest.raises(sp.InputError, match=f"must be one of .*; got {culprit!r}"):
            explorer.choose(**choice)
    with pytest.raises(sp.InputError, match="rank must be at most 32; got 33"):
        explorer.choose(rank=33)


def test_words_and_names_appear_as_typed(treebank):
    name, odd = " ".join(AWKWARD), sp.Sentence(AWKWARD, [0, 1, 1, 3])
    corpus = replace(treebank, dev=sp.Corpus([odd]) + treebank.dev, name=name)
    random = np.random.default_rng(0)
    vectors = [random.normal(size=(len(s), 8)) for c in corpus.splits.values() for s in c]
    explorer = sp.explore(sp.sweep(sp.from_vectors(vectors, corpus, name=name), corpus, ranks=2))
    assert html.escape(name) in scores(explorer) and "<script>" not in scores(explorer)
    for view in ("arcs", "distances", "depths"):
        page = sentence(explorer.choose(view=view))
        assert all(f">{html.escape(word)}</text>" in page for word in AWKWARD)
        assert "<script>" not in page
    with rc_context({"svg.fonttype": "none"}):  # Mathematics would be set in pieces.
        drawing = render(explorer.figure("scores"), "svg").decode()
    assert drawing.count(f">{html.escape(name)}") == 3  # The title, the heat map and the legend
    assert html.escape(name) in (still := explorer._repr_mimebundle_()["text/html"])
    assert "<script>" not in still


def test_every_view_saves(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saving = sp.explore(results).choose(text="Otters swim.")._saving
    for view in (views := ["layers", "ranks", "grid", "arcs", "distances", "depths"]):
        saving.view.value = view
        saving.button.click()
        assert Path(f"{view}.pdf").read_bytes().startswith(b"%PDF")
    saving.file.value = "figure.docx"
    saving.button.click()
    assert "alert" in saving.status.value and len(list(tmp_path.iterdir())) == len(views)


def test_saving_writes_what_is_on_screen(loaded, encoder, treebank, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    explorer = sp.explore(loaded, treebank=treebank, encoders=[encoder])
    explorer._saving.file.value = "mine.svg"
    explorer._saving.button.click()
    assert [path.name for path in tmp_path.iterdir()] == ["mine.svg"]
    explorer.choose(layer=0, view="depths", text="Otters swim.", by="depth")._saving.button.click()
    saved = {path.stem: path.read_text("utf-8") for path in tmp_path.glob("mine-*.svg")}
    assert set(saved) == {"mine-scores", "mine-depths", "mine-breakdown"}
    assert "Otters" in saved["mine-depths"] and all("layer 0" in text for text in saved.values())


def test_the_still_picture_is_an_output_of_its_own(results, monkeypatch):
    outputs = []
    monkeypatch.setattr(widgets, "display", lambda output, raw: outputs.append(output))
    monkeypatch.setattr(widgets, "get_ipython", lambda: SimpleNamespace(kernel=True))
    sp.explore(results)._ipython_display_()
    live, still = outputs
    assert WIDGET_VIEW in live and WIDGET_VIEW not in still
    assert still["image/png"] in still["text/html"]
    assert base64.b64decode(still["image/png"]).startswith(b"\x89PNG")


def test_saved_results_offer_all_layers_before_the_model_is_loaded(loaded):
    assert loaded.table["layer"].max() == 2
    assert "layer 3" in repr(sp.explore(loaded).choose(layer=3))


def test_the_best_layer_is_chosen_on_dev_by_the_metric_on_screen(results):
    def scored(cell):
        own = cell.labels.get("layer") == 2
        values = {"dev": {"uuas": 0.2 + own / 2, "dspr": 0.7 - own / 2}}
        values["test"] = {metric: 1 - value for metric, value in values["dev"].items()}
        return replace(cell, values=values)

    explorer = sp.explore(sp.Results(map(scored, results.select(probe="distance").cells)))
    for metric, layer, meaning in [("uuas", 2, "attachment score"), ("dspr", 0, "Spearman")]:
        explorer.choose(metric=metric, split="test", layer=1)
        assert explorer._selection.chart("layer").curves[0].best == layer
        assert scores(explorer).count('class="syntaxprobe-best"') == 1
        assert meaning in scores(explorer)


@pytest.mark.parametrize("control", ["random", "lexical"])
def test_a_control_is_not_averaged_into_the_model(results, control):
    def as_control(cell):
        values = {split: dict.fromkeys(own, 0.0) for split, own in cell.values.items()}
        labels = cell.labels | {"control": control}
        return replace(cell, key=f"{control}-{cell.key}", labels=labels, values=values)

    controls = sp.Results(as_control(cell) for cell in results.cells if cell.probe)
    selection = sp.explore(results + controls)._selection
    run, wanted = selection.picks[0].run, results.cell("distance", layer=2).values["dev"]["uuas"]
    assert selection.scores(run)[2, 4].mean == pytest.approx(100 * wanted) and wanted > 0
    assert selection.scores(run, control)[2, 4].mean == 0


@pytest.fixture
def with_hub_model(results, encoder, monkeypatch):
    """Results with a second model that is not on this machine, and the models that get loaded."""
    asked, about = [], {"name": "google-bert/bert-large-cased", "weights": "w", "revision": "r"}
    monkeypatch.setattr(costs, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(
        exploration, "find_encoder", lambda cell, _: asked.append(cell.labels["model"]) or encoder
    )
    monkeypatch.setattr(readings, "find_encoder", lambda *_: encoder)
    remote = sp.Results(
        replace(
            cell,
            key=f"remote-{cell.key}",
            labels=cell.labels | {"model": about["name"]},
            record=cell.record | {"encoder": about},
            encoder=None,
        )
        for cell in results.cells
        if cell.probe
    )
    return results + remote, asked


@pytest.mark.parametrize("panel", ["sentence", "breakdown"])
def test_no_download_starts_unannounced(with_hub_model, panel):
    (results, asked), large = with_hub_model, "google-bert/bert-large-cased"
    explorer = sp.explore(results).choose(view="arcs", by="depth")
    assert "<svg" in sentence(explorer) and "<svg" in explorer._breakdown.pane.value
    explorer._second.model.value = large
    layer, explorer._second.layer.value = explorer._second.layer.value, 1
    assert f"It downloads {large} (1.3 GB)." in explorer._training.status.value
    explorer._second.layer.value = layer
    for note in (sentence(explorer), explorer._breakdown._note.value):
        assert f"This downloads {large} (1.3 GB)." in note
    assert asked == ["tiny-bert"]
    if panel == "sentence":
        explorer._sentences.opener.click()
    else:
        explorer._breakdown.by.value = "depth"
    pane = sentence(explorer) if panel == "sentence" else explorer._breakdown.pane.value
    assert asked == ["tiny-bert", large] and f"{large}, layer {layer}" in pane


def test_suggested_sentences_show_their_point():
    cells = json.loads((ROOT / "nbs/explore/layers.ipynb").read_text("utf-8"))["cells"]
    prose = " ".join("".join(line for cell in cells for line in cell["source"]).split())
    dogs, author = re.findall(r"(?<!\*)\*([A-Z][^*]+\.)\*", prose)
    explorer = sp.explore()
    for text, edge, layer, is_found in [
        (dogs, "dogs – bark", 7, True),
        (dogs, "dogs – bark", 0, False),
        (author, "author – writes", 7, True),
    ]:
        page = sentence(explorer.choose(layer=layer, text=text))
        assert "<svg" in page and (f"<title>{edge}:" in page) == is_found


def test_results_without_intervals_still_draw(results):
    page = scores(sp.explore(sp.Results(replace(cell, margins={}) for cell in results.cells)))
    assert "<polyline" in page and "nan" not in page and "95% intervals" not in page


def test_a_transferred_probe_cannot_be_trained_alone():
    results = sp.transfer(ENCODERS["alpha"], treebanks().values(), layers=1, ranks=2)
    explorer = sp.explore(results).choose(layer=0)
    assert "come from `transfer`" in explorer._training.status.value
    assert explorer._training.button.layout.display == "none"
    with pytest.raises(sp.InputError, match="come from `transfer`"):
        explorer._exploration.train(*explorer._exploration.missing(explorer._selection.picks))


@pytest.mark.parametrize("name", ["layers", "ranks", "paper"])
def test_stored_notebooks_show_a_picture_and_no_dead_widget(name):
    text = (ROOT / "nbs/explore" / f"{name}.ipynb").read_text("utf-8")
    outputs = [o for cell in json.loads(text)["cells"] for o in cell.get("outputs", [])]
    assert any({"image/png", "text/html"} <= set(o.get("data", {})) for o in outputs)
    assert "vnd.jupyter.widget" not in text
