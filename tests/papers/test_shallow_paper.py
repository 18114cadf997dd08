"""The shipped run of Swayamdipta et al.'s experiments. `make test-paper` runs the pipeline."""

import statistics

import pytest

import syntaxprobe as sp
from syntaxprobe.core.files import stamp, write_file
from syntaxprobe.papers import reproduction
from syntaxprobe.papers.shallow import steps
from syntaxprobe.papers.shallow.inputs import Inputs
from syntaxprobe.papers.shallow.steps import ELMO, MSYNC, downstream_jobs
from syntaxprobe.papers.shallow.strong_chunkers import plan_chunkers
from syntaxprobe.papers.shallow.tables import finding
from testkit.paths import STORED

METRICS = {"ner": "f1", "fine-ner": "f1", "parsing": "f1", "sentiment": "accuracy"}


@pytest.fixture(scope="module")
def paper():
    return sp.load_reproduction("shallow-syntax")


def scores(results, task, model, split, metric):
    cells = (c for c in results.cells if (c.labels["probe"], c.labels["model"]) == (task, model))
    return [cell.values[split][metric] for cell in cells]


def test_every_task_model_has_three_seeds_and_beats_the_trivial_baseline(paper):
    trivial = {c.labels["probe"]: c.values for c in paper.downstream.cells if c.is_baseline}
    for task, encoder, has_chunks, _ in downstream_jobs((1, 1)):
        model = (encoder or "no encoder") + " + chunks" * has_chunks
        for split in ("dev", "test"):
            found = scores(paper.downstream, task, model, split, METRICS[task])
            assert len(found) == 3 and min(found) > trivial[task][split][METRICS[task]]


def test_the_tables_hold_the_runs_means_and_deviations(paper):
    for table, row, column, run in [
        (2, "mSynC", ("Parsing", "ours, ptb-sample"), ("parsing", MSYNC, "test", "f1")),
        (
            4,
            "ELMo-transformer",
            ("Fine-grained NER", "ours, crossner"),
            ("fine-ner", ELMO, "dev", "f1"),
        ),
    ]:
        found = [100 * score for score in scores(paper.downstream, *run)]
        wanted = f"{statistics.mean(found):.1f} ± {statistics.stdev(found):.2f}"
        assert paper.table(table).loc[row, column] == wanted


def test_each_probe_is_reported_at_its_best_layer_on_dev_and_beats_the_majority(paper):
    table = paper.table(3)["ours"]
    assert len(table) == 10
    for model in ("ELMo-transformer", "mSynC"):
        for majority, text in zip(table["Majority"], table[model]):
            assert float(text.split()[0]) > (0 if majority == "n/a" else float(majority))
    dev, test = (scores(paper.probes, "ccg", ELMO, split, "accuracy") for split in ("dev", "test"))
    best = dev.index(max(dev))
    assert (
        table.loc["CCG supertags", "ELMo-transformer"] == f"{100 * test[best]:.1f} (layer {best})"
    )


@pytest.mark.slow
def test_no_test_sentence_was_a_converted_tree(paper, shared):
    """Counted again from the corpora, for those whose text is the same newspaper's."""
    overlap, data = paper.facts["overlap"], shared / "data"
    assert len(overlap) == 13 and not any(counts["converted"] for counts in overlap.values())
    trees, conll = (sp.load_corpus(name, data=data) for name in ("ptb-sample", "conll2000"))
    held_out = {tuple(s.words) for c in (trees, conll) for s in [*c.dev, *c.test]}
    kept = [tree for tree in trees.train if tuple(tree.words) not in held_out]
    converted = paper.facts["chunker"]["data"]["converted"]
    assert converted["sentences"] == len(kept) < len(trees.train)
    assert converted["words"] == sum(map(len, kept))


def test_an_unfinished_run_says_so(tmp_path):
    (tmp_path / "started.json").write_text('{"preset": "small"}')
    with pytest.raises(sp.InputError, match="has not finished"):
        sp.load_reproduction(tmp_path)


def test_an_index_without_its_facts_is_damaged(tmp_path):
    write_file(tmp_path / "shallow-syntax.json", stamp("shallow-syntax", 1, {"preset": "small"}))
    with pytest.raises(sp.InputError, match=r"shallow-syntax\.json is damaged"):
        sp.load_reproduction(tmp_path)


