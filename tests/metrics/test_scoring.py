import math

import numpy as np
import pytest

from isaac_tune import ConfigError
from isaac_tune.metrics.objective import normalise_rule
from isaac_tune.metrics.scoring import score_curve
from isaac_tune.model import Curve


@pytest.mark.parametrize(
    ("rule", "score"), [("LAST", 10), ("20%", 9.5), (0.4, 8.5), ("3 points", 9), ("last 3", 9), (100, 5.5)]
)
def test_fixed_windows(rule, score):
    assert score_curve(range(1, 11), normalise_rule(rule)) == score


@pytest.mark.parametrize("rule", ["worst", "time_to", "time_to soon", "at 0", "at noon", 0, "150%", 2.5, 1, True])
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


def test_curve_that_ends_not_finite_has_no_score():
    assert score_curve([1, math.inf], "auto") is score_curve([], "last") is None


def test_condensed_curve_keeps_its_end_and_its_mean():
    curve = Curve(range(1000), range(1000), 1000).condensed()
    assert (len(curve.values), curve.steps[-1], curve.count) == (100, 999, 1000)
    assert np.mean(curve.values) == pytest.approx(499.5)
