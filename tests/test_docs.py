"""The documentation site's own steps. `make docs` builds the whole site and checks its links."""

import json
import re
from types import FunctionType

import pytest

import syntaxprobe as sp
from scripts.build_docs import ROOT, check_links, sort_pages
from scripts.definitions import all_definitions, document, with_short_docstrings
from scripts.internals import as_markdown, in_frame
from scripts.pages import Pages

TUTORIALS = sorted((ROOT / "nbs" / "tutorials").glob("*.ipynb"))
MEMBER = FunctionType | property | classmethod | staticmethod


def text_of(notebook):
    return "\n".join(cell.source for cell in notebook.cells)


@pytest.fixture(scope="module")
def pages():
    return Pages(ROOT / "nbs")


@pytest.mark.parametrize(
    ("link", "is_sound"),
    [
        ('<a href="../other.html#there">', True),
        ('<a href="/other.html">', True),
        ('<a href="../missing.html">', False),
        ('<a href="../other.html#nowhere">', False),
        ('<a href="#nowhere">', False),
        ('<img src="missing.png">', False),
    ],
)
def test_link_checker(tmp_path, link, is_sound):
    (tmp_path / "other.html").write_text('<h1 id="there">There</h1>')
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "page.html").write_text(link)
    assert check_links(tmp_path) == is_sound


def test_api_page_has_every_public_name_and_method(pages):
    text = "".join(text_of(pages.process(page)) for page in set(pages.api_page_of.values()))
    anchors = set(re.findall(r"\{#def-([\w.]+) ", text))
    wanted = set(sp.__all__)
    for name in sp.__all__:
        for owner in getattr(getattr(sp, name), "__mro__", ()):
            if owner.__module__.startswith("syntaxprobe"):
                members = {k for k, v in vars(owner).items() if isinstance(v, MEMBER)}
                wanted |= {f"{name}.{k}" for k in members if not k.startswith("_")}
    assert "DistanceProbe.fit" in wanted and wanted <= anchors


def test_signature_keeps_comments_and_drops_self():
    source = """
class Scale:
    "Weighs things."

    def __init__(
        self,
        unit: str = "g",  # Or "kg"
    ) -> None:
        self.unit = unit

    @property
    def limit(self) -> int:
        "The most that it takes."
        return 5

    def weigh(self, thing: object) -> float:  # In the unit
        "Put it on."
        return self._secret()

    def _secret(self) -> float:
        return 1.0
"""
    text = document(all_definitions(source, "scale.ipynb")[0], {})
    assert re.findall(r"```python\n(.*?)\n```", text, flags=re.S) == [
        'class Scale(\n    unit: str = "g",  # Or "kg"\n)',
        "limit: int",
        "weigh(thing: object) -> float  # In the unit",
    ]
    assert "Weighs things." in text and "Put it on." in text


DOCUMENTED = '''
def weigh(thing: str) -> float:
    """Put it on the scale.

    Parameters
    ----------
    thing : {"apple", "pear"}
        What to
        weigh.

    Returns
    -------
    float
        Grams.

    Examples
    --------
    >>> weigh("pear")
    170.0

    An apple is lighter.
    """
    return 170.0
'''


def test_the_sections_of_a_docstring_are_rendered():
    text = document(all_definitions(DOCUMENTED, "scale.ipynb")[0], {})
    assert '**Parameters**\n\n**`thing`** `{"apple", "pear"}`\n:   What to\n    weigh.' in text
    assert "**Returns**\n\n`float`\n:   Grams." in text
    assert '```python\n>>> weigh("pear")\n170.0\n```\n\nAn apple is lighter.' in text
    assert with_short_docstrings(DOCUMENTED).splitlines()[2:] == [
        '    "Put it on the scale."',
        "    return 170.0",
    ]


def test_sidebar_takes_in_new_pages_and_folders(pages):
    sections, internals = sort_pages([*pages.titles, "new/page.ipynb", "tutorials/a.ipynb"])
    assert sections["Tutorials"][0] == "tutorials/first_probe.ipynb"
    assert sections["Tutorials"][-1] == "tutorials/a.ipynb"
    assert sections["Methods: structural probes"][0] == "probes/structural.ipynb"
    assert {"new/page.ipynb", "core/errors.ipynb"} <= set(internals)
    assert sum(map(len, sections.values())) + len(internals) == len(pages.titles) + 1


def test_every_method_has_a_picture_and_short_steps(pages):
    sections, _ = sort_pages(pages.titles)
    methods = [page for title, own in sections.items() if "Methods" in title for page in own]
    for page in methods:
        outputs = [
            output for cell in pages.notebooks[page].cells for output in cell.get("outputs", [])
        ]
        assert any({"image/png", "text/html"} & set(o.get("data", {})) for o in outputs), page
        unfolded = re.sub(r"<details>.*?</details>", "", text_of(pages.process(page)), flags=re.S)
        steps = re.findall(r"^``````python\n(.*?)\n``````", unfolded, flags=re.S | re.M)
        assert max(len(step.splitlines()) for step in steps or [""]) <= 40, page


def test_an_internal_page_keeps_its_prose_code_and_pictures(pages):
    text = as_markdown(pages.process("probes/conditioning.ipynb"))
    assert text.startswith("# Conditioning") and "](structural_fitting.html)" in text
    assert "def temper(" in text and "assert excess" in text and "#|" not in text
    assert '<img src="data:image/png;base64,iVBOR' in text


def test_the_frame_leads_back_to_the_root():
    frame = (
        '<title>Internals – site</title><meta name="quarto:offset" content="./">'
        '<script src="libs/a.js"></script><a href="./index.html">'
        '<a href="https://b.org"><a href="">'
        '<nav id="TOC"><a href="#old"></nav><main class="content">Old</main>'
    )
    body = r'<a href="/api.html#f"><a href="near.html">\1'
    assert in_frame(frame, "one/two/page.ipynb", "A & B", body) == (
        '<title>A &amp; B – site</title><meta name="quarto:offset" content="../.././">'
        '<script src="../../libs/a.js"></script><a href="../.././index.html">'
        '<a href="https://b.org"><a href="">'
        r'<main class="content"><a href="../../api.html#f"><a href="near.html">\1</main>'
    )


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_tutorial_stands_alone(path):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    code = "\n".join("".join(cell["source"]) for cell in cells)
    assert not re.search(r"(from|import) (syntaxprobe\.|nbdev|pytest)|\.\./", code)
    assert set(re.findall(r"\bsp\.(\w+)", code)) <= set(sp.__all__)
    for cell in cells:
        is_solution = "".join(cell["source"]).startswith("# Solution")
        assert cell["metadata"].get("jupyter", {}).get("source_hidden", False) == is_solution


@pytest.mark.parametrize("folder", ["tutorials", "explore", "papers"])
def test_guides_store_their_outputs(pages, folder):
    """The site runs nothing, so a notebook that was saved without outputs makes a blank page."""
    guides = {page: nb for page, nb in pages.notebooks.items() if page.startswith(f"{folder}/")}
    guides = {page: nb for page, nb in guides.items() if "default_exp" not in text_of(nb)}
    assert guides
    for page, notebook in guides.items():
        assert any(cell.get("outputs") for cell in notebook.cells), f"run nbs/{page} and save it"
        assert "widgets" not in notebook.metadata, f"nbs/{page} holds widget state"
