"""The pages of internals, rendered by one Pandoc process into a page that Quarto made.

They are three quarters of the site, and Quarto takes many times as long over each.
"""

import html
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

_RENDER = """
for path in io.lines() do
  local source = assert(io.open(path))
  local document = pandoc.read(source:read("a"), "markdown")
  source:close()
  local target = assert(io.open(path, "w"))
  target:write(pandoc.write(document, "html", {html_math_method = "mathml", section_divs = true}))
  target:close()
end
"""


def _output(output: Any) -> str:
    data = {kind: "".join(value) for kind, value in output.get("data", {}).items()}
    if "text/markdown" in data:
        return data["text/markdown"]
    if "image/png" in data:
        source = "data:image/png;base64," + "".join(data["image/png"].split())
        width = output["metadata"]["image/png"]["width"]
        tag = f'<img src="{source}" width="{width}" class="img-fluid" alt="A plot">'
    else:
        text = "".join(output.get("text", "")) or data.get("text/plain", "")
        tag = data.get("image/svg+xml") or f"<pre><code>{html.escape(text)}</code></pre>"
    return f"``````{{=html}}\n{tag}\n``````"


def _blocks(notebook: Any) -> Iterator[str]:
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            yield cell.source
        elif cell.cell_type == "code":
            code = re.sub(r"^#\|.*\n", "", cell.source, flags=re.M)
            yield f"``````python\n{code}\n``````"
            yield from (f"::: cell-output\n{_output(output)}\n:::" for output in cell.outputs)


def as_markdown(notebook: Any) -> str:
    "A processed notebook's title, prose, code and outputs."
    front = notebook.frontmatter_
    heading = f"# {front['title']} {{#title}}\n\n[{front.get('description', '')}]{{.description}}"
    return "\n\n".join([heading, *_blocks(notebook)])


def in_frame(frame: str, page: str, title: str, body: str) -> str:
    "The HTML of `page`: `body` in place of the content of `frame`, a page at the site's root."
    root = "../" * page.count("/")
    frame = re.sub(r'<nav id="TOC".*?</nav>', "", frame, flags=re.S)
    frame = re.sub(r'( href="| src="|"quarto:offset" content=")(?![#"]|\w+:)', rf"\1{root}", frame)
    frame = re.sub(r"(?<=<title>).*?(?= – )", lambda _: html.escape(title), frame, count=1)
    body = body.replace(' href="/', f' href="{root}')
    return re.sub(r"(<main.*?>).*(?=</main>)", lambda main: main[1] + body, frame, flags=re.S)


def write_internals(site: Path, frame: str, notebooks: Mapping[str, Any]) -> None:
    "Add processed notebooks to a site, each at its own path."
    paths = {page: (site / page).with_suffix(".html") for page in notebooks}
    for page, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(as_markdown(notebooks[page]), "utf-8")
    with TemporaryDirectory() as temporary:
        (script := Path(temporary) / "render.lua").write_text(_RENDER)
        listing = "\n".join(map(str, paths.values()))  # As arguments, so many crash Pandoc.
        subprocess.run(["quarto", "pandoc", "lua", script], input=listing.encode(), check=True)
    for page, path in paths.items():
        title = notebooks[page].frontmatter_["title"]
        path.write_text(in_frame(frame, page, title, path.read_text("utf-8")), "utf-8")
