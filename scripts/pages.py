"""Notebooks as Quarto should see them: nbdev's processing, but with no cell executed."""

import ast
import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any

from fastcore.nbio import mk_cell, read_nb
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
    public_definitions,
)

API_PAGE = "reference/api.ipynb"
API_MARK = "<!-- The site lists the public names here. -->"
# What the public functions that are annotated with `Any` return
_RETURNS = {
    "chunk": ["ChunkedSentence", "ChunkedSentences"],
    "load_encoder": ["Encoder"],
    "load_probe": ["DistanceProbe", "DepthProbe", "DepProbe", "PolarProbe", "LinearProbe"],
    "load_reproduction": ["Reproduction", "ShallowReproduction"],
    "parse": ["Parse", "Parses"],
    "reproduce": ["Reproduction", "ShallowReproduction"],
}
_WIDGET = "application/vnd.jupyter.widget-view+json"
# What must not be touched (fenced code, headings and links), or else a name in backticks
_MENTION = re.compile(r"^(`{3,})(?s:.*?)^\1|^#+ .*|\[[^\]\n]*\]\(|`(sp\.)?(\w+)`|`[^`\n]*`", re.M)


def _is_exported(cell: Any) -> bool:
    return cell.cell_type == "code" and "export" in cell.directives


def _markdown(text: str) -> Any:
    return mk_cell(text, "markdown")


def _folded(summary: str, cell: Any) -> list[Any]:
    opening = f"```{{=html}}\n<details><summary>{summary}</summary>\n```"
    return [_markdown(opening), cell, _markdown("```{=html}\n</details>\n```")]


def _make_static(cell: Any) -> None:
    "Keep a widget's static form. Pass HTML as Markdown, or Quarto adds scripts from other sites."
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        data.pop(_WIDGET, None)
        if "text/html" in data:
            html = re.sub(r"<style scoped>.*?</style>", "", "".join(data["text/html"]), flags=re.S)
            output["data"] = {"text/markdown": f"``````{{=html}}\n{html}\n``````"}


def _size_pictures(cell: Any) -> None:
    "Show a plot at 100 pixels an inch. nbdev stores it at twice that, and drops its size."
    for output in cell.get("outputs", []):
        if encoded := output.get("data", {}).get("image/png"):
            picture = Image.open(BytesIO(b64decode("".join(encoded))))
            dpi = picture.info.get("dpi", [100])[0]
            output["metadata"] = {"image/png": {"width": round(picture.width * 100 / dpi)}}


class Pages:
    "Every notebook under a folder, by its path there."

    def __init__(self, folder: Path, section_of: Callable[[str], tuple[int, str]]) -> None:
        paths = [path.relative_to(folder) for path in sorted(folder.rglob("*.ipynb"))]
        self.notebooks = {
            path.as_posix(): read_nb(folder / path)
            for path in paths
            if not any(part.startswith((".", "_")) for part in path.parts)
        }
        self.section_of = section_of
        self.titles = {page: _title(page, nb) for page, nb in self.notebooks.items()}
        self.by_name: dict[str, list[Definition]] = defaultdict(list)
        for page, notebook in self.notebooks.items():
            for cell in filter(_is_exported, notebook.cells):
                for found in all_definitions(cell.source, page):
                    self.by_name[found.name].append(found)
        self.classes = {name: d for name, ds in self.by_name.items() for d in ds if d.is_class}
        self.public = {name: self._find_public(name) for name in syntaxprobe.__all__}

    def _find_public(self, name: str) -> Definition:
        page = syntaxprobe._MODULES[name].replace(".", "/") + ".ipynb"
        for found in self.by_name[name]:
            if found.page == page:
                return found
        raise SystemExit(f"syntaxprobe.{name} is public, but nbs/{page} does not define it")

    def process(self, page: str) -> Any:
        "The notebook, with its exports documented and its hidden cells gone."
        notebook = self.notebooks[page]
        notebook.cells = [new for cell in notebook.cells for new in self._expand(cell, page)]
        steps = [FrontmatterProc, processors.populate_language, processors.strip_ansi]
        steps += [processors.hide_line, processors.rm_export, _make_static, _size_pictures]
        NBProcessor(nb=notebook, procs=steps, rm_directives="quarto").process()
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _MENTION.sub(lambda match: self._link(match, page), cell.source)
        return notebook

    def _expand(self, cell: Any, page: str) -> list[Any]:
        if _is_exported(cell) and all_definitions(cell.source, page):
            entries = [document(d, self.classes) for d in public_definitions(cell.source, page)]
            code = re.sub(r"^#\|.*\n", "", cell.source, flags=re.M)
            source = _folded("Source", _markdown(f"``````python\n{code}\n``````"))
            return [*map(_markdown, entries), *source]
        if cell.metadata.get("jupyter", {}).get("source_hidden"):
            return _folded("Solution", cell)
        if page == API_PAGE and API_MARK in cell.source:
            return [_markdown(cell.source.replace(API_MARK, self._public_interface()))]
        return [cell]

    def _public_interface(self) -> str:
        rows, entries = ["| Part | Names |", "|--|------|"], []
        ordered = sorted(self.public.values(), key=lambda found: self.section_of(found.page))
        for (_, section), group in groupby(ordered, lambda found: self.section_of(found.page)):
            members = sorted(group, key=lambda found: (found.is_class, found.name))
            links = (f"[`{found.name}`](#{anchor_of(found.name)})" for found in members)
            rows.append(f"| {section} | {', '.join(links)} |")
            entries.append(f"## {section}\n\n")
            for found in members:
                note = self._pointers(found)
                entries.append(document(found, self.classes, inherited=True, note=note))
        return "\n".join(rows) + "\n\n" + "".join(entries)

    def _pointers(self, found: Definition) -> str:
        "Where to read on: the definition's own page, and the classes of ours that it returns."
        note = f"Explanation, examples and source: [{self.titles[found.page]}](/{found.page})."
        links = [
            f"[`{d.name}`]({'' if d.name in self.public else '/' + d.page}#{anchor_of(d.name)})"
            for d in self._returned(found)
        ]
        return note + (f" For what it returns, see {', '.join(links)}." if links else "")

    def _returned(self, found: Definition) -> list[Definition]:
        if not (annotation := getattr(found.node, "returns", None)):
            return []
        if ast.unparse(annotation) == "Any":
            if found.name not in _RETURNS:
                raise SystemExit(f"{found.name} returns Any; name its classes in scripts/pages.py")
            return [self.classes[name] for name in _RETURNS[found.name]]
        names = [node.id for node in ast.walk(annotation) if isinstance(node, ast.Name)]
        # Two modules may have a class of one name; the function's own module comes first.
        return [
            next((d for d in self.by_name[name] if d.page == found.page), self.classes[name])
            for name in names
            if name in self.classes
        ]

    def _link(self, match: re.Match[str], page: str) -> str:
        "Link a name to its entry, unless it is a plain word such as `parse`."
        prefix, name = match[2], match[3]
        if not name or name.startswith("_") or not (prefix or "_" in name or name[0].isupper()):
            return match[0]
        if name in self.public:
            target = API_PAGE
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
