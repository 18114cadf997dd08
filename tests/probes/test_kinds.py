"""A new probe needs only its class and its row of `KINDS`."""

import numpy as np
import pytest
from matplotlib.text import Text

import syntaxprobe as sp
from syntaxprobe.encoders.vectors import as_vectors
from syntaxprobe.probes import kinds
from syntaxprobe.probes.base import Probe
from syntaxprobe.probes.targets import StoredTargets, score_structure
from testkit.planted import plant_trees


class SlopeProbe(Probe):
    kind, metrics = "slope", ("root_accuracy", "nspr")

    def fit(self, vectors, sentences, dev=None):
        given, depths = as_vectors(vectors, sentences), list(StoredTargets("depth", sentences))
        self.matrix_ = np.linalg.lstsq(np.vstack(given), np.hstack(depths), rcond=None)[0][None]
        self.source_, self.history_ = given.source, []
        return self

    def predict(self, vectors):
        return [words @ self.matrix_[0] for words in self._readable(vectors)]

    def score_sentences(self, vectors, sentences, punctuation="upos"):
        found, gold = self.predict(vectors), StoredTargets("depth", sentences)
        return score_structure(lambda part: [found[i] for i in part], gold, sentences, punctuation)


@pytest.fixture(autouse=True)
def with_row(monkeypatch):
    row = kinds.Kind("Slope probe", SlopeProbe, linear=sp.LinearBaseline("depth").score_sentences)
    monkeypatch.setitem(kinds.KINDS, "slope", row)
    # These two are made from `KINDS` on import.
    monkeypatch.setitem(kinds.PROBE_NAMES, "slope", row.title)
    monkeypatch.setitem(kinds.CLASSES, "slope", SlopeProbe)


@pytest.mark.slow
def test_a_new_probe_is_swept_saved_and_plotted(treebank, tmp_path):
    vectors = {split: plant_trees(part, 0) for split, part in treebank.splits.items()}
    results = sp.sweep(sp.from_vectors(vectors, treebank, name="toy"), treebank, probes="slope")
    results.save(tmp_path / "results")
    loaded = sp.load_results(tmp_path / "results")
    assert set(loaded.table.model) == {"toy", "LINEAR"} and "Root" in str(loaded)
    assert set(loaded.table.metric) == {"root_accuracy", "nspr"}

    loaded.probe("slope").save(tmp_path / "probe")
    probe = sp.load_probe(tmp_path / "probe", "slope")
    scores = loaded.table.query("split == 'test' and model == 'toy'").set_index("metric").value
    assert type(probe) is SlopeProbe
    assert probe.evaluate(vectors["test"], treebank.test) == pytest.approx(scores.to_dict())
    figure = sp.plot_layers(loaded)
    assert len(figure.axes) == 2
    assert any("Slope probe" in text.get_text() for text in figure.findobj(Text))
