"""Notebooks as Quarto should see them: nbdev's processing, but with no cell executed."""

import re
from base64 import b64decode
from collections import defaultdict
from copy import deepcopy
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any

from fastcore.nbio import mk_cell, new_nb, read_nb
from nbdev import processors
from nbdev.frontmatter import FrontmatterProc
from nbdev.process import NBProcessor
from PIL import Image

import syntaxprobe
from scripts.definitions import (
    Definition,
    all_definitions,
    anchor_of,
    document,
    with_short_docstrings,
)

API_PAGE = "reference/api.ipynb"
INTERNALS_PAGE = "internals.ipynb"
_API_ROW = re.compile(r"^\| ([^|`]+) \| (`.*) \|$", re.M)
_SCREEN = 40  # Lines of code
_NOTEBOOK_LINK = re.compile(r"(\]\([\w./]+)\.ipynb\b")
_WIDGET = "application/vnd.jupyter.widget-view+json"
# What must not be touched (code, headings, parameters and links), or else a name in backticks
_MENTION = re.compile(
    r"^(`{3,})(?s:.*?)^\1|^#+ .*|^\*\*`\w+`\*\*|\[[^\]\n]*\]\(|`(sp\.)?(\w+)`|`[^`\n]*`", re.M
)


def _is_exported(cell: Any) -> bool:
    return cell.cell_type == "code" and "export" in cell.directives


def _markdown(text: str) -> Any:
    return mk_cell(text, "markdown")


def _folded(summary: str, cell: Any) -> list[Any]:
    opening = f"```{{=html}}\n<details><summary>{summary}</summary>\n```"
    return [_markdown(opening), cell, _markdown("```{=html}\n</details>\n```")]


def _make_static(cell: Any) -> None:
    "Keep a widget's static form. Pass HTML as Markdown, or Quarto adds scripts from other sites."
    for output in list(cell.get("outputs", [])):
        data = output.get("data", {})
        data.pop(_WIDGET, None)
        if "text/html" in data:
            html = re.sub(r"<style scoped>.*?</style>", "", "".join(data["text/html"]), flags=re.S)
            if "image/png" in data and "<img" in html:  # Apart from its caption, a tap enlarges it.
                picture = {**output, "data": {"image/png": data["image/png"]}}
                cell.outputs.insert(cell.outputs.index(output), picture)
                html = re.sub(r"<img[^>]*>", "", html, count=1)
            output["data"] = {"text/markdown": f"``````{{=html}}\n{html}\n``````"}


def _size_pictures(cell: Any) -> None:
    "Show a plot at 100 pixels an inch. nbdev stores it at twice that, and drops its size."
    for output in cell.get("outputs", []):
        if encoded := output.get("data", {}).get("image/png"):
            picture = Image.open(BytesIO(b64decode("".join(encoded))))
            dpi = picture.info.get("dpi", [100])[0]
            output["metadata"] = {"image/png": {"width": round(picture.width * 100 / dpi)}}


