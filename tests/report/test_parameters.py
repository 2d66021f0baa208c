import pytest

from isaac_tune.history.history import history_of
from isaac_tune.model import Outcome, RunPlan, RunResult
from isaac_tune.report.optuna_study import importance_of
from isaac_tune.report.parameters import Parameter, parameters_of
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.store.records import decode_sweep
from isaac_tune.store.state import Run, SweepState
from tests.support.simulation import simulate

SPACE = {"noise": {"uniform": [0, 1]}, "x": {"uniform": [0, 1]}, "twice": {"expr": "2 * x"}}


def importance(behave, **settings):
    state = simulate(behave, SPACE, metric="r", strategy="tpe", **settings)
    return importance_of(history_of(state), parameters_of(state))


@pytest.mark.parametrize(
    ("dimension", "value", "edge"),
    [
        (Range(1e-5, 1e-2, log=True), 1e-4, None),  # the first hundredth of the range, but not on its own scale
        (Range(1e-5, 1e-2, log=True), 1.2e-5, "lower"),
        (Range(0, 1), 1.5, "upper"),
        (Range(2, 10, step=1, integer=True), 10, "upper"),
        (Range(2, 10, step=1, integer=True), 9, None),
        (Choice((64, 16, 32)), 16, "lower"),
        (Choice((16, 32)), 16, None),
        (Choice(("a", "b", "c")), "c", None),
    ],
)
def test_edge_of_a_range(dimension, value, edge):
    assert Parameter("x", "x", dimension, dimension).edge(value) == edge


def test_parameter_that_decides_the_score_leads_and_derived_ones_take_no_part():
    found = importance(lambda plan: abs(plan.params["x"] - 0.3), num_samples=60, mode="min")
    assert list(found.importances) == ["x", "noise"]
    assert found.importances["x"] > 0.8
    assert found.caution is None


def test_parameter_that_decides_whether_a_run_crashes_is_important():
    found = importance(lambda plan: 1.0 if plan.params["x"] < 0.2 else Outcome.CRASHED, num_samples=60)
    assert found.importances["x"] > 0.8


@pytest.mark.parametrize(("runs", "words"), [(3, "Too few runs"), (20, "scored the same")])
def test_no_importance_is_made_up(runs, words):
    found = importance(lambda plan: 1.0, num_samples=runs)
    assert found.importances == {}
    assert words in found.caution


def test_values_that_the_users_own_code_drew_get_an_axis_that_fits_them():
    state = SweepState(decode_sweep({"hydra_args": {"lr": {"drawn": True}, "net": {"drawn": True}}}))
    for power in range(10):
        plan = RunPlan({"lr": 10.0**power, "net": [8] * (1 + power % 2)})
        state.runs[str(power)] = Run(str(power), plan, result=RunResult(Outcome.COMPLETED))
    assert [each.dimension for each in parameters_of(state)] == [Range(1, 1e9, log=True), Choice(([8], [8, 8]))]
