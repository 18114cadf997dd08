"""`help()` is enough to call a public name, its types are real, and its examples run."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pytest
from docstring_parser import DocstringStyle, parse

import syntaxprobe as sp
from scripts.pages import Pages
from testkit.paths import ROOT

PACKAGE = Path(sp.__file__).parent


def documented():
    """All that the API's pages list, and the public methods of the classes among it."""
    pages = Pages(ROOT / "nbs")
    for name in pages.api_page_of:
        module = pages.find(name).page.removesuffix(".ipynb").replace("/", ".")
        yield name, (found := getattr(import_module(f"syntaxprobe.{module}"), name))
        for key, member in inspect.getmembers(found) if inspect.isclass(found) else ():
            function = getattr(member, "fget", member)
            is_ours = (getattr(function, "__module__", None) or "").startswith("syntaxprobe")
            if is_ours and inspect.isroutine(function) and not key.startswith("_"):
                yield f"{name}.{key}", member


def faults(found):
    """What a caller would miss."""
    if not (text := inspect.getdoc(found)):
        return ["no docstring"]
    function = getattr(found, "fget", found)
    if inspect.isclass(found) and (issubclass(found, Exception) or Protocol in found.__bases__):
        return []
    signature, parsed = inspect.signature(function), parse(text, DocstringStyle.NUMPYDOC)
    arguments = {name for name in signature.parameters if name != "self" and name[0] != "_"}
    described = {
        name.strip(" *"): part for part in parsed.params for name in part.arg_name.split(",")
    }
    missing = [f"{n} is not described" for n in sorted(arguments - set(described))]
    missing += [
        f"{name} is no argument"
        for name, part in described.items()
        if part.args[0] == "param" and name not in arguments and "**" not in str(signature)
    ]
    gives = inspect.isroutine(found) and signature.return_annotation not in (None, "None")
    if arguments and gives and not parsed.many_returns:
        missing.append("what it returns is not described")
    types = [signature.return_annotation, *(p.annotation for p in signature.parameters.values())]
    if any(re.fullmatch(r"(typing\.)?Any", str(annotation)) for annotation in types):
        missing.append("it takes or returns Any")
    return missing


def test_the_check_finds_each_fault():
    def weigh(thing: Any, unit: str) -> float:
        """Put it on the scale.

        Parameters
        ----------
        thing, scale : object
            What to weigh, and on what.
        """

    assert faults(weigh) == [
        "unit is not described",
        "scale is no argument",
        "what it returns is not described",
        "it takes or returns Any",
    ]


@pytest.mark.slow
def test_every_public_name_and_method_is_documented_and_typed():
    found = {name: faults(member) for name, member in documented()}
    assert {*sp.__all__, "Results.table", "DistanceProbe.fit"} <= set(found)
    assert {name: missing for name, missing in found.items() if missing} == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    "module",
    [
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        for path in sorted(PACKAGE.rglob("*.py"))
        if ">>> " in path.read_text("utf-8")
    ],
)
def test_examples_in_docstrings(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    finder = doctest.DocTestFinder()
    for example in finder.find(import_module(f"syntaxprobe.{module}"), globs={"sp": sp, "np": np}):
        runner.run(example)
    assert runner.tries and not runner.failures