class Pages:
    "Every notebook under a folder, by its path there; and a page for each row of the API's table."

    def __init__(self, folder: Path) -> None:
        paths = [path.relative_to(folder) for path in sorted(folder.rglob("*.ipynb"))]
        self.notebooks = {
            path.as_posix(): read_nb(folder / path)
            for path in paths
            if not any(part.startswith((".", "_")) for part in path.parts)
        }
        self.titles = {page: _title(page, nb) for page, nb in self.notebooks.items()}
        self.by_name: dict[str, list[Definition]] = defaultdict(list)
        for page, notebook in self.notebooks.items():
            for cell in filter(_is_exported, notebook.cells):
                for found in all_definitions(cell.source, page):
                    self.by_name[found.name].append(found)
        self.classes = {name: d for name, ds in self.by_name.items() for d in ds if d.is_class}
        self.api_page_of: dict[str, str] = {}
        self.internals: list[str] = []
        table = "\n".join(cell.source for cell in self.notebooks[API_PAGE].cells)
        for task, names in _API_ROW.findall(table):
            self._add_api_page(task, re.findall(r"`(\w+)`", names))
        if missing := set(syntaxprobe.__all__) - set(self.api_page_of):
            raise SystemExit(f"nbs/{API_PAGE} does not list {', '.join(sorted(missing))}")

    def _add_api_page(self, task: str, names: list[str]) -> None:
        page = "reference/api/" + re.sub(r"\W+", "_", task.lower()) + ".ipynb"
        # Without an opening paragraph, Quarto's search would lose the name of the first entry.
        entries = [f"The [table of the API](/{API_PAGE}) has the names for other tasks."]
        for found in map(self.find, names):
            note = f"How it works, and its source: [{self.titles[found.page]}](/{found.page})."
            entries.append(document(found, self.classes, note))
        self._add_page(page, task, entries)
        self.api_page_of |= dict.fromkeys(names, page)

    def add_internals_page(self, internals: list[str]) -> None:
        "List the pages that the sidebar leaves out, by folder."
        self.internals = internals
        parts = ["These notebooks are the rest of the source. Their names may change."]
        for folder, pages in groupby(internals, lambda page: page.partition("/")[0]):
            parts.append(f"## {folder}")
            parts += [f"- [{self.titles[page]}](/{page}). {self._summary(page)}" for page in pages]
        self._add_page(INTERNALS_PAGE, "Internals", ["\n\n".join(parts)])

    def _summary(self, page: str) -> str:
        return self.notebooks[page].cells[0].source.partition("\n> ")[2].partition("\n\n")[0]

    def _add_page(self, page: str, title: str, parts: list[str]) -> None:
        self.notebooks[page] = new_nb([*map(_markdown, [f"# {title}", *parts])])
        self.notebooks[page].path_ = page
        self.titles[page] = title

    def find(self, name: str) -> Definition:
        "A public name, or a class that one returns."
        found = self.by_name[name]
        if module := syntaxprobe._MODULES.get(name):
            found = [d for d in found if d.page == module.replace(".", "/") + ".ipynb"]
        if len(found) != 1:
            raise SystemExit(f"nbs/{API_PAGE} lists {name}, which has {len(found)} definitions")
        return found[0]

    def process(self, page: str) -> Any:
        "The notebook, with its exports as code to read and its hidden cells gone."
        notebook = deepcopy(self.notebooks[page])
        notebook.cells = [new for cell in notebook.cells for new in self._expand(cell, page)]
        steps = [FrontmatterProc, processors.populate_language, processors.strip_ansi]
        steps += [processors.hide_line, processors.rm_export, _make_static, _size_pictures]
        NBProcessor(nb=notebook, procs=steps, rm_directives="quarto").process()
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _MENTION.sub(lambda match: self._link(match, page), cell.source)
                cell.source = _NOTEBOOK_LINK.sub(r"\1.html", cell.source)
        return notebook

    def _expand(self, cell: Any, page: str) -> list[Any]:
        if _is_exported(cell) and not re.search(r"^(from|import) ", cell.source, re.M):
            names = [d.name for d in all_definitions(cell.source, page) if d.name[0] != "_"]
            anchors = "".join(f"[]{{#{anchor_of(name)}}}" for name in names)
            code = with_short_docstrings(re.sub(r"^#\|.*\n", "", cell.source, flags=re.M))
            shown = [_markdown(f"``````python\n{code}\n``````")]
            # A class is one cell however long it is, and would part a method's steps.
            if (lines := code.count("\n") + 1) > _SCREEN and page not in self.internals:
                subject = " and ".join(f"<code>{name}</code>" for name in names) or "this step"
                shown = _folded(f"The {lines} lines of {subject}", *shown)
            return [_markdown(anchors), *shown]
        if cell.metadata.get("jupyter", {}).get("source_hidden"):
            return _folded("Solution", cell)
        return [cell]

    def _link(self, match: re.Match[str], page: str) -> str:
        "Link a name to its entry, unless it is a plain word such as `parse`."
        prefix, name = match[2], match[3]
        if not name or name.startswith("_"):
            return match[0]
        if not (prefix or page == API_PAGE or "_" in name or name[0].isupper()):
            return match[0]
        if name in self.api_page_of:
            target = self.api_page_of[name]
        elif len(self.by_name[name]) == 1 and not prefix:
            target = self.by_name[name][0].page
        else:
            return match[0]
        return f"[{match[0]}]({'' if target == page else '/' + target}#{anchor_of(name)})"


def _title(page: str, notebook: Any) -> str:
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and (heading := re.match(r"# (.+)", cell.source)):
            return heading[1]
    raise SystemExit(f"nbs/{page} has no title; start it with a cell that reads '# Title'")
