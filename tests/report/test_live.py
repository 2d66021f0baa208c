import math

import pytest

from isaac_tune.history.history import history_of
from isaac_tune.model import Outcome, RunPlan, RunResult
from isaac_tune.report.live import seconds_left
from isaac_tune.store.state import Run, SweepState


@pytest.mark.parametrize(
    ("settings", "planned", "left"),
    [
        ({}, 7, 280),
        ({"time_budget": 1000}, math.inf, 860),
        ({"compute_budget": 1000}, math.inf, 430),
        ({}, math.inf, None),
    ],
    ids=["runs", "time", "compute", "no limit"],
)
def test_time_left_under_each_kind_of_budget(settings, planned, left):
    """On two slots, one run took 100 s, and another has been going for 40 s."""
    state = SweepState(settings=settings, slots=2)
    state.runs = {"1": Run("1", RunPlan({"x": 1})), "2": Run("2", RunPlan({"x": 2}), launched=100)}
    state.runs["1"].finish(RunResult(Outcome.COMPLETED, score=1, ended=100))
    assert seconds_left(state, history_of(state), planned, now=140) == left
