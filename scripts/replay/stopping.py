"""Early stopping alone: every configuration of a table once, in random order, on one seed."""

from __future__ import annotations

from typing import Any

import numpy as np

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.planner import Planner
from replay.ours import play
from replay.tables import Table


def replay_stopping(table: Table, repetitions: int) -> dict[str, Any]:
    """The share of training saved, and the winner's last value on the other seeds, with stopping and without."""
    figures = np.array([[_replay(table, number, stops) for stops in (True, False)] for number in range(repetitions)])
    (trained, reward), (_, reward_without) = figures.mean(axis=0)
    return {"saved": 1 - trained, "winner_with_stopping": reward, "winner_without": reward_without}


def _replay(table: Table, number: int, stops: bool, auto_settings: AutoSettings | None = None) -> tuple[float, float]:
    rows, seeds, _ = table.returns.shape
    order, seed = np.random.default_rng(number).permutation(rows).tolist(), number % seeds
    sweep = Sweep(
        command="train",
        hydra_args={"row": {"int": [0, rows - 1]}},
        starting_points=[{"row": row} for row in order],
        num_samples=rows,
        run_defaults=False,
        early_stopping=stops,
    )
    state = play(
        sweep,
        Planner(resolved(sweep), number, auto_settings),
        table.steps,
        lambda plan: table.returns[plan.params["row"], seed],
    )
    comparison = compare(history_of(state))
    assert comparison
    reward = np.delete(table.returns[comparison.best.params["row"], :, -1], seed).mean()
    return float(np.mean([run.curve.steps[-1] for run in state.runs.values()])), float(reward)
