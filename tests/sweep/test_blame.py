"""A failure counts against a configuration only when it is that configuration's."""

import contextlib
import sys
import textwrap
import time

import psutil
import pytest

from isaac_tune import IsaacTuneError, SweepFailedError, SweepInterrupted, read_result
from isaac_tune.cluster import connection
from isaac_tune.model import Cause
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.observers import Observer
from tests.support.helpers import (
    SUPPORT,
    After,
    ledger_entries,
    outcomes,
    processes_below,
    start_cli,
    wait_until,
    write_sweep,
)
from tests.support.ports import free_port

TEN = {"x": {"int": [1, 10]}}
AUTO = {"strategy": "auto", "seed_arg": "--seed", "seed": 1, "run_defaults": False, "num_samples": 20}


@pytest.mark.parametrize("strategy", [AUTO, {"strategy": "grid", "seed_arg": "--seed", "repeat_run_count": 2}])
@pytest.mark.parametrize("after", [3, 11])
@pytest.mark.parametrize("breakage", ["def reward(x) return", "def reward(x): return x.length"])
def test_broken_package_stops_the_sweep_and_its_runs_run_again(script_sweep, tmp_path, strategy, after, breakage):
    module = tmp_path / "env.py"
    source = f"sys.path.append('{tmp_path}'); import env; Log().curve([env.reward(x)] * 3)"
    module.write_text("def reward(x): return 10 * x")
    with pytest.raises(SweepFailedError, match="seems to be broken"):
        script_sweep(source, TEN, observers=[After(after, lambda: module.write_text(breakage))], **strategy)
    assert len(read_result("out").runs) <= after + 2
    module.write_text("def reward(x): return 10 * x")
    result = script_sweep(source, TEN, **strategy)
    assert (result.best.params, result.best.caveat, "crashed" in outcomes(result)) == ({"x": 10}, None, False)
    assert not [warning for warning in result.warnings if "changed" in warning]


def test_breakage_outside_the_project_shows_in_configurations_that_completed_before(script_sweep, tmp_path):
    (tmp_path / "data").touch()
    source = f"open('{tmp_path}/data'); Log().curve([x] * 3)"
    with pytest.raises(SweepFailedError, match="seems to be broken"):
        script_sweep(source, TEN, observers=[After(10, (tmp_path / "data").unlink)], **AUTO)
    (tmp_path / "data").touch()
    assert script_sweep(source, TEN, **AUTO).best.params == {"x": 10}


def test_healthy_run_in_flight_is_not_ended_by_a_breakage(script_sweep, tmp_path):
    module = tmp_path / "env.py"
    module.write_text("")
    source = f"""
        sys.path.append('{tmp_path}'); import env
        if x == 1: open('{tmp_path}/imported', 'w').close()
        while not os.path.exists('{tmp_path}/imported'): time.sleep(0.02)  # or run 2 may end before run 1 has begun
        Log().curve([x] * 20, delay=0.15 * (x == 1))
    """
    with pytest.raises(SweepFailedError):
        script_sweep(source, TEN, slots=2, observers=[After(1, lambda: module.write_text("def"))])
    assert read_result("out").runs[0].outcome == "completed"


def test_configurations_that_need_a_missing_package_stop_the_sweep_only_once(script_sweep):
    source = "if x in (2, 3, 4): import missing_package\nLog().curve([x])"
    with pytest.raises(SweepFailedError, match="missing_package"):
        script_sweep(source, TEN)
    assert script_sweep(source, TEN).best.score == 10


def test_demotion_is_in_the_verdict(script_sweep):
    result = script_sweep("assert x < 3 or arg('--seed') < 1000; Log().curve([x])", {"x": {"int": [1, 3]}}, **AUTO)
    assert result.best.params == {"x": 2}
    assert "scored better, 3, but was demoted because 1 of its 3 runs failed" in result.best.caveat


