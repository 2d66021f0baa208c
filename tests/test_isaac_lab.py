"""Sweeps of real Isaac Lab 3.0 on a CPU. docs/development.md says how to run them."""

import csv
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from isaac_tune import read_result
from isaac_tune.metrics.scoring import score_curve
from isaac_tune.run.setup import find_dump
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.resolution import built_in
from isaac_tune.trainers.trainer_config import TrainerConfig
from tests.support.environments import install_editable
from tests.support.helpers import (
    cli,
    commit_all,
    contents,
    start_cli,
    status,
    wait_until,
    write_files,
)
from tests.support.playing import assert_plays

pytestmark = pytest.mark.isaac_lab

RL_GAMES = "agent.params.config"
LIBRARIES = {
    "rsl_rl": (
        "Train/mean_reward",
        "agent.algorithm.learning_rate",
        {"agent.device": "cpu", "agent.actor.hidden_dims": [16, 8]},
    ),
    "skrl": (
        "Reward / Total reward (mean)",
        "agent.agent.learning_rate",
        {
            "agent.agent.learning_rate_scheduler": None,
            "agent.agent.learning_rate_scheduler_kwargs": {},
            "agent.models.policy.network.0.layers": [16],
        },
    ),
    "sb3": ("rollout/ep_rew_mean", "agent.learning_rate", {"agent.device": "cpu", "agent.batch_size": 256}),
    "rl_games": (
        "rewards/iter",
        f"{RL_GAMES}.learning_rate",
        {
            f"{RL_GAMES}.device": "cpu",
            f"{RL_GAMES}.device_name": "cpu",
            f"{RL_GAMES}.minibatch_size": 512,
            "+agent.params.torch_threads": 1,
        },
    ),
    "torchrl": ("Train/mean_step_reward", "agent.learning_rate", {"agent.desired_kl": None}),
}
FLAGS = {"--task": "Isaac-Cartpole-Direct", "--device": "cpu", "--num_envs": 64, "--max_iterations": 10}


def dumped_config(event_file):
    return TrainerConfig(Arguments.parse([]), find_dump(built_in("isaac_lab"), event_file, None, 0).tree)


@pytest.mark.parametrize("library", LIBRARIES)
def test_sweep_completes_with_tensorboards_own_last_values(project, library):
    tag, rate_key, fixed = LIBRARIES[library]
    sweep = {
        "command": f"isaaclab train --rl_library {library}",
        "runner_args": FLAGS | ({"--log_interval": 1024} if library == "sb3" else {}),
        "hydra_args": fixed | {rate_key: {"choice": [1e-5, 1e-3]}},
        "strategy": "grid",
        "score": "last",
    }
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    done = cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out", "--max_concurrent", 2)
    assert done.returncode == 0, done.stdout + done.stderr
    first, second = runs = status("out")["runs"]
    assert second["started"] < first["ended"]
    assert first["score"] != second["score"]
    for run in runs:
        (event_file,) = Path(run["dir"]).rglob("events.out.*")
        last = EventAccumulator(str(event_file)).Reload().Scalars(tag)[-1]
        assert (run["outcome"], run["reason"], run["score"], run["last_step"]) == (
            "completed",
            None,
            last.value,
            last.step,
        )
        assert Path(run["checkpoint"]).is_file()
        dumped = dumped_config(event_file).dumped
        assert {key: dumped(key) for key in fixed | run["params"]} == fixed | run["params"]


OLD_SWEEP = """
import tuner, util
from ray import tune

class Cartpole(tuner.JobCfg):
    def __init__(self):
        cfg = util.populate_isaac_ray_cfg_args({})
        cfg["runner_args"] |= FLAGS | {"headless_singleton": "--headless"}
        cfg["hydra_args"] |= FIXED | {"agent.params.network.mlp.initializer": "{name:default}"}
        cfg["hydra_args"]["agent.params.network.mlp.units"] = tune.sample_from(lambda _: [tune.randint(8, 33).sample()] * 2)
        super().__init__(cfg)
"""


def test_python_sweep_of_the_old_kind_runs_with_no_further_flag(project):
    (project / "old.py").write_text(f"FLAGS = {FLAGS}\nFIXED = {LIBRARIES['rl_games'][2]}\n{OLD_SWEEP}")
    done = cli("run", "--cfg_file", "old.py", "--cfg_class", "Cartpole", "--num_samples", 2, "--repeat_run_count", 2)
    assert done.returncode == 0, done.stdout + done.stderr
    result = status("sweeps/Cartpole")
    assert (result["metric"], len(set(result["best"]["scores"]))) == ("rewards/time", 2)
    for run in result["runs"]:
        (event_file,) = Path(run["dir"]).rglob("events.out.*")
        assert run["score"] == EventAccumulator(str(event_file)).Reload().Scalars("rewards/time")[-1].value
        ((key, units),) = run["params"].items()
        assert dumped_config(event_file).dumped(key) == units


