import os
import shlex
from dataclasses import replace
from itertools import pairwise

import pytest

from isaac_tune import LogExtractionError, SweepFailedError, read_result
from isaac_tune.process.tree import ProcessTree
from isaac_tune.report.observers import Observer
from isaac_tune.report.result_text import best_lines
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import read_sweep
from isaac_tune.sweep.slots import SlotLost, SlotOpened
from isaac_tune.trainers.arguments import Arguments
from tests.support.helpers import FAKE_TRAINER, SUPPORT, is_alive, ledger_entries, outcomes, wait_until
from tests.support.pools import ThreadSlot

TEN = {"--max_iterations": 10}


def test_grid_runs_every_combination_once_and_finds_the_best(sweep):
    result = sweep({"x": {"choice": [1, 3, 2]}, "y": {"choice": ["a", "b"]}}, mode="min")
    assert [(run.params["x"], run.params["y"], run.score) for run in result.runs] == [
        (x, y, x) for x in (1, 3, 2) for y in "ab"
    ]
    assert (result.state, result.best.score, result.best.checkpoint.read_text()) == ("finished", 1, "1.0")


def test_run_that_crashes_after_a_high_score_cannot_win(sweep):
    result = sweep({"x": {"choice": [9, 3]}, "oom_above": 5})
    assert outcomes(result) == ["crashed", "completed"]
    assert result.runs[0].reason.startswith("out of memory")
    assert result.best.score == 3


def test_frozen_run_is_ended_and_a_hang_at_exit_keeps_its_score(sweep):
    result = sweep(
        {"fault": {"choice": ["freeze", "hang_at_exit"]}}, runner_args=TEN, data_freeze_threshold=2, exit_grace=1
    )
    assert outcomes(result) == ["frozen", "completed"]
    assert result.best.params == {"fault": "hang_at_exit"}


def test_hang_at_the_step_where_others_completed_has_completed_too(sweep):
    result = sweep({"fault": {"choice": ["hang_at_exit", "freeze", "none"]}}, slots=1, data_freeze_threshold=2)
    assert outcomes(result) == ["completed", "frozen", "completed"]


def test_without_a_known_end_the_furthest_runs_are_ranked_and_the_result_says_so(sweep):
    hydra_args = {"x": {"choice": [1, 2, 9]}, "fault": {"expr": "'freeze' if x == 9 else 'hang_at_exit'"}}
    result = sweep(hydra_args, slots=3, data_freeze_threshold=2)
    assert result.best.score == 2
    assert "got furthest" in result.best.caveat


def test_one_extraction_error_too_many_fails_the_sweep(sweep):
    with pytest.raises(LogExtractionError) as failure:
        sweep({"x": {"int": [1, 9]}, "fault": "silent"}, slots=1, max_log_extraction_errors=2)
    assert isinstance(failure.value, SweepFailedError)
    assert "| Loading the simulator" in str(failure.value)
    assert "Logging experiment in directory" in str(failure.value)
    assert (read_result("out").state, outcomes(read_result("out"))) == ("failed", ["no_logs"] * 3)


def test_extraction_errors_within_the_limit_and_crashes_cost_only_themselves(sweep):
    result = sweep({"fault": {"choice": ["silent", "bad_flag", "oom", "none"]}}, max_log_extraction_errors=2)
    assert outcomes(result) == ["no_logs", "crashed", "crashed", "completed"]


def test_five_like_crashes_before_any_completion_fail_the_sweep(sweep):
    with pytest.raises(SweepFailedError, match="5 runs crashed with the same error") as failure:
        sweep({"x": {"int": [1, 20]}, "fault": "oom"}, slots=1)
    assert str(failure.value).count("Tried to allocate 5 GiB") == 1
    assert len(read_result("out").runs) == 5


def test_crashes_after_a_completion_never_fail_the_sweep(sweep):
    assert outcomes(sweep({"x": {"int": [1, 8]}, "oom_above": 1}, slots=1)) == ["completed"] + ["crashed"] * 7


def test_deaths_before_the_banners_obey_the_extraction_flag_alone(sweep):
    with pytest.raises(LogExtractionError, match="in 8 runs"):
        sweep({"x": {"int": [1, 20]}, "fault": "bad_flag"}, slots=1, max_log_extraction_errors=7)


