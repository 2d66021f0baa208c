import csv
import io

import pytest
from scipy import stats
from selenium.webdriver.support.select import Select

from isaac_tune import ConfigError, Sweep
from isaac_tune.cli.main import main
from tests.support.helpers import ledger_entries, wait_until

pytestmark = pytest.mark.in_memory

ARMS = {"variants": {"small": {"x": 10}, "large": {"x": 20}, "base": None}, "strategy": "auto"}
SEEDS = {"seed_arg": "--seed", "seeds": [1, 2, 3]}
# On the task `big`, x = 1 is a little ahead. On the other two, x = 2 is far ahead.
TASKS = """
scores = {"big": [1000, 5000, 4900], "a": [0, 0.1, 1], "b": [-3, -2.9, -1]}[arg("--task")]
Log().curve([scores[x]] * (5 if arg("--task") == "big" else 50))
open("model.pt", "w").write("weights")
"""


@pytest.fixture
def printed(capsys):
    def run(*words, code=0):
        capsys.readouterr()
        assert main(list(map(str, words))) == code
        return "".join(capsys.readouterr())

    return run


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_variants_run_as_a_grid_on_the_same_seeds(sweep, ledger):
    variants = {"a": {"x": 10, "--max_iterations": 3}, "b": {"noise": 0.0}}
    sweep({"x": 5, "ledger": str(ledger)}, slots=1, variants=variants, strategy="auto", seed_arg="--seed", seeds=[7, 8])
    sent = [[word for word in entry["argv"] if "ledger" not in word] for entry in ledger_entries(ledger, "start")]
    assert sent == [
        *(["--max_iterations", "3", "--seed", seed, "x=10"] for seed in "78"),
        *(["--seed", seed, "x=5", "noise=0.0"] for seed in "78"),
    ]


def test_added_variant_is_the_only_one_to_run_and_an_edited_one_runs_again(sweep):
    sweep({}, variants={"a": {"x": 1}, "b": {"x": 2}})
    assert len(sweep({}, variants={"a": {"x": 1}, "b": {"x": 2}, "c": {"peak": 1}}).runs) == 3
    result = sweep({}, variants={"a": {"x": 0.5}, "b": {"x": 2}, "c": {"peak": 1}})
    assert [(run.params["variant"], run.is_outside) for run in result.runs][::3] == [("a", True), ("a", False)]


def test_renamed_variant_keeps_its_runs(sweep):
    sweep({}, variants={"a": {"x": 3}, "b": {"x": 2}})
    result = sweep({}, variants={"ours": {"x": 3}, "b": {"x": 2}})
    assert (len(result.runs), result.best.params) == (2, {"variant": "ours", "x": 3})


@pytest.mark.parametrize(
    ("before", "now"), [({}, {"x": -1}), ({"x": 3, "steps": 4}, {"x": 3}), ({"x": 3}, None)], ids=str
)
def test_runs_of_a_variant_that_gained_or_lost_a_key_or_is_gone_cannot_win(sweep, before, now):
    sweep({}, variants={"a": before, "b": {"delay": 0}})
    variants = {"b": {"delay": 0}} | ({"a": now} if now else {})
    sweep({}, variants=variants)
    result = sweep({}, variants=variants | {"c": {"delay": 0.001}})
    assert [run.is_outside for run in result.runs] == [True] + [False] * (len(variants) + 1)


def test_variant_that_always_fails_has_a_row(sweep, printed, open_report):
    folder = sweep({}, variants={"b": {"x": 2}, "broken": {"fault": "oom"}, "c": {"x": 3}}, **SEEDS).dir
    broken = rows(printed("compare", "out", "--format", "csv"))[1]
    assert (broken["n"], broken["mean"], broken["notes"]) == ("0", "", "3 failed runs left out")
    assert "3 failed runs" in printed("compare", "out")
    assert "3 failed runs" in open_report(folder).execute_script("return byId('comparison').textContent")


def test_seeds_that_are_added_to_a_confirmed_sweep_count_for_its_winner_too(sweep, printed):
    space, settings = {"x": {"uniform": [2, 3]}}, {"strategy": "auto", "seed_arg": "--seed", "seed": 1}
    sweep(space, num_samples=8, **settings)
    best = sweep(space, num_samples=14, seeds=[1, 2, 3], **settings).best
    assert len(best.scores) == 4


