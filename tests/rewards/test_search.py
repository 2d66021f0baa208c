"""The reward search, on a trainer whose best weights are known."""

import contextlib
import json
import shutil
import subprocess
import sys

import pytest

from isaac_tune import SweepFailedError, read_result
from isaac_tune.cli.main import main
from isaac_tune.history.terms import facts_of, main_term
from isaac_tune.model import RunResult, Term
from tests.support.helpers import ENERGY, ROOT, ledger_entries, reward_trainer
from tests.support.reward_trainer import OWN, true_terms

RATE, ALIVE = "env.rewards.action_rate.weight", "env.rewards.alive.weight"
SPACE = {ENERGY: {"loguniform": [-0.5, -0.005]}, RATE: {"loguniform": [-0.1, -0.001]}, ALIVE: {"loguniform": [0.05, 5]}}
HALF = "{term/energy} <= 0.5 * defaults"


@pytest.fixture
def search(reward_sweep):
    def run(space=SPACE, **settings):
        usual = {"strategy": "auto", "require": HALF, "metric": "term/progress", "num_samples": 8, "seed": 1}
        return reward_sweep(space, **usual | {"slots": 1} | settings)

    return run


def truth(result):
    return true_terms(OWN | {"energy": result.best.params[ENERGY]})


@pytest.mark.parametrize("metric", ["term/progress", None])
def test_eight_runs_halve_a_term_at_little_cost_and_confirm_it(search, ledger, metric):
    result = search(SPACE | {"task.ledger": str(ledger)}, metric=metric, slots=2)
    assert truth(result)["energy"] <= 4
    assert truth(result)["progress"] > 0.85 * true_terms(OWN | {"energy": -0.1})["progress"]
    assert result.best.confirmed
    assert [run.role for run in result.runs] == ["defaults", *["search"] * 6, "confirm"]
    assert len(ledger_entries(ledger, "start")) == 8  # the defaults showed the task's own weights


def test_penalty_that_starts_too_strong_is_lowered(search):
    result = search(
        {ENERGY: {"loguniform": [-0.5, -0.005]}, "env.rewards.progress.weight": 0.05}, require="{term/energy} < 3"
    )
    assert result.best.score > 3 * result.defaults.score
    assert result.bounds[0].is_met


def test_defaults_are_confirmed_only_if_they_meet_the_bounds(search):
    def confirmed_defaults(result):
        return sum(run.role == "confirm" and not run.params for run in result.runs)

    assert confirmed_defaults(search(num_samples=14)) == 0
    assert confirmed_defaults(search(num_samples=14, require="{term/energy} < 20", folder="loose")) == 2


def test_pick_that_breaks_its_bound_on_fresh_seeds_does_not_win(script_sweep):
    source = """
        w, log = arg("w.effort", "-1.0"), Log()
        effort = (1 if arg("--seed") < 1000 else 30) / -w  # only the search's own seed is thrifty
        for step in range(10):
            log.scalar(step, step * (1 + w / 20), "reward/walk")
            log.scalar(step, w * effort, "reward/effort")
    """
    rewards = {"terms": "reward/{name}", "weights": "w.{name}", "own_weights": {"w.walk": 1, "w.effort": -1}}
    settings = {"trainer": {"rewards": rewards | {"logged_as": "step_mean"}}, "seed_arg": "--seed", "seed": 1}
    settings |= {"strategy": "auto", "num_samples": 6, "metric": "term/walk", "require": "{term/effort} < 0.5"}
    result = script_sweep(source, {"w.effort": {"loguniform": [-10, -0.1]}}, **settings)
    assert (result.runs[-1].role, result.runs[-1].breaks_require) == ("confirm", True)
    assert result.best.params != result.runs[-1].params
    assert not result.best.confirmed
    assert "was to be confirmed, but on fresh seeds it breaks {term/effort} < 0.5" in result.best.caveat


def test_weights_are_searched_beside_other_keys_and_through_expressions(search):
    space = {ENERGY: {"expr": "-0.05 * factor"}, "agent.gamma": {"choice": [0.7, 0.8, 0.99]}}
    result = search(space, variables={"factor": {"loguniform": [0.1, 10]}}, num_samples=12)
    assert (result.best.params["agent.gamma"], result.best.confirmed) == (0.99, True)
    assert 2 <= result.best.params["factor"] < 4


def test_few_choices_are_used_up_and_the_best_is_confirmed(search):
    result = search({ENERGY: {"choice": [-0.05, -0.12, -0.4]}}, num_samples=20)
    assert (result.best.params, result.best.confirmed) == ({ENERGY: -0.12}, True)
    assert len(result.runs) < 10


def test_crashes_do_not_end_the_search(search):
    result = search(SPACE | {"task.crashes_below": -0.15}, num_samples=12)
    assert -0.15 <= result.best.params[ENERGY] <= -0.1


def test_search_needs_no_run_of_the_defaults(search):
    result = search(run_defaults=False, require="{term/energy} <= 4", metric=None)
    assert all(run.params for run in result.runs)
    assert truth(result)["energy"] <= 4


