"""Draw docs/report.png, the README's picture, from the report of the study in docs/study. It needs Chromium."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

from isaac_tune.cli.main import main

DOCS = Path(__file__).parents[1] / "docs"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --window-size=1100,1800"
)
KEEP_THE_ESSENTIALS = """
const rest = "main > :not(#verdict, #terms), #verdict > :not(h2, .standings, .bound), #terms figure:nth-child(n + 4)";
document.querySelectorAll(rest).forEach((node) => node.remove());
"""


def draw(page: Path) -> None:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, Service(shutil.which("chromedriver"))) as browser:
        browser.get(page.as_uri())
        WebDriverWait(browser, 120).until(lambda _: browser.execute_script("return document.body.ariaBusy") == "false")
        browser.execute_script(KEEP_THE_ESSENTIALS)
        browser.find_element("css selector", "main").screenshot(str(DOCS / "report.png"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(["report", str(DOCS / "study/auto"), "--output", f"{scratch}/report.html"])
        draw(Path(scratch, "report.html"))
