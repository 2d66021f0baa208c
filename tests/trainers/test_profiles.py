import json
import shutil
from pathlib import Path

import pytest

from isaac_tune import ConfigError, Sweep, load_sweep
from isaac_tune.config.advice import advice_on
from isaac_tune.config.sweep import resolved
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.checkpoint_commands import play_command, resume_arguments
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.resolution import built_in, built_in_names, recognise, resolve
from isaac_tune.trainers.trainer_config import TrainerConfig
from tests.support.helpers import ROOT, write_files
from tests.support.plans import lines_of

VALUES = {
    "--on": True,
    "--a.off": False,
    "--dims": [1, 2],
    "--pairs": {"g": 0.5, "act": "elu"},
    "--none": {"choice": [None]},
}


@pytest.mark.parametrize(
    ("style", "line"),
    [
        ("argparse", '--on --dims 1 2 --pairs {"g": 0.5, "act": "elu"}'),
        ("tyro", "--on --a.no-off --dims 1 2 --pairs.g 0.5 --pairs.act elu --none None"),
        ("key:value", "--on --dims 1 2 --pairs g:0.5 act:elu"),
        ({"lists": "commas", "dicts": "python_pairs"}, "--on --dims 1,2 --pairs g:0.5 act:'elu'"),
        ("wandb", "--on=True --a.off=False --dims=[1, 2] --pairs={'g': 0.5, 'act': 'elu'} --none=None"),
    ],
)
def test_values_are_written_in_the_trainers_style(style, line):
    assert lines_of(Sweep(command="train", runner_args=VALUES, trainer={"arguments": style}, strategy="grid")) == [line]


def test_fixed_null_is_the_flag_alone_and_arguments_may_go_before_other_words():
    assert lines_of(Sweep(command="train {args} last", runner_args={"--headless": None})) == ["--headless last"]
    assert lines_of(Sweep(command="train", runner_args={"--save": None}, trainer="cleanrl"))[0].startswith(
        "--save --seed"
    )


def test_false_that_may_change_nothing_gets_a_warning_until_the_style_is_known(tmp_path):
    settings = {"command": "train", "runner_args": {"--anneal": {"choice": [True, False]}}}
    (warning,) = advice_on(resolved(Sweep(**settings)), tmp_path)
    assert "--no-anneal" in warning
    assert advice_on(resolved(Sweep(**settings, trainer={"arguments": "argparse"})), tmp_path) == []


def test_defaults_run_keeps_the_fixed_pairs():
    sweep = Sweep(
        command="train", runner_args={"--hp": {"n": 4, "g": {"choice": [1]}}}, trainer={"arguments": "key:value"}
    )
    assert lines_of(sweep) == ["--hp n:4", "--hp n:4 g:1"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("isaaclab train --rl_library skrl", "skrl"),
        ("./isaaclab.sh -p scripts/reinforcement_learning/sb3/train.py", "sb3"),
        ("./isaaclab.sh -p train.py", "isaac_lab"),
        ("python train.py", "generic"),
        ("uv run train Mjlab-Velocity-Flat-Unitree-G1", "mjlab"),
        ("python -m mjlab.scripts.train My-Task", "mjlab"),
        ("python cleanrl/ppo.py", "cleanrl"),
        ("/home/cleanrl/venv/bin/python train.py", "generic"),
        ("python /home/cleanrl/train.py", "generic"),
        ("python -m rl_zoo3.train --algo ppo", "rl_zoo3"),
        ("rl_zoo3 train", "rl_zoo3"),
    ],
)
def test_trainer_is_recognised_by_its_command(command, name):
    assert recognise(command.split()).name == name


@pytest.mark.parametrize("name", built_in_names())
def test_built_in_is_a_file_like_a_users_and_survives_the_journal(project, name):
    shutil.copy(ROOT / f"isaac_tune/trainers/built_in/{name}.yaml", "mine.yaml")
    profile = resolve(["train"], "mine.yaml").profile
    assert profile == built_in(name)
    assert Profile(**json.loads(json.dumps(profile.model_dump(exclude_defaults=True)))) == profile


def test_fields_override_what_is_recognised_and_a_name_replaces_it():
    command = ["isaaclab", "train", "--rl_library", "rsl_rl"]
    changed = resolve(command, {"length": 7, "seed-arg": "--agent.seed"}).profile
    assert (changed.length, changed.seed_arg, changed.checkpoints) == (["7"], "--agent.seed", ["model_{step}.pt"])
    assert resolve(command, "generic").profile.seed_arg is None
    assert resolve(command, "CleanRL").profile.name == "cleanrl"


