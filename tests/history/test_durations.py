import math

import pytest

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.durations import seconds_left
from isaac_tune.history.history import history_of
from isaac_tune.model import Outcome, Progress, RunPlan, RunResult
from isaac_tune.store.state import Run, SweepState


@pytest.mark.parametrize(
    ("settings", "runs", "left"),
    [
        ({}, 5, 300),
        ({"time_budget": 1000}, math.inf, 860),
        ({"compute_budget": 1000}, math.inf, 430),
        ({"compute_budget": "1.5 runs"}, math.inf, 60),
        ({}, math.inf, None),
    ],
    ids=["runs", "time", "compute", "the last run of a budget", "no limit"],
)
def test_time_left_under_each_kind_of_budget(settings, runs, left):
    """On two slots, one run took 100 s, and another has been going for 40 s."""
    state = SweepState(ResolvedSweep(**settings), slots=2)
    state.runs = {"1": Run("1", RunPlan({"x": 1})), "2": Run("2", RunPlan({"x": 2}), launched_at=100)}
    state.runs["1"].finish(RunResult(Outcome.COMPLETED, score=1, ended=100))
    assert seconds_left(state, history_of(state), 140, runs, runs) == left


def test_start_up_is_not_taken_for_training():
    """After 30 s of start-up, the first of five runs has done 2 of its 100 steps, at one a second."""
    state = SweepState(runs={"1": Run("1", RunPlan({"x": 1}))})
    state.runs["1"].live.add(Progress(0, [(1, 0), (2, 0)], length=100, step_rate=1))
    assert seconds_left(state, history_of(state), 32, 4, 4) == 98 + 4 * 130


def test_pruned_runs_do_not_shorten_the_estimate_for_those_that_run_in_full():
    state = SweepState(runs={str(number): Run(str(number), RunPlan({"x": number})) for number in range(4)})
    for run, seconds in zip(state.runs.values(), (100, 20, 20, 20), strict=True):
        run.finish(RunResult(Outcome.COMPLETED if seconds == 100 else Outcome.STOPPED, score=1, ended=seconds))
    assert seconds_left(state, history_of(state), 160, runs=5, full_runs=4) == 40 + 4 * 100
