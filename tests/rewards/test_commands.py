"""`init --rewards`, `check` and `best --format python`."""

import shlex
from types import SimpleNamespace

import pytest
import yaml

from isaac_tune import Sweep, load_sweep
from isaac_tune.cli.main import main
from isaac_tune.config.sweep import resolved
from isaac_tune.report.python_lines import as_python
from isaac_tune.report.result_text import best_lines
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import read_sweep
from isaac_tune.sweep.longer_runs import Length, plan_longer_runs
from tests.support.helpers import ENERGY, reward_trainer, write_sweep


def init(*habits, library="rsl_rl"):
    command = shlex.join([*reward_trainer(library), *habits])
    return main(["init", "--rewards", "--runs", "8", "--rl_library", library, "--command", command])


def written(project):
    return yaml.safe_load((project / "sweep.yaml").read_text())


def test_init_writes_a_sweep_that_runs_with_one_bound_copied(project, sweep):
    assert init() == 0
    assert written(project)["hydra_args"] == {
        "env.rewards.alive.weight": {"loguniform": [0.05, 5.0]},
        ENERGY: {"loguniform": [-0.5, -0.005]},
        "env.rewards.action_rate.weight": {"loguniform": [-0.1, -0.001]},
    }
    assert written(project)["metric"] == "task_reward"  # its success rate only counts surviving
    assert list(project.iterdir()) == [project / "sweep.yaml"]
    file = project / "sweep.yaml"
    file.write_text(file.read_text().replace('# - "{term/energy}', '- "{term/energy}'))
    settings = written(project)
    assert settings["require"] == ["{Train/mean_episode_length} >= 0.9 * defaults", "{term/energy} <= 0.5 * defaults"]
    result = sweep(strategy="auto", seed=1, **settings)
    assert [bound.is_met for bound in result.bounds] == [True, True]


@pytest.mark.parametrize(
    ("library", "metric", "length"),
    [
        ("skrl", "Metrics/success_rate", "Episode / Total timesteps (mean)"),
        ("rl_games", "Episode/Metrics/success_rate", "episode_lengths/iter"),
    ],
)
def test_init_takes_the_librarys_own_tags_and_a_true_success_rate(project, library, metric, length):
    assert init("task.true_success=1", library=library) == 0
    assert (written(project)["metric"], written(project)["require"]) == (metric, [f"{{{length}}} >= 0.9 * defaults"])
    assert load_sweep("sweep.yaml").metric == metric


def test_init_searches_the_weight_that_a_curriculum_sets(project):
    assert init("task.curriculum=300") == 0
    assert written(project)["hydra_args"]["env.curriculum.thrift.params.weight"] == {"loguniform": [-2.0, -0.02]}
    assert ENERGY not in written(project)["hydra_args"]


@pytest.mark.parametrize(
    ("habit", "library", "message"),
    [
        ("task.no_terms=1", "rsl_rl", "no reward term was logged"),
        ("env.nothing.here=1", "rsl_rl", "the trainer ended crashed"),
        ("x=1", "sb3", "sb3 logs no reward terms"),
    ],
)
def test_init_that_finds_no_terms_says_why_and_leaves_no_file(project, capsys, habit, library, message):
    assert init(habit, library=library) in (1, 2)
    assert message in capsys.readouterr().err
    assert list(project.iterdir()) == []


