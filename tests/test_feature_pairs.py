"""Any two features work together through a sweep's whole life, or the file is refused. Opt-in, as it takes minutes."""

import sys
from itertools import combinations
from pathlib import Path

import pytest
import yaml

from isaac_tune import api, read_result
from isaac_tune.cli.main import main
from tests.support.features import FEATURES, opt_in, reward_sweep_with, sweep_with, with_feature
from tests.support.helpers import ENERGY
from tests.support.pools import ThreadPool

pytestmark = opt_in

RUN = ["run", "--cfg_file", "sweep.yaml", "--output_dir", "out"]
READERS = ("status", "report", "export", "compare", "best", "diagnose")
REFUSED = [{"time_to", "evaluate"}, {"steps_to", "evaluate"}]
PAIRS = [
    (first, second)
    for first, second in combinations(FEATURES, 2)
    if not FEATURES[first].keys() & FEATURES[second].keys() & {"score", "trainer"}
]


@pytest.mark.parametrize("pair", PAIRS, ids="+".join)
def test_pair(pair, project, ledger, monkeypatch, capsys):
    monkeypatch.setattr(api, "_drive_on_ray", lambda driver, *_: driver.run(ThreadPool(1)))
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep_with(ledger, *pair)))
    if set(pair) in REFUSED:
        assert (main(RUN), "Keep one" in capsys.readouterr().err, Path("out").exists()) == (2, True, False)
        return
    assert main(RUN) == 0

    Path("sweep.yaml").write_text(yaml.safe_dump(sweep_with(ledger, *pair, xs=(1, 2))))
    hunch = ["x=4", *["variant=often"] * ("variants" in pair)]
    assert [main(["add", "out", *hunch]), main(RUN)] == [0, 0]
    result = read_result("out")
    assert {run.params["x"] for run in result.runs if run.outcome == "completed"} == {1, 2, 4}
    assert result.best.params["x"] == 4 or "time_to" in pair  # which is a matter of milliseconds here
    assert result.best.checkpoint.is_file()
    for command in READERS:
        assert main([command, "out"]) == 0, command

    assert main(["continue", "out", "--top", "1", "--length", "150"]) == 0
    assert {run.last_step for run in read_result("out").longer_runs if run.outcome == "completed"} == {150}


BESIDE_REWARDS = {
    "alone": {},
    "time_to": {"score": "time_to 12"},
    "steps_to": {"score": "steps_to 12"},
    "at": {"score": "at 30s"},
    "best": {"score": "best"},
    "evaluate": {"evaluate": {"command": [sys.executable, "-c", "print('{\"won\": 1}')"], "metric": "won"}},
    "variants": {
        "variants": {"far": {"agent.gamma": 0.99}, "near": {"agent.gamma": 0.9}},
        "hydra_args": {ENERGY: {"choice": [-0.1, -0.2]}},
        "learn_from": [],  # a grid refuses it
        "require": "{term/energy} <= 6",  # and has no run of the defaults
    },
    "tasks": {"tasks": {"first": {"task.lived": 1.0}, "second": {"task.lived": 0.9}}},
    "seeds": {"seeds": [4, 5]},
    "tpe": {"strategy": "tpe"},
    "keep_checkpoints": {"keep_checkpoints": "best 1"},
    "other_keys": {"hydra_args": {"agent.gamma": {"uniform": [0.9, 0.999]}}},
}


@pytest.mark.parametrize("feature", BESIDE_REWARDS)
def test_reward_sweep_that_learns_from_old_runs_with(feature, project, monkeypatch, capsys):
    monkeypatch.setattr(api, "_drive_on_ray", lambda driver, *_: driver.run(ThreadPool(1)))
    Path("sweep.yaml").write_text(yaml.safe_dump(with_feature(reward_sweep_with(project), BESIDE_REWARDS[feature])))
    assert main(RUN) == 0
    assert main([*RUN, "--num_samples", "14"]) == 0
    result = read_result("out")
    assert {run.outcome for run in result.runs} <= {"completed", "stopped"}
    assert [bound.is_met for bound in result.bounds] == [True]
    assert result.best.checkpoint.is_file()
    for command in READERS:
        assert main([command, "out"]) == 0, command
    assert main(["best", "out", "--run", "1", "--format", "python"]) == 0
    assert main(["compare", "logs", "out"]) == 0
