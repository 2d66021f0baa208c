from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select

from isaac_tune.cli.main import main
from tests.report.reading import axis_range, broken_numbers, wait_until_drawn
from tests.support.hand_runs import write_run


def test_page_draws_each_term_and_keeps_names_as_text(browser, project):
    write_run(project / "logs/first")
    write_run(project / "logs/<img src=x onerror=alert(1)>", {"energy": -0.1}, steps=range(30))
    assert main(["report", "logs"]) == 0
    browser.get((project / "comparison.html").as_uri())
    wait_until_drawn(browser)
    assert "energy.weight=-0.1" in browser.find_element(By.TAG_NAME, "main").text
    assert not browser.find_elements(By.TAG_NAME, "img")
    Select(browser.find_element(By.ID, "bands-task")).select_by_value("term/energy")
    ends = browser.execute_script("return byId('bands').data.filter((line) => line.name).map((line) => line.y.at(-1))")
    assert [round(end, 1) for end in ends] == [8.0, 4.0]
    assert browser.execute_script("return byId('bands').layout.shapes[0].x0") == 29
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_curves_of_two_seeds_set_the_scale_and_the_page_fits_a_phone(browser, as_phone, project):
    write_run(project / "logs/2026-01-05_10-15-00")
    write_run(project / "logs/2026-01-05_11-15-00", seed=2, luck=1.0)
    write_run(project / "logs/2026-01-05_12-15-00", {"energy": -0.012345, "action_rate": -2.5e-05})
    assert main(["report", "logs"]) == 0
    as_phone()
    browser.get((project / "comparison.html").as_uri())
    wait_until_drawn(browser)
    means = browser.execute_script("return byId('bands').data.filter((line) => line.name).flatMap((line) => line.y)")
    low, high = axis_range(browser, "#bands")
    assert low < min(means) < max(means) < high
    assert high - low < 1.5 * (max(means) - min(means))  # the band alone is 127 high
    assert browser.execute_script("return document.documentElement.scrollWidth") == 390
    assert broken_numbers(browser, "td") == []