def test_task_without_terms_gets_the_ordinary_search(search):
    result = search(SPACE | {"task.no_terms": 1}, require=[], metric="Metrics/success_rate")
    assert (result.best.confirmed, result.terms) == (True, [])


def test_resumed_search_proposes_what_an_unbroken_one_does_and_can_be_extended(search, project):
    whole = search()
    journal = (project / "out/journal.jsonl").read_text().splitlines(keepends=True)
    ends = [number for number, line in enumerate(journal) if '"type":"end"' in line.replace(" ", "")]
    (project / "out/journal.jsonl").write_text("".join(journal[: ends[3] + 1]))
    for run in whole.runs[4:]:
        shutil.rmtree(run.dir)
    assert [run.params for run in search().runs] == [run.params for run in whole.runs]
    longer = search(num_samples=13)
    assert [run.role for run in longer.runs[8:]] == ["search"] * 3 + ["confirm"] * 2
    assert longer.best.params == longer.runs[-1].params


def test_sweep_has_its_winner_at_every_moment_through_a_hunch_and_two_extensions(search, project):
    search(keep_checkpoints="best 1")
    assert main(["add", "out", f"{ENERGY}=-0.1005"]) == 0
    for runs in (8, 13, 17):
        search(num_samples=runs, keep_checkpoints="best 1")
    journal = project / "out/journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    has_winner = []
    for length in range(1, len(lines) + 1):
        journal.write_text("".join(lines[:length]))
        has_winner.append(read_result("out").best is not None)
    assert has_winner == sorted(has_winner)
    assert has_winner[len(lines) // 3]


def test_pick_that_a_narrower_space_leaves_out_gives_way_to_a_new_one(search):
    search()
    result = search(SPACE | {ENERGY: {"loguniform": [-0.5, -0.25]}}, num_samples=9)
    assert (result.best.run_id, result.best.confirmed) == ("0009", True)


@pytest.mark.parametrize(
    ("crashes", "roles"), [(1, ["defaults"] * 2 + ["search"] * 5 + ["confirm"]), (9, ["defaults"] * 2)]
)
def test_defaults_that_a_bound_needs_get_a_second_try_and_no_run_is_spent_without_them(search, project, crashes, roles):
    count = project.parent / "count"
    script = f'echo >> {count}; [ $(wc -l < {count}) -le {crashes} ] && exit 1; exec "$@"'
    with contextlib.suppress(SweepFailedError):
        search(command=["sh", "-c", script, "sh", *reward_trainer()])
    assert [run.role for run in read_result("out").runs] == roles


def test_weight_keeps_its_sign_in_a_range_that_crosses_zero(search):
    result = search({ENERGY: {"uniform": [-0.3, 0.3]}})
    assert max(run.params.get(ENERGY, -1) for run in result.runs) < 0
    assert result.bounds[0].is_met


def test_weight_may_depend_on_a_searched_variable(search):
    result = search(SPACE | {RATE: SPACE[RATE] | {"when": "calm == 1"}}, variables={"calm": {"choice": [0, 1]}})
    assert result.bounds[0].is_met


def test_terms_that_cannot_be_measured_leave_the_ordinary_search(search):
    trainer = {"rewards": {"episode_length": [], "alive_function": None}}
    assert search(trainer=trainer, require=[], metric="Metrics/success_rate").best.confirmed


def test_roles_come_from_signs_and_curves_and_not_from_names():
    survival = [0.1, 0.2, 0.5, 0.9, 1.0]
    curves = {
        "a": (3.0, [1.0, 1.0, 1.0, 1.0, 1.0]),
        "penalty": (1.0, [0.0, 0.2, 0.5, 0.7, 0.8]),
        "alive": (-200.0, [0.01 * (1 / share - 1) for share in survival]),
        "termination": (-1.0, [3.0, 2.8, 2.0, 0.5, 0.4]),
    }
    terms = {name: Term(key=name, weight=weight, values=values) for name, (weight, values) in curves.items()}
    metrics = {f"term/{name}": values[-1] for name, (_, values) in curves.items()}
    facts = facts_of(RunResult("completed", terms=terms, survival=survival, metrics=metrics))
    assert main_term(facts).name == "penalty"
    assert [each.name for each in facts if each.counts_falls] == ["alive"]


@pytest.mark.slow
def test_benchmark_keeps_the_budget_and_beats_the_rule_where_penalties_start_too_strong():
    command = [sys.executable, ROOT / "scripts/bench_rewards.py", "--json", "--repetitions", "2", "--budgets", "8"]
    command += ["--tasks", "crane", "--policies", "auto", "rule", "tpe"]
    ours, rule, tpe = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (7 <= ours["most_cost"] <= 8, tpe["most_cost"]) == (True, 8)
    assert ours["regret"] < rule["regret"]


def test_bound_on_the_defaults_goes_with_several_tasks(reward_sweep):
    tasks = {"first": {"task.lived": 1.0}, "second": {"task.lived": 0.9}}
    result = reward_sweep({ENERGY: {"choice": [-0.1]}}, tasks=tasks, require="{term/energy} <= 0.8 * defaults")
    assert (result.best.params, result.defaults.breaks_require, result.verdict) == ({ENERGY: -0.1}, True, None)
