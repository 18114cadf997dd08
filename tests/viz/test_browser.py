"""The explorer in real JupyterLab, driven by Chromium.

With SYNTAXPROBE_SCREENSHOTS set to a folder, the test leaves a picture of each theme there. The
front page's is made by:

    SYNTAXPROBE_SCREENSHOTS=runs pytest tests/viz/test_browser.py
    cp runs/explorer.png nbs/images
"""

import io
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image, ImageOps, ImageStat
from playwright.sync_api import expect, sync_playwright

import syntaxprobe as sp
from scripts.check_search import find_chromium
from testkit import explorer_screen as screen
from testkit.paths import ROOT
from testkit.toy_explorer import ENCODERS, two_runs
from testkit.toy_tasks import Spelling, toy_tasks

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("brief_training")]

SCREENSHOTS = os.environ.get("SYNTAXPROBE_SCREENSHOTS")
NOTEBOOK = ROOT / "nbs" / "explore" / "layers.ipynb"
PATIENCE = 120  # Seconds, for a busy machine
LONG_NAME = "a-laboratory/" + "roberta_large_tuned_on_treebanks_" * 4
TOY_CELLS = [
    "from testkit.toy_explorer import ENCODERS, treebanks\n"
    "sp.explore('runs', treebank=[*treebanks().values()], encoders=[*ENCODERS.values()])",
    "from testkit.toy_tasks import Spelling, toy_tasks\n"
    "sp.explore('tasks', tasks=toy_tasks().values(), encoders=Spelling())",
    "sp.explore('long-names')",
]
OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LanguageServerManager.autodetect=False",
    "--ServerApp.terminals_enabled=False",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]


@pytest.fixture(scope="module")
def chromium(require):
    require(found := find_chromium(), "chromium")
    return found


def address(server, runtime):
    """Where the server says that it listens, once it does."""
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        for file in runtime.glob("jpserver-*.json"):
            with suppress(json.JSONDecodeError):
                return json.loads(file.read_text())["url"]
        time.sleep(0.1)
    pytest.fail("JupyterLab did not start")


@pytest.fixture(scope="module")
def home(chromium, tmp_path_factory):
    """A folder with the layers notebook, in which further cells explore toy results."""
    folder, notebook = tmp_path_factory.mktemp("lab"), json.loads(NOTEBOOK.read_text("utf-8"))
    blank = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": []}
    for number, source in enumerate(TOY_CELLS):
        notebook["cells"].append(blank | {"id": f"toy-{number}", "source": source})
    (folder / NOTEBOOK.name).write_text(json.dumps(notebook))
    return folder


@pytest.fixture(scope="module")
def results(home):
    (swept := two_runs()).save(home / "runs")
    sp.Results(
        replace(cell, labels=cell.labels | {"model": LONG_NAME + cell.labels["model"]})
        for cell in swept.cells
    ).save(home / "long-names")
    return swept


@pytest.fixture(scope="module")
def task_results(home):
    tasks = [toy_tasks()[name] for name in ("classes", "rare")]
    (swept := sp.sweep(Spelling(), tasks=tasks, layers=1)).save(home / "tasks")
    return swept


