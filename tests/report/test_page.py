import json

import pytest
from selenium.webdriver import ActionChains

from isaac_tune import Sweep
from isaac_tune.cli.main import main
from isaac_tune.model import Outcome, RunPlan, Usage
from isaac_tune.store.driver_lock import DriverLock
from isaac_tune.store.paths import SweepFolder
from tests.report.reading import find, point_at, texts
from tests.report.recorded import MARKUP, record, record_odd, record_ppo
from tests.support.helpers import wait_until


def test_real_sweep_leads_with_its_verdict_and_groups_its_failures(sweep, open_report):
    result = sweep({"x": {"choice": [2, 3, 4, 5]}, "oom_above": 3.5})
    page = open_report(result.dir)
    assert texts(page, "#verdict .score") == ["3"]
    assert find(page, "#command").text.endswith("fake_trainer.py x=3 oom_above=3.5")
    assert texts(page, "#runs tbody td:nth-child(4)") == ["3", "2", "5", "4"]  # a crash never tops the table
    (cause,) = texts(page, "#failures summary")
    assert cause.startswith("2 crashed")
    assert "Tried to allocate 5 GiB" in find(page, "#failures pre").text
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_reader_can_hover_select_sort_filter_and_switch_the_theme(tmp_path, open_report):
    page = open_report(record_ppo(tmp_path, 48))
    assert find(page, "#verdict h2").text == "Tuning beat the defaults"
    assert texts(page, ".standing .muted") == ["on 3 fresh seeds", "on 4 seeds"]
    assert texts(page, "#importance .ytick")[0] == "learning_rate"
    assert "Only 41 configurations for 6 parameters" in find(page, "#importance-section").text
    assert texts(page, "#timeline .ytick") == ["slot 1", "slot 2", "slot 3", "slot 4"]

    point_at(page, "#curves", 1214, 295)
    tooltip = wait_until(lambda: texts(page, "#curves .hovertext"))[0]
    assert "learning_rate = 0.001055" in tooltip
    ActionChains(page).click().perform()
    assert tooltip.startswith(wait_until(lambda: texts(page, "#selection h3"))[0])

    find(page, "#filter").send_keys("crashed")
    find(page, "#runs th button").click()
    assert texts(page, "#runs tbody button") == ["0012", "0023", "0034"]
    find(page, "#runs th button").click()
    assert texts(page, "#runs tbody button") == ["0034", "0023", "0012"]
    find(page, "#runs tbody button").click()
    assert "Tried to allocate 32 MiB" in find(page, "#selection").text
    wait_until(lambda: "run 0034" in texts(page, "#curves .legendtext"))

    background = find(page, "body").value_of_css_property("background-color")
    find(page, "#theme").click()
    assert find(page, "body").value_of_css_property("background-color") != background


def test_values_tags_and_output_stay_text(tmp_path, open_report):
    page = open_report(record_odd(tmp_path))
    point_at(page, "#parameter-1", 0.0, -4)
    assert f"note = {MARKUP[:39]}" in wait_until(lambda: texts(page, "#parameter-1 .hovertext"))[0]
    find(page, "#failures button").click()
    assert MARKUP in find(page, "#selection").text
    assert texts(page, "h1") == [MARKUP]
    assert texts(page, "#curves .ytitle")[0].endswith(MARKUP[-40:])
    assert texts(page, "#failures pre") == [f"{MARKUP}\n\\x1b[2J\\udc80"]
    assert page.execute_script("return [window.ran, document.querySelectorAll('img, a').length]") == [None, 0]


@pytest.mark.slow
def test_two_thousand_runs_stay_under_ten_megabytes(tmp_path, open_report):
    page = open_report(record_ppo(tmp_path, 2000, slots=16))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert find(page, "#shown").text == "20 of 2000 shown."
    assert (len(texts(page, "#verdict .badge")), texts(page, ".advice")) == (2, [])  # neither is of any importance
    assert "chance" not in find(page, "#importance-section").text
    page.execute_script("document.getElementById('timeline').scrollIntoView()")
    wait_until(lambda: len(texts(page, "#timeline .ytick")) == 16)


def test_lower_scores_win_when_minimising_and_findings_are_shown(tmp_path, open_report):
    sweep = Sweep(command="train", hydra_args={"x": {"uniform": [0, 1]}}, metric="loss", mode="min")
    idle = Usage(cpus=0.1, cpus_given=128)
    runs = [(RunPlan(params), {"score": score, "usage": idle}) for params, score in [({}, 2), ({"x": 0.99}, 3)]]
    page = open_report(record(tmp_path, sweep, runs))
    assert find(page, "#verdict h2").text == "The defaults won"
    assert texts(page, "#verdict .values tbody td") == ["x", "0.99 at the upper edge"]
    assert texts(page, "#runs tbody td:nth-child(3)") == ["2", "3"]
    assert "0.1 of its 128 CPUs" in find(page, "#verdict + section").text


@pytest.mark.parametrize("runs", [[], [(RunPlan({"x": 1}), {"outcome": Outcome.NO_LOGS, "reason": "no event file"})]])
def test_sweep_without_a_completed_run_has_a_report(tmp_path, open_report, runs):
    page = open_report(record(tmp_path, Sweep(command="train", hydra_args={"x": {"int": [1, 9]}}, metric="r"), runs))
    assert find(page, "#verdict h2").text == "No run has completed"
    assert texts(page, "#failures summary") == ["1 no_logs no event file"] * len(runs)


def test_running_sweep_shows_the_curves_of_its_runs_in_flight(tmp_path, open_report):
    folder = SweepFolder.at(record_ppo(tmp_path, 10, slots=1))
    folder.journal.write_text("".join(folder.journal.read_text().splitlines(keepends=True)[:6]))
    curve = {"steps": [0, 1], "values": [5, 6], "count": 2}
    with DriverLock(folder, lambda *_: None):
        progress = {"started": 1.0, "last_step": 1, "length": 9, "metric": "r", "curve": curve}
        folder.live.write_text(json.dumps({"0003": progress}))
        page = open_report(folder.root)
    assert find(page, "#verdict h2").text.endswith("so far")
    assert "running" in texts(page, "#curves .legendtext")


@pytest.mark.parametrize("output", ["journal.jsonl", "journal.jsonl/page.html"])
def test_unusable_output_is_refused_and_the_journal_kept(tmp_path, capsys, output):
    journal = record_odd(tmp_path) / "journal.jsonl"
    before = journal.read_bytes()
    assert main(["report", str(tmp_path), "--output", str(tmp_path / output)]) == 2
    assert "--output" in capsys.readouterr().err
    assert journal.read_bytes() == before
