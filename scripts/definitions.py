"""The functions and classes that notebooks export, as Markdown for the documentation site.

They are read from the source, so nothing is imported or run, and a signature appears as it was
written.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from textwrap import dedent

from scripts.docstrings import as_markdown

_Node = ast.FunctionDef | ast.ClassDef


@dataclass
class Definition:
    "A function, class or method."

    node: _Node
    lines: list[str]  # Of the whole cell
    page: str  # The notebook's path under nbs/

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    def header(self) -> str:
        "From `def` or `class` to the colon, and any comment after it."
        lines = self.lines[self.node.lineno - 1 : _first_line(self.node.body[0]) - 1]
        lines = lines or [self.lines[self.node.lineno - 1]]
        text = dedent("\n".join(lines)).strip()
        return re.sub(r":(\s+#[^\n]*)?$", r"\1", re.sub(r"\s*# (noqa|type): .*", "", text))

    def is_decorated(self, name: str) -> bool:
        return any(name in ast.unparse(decorator) for decorator in self.node.decorator_list)


Classes = Mapping[str, Definition]


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])


def all_definitions(source: str, page: str) -> list[Definition]:
    "Those at the top level of a cell."
    nodes = ast.parse(source).body
    found = [Definition(n, source.split("\n"), page) for n in nodes if isinstance(n, _Node)]
    return [definition for definition in found if not definition.is_decorated("overload")]


def _type_arguments(node: ast.expr) -> tuple[str, list[str]]:
    "`Splits` and `['Sentence']`, for `Splits[Sentence]`."
    if not isinstance(node, ast.Subscript):
        return ast.unparse(node), []
    arguments = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return ast.unparse(node.value), [ast.unparse(argument) for argument in arguments]


def _specialised(base: Definition, arguments: list[str]) -> Definition:
    "A generic class as an heir has it, with `arguments` in place of its type variables."
    variables = dict(map(_type_arguments, base.node.bases)).get("Generic", [])
    types = dict(zip(variables, arguments))
    lines = [re.sub(r"\w+", lambda word: types.get(word[0], word[0]), line) for line in base.lines]
    return replace(base, lines=lines)


def _lineage(owner: Definition, classes: Classes) -> Iterator[Definition]:
    "A class, then those of ours that it inherits from."
    yield owner
    for base, arguments in map(_type_arguments, owner.node.bases):
        if base in classes:
            yield from _lineage(_specialised(classes[base], arguments), classes)


def _methods(lineage: list[Definition]) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for owner in lineage:
        for node in owner.node.body:
            # A method that overrides another may leave the docstring to that one.
            if isinstance(node, ast.FunctionDef) and (
                ast.get_docstring(node) or node.name == "__init__"
            ):
                found.setdefault(node.name, Definition(node, owner.lines, owner.page))
    return found


def _fields(lineage: list[Definition]) -> list[str]:
    "The annotated attributes of an instance, with their comments. An heir's hides its base's."
    found: dict[str, str] = {}
    for owner in lineage:
        for node in owner.node.body:
            if isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation):
                text = dedent("\n".join(owner.lines[node.lineno - 1 : node.end_lineno]))
                found.setdefault(ast.unparse(node.target), text)
    return [text for name, text in found.items() if not re.match(r"_\w", name)]


def _call(function: Definition, name: str) -> str:
    "A function's signature as its caller sees it, under `name`."
    header = re.sub(r"^def \w+", name, function.header())
    header = re.sub(r"\((\n    )?(self|cls)\b(, |,\n    )?", r"(\1", header)
    if function.is_decorated("property"):
        return header.replace("() ->", ":")
    return header.replace(") -> None", ")") if function.name == "__init__" else header


def _class_signature(lineage: list[Definition], constructor: Definition | None) -> str:
    owner, fields = lineage[0], _fields(lineage)
    if constructor is None:
        body = "".join(f"\n    {field}" for field in fields)
        return owner.header() + (f":{body}" if body else "")
    attributes = ["", "# Attributes", *fields] if fields else []
    return "\n".join([_call(constructor, f"class {owner.name}"), *attributes])


def anchor_of(name: str) -> str:
    "Where a page documents `name`. The prefix sets it apart from the anchors of headings."
    return f"def-{name}"


def _entry(title: str, level: int, signature: str, node: _Node, *rest: str) -> str:
    "A heading, the signature, the docstring and the `rest`."
    heading = (
        "#" * level + " " + title.replace("_", r"\_") + f" {{#{anchor_of(title)} .definition}}"
    )
    parts = [heading, f"```python\n{signature}\n```", as_markdown(ast.get_docstring(node) or "")]
    return "\n\n".join(filter(None, [*parts, *rest])) + "\n\n"


def document(found: Definition, classes: Classes, note: str = "") -> str:
    "The signature, the docstring and `note`; for a class, its public methods too."
    if not found.is_class:
        return _entry(found.name, 2, _call(found, found.name), found.node, note)
    lineage = list(_lineage(found, classes))
    methods = _methods(lineage)
    entries = [
        _entry(f"{found.name}.{name}", 3, _call(method, name), method.node)
        for name, method in methods.items()
        if not name.startswith("_")
    ]
    signature = _class_signature(lineage, methods.get("__init__"))
    return _entry(found.name, 2, signature, found.node, note, *entries)


def with_short_docstrings(source: str) -> str:
    "A cell's code, in which a docstring that has sections keeps only its first line."
    short = source
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, _Node) and "\n---" in (text := ast.get_docstring(node) or ""):
            whole = ast.get_source_segment(source, node.body[0]) or ""
            short = short.replace(whole, f'"{text.splitlines()[0]}"')
    return short
