import json
import shutil

import pytest

from isaac_tune import ConfigError, Sweep, load_sweep
from isaac_tune.config.advice import advice_on
from isaac_tune.config.sweep import trainer_of
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.resolution import built_in, built_in_names, recognise, resolve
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
        ("tyro", '--on --a.no-off --dims 1 2 --pairs {"g": 0.5, "act": "elu"} --none None'),
        ("key:value", "--on --dims 1 2 --pairs g:0.5 act:elu"),
        ({"lists": "commas", "dicts": "python_pairs"}, "--on --dims 1,2 --pairs g:0.5 act:'elu'"),
        ("wandb", "--on=True --a.off=False --dims=[1, 2] --pairs={'g': 0.5, 'act': 'elu'} --none=None"),
    ],
)
def test_values_are_written_in_the_trainers_style(style, line):
    assert lines_of(Sweep(command="train", runner_args=VALUES, trainer={"arguments": style}, strategy="grid")) == [line]


def test_fixed_null_is_the_flag_alone_and_arguments_may_go_before_other_words():
    assert lines_of(Sweep(command="train {args} last", runner_args={"--headless": None})) == ["--headless last"]


def test_false_that_may_change_nothing_gets_a_warning_until_the_style_is_known(tmp_path):
    settings = {"command": "train", "runner_args": {"--anneal": {"choice": [True, False]}}}
    (warning,) = advice_on(Sweep(**settings), tmp_path)
    assert "--no-anneal" in warning
    assert advice_on(Sweep(**settings, trainer={"arguments": "argparse"}), tmp_path) == []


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


def test_profile_may_lie_beside_the_sweep_file_and_extend_another(project):
    write_files(project, {"tune/s.yaml": "command: train\ntrainer: t.yaml", "tune/t.yaml": "extends: skrl\nlength: 5"})
    profile = trainer_of(load_sweep("tune/s.yaml")).profile
    assert (profile.length, profile.seed_arg) == (["5"], "--seed")


@pytest.mark.parametrize(
    ("trainer", "profile", "message"),
    [
        ("rslrl", "", r"s\.yaml:2: .*Did you mean 'rsl_rl'"),
        ("\n  length: 4\n  chekpoints: a", "", r"s\.yaml:4: .*Did you mean 'checkpoints'"),
        ("{length: 4 +}", "", "is not arithmetic"),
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
