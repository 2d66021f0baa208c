"""Sweep files of W&B and of Hydra's sweepers."""

import json
import math
import statistics
import subprocess
import sys

import pytest
import yaml

from isaac_tune import ConfigError, load_sweep
from isaac_tune.cli.main import main
from isaac_tune.config.advice import advice_on
from isaac_tune.config.sweep import resolved
from isaac_tune.store.records import encode_sweep
from tests.support.helpers import write_files
from tests.support.plans import plans_of

PARAMETERS = """
parameters:
  lr: {values: [1e-5]}
  act: {value: a b}
  big: {value: 1e6}
  dims: {value: [1, x]}
  flag: {values: [false]}
  none: {value: null}
  opt: {parameters: {z: {values: [true]}, b: {value: 1}}}
"""
TEXTS = ["a b", "1000000", "[1, 'x']", "False", "1e-05", "None", "{'b': 1, 'z': True}"]
VALUES = {
    "act": "a b",
    "big": 1000000,
    "dims": [1, "x"],
    "flag": False,
    "lr": 1e-5,
    "none": None,
    "opt": {"b": 1, "z": True},
}
PAIRS = list(zip(VALUES, TEXTS, strict=True))


@pytest.fixture
def load(project):
    def load(text, **flags):
        (project / "w.yaml").write_text(text)
        return load_sweep("w.yaml", **flags)

    return load


@pytest.mark.parametrize(
    ("macro", "words"),
    [
        ("${args}", [f"--{key}={text}" for key, text in PAIRS]),
        ("${args_no_boolean_flags}", [f"--{key}={text}" for key, text in PAIRS if key != "flag"]),
        ("${args_no_equals}", [word for key, text in PAIRS for word in (f"--{key}", text)]),
        ("${args_no_hyphens}", [f"{key}={text}" for key, text in PAIRS]),
        ("${args_append_hydra}", [f"+{key}={text}" for key, text in PAIRS]),
        ("${args_override_hydra}", [f"++{key}={text}" for key, text in PAIRS]),
        ("${args_json}", [json.dumps(VALUES)]),
        ("${args_json_file}", ["wandb-args.json"]),
        ("${nonsense}", []),
    ],
)
def test_command_is_the_one_that_wandb_builds_also_after_conversion(load, monkeypatch, macro, words):
    monkeypatch.setenv("DATA", "/data")
    command = ["${env}", "${interpreter}", "${program}", 4096, macro, "--at=${envvar:DATA}/x"]
    sweep = load(f"program: train.py\nmethod: grid\ncommand: {json.dumps(command)}{PARAMETERS}")
    ((_, call),) = plans_of(sweep, 9)
    assert call.arguments.words == ["/usr/bin/env", "python", "train.py", "4096", *words, "--at=/data/x"]
    config = yaml.safe_load(call.files[call.env["WANDB_SWEEP_PARAM_PATH"].removeprefix("{run_dir}/")])
    assert config == {"wandb_version": 1} | {key: {"value": value} for key, value in VALUES.items()}
    assert call.files.get("wandb-args.json", VALUES) == VALUES

    assert main(["init", "--from", "w.yaml"]) == 0
    assert plans_of(load_sweep("sweep.yaml"), 9)[0][1] == call


