from statistics import fmean

import pytest

from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.model import Outcome, RunPlan, RunResult
from isaac_tune.store.state import Run, SweepState
from tests.support.simulation import simulate

X = {"x": {"uniform": [0, 1]}}


def xs(state):
    return [run.plan.params["x"] for run in state.runs.values() if run.plan.params]


@pytest.mark.parametrize(("mode", "sign"), [("max", -1), ("min", 1)])
def test_tpe_closes_in_on_the_optimum(mode, sign):
    state = simulate(lambda plan: sign * abs(plan.params["x"] - 0.2), X, strategy="tpe", mode=mode, num_samples=40)
    assert fmean(abs(x - 0.2) for x in xs(state)[-20:]) < 0.17  # chance gives 0.34


@pytest.mark.parametrize("strategy", ["tpe", "auto"])
def test_sampler_learns_to_avoid_a_region_that_crashes(strategy):
    def score(plan):
        return Outcome.CRASHED if plan.params.get("x", 0) > 0.4 else plan.params.get("x", 0)

    late = [x for seed in range(3) for x in xs(simulate(score, X, seed, strategy=strategy, num_samples=50))[-25:]]
    assert fmean(x > 0.5 for x in late) < 0.33  # chance gives 0.5; the best lies at the edge, at 0.4


@pytest.mark.parametrize("strategy", ["tpe", "auto"])
def test_same_seed_gives_the_same_proposals_and_another_does_not(strategy):
    first, again, other = (
        xs(simulate(lambda plan: plan.params.get("x", 0), X, seed, strategy=strategy, num_samples=15))
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("strategy", ["tpe", "auto", "grid"])
def test_space_smaller_than_the_budget_pays_for_nothing_twice_and_keeps_its_constraints(strategy):
    space = {"x": {"int": [1, 4]}, "y": {"choice": [[1], [2]]}}
    state = simulate(lambda plan: 1, space, strategy=strategy, num_samples=50, constraints="x != 3")
    assert sorted(xs(state)) == [1, 1, 2, 2, 4, 4]


def test_repeats_use_different_seeds_and_a_failed_one_counts_against_its_configuration():
    def score(plan):
        return Outcome.CRASHED if (plan.params["x"], plan.seed) == (9, 43) else plan.params["x"] + plan.seed - 42

    settings = {"strategy": "grid", "repeat_run_count": 3, "seed_arg": "--seed", "runner_args": {"--seed": 42}}
    state = simulate(score, {"x": {"choice": [9, 2]}}, **settings)
    assert [run.plan.seed for run in state.runs.values()] == [42, 43, 44] * 2
    best = compare(history_of(state)).best
    assert (best.params, best.score) == ({"x": 2}, 3)


@pytest.mark.parametrize("strategy", ["tpe", "auto", "grid"])
def test_variables_that_give_the_same_command_are_one_configuration(strategy):
    state = simulate(lambda plan: 1, {"x": {"expr": "min(a, 2)"}}, variables={"a": {"int": [1, 4]}}, strategy=strategy)
    assert sorted(xs(state)) == [1, 2]


def test_repeat_without_a_seed_that_was_interrupted_is_made_up_for():
    runs = [(9, Outcome.INTERRUPTED), (9, Outcome.COMPLETED), (1, Outcome.COMPLETED)]
    before = {
        str(n): Run(str(n), RunPlan({"x": x}), result=RunResult(end, score=x, ended=1), live=None)
        for n, (x, end) in enumerate(runs)
    }
    settings = {"strategy": "grid", "repeat_run_count": 2, "state": SweepState(runs=before)}
    assert compare(
        history_of(simulate(lambda plan: plan.params["x"], {"x": {"choice": [9, 1]}}, **settings))
    ).best.scores == [9, 9]
