import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from isaac_tune import ConfigError, SweepFailedError, read_result
from isaac_tune.search.rewards.doubt import Kinship
from isaac_tune.search.rewards.model import Observed, Points, Posterior, Prior
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import read_sweep
from tests.support.hand_runs import earned, git_record, write_run
from tests.support.helpers import (
    ENERGY,
    commit_all,
    contents,
    git,
    ledger_entries,
    train_by_hand,
    write_files,
)

SPACE = {ENERGY: {"loguniform": [-0.5, -0.005]}}


@pytest.fixture
def by_hand(project):
    (project / "task.py").write_text("x = 1\n")
    (project / ".gitignore").write_text("logs\n")
    time.sleep(0.02)
    return partial(train_by_hand, project)


@pytest.fixture
def learn(reward_sweep):
    def learn(space=SPACE, **settings):
        return reward_sweep(
            space, **{"strategy": "auto", "learn_from": "logs", "num_samples": 1, "slots": 1} | settings
        )

    return learn


def past_runs():
    state = read_sweep(SweepFolder.at("out")).state
    return state.warm_starts[0].past_runs, state.runs["0001"].result.setup


def test_defaults_are_not_trained_again_and_the_sweep_keeps_a_copy(by_hand, learn, project, ledger):
    by_hand("other", f"{ENERGY}=-0.2")
    twin = by_hand("mine")
    before = contents(project / "logs")
    result = learn(SPACE | {"task.ledger": str(ledger), "task.delay": 0.02})
    defaults, searched = result.runs
    assert (defaults.adopted_from, defaults.seed, defaults.outcome) == (twin, 7, "completed")
    assert defaults.score == pytest.approx(earned())
    assert searched.params
    assert contents(project / "logs") == before
    assert len(ledger_entries(ledger, "start")) == 2
    shutil.rmtree(project / "logs")
    assert defaults.checkpoint.is_file()
    again = learn(SPACE | {"task.ledger": str(ledger), "task.delay": 0.02}, num_samples=2, show="Metrics/none")
    assert [run.outcome for run in again.runs[:3]] == ["completed"] * 3
    assert again.runs[0].metrics == defaults.metrics


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        (["agent.gamma=0.9"], {}),
        (["--max_iterations", "30"], {}),
        (["task.lived=0.5"], {}),  # no dump shows it
        ([], {"seed": 8}),
        ([], {"score": "time_to 1"}),
    ],
)
def test_run_that_may_be_another_is_trained(by_hand, learn, arguments, settings):
    by_hand("mine", *arguments)
    (defaults,) = learn(**settings).runs
    assert (defaults.adopted_from, defaults.outcome) == (None, "completed")
    assert defaults.metrics["survival"] == 1


@pytest.mark.parametrize(
    ("has_record", "later_text", "is_same"),
    [(False, "x = 2\n", False), (False, None, True), (True, "x = 2\n", True), (True, "x = 3\n", False)],
)
def test_code_is_the_same_only_if_a_record_or_the_files_times_show_it(
    by_hand, learn, project, has_record, later_text, is_same
):
    commit = commit_all(project)
    (project / "task.py").write_text("x = 2\n")
    time.sleep(0.02)
    twin = by_hand("mine")
    if has_record:
        (twin / "git").mkdir()
        (twin / "git/project.diff").write_text(git_record(commit, git(project, "diff")))
    if later_text:
        (project / "task.py").write_text(later_text)
        os.utime(project / "task.py", (0, 0))
    (project / "comparison.html").write_text("a report")
    result = learn()
    (past,), setup = past_runs()
    assert past.is_alike(setup) == bool(result.runs[0].adopted_from) == is_same


def test_only_other_values_outside_the_search_make_a_run_foreign(by_hand, learn):
    by_hand("a", f"{ENERGY}=-0.2", "--seed", "3")
    by_hand("b", f"{ENERGY}=-0.3", "agent.gamma=0.9")
    learn()
    runs, setup = past_runs()
    assert {run.params[ENERGY]: run.is_alike(setup) for run in runs} == {-0.2: True, -0.3: False}


@pytest.mark.parametrize("learn_from", [["logs"], []])
def test_history_shows_the_first_search_run_what_a_bound_takes(project, learn, learn_from):
    """The trainer's action rate reacts far less than the prior expects."""
    for number, weight in enumerate([-0.01, -0.03, -0.3, -3.0]):
        write_run(project / f"logs/rsl_rl/task/{number}", {"action_rate": weight})
    settings = {"require": "{term/action_rate} <= 0.25 * defaults", "num_samples": 2, "seed": 0}
    space = {"env.rewards.action_rate.weight": {"loguniform": [-10.0, -0.001]}}
    try:
        result = learn(space, learn_from=learn_from, **settings)
    except SweepFailedError:
        result = read_result("out")
    assert (result.runs[1].metrics["term/action_rate"] <= 0.25) == bool(learn_from)


def test_earlier_sweep_teaches_by_its_terms(reward_sweep, learn):
    reward_sweep({ENERGY: {"choice": [-0.1, -0.2]}}, folder="earlier")
    learn(learn_from="earlier")
    runs, _ = past_runs()
    assert sorted(run.result.metrics["term/energy"] for run in runs) == pytest.approx([2, 4], rel=1e-3)


