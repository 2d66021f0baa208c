from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select

from isaac_tune.cli.main import main
from tests.report.reading import wait_until_drawn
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