@pytest.mark.parametrize("library", LIBRARIES)
def test_sweep_from_init_passes_the_check_with_each_option_of_its_switches(project, library):
    assert cli("init", "--rl_library", library, "--task", "Isaac-Cartpole-Direct", "--cpu").returncode == 0
    text = (project / "sweep.yaml").read_text()
    assert "around the task's own defaults" in text
    print(text)
    reversed_sweep = yaml.safe_load(text)
    for entry in reversed_sweep["hydra_args"].values():
        if isinstance(entry, dict) and "choice" in entry:
            entry["choice"].reverse()  # `check` tries the later of two
    (project / "reversed.yaml").write_text(yaml.safe_dump(reversed_sweep))
    for name in ("sweep.yaml", "reversed.yaml"):
        done = cli("check", "--cfg_file", name)
        found = (done.returncode, "each reaches a real key" in done.stdout, "warning" in done.stdout)
        assert found == (0, True, False), done.stdout


def test_misspelt_key_fails_the_check_and_the_run(project):
    overrides = {"agent.device": "cpu", "env.rew_scale_aliv": 5.0, "agent.algorithm.gamma": {"uniform": [0.9, 0.99]}}
    sweep = {"command": "isaaclab train --rl_library rsl_rl", "runner_args": FLAGS, "hydra_args": overrides}
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    for command in ("check", "run"):
        done = cli(command, "--cfg_file", "sweep.yaml", "--max_concurrent", 1)
        assert (done.returncode, "Did you mean 'rew_scale_alive'?" in done.stdout + done.stderr) == (2, True)


def test_throughput_picks_the_number_of_environments(project):
    flags = FLAGS | {"--num_envs": {"choice": [4, 64]}}
    sweep = {
        "command": "isaaclab train --rl_library rsl_rl",
        "runner_args": flags,
        "hydra_args": {"agent.device": "cpu"},
    }
    (project / "sweep.yaml").write_text(
        yaml.safe_dump(sweep | {"metric": "throughput", "score": "50%", "strategy": "grid"})
    )
    assert cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out").returncode == 0
    result = status("out")
    assert result["best"]["params"] == {"--num_envs": 64}
    for run in result["runs"]:
        (event_file,) = Path(run["dir"]).rglob("events.out.*")
        own = [point.value for point in EventAccumulator(str(event_file)).Reload().Scalars("Perf/total_fps")[-5:]]
        assert run["score"] == pytest.approx(sum(own) / 5, rel=0.3)


LIKE_ISAAC_SIM = """
import os, sys
from isaaclab.cli import train
from rl_games.torch_runner import Runner

run = Runner.run
Runner.run = lambda *args: (run(*args), sys.stdout.flush(), os._exit(0))
train(["--rl_library", "rl_games", *sys.argv[1:]])
"""


@pytest.mark.parametrize("goal", [{}, {f"{RL_GAMES}.score_to_win": -100, f"{RL_GAMES}.save_best_after": 4}])
def test_rl_games_that_exits_as_isaac_sim_does_has_completed(project, goal):
    (project / "train.py").write_text(LIKE_ISAAC_SIM)
    sweep = {"command": "python train.py", "runner_args": FLAGS, "hydra_args": LIBRARIES["rl_games"][2] | goal}
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep | {"strategy": "grid"}))
    done = cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")
    assert (done.returncode, status("out")["runs"][0]["outcome"]) == (0, "completed"), done.stdout + done.stderr
    assert "Training time" not in (project / "out/runs/0001/output.log").read_text()


IN_A_REPOSITORY = """
import sys
from isaaclab.cli import train
from rsl_rl.runners import OnPolicyRunner

add = OnPolicyRunner.add_git_repo_to_log
OnPolicyRunner.add_git_repo_to_log = lambda runner, _: add(runner, __file__)
train(["--rl_library", "rsl_rl", *sys.argv[1:]])
"""


