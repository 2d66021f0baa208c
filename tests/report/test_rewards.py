"""The terms and the videos on the page, in a real browser."""

import base64
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.report.reading import axis_range, texts, wait_until_drawn
from tests.report.test_watch import watching
from tests.support.helpers import ENERGY, wait_until

RECORD = """
const done = arguments[0], canvas = Object.assign(document.createElement("canvas"), {width: 64, height: 48});
const recorder = new MediaRecorder(canvas.captureStream(), {mimeType: "video/webm"});
const paint = setInterval(() => canvas.getContext("2d").fillRect(Math.random() * 64, 0, 5, 48), 30);
recorder.ondataavailable = ({data}) => {
  clearInterval(paint);
  Object.assign(new FileReader(), {onload: ({target}) => done(target.result)}).readAsDataURL(data);
};
recorder.onstart = () => setTimeout(() => recorder.stop(), 600);
recorder.start();
"""
WIDTHS = "return [...document.querySelectorAll('#videos video')].map(video => video.videoWidth)"


@pytest.fixture
def recorded(reward_sweep, browser, tmp_path, project):
    browser.get("about:blank")
    video = base64.b64decode(browser.execute_async_script(RECORD).partition("base64,")[2])
    (tmp_path / "gait.webm").write_bytes(video)
    (project / "old.webm").write_bytes(b"a video of the user's own, which no run recorded")
    space = {ENERGY: {"loguniform": [-0.5, -0.005]}, "task.video": str(tmp_path / "gait.webm")}
    settings = {"strategy": "auto", "num_samples": 6, "seed": 1, "require": "{term/energy} <= 0.5 * defaults"}
    return reward_sweep(space, **settings), video


def test_report_shows_the_goal_the_terms_and_both_videos_and_holds_them_itself(recorded, open_report):
    result, _ = recorded
    page = open_report(result.dir)
    assert texts(page, "#verdict h2") == ["The goal is met on fresh seeds"]
    assert texts(page, "#verdict .bound")[0].startswith("Met: {term/energy} <= 0.5 * defaults")
    assert texts(page, "#terms td:first-child") == ["progress", "energy", "action_rate", "survival"]
    assert page.execute_script("return document.getElementById('term-1').data.length") == len(result.runs)
    assert texts(page, "#term-1 .shape-label-text") == ["at most 3.996"]
    assert 8 < axis_range(page, "#term-1")[1] < 12
    assert axis_range(page, "#parameter-0", "xaxis") == pytest.approx([-0.22, -2.38], abs=0.01)  # from -0.5 to -0.005

    assert texts(page, "#videos b") == ["Best tuned", "Defaults"]
    assert texts(page, "#videos code") == ["step-500.webm"] * 2
    for video in result.dir.glob("runs/**/*.webm"):
        video.unlink()
    page.refresh()
    wait_until(lambda: page.execute_script(WIDTHS) == [64, 64])


def test_watch_plays_the_videos_that_it_shows_and_serves_no_other_file(recorded, browser):
    result, video = recorded
    with watching(result.dir) as (address, _):
        browser.get(address)
        wait_until_drawn(browser)
        wait_until(lambda: browser.execute_script(WIDTHS) == [64, 64])
        browser.get("about:blank")

        def fetch(path, **headers):
            connection = HTTPConnection(urlsplit(address).netloc)
            connection.request("GET", urlsplit(address).path + path, headers=headers)
            answer = connection.getresponse()
            return answer.status, answer.read()

        assert fetch("video/0001") == (200, video)
        assert fetch("video/0001", Range="bytes=2-5") == (206, video[2:6])
        assert fetch("video/0001", Range="bytes=99999999-")[0] == 416
        assert [fetch(path)[0] for path in ("video/0002", "video/../journal.jsonl")] == [404, 404]
