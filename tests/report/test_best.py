import subprocess
import sys

import pytest
import yaml

from isaac_tune import Sweep
from isaac_tune.cli.main import main
from isaac_tune.config.sweep import resolved
from isaac_tune.config.sweep_file import load_sweep
from isaac_tune.model import Outcome, RunPlan
from tests.report.recorded import record, record_bounded, record_odd

SWEEP = Sweep(
    command="train",
    metric="reward",
    seed_arg="--seed",
    variables={"width": {"choice": [32, 64]}, "depth": 2},
    runner_args={"--task": "Cartpole", "--headless": True},
    hydra_args={
        "lr": {"loguniform": [1e-5, 1e-2]},
        "dims": {"expr": "[width, width]"},
        "layers": {"expr": "depth + 1"},
        "label": "1e-4",
        "options": {"value": {"choice": 1}},
    },
)
TUNED = RunPlan({"width": 64, "lr": 1e-05, "dims": [64, 64]}, seed=7)
ARGUMENTS = "--task Cartpole --headless lr=1e-05 'dims=[64,64]' layers=3"


def best(capsys, folder, *flags):
    assert main(["best", str(folder), *flags]) == 0
    return capsys.readouterr()


def test_shell_form_has_fixed_searched_and_derived_arguments_but_no_variables(tmp_path, capsys):
    record(tmp_path, SWEEP, [(TUNED, {"score": 1})])
    line = best(capsys, tmp_path).out
    assert line.startswith(ARGUMENTS)
    assert not {"width", "depth", "--seed"} & set(line.replace("=", " ").split())
    assert best(capsys, tmp_path, "--format", "command").out.startswith("train --task Cartpole --headless --seed 7 lr=")


def test_yaml_form_in_a_sweep_file_gives_the_same_command(tmp_path, capsys):
    text = best(capsys, record(tmp_path, SWEEP, [(TUNED, {"score": 1})]), "--format", "yaml").out
    assert yaml.safe_load(text)["hydra_args"]["lr"] == 1e-5
    (tmp_path / "again.yaml").write_text(f"command: train\nmetric: reward\n{text}")
    assert (
        resolved(load_sweep(tmp_path / "again.yaml")).arguments({}).words
        == resolved(SWEEP).arguments(TUNED.params).words
    )


def test_shell_gets_odd_values_back_unchanged_and_runs_none_of_them(project, capsys):
    line = best(capsys, record_odd(project)).out.rstrip("\n")
    assert line.isprintable()
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"], text=True).split("\0")
    assert words == ['++note="red\x1b[31m\n$(touch ran)\'"', "x=0.4", ""]
    assert not (project / "ran").exists()


def test_defaults_that_won_leave_the_searched_arguments_out(tmp_path, capsys):
    printed = best(capsys, record(tmp_path, SWEEP, [(RunPlan({}), {"score": 2}), (TUNED, {"score": 1})]))
    assert printed.out.startswith("--task Cartpole --headless layers=3")
    assert "the defaults won" in printed.err


def test_sweep_without_a_completed_run_prints_nothing_and_fails(tmp_path, capsys):
    record(tmp_path, SWEEP, [(TUNED, {"outcome": Outcome.CRASHED, "score": 9})])
    assert main(["best", str(tmp_path)]) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "no run has completed" in printed.err


@pytest.mark.parametrize("command", ["report", "best", "export"])
def test_folder_without_a_sweep_is_bad_input_and_stays_empty(tmp_path, capsys, command):
    assert main([command, str(tmp_path)]) == 2
    assert "holds no sweep" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_help_loads_no_heavy_library():
    source = (
        "import sys; from isaac_tune.cli.main import build_parser\n"
        "for command in ('status', 'report', 'best', 'export'): build_parser(command)\n"
        "print(*{'ray', 'torch', 'optuna', 'plotly', 'jinja2', 'numpy', 'bs4'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", source], text=True).strip() == ""


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("shell", "env.rewards.effort.weight=-0.9 "),
        ("yaml", "env.rewards.effort.weight: -0.9\n"),
        ("python", "rewards.effort.weight = -0.9\n"),
        ("command", "train --seed 0 env.rewards.effort.weight=-0.9 "),
    ],
)
def test_another_run_is_given_in_each_form(tmp_path, capsys, form, expected):
    printed = best(capsys, record_bounded(tmp_path), "--run", "5", "--format", form)
    assert expected in printed.out
    assert printed.err == ""


def test_another_run_has_its_own_checkpoint_to_play(saving_sweep, capsys):
    play = {"replace": "saving_trainer", "by": "saving_trainer", "args": ["--play", 1, "--load", "{checkpoint}"]}
    loser, winner = saving_sweep({"x": {"choice": [1, 3]}}, {"play": play}, runner_args={"--last": 9}).runs
    assert best(capsys, "out", "--run", "0001", "--format", "checkpoint").out.endswith(f"\n{loser.checkpoint}\n")
    line = best(capsys, "out", "--run", "0001", "--format", "play").out
    assert (f"--load {loser.checkpoint}" in line, "x=1" in line, str(winner.dir) in line) == (True, True, False)


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        ("2", "it breaks abs({effort}) <= 0.5 * defaults, with 5, 25% above 4"),
        ("7", "it ended crashed (AssertionError)"),
    ],
)
def test_run_that_cannot_win_is_given_with_the_reason(tmp_path, capsys, run, reason):
    printed = best(capsys, record_bounded(tmp_path), "--run", run)
    assert printed.out.startswith("env.rewards.effort.weight=")
    assert printed.err == f"note: run 000{run} cannot win: {reason}.\n"


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--run", "12"], 2, "has no run '12'. Its runs are 0001 to 0009."),
        (["--run", "5", "--format", "checkpoint"], 1, "run 0005 has no checkpoint: it saved none"),
        (["--run", "7", "--format", "play"], 1, "run 0007 has no checkpoint: it ended crashed"),
    ],
)
def test_unknown_run_or_missing_checkpoint_is_an_error(tmp_path, capsys, flags, code, said):
    assert main(["best", str(record_bounded(tmp_path)), *flags]) == code
    printed = capsys.readouterr()
    assert (printed.out, said in printed.err) == ("", True)


@pytest.mark.in_memory
def test_run_that_the_space_has_left_behind_keeps_its_own_values(sweep, capsys):
    sweep({"x": {"choice": [1, 2]}, "peak": 7})
    sweep({"x": {"choice": [2, 3]}, "peak": 7})
    capsys.readouterr()
    printed = best(capsys, "out", "--run", "1")
    assert sorted(printed.out.split()) == ["peak=7", "x=1"]
    assert "cannot win: it lies outside of the space" in printed.err


@pytest.mark.in_memory
def test_run_of_a_dropped_variant_is_given_only_as_its_command(sweep, capsys):
    sweep({}, variants={"a": {"x": 1, "peak": 7}, "b": {"x": 2}})
    sweep({}, variants={"b": {"x": 2}, "c": {"x": 3}})
    assert main(["best", "out", "--run", "1"]) == 2
    assert "--format command gives" in capsys.readouterr().err
    assert {"peak=7", "x=1"} < set(best(capsys, "out", "--run", "1", "--format", "command").out.split())


def test_fixed_variables_are_named_beside_the_command(sweep, capsys):
    sweep({"x": 1}, env={"MUJOCO_GL": "egl"})
    assert "it also needs MUJOCO_GL" in best(capsys, "out", "--format", "command").err