@pytest.mark.parametrize(
    ("spec", "transform", "mean", "kind"),
    [
        ("{min: 1, max: 4}", float, 2.5, int),
        ("{min: 0, max: 0.5}", float, 0.25, float),
        ("{distribution: log_uniform, min: -6, max: -2}", math.log, -4, float),
        ("{distribution: log_uniform_values, min: 1e-6, max: 1e-2}", math.log10, -4, float),
        ("{distribution: inv_log_uniform, min: 2, max: 6}", math.log, -4, float),
        ("{distribution: inv_log_uniform_values, min: 1e-6, max: 1e-2}", math.log10, -4, float),
        ("{distribution: q_uniform, min: 0, max: 100, q: 10}", lambda value: value // 10 * 10, 50, int),
        ("{distribution: q_log_uniform, min: 4, max: 8}", math.log, 6, int),
        ("{distribution: q_log_uniform_values, min: 64, max: 4096, q: 8}", math.log2, 9, int),
        ("{distribution: normal, mu: 3}", float, 3, float),
        ("{distribution: q_normal, mu: 30, sigma: 5, q: 2}", lambda value: value // 2 * 2, 30, int),
        ("{distribution: log_normal, mu: 3, sigma: 2}", math.log, 3, float),
        ("{distribution: q_log_normal, mu: 5, q: 0.5}", math.log, 5, float),
        ("{distribution: beta, a: 1, b: 3}", float, 0.25, float),
        ("{distribution: q_beta, a: 2, b: 2, q: 0.1}", float, 0.5, float),
        ("{values: [0, 1, 9], probabilities: [0.2, 0.8, 0]}", float, 0.8, int),
    ],
)
def test_distribution_means_what_it_does_to_wandb(load, spec, transform, mean, kind):
    dimension = resolved(load(f"program: t.py\nmethod: random\nparameters:\n  x: {spec}")).space.dimensions["--x"]
    values = [dimension.from_unit((index + 0.5) / 1000) for index in range(1000)]
    assert (statistics.mean(map(transform, values)), set(map(type, values))) == (pytest.approx(mean, rel=0.01), {kind})


def test_grid_steps_as_wandbs_does(load):
    sweep = load("program: t.py\nmethod: grid\nparameters:\n  x: {distribution: q_uniform, min: 1, max: 7, q: 2}")
    assert [call.arguments.words[-1] for _, call in plans_of(sweep, 9)] == ["--x=1", "--x=3", "--x=5"]


def test_search_settings_carry_over_and_the_rest_is_said(load):
    text = "program: t.py\nmethod: bayes\nproject: p\nrun_cap: 9\ncontroller: {type: local}\ntime_budget: 1h\n"
    text += "metric: {name: loss, target: 1}\nearly_terminate: {type: hyperband, min_iter: 3}" + PARAMETERS
    sweep = load(text, trainer="cleanrl")
    assert (sweep.strategy, sweep.metric, sweep.mode, sweep.num_samples) == ("auto", "loss", "min", 9)
    assert (sweep.early_stopping, sweep.env, sweep.time_budget) == (True, {"WANDB_PROJECT": "p"}, 3600)
    assert (resolved(sweep).seed_key, "--flag=False" in plans_of(sweep, 2)[1][1].arguments.words) == ("--seed", True)
    notes = " ".join(resolved(sweep).unrecorded.notes)
    assert all(word in notes for word in ("controller", "metric.target", "minimised", "early_terminate", "last value"))
    assert load(text.replace("early_terminate", "# ")).early_stopping is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method: custom\nparameters: {a: {value: 1}}", ":2: method 'custom'"),
        ("parameters: {a: {value: 1}}", "method is missing"),
        ("method:\nparameters: {a: {value: 1}}", "method is missing"),
        ("method: grid\nparameters:\n  a: {value: 1}\n  b: {min: 0.1, max: 1}", ":5: .*continuous"),
        ("method: bayes\nparameters:\n  b: {min: 1}", ":4: b: max is missing"),
        ("method: bayes\nparameters:\n  b: {min: 2, max: 1}", ":4: .*reversed"),
        ("method: bayes\nparameters:\n  b: {distribution: loguniform}", "Did you mean 'log_uniform'"),
        ("method: bayes\nparameters:\n  b: {distribution: log_uniform, min: 1, max: 4096}", "log_uniform_values"),
        ("method: bayes\nparameters:\n  b: 3", r"\{value: ...\}"),
    ],
)
def test_bad_wandb_file_is_refused_at_its_line(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(f"program: t.py\n{text}")


HYDRA = """
defaults: [{override /hydra/sweeper: SWEEPER}]
hydra:
  sweeper:
    params:
      size: range(2, 8, 2)
      +act: elu,relu
      fixed: 3
"""


@pytest.mark.parametrize(("sweeper", "last", "strategy"), [("basic", 6, "grid"), ("optuna", 8, "auto")])
def test_hydra_sweeper_is_converted(load, sweeper, last, strategy):
    with pytest.raises(ConfigError, match="init --from"):
        load(HYDRA.replace("SWEEPER", sweeper))
    assert main(["init", "--from", "w.yaml", "--command", "python app.py"]) == 0
    settings = encode_sweep(resolved(load_sweep("sweep.yaml")))
    assert (settings["command"], settings["strategy"]) == (["python", "app.py"], strategy)
    assert settings["hydra_args"] == {
        "size": {"int": [2, last], "step": 2},
        "+act": {"choice": ["elu", "relu"]},
        "fixed": 3,
    }


def test_notes_promise_no_defaults_run_when_the_seeds_rule_it_out(project):
    parameters = {"x": {"min": 0.0, "max": 1.0}, "seed": {"values": [1, 2]}}
    content = {"program": "t.py", "method": "bayes", "early_terminate": {"type": "hyperband"}, "parameters": parameters}
    (project / "wandb.yaml").write_text(json.dumps(content))
    sweep = load_sweep("wandb.yaml")
    assert not [note for note in resolved(sweep).unrecorded.notes if "defaults" in note or "turns on" in note]
    assert "no run is stopped early with several seeds" in " ".join(advice_on(resolved(sweep), project))


HYDRA_TRAINER = "import hydra\nhydra.main('conf', 'config', None)(lambda c: print('trained', c.algo, c.steps, c.lr))()"
SWEEPER = "hydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      lr: 1,2\n"


@pytest.mark.parametrize(
    ("source", "files", "trained"),
    [
        ("conf/exp/low.yaml", {"conf/exp/low.yaml": f"# @package _global_\nalgo: sac\nsteps: 30\n{SWEEPER}"}, "sac 30"),
        ("conf/config.yaml", {"conf/config.yaml": f"algo: ppo\nsteps: 9\nlr: 0\n{SWEEPER}"}, "ppo 9"),
    ],
)
def test_converted_hydra_file_trains_once_with_its_own_values(project, source, files, trained):
    write_files(project, {"train.py": HYDRA_TRAINER, "conf/config.yaml": "algo: ppo\nsteps: 9\nlr: 0"} | files)
    assert main(["init", "--from", source, "--command", f"{sys.executable} train.py"]) == 0
    trainer = resolved(load_sweep("sweep.yaml"))
    for params, rate in (({}, 0), ({"lr": 2}, 2)):
        assert subprocess.check_output(trainer.arguments(params).words, text=True) == f"trained {trained} {rate}\n"


def test_wandb_file_without_a_program_takes_the_given_command(project):
    (project / "w.yaml").write_text("method: random\nparameters:\n  lr: {min: 2, max: 10}")
    assert main(["init", "--from", "w.yaml", "--command", "python train.py"]) == 0
    assert load_sweep("sweep.yaml").command == ["python", "train.py"]


def test_bounds_of_a_normal_distribution_are_said_to_be_ignored(load):
    sweep = load("program: t.py\nmethod: random\nparameters:\n  lr: {distribution: normal, min: 0.1, max: 0.2}")
    assert any("min" in note and "max" in note for note in resolved(sweep).unrecorded.notes)


def test_variant_in_a_wandb_file_takes_the_place_of_its_flag(load):
    sweep = load("program: t.py\nmethod: grid\nparameters:\n  lr: {value: 1}\nvariants: {a: {}, b: {lr: 2}}")
    assert [call.arguments.words[3:] for _, call in plans_of(sweep, 9)] == [["--lr=1"], ["--lr=2"]]
