import contextlib
import json
import re
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from selenium.webdriver import ActionChains

from isaac_tune.cli.main import main
from isaac_tune.report import watch as feed
from isaac_tune.store.driver_lock import DriverLock
from isaac_tune.store.paths import SweepFolder
from tests.report.reading import axis_range, click, find, texts, wait_until_drawn
from tests.report.recorded import record_ppo
from tests.support.helpers import contents, start_cli, wait_until


@contextlib.contextmanager
def watching(folder):
    with start_cli("watch", folder, "--port", 0) as process:
        yield re.search(r"http://\S+", process.stdout.readline())[0], process


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_page_follows_a_live_sweep_and_keeps_what_the_reader_chose(held_sweep, browser, as_phone, screen):
    if screen == "phone":
        as_phone()
    held_sweep.start({"x": {"choice": [1, 2, 3]}})
    held_sweep.wait_for("0001", "0002")
    with watching("out") as (address, _):
        browser.get(address)
        wait_until_drawn(browser)
        assert texts(browser, "#verdict h2") == ["No run has completed yet"]
        assert texts(browser, ".flight .figure")[4:7] == ["progress 50%", "latest 2", "rank 1 of 2"]

        click(browser, ".flight [data-run='0002']")
        assert "Logging experiment" in texts(browser, "#selection pre")[0]
        find(browser, "#filter").send_keys("completed")
        browser.execute_script("document.getElementById('curves').scrollIntoView()")
        if screen == "desktop":
            drag = ActionChains(browser).move_to_element_with_offset(find(browser, "#curves"), -100, -50)
            drag.click_and_hold().move_by_offset(100, 40).move_by_offset(100, 40).release().perform()
            wait_until(lambda: axis_range(browser, "#curves", "xaxis")[0] > 1)
        zoom = axis_range(browser, "#curves", "xaxis")

        held_sweep.release()
        wait_until(lambda: texts(browser, "#summary .badge") == ["finished"])
        wait_until_drawn(browser)
        assert (texts(browser, "#verdict .score"), texts(browser, "#in-flight")) == (["3"], [])
        assert texts(browser, "#selection :is(h3, .badge)") == ["Run 0002", "completed"]
        assert texts(browser, "#runs tbody button") == ["0003", "0002", "0001"]
        assert find(browser, "#filter").get_property("value") == "completed"
        assert abs(browser.execute_script("return document.getElementById('curves').getBoundingClientRect().top")) < 30
        assert (axis_range(browser, "#curves", "xaxis") == zoom) == (screen == "desktop")
        assert [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    assert "No update since" in wait_until(lambda: texts(browser, "#connection")[0])
    browser.get("about:blank")
    browser.get_log("browser")


def test_tab_takes_the_name_of_a_sweep_that_starts_after_the_page_was_opened(tmp_path, browser):
    SweepFolder.at(tmp_path).journal.touch()
    with watching(tmp_path) as (address, _):
        browser.get(address)
        assert "cartpole" not in browser.title
        record_ppo(tmp_path, 10)
        wait_until(lambda: texts(browser, "h1") == ["cartpole"])
        assert browser.title == "cartpole: sweep report"
        browser.get("about:blank")


def test_server_answers_only_the_loopbacks_names_with_only_the_report(tmp_path, capsys):
    before = contents(record_ppo(tmp_path, 10))
    with watching(tmp_path) as (address, process):
        port, own = urlsplit(address).port, urlsplit(address).path.rstrip("/")

        def status_of(path, host="localhost:9000", method="GET", token=own):
            with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                connection.request(method, token + path, headers={"Host": host})
                return connection.getresponse().status

        assert [status_of(path) for path in ("/", "/update?since=x", "/journal.jsonl", "/../x")] == [200, 200, 404, 404]
        assert [status_of("/", host) for host in ("example.org", "localhost.example.org", "")] == [403] * 3
        for token in ("", own[:-1], own + "x"):
            assert [status_of(path, token=token) for path in ("/", "/update?since=x")] == [403, 403]
        with watching(tmp_path) as (other_address, _):
            assert status_of("/", token=urlsplit(other_address).path.rstrip("/")) == 403
        assert status_of("/", method="POST") == 501
        listening = [
            each.laddr for each in psutil.net_connections() if (each.pid, each.status) == (process.pid, "LISTEN")
        ]
        assert listening == [("127.0.0.1", port)]
        assert main(["watch", str(tmp_path), "--port", str(port)]) == 2
        assert "Choose another --port" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_update_holds_what_changed_and_reads_no_line_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "_REST_FOR_EACH_SECOND_OF_WORK", 0)
    folder = SweepFolder.at(record_ppo(tmp_path, 60, slots=1))
    opening, first_launch, *lines = folder.journal.read_text().splitlines(keepends=True)
    folder.journal.write_text("".join([opening, first_launch, *lines[:80]]))

    def changed():
        nonlocal version
        update = source.update(version)
        version = update["version"]
        return {key: part for key, part in update["parts"].items() if key.startswith("run/")}

    with DriverLock(folder):
        source, version = feed.Feed(folder), ""
        assert len(changed()) == 41
        with folder.journal.open("r+") as journal:
            journal.write("?")  # a reader that began again would now fail
        progress = {"started": 1.0, "last_step": 1, "length": 9, "metric": "r"}
        folder.live.write_text(json.dumps({"0041": progress | {"curve": {"steps": [1], "values": [5], "count": 1}}}))
        assert {key: run["curve"] for key, run in changed().items()} == {"run/0041": [5]}
        with folder.journal.open("a") as journal:
            journal.write(lines[80] + lines[81][:20])
        assert {key: run["outcome"] for key, run in changed().items()} == {"run/0041": json.loads(lines[80])["outcome"]}

    record_ppo(Path(folder.root), 10)  # another sweep in its place
    assert sum(run is None for run in changed().values()) == 31
