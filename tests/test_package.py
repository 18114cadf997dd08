"""The package as a whole: its names, its version and the direction of its imports."""

import ast
from configparser import ConfigParser
from pathlib import Path

import syntaxprobe as sp

PACKAGE = Path(sp.__file__).parent
FOLDERS = [
    *("core", "corpora", "metrics", "training", "encoders", "probes"),
    *("tasks", "chunking", "msync", "experiments", "viz", "workflows", "cli"),
]


def imports(path):
    return [
        n for n in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(n, ast.ImportFrom)
    ]


def test_public_names_load_and_editors_see_them():
    for_editors = {a.asname for node in imports(PACKAGE / "__init__.py") for a in node.names}
    assert for_editors - {None} == set(sp.__all__)
    assert all(getattr(sp, name).__doc__ for name in sp.__all__)


def test_versions_agree():
    settings = ConfigParser()
    settings.read(Path(__file__).parent.parent / "settings.ini")
    assert settings["DEFAULT"]["version"] == sp.__version__


def imported_folders(path):
    """nbdev makes most imports relative, but leaves those that span lines."""
    names = [node.module or "" for node in imports(path) if node.level == 2]
    names += [
        node.module.removeprefix("syntaxprobe.")
        for node in imports(path)
        if node.level == 0 and node.module.startswith("syntaxprobe.")
    ]
    return {name.split(".")[0] for name in names if name}


def test_a_folder_imports_only_from_those_before_it():
    assert {"core", "encoders"} <= imported_folders(PACKAGE / "probes" / "structural.py")
    for path in PACKAGE.glob("*/*.py"):
        if path.parent.name != "data":
            assert imported_folders(path) <= set(FOLDERS[: FOLDERS.index(path.parent.name) + 1]), (
                path
            )