def test_table_has_scipys_intervals_and_the_difference_from_the_first(sweep, printed):
    runs = sweep({"noise": 1}, **ARMS, **SEEDS).runs
    scores = {name: [run.score for run in runs if run.params["variant"] == name] for name in ARMS["variants"]}
    small, large, base = rows(printed("compare", "out", "--format", "csv"))
    assert [(row["configuration"], row["n"]) for row in (small, large, base)] == [(name, "3") for name in scores]
    assert (small["difference"], float(large["mean"])) == ("", pytest.approx(sum(scores["large"]) / 3))
    welch = stats.ttest_ind(scores["large"], scores["small"], equal_var=False).confidence_interval()
    failed_seed = (sum(scores["small"]) / 3 - min(run.score for run in runs)) / 3
    expected = [*stats.ttest_1samp(scores["large"], 0).confidence_interval(), welch.low, welch.high + failed_seed]
    assert [float(large[key]) for key in ("low", "high", "difference_low", "difference_high")] == pytest.approx(
        expected
    )
    markdown = printed("compare", "out", "--format", "markdown", "--baseline", "base").splitlines()
    assert (markdown[0].startswith("| configuration | n | mean |"), "| baseline |" in markdown[4]) == (True, True)
    assert "Did you mean 'base'?" in printed("compare", "out", "--baseline", "bass", code=2)


def test_no_other_row_stands_in_on_a_task_where_the_named_baseline_has_no_score(script_sweep, printed):
    trainer = 'assert (arg("--task"), x) != ("b", 3)\nLog().curve([x] * 5)'
    variants = {"one": {"x": 1}, "two": {"x": 2}, "three": {"x": 3}}
    script_sweep(trainer, {}, variants=variants, tasks=["a", "b"])
    table = rows(printed("compare", "out", "--format", "csv", "--baseline", "three"))
    differences = {task: [row["difference"] for row in table if row["task"] == task] for task in "ab"}
    assert differences == {"a": ["-2.0", "-1.0", ""], "b": ["", "", ""]}
    assert printed("compare", "out", "--format", "markdown", "--baseline", "three").count("| baseline |") == 1


def test_tuned_sweep_is_compared_with_its_defaults_on_fresh_seeds(sweep, printed):
    best = sweep({"x": {"uniform": [2, 3]}, "noise": 0.01}, strategy="auto", num_samples=12, seed_arg="--seed").best
    defaults, winner = rows(printed("compare", "out", "--format", "csv", "--winners"))
    assert (defaults["configuration"], winner["notes"], float(winner["mean"])) == (
        "defaults",
        "winner; fresh seeds",
        best.score,
    )


def test_sweeps_are_compared_only_on_one_metric(sweep, printed):
    sweep({"x": 1}, folder="old", **SEEDS)
    sweep({"x": 3}, folder="new", **SEEDS)
    table = rows(printed("compare", "old", "new", "--format", "csv"))
    assert [(row["configuration"], row["difference"]) for row in table] == [("old", ""), ("new", "2.0")]
    sweep({"x": 3}, folder="fast", score="steps_to 2")
    assert "score different things" in printed("compare", "old", "fast", code=2)
    assert "+2" in printed("compare", "old", "fast", "--rank_by", "reward")


def test_names_stay_text(sweep, printed, open_report):
    name = "=1+1 | <img src=x onerror=alert(1)> %{y}"
    folder = sweep({}, variants={name: {"x": 1}, "b": {"x": 2}}, **SEEDS).dir
    assert rows(printed("compare", "out", "--format", "csv"))[0]["configuration"] == f"'{name}"
    assert r"=1+1 \| \<img" in printed("compare", "out", "--format", "markdown")
    assert open_report(folder).find_element("css selector", "#bands .legendtext").text == f"{name} (n = 3)"