@pytest.mark.parametrize("folder", ["out", "../out"])
def test_rsl_rl_fine_tunes_from_logs_and_stores_the_users_own_diff(project, folder):
    write_files(project, {"train.py": IN_A_REPOSITORY, "notes.txt": "old\n", ".gitignore": "logs\noutputs\n"})
    commit_all(project)
    write_files(project, {"notes.txt": "new\n"})
    by_hand = [str(word) for pair in FLAGS.items() for word in pair]
    subprocess.run(["python", "train.py", *by_hand, "agent.device=cpu"], check=True, capture_output=True)
    (earlier,) = Path("logs/rsl_rl").glob("*/*/model_9.pt")
    before = contents(project / "logs")
    sweep = {"command": "python train.py", "runner_args": FLAGS | {"--checkpoint": str(earlier)}, "strategy": "grid"}
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep | {"hydra_args": {"agent.device": "cpu"}}))
    done = cli("run", "--cfg_file", "sweep.yaml", "--output_dir", folder)
    assert done.returncode == 0, done.stdout + done.stderr
    (run,) = status(folder)["runs"]
    assert (run["outcome"], run["last_step"], run["warnings"], contents(project / "logs")) == (
        "completed",
        18,
        [],
        before,
    )
    (diff,) = [path.read_text() for path in Path(run["dir"]).rglob("*.diff")]
    assert ("-old\n+new" in diff, "deleted" in diff) == (True, False)


# Short episodes keep the distortion after a resume short. For each: its overrides, its last step, its save interval.
CONTINUED = {
    "rsl_rl": ({"agent.save_interval": 5}, 49, 5),
    "skrl": ({"agent.agent.experiment.checkpoint_interval": 80, "agent.agent.rollouts": 16}, 800, 80),
    "sb3": ({"agent.n_steps": 64, "agent.n_epochs": 1}, 50 * 64 * 16, 16_000),
    "rl_games": ({f"{RL_GAMES}.save_frequency": 5}, 50, 5),
}


def logged_steps(run, tag):
    files = Path(run["dir"]).rglob("events.out.*")
    return [point.step for file in files for point in EventAccumulator(str(file)).Reload().Scalars(tag)]


@pytest.mark.parametrize("library", CONTINUED)
def test_killed_sweep_goes_on_then_its_winner_trains_for_longer_and_plays(project, library):
    overrides, last_step, interval = CONTINUED[library]
    tag, _, fixed = LIBRARIES[library]
    flags = FLAGS | {"--max_iterations": 50} | ({"--log_interval": 1024, "--num_envs": 16} if library == "sb3" else {})
    sweep = {"command": f"isaaclab train --rl_library {library}", "runner_args": flags, "strategy": "grid"}
    hydra_args = fixed | overrides | {"env.episode_length_s": 0.4, "env.sim.device": "cpu"}
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep | {"hydra_args": hydra_args}))
    command = ("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")
    with start_cli(*command):  # it is killed on the way out
        wait_until(lambda: Path("out/live.json").exists(), 120)
        wait_until(lambda: any((run.last_step or 0) > 0.42 * last_step for run in read_result("out").runs), 400)
    done = cli(*command)
    assert done.returncode == 0, done.stdout + done.stderr
    first, second = status("out")["runs"]
    assert (second["outcome"], second["last_step"], second["warnings"]) == ("completed", last_step, [])
    lost = max(logged_steps(first, tag)) - second["continued"]["step"]
    assert lost <= interval + 1024 * (library == "sb3"), lost  # sb3 saves in the middle of a rollout
    assert len(logged_steps(second, tag)) < 0.75 * len(logged_steps(first, tag)) / 0.42

    done = cli("continue", "out", "--length", "1.4x")
    assert done.returncode == 0, done.stdout + done.stderr
    (longer,) = status("out")["longer_runs"]
    longer_end = 69 if library == "rsl_rl" else round(1.4 * last_step)
    assert (longer["outcome"], longer["continued"]["step"]) == ("completed", last_step)
    assert 0 <= longer_end - longer["last_step"] <= longer_end / 100 * (library == "skrl")  # it logs every hundredth
    print(library, "lost", lost, "of", last_step, second["continued"], second["score"], longer["score"])

    play = shlex.split(cli("best", "out", "--format", "play").stdout)
    assert second["checkpoint"] in play
    assert_plays(play, project / "play.log")