def test_fault_of_the_machine_is_retried_twice(sweep):
    result = sweep({"fault": {"choice": ["bad_gpu", "none"]}}, slots=1)
    assert outcomes(result) == ["interrupted"] * 3 + ["completed"]


def test_machine_that_fails_every_run_ends_the_sweep(sweep):
    with pytest.raises(SweepFailedError, match="faults of the machine"):
        sweep({"x": {"int": [1, 50]}, "fault": "bad_gpu"})


def test_free_slot_refills_while_a_slow_run_goes_on(sweep, project):
    ledger = project.parent / "ledger"

    class Release(Observer):
        def run_ended(self, run):
            if run.plan.params["x"] == 4:
                (project.parent / "ledger.go").touch()

    hydra_args = {"x": {"int": [0, 4]}, "fault": {"expr": "'wait' if x == 0 else ''"}, "ledger": str(ledger)}
    sweep(hydra_args, observers=[Release()], run_timeout=60)
    assert [entry["x"] for entry in ledger_entries(ledger, "end")] == [1, 2, 3, 4, 0]


def test_starts_are_staggered(sweep):
    sweep({"x": {"int": [1, 3]}}, slots=3, start_interval=0.6)
    starts = [run.launched for run in read_sweep(SweepFolder.at("out")).state.runs.values()]
    assert min(later - earlier for earlier, later in pairwise(starts)) > 0.6


def test_time_budget_ends_the_sweep_and_a_larger_one_extends_it(sweep, project):
    hydra_args = {
        "x": {"int": [1, 2]},
        "fault": {"expr": "'wait' if x == 2 else ''"},
        "ledger": str(project.parent / "ledger"),
    }
    result = sweep(hydra_args, time_budget="5s")
    assert (result.state, outcomes(result)) == ("finished", ["completed", "interrupted"])
    assert not any(is_alive(entry["pid"]) for entry in ledger_entries(project.parent / "ledger", "start"))
    assert len(sweep(hydra_args, time_budget="5s").runs) == 2
    (project.parent / "ledger.go").touch()
    assert sweep(hydra_args, time_budget="1h").best.score == 2


def test_checkpoints_are_deleted_only_on_request_and_never_through_a_link(sweep, project):
    (project / "pretrained").mkdir()
    (project / "pretrained" / "model_0.pt").write_text("mine")
    assert all(run.checkpoint.exists() for run in sweep({"x": {"choice": [2, 4, 1, 3]}}, folder="all").runs)
    result = sweep({"x": {"choice": [2, 4, 1, 3]}}, keep_checkpoints="best 2")
    assert sorted(path.read_text() for path in (result.dir / "runs").rglob("*.pt")) == ["3.0", "4.0"]
    assert [run.checkpoint is not None for run in result.runs] == [False, True, False, True]
    assert os.listdir(project / "pretrained") == ["model_0.pt"]


def test_users_text_reaches_the_trainer_as_text(sweep, project):
    text = "a b; touch pwned $(touch pwned) `id`"
    sweep({"ledger": str(project.parent / "ledger")}, runner_args={"--note": text})
    assert ledger_entries(project.parent / "ledger", "start")[0]["argv"][:2] == ["--note", text]
    assert not list(project.parent.rglob("pwned"))


def test_auto_stops_real_runs_and_says_how_far_its_score_holds(sweep):
    settings = {
        "strategy": "auto",
        "num_samples": 20,
        "seed_arg": "--seed",
        "seed": 1,
        "runner_args": {"--max_iterations": 20},
    }
    result = sweep({"x": {"uniform": [0, 4]}, "peak": 3, "noise": 0.05, "delay": 0.03}, **settings)
    assert any(run.outcome == "stopped" and run.last_step < 19 and "were better" in run.reason for run in result.runs)
    assert (result.runs[0].params, result.best.confirmed, result.verdict) == ({}, True, "gain")
    assert result.best.params["x"] == pytest.approx(3, abs=0.5)
    assert "larger than the noise between seeds" in "\n".join(best_lines(result))


