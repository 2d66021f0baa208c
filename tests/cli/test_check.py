import os
import re
import sys
import time

import pytest
import yaml

from isaac_tune import ConfigError, Sweep, load_sweep
from isaac_tune.check.overrides import check_overrides
from isaac_tune.cli.main import main, parse
from isaac_tune.cli.sweep_flags import load_yaml_sweep
from isaac_tune.config.advice import advice_on
from isaac_tune.config.starting_sweep import Frame, ppo_sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.resolution import built_in, built_in_names
from isaac_tune.trainers.trainer_config import TrainerConfig
from tests.support.helpers import LAB_TRAINER, SUPPORT, cli, write_sweep

RATE = {"agent.algorithm.learning_rate": {"loguniform": [1e-4, 1e-2]}}
FIXED = {"agent.algorithm.schedule": "fixed"}


@pytest.fixture
def check(project, capsys):
    def check(hydra_args, *flags, **settings):
        write_sweep(project, hydra_args, **{"command": LAB_TRAINER, "metric": None, "strategy": "auto"} | settings)
        return main(["check", "--cfg_file", "sweep.yaml", *flags]), capsys.readouterr().out

    return check


def test_sound_sweep_passes_with_its_command_and_hours_and_leaves_nothing(check, project):
    began = time.monotonic()
    code, said = check(
        RATE | FIXED | {"agent.max_iterations": 36000, "env.vel_y": 2.0}, num_samples=10, max_concurrent=2
    )
    assert code == 0, said
    assert "--rl_library rsl_rl --seed 1 agent.algorithm.learning_rate=0.001 agent.algorithm.schedule=fixed" in said
    assert "4 overrides checked" in said
    assert "warning" not in said
    seconds_a_step = float(re.search(r"10 runs take ([\d.]+) hours", said)[1]) * 3600 / (10 * 36000)
    assert 0.09 < seconds_a_step < (time.monotonic() - began) / 3
    assert os.listdir(project) == ["sweep.yaml"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"env.rew_scale_aliv": 5}, "Did you mean 'rew_scale_alive'?"),
        ({"env.nothing_like_it": {"choice": [1, 2]}}, "env.nothing_like_it is not in the trainer's configuration"),
        ({"agent.hidden_dims": {"choice": [[4], "64"]}}, 'agent.hidden_dims is a list ([8]), but gets text: "64"'),
        ({"env.scene.num_envs": {"uniform": [8, 9]}}, "is a whole number (64), but gets 8.5"),
        ({"agent.num_steps_per_env": {"choice": [32, 48]}}, "was sent as 48, but the trainer used 16"),
        ({"env.vel_y": {"choice": [1.0, 2.0]}, "env.typo": {"value": 1, "when": "env.vel_y < 2"}}, "env.typo is not"),
    ],
)
def test_override_that_does_not_arrive_fails_the_check(check, override, message):
    code, said = check(override)
    assert (code, message in said, "estimate" in said) == (2, True, False), said


@pytest.mark.parametrize(
    ("override", "warning"),
    [
        (RATE, "an adaptive schedule erases it"),
        ({"env.rew_scale_alive": {"uniform": [1, 2]}}, "against the reward itself"),
    ],
)
def test_waste_is_a_warning(check, override, warning):
    code, said = check(override, metric="Train/mean_reward")
    assert (code, warning in said) == (0, True), said


def test_missing_metric_and_a_crash_fail_the_check(check):
    code, said = check({"agent.max_iterations": 36000}, "--patience", "1", metric="Train/mean_rewad")
    assert (code, "Did you mean 'Train/mean_reward'?" in said) == (1, True), said
    code, said = check({"agent.missing.parent": 1})
    assert (code, "KeyError: 'missing'" in said) == (1, True), said


@pytest.mark.parametrize(
    ("entry", "strategy"), [({"choice": [1.0, 2.0, 3.0]}, "auto"), (5.0, "auto"), ({"choice": [1.0, 2.0, 3.0]}, "grid")]
)
def test_run_catches_a_misspelt_key_in_its_first_run_and_accepts_the_fix(sweep, project, entry, strategy):
    settings = {
        "command": LAB_TRAINER,
        "metric": "Train/mean_reward",
        "strategy": strategy,
        "slots": 1,
        "num_samples": 2,
    }
    with pytest.raises(ConfigError, match="Did you mean 'rew_scale_alive'"):
        sweep({"env.rew_scale_aliv": entry, "env.vel_y": 2.0}, **settings)
    assert os.listdir(project / "out" / "runs") == ["0001"]
    assert sweep({"env.rew_scale_alive": entry, "env.vel_y": 2.0}, **settings).best


def test_defaults_are_read_from_the_dump_and_not_run_twice(sweep):
    result = sweep(
        {"agent.algorithm.learning_rate": {"choice": [0.001, 0.002]}},
        command=LAB_TRAINER,
        metric=None,
        strategy="auto",
        seed_arg="none",
        slots=1,
    )
    assert [run.params for run in result.runs] == [{}, {"agent.algorithm.learning_rate": 0.002}]


