import json
import random
import subprocess
import sys
from collections import Counter
from statistics import fmean

import numpy as np
import pytest

from isaac_tune import ConfigError, Sweep
from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.model import Outcome, Role
from tests.support.helpers import ROOT
from tests.support.simulation import simulate

X = {"x": {"uniform": [0, 1]}}
WIDE = {f"p{number}": {"uniform": [0, 1]} for number in range(4)}
SEEDED = {"seed_arg": "--seed"}


def x_of(plan):
    return plan.params.get("x", 0.3)


def noise(plan, size):
    return random.Random(f"{plan.candidate}{plan.seed}").gauss(0, size)


def rising(plan, points=20, stride=1):
    return [(stride * step, x_of(plan) * step / points) for step in range(1, points + 1)]


def runs(state, role=None):
    return [run for run in state.runs.values() if role in (None, run.plan.role)]


def stopped(state):
    return [run for run in runs(state) if run.outcome is Outcome.STOPPED]


def test_defaults_run_first_and_both_they_and_the_winner_are_confirmed_on_fresh_seeds():
    state = simulate(lambda plan: x_of(plan) + noise(plan, 0.03), X, slots=4, num_samples=40, **SEEDED)
    comparison, confirming = compare(history_of(state)), runs(state, Role.CONFIRM)
    assert (len(state.runs), runs(state)[0].plan.params) == (40, {})
    assert len({(run.plan.candidate, run.plan.seed) for run in runs(state)}) == 40
    assert not {run.plan.seed for run in confirming} & {run.plan.seed for run in runs(state) if run not in confirming}
    assert comparison.best.scores == [run.score for run in confirming if run.plan.params]
    assert comparison.defaults.scores == [run.score for run in runs(state) if not run.plan.params]
    assert (comparison.verdict, bool(runs(state, Role.RACE))) == ("gain", True)


@pytest.mark.parametrize("lead", [9, 0.25, 0])
@pytest.mark.parametrize(
    ("budget", "settings", "seeds"), [(15, {}, (2, 3)), (30, {}, (3, 4)), (15, {"confirm_runs": 3}, (3, 4))]
)
def test_confirmation_takes_the_seeds_of_its_budget_whatever_the_lead(budget, lead, settings, seeds):
    def score(plan):
        return lead * bool(plan.params) + {0: 0.1, 1000: -0.1}.get(plan.seed, 0) * (not plan.params)

    state = simulate(score, X, num_samples=budget, **SEEDED, **settings)
    comparison = compare(history_of(state))
    assert (len(state.runs), (len(comparison.tuned.scores), len(comparison.defaults.scores))) == (budget, seeds)


def test_pure_noise_is_rarely_called_a_gain_and_its_score_is_not_inflated():
    comparisons = [
        compare(history_of(simulate(lambda plan: noise(plan, 1), X, seed, num_samples=30, **SEEDED)))
        for seed in range(20)
    ]
    verdicts = Counter(comparison.verdict for comparison in comparisons)
    assert verdicts["gain"] <= 2
    assert verdicts["defaults_won"] <= 2
    assert abs(fmean(comparison.tuned.score for comparison in comparisons)) < 0.4  # the best of 20 single runs: 1.9


def test_defaults_that_win_are_the_best():
    comparison = compare(
        history_of(simulate(lambda plan: plan.params.get("x", -5), X, num_samples=12, mode="min", **SEEDED))
    )
    assert (comparison.verdict, comparison.best.params, comparison.best.score) == ("defaults_won", {}, -5)


@pytest.mark.parametrize(
    ("other", "rule", "winner"),
    [([1, 1, 1, 1, 6, 1, 4, 1, 2, 7], "auto", 1), ([0] * 8 + [7, 7], "auto", 2), ([1, 7] * 5, "last", 2)],
)
def test_late_riser_wins_but_a_lucky_end_does_not_and_the_reported_score_is_the_runs_own(other, rule, winner):
    curves = {1: [6] * 10, 2: other}
    settings = {"run_defaults": False, "num_samples": 12, "score": rule, **SEEDED}
    state = simulate(lambda plan: list(enumerate(curves[plan.params["x"]], 1)), {"x": {"choice": [1, 2]}}, **settings)
    best = compare(history_of(state)).best
    assert (best.params, best.score) == ({"x": winner}, curves[winner][-1])


