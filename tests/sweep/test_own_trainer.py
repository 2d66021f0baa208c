"""Sweeps of a trainer that the sweep file describes."""

import json
import sys

import pytest
import yaml

from isaac_tune import ConfigError
from tests.support.helpers import SUPPORT, cli, contents, outcomes, write_files

STEPS = """
log = Log("runs/a")
for step in range(1, arg("--steps") + 1):
    log.scalar(step, x)
    time.sleep(0.02)
os.makedirs("out", exist_ok=True)
for step in (9, 10):
    open(f"out/policy-{step}.weights", "w").write("weights")
open("out/policy-best.weights", "w").write("other")
"""
PROFILE = {"length": "steps", "checkpoints": "out/policy-{step}.weights", "seed_arg": "--agent.seed"}


def test_profile_gives_the_length_the_seed_and_the_checkpoint(script_sweep, project):
    result = script_sweep(
        STEPS, {"x": {"choice": [1, 2]}}, runner_args={"--steps": 10}, trainer=PROFILE, keep_checkpoints="best 1"
    )
    assert result.best.checkpoint == project / "out/runs/0002/work/out/policy-10.weights"
    assert "--agent.seed" in result.best.command
    assert [path.name for path in (project / "out/runs/0001/work/out").iterdir()] == ["policy-best.weights"]
    records = [json.loads(line) for line in (project / "out/journal.jsonl").read_text().splitlines()]
    assert [record["length"] for record in records if record["type"] == "end"] == [10, 10]
    assert records[0]["sweep"]["profile"]["length"] == ["steps"]


def test_random_stops_hopeless_runs_only_if_asked(script_sweep):
    settings = {"runner_args": {"--steps": 60}, "trainer": PROFILE, "strategy": "random", "num_samples": 12, "seed": 1}
    assert "stopped" in outcomes(
        script_sweep(STEPS, {"x": {"uniform": [0, 1]}}, **settings, slots=4, early_stopping=True)
    )
    assert "stopped" not in outcomes(
        script_sweep(STEPS, {"x": {"uniform": [0, 1]}}, **settings, slots=4, folder="../full")
    )


def test_searched_variables_and_files_reach_the_run_and_not_the_project(script_sweep, project):
    source = """
    import yaml
    config = yaml.safe_load(open("conf/train.yaml"))
    assert config["other"] == {"lr": 1, "steps": 7} and config["opt"]["steps"] == 7
    Log().scalar(0, config["opt"]["lr"] + float(os.environ["GAIN"]) + float(open("more.ini").read().split("=")[1]))
    """
    write_files(project, {"conf/train.yaml": "opt: &o {lr: 1, steps: 7}\nother: *o\n"})
    before = contents(project)
    result = script_sweep(
        source,
        {},
        env={"PYTHONPATH": str(SUPPORT), "GAIN": {"choice": [10, 20]}, "TOKEN": "secret"},
        files={"conf/train.yaml": {"opt.lr": {"choice": [2, 3]}}, "more.ini": {"template": "x = {GAIN}0"}},
    )
    assert [run.score for run in result.runs] == [112, 113, 222, 223]
    assert contents(project, "out", "train.py") == before
    assert (result.best.command[:2], "conf/train.yaml" in result.best.caveat) == (["env", "GAIN=20"], True)
    journal = (project / "out/journal.jsonl").read_text()
    assert "secret" not in journal
    assert yaml.safe_load(cli("best", "out", "--format", "yaml").stdout)["env"] == {"GAIN": "20"}
    assert cli("report", "out").returncode == 0


def test_file_in_a_shared_folder_is_refused(script_sweep, project):
    with pytest.raises(ConfigError, match="shared_dirs"):
        script_sweep("", {}, files={"cache/a.yaml": {"a": 1}}, shared_dirs=["cache"])


@pytest.mark.parametrize(("own", "names"), [({}, "walk walk-0001"), ({"WANDB_RUN_GROUP": "mine"}, "mine walk-0001")])
@pytest.mark.parametrize("is_exported", [False, True])
def test_runs_are_grouped_and_named_for_wandb(script_sweep, monkeypatch, own, names, is_exported):
    source = "print(os.environ['WANDB_RUN_GROUP'], os.environ['WANDB_NAME']); Log().scalar(0, 1)"
    for name, value in own.items() if is_exported else ():
        monkeypatch.setenv(name, value)
    (run,) = script_sweep(source, {}, name="walk", env={"PYTHONPATH": str(SUPPORT)} | ({} if is_exported else own)).runs
    assert (run.dir / "output.log").read_text().strip() == names


def test_another_style_of_arguments_is_another_sweep(script_sweep):
    settings = {"runner_args": {"--on": {"choice": [True, False]}}}
    script_sweep("Log().scalar(0, 1)", {}, **settings)
    assert len(script_sweep("Log().scalar(0, 1)", {}, **settings, trainer={"length": 0}).runs) == 2
    with pytest.raises(ConfigError, match="trainer's arguments"):
        script_sweep("Log().scalar(0, 1)", {}, **settings, trainer={"arguments": "tyro"})


def test_lines_that_check_suggests_describe_the_trainer(project):
    head = "import os, time\nfrom trainer_kit import *\nx = arg('--seed', '1')\n"
    sweep = {"command": [sys.executable, "train.py"], "runner_args": {"--steps": 3}, "metric": "reward"}
    text = yaml.safe_dump(sweep | {"env": {"PYTHONPATH": str(SUPPORT)}})
    write_files(project, {"train.py": head + STEPS, "s.yaml": text})
    first = cli("check", "--cfg_file", "s.yaml").stdout
    assert all(cost in first for cost in ("No seed, so no race and no confirmation", "No length", "No checkpoint"))
    lines = first[first.index("trainer:\n") : first.index("estimate:")].replace("\n" + " " * 10, "\n")
    write_files(project, {"s.yaml": text + lines})
    second = cli("check", "--cfg_file", "s.yaml").stdout
    assert all(found in second for found in ("seed as --seed", "end at step 3", "out/policy-10.weights")), second
    assert "To describe it" not in second


def test_checkpoint_that_an_argument_names_in_a_dated_folder_is_not_overwritten(script_sweep, project):
    model = "logs/2026-01-02_10-00-00/model.pt"
    write_files(project, {model: "mine"})
    script_sweep("open(arg('--load'), 'w').write('new'); Log().scalar(0, 1)", {}, runner_args={"--load": model})
    assert (project / model).read_text() == "mine"


def test_check_shows_searched_variables_and_other_ways_to_write_a_refused_value(project):
    sweep = {"command": [sys.executable, "-c", "exit(2)"], "runner_args": {"--dims": [8, 8], "--norm": True}}
    write_files(project, {"s.yaml": yaml.safe_dump(sweep | {"env": {"RATE": {"choice": ["a b"]}}})})
    said = cli("check", "--cfg_file", "s.yaml").stdout
    assert all(text in said for text in ("RATE='a b' ", "{lists: python}", "{booleans: words}")), said