def test_benchmark_scores_reward_weights_under_the_tasks_own_reward(project):
    overrides = {"agent.device": "cpu", "env.episode_length_s": 1.0, "env.rew_scale_alive": {"choice": [1.0, 100.0]}}
    sweep = {"command": "isaaclab train --rl_library rsl_rl", "runner_args": FLAGS, "hydra_args": overrides}
    sweep |= {"evaluate": "benchmark", "require": "{ep_length.mean} > 1", "strategy": "grid"}
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    done = cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")
    assert done.returncode == 0, done.stdout + done.stderr
    usual, inflated = status("out")["runs"]
    assert inflated["metrics"]["Train/mean_reward"] > 20
    assert max(usual["score"], inflated["score"]) <= 1  # one second alive, at a weight of 1


def test_run_is_ended_once_it_holds_its_target(project):
    flags = FLAGS | {"--max_iterations": 5000}
    overrides = {"agent.device": "cpu", "env.episode_length_s": 0.4}
    sweep = {"command": "isaaclab train --rl_library rsl_rl", "runner_args": flags, "hydra_args": overrides}
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep | {"score": "steps_to 0.3", "strategy": "grid"}))
    assert cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out").returncode == 0
    (run,) = status("out")["runs"]
    (event_file,) = Path(run["dir"]).rglob("events.out.*")
    points = EventAccumulator(str(event_file)).Reload().Scalars("Train/mean_reward")
    last_below = max(point.step for point in points if point.value < 0.3)
    assert (run["outcome"], run["score"] / (64 * 16)) == ("completed", pytest.approx(last_below + 2, abs=2))


EXTERNAL_PROJECT = {
    "pyproject.toml": """
[project]
name = "walker"
version = "1"
[project.entry-points."isaaclab.tasks"]
walker = "walker"
""",
    ".gitignore": "__pycache__\n*.egg-info\n",
    "source/walker/__init__.py": """
import gymnasium
settings = {"env_cfg_entry_point": "walker.task:Task", "skrl_cfg_entry_point": "walker:agent.yaml"}
gymnasium.register("Walker", entry_point="isaaclab.envs:ManagerBasedRLEnv", disable_env_checker=True, kwargs=settings)
""",
    "source/walker/rewards.py": "import torch\n\ndef alive(env):\n    return torch.ones(env.num_envs)\n",
    "source/walker/task.py": """
from isaaclab.managers import RewardTermCfg
from isaaclab.utils import configclass
from isaaclab_tasks.core.cartpole.cartpole_manager_env_cfg import CartpoleEnvCfg
from walker import rewards

@configclass
class Rewards:
    alive = RewardTermCfg(func=rewards.alive, weight=1.0)

@configclass
class Task(CartpoleEnvCfg):
    rewards: Rewards = Rewards()
""",
}


def test_editable_project_whose_reward_is_broken_during_the_sweep_finishes_on_the_old_code(project, tmp_path):
    python = tmp_path / "environment/bin/python"
    lab_python = Path(shutil.which("isaaclab")).with_name("python")
    subprocess.run([lab_python, "-m", "venv", "--system-site-packages", "--without-pip", python.parents[1]], check=True)
    agent = next(lab_python.parents[1].glob("lib/*/site-packages/isaaclab_tasks/**/cartpole/agents/skrl_manager*.yaml"))
    write_files(project, EXTERNAL_PROJECT | {"source/walker/agent.yaml": agent.read_text()})
    write_files(project, {"setup.cfg": "[options]\npackages = walker\npackage_dir =\n  walker = source/walker"})
    install_editable(python, project)
    commit_all(project)
    rates = [1e-5, 1e-4, 1e-3]
    sweep = {"command": f"{python} -m isaaclab train --rl_library skrl", "strategy": "grid", "max_concurrent": 1}
    sweep |= {"runner_args": FLAGS | {"--task": "Walker"}, "hydra_args": {"env.episode_length_s": 0.2}}
    sweep |= {"files": {"source/walker/agent.yaml": {"agent.learning_rate": {"choice": rates}}}}
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    command = ("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")
    with start_cli(*command, "--num_samples", 2) as driver:
        wait_until(lambda: list(project.glob("out/runs/0001/work/logs/**/events.out.*")) or driver.poll(), 400)
        write_files(project, {"source/walker/rewards.py": "def alive(env):\n    raise RuntimeError('half done')\n"})
        before = contents(project, "out")
        said = driver.communicate()[0]
    assert driver.returncode == 0, said
    resumed = cli(*command)
    assert "differs from it now: source/walker/rewards.py." in resumed.stdout, resumed.stdout + resumed.stderr
    runs = status("out")["runs"]
    assert [(run["outcome"], run["score"]) for run in runs] == [("completed", pytest.approx(0.2, abs=0.02))] * 3
    dumps = [dumped_config(next(Path(run["dir"]).rglob("events.out.*"))) for run in runs]
    assert [dump.dumped("agent.agent.learning_rate") for dump in dumps] == rates
    assert (contents(project, "out"), status("out")["warnings"]) == (before, [])
    updated = cli(*command, "--update_code", "--num_samples", 1)
    assert (updated.returncode, "half done" in updated.stderr) == (1, True), updated.stdout + updated.stderr


