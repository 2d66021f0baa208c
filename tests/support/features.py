"""The features of a sweep, each as the settings that turn it on, for the trainer that saves checkpoints."""

import os

import pytest

from isaac_tune import read_result
from tests.support.helpers import ENERGY, SAVING_PROFILE, SAVING_TRAINER, reward_trainer, train_by_hand
from tests.support.trainer_kit import TEXT_SOURCES

_PLAY = [*SAVING_TRAINER, "{overrides}", "--load", "{checkpoint}", "--play", "1"]
FEATURES = {
    "continuation": {"hydra_args": {"dies_at": 25}},
    "time_to": {"score": "time_to 0.7"},
    "steps_to": {"score": "steps_to 0.5"},
    "at": {"score": "at 30s"},
    "best": {"score": "best"},
    "evaluate": {"evaluate": {"command": _PLAY, "metric": "reward"}},
    "require": {"require": "{reward} > 0.1"},
    "variants": {"variants": {"often": {"every": 5}, "seldom": {"every": 20}}},
    "tasks": {"tasks": {"first": {"habits": "none"}, "second": {"habits": "companion"}}},
    "seeds": {"seeds": [4, 5]},
    "keep_checkpoints": {"keep_checkpoints": "best 1"},
    "csv": {"hydra_args": {"logs_to": "csv"}, "trainer": {"scalars": TEXT_SOURCES["csv"]}},
    "console": {"hydra_args": {"logs_to": "console"}, "trainer": {"scalars": TEXT_SOURCES["console"]}},
}
opt_in = pytest.mark.skipif(not os.environ.get("ISAAC_TUNE_TEST_PAIRS"), reason="opt-in: see docs/development.md")
each_launched_set = pytest.mark.parametrize(
    "features",
    [
        ("continuation", "evaluate", "require"),
        pytest.param(("continuation", "time_to", "csv"), marks=opt_in),
        pytest.param(("continuation", "best", "console"), marks=opt_in),
    ],
    ids="+".join,
)


def assert_changed_sweep_is_whole(folder):
    """For one that ran with x = 1, and then with 2 as well. Each run was preempted once."""
    result = read_result(folder)
    ends = [(run.params["x"], run.outcome, bool(run.continued)) for run in result.runs]
    assert ends == [
        (1, "interrupted", False),
        (1, "completed", True),
        (2, "interrupted", False),
        (2, "completed", True),
    ]
    assert (result.state, result.best.misses, result.best.checkpoint.is_file()) == ("finished", 0, True)


def sweep_with(ledger, *names, xs=(1,)):
    settings = {
        "command": SAVING_TRAINER,
        "trainer": SAVING_PROFILE | {"seed_arg": "--seed"},
        "runner_args": {"--last": 99},
        "hydra_args": {"x": {"choice": list(xs)}, "ledger": str(ledger)},
        "metric": "reward",
        "strategy": "grid",
    }
    for name in names:
        settings = with_feature(settings, FEATURES[name])
    return settings


def with_feature(settings, feature):
    merged = {key: settings.get(key, {}) | feature[key] for key in ("hydra_args", "trainer") if key in feature}
    return settings | feature | merged


def reward_sweep_with(project):
    """It first trains the defaults and one other weight by hand, for the sweep to learn from."""
    train_by_hand(project, "defaults")
    train_by_hand(project, "thrifty", f"{ENERGY}=-0.08")
    return {
        "command": reward_trainer(),
        "hydra_args": {ENERGY: {"loguniform": [-0.5, -0.02]}},
        "require": "{term/energy} <= 0.8 * defaults",
        "learn_from": "logs",
        "num_samples": 10,
        "seed": 7,
    }
