"""A NumPy-style docstring as Markdown."""

from docstring_parser import DocstringStyle, parse
from docstring_parser.common import (
    DocstringExample,
    DocstringMeta,
    DocstringParam,
    DocstringRaises,
    DocstringReturns,
)

_HEADINGS = {"param": "Parameters", "attribute": "Attributes"}


def _item(part: DocstringMeta) -> str:
    text = part.description or ""
    if isinstance(part, DocstringExample):
        # The parser takes an example's output, and any prose after it, for a description.
        output, _, prose = text.partition("\n\n") if part.snippet else ("", "", text)
        code = f"{part.snippet}\n{output}".strip()
        return (f"```python\n{code}\n```\n\n" if part.snippet else "") + prose
    if isinstance(part, DocstringParam):
        term = f"**`{part.arg_name}`**" + (f" `{part.type_name}`" if part.type_name else "")
    elif isinstance(part, DocstringReturns | DocstringRaises):
        term = f"`{part.type_name}`"
    else:
        return text
    return f"{term}\n:   " + text.replace("\n", "\n    ")


def as_markdown(docstring: str) -> str:
    "The description, and then each section under its name."
    parsed = parse(docstring, DocstringStyle.NUMPYDOC)
    gap = "\n\n" if parsed.blank_after_short_description else "\n"
    blocks = [gap.join(filter(None, [parsed.short_description, parsed.long_description]))]
    section = None
    for part in parsed.meta:
        if part.args[0] != section:
            section = part.args[0]
            blocks.append(f"**{_HEADINGS.get(section, section.replace('_', ' ').capitalize())}**")
        blocks.append(_item(part))
    return "\n\n".join(blocks)
