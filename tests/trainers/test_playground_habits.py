"""What MuJoCo Playground's habits ask of a sweep. tests/test_playground.py runs the real one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from isaac_tune import Sweep
from isaac_tune.cli.main import main
from isaac_tune.config.advice import advice_on
from isaac_tune.config.sweep import resolved
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.checkpoint_commands import play_command
from isaac_tune.trainers.printed_config import printed_blocks
from isaac_tune.trainers.resolution import built_in, recognise
from isaac_tune.trainers.trainer_config import TrainerConfig
from tests.support.helpers import SUPPORT, outcomes
from tests.support.plans import lines_of

COMMAND = [sys.executable, "train_jax_ppo.py"]
ACTION_RATE = "reward_config.scales.action_rate"


@pytest.fixture
def trainer(project):
    shutil.copy(SUPPORT / "playground_trainer.py", "train_jax_ppo.py")
    shutil.copy(SUPPORT / "trainer_kit.py", ".")


@pytest.fixture
def playground_sweep(sweep, trainer, tmp_path):
    """700 steps are asked for, and 800 trained."""

    def run(flags=None, env=None, **settings):
        flags = {"--use_tb": True} | (flags or {})
        usual = {"command": COMMAND, "metric": None, "score": "last", "strategy": "grid", "slots": 1}
        return sweep({}, runner_args=flags, env={"MARKS": str(tmp_path)} | (env or {}), **usual | settings)

    return run


@pytest.mark.parametrize(
    "command", ["uv run train-jax-ppo", "python learning/train_jax_ppo.py", "python -m learning.train_jax_ppo"]
)
def test_it_is_recognised_and_played_by_the_same_program(command):
    profile = recognise(command.split())
    config = TrainerConfig(Arguments.parse([*command.split(), "--env_name=Go1", "--num_videos=0"]))
    played = play_command(profile.play, config, Path("/none/checkpoints/0800"))
    assert " ".join(played) == f"{command} --env_name=Go1 --play_only --load_checkpoint_path=/none/checkpoints"


def test_values_are_written_as_absl_and_the_overrides_take_them():
    flags = {"--vision": False, "--sizes": [8, 4], "--overrides": {"noise": {"level": 0.5}, "a.b": [1]}}
    (line,) = lines_of(Sweep(command="train-jax-ppo", runner_args=flags, strategy="grid"))
    assert line.startswith('--vision=False --sizes=8,4 --overrides={"noise.level": 0.5, "a.b": [1]} --seed=')


def test_sweep_without_tensorboard_is_told(tmp_path):
    flags = {"--learning_rate": {"loguniform": [1e-4, 1e-2]}}
    (warning,) = advice_on(resolved(Sweep(command="train-jax-ppo", runner_args=flags)), tmp_path)
    assert "--use_tb: true" in warning
    assert advice_on(resolved(Sweep(command="train-jax-ppo --use_tb", runner_args=flags)), tmp_path) == []


@pytest.mark.parametrize(
    ("output", "blocks"),
    [
        (
            "hello\nPPO:\na: 1\nW1230 11:41:21 noise\nb:\n  c: 2\nd:\n- 3\n\nlater: 4\n",
            {"ppo": "a: 1\nb:\n  c: 2\nd:\n- 3"},
        ),
        ("PPO:\r\na: 1\r\n\r\n", {"ppo": "a: 1"}),
        ("PPO:\na: 1\n", {}),
        ("a: 1\n\n", {}),
    ],
)
def test_printed_settings_are_read_once_their_block_has_ended(tmp_path, output, blocks):
    (tmp_path / "output").write_bytes(output.encode())
    assert printed_blocks({"ppo": "PPO:"}, tmp_path / "output", since=0) == blocks


@pytest.mark.parametrize(("resets", "length"), [({"num_resets_per_eval": 10}, 25_600), ({}, 20_480)])
def test_length_is_where_it_really_ends(resets, length):
    ppo = {"num_timesteps": 20_000, "num_evals": 5, "batch_size": 16, "num_minibatches": 2, "unroll_length": 10}
    config = TrainerConfig(Arguments(), {"ppo": ppo | {"action_repeat": 1} | resets})
    assert config.evaluate(built_in("playground").length) == length


def test_video_that_fails_costs_the_run_nothing_and_any_checkpoint_can_be_played(playground_sweep):
    (run,) = playground_sweep().runs
    assert (run.outcome, run.exit_code, run.score) == ("completed", 1, 800)

    def played(checkpoint):
        command = play_command(built_in("playground").play, TrainerConfig(Arguments.parse(COMMAND)), checkpoint)
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1]

    assert played(run.checkpoint) == "800"
    assert played(run.checkpoint.with_name("000000000400")) == "400"
    (run.checkpoint.parent / "000000001000.orbax-checkpoint-tmp").mkdir()
    assert played(run.checkpoint) == "800"


@pytest.mark.parametrize(
    ("preemptions", "steps"),
    [({"TORN_AT": "200"}, [None]), ({"TORN_AT": "400"}, [200]), ({"SAVED_AT": "400 600"}, [400, 600])],
)
def test_run_goes_on_from_its_last_whole_folder_at_the_same_pace(playground_sweep, preemptions, steps):
    _, *later = playground_sweep({"--num_timesteps": 700}, preemptions).runs
    assert [run.continued and run.continued.step for run in later] == steps
    assert (later[-1].outcome, later[-1].score) == ("completed", 800)
    assert int((later[-1].checkpoint / "d/weights").read_text()) == 800
    saved = [path for path in later[-1].checkpoint.parent.iterdir() if path.is_dir()]
    assert len(saved) == (800 - (steps[-1] or 0)) / 200


@pytest.mark.parametrize(("steps", "outcome"), [([0], "timed_out"), ([0, 200], "frozen")])
def test_long_silence_is_allowed_only_until_its_pace_is_known(run_script, steps, outcome):
    source = f"log = Log()\nfor step in {steps}: log.scalar(step, 1, 'eval/episode_reward')\nhang()"
    assert run_script(source, metric=None, trainer="playground", total=1000).outcome == outcome


def test_weights_are_divided_out_and_deviations_are_no_terms(playground_sweep):
    result = playground_sweep({"--playground_config_overrides": {ACTION_RATE: {"choice": [-0.08]}}})
    assert set(outcomes(result)) == {"completed"}
    tuned = result.runs[-1]
    assert tuned.metrics["eval/episode_reward/action_rate"] == pytest.approx(-16)
    terms = {name: value for name, value in tuned.metrics.items() if name.startswith("term/")}
    assert terms == pytest.approx({"term/tracking": 40 / 50, "term/action_rate": 200 / 50})
    assert tuned.score == pytest.approx((40 - 0.01 * 200) * 0.02)


def test_init_reads_the_printed_defaults_and_the_weights(trainer):
    arguments = ["init", "--rl_library", "playground", "--cpu", "--command", " ".join(COMMAND)]
    assert main(arguments) == 0
    assert main([*arguments, "--rewards", "--cfg_file", "rewards.yaml"]) == 0
    ppo, rewards = (yaml.safe_load(Path(name).read_text())["runner_args"] for name in ("sweep.yaml", "rewards.yaml"))
    assert ppo["--learning_rate"] == {"loguniform": [0.0005, 0.008]}
    assert rewards["--playground_config_overrides"] == {ACTION_RATE: {"loguniform": [-0.1, -0.001]}}