def test_race_unmasks_a_lucky_seed():
    def score(plan):
        return {1: 9.0 if plan.seed == 0 else 1.0, 2: 6.0, 3: 5.0}[plan.params["x"]] + noise(plan, 0.1)

    state = simulate(score, {"x": {"choice": [1, 2, 3]}}, run_defaults=False, num_samples=20, **SEEDED)
    assert compare(history_of(state)).best.params == {"x": 2}


@pytest.mark.parametrize(("budget", "roles"), [(1, "d"), (2, "ds"), (5, "dsssc")])
def test_tiny_budget_degrades_sensibly(budget, roles):
    assert "".join(run.plan.role.value[0] for run in runs(simulate(x_of, X, num_samples=budget, **SEEDED))) == roles


def test_without_a_seed_nothing_is_repeated_and_the_score_is_not_called_confirmed():
    state = simulate(x_of, X, num_samples=20)
    assert len({run.plan.candidate for run in runs(state)}) == 20
    assert not compare(history_of(state)).best.is_confirmed


def test_defaults_that_cannot_run_are_not_tried_again():
    state = simulate(lambda plan: plan.params.get("x", Outcome.CRASHED), X, num_samples=20, **SEEDED)
    assert [run.plan.params for run in runs(state)].count({}) == 1
    assert {} not in [
        run.plan.params for run in runs(simulate(x_of, X, runner_args={"--task": {"choice": ["a", "b"]}}))
    ]


@pytest.mark.parametrize("limit", ["time_budget", "compute_budget"])
@pytest.mark.parametrize("slots", [1, 4])
def test_everything_fits_in_a_budget_of_time(limit, slots):
    seconds = 40 / slots if limit == "time_budget" else 40
    state = simulate(rising, WIDE | X, slots=slots, **{limit: seconds}, **SEEDED)
    used = (
        max(run.result.ended for run in runs(state))
        if limit == "time_budget"
        else sum(run.seconds for run in runs(state))
    )
    assert 0.85 * seconds < used <= seconds + 1e-6
    assert len(compare(history_of(state)).best.scores) >= 2
    unstopped = simulate(rising, WIDE | X, slots=slots, early_stopping=False, **{limit: seconds}, **SEEDED)
    assert len(state.runs) > len(unstopped.runs)  # what stopping saved went into more search


@pytest.mark.parametrize("slots", [1, 2, 8])
def test_budget_in_runs_holds_from_the_start_and_buys_more_configurations(slots):
    state = simulate(rising, WIDE | X, slots=slots, compute_budget="15 runs", **SEEDED)
    assert 14 < sum(run.seconds for run in runs(state)) <= 15 + 1e-6
    assert (len(state.runs) > 15, compare(history_of(state)).best.is_confirmed) == (True, True)


@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_winner_that_is_slower_than_the_others_is_confirmed_within_the_time(slots, seed):
    state = simulate(x_of, WIDE | X, seed, slots, takes=lambda plan: 1 + x_of(plan) ** 4, time_budget=16, **SEEDED)
    assert compare(history_of(state)).best.is_confirmed


def test_first_cut_needs_only_two_runs_to_compare_with():
    state = simulate(rising, X, starting_points=[{"x": 0.9}, {"x": 0.1}], num_samples=3)
    assert [run.result.pruned_at for run in runs(state)] == [None, None, 0.3]


def test_first_configurations_keep_off_the_bounds_but_try_every_word():
    searched = WIDE | {"act": {"choice": ["elu", "tanh", "relu", "selu"]}}
    first = [run.plan.params for run in runs(simulate(x_of, searched, run_defaults=False, num_samples=4))]
    assert all(0.15 <= params[key] <= 0.85 for params in first for key in WIDE)
    assert len({params["act"] for params in first}) == 4


def test_proposals_do_not_pile_up_on_a_bound():
    values = [x_of(run.plan) for run in runs(simulate(x_of, WIDE | X, num_samples=30))]
    assert (max(values) > 0.95, values.count(1)) == (True, 0)


