"""Erasure and interchange say yes to a subspace that is used, and no to one that is only there."""

import re

import pandas as pd
import pytest
from transformers import AutoModelForMaskedLM

import syntaxprobe as sp
from syntaxprobe.audits.verdicts import pairs_for, shown_and_used
from syntaxprobe.corpora.sentences import tree_distances
from testkit import planted_model as planted
from testkit.tiny_models import tiny_model

pytestmark = pytest.mark.slow
CONTROLS = ["equal rank", "equal variance", "word order"]


@pytest.fixture(scope="module")
def model():
    return planted.planted_model()


@pytest.fixture(scope="module")
def probes(model):
    options = {"layers": 0, "ranks": planted.RANK, "probes": "distance"}
    return {n: sp.sweep(model, planted.planted_treebank(n), **options) for n in planted.PARENTS}


@pytest.fixture(scope="module")
def erased(model, probes):
    pairs = list(planted.planted_pairs())
    return {
        n: sp.erase(model, planted.planted_treebank(n), probes=probes[n], pairs=pairs, draws=2)
        for n in probes
    }


def means(results, metric):
    return results.table.query("metric == @metric").groupby("control")["value"].mean()


def test_both_trees_are_decodable_until_they_are_erased(probes, erased):
    for name in probes:
        assert probes[name].cell("distance").values["test"]["uuas"] == 1
        found = means(erased[name], "uuas")
        assert found["unedited"] == 1 and found["none"] < found["word order"]


def test_the_used_subspace_is_found(erased):
    rises, accuracies = (means(erased["used"], metric) for metric in ("loss_rise", "accuracy"))
    assert rises["unedited"] == 0 and rises["none"] > 2
    assert accuracies["unedited"] == 1 and accuracies["none"] < 0.75
    for control in CONTROLS:
        [test] = sp.compare(erased["used"], control, metric="loss_rise").itertuples()
        assert test.low > 0 and test.b == pytest.approx(rises[control])


def test_the_idle_subspace_is_cleared(erased):
    rises, accuracies = (means(erased["idle"], metric) for metric in ("loss_rise", "accuracy"))
    assert abs(rises["none"]) < 0.05 < rises["equal variance"] and accuracies["none"] == 1
    removed = means(erased["idle"], "variance_removed")
    assert removed["equal variance"] == pytest.approx(removed["none"], rel=0.1)


def test_the_unedited_scores_are_those_of_surprisal_and_judge(model, erased):
    bits = sp.surprisal(model, planted.planted_treebank("used").test)["surprisal"]
    assert means(erased["used"], "loss")["unedited"] == pytest.approx(bits.mean())
    judged = sp.judge(model, list(planted.planted_pairs())).sentence_scores("minimal pairs")
    unedited = erased["used"].sentence_scores("pairs without distance", control="unedited")
    assert unedited["bad_bits"].tolist() == pytest.approx(judged["bad_bits"].tolist())


@pytest.mark.parametrize("tree", planted.PARENTS)
def test_leace_tells_the_two_apart_too(model, tree):
    results = sp.erase(model, planted.planted_treebank(tree), probes="upos", layers=0, draws=1)
    found = means(results, "accuracy")
    assert found["unedited"] == 1 and found["none"] < 0.3 and set(results.table["rank"]) == {5}
    rise = means(results, "loss_rise")["none"]
    assert rise > 2 if tree == "used" else abs(rise) < 0.1


def test_an_interchange_follows_only_the_used_subspace(model, probes):
    prompts = list(planted.planted_prompts())
    used, idle = (sp.interchange(model, prompts, probes=own) for own in probes.values())
    found = means(used, "interchange_accuracy")
    assert (found["none"], found["whole vector"], found["unedited"]) == (1, 1, 0)
    assert found["equal rank"] < 0.3 and means(idle, "interchange_accuracy")["none"] == 0
    # The score of a next word falls by 4 for each edge between its echo and the right one.
    nodes = tree_distances(planted.planted_treebank("used").test)[0]
    assert means(used, "log_odds")["whole vector"] == pytest.approx(8 * nodes.sum() / 30, rel=1e-4)
    table = pd.DataFrame(prompts, columns=["base", "source", "base_next", "source_next"])
    assert sp.interchange(model, table.iloc[:, ::-1], probes=probes["used"]).table.equals(
        used.table
    )