def test_check_lists_the_terms_with_their_shares(project, capsys):
    write_sweep(
        project, {ENERGY: {"loguniform": [-0.5, -0.005]}}, command=reward_trainer(), metric=None, strategy="auto"
    )
    assert main(["check", "--cfg_file", "sweep.yaml"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "alive 0.5 1" in "\n".join(lines)
    shares = [float(line.split()[-1][:-1]) for line in lines if line.endswith("%")]
    assert (len(shares), sum(map(abs, shares))) == (4, pytest.approx(100, abs=0.3))


@pytest.mark.parametrize(
    ("habit", "metric", "code", "message"),
    [
        ({"task.no_terms": 1}, None, 2, "no reward term was logged"),
        ({"task.no_terms": 1}, "Metrics/success_rate", 0, "It logs no reward terms"),
        ({"task.curriculum": 300}, None, 2, "the curriculum thrift replaces it"),
    ],
)
def test_check_says_what_the_terms_lack(project, capsys, habit, metric, code, message):
    write_sweep(project, {ENERGY: {"choice": [-0.1, -0.2]}} | habit, command=reward_trainer(), metric=metric)
    assert main(["check", "--cfg_file", "sweep.yaml"]) == code
    assert message in capsys.readouterr().out


def test_result_gives_each_terms_change_without_its_weight(reward_sweep, capsys):
    space = {ENERGY: {"choice": [-0.06, -0.08, -0.1, -0.15, -0.3]}, "task.noise": 0.02}
    result = reward_sweep(space, require="{term/energy} <= 0.4 * defaults", seeds=[1, 2])
    terms = {term.name: term for term in result.terms}
    assert list(terms) == ["progress", "energy", "action_rate", "survival"]
    assert (terms["energy"].default_weight, terms["energy"].weight) == (-0.05, -0.15)
    assert (terms["energy"].change, terms["energy"].is_beyond_noise) == (pytest.approx(-2 / 3, abs=0.02), True)
    assert (terms["action_rate"].change, terms["action_rate"].is_beyond_noise) == (0, False)
    assert result.trade_offs[0].startswith("Less energy came with less progress")
    (row,) = [line for line in best_lines(result) if line.startswith("  energy")]
    assert " ".join(row.split()).startswith("energy -0.05 -> -0.15")
    assert row.endswith("more than noise")

    capsys.readouterr()
    assert main(["best", "out", "--format", "python"]) == 0
    config = SimpleNamespace(rewards=SimpleNamespace(energy=SimpleNamespace()))
    exec(capsys.readouterr().out, {"self": config})
    assert config.rewards.energy.weight == -0.15


@pytest.mark.parametrize(
    ("command", "key", "value", "line"),
    [
        (
            "isaaclab train --rl_library rsl_rl",
            "agent.algorithm.schedule",
            "fixed",
            'self.algorithm.schedule = "fixed"',
        ),
        ("isaaclab train --rl_library skrl", "agent.agent.lambda", 0.9, "#   agent.agent.lambda: 0.9"),
        ("isaaclab train", "env.curriculum.a.params.weight", -1e-05, 'self.curriculum.a.params["weight"] = -1e-05'),
        ("isaaclab train", "env.name", "a'\nimport os", r'self.name = "a' + r"'\nimport os" + '"'),
        ("isaaclab train", "env.range.0", 2, "#   env.range.0: 2"),
        ("uv run train Mjlab-A", "--env.rewards.action-rate.weight", -0.1, 'cfg.rewards["action_rate"].weight = -0.1'),
    ],
)
def test_python_lines_fit_the_configuration_and_are_always_valid(command, key, value, line):
    section = "runner_args" if key.startswith("-") else "hydra_args"
    sweep = resolved(Sweep(command=command, metric="success", **{section: {key: {"choice": [value]}}}))
    text = as_python(sweep, {key: value})
    assert text.splitlines()[1:] == [line]
    compile(text, "lines", "exec")


def test_sweep_with_default_values_can_be_trained_for_longer(project, reward_sweep):
    rollout = {"agent.num_steps_per_env": {"choice": [25, 50]}}
    flags = {"--max_iterations": {"expr": "1000 // agent.num_steps_per_env"}}
    reward_sweep(rollout, runner_args=flags, default_values={"agent.num_steps_per_env": 25}, trainer={"length": 39})
    settings, _, _ = plan_longer_runs(read_sweep(SweepFolder.at("out")), project, 1, Length.parse("2x"), {})
    assert settings.default_values == {"agent.num_steps_per_env": 25}
