"""Type a newcomer's questions into the built site's search box, in Chromium.

python -m scripts.check_search _docs
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from playwright.sync_api import Page, sync_playwright

# Each answer must be among the first three hits.
ANSWERS = {
    "UUAS": "/reference/glossary.html#uuas",
    "sweep": "/reference/api/run_an_experiment.html#def-sweep",
    "load_treebank": "/reference/api/load_a_corpus.html#def-load_treebank",
    "own treebank": "/tutorials/your_own.html#your-own-treebank",
}


def find_chromium() -> str | None:
    "The path of an installed Chromium or Chrome."
    names = "chromium", "chromium-browser", "google-chrome"
    return next(filter(None, map(shutil.which, names)), None)


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def browsing(site: Path) -> Iterator[Page]:
    "A browser's tab, whose addresses are relative to `site`, which is served on loopback."
    handler = partial(_QuietHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            browser = playwright.chromium.launch(executable_path=find_chromium())
            page = browser.new_page(base_url=f"http://127.0.0.1:{server.server_port}")
            page.set_default_timeout(120_000)  # For a busy machine
            yield page
        finally:
            server.shutdown()


def hits(page: Page, query: str) -> list[str]:
    "Where the results of a search lead, best first."
    page.goto("/reference/api.html")  # Afresh, so that no earlier results are on screen
    page.locator("#quarto-search button").click()
    page.locator(".aa-Input").fill(query)
    page.locator("a.search-result-link, .quarto-search-no-results").first.wait_for()
    links = page.locator("a.search-result-link").evaluate_all("all => all.map(a => a.href)")
    return [f"{url.path}#{url.fragment}".rstrip("#") for url in map(urlsplit, links)]


def check_search(site: Path) -> bool:
    "Whether every search finds its answer. Those that do not are printed."
    with browsing(site) as page:
        found = {query: hits(page, query)[:3] for query in ANSWERS}
    missed = [query for query, answer in ANSWERS.items() if answer not in found[query]]
    for query in missed:
        print(f"A search for {query!r} gives {found[query]}, and not {ANSWERS[query]}.")
    return not missed


if __name__ == "__main__":
    sys.exit(not check_search(Path(sys.argv[1])))
