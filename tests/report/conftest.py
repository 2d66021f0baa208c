import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from isaac_tune.cli.main import main
from tests.report.reading import wait_until_drawn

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
def as_phone(browser):
    def as_phone():
        screen = {"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": True}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})

    yield as_phone
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})


@pytest.fixture
def open_report(browser):
    """Afterwards the console must be clean: an error in a script, or a request that the page's policy refused, fails."""

    def open_report(folder):
        assert main(["report", str(folder)]) == 0
        browser.get((folder / "report.html").as_uri())
        wait_until_drawn(browser)
        return browser

    yield open_report
    assert [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
