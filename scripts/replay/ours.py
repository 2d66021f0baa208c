"""isaac_tune's own planner, on a simulated clock."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from simulated_driver import SimulatedDriver, Training

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.model import Params, Role, RunPlan, canonical
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.planner import Planner
from isaac_tune.search.proposals import FRESH_OFFSET, Proposal, Proposer
from isaac_tune.store.state import SweepState
from replay import tables
from replay.tables import LAUNCH_COST, WORKERS, Repetition, Table

# What Stable-Baselines3 and CleanRL use for PPO and SAC, where a table has such a parameter.
USUAL_DEFAULTS = {
    "learning_rate": 3e-4,
    "clip_eps": 0.2,
    "vf_clip_eps": 0.2,
    "ent_coef": 0.01,
    "gae_lambda": 0.95,
    "max_grad_norm": 0.5,
    "vf_coef": 0.5,
    "normalize_advantage": 1.0,
    "tau": 0.005,
    "reward_scale": 1.0,
    "buffer_size": 1e6,
    "buffer_prio_sampling": 0.0,
    "use_target_network": 1.0,
}


def play(
    sweep: Sweep, planner: Planner, steps: Any, curve_of: Callable[[RunPlan], Any], slots: int = WORKERS
) -> SweepState:
    """A full run takes 1 unit of time, after its launch."""
    steps = [float(step) for step in steps]
    seconds = [LAUNCH_COST + step for step in steps]

    def train(plan: RunPlan) -> Training:
        return Training(list(zip(steps, map(float, curve_of(plan)), strict=True)), seconds, length=1.0)

    return SimulatedDriver(lambda: planner, train).run(sweep, 0, slots)


class _NearestRow(Proposer):
    """A proposal becomes the nearest row that is not in `rows` yet, which maps configurations to their rows."""

    def __init__(self, table: Table, rows: dict[str, int]) -> None:
        self._table, self._rows, self._tried = table, rows, set(rows.values())

    def propose(self, number: int, prepare: Callable[[], Proposal]) -> Params | None:
        wanted = prepare()() if len(self._tried) < len(self._table.configs) else None
        while wanted and (row := self._table.nearest(wanted, self._tried)) is not None:
            self._tried.add(row)
            if canonical(params := self._table.params(row)) not in self._rows:  # a table may hold one twice
                self._rows[canonical(params)] = row
                return params
        return None


def replay_auto(repetition: Repetition, budget: float, from_defaults: bool = False, **changes: Any) -> tables.Outcome:
    """`changes` are settings of the sweep or constants of the policy, for an ablation."""
    table, rows = repetition.table, {}
    start = {name: value for name, value in USUAL_DEFAULTS.items() if name in table.space and from_defaults}
    settings = {name: changes.pop(name) for name in list(changes) if name in Sweep.model_fields}
    sweep = Sweep(
        command="train",
        runner_args={"--seed": 0},
        seed_arg="--seed",
        hydra_args=table.space,
        compute_budget=budget,
        run_defaults=False,
        starting_points=[start] if start else [],
        **{"confirm_runs": len(repetition.confirm_seeds)} | settings,
    )
    for point in resolved(sweep).starting_points:
        rows[canonical(point)] = table.nearest(point, set())

    def curve_of(plan: RunPlan) -> Any:
        assert plan.seed is not None
        is_fresh = plan.role is Role.CONFIRM
        seed = repetition.confirm_seeds[plan.seed - FRESH_OFFSET] if is_fresh else repetition.search_seeds[plan.seed]
        return table.returns[rows[plan.candidate], seed]

    auto_settings = AutoSettings(**{"max_seeds": min(AutoSettings.max_seeds, len(repetition.search_seeds))} | changes)
    state = play(
        sweep,
        Planner(resolved(sweep), repetition.number, auto_settings, _NearestRow(table, rows)),
        table.steps,
        curve_of,
    )
    cost = math.fsum(run.seconds for run in state.runs.values())
    if (comparison := compare(history_of(state), auto_settings.lcb_z)) is None:
        return repetition.judge(None, 0.0, cost)
    return repetition.judge(rows[canonical(comparison.best.params)], comparison.best.score, cost)
