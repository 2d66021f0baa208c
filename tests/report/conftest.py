import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from isaac_tune.cli.main import main
from tests.support.helpers import wait_until

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,1000"
)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not (program and (driver := shutil.which("chromedriver"))):
        pytest.skip("needs Chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, Service(driver)) as chrome:
        yield chrome


@pytest.fixture
def open_report(browser):
    """Afterwards the console must be clean: an error in a script, or a request that the page's policy refused, fails."""

    def open_report(folder):
        assert main(["report", str(folder)]) == 0
        browser.get((folder / "report.html").as_uri())
        wait_until(lambda: browser.execute_script("return document.body.ariaBusy") == "false")
        return browser

    yield open_report
    assert [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
