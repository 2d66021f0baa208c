import math

import numpy as np
import pytest

from isaac_tune import ConfigError
from isaac_tune.model import Curve
from isaac_tune.trial.scoring import normalise_rule, score_curve, steadied


@pytest.mark.parametrize(
    ("rule", "score"), [("LAST", 10), ("20%", 9.5), (0.4, 8.5), ("3 points", 9), ("last 3", 9), (100, 5.5)]
)
def test_fixed_windows(rule, score):
    assert score_curve(range(1, 11), normalise_rule(rule)) == score


@pytest.mark.parametrize("rule", ["best", 0, "150%", 2.5, 1, True])
def test_unclear_rule_is_refused(rule):
    with pytest.raises(ConfigError, match="Use auto, last"):
        normalise_rule(rule)


def test_smooth_curve_is_scored_without_lag():
    assert score_curve(np.linspace(0, 5, 200), "auto") == 5


def test_noisy_curve_is_averaged():
    scores = [score_curve(3 + np.random.default_rng(seed).normal(size=200), "auto") for seed in range(50)]
    assert np.std(scores) < 0.25


def test_lucky_last_point_does_not_beat_a_steady_curve():
    assert score_curve([1] * 49 + [10], "auto") < score_curve([3] * 50, "auto") == 3


@pytest.mark.parametrize(
    "curve", [range(10), range(10, 0, -1), [0] * 90 + [5] * 10, [3, -9, 0, 1, 2, 3, 4, 5, 6, 9], [1, 7]]
)
def test_curve_without_ups_and_downs_of_late_keeps_its_score(curve):
    assert steadied(curve[-1], curve) == curve[-1]


@pytest.mark.parametrize(
    ("curve", "least", "most"),
    [
        ([*range(90), *[0] * 10], 0, 10),
        ([10] * 65 + [-1e6] + [10] * 34, 10, 10),
        ([100] * 70 + [10] * 10 + [100] * 20, 100, 100),
    ],
    ids=["collapse", "blow-up", "dip"],
)
def test_one_large_move_is_not_taken_for_noise(curve, least, most):
    assert least <= steadied(curve[-1], curve) <= most


def test_jagged_curve_is_drawn_toward_its_level():
    assert steadied(8, [2, 8] * 5) == pytest.approx((8 + 0.6 * 2) / 1.6)
    assert steadied(2, [8, 2] * 5) == pytest.approx((2 + 0.6 * 8) / 1.6)


def test_values_too_large_to_add_leave_the_score_alone():
    assert steadied(1.7e308, [-1.7e308, math.nan, 1.7e308] * 20) <= 1.7e308


def test_curve_that_ends_not_finite_has_no_score():
    assert score_curve([1, math.inf], "auto") is score_curve([], "last") is None


def test_condensed_curve_keeps_its_end_and_its_mean():
    curve = Curve(range(1000), range(1000), 1000).condensed()
    assert (len(curve.values), curve.steps[-1], curve.count) == (100, 999, 1000)
    assert np.mean(curve.values) == pytest.approx(499.5)
