"""The page as a reader meets it, on a desktop and on a phone."""

from itertools import combinations

import pytest
from selenium.webdriver import Keys

from tests.report.reading import axis_range, boxes, click, find, texts, wait_until_drawn
from tests.report.recorded import TRACKING, record_awkward
from tests.support.helpers import wait_until


@pytest.fixture(params=["desktop", "phone"])
def page(request, tmp_path, as_phone, open_report):
    if request.param == "phone":
        as_phone()
    return open_report(record_awkward(tmp_path))


def overlap(first, second):
    across = min(first["right"], second["right"]) - max(first["left"], second["left"])
    down = min(first["bottom"], second["bottom"]) - max(first["top"], second["top"])
    return across > 1 and down > 1


def listed(page, words):
    find(page, "#filter").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, words)
    return sorted(texts(page, "#runs tbody button"))


def test_words_and_charts_can_be_read(page):
    width = page.execute_script("return document.documentElement.clientWidth")
    assert (
        page.execute_script("return document.documentElement.scrollWidth") <= width <= page.get_window_size()["width"]
    )
    lines = "return [...document.querySelectorAll('.values .figure')].map(n => n.getClientRects().length)"
    assert set(page.execute_script(lines)) == {1}
    assert max(box["height"] for box in boxes(page, ".standing .score")) < 50
    assert max(box["height"] for box in boxes(page, ".values tr")) < 130

    for chart in page.execute_script("return [...document.querySelectorAll('.chart')].map(n => '#' + n.id)"):
        (whole,) = boxes(page, chart)
        labels = boxes(page, f"{chart} :is(.legend, .xtitle, .ytitle, .xtick text)")
        drawn = boxes(page, f"{chart} .nsewdrag")[:1] + [box for box in labels if box["width"]]
        assert not [pair for pair in combinations(drawn, 2) if overlap(*pair)], chart
        assert all(whole["top"] - 2 <= box["top"] and box["bottom"] <= whole["bottom"] + 2 for box in drawn), chart
        assert all(whole["left"] - 2 <= box["left"] and box["right"] <= whole["right"] + 2 for box in drawn), chart
        assert drawn[0]["height"] > 40, chart

    for chart in ("#curves", "#parameter-1", "#trade-off", "#progress"):
        low, high = axis_range(page, chart)
        assert -500 < low < 1050 < 1600 < high < 2000, chart
    assert texts(page, "#parameter-0 .xtick") == ["0.005", "0.01", "0.02"]
    assert [text[-5:] for text in texts(page, "#parameter-3 .xtick")] == ["_gaps", "boxes", "lopes", "alone", "d_ice"]
    assert texts(page, "#importance .ytick")[0].endswith("plane_exp.weight")
    assert texts(page, "#curves .ytitle")[0].endswith("horizontal_plane")
    assert len(texts(page, "#verdict .badge")) == 2
    assert [text.split(",")[0] for text in texts(page, ".advice")] == [f"The best {TRACKING}"]
    assert [text[:24] for text in texts(page, "#failures summary")] == [
        "4 crashed out of memory:",
        "1 crashed AssertionError",
        "1 crashed AssertionError",
    ]


def test_runs_can_be_found_and_looked_into(page):
    assert listed(page, "best") == ["0029", "0030", "0032"]
    assert listed(page, "defaults") == ["0001", "0031", "0033"]
    assert listed(page, "failed") == ["0023", "0024", "0025", "0026", "0027", "0028"]

    row = "#runs [data-run='0027'] button"
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", find(page, row))
    place = page.execute_script("return scrollY")
    click(page, row)
    assert (page.execute_script("return scrollY"), find(page, "#selection h3").is_displayed()) == (place, True)
    assert "assert torch.isfinite(obs).all()" in texts(page, "#selection pre")[0]
    rings = "return arguments[0].data.filter(trace => trace.marker.size > 15).map(trace => trace.customdata)"
    assert page.execute_script(rings, find(page, "#parameter-1")) == [["0027"]]
    find(page, "#travel").click()
    assert abs(boxes(page, "#curves")[0]["top"]) < 2
    find(page, "#travel").click()
    assert page.execute_script("return scrollY") == place
    find(page, "#clear").click()

    listed(page, "")
    click(page, "#runs th[data-column='score'] button")
    assert texts(page, "#runs tbody td:nth-child(3)")[0] == "-3000000"
    click(page, "#more")
    click(page, "#runs th[data-column='parameter agent.minibatch'] button")
    in_order = list(dict.fromkeys(texts(page, "#runs tbody td:nth-child(8)")))
    assert in_order == ["64", "512", "1024", "auto", "null", "default"]


def test_swipe_scrolls_and_tap_selects(tmp_path, as_phone, open_report):
    as_phone()
    page = open_report(record_awkward(tmp_path))
    page.execute_script("document.getElementById('parameter-1').scrollIntoView({block: 'center'})")
    wait_until_drawn(page)

    def touch(*points):
        for kind, (x, y) in zip(["touchStart", *["touchMove"] * 20], points, strict=False):
            page.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        page.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    cross = boxes(page, "#parameter-1 .xy2 .point")[0]
    touch((cross["x"] + cross["width"] / 2, cross["y"] + cross["height"] / 2))
    assert wait_until(lambda: texts(page, "#selection .badge"), 20) == ["crashed"]

    place, whole = page.execute_script("return scrollY"), axis_range(page, "#parameter-1")
    touch(*((200 + step, 440 - 10 * step) for step in range(9)))
    wait_until(lambda: page.execute_script("return scrollY") > place + 30, 20)
    assert axis_range(page, "#parameter-1") == whole
