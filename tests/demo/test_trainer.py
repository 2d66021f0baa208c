"""The demo trainer learns, repeats itself, and logs as Isaac Lab's rsl_rl does."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from isaac_tune.demo.ppo import PPO
from isaac_tune.demo.settings import compose_settings

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # more only contend with tests that run alongside
    yield
    torch.set_num_threads(threads)


def reward_curve(*overrides, iterations):
    ppo = PPO(compose_settings(list(overrides)))
    return [ppo.iterate()["Train/mean_reward"] for _ in range(iterations)]


def run_trainer(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "isaac_tune.demo.train", *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(REPOSITORY), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )


def test_good_settings_hold_the_pole_up_for_half_an_episode_and_bad_ones_do_not():
    good = reward_curve("agent.algorithm.learning_rate=5e-3", "agent.algorithm.gamma=0.97", iterations=80)
    bad = reward_curve("agent.algorithm.learning_rate=1e-5", iterations=80)
    assert max(good) > 3  # not the last value, which may fall in a passing dip
    assert max(bad) < 2


def test_seed_decides_the_curve():
    first, again, other = (reward_curve(f"agent.seed={seed}", iterations=4) for seed in (1, 1, 2))
    assert first == again != other


def test_run_leaves_the_banners_and_files_of_rsl_rl(tmp_path):
    arguments = "agent.max_iterations=9 --max_iterations 3 --seed 7 agent.actor.hidden_dims=[8,4] --num_envs 64"
    result = run_trainer(tmp_path, *arguments.split())

    assert result.returncode == 0, result.stderr
    banner_a, banner_b, *_, last_line = result.stdout.splitlines()
    experiment = Path(banner_a.removeprefix("[INFO] Logging experiment in directory: "))
    folder = experiment / banner_b.removeprefix("Exact experiment name requested from command line: ")
    assert experiment == tmp_path / "logs" / "rsl_rl" / "cartpole_demo"
    assert re.fullmatch(r"Training time: [\d.]+ seconds", last_line)

    events = EventAccumulator(str(folder)).Reload()
    for tag in ("Train/mean_reward", "Train/mean_episode_length", "Loss/value", "Perf/total_fps"):
        assert [event.step for event in events.Scalars(tag)] == [0, 1, 2]

    agent = yaml.safe_load((folder / "params" / "agent.yaml").read_text())
    assert (agent["max_iterations"], agent["seed"], agent["actor"]["hidden_dims"]) == (3, 7, [8, 4])
    assert yaml.safe_load((folder / "params" / "env.yaml").read_text())["num_envs"] == 64
    assert torch.load(folder / "model_2.pt")["model_state_dict"]["actor.0.weight"].shape == (8, 5)


def test_misspelt_key_fails_before_training(tmp_path):
    result = run_trainer(tmp_path, "agent.algorithm.learning_rat=0.01")
    assert result.returncode == 1
    assert "learning_rat" in result.stderr
    assert not list(tmp_path.iterdir())


def test_impossible_value_is_named():
    with pytest.raises(ValueError, match=r"env\.num_envs must be positive"):
        compose_settings(["env.num_envs=0"])


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="diverged"):
        reward_curve("agent.algorithm.learning_rate=1e6", iterations=3)
