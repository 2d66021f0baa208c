"""Bounds that are relative to the defaults, and those against a robot that falls or stands still."""

import math

import pytest

from isaac_tune import ConfigError, Sweep
from isaac_tune.metrics.objective import Guard
from isaac_tune.report.result_text import best_lines
from tests.support.helpers import ENERGY, reward_trainer

HALF = "{term/energy} <= 0.5 * defaults"


@pytest.mark.parametrize(
    ("source", "met", "broken"),
    [
        ("{a} <= 0.5 * defaults", 4, 4.1),
        ("defaults / 2 >= {a}", 4, 4.1),
        ("{a} + {b} < defaults - 1", 6.9, 7),
        ("0.9 * defaults <= {a} <= 1.1 * defaults", 8.5, 9),
    ],
)
def test_defaults_stands_for_the_side_with_the_metrics(source, met, broken):
    guard, defaults = Guard(source), {"a": 8, "b": 2}
    assert guard.violation({"a": met, "b": 2}, defaults) == 0
    assert 0 < guard.violation({"a": broken, "b": 2}, defaults) < 1
    assert guard.violation({"a": met, "b": 2}, {}) == math.inf


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"require": "{a} / defaults < 0.5"}, "Give each a side"),
        ({"require": "defaults < 3"}, "names no metric"),
        ({"require": HALF, "run_defaults": False}, "run_defaults is off"),
        ({"require": HALF, "variants": {"a": {"x": 1}, "b": {"x": 2}}}, "Write the bound as a number"),
    ],
)
def test_relative_bound_that_has_no_meaning_is_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        Sweep(command=reward_trainer(), hydra_args={ENERGY: {"choice": [-0.1, -0.2]}}, **settings)


def test_grid_runs_the_defaults_for_a_relative_bound(reward_sweep):
    result = reward_sweep({ENERGY: {"choice": [-0.08, -0.11, -0.2]}}, require=HALF, metric="term/progress")
    assert [run.breaks_require for run in result.runs] == [True, True, False, False]
    assert (result.runs[0].params, result.best.params) == ({}, {ENERGY: -0.11})
    (bound,) = result.bounds
    assert (bound.value, bound.limit, bound.defaults) == pytest.approx((8 / 2.201, 4 / 1.001, 8 / 1.001))


@pytest.mark.parametrize(
    ("habit", "weight", "reason"),
    [
        ({}, -1.0, "it hardly does the task"),
        ({"task.falls_below": -0.15}, -0.2, "it lives less than half as long"),
    ],
    ids=["stands still", "falls at once"],
)
@pytest.mark.parametrize("require", [HALF, []], ids=["beside the defaults", "without them"])
def test_idle_robot_meets_no_bound(reward_sweep, habit, weight, reason, require):
    settings = {"require": require, "metric": "term/energy", "mode": "min"}
    result = reward_sweep({ENERGY: {"choice": [weight, -0.11]}} | habit, **settings)
    assert result.best.params == {ENERGY: -0.11}
    assert reason in result.best.caveat


def test_falling_is_seen_where_only_the_length_of_an_episode_is_known(script_sweep):
    source = """
        w, log = arg("--w_effort", "-0.05"), Log()
        steps = 2 if w < -0.3 else 500
        for step in range(10):
            log.scalar(step, w * steps, "reward/effort")
            log.scalar(step, steps, "episode/steps")
    """
    rewards = {"terms": "reward/{name}", "logged_as": "episode_sum", "episode_length": "episode/steps"}
    rewards |= {"weights": "--w_{name}", "own_weights": {"--w_effort": -0.05}}
    flags = {"--w_effort": {"choice": [-0.1, -0.4]}}
    result = script_sweep(source, {}, runner_args=flags, trainer={"rewards": rewards}, metric=None)
    assert [run.score for run in result.runs] == pytest.approx([-25, -0.1])
    assert result.best.run_id == "0001"


def test_own_bound_on_the_main_term_replaces_ours(reward_sweep):
    result = reward_sweep({ENERGY: {"choice": [-1.0]}}, require=[HALF, "{term/progress} > 0.1"])
    assert result.best.params == {ENERGY: -1.0}


def test_goal_out_of_reach_says_how_near_it_came_what_that_cost_and_what_to_try(reward_sweep):
    space = {ENERGY: {"choice": [-0.05, -0.1, -0.2]}}
    result = reward_sweep(space, require="{term/energy} <= defaults / 16", metric="term/progress")
    text = "\n".join(best_lines(result))
    assert (result.best, result.closest.params) == (None, {ENERGY: -0.2})
    assert "Not met: {term/energy} <= defaults / 16, with 2 against 0.4995; the defaults have 7.992." in text
    assert "Its term/progress is 1.6 against the defaults' 1.969 (-19%)." in text
    assert "It got 50% of the way" in text
    assert "the whole way would change term/progress by about -34%" in text
    assert "is at the lower edge of its range" in result.suggestions[0]