def test_task_with_the_largest_reward_does_not_decide(script_sweep, printed):
    result = script_sweep(TASKS, {"x": {"choice": [0, 1, 2]}}, tasks=["big", "a", "b"], keep_checkpoints="best 1")
    assert (result.best.params, result.best.task_scores) == ({"x": 2}, {"big": 4900, "a": 1, "b": -1})
    assert (result.best.score, result.warnings) == (pytest.approx((0.975 + 2) / 3, abs=0.1), [])
    assert [run.task for run in result.runs if run.checkpoint] == ["big", "a", "b"]
    assert [row["task"] for row in rows(printed("compare", "out", "--format", "csv"))][::3] == ["big", "a", "b"]


def test_task_can_be_added_but_not_dropped(script_sweep):
    space = {"x": {"choice": [1, 2]}}
    script_sweep(TASKS, space, tasks=["big"])
    assert [run.task for run in script_sweep(TASKS, space, tasks=["big", "a"]).runs] == ["big", "big", "a", "a"]
    with pytest.raises(ConfigError, match="tasks: was"):
        script_sweep(TASKS, space, tasks=["a"])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"variants": ["a", "b"]}, "key: value"),
        ({"variants": {"a": "x=1"}}, "takes arguments"),
        ({"variants": {"a": {}, "b": None}}, "same arguments"),
        ({"variants": {"a": {"x": {"choise": [1]}}}}, "Did you mean 'choice'"),
        ({"variants": {"a": {}}, "hydra_args": {"variant": 1}}, "Rename yours"),
        ({"tasks": {"a": {"x": {"choice": [1, 2]}}}}, "a task is fixed"),
        ({"tasks": ["a"], "runner_args": {"--task": {"choice": ["a", "b"]}}}, "which is searched"),
    ],
)
def test_mistake_is_refused_at_load(settings, said):
    with pytest.raises(ConfigError, match=said):
        Sweep(command="python train.py", **settings)


def trace(page, chart, name):
    script = "return document.getElementById(arguments[0]).data.find(t => t.name == arguments[1])"
    return page.execute_script(script, chart, name)


def test_page_draws_mean_curves_with_their_bands(sweep, open_report):
    result = sweep({"noise": 1, "delay": 0.01}, **ARMS, **SEEDS)
    scores = [run.score for run in result.runs[:3]]
    page = open_report(result.dir)
    assert trace(page, "bands", "small (n = 3)")["y"] == pytest.approx([sum(scores) / 3] * 5, rel=1e-5)
    outline = page.execute_script("return document.getElementById('bands').data[0].y")
    assert [outline[-1], outline[0]] == pytest.approx(
        list(stats.ttest_1samp(scores, 0).confidence_interval()), rel=1e-4
    )
    Select(page.find_element("id", "bands-axis")).select_by_value("seconds")
    wait_until(lambda: "training time (s)" in page.find_element("id", "bands").text)
    svg = page.execute_async_script("Plotly.toImage(paperFigure(), {format: 'svg'}).then(arguments[0])")
    assert svg.startswith("data:image/svg+xml")


def test_page_compares_several_sweeps(sweep, open_report, browser, project):
    for name, x in (("old", 1), ("new", 3)):
        sweep({"x": x}, folder=name, **SEEDS)
    assert main(["report", "old", "new"]) == 0
    browser.get((project / "comparison.html").as_uri())
    assert [set(trace(browser, "bands", f"{name} (n = 3)")["y"]) for name in ("old", "new")] == [{1}, {3}]


def test_page_marks_the_pareto_front_of_any_two_metrics(script_sweep, open_report):
    source = "log = Log()\nlog.scalar(0, x)\nlog.scalar(0, [0, 1, 5, 3, 9][x], 'slip')"
    page = open_report(script_sweep(source, {"x": {"int": [1, 4]}}, require="{slip} < 8").dir)
    front = trace(page, "trade-off", "Pareto front")
    assert (front["x"], front["y"], trace(page, "trade-off", "cannot win")["y"]) == ([1, 3], [1, 3], [4])
    Select(page.find_element("id", "x-sign")).select_by_visible_text("higher is better")
    wait_until(lambda: trace(page, "trade-off", "Pareto front")["x"] == [3, 5])
    assert "training_time" in page.find_element("id", "y-metric").text