def test_profile_may_lie_beside_the_sweep_file_and_extend_another(project):
    write_files(project, {"tune/s.yaml": "command: train\ntrainer: t.yaml", "tune/t.yaml": "extends: skrl\nlength: 5"})
    profile = resolved(load_sweep("tune/s.yaml")).profile
    assert (profile.length, profile.seed_arg) == (["5"], "--seed")


@pytest.mark.parametrize(
    ("trainer", "profile", "message"),
    [
        ("rslrl", "", r"s\.yaml:2: .*Did you mean 'rsl_rl'"),
        ("\n  length: 4\n  chekpoints: a", "", r"s\.yaml:4: .*Did you mean 'checkpoints'"),
        ("{length: 4 +}", "", "is not arithmetic"),
        ("{length: steps \u2013 1}", "", "plain minus"),
        ("{arguments: tiro}", "", "Did you mean 'tyro'"),
        ("{arguments: {booleans: word}}", "", "'negated' or 'words'"),
        ("{checkpoints: ../a.pt}", "", "not in the run's working directory"),
        ("t.yaml", "length: 4\nend_line: '('", r"t\.yaml:2: end_line: this is no regular expression"),
        ("t.yaml", "extends: t.yaml", "in a circle"),
        ("t.yaml", "- a", "holds `key: value` entries"),
        ("none.yaml", "", "cannot read none.yaml"),
    ],
)
def test_bad_profile_is_refused_with_its_place(project, trainer, profile, message):
    write_files(project, {"s.yaml": f"command: train\ntrainer: {trainer}", "t.yaml": profile})
    with pytest.raises(ConfigError, match=message):
        load_sweep("s.yaml")


def test_mjlab_gets_words_and_tuples():
    flags = {"--dims": [8, 4], "--norm": False, "--gpu-ids": None, "--agent.seed": 3}
    trainer = resolved(Sweep(command="train Mjlab-A", runner_args=flags))
    assert (
        " ".join(trainer.arguments({}, seed=4).words[2:]) == "--dims (8, 4) --norm False --gpu-ids None --agent.seed 4"
    )


@pytest.mark.parametrize(
    ("command", "dump", "length"),
    [
        ("train Mjlab-A --agent.max-iterations 30", {}, 29),
        ("train Mjlab-A", {"agent": {"max_iterations": 500}}, 499),
        ("python cleanrl/ppo.py --total-timesteps 1100", {"num_envs": 4, "num_steps": 128}, 1024),
        ("python cleanrl/dqn.py", {"total_timesteps": 1100, "num_envs": 1}, 1099),
        ("rl_zoo3 train -n 300", {}, 300),
        ("rl_zoo3 train", {"n_timesteps": -1, "hyperparams": {"n_timesteps": 1e5}}, 100_000),
    ],
)
def test_length_comes_from_the_arguments_or_the_dump(command, dump, length):
    assert TrainerConfig(Arguments.parse(command.split()), dump).evaluate(recognise(command.split()).length) == length


@pytest.mark.parametrize(
    ("command", "runner_args", "resumed"),
    [
        ("train", {"a_singleton": "--steps", "b_singleton": 10}, "train --steps 19"),
        ("train --steps", {"n": 10}, "train --steps 19"),
        ("train", {"--set": ["steps=10", "a=1"]}, "train --set steps=19 a=1"),
        ("train --set steps=10 a=1", {}, "train --set steps=19 a=1"),
    ],
)
def test_length_is_found_and_changed_however_the_words_were_put_together(command, runner_args, resumed):
    trainer = {"length": "steps", "resume_args": ["--load", "{checkpoint}"]}
    sweep = resolved(Sweep(command=command, runner_args=runner_args, trainer=trainer, metric="reward"))
    config = TrainerConfig(sweep.arguments({}))
    assert config.evaluate(sweep.profile.length) == 10
    assert " ".join(resume_arguments(sweep.profile, config, Path("m"), 9, 19).words) == f"{resumed} --load m"


def test_mjlab_goes_on_for_the_iterations_that_are_left():
    config = TrainerConfig(Arguments.parse(["train", "Mjlab-A", "--agent.max_iterations", "30", "--agent.seed", "1"]))
    assert " ".join(resume_arguments(built_in("mjlab"), config, Path("a/model_10.pt"), 10, 29).words) == (
        "train Mjlab-A --agent.seed 1 --agent.resume True --agent.load-run continued "
        "--agent.load-checkpoint model_10.pt --agent.max-iterations 20"
    )


