"""Sweeps of real mjlab, CleanRL, Stable-Baselines3, its zoo and W&B on a CPU. See docs/development.md."""

import csv
import json
import os
import shlex
from pathlib import Path

import psutil
import pytest
import yaml

from isaac_tune import read_result
from isaac_tune.trainers.arguments import Arguments
from tests.support.helpers import WANDB_OFFLINE, cli, start_cli, wait_until

MJLAB_FLAGS = {
    "task": "Mjlab-Cartpole-Balance",
    "--agent.logger": "tensorboard",
    "--gpu-ids": None,
    "--env.scene.num-envs": 32,
    "--env.episode-length-s": 2,
    "--env.decimation": 1,
    "--env.sim.mujoco.timestep": 0.05,
    "--agent.num-steps-per-env": 16,
    "--agent.algorithm.schedule": "fixed",
    "--agent.actor.hidden-dims": [32, 16],
    "--agent.actor.obs-normalization": False,
}
RATES = {"loguniform": [1e-8, 1e-2]}
TRIED_RATES = (3e-3, 1.5e-3, 5e-4, 2e-4, 1e-8)
SB3_SCRIPT = """
import argparse
import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.logger import configure

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=3e-4)
parser.add_argument("--steps", type=int)
parser.add_argument("--seed", type=int)
args = parser.parse_args()
model = PPO("MlpPolicy", "CartPole-v1", args.lr, n_steps=256, batch_size=128, n_epochs=5, seed=args.seed)
model.set_logger(configure("out", ["stdout", "csv"]))
model.learn(args.steps, EvalCallback(gymnasium.make("CartPole-v1"), eval_freq=3000, n_eval_episodes=1))
model.save("out/model")
"""
WANDB_SWEEP = """
program: train.py
method: bayes
run_cap: 6
metric: {name: validation.loss, goal: minimize}
parameters:
  lr: {distribution: log_uniform_values, min: 0.001, max: 0.1}
  epochs: {value: 20}
"""
WANDB_SCRIPT = """
import wandb
run = wandb.init(config={"lr": 0.001})
weight = 1.0
for epoch in range(run.config["epochs"]):
    weight -= run.config["lr"] * weight
    run.log({"epoch": epoch, "validation": {"loss": weight}})
"""


def command_of(trainer):
    variable = f"ISAAC_TUNE_TEST_{trainer.upper()}"
    if not os.environ.get(variable):
        pytest.skip(f"opt-in: needs {variable}; see docs/development.md")
    return shlex.split(os.environ[variable])


def write_sweep(trainer, /, **settings):
    sweep = {"command": command_of(trainer), "max_concurrent": 1, "cpus_per_trial": 1, "gpus_per_trial": 0, "seed": 1}
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep | settings, sort_keys=False))


def run_sweep(meanwhile=lambda: None):
    with start_cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out") as process:
        meanwhile()
        output, _ = process.communicate(timeout=1800)
    assert process.returncode == 0, output
    return read_result("out")


def auto_sweep(trainer, runner_args, rate_key):
    """A few runs that learn show the sweep what to expect. The last starting point learns nothing."""
    points = [{rate_key: rate} for rate in TRIED_RATES]
    write_sweep(trainer, runner_args=runner_args, starting_points=points, num_samples=9, confirm_runs=1)
    return run_sweep()


def records(kind):
    lines = map(json.loads, Path("out/journal.jsonl").read_text().splitlines())
    return [record for record in lines if record["type"] == kind]


def assert_fully_tuned(result, rate_key, seed_flag, length, checkpoint):
    assert {run.outcome for run in result.runs} == {"completed", "stopped"}
    assert [warning for run in result.runs for warning in run.warnings] == []

    seeds = [Arguments.parse(record["command"]).value_of(seed_flag) for record in records("launch")]
    assert seeds == [str(run.seed) for run in result.runs]
    assert result.best.confirmed

    assert {record["length"] for record in records("end")} == {length}

    hopeless = next(run for run in result.runs if run.params.get(rate_key) == TRIED_RATES[-1])
    assert hopeless.outcome == "stopped"
    assert hopeless.last_step < length

    assert result.best.checkpoint.name == checkpoint
    assert result.best.checkpoint.stat().st_size > 1000