@pytest.mark.parametrize("library", ["rsl_rl", "skrl", "rl_games"])
def test_init_rewards_writes_a_sweep_whose_terms_agree_with_the_logs(project, library):
    done = cli("init", "--rewards", "--cpu", "--task", "Isaac-Cartpole", "--rl_library", library, "--runs", 2)
    assert done.returncode == 0, done.stdout + done.stderr
    settings = yaml.safe_load(Path("sweep.yaml").read_text())
    assert settings["metric"] == "task_reward"
    assert settings["hydra_args"]["env.rewards.cart_vel.weight"] == {"loguniform": [-0.1, -0.001]}
    assert "env.rewards.pole_pos.weight" not in settings["hydra_args"]
    settings["runner_args"]["--max_iterations"] = 20
    Path("sweep.yaml").write_text(yaml.safe_dump(settings | {"score": "last", "require": []}, sort_keys=False))
    done = cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")
    assert done.returncode == 0, done.stdout + done.stderr

    own = {"alive": 1.0, "terminating": -2.0, "pole_pos": -1.0, "cart_vel": -0.01, "pole_vel": -0.005}
    prefix = "Episode/" if library == "rl_games" else ""
    for run in read_result("out").runs:
        (event_file,) = run.dir.rglob("events.out.tfevents.*")
        events = EventAccumulator(str(event_file)).Reload()
        logged = {name: events.Scalars(f"{prefix}Episode_Reward/{name}")[-1].value for name in own}
        weights = {name: run.params.get(f"env.rewards.{name}.weight", weight) for name, weight in own.items()}
        assert run.score == pytest.approx(5 * sum(logged[name] * own[name] / weights[name] for name in own), rel=1e-4)
        assert run.metrics["term/alive"] == pytest.approx(1)
        assert 0 < run.metrics["survival"] <= 1
        assert 0.1 < run.metrics["term/cart_vel"] < 10  # m/s


def test_runs_that_were_started_by_hand_are_compared_and_the_defaults_are_not_trained_again(project):
    command = "isaaclab train --rl_library rsl_rl --task Isaac-Cartpole --device cpu --num_envs 64 --max_iterations 20"
    command += " agent.device=cpu"
    own = {"alive": 1.0, "terminating": -2.0, "pole_pos": -1.0, "cart_vel": -0.01, "pole_vel": -0.005}
    changes = [{}, {"alive": 3.0}, {"cart_vel": -0.3}, {"pole_pos": -3.0}, {"pole_vel": -0.05}, {"terminating": -9.0}]
    for number, change in enumerate(changes):
        overrides = [f"env.rewards.{name}.weight={weight}" for name, weight in change.items()]
        subprocess.run([*command.split(), "--seed", "5", "--run_name", str(number), *overrides], check=True)
    before = contents(project / "logs")
    rows = list(csv.DictReader(cli("compare", "logs", "--format", "csv").stdout.splitlines()))
    assert len(rows) == 6
    for row in rows:
        change = changes[int(row["configuration"][-1])]
        assert row["differences"] == "".join(f"{name}.weight={weight:g}" for name, weight in change.items())
        events = EventAccumulator(row["folders"]).Reload()
        logged = [[point.value for point in events.Scalars(f"Episode_Reward/{name}")] for name in own]
        factors = [5 * weight / change.get(name, weight) for name, weight in own.items()]
        assert float(row["mean"]) == pytest.approx(score_curve(np.dot(factors, logged), "auto"), rel=1e-4)

    space = {"env.rewards.cart_vel.weight": {"loguniform": [-0.1, -0.001]}}
    sweep = {"command": command, "hydra_args": space, "learn_from": "logs", "num_samples": 1}
    (project / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    done = cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")
    assert done.returncode == 0, done.stdout + done.stderr
    defaults, searched = read_result("out").runs
    (baseline,) = [row for row in rows if "baseline" in row["notes"]]
    assert str(defaults.adopted_from) == baseline["folders"]
    assert defaults.score == pytest.approx(float(baseline["mean"]))
    assert (defaults.checkpoint.name, searched.outcome) == ("model_19.pt", "completed")
    assert contents(project / "logs") == before