def test_syntaxgyms_agreement_items_become_prompts(shared):
    from syntaxprobe.experiments.interchange import agreement_prompts

    prompts = list(
        agreement_prompts(sp.load_pairs("syntaxgym", data=shared / "data" / "syntaxgym"))
    )
    assert len(prompts) == 2 * 57
    base, source = (f"The {subject} next to the senators" for subject in ("author", "authors"))
    assert (base, source, "is", "are") in prompts and (source, base, "are", "is") in prompts
    for own in prompts:
        words = zip(own.base.split(), own.source.split(), strict=True)
        assert [n for n, (a, b) in enumerate(words) if a != b] in ([1], [2])  # The taxi driver
        assert own.base_next != own.source_next


def test_results_of_edits_do_all_that_results_do(model, probes, erased, tmp_path):
    swapped = sp.interchange(model, list(planted.planted_prompts()), probes=probes["used"])
    results = probes["used"] + erased["used"] + swapped
    results.save(tmp_path / "run")
    assert sp.load_results(tmp_path / "run").table.equals(results.table)
    assert (
        "loss without distance on used" in repr(results) and "equal rank" in results._repr_html_()
    )
    assert "equal variance" in erased["used"].to_latex()
    assert "we erased the subspace of a distance probe of rank 5" in results.methods()
    figure = sp.plot_layers(results, "loss_rise")
    assert "used (test)" in figure.get_suptitle()
    assert {"planted, word order", "planted"} <= {line.get_label() for line in figure.axes[0].lines}
    sp.write_report(results, tmp_path / "report.html")
    assert "Rise in loss" in (tmp_path / "report.html").read_text("utf-8")
    assert "layer 0, rank 5" in repr(sp.explore(results))
    for use in (sp.explore, sp.breakdown, sp.Results.predictions):
        with pytest.raises(sp.InputError):
            use(erased["used"])


def test_a_masked_model_is_erased_at_each_layer_and_none_is_chosen_on_test(sample):
    model, few = tiny_model("bert", auto_class=AutoModelForMaskedLM), sample.subsample(8, 3)
    results = sp.erase(model, few, layers=[1, 3], ranks=2, draws=1)
    assert set(results.best()["layer"]) == {1, 3}
    assert len(sp.compare(results, "equal rank", by="layer", metric="loss_rise")) == 2
    with pytest.raises(sp.InputError, match="no best layer"):
        sp.compare(results, "equal rank")
    with pytest.raises(sp.InputError, match="needs a causal model"):
        sp.interchange(model, [("A", "B", "c", "d")], probes=results)


def test_probes_that_do_not_fit_are_refused(model, probes, sample):
    treebank, other = (
        planted.planted_treebank("used"),
        tiny_model("bert", auto_class=AutoModelForMaskedLM),
    )
    full = sp.sweep(model, treebank, layers=0, ranks="full", probes="depth")
    for given, options, cause in [
        (other, {"probes": probes["used"]}, "differs in its weights"),
        (model, {"probes": probes["used"], "layers": 1}, "no layer 1"),
        (model, {"probes": probes["used"] + probes["idle"]}, "several runs"),
        (model, {"probes": full}, "full rank"),
        (tiny_model("bert"), {}, "no language-model head"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            sp.erase(given, treebank, **options)


def test_the_explorer_shows_a_typed_sentences_surprisal_under_erasure(model, probes):
    words = planted.planted_treebank("used").test[0].words
    total = sp.surprisal(model, [words])["surprisal"].sum()
    for name, results in probes.items():
        explorer = sp.explore(results)
        panel = explorer._sentences.surprisals
        assert not panel.pane.value
        explorer.choose(text=" ".join(words))
        plain, erased, _ = map(float, re.findall(r"([\d.]+) bits in all", panel.pane.value))
        assert plain == pytest.approx(total, abs=0.05)
        assert erased > plain + 5 if name == "used" else abs(erased - plain) < 0.5
        panel.is_on.value = False
        assert not panel.pane.value


def test_the_audits_verdicts_say_yes_no_and_why_not(model):
    used, idle = map(planted.planted_treebank, planted.PARENTS)
    pairs = sp.load_pairs(planted.planted_pairs())
    verdicts, results = shown_and_used(model, used, 0, pairs, None, "cpu", None)
    assert [own.answer for own in verdicts] == ["yes", "yes"]
    assert "all 60 in pairs" in verdicts[0].text
    assert verdicts[1].value == pytest.approx(means(results, "loss_rise")["none"])
    assert verdicts[1].control_value == pytest.approx(means(results, "loss_rise")[CONTROLS].max())
    verdicts, _ = shown_and_used(model, idle, 0, pairs_for(idle), None, "cpu", None)
    assert [own.answer for own in verdicts] == ["cannot tell", "no"]
    assert "`pairs=`" in verdicts[0].text
