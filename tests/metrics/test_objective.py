import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from isaac_tune import ConfigError
from isaac_tune.metrics.objective import Guard, Objective, normalise_rule
from isaac_tune.metrics.scoring import EnvSteps, Reducer
from isaac_tune.metrics.statistics import mean_margin
from isaac_tune.model import Curve
from isaac_tune.run.evaluation import last_json_object
from isaac_tune.run.training_time import Suspensions, TrainingClock

RISING = [step / 2 for step in range(100)]


def curve_of(values):
    """Each step takes two seconds."""
    return Curve(range(len(values)), values, len(values), [2.0 * step for step in range(len(values))])


def read(values, rule, mode="max"):
    return Reducer(Objective(rule=normalise_rule(rule), mode=mode)).at_end(curve_of(values), EnvSteps(per_step=64))


@pytest.mark.parametrize(
    ("typed", "rule"),
    [
        ("Time to 12", "time_to 12"),
        ("time-to: -3.5", "time_to -3.5"),
        ({"steps_to": "1e3"}, "steps_to 1000"),
        ("at 30m", "at 1800"),
        ("at 1h 30 min", "at 5400"),
        (" BEST ", "best"),
    ],
)
def test_rule_is_read_as_people_type_it_and_as_it_is_stored(typed, rule):
    assert normalise_rule(typed) == normalise_rule(rule) == rule


def test_speed_is_where_a_straight_line_crosses_the_target():
    assert (read(RISING, "time_to 12").score, read(RISING, "steps_to 12").score) == (48, 24 * 64)
    assert read([-value for value in RISING], "time_to -12", mode="min").score == 48


@pytest.mark.parametrize("width", [1, 3, 6])
def test_excursion_above_the_target_does_not_count(width):
    values = [0.0] * 10 + [50.0] * width + [0.0] * (60 - width) + [20.0] * 30
    assert read(values, "steps_to 12").step == 70


def test_miss_has_no_score_but_says_how_close_it_came():
    reading = read([min(value, 9) for value in RISING], "time_to 12")
    assert (reading.score, reading.miss.closest, reading.miss.spent) == (None, 9, 198)


def test_target_that_is_reached_just_before_the_end_counts():
    assert read(RISING, "steps_to 48.5").step == 97


@given(st.lists(st.floats(0, 20) | st.just(math.nan), min_size=1, max_size=150), st.integers(1, 40))
def test_answer_does_not_depend_on_when_the_run_was_looked_at(values, points_per_look):
    objective = Objective(rule="steps_to 5")
    whole, live = Reducer(objective).at_end(curve_of(values), EnvSteps()), Reducer(objective)
    for seen in range(1, len(values), points_per_look):
        reading = live.while_training(curve_of(values[:seen]), EnvSteps())
        assert whole.score is None or reading.best_possible <= whole.score
        if reading.has_answer:
            assert Reducer(objective).at_end(curve_of(values[:seen]), EnvSteps()) == whole


def test_deadline_scores_what_came_before_it():
    reading = read([*RISING[:51], *[math.nan] * 9], "at 101")
    assert (reading.score, reading.step, reading.has_answer) == (25, 50, True)


def test_best_is_the_smoothed_peak_and_no_spike():
    hill = [10 - abs(step - 40) / 10 for step in range(100)]
    hill[80] = hill[99] = 99
    assert (read(hill, "best").step, read(hill, "best").score) == (40, pytest.approx(10, abs=0.15))


@pytest.mark.parametrize(
    ("source", "slip", "violation"),
    [
        ("{Metrics/slip} < 0.25", 0.2, 0),
        ("{Metrics/slip} < 0.25", 0.5, 1),
        ("Metrics/slip <= 0.25", 0.25, 0),
        ("0.25 \u2265 {Metrics/slip}", 0.75, 2),
        ("0.1 < {Metrics/slip} < 0.25", 0.05, 0.5),
        ("{Metrics/slop} < 0.25", 0, math.inf),
    ],
)
def test_guard_says_by_how_much_it_is_broken(source, slip, violation):
    assert Guard(source).violation({"Metrics/slip": slip}) == violation


@pytest.mark.parametrize("source", ["{a}", "{a} == 1", "{a} < 1 and {b} < 2", "1 < 2", "{a} <", "{a} < open('f')"])
def test_guard_that_is_no_bound_is_refused(source):
    with pytest.raises(ConfigError):
        Guard(source)


@given(st.integers(0, 1000), st.integers(2, 9))
def test_interval_of_a_mean_is_scipys(seed, size):
    values = np.random.default_rng(seed).normal(0, 1, size).tolist()
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert 2 * mean_margin(values) == pytest.approx(high - low)


@given(st.text(), st.text().filter(lambda text: "{" not in text))
def test_last_json_object_is_found_among_any_text(before, after):
    assert last_json_object(f'{before}\n}}{{"old": 1}}\nresult: {{\n "a": {{"b": 2}}\n}}{after}') == {"a": {"b": 2}}


@pytest.mark.parametrize(
    ("times", "seconds"), [([0, 1, 2, 63, 64], 4), ([0, 1, 2, 3, 4], 4)], ids=["both stood still", "only the watcher"]
)
def test_suspension_is_no_training_time(times, seconds):
    clock = TrainingClock(Suspensions([[2.1, 62.4]]), None)
    for step, wall_time in enumerate(times):
        clock.tick(wall_time, step)
    assert clock.seconds == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("values", "step"),
    [([1.0] * 99 + [6.0], None), ([1.0] * 92 + [7.0] * 7 + [4.9], 92), (list(range(-4, 7)), 9), ([0, 0, 6], 2)],
    ids=["lucky", "unlucky", "few points", "very few"],
)
def test_last_point_alone_decides_only_in_a_very_short_curve(values, step):
    assert read(values, "steps_to 5").step == step