def test_each_run_gets_a_free_port_of_its_own(script_sweep):
    source = """
        import socket
        assert os.environ["MASTER_PORT"] == os.environ["PET_MASTER_PORT"]
        server = socket.create_server(("127.0.0.1", int(os.environ["MASTER_PORT"]))); Log().curve([x] * 5, delay=0.1)
    """
    assert outcomes(script_sweep(source, {"x": {"int": [1, 4]}}, slots=4)) == ["completed"] * 4


def test_fixed_port_costs_no_configuration_and_is_explained(script_sweep):
    source = (
        f"import socket; server = socket.create_server(('127.0.0.1', {free_port()})); Log().curve([x] * 5, delay=0.1)"
    )
    result = script_sweep(source, {"x": {"int": [1, 6]}}, slots=3)
    assert sorted(run.score for run in result.runs if run.outcome == "completed") == [1, 2, 3, 4, 5, 6]
    assert "MASTER_PORT" in result.warnings[0]


@pytest.mark.slow
def test_torch_save_on_a_full_disk_is_the_machines_fault(run_script):
    source = """
        import resource, torch
        Log().curve([1]); signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        torch.save(torch.zeros(100_000), "model.pt")
    """
    result = run_script(source)
    assert (result.outcome, result.cause) == ("interrupted", Cause.MACHINE), result.reason


@pytest.mark.parametrize("flags", [{}, {"--max_iterations": 10}])
def test_trainer_that_exits_0_on_the_jobs_signal_before_the_driver_gets_it_was_interrupted(script_sweep, flags):
    stop, source = StopRequest(), "Log().curve([x] * (10 if x < 3 else 4))"
    with pytest.raises(SweepInterrupted):
        script_sweep(source, {"x": {"int": [1, 3]}}, runner_args=flags, stop=stop, observers=[After(3, stop.set)])
    assert (outcomes(read_result("out")), read_result("out").best.score) == (["completed"] * 2 + ["interrupted"], 2)


def test_run_that_ended_before_another_began_to_train_did_not_die_with_the_job(sweep, ledger):
    class StopInSecondRun(Observer):
        stop = StopRequest()

        def run_progressed(self, run):
            if run.id == "0002" and run.curve.count:
                self.stop.set()

    space = {"x": {"int": [1, 2]}, "fault": {"expr": "'' if x == 1 else 'wait'"}, "ledger": str(ledger)}
    with pytest.raises(SweepInterrupted):
        sweep(space, slots=1, observers=[StopInSecondRun()], stop=StopInSecondRun.stop)
    assert outcomes(read_result("out")) == ["completed", "interrupted"]


@pytest.mark.slow
def test_sigterm_to_every_process_of_the_job_interrupts_runs_that_trap_it_and_exit_0(project):
    source = """
        import os, signal
        from trainer_kit import *
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        Log().curve([1, 2]); open("going", "w").close(); hang()
    """
    (project / "train.py").write_text(textwrap.dedent(source))
    trainer = {"command": [sys.executable, "train.py"], "env": {"PYTHONPATH": str(SUPPORT)}}
    write_sweep(project, {"x": {"choice": [1, 2]}}, max_concurrent=2, **trainer)
    with start_cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out") as driver:
        wait_until(lambda: len(list(project.glob("out/runs/*/work/going"))) == 2)
        for process in sorted(psutil.Process(driver.pid).children(recursive=True), key=lambda each: -each.pid):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()
        driver.terminate()
        said = driver.communicate(timeout=200)[0]
    assert (driver.returncode, "Traceback" in said) == (143, False), said
    assert outcomes(read_result("out")) == ["interrupted"] * 2


def test_private_ray_that_fails_to_start_is_started_again(monkeypatch):
    attempts = []

    def time_out(**_):
        attempts.append(1)
        if len(attempts) != 2:
            raise Exception("The current node timed out during startup.")

    monkeypatch.setattr(connection, "_init", time_out)
    monkeypatch.setattr(connection.ray, "is_initialized", lambda: False)
    monkeypatch.setattr(connection.ray, "shutdown", lambda: None)
    with connection.connect(None) as cluster:
        assert (cluster.is_private, len(attempts)) == (True, 2)
    with pytest.raises(IsaacTuneError, match="did not start in 3 attempts: The current node timed out"):
        connection.connect(None).__enter__()


