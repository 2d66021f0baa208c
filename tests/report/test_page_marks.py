"""The bounds, the winner and the selected run on the page, and what a live page keeps, in a real browser."""

import threading

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select

from isaac_tune.cli.main import main
from isaac_tune.report.watch import Feed, WatchServer
from isaac_tune.store.paths import SweepFolder
from tests.report.reading import axis_range, broken_numbers, click, find, texts, traces, wait_until_drawn
from tests.report.recorded import record_bounded
from tests.support.helpers import wait_until

WINNER = "★ effort.weight=-0.3125 … (winner, n = 2)"


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    """On a phone. The tests share it, since drawing takes seconds."""
    folder = record_bounded(tmp_path_factory.mktemp("bounded"))
    assert main(["report", str(folder)]) == 0
    screen = {"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get((folder / "report.html").as_uri())
    wait_until_drawn(browser)
    yield browser
    assert [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def rings(page, chart):
    script = """return arguments[0].data
        .filter((trace) => String(trace.marker?.symbol) === "circle-open").flatMap((trace) => trace.y)"""
    return page.execute_script(script, find(page, chart))


def limits(page, chart):
    script = "return arguments[0].layout.shapes.map((shape) => [shape.x0, shape.y0, shape.label.text])"
    return page.execute_script(script, find(page, chart))


def test_bounds_are_stated_with_who_breaks_them(page):
    assert texts(page, "#bounds code") == ["abs({effort}) <= 0.5 * defaults", "{reward} > 20"]
    assert texts(page, "#bounds b") == ["at most 4", "above 20"]
    assert texts(page, "#bounds span.figure")[:2] == ["Best tuned 3 met", "Defaults 8 not met"]
    assert texts(page, "#bounds button") == ["0001", "0002", "0006"]


def test_trade_off_draws_the_bound_and_marks_the_winner(page):
    assert limits(page, "#trade-off") == [[4, 0, "at most 4"]]
    assert Select(find(page, "#x-sign")).first_selected_option.text == "lower is better"
    drawn = traces(page, "#trade-off")
    assert (drawn["winner"]["x"], drawn["winner"]["y"]) == ([3], [90])
    assert drawn["Pareto front"]["x"] == [1, 2, 3]


def test_ineligible_curves_are_dotted_and_named(page):
    drawn = traces(page, "#curves")
    dashes = {name: trace["dash"] for name, trace in drawn.items()}
    assert dashes == {"ineligible": "dot", "defaults (ineligible)": "dot", "completed": "solid", "best tuned": "solid"}
    assert drawn["ineligible"]["y"][9::11] == [110, 105]
    assert limits(page, "#curves") == [[0, 20, "above 20"]]


def test_comparison_marks_the_winner_and_its_curves_set_the_scale(page):
    assert texts(page, "#bands .legendtext") == ["defaults (ineligible, n = 1)", WINNER]
    assert texts(page, "#comparison tr.winner td")[-1] == "winner; fresh seeds"
    low, high = axis_range(page, "#bands")
    assert -20 < low <= 0 < 100 <= high < 120  # the winner's band goes from -37 to 217


def test_no_number_is_split_on_a_phone(page):
    assert page.execute_script("return document.documentElement.scrollWidth") == 390
    assert broken_numbers(page, "#comparison td, #bounds, #verdict p") == []


def test_importance_names_what_it_leaves_out(page):
    assert texts(page, "#importance-section .left-out code") == ["desired_kl"]


@pytest.mark.parametrize(("run", "score", "mean"), [("0006", 105, 105), ("0008", 80, 90)])
def test_selected_run_is_marked_though_it_is_ineligible_or_not_its_configurations_best(page, run, score, mean):
    click(page, f"#runs [data-run='{run}'] button")
    assert (rings(page, "#progress"), rings(page, "#trade-off")) == ([score], [mean])
    assert traces(page, "#bands")[f"run {run}"]["y"][9] == score
    assert texts(page, "#selection .absent div") == [
        "Not in “Score against each parameter”: it has no value for desired_kl."
    ]
    page.execute_script("byId('selection').hidden = true")  # it may cover the table


def test_panel_says_why_a_chart_lacks_the_selected_run(page):
    click(page, "#runs [data-run='0007'] button")
    assert texts(page, "#selection .absent div")[:4] == [
        "Not in “Comparison”: it has not logged the metric.",
        "Not in “Learning curves”: it has not logged the metric.",
        "Not in “Best score against compute”: it has no score.",
        "Not in “One metric against another”: its configuration has no completed run with a score.",
    ]


def test_which_way_is_better_is_taken_from_a_bound_and_never_guessed(page):
    def choose(metric):
        script = "const list = byId('x-metric'); list.value = arguments[0]; list.dispatchEvent(new Event('change'))"
        page.execute_script(script, metric)
        return Select(find(page, "#x-sign")).first_selected_option.text

    assert (choose("effort"), choose("sway")) == ("lower is better", "which way is better?")
    wait_until_drawn(page)
    assert "Pareto front" not in traces(page, "#trade-off")


@pytest.fixture
def live(browser, tmp_path):
    """A page that follows a journal of which only the first runs are written, and the lines that are still to come."""
    folder = SweepFolder.at(record_bounded(tmp_path, seconds=20))
    lines = folder.journal.read_text().splitlines(keepends=True)
    folder.journal.write_text("".join(lines[:3] + lines[5:9]))  # runs 0001, 0003 and 0004
    with WatchServer(Feed(folder), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        browser.get(f"http://127.0.0.1:{server.server_port}/{server.token}/")
        wait_until_drawn(browser)
        yield folder, lines[9:-1]
        browser.get("about:blank")
        server.shutdown()


def test_live_page_keeps_a_zoom_and_a_hidden_line_and_shows_a_waiting_hunch(browser, live):
    folder, later_lines = live
    timeline = find(browser, "#timeline")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", timeline)
    drag = ActionChains(browser).move_to_element_with_offset(timeline, -200, 0)
    drag.click_and_hold().move_by_offset(100, 0).move_by_offset(100, 0).release().perform()
    wait_until(lambda: axis_range(browser, "#timeline", "xaxis")[0] > 1)
    zoom = axis_range(browser, "#timeline", "xaxis")
    click(browser, "#curves .legend .traces .legendtoggle")
    hidden = wait_until(lambda: hidden_lines(browser))

    with folder.journal.open("a") as journal:
        journal.writelines(later_lines)
    assert main(["add", str(folder.root), "3", "effort.weight=-0.25"]) == 0
    wait_until(lambda: len(texts(browser, "#runs tbody tr")) == 8 and texts(browser, ".hunch"))
    wait_until_drawn(browser)
    assert texts(browser, ".hunch code") == ["run 3 with effort.weight=-0.25"]
    assert hidden_lines(browser) == hidden == ["completed"]
    assert texts(browser, "#curves .legendtext")[0] != "completed"
    assert axis_range(browser, "#timeline", "xaxis") == zoom
    assert texts(browser, "#timeline .xtitle") == ["time since the first run (s)"]
    assert texts(browser, "#progress .xtitle") == ["slot time spent (min)"]  # this one was not zoomed


def hidden_lines(page):
    return [name for name, trace in traces(page, "#curves").items() if trace["visible"] == "legendonly"]