@pytest.mark.parametrize("library", [name for name in built_in_names() if built_in(name).is_library])
@pytest.mark.parametrize("flags", [["--cpu"], ["--isaac_lab", "2"]])
def test_init_writes_a_sweep_that_loads_without_a_warning(project, library, flags):
    assert main(["init", "--rl_library", library, "--task", "My: task #1", *flags]) == 0
    sweep = load_sweep("sweep.yaml")
    assert (resolved(sweep).profile.name, advice_on(resolved(sweep), project)) == (library, [])
    words = [word.rpartition("=")[2] for word in resolved(sweep).arguments({}).words]
    assert words.count("My: task #1") == 1


@pytest.mark.parametrize(
    ("library", "command", "start"),
    [
        ("mjlab", "train", "train Mjlab-Cartpole-Balance --agent.logger"),
        ("mjlab", "train Mjlab-Cartpole-Balance", "train Mjlab-Cartpole-Balance --agent.logger"),
        ("cleanrl", "python ppo.py --env-id Mine-v0", "python ppo.py --env-id Mine-v0 --save-model"),
        ("rl_zoo3", "python train.py", "python train.py --algo ppo --env Pendulum-v1 --tensorboard-log runs"),
    ],
)
def test_init_completes_the_users_own_command(project, library, command, start):
    (project / "train.py").write_text("from a_package import train")
    assert main(["init", "--rl_library", library, "--command", command]) == 0
    trainer = resolved(load_sweep("sweep.yaml"))
    assert (trainer.profile.name, " ".join(trainer.arguments({}).words)[: len(start)]) == (library, start)


def test_defaults_run_of_a_starting_sweep_keeps_the_tasks_own_schedule_and_a_starting_point_does_not(project):
    main(["init"])
    sweep = load_sweep("sweep.yaml", starting_points={"agent.algorithm.learning_rate": 0.002})
    assert resolved(sweep).arguments({}).words[4:] == ["--task", "Isaac-Cartpole"]
    assert "agent.algorithm.schedule=fixed" in resolved(sweep).arguments(*resolved(sweep).starting_points).words


def test_machine_without_a_gpu_is_told_how_to_train_on_it(project, capsys, monkeypatch):
    monkeypatch.setattr("isaac_tune.cli.init.Gpus", lambda _: [])
    main(["init", "--cfg_file", "gpu.yaml"])
    assert "add --cpu" in capsys.readouterr().out
    write_sweep(project, {}, command=[sys.executable, "-c", "assert 0, 'Torch not compiled with CUDA enabled'"])
    assert main(["check", "--cfg_file", "sweep.yaml"]) == 1
    assert "init --cpu" in capsys.readouterr().out


def test_repeated_list_flags_add_up(project):
    write_sweep(project, {"x": {"choice": [1, 2]}}, seed_arg="--seed")
    flags = ["--cfg_file", "sweep.yaml", "--require", "{a} < 1", "--require", "{b} < 1", "--seeds", "4", "5"]
    sweep = load_yaml_sweep(parse("run", flags))
    assert (sweep.require, sweep.seeds) == (["{a} < 1", "{b} < 1"], [4, 5])


def test_help_shows_only_real_defaults():
    assert "Undefined" not in cli("run", "--help").stdout


@pytest.mark.parametrize("flag", [["--task", "Ant"], ["--cpu"], ["--runs", "9"], ["--isaac_lab", "2"]])
def test_init_from_a_file_refuses_the_flags_that_it_would_ignore(project, capsys, flag):
    assert main(["init", "--from", "wandb.yaml", *flag]) == 2
    assert f"Leave out {flag[0]}" in capsys.readouterr().err


def test_init_overwrites_nothing(project):
    (project / "sweep.yaml").write_text("mine")
    assert (main(["init"]), (project / "sweep.yaml").read_text()) == (2, "mine")


def test_doctor_shows_versions_and_every_node(project, ray_cluster):
    done = cli("doctor", "--ray_address", ray_cluster.address)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(text in done.stdout for text in ("isaac_tune 0.", "ray 2.", "(2 CPUs, 0 GPUs", "(2 CPUs, 2 GPUs"))


DUMPS_ITS_DEFAULTS = """
import os, time
from trainer_kit import Log
os.makedirs("logs/rsl_rl/task/run/params")
with open("logs/rsl_rl/task/run/params/agent.yaml", "w") as file:
    file.write("algorithm: {schedule: adaptive, learning_rate: 5e-5, desired_kl: 0.1, gamma: 0.9, lam: 0.9, num_mini_batches: 3}")
Log("logs/rsl_rl/task/run").scalar(0, 1)
time.sleep(600)
"""


def test_init_puts_its_ranges_around_the_tasks_own_defaults_and_leaves_out_keys_that_it_lacks(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))
    (project / "train.py").write_text(DUMPS_ITS_DEFAULTS)
    assert main(["init", "--cpu", "--command", f"{sys.executable} train.py"]) == 0
    written = yaml.safe_load((project / "sweep.yaml").read_text())
    entries = {key.rpartition(".")[2]: entry for key, entry in written["hydra_args"].items()}
    assert list(entries) == ["device", "schedule", "desired_kl", "learning_rate", "gamma", "lam", "num_mini_batches"]
    assert (entries["learning_rate"]["loguniform"], entries["num_mini_batches"]) == (
        [2.5e-5, 4e-4],
        {"choice": [3, 6, 12]},
    )
    assert written["variables"]["one_minus_gamma"] == {"loguniform": [0.05, 0.5]}
    assert sorted(path.name for path in project.iterdir()) == ["sweep.yaml", "train.py"]


