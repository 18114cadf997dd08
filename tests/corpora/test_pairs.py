"""Minimal pairs as people have them, and SyntaxGym's formulas."""

import gzip
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import syntaxprobe as sp
from syntaxprobe.corpora.datasets.pair_sets import PAIR_SETS
from syntaxprobe.corpora.formats.archives import read_files
from syntaxprobe.corpora.formulas import evaluate, parse_formula

PAIRS = [
    ('"Yes," he says; they swim.', '"Yes," he say; they swim.', "quoted"),
    ("#1 is null | NA.", "#1 are null | NA.", "signs"),
    ("Les élèves nagent, là.", "Les élèves nage, là.", "accents"),
]
FRAME = pd.DataFrame(PAIRS, columns=["good", "bad", "paradigm"])
FILES = {
    "plain.csv": FRAME.to_csv(index=False).encode(),
    "index.csv": FRAME.iloc[:, ::-1].to_csv().encode(),
    "excel.csv": ("sep=;\r\n" + FRAME.to_csv(index=False, sep=";", lineterminator="\r\n")).encode(
        "utf-8-sig"
    ),
    "title.csv": (
        "My pairs,,\n\n" + FRAME.rename(columns=str.title).to_csv(index=False) + ",,\n"
    ).encode(),
    "unicode.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "typed.tsv": "\n".join(
        map("\t".join, [["sentence_good", "sentence_bad", "UID"], *PAIRS])
    ).encode(),
    "lines.jsonl.gz": gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "list.json": FRAME.to_json(orient="records", indent=1).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_saving_of_a_table_gives_the_same_pairs(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    assert [pair[:3] for pair in sp.load_pairs(tmp_path / name)] == PAIRS


@pytest.mark.parametrize(
    "given", [PAIRS, iter(PAIRS), FRAME, FRAME.to_dict("records"), FRAME.to_dict("list")]
)
def test_pairs_in_memory(given):
    assert [pair[:3] for pair in sp.load_pairs(given)] == PAIRS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("good,other\na,b\n", "no column `bad`"),
        ("It swims.,It swim.\n", "no column `good`"),
        ("good,bad\na,b\nc,\n", "line 3: the bad sentence is empty"),
        ("good,bad\nYes, it is,Yes, it are\n", "line 2: more cells than headings"),
        ("good,correct,bad\na,b,c\n", "rename one"),
        ('{"good": "a", "bad": "b"}\n{"good": "a"}\n', "line 2: the bad sentence is empty"),
        ("good,bad\n", "no pair"),
        ("", "no pair"),
        ("True\ta\nTrue\tb\n", "line 1: expected a True sentence"),
        ("good,bad,paradigm\na,b,all\n", 'called "all"'),
    ],
)
def test_bad_files_are_refused(content, cause, tmp_path):
    (tmp_path / "mine.csv").write_text(content)
    with pytest.raises(sp.InputError, match=cause):
        sp.load_pairs(tmp_path / "mine.csv")


@pytest.mark.parametrize("given", [[], ["good", "bad"], [("a", " ")], [("a", None)], 7, "blimps"])
def test_bad_lists_are_refused(given):
    with pytest.raises(sp.InputError):
        sp.load_pairs(given)


@pytest.mark.slow
def test_the_named_sets_have_their_published_sizes(shared):
    found = {name: sp.load_pairs(name, data=shared / "data") for name in PAIR_SETS}
    assert list(map(len, found.values())) == [67_000, 799, 770, 49_360, 47_820]
    phenomena = Counter(pair.phenomenon for pair in found["blimp"])
    assert len(phenomena) == 12 and phenomena["argument_structure"] == 9000
    assert sum(pair.good == pair.bad for pair in found["blimp"]) == 7
    assert len({item.phenomenon for item in found["syntaxgym"]} - {""}) == 6
    assert Counter(pair.phenomenon for pair in found["multiblimp:eng"]) == {
        "SV-P": 453,
        "SV-#": 317,
    }
    assert set(Counter(pair.paradigm for pair in found["clams:de"].sample(700)).values()) == {100}


@pytest.mark.slow
def test_a_download_is_checked(shared, server, cache, monkeypatch):
    monkeypatch.setenv("SYNTAXPROBE_DATA_URL", server.url)
    folder = shared / "data" / "syntaxgym"
    files = read_files(folder / "test_suites.tar.gz", lambda _: True, everywhere=True)
    for address in PAIR_SETS["syntaxgym"].downloads:
        (served := server.folder / address).parent.mkdir(parents=True, exist_ok=True)
        served.write_bytes(files[address.split("/", 3)[3]])
    served.write_bytes((whole := served.read_bytes()) + b" ")
    with pytest.raises(sp.InputError, match="checksum"):
        sp.load_pairs("syntaxgym")
    served.write_bytes(whole)
    assert list(sp.load_pairs("syntaxgym")) == list(sp.load_pairs("syntaxgym", data=folder))


def test_a_suite_whose_formula_needs_a_missing_region_is_refused(tmp_path):
    conditions = [{"condition_name": "a", "regions": [{"region_number": 1, "content": "It"}]}]
    suite = {"meta": {"name": "mine"}, "items": [{"conditions": conditions}]}
    (file := tmp_path / "mine.json").write_text(
        json.dumps(suite | {"predictions": [{"formula": "(2;%a%) > 1"}]})
    )
    with pytest.raises(sp.InputError, match="item 1 lacks"):
        sp.load_pairs(file)


sums = st.recursive(
    st.integers(0, 9).map(lambda n: (f"({n};%a-b%)", str(n))),
    lambda inner: st.tuples(inner, st.sampled_from("+-"), inner).map(
        lambda x: (f"{x[0][0]} {x[1]} [{x[2][0]}]", f"{x[0][1]} {x[1]} ({x[2][1]})")
    ),
    max_leaves=4,
)
tests = st.tuples(sums, st.sampled_from("<>="), sums)


@given(tests, st.lists(st.tuples(st.sampled_from("&|"), tests), max_size=3))
def test_formulas_mean_what_python_would_with_brackets_from_the_left(first, others):
    def both(test):
        return (f"{test[0][n]} {test[1] * (1 + n * (test[1] == '='))} {test[2][n]}" for n in (0, 1))

    ours, theirs = both(first)
    for sign, test in others:
        formula, python = both(test)
        ours, theirs = f"{ours} {sign} {formula}", f"({theirs}) {sign} ({python})"
    assert evaluate(parse_formula(ours), lambda region: np.array(region.number)) == eval(theirs)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd() > 1",
        "(1;%a%)",
        "1 < 2 < 3",
        "[1 < 2",
        "1 < 2]",
        "1 & 2",
        "",
        "[" * 999,
    ],
)
def test_anything_else_is_no_formula(text):
    with pytest.raises(sp.InputError, match="cannot read the formula"):
        parse_formula(text)
