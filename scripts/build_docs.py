"""Build the documentation site in _docs/ from the notebooks' stored outputs, and check it.

    make docs
    make docs PAGES="tutorials/first_probe reference/api"    # A quick look at some pages

`nbdev-docs` would run every module's cells, leave methods out, and link to a web address.
"""

import fnmatch
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from fastcore.nbio import write_nb

from scripts.check_search import check_search, find_chromium
from scripts.internals import write_internals
from scripts.pages import INTERNALS_PAGE, Pages

ROOT = Path(__file__).resolve().parent.parent

# The sidebar, by patterns of paths. A page goes under the first that it matches, and the pages that
# match none are the internals.
SECTIONS = {
    "Tutorials": [
        *("tutorials/first_probe", "tutorials/three_questions", "tutorials/your_own"),
        *("tutorials/controls", "tutorials/linear_probes", "tutorials/studies"),
        *("tutorials/shallow_syntax", "tutorials/downstream", "tutorials/*"),
    ],
    "Methods: structural probes": [
        *("probes/structural", "probes/geometry", "metrics/decoding", "metrics/structural"),
        *("probes/baselines", "encoders/baselines", "probes/structural_fitting"),
        *("metrics/intervals", "probes/linear", "probes/controls", "metrics/attachment"),
        *("probes/depprobe", "probes/polar", "results/predictions", "results/subspaces"),
    ],
    "Methods: behaviour and use": [
        *("behaviour/language_models", "experiments/judging", "behaviour/erasers"),
        *("experiments/erasure", "experiments/interchange", "behaviour/attention"),
        "experiments/attention_heads",
    ],
    "Methods: shallow syntax": [
        *("chunking/chunker", "chunking/conversion", "metrics/spans", "msync/models"),
        *("msync/learner", "tasks/inputs", "tasks/features", "tasks/layers", "tasks/recurrent"),
        *("tasks/crf", "tasks/tagger", "metrics/cky", "tasks/parser", "tasks/classifier"),
    ],
    "API by task": ["reference/api", "reference/api/*"],
    "Results": ["explore/layers", "explore/*", "papers/structural_probe", "papers/shallow_syntax"],
    "Reference": ["reference/glossary", "reference/formats", "reference/limits", "reference/*"],
}


def sort_pages(pages: Iterable[str]) -> tuple[dict[str, list[str]], list[str]]:
    "The pages of each section, and the internals."
    left = [page for page in pages if page != "index.ipynb"]
    sections: dict[str, list[str]] = {title: [] for title in SECTIONS}
    for title, patterns in SECTIONS.items():
        for pattern in patterns:
            if not (found := fnmatch.filter(left, f"{pattern}.ipynb")):
                raise SystemExit(f"the sidebar lists {pattern}, which is not in nbs/")
            sections[title] += found
            left = [page for page in left if page not in found]
    return sections, left


def sidebar(sections: dict[str, list[str]]) -> list[object]:
    "The internals get one entry, since Quarto renders every entry again for every page."
    listed = ({"section": title, "contents": pages} for title, pages in sections.items())
    return [{"text": "Home", "href": "index.ipynb"}, *listed, INTERNALS_PAGE]


def stage(pages: Pages, project: Path, chosen: list[str], contents: list[object]) -> None:
    "Write a Quarto project of the `chosen` pages, with `contents` for its sidebar."
    shutil.copytree(ROOT / "nbs", project, ignore=shutil.ignore_patterns("*.ipynb", ".*"))
    for page in chosen:
        (project / page).parent.mkdir(exist_ok=True)
        write_nb(pages.process(page), project / page)
    config = yaml.safe_load((project / "_quarto.yml").read_text())
    config["website"]["sidebar"]["contents"] = contents
    config["project"]["render"] = chosen
    (project / "_quarto.yml").write_text(yaml.safe_dump(config, sort_keys=False))


def build(site: Path, names: list[str]) -> None:
    "Replace `site` with the named pages, or with all of them."
    pages = Pages(ROOT / "nbs")
    sections, internals = sort_pages(pages.titles)
    pages.add_internals_page(internals)
    chosen = [name.removesuffix(".ipynb") + ".ipynb" for name in names] or list(pages.titles)
    if unknown := set(chosen) - set(pages.titles):
        raise SystemExit(f"nbs/ has no {', '.join(sorted(unknown))}")
    listed = sorted({*chosen, INTERNALS_PAGE} - set(internals))
    with TemporaryDirectory() as temporary:
        stage(pages, project := Path(temporary) / "project", listed, sidebar(sections))
        if subprocess.run(["quarto", "render", "--no-execute"], cwd=project).returncode:
            raise SystemExit("Quarto could not render the site.")
        shutil.rmtree(site, ignore_errors=True)
        shutil.move(project / "_docs", site)
    # They come after Quarto's index for search, where they would bury a user's answers.
    frame = (site / INTERNALS_PAGE).with_suffix(".html").read_text("utf-8")
    write_internals(
        site, frame, {page: pages.process(page) for page in chosen if page in internals}
    )


def check_links(site: Path) -> bool:
    "Whether every link, anchor and image within the site exists. Other sites are not visited."
    lychee = Path(sysconfig.get_path("scripts")) / "lychee"
    options = ["--offline", "--include-fragments", "--index-files", "index.html", "--no-progress"]
    pages = [page.relative_to(site) for page in sorted(site.rglob("*.html"))]
    command = [lychee, *options, "--root-dir", site, *pages]
    return subprocess.run(command, cwd=site).returncode == 0


def main(names: list[str]) -> None:
    build(site := ROOT / "_docs", names)
    if not names:
        if not check_links(site):
            raise SystemExit("The site has broken links.")
        if not find_chromium():
            print("The search was not checked, since Chromium is not installed.")
        elif not check_search(site):
            raise SystemExit("The site's search misses an answer.")
    print("Wrote _docs/. To read it: python -m http.server --bind 127.0.0.1 --directory _docs")


if __name__ == "__main__":
    main(sys.argv[1:])