@pytest.mark.parametrize("trainer", ["mjlab", "cleanrl", "rl_zoo3"])
def test_starting_sweep_passes_the_check(project, trainer):
    command = shlex.join(command_of(trainer))
    assert cli("init", "--rl_library", trainer, "--cpu", "--command", command).returncode == 0
    done = cli("check", "--cfg_file", "sweep.yaml")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "A full run takes about" in done.stdout
    assert "warning" not in done.stdout


def test_auto_sweep_of_mjlab(project):
    rate_key = "--agent.algorithm.learning-rate"
    result = auto_sweep("mjlab", MJLAB_FLAGS | {"--agent.max-iterations": 60, rate_key: RATES}, rate_key)
    assert_fully_tuned(result, rate_key, "--agent.seed", 59, "model_59.pt")


def test_auto_sweep_of_cleanrl(project):
    flags = {
        "--env-id": "Pendulum-v1",
        "--total-timesteps": 25_000,
        "--num-envs": 8,
        "--num-steps": 128,
        "--num-minibatches": 8,
        "--gamma": 0.9,
        "--anneal-lr": False,
        "--save-model": True,
        "--learning-rate": RATES,
    }
    result = auto_sweep("cleanrl", flags, "--learning-rate")
    assert_fully_tuned(result, "--learning-rate", "--seed", 24 * 8 * 128, "ppo_continuous_action.cleanrl_model")
    assert "--no-anneal-lr" in result.best.command


def test_auto_sweep_of_the_zoo(project):
    hyperparams = {"n_timesteps": 12_000, "policy_kwargs": {"net_arch": [32, 32]}, "learning_rate": RATES}
    flags = {"--algo": "ppo", "--env": "CartPole-v1", "--tensorboard-log": "runs", "--hyperparams": hyperparams}
    result = auto_sweep("rl_zoo3", flags, "--hyperparams.learning_rate")
    assert_fully_tuned(result, "--hyperparams.learning_rate", "--seed", 12_000, "CartPole-v1.zip")


def test_auto_sweep_of_stable_baselines3_by_its_progress_csv(project):
    """Its file gains columns at the first update, and again at the first evaluation, and is written anew each time."""
    (project / "train.py").write_text(SB3_SCRIPT)
    command = [*command_of("sb3_python"), "train.py"]
    sweep = {"command": command, "runner_args": {"--steps": 10_240, "--lr": RATES}, "metric": "rollout/ep_rew_mean"}
    write_sweep("sb3_python", **sweep)
    said = cli("check", "--cfg_file", "sweep.yaml", "--patience", 3).stdout
    assert "scalars: {source: progress.csv, step: time/total_timesteps}" in said

    trainer = yaml.safe_load(said.splitlines()[-1]) | {"seed_arg": "--seed", "length": "steps"}
    points = [{"--lr": rate} for rate in TRIED_RATES]
    write_sweep("sb3_python", **sweep, trainer=trainer, starting_points=points, num_samples=9, confirm_runs=1)
    result = run_sweep()
    assert_fully_tuned(result, "--lr", "--seed", 10_240, "model.zip")
    for run in result.runs:
        with open(f"out/runs/{run.id}/work/out/progress.csv") as file:
            rows = [row for row in csv.DictReader(file) if row["rollout/ep_rew_mean"]]
        (end,) = [record for record in records("end") if record["run"] == run.id]
        assert (end["curve"]["count"], run.last_step) == (len(rows), int(rows[-1]["time/total_timesteps"]))
        assert end["curve"]["values"][-1] == pytest.approx(float(rows[-1]["rollout/ep_rew_mean"]))


