"""A seeded trace of the planner's decisions, which a refactoring must not change.

After a deliberate change to the search, `python -m tests.search.test_trace` records it anew.
"""

import json
import math
import random

import pytest

from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.model import Outcome
from tests.support.helpers import ROOT
from tests.support.simulation import simulate

TRACE = ROOT / "tests/fixtures/planner-trace.json"
SPACE = {
    "rate": {"loguniform": [1e-4, 1e-1]},
    "gamma": {"expr": "1 - gap"},
    "epochs": {"int": [2, 10]},
    "act": {"choice": ["elu", "relu", "tanh"]},
}
DEFAULTS = {"rate": 1e-3, "gamma": 0.99, "epochs": 5, "act": "elu"}
AUTO = {"hydra_args": SPACE, "variables": {"gap": {"loguniform": [0.002, 0.1]}}, "seed_arg": "--seed"}
SCENARIOS = {
    "one slot": AUTO | {"num_samples": 30, "dumped": DEFAULTS},
    "four slots": AUTO | {"num_samples": 60, "slots": 4, "seed": 1},
    "small budget": AUTO | {"num_samples": 12, "slots": 2, "seed": 2, "starting_points": [{"rate": 0.01}]},
    "time budget": AUTO | {"time_budget": 10.1, "slots": 3, "seed": 3, "dumped": DEFAULTS},
    "compute budget": AUTO | {"compute_budget": 20.3, "slots": 2, "seed": 4, "mode": "min"},
    "no length": AUTO | {"num_samples": 30, "slots": 2, "seed": 5, "declared": False},
    "no seed": AUTO | {"num_samples": 20, "seed": 6, "seed_arg": None},
    "grid": {
        "hydra_args": {"epochs": {"int": [7, 10]}},
        "strategy": "grid",
        "repeat_run_count": 2,
        "seed_arg": "--seed",
    },
}


def learn(plan):
    values = DEFAULTS | plan.params
    rng = random.Random(f"{plan.candidate}{plan.seed}")
    if values["epochs"] == 10 and rng.random() < 0.6:
        return Outcome.CRASHED
    level = 5 - (math.log10(values["rate"]) + 2.2) ** 2 - 20 * abs(values["gamma"] - 0.97) + rng.gauss(0, 0.3)
    return [(step, level * (1 - math.exp(-step / 8)) + rng.gauss(0, 0.15)) for step in range(1, 33)]


def trace(name):
    state = simulate(learn, **SCENARIOS[name])
    lines = [
        f"{run.plan.role.value} {run.plan.candidate} {run.plan.seed}: {run.outcome} after {run.curve.count}"
        for run in state.runs.values()
    ]
    comparison = compare(history_of(state))
    return [*lines, f"{comparison.verdict}: {json.dumps(comparison.best.params)} {comparison.best.score:.6f}"]


@pytest.mark.parametrize("name", SCENARIOS)
def test_planner_decides_as_recorded(name):
    assert trace(name) == json.loads(TRACE.read_text())[name]


if __name__ == "__main__":
    TRACE.write_text(json.dumps({name: trace(name) for name in SCENARIOS}, indent=0) + "\n")
