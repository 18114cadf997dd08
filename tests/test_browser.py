"""The explorer in real JupyterLab, driven by Chromium.

With SYNTAXPROBE_SCREENSHOTS set to a folder, the test leaves a picture of each theme there. The
front page's is made by:

    SYNTAXPROBE_SCREENSHOTS=runs pytest tests/test_browser.py && cp runs/explorer.png nbs/images
"""

import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from PIL import Image, ImageOps, ImageStat
from playwright.sync_api import expect, sync_playwright

NOTEBOOK = Path(__file__).parent.parent / "nbs" / "explore" / "layers.ipynb"
PATIENCE = 120  # Seconds, for a busy machine
OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]


@pytest.fixture(scope="module")
def chromium(require):
    found = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    require(found, "chromium")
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
def lab(chromium, tmp_path_factory):
    """The address of a copy of the layers notebook, in a JupyterLab with settings of its own."""
    home, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    shutil.copy(NOTEBOOK, home)
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    environment = os.environ | {name: str(home / name) for name in folders}
    command = [sys.executable, "-m", "jupyterlab", *OPTIONS]
    with subprocess.Popen(command, cwd=home, env=environment | {"JUPYTER_TOKEN": token}) as server:
        try:
            url = address(server, home / "JUPYTER_RUNTIME_DIR")
            yield f"{url}lab/tree/{NOTEBOOK.name}?token={token}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def page(chromium, lab):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1440, "height": 1500}, device_scale_factor=1.5)
        page.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        page.goto(lab)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
        )
        yield page
        browser.close()


def photograph(element, name):
    """The mean brightness of an element, from 0 to 255."""
    image = Image.open(io.BytesIO(element.screenshot())).convert("RGB")
    if folder := os.environ.get("SYNTAXPROBE_SCREENSHOTS"):
        Path(folder).mkdir(parents=True, exist_ok=True)
        framed = ImageOps.expand(image, border=16, fill=image.getpixel((0, image.height - 1)))
        framed.save(Path(folder) / f"{name}.png", optimize=True)
    return ImageStat.Stat(image.convert("L")).mean[0]


def test_run_all_then_slide_and_type(page):
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(page.locator(".syntaxprobe-explorer")).to_have_count(2)
    explorer = page.locator(".syntaxprobe-explorer").first
    scores, sentence = (explorer.locator(f".syntaxprobe-{n}") for n in ("scores", "sentence"))
    expect(scores.locator("svg[role=img]")).to_have_count(3)

    def arcs(kind):
        return sentence.locator(f"[data-kind={kind}] > title").all_text_contents()

    explorer.get_by_role("button", name="Show the sentence").click()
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
    assert not explorer.locator("script, mjx-container, [role=alert]").count()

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