def test_wandb_sweep_file_runs_unedited_on_a_trainer_that_logs_only_to_wandb(project, monkeypatch):
    (python,) = command_of("wandb_python")
    for name, value in (WANDB_OFFLINE | {"PATH": f"{Path(python).parent}:{os.environ['PATH']}"}).items():
        monkeypatch.setenv(name, value)
    (project / "train.py").write_text(WANDB_SCRIPT)
    (project / "sweep.yaml").write_text(WANDB_SWEEP)
    assert cli("check", "--cfg_file", "sweep.yaml").returncode == 0
    result = run_sweep()
    assert not list(project.glob("out/runs/*/work/**/*tfevents*"))
    assert [(run.outcome, run.last_step, run.warnings) for run in result.runs] == [("completed", 19, [])] * 6
    rates = [run.params.get("--lr", 0.001) for run in result.runs]
    for rate, record in zip(rates, sorted(records("end"), key=lambda record: record["run"]), strict=True):
        assert record["curve"]["values"] == pytest.approx([(1 - rate) ** (epoch + 1) for epoch in range(20)], rel=1e-5)
    assert result.best.params["--lr"] == max(rates)


def test_mjlab_goes_on_from_its_checkpoint_after_a_preemption(project):
    work = project / "out/runs/0001/work"

    def preempt():
        wait_until(lambda: list(work.rglob("model_30.pt")), 900)
        (trainer,) = [
            process
            for process in psutil.process_iter(["cwd", "cmdline"])
            if process.info["cwd"] == str(work) and MJLAB_FLAGS["task"] in process.info["cmdline"]
        ]
        trainer.parent().terminate()  # a scheduler signals the keeper too; a trainer that dies alone has crashed
        trainer.kill()

    flags = MJLAB_FLAGS | {"--agent.max-iterations": 100, "--agent.save-interval": 10}
    write_sweep("mjlab", runner_args=flags, strategy="grid")
    result = run_sweep(preempt)
    first, second = result.runs
    assert (first.outcome, second.outcome, second.last_step) == ("interrupted", "completed", 99)
    assert second.continued.run == first.id
    assert second.continued.step >= 20

    saved = [int(path.stem.removeprefix("model_")) for path in result.best.checkpoint.parent.glob("model_*.pt")]
    assert (min(saved), max(saved)) == (second.continued.step, 99)


def test_reward_weights_of_mjlab_are_read_searched_and_divided_out(project):
    flags = "--env.episode-length-s 0.4 --agent.num-steps-per-env 8 --agent.max-iterations 12"
    command = shlex.join([*command_of("mjlab"), "Mjlab-Velocity-Flat-Unitree-Go1", *flags.split()])
    arguments = ["--rl_library", "mjlab", "--task", "Mjlab-Velocity-Flat-Unitree-Go1", "--command", command]
    done = cli("init", "--rewards", "--cpu", "--runs", 2, *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    settings = yaml.safe_load(Path("sweep.yaml").read_text())
    key = "--env.rewards.action-rate-l2.weight"
    assert settings["runner_args"][key] == {"loguniform": [-1.0, -0.01]}
    settings["runner_args"]["--env.scene.num-envs"] = 16
    write_sweep("mjlab", **settings | {"starting_points": [{key: -0.8}], "require": [], "score": "75%"})
    defaults, tuned = run_sweep().runs
    tag = "Episode_Reward/action_rate_l2"
    assert tuned.metrics[tag] / defaults.metrics[tag] == pytest.approx(8, rel=0.3)  # neither has learnt much
    assert tuned.metrics["term/action_rate_l2"] == pytest.approx(defaults.metrics["term/action_rate_l2"], rel=0.3)
    assert defaults.score == pytest.approx(defaults.metrics["Train/mean_reward"], rel=0.3)