def test_a_number_that_the_paper_lacks_is_refused(paper):
    with pytest.raises(sp.InputError, match="has Table 2, 3, 4, 5 and 'structural'; got 1"):
        paper.table(1)
    with pytest.raises(sp.InputError, match="has Figure 1, 2, 'structural' and 'chunking'; got 3"):
        paper.figure(3)


@pytest.mark.slow
def test_a_run_is_published_with_its_tables_and_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(reproduction, "save_figure", lambda _, path: path.touch())
    run = sp.load_reproduction("shallow-syntax")
    reproduction.publish(run, tmp_path, plan=[{}], differences=run.differences())
    tables = {f"table-{name}" for name in (2, 3, 4, 5, "structural")}
    figures = {f"figure-{name}" for name in (1, 2, "structural", "chunking")}
    assert {file.stem for file in tmp_path.glob("*.csv")} == tables | {"differences"}
    assert {file.stem for file in tmp_path.glob("*.pdf")} == figures
    assert sp.load_reproduction(tmp_path).facts == run.facts


def test_a_stored_run_opens():
    run = sp.load_reproduction(STORED / "shallow-syntax-1")
    assert run.statement.startswith("Preset tiny")
    assert run.table(4).loc["mSynC, end-to-end"].tolist() == ["3.6 ± 1.76", "86.89 ± 0.04"]
    assert len(run.differences()) == 32 and run.facts["overlap"]["sst"]["test"] == 100


def test_the_notebook_names_the_differences_that_exceed_the_noise(paper):
    """Its prose is about the shipped run, so another run needs other prose."""
    verdicts = paper.differences()["exceeds the noise"]
    assert [row[:2] for row in verdicts[verdicts == "yes"].index] == [
        ("Table 3", "ewt-pos (Accuracy)"),
        ("Table 3", "chunking (F1)"),
        ("Chunk probe", "chunking (F1)"),
    ]


@pytest.mark.parametrize(
    ("difference", "high", "p_holm", "wanted"),
    [
        (0.004, 0.007, 0.01, "gain"),
        (-0.02, -0.01, 0.01, "loss"),
        (0.002, 0.009, 0.9, "no gain of a point"),
        (0.002, 0.011, 0.9, "cannot tell"),
        (0.02, 0.035, 0.2, "gain, if taken alone"),
    ],
)
def test_no_gain_and_cannot_tell_are_different_findings(difference, high, p_holm, wanted):
    row = {"difference": difference, "low": 2 * difference - high, "high": high, "p_holm": p_holm}
    assert finding(row) == wanted


@pytest.mark.slow
def test_the_strong_runs_chunkers_see_no_test_sentence_and_no_fold_of_their_own(shared):
    names = ("conll2000", "ptb-sample")
    conll, trees = (sp.load_corpus(name, data=shared / "data") for name in names)
    folds, lessons = plan_chunkers(conll, trees, [trees], [conll, trees])
    test, train = ({tuple(s.words) for s in part} for part in (trees.test, trees.train))
    assert test & {tuple(s.words) for s in conll.train}  # Else there would be nothing to keep out.
    seen = {
        name: {tuple(s.words) for corpus in own if corpus for s in corpus.train}
        for name, own in lessons.items()
    }
    assert not any(own & test for own in seen.values()) and not seen["msync"] & train
    assert folds[0] | folds[1] == seen["main"] & train and not folds[0] & folds[1]
    assert [seen["main"] - seen[f"fold-{n}"] for n in (0, 1)] == folds


@pytest.mark.slow
def test_the_small_runs_chunker_is_given_no_test_sentence(shared, tmp_path, monkeypatch):
    def stop(folder, conll, **options):
        raise StopIteration(conll.train)

    monkeypatch.setattr(steps, "train_chunker", stop)
    inputs = Inputs("small", shared / "data")
    with pytest.raises(StopIteration) as stopped:
        steps.prepare_chunker(inputs, tmp_path, "cpu")
    published, given = (
        {tuple(s.words) for s in train}
        for train in (inputs.probe_corpora["chunking"].train, stopped.value.value)
    )
    test = [tuple(tree.words) for tree in inputs.tasks["parsing"].test]
    assert sum(words in published for words in test) == 8
    assert given.isdisjoint(test) and len(given) > 0.99 * len(published)
