import math

import pytest

from isaac_tune.metrics.smoothing import smoothed_score


@pytest.mark.parametrize(
    "curve", [range(10), range(10, 0, -1), [0] * 90 + [5] * 10, [3, -9, 0, 1, 2, 3, 4, 5, 6, 9], [1, 7]]
)
def test_curve_without_ups_and_downs_of_late_keeps_its_score(curve):
    assert smoothed_score(curve[-1], curve) == curve[-1]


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
    assert least <= smoothed_score(curve[-1], curve) <= most


def test_jagged_curve_is_drawn_toward_its_level():
    assert smoothed_score(8, [2, 8] * 5) == pytest.approx((8 + 0.6 * 2) / 1.6)
    assert smoothed_score(2, [8, 2] * 5) == pytest.approx((2 + 0.6 * 8) / 1.6)


def test_values_too_large_to_add_leave_the_score_alone():
    assert smoothed_score(1.7e308, [-1.7e308, math.nan, 1.7e308] * 20) <= 1.7e308
