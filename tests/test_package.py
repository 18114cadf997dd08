"""The package as a whole: its names, its version, what it imports, and in which direction."""

import ast
import re
import subprocess
import sys
from configparser import ConfigParser
from functools import cache
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import syntaxprobe as sp
from testkit.paths import ROOT

PACKAGE = Path(sp.__file__).parent
FOLDERS = [
    *("core", "corpora", "metrics", "drawing", "training", "encoders", "probes"),
    *("tasks", "chunking", "msync", "behaviour", "results", "cluster", "experiments", "viz"),
    *("audits", "papers", "configs2019", "cli"),
]
SETTINGS = ConfigParser()
SETTINGS.read(ROOT / "settings.ini")


def test_public_names_load_and_editors_see_them():
    nodes = ast.walk(ast.parse((PACKAGE / "__init__.py").read_text("utf-8")))
    for_editors = {node.asname for node in nodes if isinstance(node, ast.alias)}
    assert for_editors - {None} == set(sp.__all__)
    assert all(getattr(sp, name).__doc__ for name in sp.__all__)


def test_versions_agree():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    assert SETTINGS["DEFAULT"]["version"] == citation["version"] == sp.__version__


# The direction of imports


def imported_names(source, folder):
    """The dotted name of all that a module in `folder` imports, wherever and however it does."""
    tree, names = ast.parse(source), set()
    taken = {node.value: node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
            # Without `as`, it is the whole package that gets a name.
            names |= {alias.name.split(".")[0] for alias in node.names if not alias.asname}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), f"syntaxprobe.{folder}")
            names |= {f"{module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Call) and re.search(
            r"\b(import_module|__import__)$", ast.unparse(node.func)
        ):
            given = getattr(node.args[0], "value", None)  # A name that is computed may be any.
            module = given if isinstance(given, str) else "syntaxprobe"
            module = resolve_name(module, f"syntaxprobe.{folder}")
            names.add(f"{module}.{taken[node]}" if node in taken else module)
    return names


def out_of_order(names, folder):
    """The public names reach every folder, so only the command line may use them."""
    allowed = {"__version__", *FOLDERS[: FOLDERS.index(folder) + 1]}
    ours = [name for name in names if name.split(".")[0] == "syntaxprobe" and folder != "cli"]
    return [name for name in ours if not allowed & set(name.split(".")[1:2])]


@cache
def package_imports():
    """For each module below the package's own, its folder and what it imports."""
    folders = {path: path.relative_to(PACKAGE).parent.parts for path in PACKAGE.glob("*/**/*.py")}
    return {
        path: (parts[0], imported_names(path.read_text("utf-8"), ".".join(parts)))
        for path, parts in folders.items()
    }


@pytest.mark.parametrize(
    ("source", "is_allowed"),
    [
        ("from ..core.files import stamp\nfrom .base import Probe\nfrom . import base", True),
        ("from .. import __version__, core\nimport syntaxprobe.core.files as files", True),
        ("import_module('syntaxprobe').__version__, import_module('.base')", True),
        ("from ..viz.curves import plot_layers", False),
        ("from syntaxprobe.viz import curves", False),
        ("from .. import viz", False),
        ("from syntaxprobe import sweep", False),
        ("import syntaxprobe as sp", False),
        ("import syntaxprobe.core.files", False),
        ("import os, syntaxprobe.viz.curves as curves", False),
        ("def later():\n    if True:\n        from ..tasks import crf", False),
        ("importlib.import_module('..viz.curves', __package__)", False),
        ("__import__('syntaxprobe').sweep", False),
        ("import_module(name)", False),
    ],
)
def test_every_way_to_import_is_seen(source, is_allowed):
    assert (not out_of_order(imported_names(source, "probes"), "probes")) == is_allowed


def test_a_folder_imports_only_from_those_before_it():
    assert {folder for folder, _ in package_imports().values()} == set(FOLDERS)
    assert {path.name for path in PACKAGE.glob("*.py")} == {"__init__.py", "_modidx.py"}
    found = {
        (path.relative_to(PACKAGE).as_posix(), name.split(".")[1])
        for path, (folder, names) in package_imports().items()
        for name in out_of_order(names, folder)
    }
    assert found == set()


# Dependencies

OPTIONAL = ["accelerate_requirements", "dask_requirements"]
FOR_TRANSFORMERS = {"protobuf", "sentencepiece"}  # It imports them without requiring them.
providers = cache(packages_distributions)


def declared(*keys):
    found = [Requirement(line) for key in keys for line in SETTINGS["DEFAULT"][key].split()]
    # Dask's extra `distributed` is the distribution of that name.
    return {canonicalize_name(name) for r in found for name in (r.name, *r.extras)}


def distributions(names):
    """Those that provide some dotted names. AllenNLP runs in an environment of its own."""
    tops = {name.split(".")[0] for name in names} - {"syntaxprobe", "allennlp", "_typeshed"}
    return {
        canonicalize_name(providers().get(top, [top])[0]) for top in tops - sys.stdlib_module_names
    }


def test_each_dependency_is_used_and_each_used_one_is_declared():
    used = distributions(name for _, names in package_imports().values() for name in names)
    assert used - declared(*OPTIONAL) == declared("requirements") - FOR_TRANSFORMERS


# From googlecolab/backend-info, August 2026
COLAB = {"ipython": "7.34.0", "ipywidgets": "7.7.1", "matplotlib": "3.10.0", "numpy": "2.1.3"}
COLAB |= {"pandas": "2.2.3", "protobuf": "5.29.6", "torch": "2.11.0", "transformers": "5.15.0"}


def test_installing_on_colab_upgrades_nothing_that_it_rests_on():
    found = map(Requirement, SETTINGS["DEFAULT"]["requirements"].split())
    allowed = {requirement.name: requirement.specifier for requirement in found}
    assert [name for name, version in COLAB.items() if version not in allowed[name]] == []


def test_all_that_the_tests_and_scripts_import_is_declared():
    folders = ["tests", "testkit", "scripts", "benchmarks"]
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    names = {name for path in paths for name in imported_names(path.read_text("utf-8"), "")}
    own = {canonicalize_name(name) for name in (*folders, *(path.stem for path in paths))}
    everything = declared(*(key for key in SETTINGS["DEFAULT"] if key.endswith("requirements")))
    assert distributions(names) - own - everything == set()


# Starting at once

HELP = """
from contextlib import suppress
from syntaxprobe.cli.main import main
for command in {commands}:
    with suppress(SystemExit):
        main([*command, "--help"])
"""


def loaded_by(code):
    """The modules that `code` adds in a new process, and what it prints."""
    script = f"import sys\nknown = set(sys.modules)\n{code}\nprint(*set(sys.modules) - known)"
    *printed, modules = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).splitlines()
    return set(modules.split()), "\n".join(printed)


def test_importing_the_package_loads_nothing_else():
    modules, _ = loaded_by("import syntaxprobe")
    assert {name for name in modules if name.startswith("syntaxprobe")} == {"syntaxprobe"}
    assert not distributions(modules)


def test_help_loads_no_dependency_but_typer():
    overview = loaded_by(HELP.format(commands=[[]]))[1]
    commands = re.findall(r"^  (\S+)", overview.split("Commands:")[1], re.MULTILINE)
    modules, pages = loaded_by(HELP.format(commands=[[], *([name] for name in commands)]))
    assert "probe" in commands and pages.count("Usage:") == len(commands) + 1
    ours = distributions(modules) & declared("requirements", *OPTIONAL)
    assert ours - {"typing-extensions"} == {"typer"}  # Typer itself loads that one.