def test_search_over_other_keys_starts_from_the_best_run(by_hand, learn):
    for name, gamma in (("a", 0.8), ("b", 0.97), ("c", 0.85)):
        by_hand(name, f"agent.gamma={gamma}")
    result = learn({"agent.gamma": {"uniform": [0.5, 1.0]}}, num_samples=2)
    assert [run.params for run in result.runs] == [{}, {"agent.gamma": 0.97}]


def test_runs_of_several_tasks_need_a_choice(project, learn):
    write_run(project / "logs/a")
    write_run(project / "logs/b", task="Isaac-Climb")
    with pytest.raises(ConfigError, match="several tasks: Isaac-Walk, Isaac-Climb"):
        learn()
    assert not Path("out").exists()
    learn(runner_args={"--task": "Isaac-Climb"})
    assert len(past_runs()[0]) == 1


def slope_after(own, past, is_foreign):
    """What the model makes of a line through `own` points with a slope of 1, and eight past ones with that slope."""
    places = np.concatenate([np.linspace(-1, 1, own), np.linspace(-1, 1, 8)])
    values = places * np.repeat([1, past], [own, 8])
    kinship = Kinship(np.zeros(8, int), np.full(8, is_foreign))
    observed = Observed(Points(places[:, None], places[:, None]), values, np.full(len(places), 0.1), kinship)
    prior = Prior(lambda at, _: 0 * at.others, lambda at: at.others, lambda at: at.others, 1.0, 0.3, 0.3)
    ends = np.array([[-1.0], [1.0]])
    low, high = Posterior(observed, prior, np.random.default_rng(0)).draws(Points(ends, ends)).mean(axis=1)
    return (high - low) / 2


def test_foreign_runs_count_for_less_and_misleading_ones_wash_out():
    assert slope_after(0, 2, is_foreign=False) > slope_after(0, 2, is_foreign=True) + 0.2
    assert slope_after(3, -1, is_foreign=False) == pytest.approx(1, abs=0.15)
    assert slope_after(3, -1, is_foreign=True) == pytest.approx(1, abs=0.15)


def test_aborted_run_does_not_decide_the_ranks(by_hand, learn):
    by_hand("aborted", "--max_iterations", "3")
    by_hand("bad", "agent.gamma=0.7")
    by_hand("good", "agent.gamma=0.97")
    assert learn({"agent.gamma": {"uniform": [0.5, 1.0]}}, num_samples=2).runs[1].params == {"agent.gamma": 0.97}


def test_run_without_its_checkpoint_is_trained_again(by_hand, learn):
    (by_hand("mine") / "model_39.pt").unlink()
    assert learn().runs[0].adopted_from is None


def test_edit_after_the_snapshot_does_not_make_the_history_foreign(by_hand, learn, project):
    by_hand("a", f"{ENERGY}=-0.2")
    learn()
    (project / "task.py").write_text("x = 2\n")
    learn()
    (past,), setup = past_runs()
    assert past.is_alike(setup)


@pytest.mark.parametrize(("later_text", "is_same"), [("x = 1\n", True), ("x = 2\n", False)])
def test_copy_of_a_folder_that_is_gone_is_foreign_to_new_code(by_hand, learn, project, later_text, is_same):
    by_hand("a", f"{ENERGY}=-0.2")
    learn()
    shutil.rmtree(project / "logs")
    (project / "task.py").write_text(later_text)
    learn(update_code=True)
    (past,) = read_sweep(SweepFolder.at("out")).state.warm_starts[0].past_runs
    assert past.has_same_code == is_same


def test_run_of_the_updated_code_is_the_new_defaults_run(by_hand, learn, project):
    by_hand("old")
    learn()
    (project / "task.py").write_text("x = 2\n")
    time.sleep(0.02)
    twin = by_hand("new")
    assert learn(update_code=True).runs[0].adopted_from == twin


def test_run_whose_folder_holds_the_sweep_is_not_copied_into_itself(by_hand, learn):
    folder = by_hand("mine") / "sweep"
    (defaults,) = learn(folder=folder).runs
    assert (defaults.adopted_from, defaults.outcome) == (None, "completed")


CSV_TRAINER = """
import pathlib
folder = pathlib.Path("logs/run")
folder.mkdir(parents=True)
(folder / "config.yaml").write_text("rate: 0.5")
(folder / "model_8.pt").write_text("weights")
(folder / "progress.csv").write_text("step,gain\\n" + "".join(f"{step},{step}\\n" for step in range(10)))
"""
CSV_PROFILE = {"scalars": "progress.csv", "config_dump": "config.yaml", "checkpoints": "model_{step}.pt", "length": 9}


@pytest.mark.parametrize("is_edited_meanwhile", [False, True])
def test_run_with_a_csv_file_began_with_its_dump_and_not_with_its_last_row(project, sweep, is_edited_meanwhile):
    write_files(project, {".gitignore": "logs\n", "train.py": CSV_TRAINER})
    time.sleep(0.02)
    command = [sys.executable, "train.py"]
    subprocess.run(command, check=True)
    if is_edited_meanwhile:
        (project / "train.py").write_text(CSV_TRAINER + "# edited")
    time.sleep(1.1)  # more than two clocks are allowed to differ
    (project / "logs/run/progress.csv").touch()
    settings = {"command": command, "trainer": CSV_PROFILE, "metric": "gain", "strategy": "auto", "num_samples": 1}
    defaults = sweep({"rate": {"uniform": [0.1, 1.0]}}, learn_from="logs", slots=1, **settings).runs[0]
    assert defaults.adopted_from == (None if is_edited_meanwhile else project / "logs/run")
    assert defaults.checkpoint.name == "model_8.pt"