@pytest.fixture(scope="module")
def lab(home, results, task_results):
    """The notebook's address, in a JupyterLab with settings of its own."""
    token = secrets.token_hex()
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    environment = os.environ | {name: str(home / name) for name in folders}
    paths = [str(ROOT), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    command = [sys.executable, "-m", "jupyterlab", *OPTIONS]
    with subprocess.Popen(command, cwd=home, env=environment | {"JUPYTER_TOKEN": token}) as server:
        try:
            url = address(server, home / "JUPYTER_RUNTIME_DIR")
            yield f"{url}lab/tree/{NOTEBOOK.name}?token={token}"
        finally:
            server.terminate()


def wait_for_kernel(page):
    status = "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus"
    page.wait_for_function(f"{status} == 'idle'", polling=200)


@pytest.fixture(scope="module")
def page(chromium, lab):
    with sync_playwright() as playwright:
        # Emulating a graphics card would take most of this test's time.
        flags = ["--disable-gpu", "--disable-software-rasterizer"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(
            viewport={"width": 1440, "height": 1500},
            device_scale_factor=1.5 if SCREENSHOTS else 1,
            reduced_motion="reduce",
        )
        page.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        page.goto(lab)
        page.add_style_tag(content="* {animation: none !important; transition: none !important}")
        wait_for_kernel(page)
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        yield page
        browser.close()


def photograph(element, name):
    """The mean brightness of an element, from 0 to 255."""
    image = Image.open(io.BytesIO(element.screenshot())).convert("RGB")
    if SCREENSHOTS:
        Path(SCREENSHOTS).mkdir(parents=True, exist_ok=True)
        framed = ImageOps.expand(image, border=16, fill=image.getpixel((0, image.height - 1)))
        framed.save(Path(SCREENSHOTS) / f"{name}.png", optimize=True)
    return ImageStat.Stat(image.convert("L")).mean[0]


def find_explorer(page, code):
    """The explorer of the first code cell that has `code`. Cells out of sight are not built."""
    page.evaluate(
        """async code => {
            const notebook = jupyterapp.shell.currentWidget.content;
            const has = ({model}) =>
                model.type == "code" && model.sharedModel.source.includes(code);
            const cell = notebook.widgets.find(has);
            await notebook.scrollToCell(cell, "start");
            cell.node.dataset.code = code;
        }""",
        code,
    )
    explorer = page.locator(f'[data-code="{code}"] .syntaxprobe-explorer')
    expect(explorer).to_be_visible()
    return explorer


def overflows(explorer):
    """Whether any part of it scrolls sideways."""
    return explorer.evaluate(
        """explorer => [...explorer.querySelectorAll("div")].some(
            e => getComputedStyle(e).overflowX == "auto" && e.scrollWidth > e.clientWidth + 8)"""
    )


def test_run_all_then_slide_and_type(page):
    compared = find_explorer(page, "compare=")
    expect(compared.locator(".syntaxprobe-headline")).to_have_count(2)
    if SCREENSHOTS:
        photograph(compared, "two-models")
    explorer = find_explorer(page, "sp.explore()")
    scores, sentence = (explorer.locator(f".syntaxprobe-{n}") for n in ("scores", "sentence"))
    expect(scores.locator("svg[role=img]")).to_have_count(3)

    def arcs(kind):
        return sentence.locator(f"[data-kind={kind}] > title").all_text_contents()

    explorer.locator("button", has_text="Show the sentence").click()
    explorer.locator("[title='Next sentence']").click()
    expect(sentence).to_contain_text("Their")
    best, mark = arcs("wrong"), scores.locator(".syntaxprobe-current").first.get_attribute("cx")
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur()")
    assert photograph(explorer, "explorer") > 200

    slider = explorer.locator(".syntaxprobe-layer").first
    slider.locator(".noUi-handle").drag_to(slider.locator(".widget-label"))
    expect(sentence).to_contain_text("layer 0, rank 128")
    expect(scores).to_contain_text("layer 0, rank 128")
    assert len(arcs("wrong")) > len(best)
    assert float(scores.locator(".syntaxprobe-current").first.get_attribute("cx")) < float(mark)

    box = explorer.get_by_placeholder("Type a sentence")
    box.fill("Zoë paid $x$ for 50% of a_b in <script> 東京")
    box.press("Enter")
    expect(sentence).to_contain_text("Your sentence")
    drawn = "".join(sentence.locator("svg g > text").all_text_contents())
    assert drawn == box.input_value().replace(" ", "")
    assert arcs("predicted") and not arcs("gold")
    expect(bits := explorer.locator(".syntaxprobe-surprisal")).to_contain_text("bits in all")
    assert not explorer.locator("script, mjx-container, [role=alert]").count()
    if SCREENSHOTS:
        photograph(explorer, "surprisal")
    explorer.get_by_label("Surprisal").click()
    expect(bits).not_to_contain_text("bits in all")

    box.fill("The old ferry crossed the wide grey river and " * 5 + "sank.")
    box.press("Enter")
    expect(sentence).to_contain_text("ferry")
    assert not overflows(explorer)
    if SCREENSHOTS:
        photograph(explorer, "long-sentence")
    explorer.get_by_label("Full size").click()
    expect(explorer.locator(".syntaxprobe-shrunk")).to_have_count(0)
    assert overflows(explorer)

    explorer.locator("[title='Next sentence']").click()
    expect(sentence).to_contain_text("edges correct")
    explorer.locator(".syntaxprobe-grouping select").select_option(index=1)
    expect(explorer.locator(".syntaxprobe-breakdown")).to_contain_text("LINEAR, nsubj")
    page.evaluate(
        "jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
    )
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    assert photograph(explorer, "explorer-dark") < 80
    ink = sentence.locator("svg g > text").first.evaluate("text => getComputedStyle(text).fill")
    assert ink.startswith(("rgb(255, 255, 255", "rgba(255, 255, 255"))


# Keeps a list of the controls that have appeared, and of those that a user's input has reached.
# Each button of a row of choices is a control of its own. `changed` waits for the next change.
WATCH = """explorer => {
    const inputs = "button, select, input, textarea, .noUi-handle";
    const widgets = new Map();
    const name = input => {
        if (input.matches(".widget-toggle-button")) return input.textContent.trim();
        const widget = input.closest(".jupyter-widgets");
        if (!widgets.has(widget)) widgets.set(widget, `${widgets.size}: ${input.outerHTML}`);
        return widgets.get(widget);
    };
    const seen = new Set(), moved = new Set();
    const look = () => explorer.querySelectorAll(inputs).forEach(input => seen.add(name(input)));
    look();
    new MutationObserver(look).observe(explorer, {childList: true, subtree: true});
    for (const type of ["click", "change", "keydown"]) {
        explorer.addEventListener(type, event => {
            const input = event.target.closest(inputs);
            if (input) moved.add(name(input));
        }, true);
    }
    let wake = () => {};
    const everything = {childList: true, subtree: true, characterData: true};
    new MutationObserver(() => wake()).observe(explorer, everything);
    explorer.changed = () => new Promise(resolve => setTimeout(wake = resolve, 1000));
    explorer.unmoved = () => [...seen].filter(control => !moved.has(control));
}"""
READ = """explorer => {
    const all = selector => [...explorer.querySelectorAll(selector)];
    const texts = selector => all(selector).map(e => e.textContent.replace(/\\s+/g, " ").trim());
    const headings = ".syntaxprobe-sentence :is(text:has(tspan), div:has(> b))";
    return {
        headlines: texts(".syntaxprobe-headline > span, .syntaxprobe-tile"),
        points: texts(".syntaxprobe-scores :is(circle, rect) > title"),
        levels: texts(".syntaxprobe-scores span:has(> svg) > span:has(b:not(:empty))"),
        listing: texts("[title=Sentence] option"),
        sentence: texts(".syntaxprobe-sentence")[0],
        verdicts: all(headings).map(heading => [...heading.children].map(part => part.textContent)),
        word_values: texts(".syntaxprobe-sentence svg:not([aria-label^=Reference]) title"),
        bars: texts(".syntaxprobe-breakdown g > title"),
        alerts: texts("[role=alert]"),
    };
}"""


def read(explorer):
    """The lines of the screen that have numbers, in the form of `explorer_screen`."""
    shown = explorer.evaluate(READ)
    shown["points"] = [line for line in shown["points"] if not line.endswith("not trained")]
    shown["listing"] = [re.match(r"\d+\. (\[.*?\] )?", line)[0] for line in shown["listing"]]
    shown["place"] = re.findall(r"\d+ of \d+ \w+ sentences", shown.pop("sentence"))
    details = r", (\w+ probe|on a sentence of \w+)"
    shown["verdicts"] = [
        f"{re.sub(details, '', label)}: {note}" for label, note in shown["verdicts"] if note
    ]
    wording = r" \(\w+\)(?=:)|predicted (depth|distance) |, reference \d+$"
    shown["word_values"] = [
        re.sub(wording, "", line) for line in shown["word_values"] if not re.search("[←→]", line)
    ]
    return shown


def unmatched(lines, others, agrees):
    by_words = {}
    for other in others:
        by_words.setdefault(screen.NUMBER.sub("", other), []).append(other)
    return [
        line
        for line in lines
        if not any(agrees(line, other) for other in by_words.get(screen.NUMBER.sub("", line), ()))
    ]


def differences(shown, wanted, view):
    found = {}
    for part, lines in wanted.items():
        wrong = unmatched(shown[part], lines, screen.agrees)
        lacking = unmatched(lines, shown[part], lambda a, b: screen.agrees(b, a))
        if part == "word_values" and view == "arcs" and shown[part]:
            lacking = []
        if part == "listing" and not all(map(screen.agrees, shown[part], lines)):
            wrong, lacking = shown[part], lines
        if wrong or lacking:
            found[part] = {"shown": wrong[:8], "lacking": lacking[:8]}
    return found | ({"alerts": shown["alerts"]} if shown["alerts"] else {})


class Driver:
    """Moves an explorer's controls, and after each move waits for the screen that is right."""

    def __init__(self, explorer, choices):
        self.explorer, self.at = explorer, choices
        explorer.evaluate(WATCH)
        self.check()

    def check(self, **changes):
        vars(self.at).update(changes)
        wanted = {part.__name__: list(part(self.at)) for part in screen.PARTS}
        deadline = time.monotonic() + PATIENCE
        while found := differences(read(self.explorer), wanted, self.at.view):
            assert time.monotonic() < deadline, f"after {changes}: {json.dumps(found, indent=1)}"
            self.explorer.evaluate("explorer => explorer.changed()")

    def press(self, name, **changes):
        self.explorer.locator("button", has_text=re.compile(rf"^\s*{name}\s*$")).click()
        self.check(**changes)

    def select(self, menu, label, **changes):
        menu.select_option(label=label)
        self.check(**changes)

    def slide(self, number, key, **changes):
        """The sliders are the first pick's layer and rank, and then the second's."""
        self.explorer.locator(".noUi-handle").nth(number).press(key)
        self.check(**changes)

    def type(self, placeholder, text, **changes):
        (box := self.explorer.get_by_placeholder(placeholder)).fill(text)
        box.press("Enter")
        self.check(**changes)

    def type_rank(self, row, rank):
        (box := self.explorer.locator(".syntaxprobe-rank input").nth(row)).fill(str(rank))
        box.press("Enter")
        self.check(**{"compare_" * row + "rank": rank})

    def menu(self, option, number=0):
        return self.explorer.locator("select").filter(has_text=option).nth(number)


def best(results, model):
    labels = results.cell("distance", model=model).labels
    return labels["layer"], labels["rank"]


def move_to(drive, row, layer, rank):
    """Step the sliders of the first or the second pick, each at least once."""
    prefix = "compare_" * row
    for slider, name, stops, end in [(0, "layer", [0, 1], layer), (1, "rank", [2, 4], rank)]:
        other = stops[end == stops[0]]
        for stop in [other, end]:
            if stop != (now := getattr(drive.at, prefix + name)):
                key = "ArrowRight" if stop > now else "ArrowLeft"
                drive.slide(2 * row + slider, key, **{prefix + name: stop})


def test_every_control_shows_the_librarys_numbers(page, home, results):
    explorer = find_explorer(page, "treebank=")
    drive = Driver(explorer, screen.Choices(results, "alpha", *best(results, "alpha")))
    at, grouping = drive.at, explorer.locator(".syntaxprobe-grouping select")

    drive.press("Show the sentence", view="arcs")
    explorer.locator("[title='Next sentence']").click()
    drive.check(sentence=1)
    explorer.locator("[title='Previous sentence']").click()
    drive.check(sentence=0)
    drive.select(drive.menu("Worst first"), "Worst first", order="worst", sentence=None)
    drive.select(grouping, "Relation", by="relation")
    move_to(drive, 0, layer=1, rank=4)
    explorer.locator("[title=Sentence] select, select[title=Sentence]").select_option(index=2)
    drive.check(sentence=int(screen.listing(at)[2].split(".")[0]) - 1)
    drive.slide(0, "ArrowLeft", layer=0)  # The sentence that was chosen stays.
    drive.press("Test", split="test", sentence=None)
    drive.type("Search", "and", search="and")
    drive.type("Search", "", search="")
    drive.press("DSpr", metric="dspr")
    drive.press("Distances", view="distances")
    drive.press("Dev", split="dev")

    drive.press("DepProbe", probe="depprobe", metric="las", view="arcs")
    drive.select(grouping, "Head direction", by="head_direction")
    for name, metric in [
        ("UAS", "uas"),
        ("Label", "label_accuracy"),
        ("UUAS", "uuas"),
        ("LAS", "las"),
    ]:
        drive.press(name, metric=metric)
    drive.press("UPOS", probe="upos", metric="accuracy", view="labels")
    drive.press("Bits", metric="bits_per_label")
    drive.press("Accuracy", metric="accuracy")
    drive.press("Depth", probe="depth", metric="root_accuracy", view="depths")
    drive.select(grouping, "Sentence length, in words", by="sentence_length")
    drive.press("NSpr", metric="nspr")
    drive.press("Root", metric="root_accuracy")
    drive.press("Labels", view="labels")
    drive.press("Distance", probe="distance", metric="uuas", view="arcs")

    layer, rank = best(results, "beta")
    beta = screen.run_name("beta")
    drive.select(
        drive.menu("Compare with"), beta, compare="beta", compare_layer=layer, compare_rank=rank
    )
    drive.select(grouping, "Relation", by="relation")
    move_to(drive, 1, layer=0, rank=2)
    drive.type_rank(1, 4)
    explorer.get_by_label("Full size").click()
    if SCREENSHOTS:
        photograph(explorer, "two-treebanks")
    drive.press("Depths", view="depths")
    drive.select(grouping, "Depth of the dependent", by="depth")
    drive.press("Arcs", view="arcs")
    drive.type("Type a sentence", "Otters swim far", words=["Otters", "swim", "far"])
    expect(explorer).to_contain_text("No surprisal is shown")
    explorer.get_by_label("Surprisal").click()
    expect(explorer).not_to_contain_text("No surprisal is shown")
    drive.select(grouping, "Arc length, in words", by="arc_length")

    plays = explorer.locator(".widget-play button:first-child")  # Each ends at the untrained layer.
    plays.first.click()
    drive.check(layer=2)
    drive.type_rank(0, 3)
    if SCREENSHOTS:
        photograph(explorer, "untrained")
    options = {"probes": ["distance", "depth", "depprobe", "upos"], "punctuation": "ptb"}
    trained = sp.sweep(ENCODERS["alpha"], screen.TREEBANKS["north"], layers=2, ranks=3, **options)
    drive.press("Train this cell", results=results + trained)
    plays.last.click()
    drive.check(compare_layer=2)
    drive.select(drive.menu("Compare with"), "Compare with…", compare="")
    drive.select(drive.menu(beta), beta, model="beta", layer=layer, rank=rank)

    drive.select(drive.menu("Layer curve"), "Breakdown")
    (name := explorer.locator("input[type=text]").last).fill("bars.svg")
    name.press("Enter")
    drive.press("Save figure")
    expect(explorer).to_contain_text("Saved as bars.svg")
    saved = (home / "bars.svg").read_text()
    assert f"rank {rank}, on south (dev)" in saved and f"layer {layer}" in saved
    assert explorer.evaluate("explorer => explorer.unmoved()") == []


def test_the_menu_of_tasks_shows_each_tasks_numbers(page, task_results):
    explorer = find_explorer(page, "tasks=")
    explorer.evaluate(WATCH)
    for task, metric, name in [("rare", "f1", "F1"), ("classes", "accuracy", "Accuracy")]:
        explorer.locator(".syntaxprobe-task select").select_option(label=task)
        score = task_results.cell(task).values["dev"][metric]
        expect(explorer.locator(".syntaxprobe-headline")).to_contain_text(
            f"{name} {100 * score:.1f}"
        )
    unmoved = explorer.evaluate("explorer => explorer.unmoved()")
    assert "Test" in unmoved and not any(">rare<" in control for control in unmoved)


def test_long_names_fit(page):
    explorer = find_explorer(page, "long-names")
    explorer.locator("select", has_text="Compare with").select_option(index=2)
    expect(explorer.locator(".syntaxprobe-headline")).to_have_count(2)
    expect(explorer.locator(".syntaxprobe-headline").first).to_contain_text(LONG_NAME)
    if SCREENSHOTS:
        photograph(explorer, "long-names")
    outside = explorer.evaluate(
        """explorer => [...explorer.querySelectorAll("select, span, svg text")].filter(part => {
            const box = part.getBoundingClientRect();
            const frame = (part.closest("svg") ?? explorer).getBoundingClientRect();
            return box.width && (box.left < frame.left - 2 || box.right > frame.right + 2);
        }).map(part => part.outerHTML)"""
    )
    assert outside == [] and not overflows(explorer)


def test_a_reopened_notebook_shows_a_still_picture(page, home):
    find_explorer(page, "sp.explore()")
    still = page.locator('[data-code="sp.explore()"] img')
    expect(still).to_be_attached()
    expect(still).to_be_hidden()
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    shutil.copy(home / NOTEBOOK.name, home / "reopened.ipynb")  # It gets a kernel of its own.
    page.evaluate("void jupyterapp.commands.execute('docmanager:open', {path: 'reopened.ipynb'})")
    page.wait_for_function("jupyterapp.shell.currentWidget.context?.path == 'reopened.ipynb'")
    try:
        page.evaluate("jupyterapp.shell.currentWidget.node.dataset.reopened = true")
        notebook = page.locator("[data-reopened]")
        dead = notebook.get_by_text("model not found").first
        expect(dead).to_be_attached()
        expect(dead).to_be_hidden()
        expect(notebook.locator("img[alt^='<Explorer of']").first).to_be_visible()
        if SCREENSHOTS:
            photograph(notebook, "reopened")
    finally:
        page.evaluate("jupyterapp.shell.currentWidget.dispose()")