def test_init_leaves_a_schedule_that_is_not_adaptive_alone(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))
    (project / "train.py").write_text(DUMPS_ITS_DEFAULTS.replace("adaptive", "linear"))
    assert main(["init", "--cpu", "--command", f"{sys.executable} train.py"]) == 0
    entries = yaml.safe_load((project / "sweep.yaml").read_text())["hydra_args"]
    assert entries["agent.algorithm.learning_rate"] == {"loguniform": [2.5e-5, 4e-4]}
    assert not entries.keys() & {"agent.algorithm.schedule", "agent.algorithm.desired_kl"}


def test_init_searches_more_on_a_larger_budget(project, capsys):
    sizes = []
    for runs in (6, 15, 40):
        assert main(["init", "--runs", str(runs), "--cfg_file", f"{runs}.yaml"]) == 0
        sweep = load_sweep(f"{runs}.yaml")
        sizes.append((sweep.compute_budget, len(resolved(sweep).space.dimensions)))
    assert sizes == [("6 runs", 7), ("15 runs", 10), ("40 runs", 11)]
    assert (main(["init", "--runs", "8h"]), "no number of runs" in capsys.readouterr().err) == (2, True)


def test_num_samples_that_the_budget_of_init_would_cut_short_is_warned_of(project):
    main(["init"])
    assert "compute_budget is 15 runs" in advice_on(resolved(load_sweep("sweep.yaml", num_samples=60)), project)[0]


def test_init_searches_the_normalisation_keys_that_are_alive_in_isaac_lab_2_3(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))
    keys = (
        "empirical_normalization: false\\npolicy: {actor_obs_normalization: false, critic_obs_normalization: false}\\n"
    )
    (project / "train.py").write_text(DUMPS_ITS_DEFAULTS.replace('"algorithm:', f'"{keys}algorithm:'))
    assert main(["init", "--cpu", "--isaac_lab", "2", "--command", f"{sys.executable} train.py"]) == 0
    searched = [key for key in load_sweep("sweep.yaml").hydra_args if "normalization" in key]
    assert searched == ["agent.policy.actor_obs_normalization", "agent.policy.critic_obs_normalization"]


@pytest.mark.parametrize("default", [None, 1])
def test_float_for_a_default_of_another_type_is_a_mistake_under_isaac_lab_2(default):
    space = resolved(Sweep(command="train", hydra_args={"agent.clip": 1.0})).space
    given, defaults = (TrainerConfig(Arguments.parse([]), {"agent": {"clip": value}}) for value in (1.0, default))
    for strict_keys, is_refused in ((["agent.clip"], True), ([], False)):
        messages = check_overrides(space, ["agent.clip"], {}, given, defaults, strict_keys)
        assert any("2.x refuses" in message.text for message in messages) == is_refused


def test_check_finds_a_folder_that_all_runs_would_share(check, tmp_path):
    command = [sys.executable, str(SUPPORT / "habit_trainer.py")]
    arguments = {"x": {"choice": [1, 2]}, "out": str(tmp_path / "shared"), "ledger": str(tmp_path / "ledger")}
    assert "{run_dir}/shared" in check(arguments, command=command, metric="reward")[1]


def test_starting_sweep_searches_entropy_and_the_rollout_at_an_equal_number_of_steps(project):
    assert main(["init", "--cpu", "--runs", "8", "--command", " ".join(LAB_TRAINER)]) == 0
    file = project / "sweep.yaml"
    file.write_text(file.read_text().replace("iterations: 4 ", "iterations: 100 "))
    sweep = resolved(load_sweep(file))
    steps = {}
    for params in [{}, *(sweep.space.derive({"agent.num_steps_per_env": each}) for each in (8, 16, 32))]:
        arguments = sweep.arguments(params)
        rollout = int(arguments.value_of("agent.num_steps_per_env"))
        steps[rollout, bool(params)] = rollout * int(arguments.value_of("--max_iterations"))
    assert steps == {(16, False): 1600, (8, True): 1600, (16, True): 1600, (32, True): 1600}
    assert sweep.space.dimensions["agent.num_steps_per_env"].values == (8, 16, 32)
    assert "entropy_coef" in ppo_sweep(Frame.of(built_in("rsl_rl"), None, None, 3, False, project), runs=8)


def test_rollout_that_is_searched_at_a_fixed_number_of_iterations_is_warned_of(project):
    settings = {"hydra_args": {"agent.num_steps_per_env": {"choice": [8, 32]}}, "runner_args": {"--max_iterations": 9}}
    (warning,) = advice_on(resolved(Sweep(command=LAB_TRAINER, **settings)), project)
    assert "the longest rollout trains for the most steps" in warning