def test_slots_stay_busy_through_race_and_confirmation():
    state = simulate(
        lambda plan: [(step, value + noise(plan, 0.1)) for step, value in rising(plan)],
        X,
        slots=4,
        num_samples=100,
        **SEEDED,
    )
    assert sum(run.seconds for run in runs(state)) / (4 * max(run.result.ended for run in runs(state))) > 0.93


def test_planner_that_is_rebuilt_for_every_run_decides_the_same():
    def history(**options):
        state = simulate(
            lambda plan: [(step, value + noise(plan, 0.1)) for step, value in rising(plan, 250)],
            X,
            5,
            num_samples=30,
            **SEEDED,
            **options,
        )
        return [(run.plan, run.outcome, run.result.pruned_at) for run in runs(state)]

    assert history(forgetful=True) == history()


def test_extension_searches_on_and_confirms_its_new_winner():
    first = simulate(x_of, X, num_samples=8, **SEEDED)
    assert len(simulate(x_of, X, state=first, num_samples=8, **SEEDED).runs) == 8
    state = simulate(x_of, X, state=first, num_samples=30, **SEEDED)
    best = compare(history_of(state)).best
    assert len({(run.plan.candidate, run.plan.seed) for run in runs(state)}) == 30
    assert (best.is_confirmed, best.score) == (True, max(run.score for run in runs(state)))


def test_hopeless_runs_are_stopped_unless_that_is_turned_off():
    state = simulate(rising, WIDE | X, num_samples=30)
    assert len(stopped(state)) >= 5
    assert compare(history_of(state)).best.params["x"] == max(x_of(run.plan) for run in runs(state))
    assert not stopped(simulate(rising, X, num_samples=30, early_stopping=False))


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    "shape",
    [
        pytest.param(lambda plan: rising(plan, stride=plan.params.get("num_envs", 4)), id="step-size"),
        pytest.param(lambda plan: rising(plan, points=5 * plan.params.get("num_envs", 4)), id="length"),
        pytest.param(
            lambda plan: [(int(step * (2 - x_of(plan)) / 3), value) for step, value in rising(plan)], id="seconds"
        ),
    ],
)
def test_runs_are_compared_at_equal_progress(shape, declared):
    state = simulate(shape, WIDE | X | {"num_envs": {"choice": [4, 16]}}, slots=2, num_samples=40, declared=declared)
    best_so_far = 0
    for run in runs(state):
        assert run.outcome is Outcome.COMPLETED or x_of(run.plan) < best_so_far + 0.1
        best_so_far = max(best_so_far, x_of(run.plan))
    assert len(stopped(state)) >= 5


def test_curves_that_dip_before_they_rise_are_not_stopped_in_the_dip():
    state = simulate(lambda plan: [(step, x_of(plan) * (step - 12)) for step in range(1, 21)], X, num_samples=30)
    assert {run.result.pruned_at for run in stopped(state)} == {0.7}


def test_runs_that_tie_at_no_reward_are_stopped_once_others_have_found_some():
    order = [{"x": x} for x in (0.1, 0.9, 0.2, 0.95, 0.3, 0.4, 0.5)]
    state = simulate(
        lambda plan: [(step, value * (x_of(plan) > 0.8)) for step, value in rising(plan)],
        X,
        starting_points=order,
        num_samples=8,
    )
    assert [x_of(run.plan) for run in stopped(state)][-2:] == [0.4, 0.5]


def distance(params, centre):
    return float(np.linalg.norm([params.get(key, 0.1) - centre for key in WIDE]))


@pytest.mark.parametrize(("best", "is_near"), [(0.1, True), (0.8, False)])
def test_search_leans_toward_the_trainers_defaults_only_while_they_lead(best, is_near):
    states = [
        simulate(lambda plan: -distance(plan.params, best), WIDE, seed, dumped=dict.fromkeys(WIDE, 0.1), num_samples=40)
        for seed in range(3)
    ]
    early = fmean(distance(run.plan.params, 0.1) for state in states for run in runs(state)[3:8])
    assert (early < 0.7) == is_near  # chance: 0.95
    assert fmean(compare(history_of(state)).best.score for state in states) > -0.2  # chance: about -0.35


