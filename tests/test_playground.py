"""Sweeps of real MuJoCo Playground on a CPU. docs/development.md says how to run them."""

import os
import shlex
import subprocess
from pathlib import Path

import psutil
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from isaac_tune import read_result
from tests.support.helpers import cli, start_cli, wait_until
from tests.test_other_trainers import command_of, records, run_sweep, write_sweep

pytestmark = pytest.mark.timeout(3600)

REWARD = "eval/episode_reward"
STRIDE = 6400
"""A tenth of the steps that are asked for, rounded up to whole batches of 320 between each of its ten resets."""
LENGTH = 10 * STRIDE
CARTPOLE = {
    "--env_name": "CartpoleBalance",
    "--use_tb": True,
    "--num_timesteps": 50_000,
    "--num_evals": 11,
    "--num_envs": 32,
    "--num_eval_envs": 8,
    "--batch_size": 16,
    "--num_minibatches": 2,
    "--unroll_length": 10,
    "--episode_length": 100,
    "--num_updates_per_batch": 2,
}
GO1 = {
    "--num_timesteps": 320,
    "--num_evals": 3,
    "--num_envs": 4,
    "--num_eval_envs": 4,
    "--batch_size": 4,
    "--num_minibatches": 1,
    "--unroll_length": 4,
    "--episode_length": 20,
    "--num_updates_per_batch": 1,
    "--policy_hidden_layer_sizes": [16],
    "--value_hidden_layer_sizes": [16],
}


@pytest.fixture(autouse=True)
def compilation_cache(tmp_path_factory, monkeypatch):
    """Compiling takes far longer than these runs train."""
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(tmp_path_factory.getbasetemp() / "jax")
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", folder)
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def succeed(*arguments):
    with start_cli(*arguments) as process:
        output, _ = process.communicate(timeout=1800)
    assert process.returncode == 0, output
    return output


def init(*arguments):
    command = shlex.join(command_of("playground"))
    succeed("init", "--rl_library", "playground", "--cpu", "--command", command, *arguments)
    return yaml.safe_load(Path("sweep.yaml").read_text())


def logged(run, tag=REWARD):
    """By step, as TensorBoard reads it."""
    (event_file,) = run.dir.glob("work/logs/*/events.out.tfevents.*")
    return {event.step: event.value for event in EventAccumulator(str(event_file)).Reload().Scalars(tag)}


def test_starting_sweep_passes_the_check(project):
    flags = init()["runner_args"]
    assert flags["--learning_rate"] == {"loguniform": [0.0005, 0.008]}  # around Cartpole's own 0.001
    output = succeed("check", "--cfg_file", "sweep.yaml", "--patience", 900)
    assert "A full run takes about" in output
    assert "warning" not in output


def preempt_first_run():
    work = Path("out/runs/0001/work").absolute()
    wait_until(lambda: list(work.glob(f"logs/*/checkpoints/{3 * STRIDE:012}/ppo_network_config.json")), 900)
    (trainer,) = [
        process
        for process in psutil.process_iter(["cwd", "cmdline"])
        if process.info["cwd"] == str(work) and "--env_name=CartpoleBalance" in process.info["cmdline"]
    ]
    trainer.parent().terminate()  # a scheduler signals the keeper too
    trainer.kill()


def test_sweep_survives_a_preemption_and_its_winner_is_continued_and_played(project):
    """It is left to render its video, which fails where there is no display."""
    flags = CARTPOLE | {"--learning_rate": {"choice": [1e-3, 1e-4]}}
    write_sweep("playground", runner_args=flags, strategy="grid", score="last")
    result = run_sweep(preempt_first_run)
    assert sorted(run.outcome for run in result.runs) == ["completed", "completed", "interrupted"]
    assert [warning for run in result.runs for warning in run.warnings] == []
    assert {record["length"] for record in records("end")} == {LENGTH}

    for run in result.runs[1:]:
        own_steps = LENGTH - (run.continued.step if run.continued else 0)
        assert list(logged(run)) == list(range(0, own_steps + 1, STRIDE))
        assert (run.last_step, run.checkpoint_step) == (LENGTH, LENGTH)
        assert run.score == pytest.approx(logged(run)[own_steps])
        assert run.checkpoint.name == f"{own_steps:012}"

    (resumed,) = [run for run in result.runs if run.continued]
    assert resumed.continued.step >= 3 * STRIDE
    assert f"checkpoints/{resumed.continued.step:012}\n" in (resumed.dir / "output.log").read_text()

    succeed("continue", "out", "--top", 1, "--length", "1.5x")
    (longer,) = read_result("out/continued/1.5x").runs
    assert (longer.outcome, longer.continued.step, longer.last_step) == ("completed", LENGTH, 1.5 * LENGTH)
    assert longer.score == pytest.approx(logged(longer)[LENGTH // 2])

    play = shlex.split(cli("best", "out", "--format", "play").stdout)
    played = subprocess.run([*play, "--num_videos=0"], capture_output=True, text=True, timeout=900)
    assert played.returncode == 0, played.stderr
    assert f"Restoring from: {result.best.checkpoint}\n" in played.stdout


def test_reward_weights_of_go1_are_read_searched_and_divided_out(project):
    words = [f"{flag}={value[0] if isinstance(value, list) else value}" for flag, value in GO1.items()]
    command = [*command_of("playground"), "{args}", *words]  # absl takes the last value of a flag
    settings = init("--rewards", "--runs", 2, "--task", "Go1JoystickFlatTerrain", "--command", shlex.join(command))
    weights = settings["runner_args"]["--playground_config_overrides"]
    assert weights["reward_config.scales.action_rate"] == {"loguniform": [-0.1, -0.001]}
    assert len(weights) == 15  # of its 16, one is held

    settings["runner_args"]["--playground_config_overrides"] = {"reward_config.scales.action_rate": {"choice": [-0.08]}}
    write_sweep("playground", **settings | {"strategy": "grid", "require": [], "score": "last"})
    (run,) = [run for run in run_sweep().runs if run.params]
    terms = {name.removeprefix("term/") for name in run.metrics if name.startswith("term/")}
    assert len(terms) == 16
    sums = {name: logged(run, f"{REWARD}/{name}")[320] for name in terms}
    steps = logged(run, "eval/avg_episode_length")[320]
    assert run.metrics["term/action_rate"] == pytest.approx(sums["action_rate"] / -0.08 / steps)
    assert run.score == pytest.approx(0.02 * sum((sums | {"action_rate": sums["action_rate"] / 8}).values()))