@pytest.mark.slow
def test_private_ray_whose_raylet_dies_is_started_again(project, tmp_path):
    ledger = tmp_path / "ledger"
    write_sweep(project, {"x": {"choice": [1, 2]}, "fault": "wait", "ledger": str(ledger)}, max_concurrent=1)
    with start_cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out") as driver:
        wait_until(lambda: ledger_entries(ledger, "start"))
        processes_below(driver.pid, "raylet/raylet")[0].kill()
        wait_until(lambda: len(ledger_entries(ledger, "start")) > 1 or driver.poll() is not None, 200)
        (tmp_path / "ledger.go").touch()
        said = driver.communicate(timeout=200)[0]
    assert (driver.returncode, "Starting it again" in said, "Traceback" in said) == (0, True, False), said
    assert outcomes(read_result("out")) == ["interrupted", "completed", "completed"]


@pytest.mark.parametrize(("clock", "jump"), [("time", 3600), ("time", -3600), ("monotonic", 3600)])
@pytest.mark.parametrize("budget", ["time_budget", "compute_budget"])
def test_budget_counts_time_really_spent(sweep, monkeypatch, clock, jump, budget):
    """A jump of the monotonic clock is what a suspended job sees."""
    real = getattr(time, clock)

    def jumped():
        is_on_runs_node = sys._getframe(1).f_globals["__name__"].startswith("isaac_tune.run.")
        return real() if is_on_runs_node and clock == "time" else real() + jump

    class Jump(Observer):
        def run_progressed(self, run):
            monkeypatch.setattr(time, clock, jumped)

    result = sweep({"x": {"int": [1, 3]}, "delay": 0.05}, slots=1, observers=[Jump()], **{budget: "10m"})
    assert (outcomes(result), 0.75 < result.seconds < 60) == (["completed"] * 3, True)


def test_new_winner_of_an_extended_sweep_has_a_checkpoint(script_sweep):
    source = """
        lucky = arg("--seed") == 1
        Log().curve([{1: 10 if lucky else 2, 2: 9 if lucky else 8}.get(x, 5)] * 3); open("logs/run/model_2.pt", "w").close()
    """
    settings = AUTO | {"keep_checkpoints": "best 1", "seed": 1}
    script_sweep(source, {"x": {"int": [1, 5]}}, **settings | {"num_samples": 5})
    result = script_sweep(source, {"x": {"int": [1, 5]}}, **settings | {"num_samples": 16})
    assert (result.best.params, list(result.dir.rglob("*.pt"))) == ({"x": 2}, [result.best.checkpoint])


def test_defaults_that_win_only_after_an_extension_have_a_checkpoint(script_sweep):
    source = """
        is_fresh = arg("--seed") >= 1000
        Log().curve([5 if not x else 1 if x == 9 and is_fresh else x]); open("logs/run/model.pt", "w").close()
    """
    settings = AUTO | {
        "keep_checkpoints": "best 1",
        "run_defaults": True,
        "starting_points": [{"x": 6}],
        "confirm_runs": 1,
    }
    space = {"x": {"uniform": [1, 2]}}
    assert script_sweep(source, space, **settings | {"num_samples": 8}).best.params == {"x": 6}
    result = script_sweep(source, space, **settings | {"num_samples": 12, "starting_points": [{"x": 9}]})
    assert (result.best.params, result.best.checkpoint.exists()) == ({}, True)


def test_checkpoint_patterns_that_match_nothing_get_a_warning(script_sweep):
    result = script_sweep(
        "Log().curve([x]); open('policy.bin', 'w').close()", TEN, num_samples=2, keep_checkpoints="best 1"
    )
    assert "keep_checkpoints deleted nothing" in result.warnings[0]