def test_defaults_behind_derived_values_are_leaned_toward_too():
    settings = {"variables": {"gap": {"loguniform": [1e-6, 0.5]}}, "dumped": {"gamma": 0.9}, "num_samples": 6}
    gaps = [
        run.plan.params["gap"]
        for seed in range(10)
        for run in runs(simulate(lambda plan: -len(plan.params), {"gamma": {"expr": "1 - gap"}}, seed, **settings))[4:]
    ]
    assert 0.02 < np.median(gaps) < 0.4  # chance: 0.0007


def test_configuration_that_spells_out_the_defaults_is_not_paid_for_again():
    state = simulate(x_of, {"x": {"choice": [1, 2, 3]}}, dumped={"x": 2})
    assert sorted(x_of(run.plan) for run in runs(state)) == [0.3, 1, 3]


def test_starting_points_come_first_and_may_leave_keys_to_the_defaults():
    space = X | {"y": {"int": [1, 9]}, "z": {"expr": "2 * x"}}
    state = simulate(x_of, space, starting_points=[{"x": 1}, {"y": 3}], num_samples=4)
    assert repr([run.plan.params for run in runs(state)][1:3]) == "[{'x': 1.0, 'z': 2.0}, {'y': 3}]"


@pytest.mark.parametrize(("point", "message"), [({"xx": 1}, "Did you mean 'x'"), ({"x": 0.9}, "breaks the constraint")])
def test_bad_starting_point_is_refused(point, message):
    with pytest.raises(ConfigError, match=message):
        Sweep(command="t", hydra_args=X, constraints="x < 0.5", starting_points=[point])


def test_forbidden_points_are_never_run_even_where_the_search_is_drawn():
    assert 0.45 < max(x_of(run.plan) for run in runs(simulate(x_of, X, constraints="x < 0.5", num_samples=30))) < 0.5


@pytest.mark.slow
def test_benchmark_replays_a_table_of_any_shape(tmp_path):
    chance = np.random.default_rng(0)
    configs = np.c_[
        10 ** chance.uniform(-5, -1, 30),
        chance.integers(0, 2, 30),
        np.where(chance.random(30) < 0.5, np.nan, chance.random(30)),
    ]
    returns = -np.abs(np.log10(configs[:, :1, None]) + 3) * np.ones((1, 5, 1)) + np.linspace(0, 1, 7)
    returns[0, :, 3:] = np.nan
    np.savez(
        tmp_path / "t.npz",
        hp_names=["learning_rate", "flag", "maybe"],
        configs=configs,
        steps=np.arange(1, 8) / 7,
        returns=returns,
    )
    command = [sys.executable, ROOT / "scripts/bench_search.py", "--data", tmp_path, "--json", "--repetitions", "2"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert report["regret"]["auto"]["126"] == report["regret"]["baseline"]["126"] == 0  # no noise, and every row tried
    assert all(cost <= int(budget) for budget, cost in report["cost"]["auto"].items())


def test_winner_that_fails_every_fresh_seed_does_not_win():
    def score(plan):
        return Outcome.DIVERGED if x_of(plan) == 3 and plan.role is Role.CONFIRM else x_of(plan)

    best = compare(history_of(simulate(score, {"x": {"choice": [1, 2, 3]}}, num_samples=30, **SEEDED))).best
    assert (best.params, best.is_confirmed) == ({"x": 2}, True)


@pytest.mark.slow
def test_live_benchmark_stays_within_the_budget_and_names_the_learners_parameters():
    command = [sys.executable, ROOT / "scripts/bench_live.py", "--json", "--repetitions", "1", "--budgets", "4"]
    command += ["--tasks", "pendulum", "--policies", "auto,tpe_asha"]
    ours, peer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["choices"]
    assert (ours["policy"], ours["budget"], 2 < ours["cost"] <= 4, 2 < peer["cost"] <= 4) == ("auto", 4, True, True)
    assert {"schedule", "gamma", "init_std"} < peer["params"].keys()


def test_confirm_runs_are_all_given_where_they_fit():
    state = simulate(
        lambda plan: plan.params.get("x", 0),
        {"x": {"uniform": [0.1, 1]}},
        seed_arg="--seed",
        confirm_runs=4,
        num_samples=10,
    )
    confirming = [bool(run.plan.params) for run in state.runs.values() if run.plan.role == "confirm"]
    assert (confirming.count(True), confirming.count(False)) == (4, 4)