@pytest.mark.slow
def test_auto_on_one_slot_is_reproducible_however_fast_the_trainer_is(sweep):
    settings = {"strategy": "auto", "num_samples": 14, "seed": 2, "runner_args": {"--max_iterations": 20}, "slots": 1}
    quick, slow = (
        sweep({"x": {"uniform": [0, 4]}, "peak": 3, "delay": delay}, folder=str(delay), **settings)
        for delay in (0, 0.02)
    )
    assert [run.params for run in quick.runs] == [run.params for run in slow.runs]
    assert outcomes(quick) != outcomes(slow)


def test_trainer_that_needs_its_searched_arguments_loses_only_the_defaults_run(sweep, project):
    (project / "train.sh").write_text(f'test $# -gt 0 && {shlex.join(FAKE_TRAINER)} "$@"')
    settings = {"strategy": "auto", "command": "sh train.sh", "max_log_extraction_errors": 0}
    assert outcomes(sweep({"x": {"choice": [1, 2]}}, slots=1, **settings)) == ["crashed", "completed", "completed"]


def test_container_prefix_wraps_the_trainer_and_is_told_its_working_directory(sweep, project):
    result = sweep({}, container=["sh", "-c", 'echo "$0" > inside; exec "$@"', "{work}"])
    assert (result.runs[0].dir / "work" / "inside").read_text() == f"{result.runs[0].dir / 'work'}\n"
    assert (result.best.score, result.best.command[3]) == (1, str(project))


def test_one_bad_gpu_does_not_use_up_the_sweep(sweep, monkeypatch):
    start, bad = ThreadSlot.start, []

    def start_badly_on_one_slot(slot, run_id, spec):
        bad[:] = bad or [slot]
        start(
            slot,
            run_id,
            replace(spec, arguments=spec.arguments + Arguments.parse(["fault=bad_gpu", "delay=0"]))
            if slot in bad
            else spec,
        )

    monkeypatch.setattr(ThreadSlot, "start", start_badly_on_one_slot)
    result = sweep({"x": {"int": [1, 5]}, "delay": 0.15})
    assert sorted(run.score for run in result.runs if run.outcome == "completed") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("shares_files", [True, False])
@pytest.mark.slow
def test_slot_that_replaces_a_lost_one_waits_until_the_lost_tree_is_gone(sweep, project, monkeypatch, shares_files):
    start, ledger, tree_was_alive = ThreadSlot.start, project.parent / "ledger", []

    def lose_the_first_slot(slot, run_id, spec):
        if daemons := ledger_entries(ledger, "daemon"):
            tree_was_alive.append(is_alive(daemons[0]["pid"]))
            start(slot, run_id, spec)
            return
        if shares_files:
            spec.folder.root.mkdir(parents=True)
        note = spec.folder.exit_code if shares_files else project.parent / "note"
        tree = ProcessTree(
            [*spec.arguments.words, "daemon=True", "fault=freeze"], project.parent, os.environ, len, note
        )
        wait_until(lambda: ledger_entries(ledger, "daemon"))
        tree.end()  # the daemon holds out for some seconds, as a trainer that saves its model does
        slot.events.put(SlotLost(slot, "its worker was lost"))
        slot.events.put(SlotOpened(ThreadSlot(slot.events)))

    monkeypatch.setattr(ThreadSlot, "start", lose_the_first_slot)
    result = sweep({"x": {"choice": [1, 2]}, "ledger": str(ledger)}, slots=1)
    assert tree_was_alive == [False, False]
    assert [(run.params["x"], run.outcome) for run in result.runs] == [
        (1, "interrupted"),
        (1, "completed"),
        (2, "completed"),
    ]


def test_length_learned_from_short_runs_does_not_end_a_long_one(sweep, project):
    (project / "train.py").write_text(
        "import sys, time\nfrom trainer_kit import Log\nlog = Log()\n"
        "for step in range(int(sys.argv[1][6:])): log.scalar(step, step); time.sleep(1.5 * (step == 4 and sys.argv[1] == 'steps=9'))"
    )
    settings = {"command": [FAKE_TRAINER[0], "train.py"], "env": {"PYTHONPATH": str(SUPPORT)}, "exit_grace": 0.5}
    result = sweep({"steps": {"choice": [5, 9]}, "y": {"choice": [1, 2]}}, slots=1, **settings)
    assert [run.last_step for run in result.runs] == [4, 4, 8, 8]
