"""More runs for a finished sweep, and runs from another space, on made-up scores."""

import random
from statistics import mean

import pytest

from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.model import Role
from tests.support.simulation import simulate

SPACE = {"x": {"uniform": [0, 1]}, "y": {"uniform": [0, 1]}}
SEEDED = {"seed_arg": "--seed"}


def peak_at(x, y, noise=0.02):
    def behave(plan):
        miss = (plan.params.get("x", 0.0) - x) ** 2 + (plan.params.get("y", 0.0) - y) ** 2
        return 1 - miss + noise * random.Random(f"{plan.seed}{plan.params}").gauss(0, 1)

    return behave


def added(state, after):
    return list(state.runs.values())[after:]


@pytest.mark.parametrize("step", [1, 2, 4])
@pytest.mark.parametrize("slots", [1, 2])
def test_small_extensions_mostly_try_new_configurations(step, slots):
    new = []
    for seed in range(4):
        state = None
        for budget in range(12, 21, step):
            state = simulate(peak_at(0.7, 0.3), SPACE, seed, slots, state, num_samples=budget, **SEEDED)
            assert len(state.runs) == budget
        new.append(sum(run.plan.role is Role.SEARCH for run in added(state, 12)))
    assert (min(new) >= 2, mean(new) >= 4) == (True, True), new


@pytest.mark.parametrize(("score", "takes_over"), [(1.02, False), (5.0, True)])
def test_unconfirmed_newcomer_takes_over_only_if_it_is_far_ahead(score, takes_over):
    def usual(plan):
        return (1.0 if plan.params else 0.0) + 0.02 * random.Random(plan.seed).choice([-1, 0, -2])

    state = simulate(usual, SPACE, num_samples=12, **SEEDED)
    before = compare(history_of(state))
    state = simulate(lambda plan: score, SPACE, state=state, num_samples=13, **SEEDED)
    after = compare(history_of(state))
    assert (after.best.params != before.best.params, after.challenger is None) == (takes_over, takes_over)
    state = simulate(
        lambda plan: score if plan.params == added(state, 12)[0].plan.params else 0,
        SPACE,
        state=state,
        num_samples=16,
        **SEEDED,
    )
    assert compare(history_of(state)).best.scores == [score, score]


@pytest.mark.parametrize("strategy", ["auto", "tpe"])
def test_runs_from_the_old_range_teach_the_sampler(strategy):
    def misses(is_kept):
        for seed in range(6):
            state = simulate(peak_at(0.9, 0.2), SPACE, seed, num_samples=16, strategy=strategy) if is_kept else None
            before = len(state.runs) if state else 0
            shifted = SPACE | {"x": {"uniform": [0.8, 1.8]}}
            state = simulate(peak_at(0.9, 0.2), shifted, seed, state=state, num_samples=before + 5, strategy=strategy)
            assert compare(history_of(state)).tuned.params["x"] >= 0.8
            yield from (abs(run.plan.params["y"] - 0.2) for run in added(state, before) if run.plan.params)

    assert mean(misses(is_kept=True)) < 0.7 * mean(misses(is_kept=False))


def test_better_runs_outside_of_the_space_get_none_inside_it_stopped():
    def curve(plan):
        return [(step, plan.params.get("x", 0) * step) for step in range(1, 21)]

    state = simulate(curve, {"x": {"uniform": [5, 6]}}, num_samples=10, run_defaults=False)
    state = simulate(curve, {"x": {"uniform": [0, 1]}}, state=state, num_samples=13, run_defaults=False)
    assert [run.outcome for run in added(state, 10)] == ["completed"] * 3


def test_raised_confirm_runs_go_to_the_winner_and_the_defaults_first():
    settings = {"hydra_args": {"x": {"uniform": [0, 1]}}, "seed_arg": "--seed"}
    first = simulate(lambda plan: plan.params.get("x", 0), num_samples=12, confirm_runs=2, **settings)
    state = simulate(lambda plan: plan.params.get("x", 0), state=first, num_samples=22, confirm_runs=7, **settings)
    comparison = compare(history_of(state))
    assert (len(comparison.tuned.scores), len(comparison.defaults.scores)) == (7, 8)


def test_budget_in_runs_is_used_up_when_it_is_raised():
    settings = {"hydra_args": {"x": {"choice": list(range(30))}}, "seed_arg": "--seed"}
    first = simulate(lambda plan: bool(plan.params), compute_budget="12 runs", **settings)
    assert len(simulate(lambda plan: bool(plan.params), state=first, compute_budget="17 runs", **settings).runs) == 17