@pytest.mark.parametrize(
    ("command", "played"),
    [
        ("uv run train Mjlab-A --agent.seed 1", "uv run play Mjlab-A --checkpoint-file a/b"),
        ("python -m mjlab.scripts.train A", "python -m mjlab.scripts.play A --checkpoint-file a/b"),
        ("rl_zoo3 train --env A --hyperparams g:1 n:2", "rl_zoo3 enjoy --env A --folder a/../.. --exp-id 0"),
    ],
)
def test_command_that_trained_becomes_one_that_plays(command, played):
    assert (
        " ".join(
            play_command(recognise(command.split()).play, TrainerConfig(Arguments.parse(command.split())), Path("a/b"))
        )
        == played
    )


@pytest.mark.parametrize(("flags", "warnings"), [("", 1), ("--tensorboard-log a", 0), ("-tb a", 0), ("--track", 0)])
def test_zoo_without_a_log_folder_gets_a_warning(project, flags, warnings):
    (project / "train.py").write_text("from a_package import train")
    sweep = Sweep(command=f"python train.py {flags}", trainer="rl_zoo3", runner_args={"-n": {"int": [1, 9]}})
    assert ["--tensorboard-log" in warning for warning in advice_on(resolved(sweep), project)] == [True] * warnings


def test_scaled_dict_of_patterns_becomes_one_flag_for_each_pattern():
    entry = {"scale": {".*_hip": 1, ".*_knee": [2, [4]]}, "by": {"choice": [0.5]}}
    sweep = Sweep(command="train Mjlab-A", runner_args={"--std": entry}, strategy="grid", seed_arg="none")
    assert lines_of(sweep) == ["Mjlab-A --std.*_hip 0.5 --std.*_knee (1.0, (2.0,))"]


def test_searched_dict_for_a_flag_gets_a_warning_until_the_style_is_known(tmp_path):
    settings = {"command": "train", "runner_args": {"--hp": {"a": {"int": [1, 9]}, "b": {"int": [1, 9]}}}}
    (warning,) = advice_on(resolved(Sweep(**settings)), tmp_path)
    assert "key:value" in warning
    assert advice_on(resolved(Sweep(**settings, trainer={"arguments": "argparse"})), tmp_path) == []


@pytest.mark.parametrize("source", ["'g:' + str(g)", "f'g:{g}'", "'g:{}'.format(g)"])
def test_text_built_in_an_expression_is_pointed_to_template(source):
    with pytest.raises(ConfigError, match="template"):
        Sweep(command="train", variables={"g": 1}, runner_args={"--hp": {"expr": source}})


@pytest.mark.parametrize("command", ["isaaclab train --task Ant", "isaaclab train_multigpu --task Ant"])
def test_isaac_lab_3_is_recognised_without_its_library_flag(command):
    profile, config = (
        resolve(command.split()).by_log_path("/logs/rsl_rl/ant/run"),
        TrainerConfig(Arguments.parse(command.split())),
    )
    resumed = resume_arguments(profile, config, Path("/r/model_9.pt"), 9, 19).words
    assert resumed[4:] == ["--checkpoint", "/r/model_9.pt", "--max_iterations", "11"]
    assert play_command(profile.play, config, Path("/m.pt")) == [
        "isaaclab",
        "play",
        "--task",
        "Ant",
        "--checkpoint",
        "/m.pt",
    ]


def test_policy_plays_in_one_process_and_with_its_cameras():
    argv = [
        "python",
        "-m",
        "torch.distributed.run",
        "--nproc_per_node=2",
        "scripts/rsl_rl/train.py",
        "--distributed",
        "--enable_cameras",
    ]
    played = play_command(resolve(argv).profile.play, TrainerConfig(Arguments.parse(argv)), Path("/m.pt"))
    assert played == ["python", "scripts/rsl_rl/play.py", "--enable_cameras", "--checkpoint", "/m.pt"]


@pytest.mark.parametrize(
    ("name", "flags"), [("best_model", ["--load-best"]), ("rl_model_500_steps", ["--load-checkpoint", "500"])]
)
def test_zoo_plays_the_very_checkpoint(name, flags):
    played = play_command(
        built_in("rl_zoo3").play,
        TrainerConfig(Arguments.parse(["rl_zoo3", "train"])),
        Path(f"/logs/ppo/a_1/{name}.zip"),
    )
    assert played[-len(flags) :] == flags


def test_sweeps_with_the_same_settings_are_equal():
    one, same, other = (Sweep(command="train", metric=metric) for metric in ("reward", "reward", "loss"))
    assert (one == same, one == other) == (True, False)
