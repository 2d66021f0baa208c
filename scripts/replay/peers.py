"""The policies to compare with, on real Optuna. None plans for its budget, so one replay serves every budget."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from replay.tables import LAUNCH_COST, WORKERS, Outcome, Repetition

PEERS = ("baseline", "random", "tpe", "tpe_median", "tpe_asha")


@dataclass
class _Trial:
    trial: optuna.Trial
    row: int
    seeds_left: list[int]
    finals: list[float] = field(default_factory=list)


def _study(name: str, seed: int, steps: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruners = {
        "tpe_median": optuna.pruners.MedianPruner(n_warmup_steps=math.ceil(0.3 * steps)),
        "tpe_asha": optuna.pruners.SuccessiveHalvingPruner(min_resource=max(1, steps // 10), reduction_factor=3),
    }
    sampler = optuna.samplers.RandomSampler(seed) if name == "random" else optuna.samplers.TPESampler(seed=seed)
    return optuna.create_study(
        direction="maximize", sampler=sampler, pruner=pruners.get(name, optuna.pruners.NopPruner())
    )


def _distribution(entry: dict[str, list[float]]) -> BaseDistribution:
    ((kind, values),) = entry.items()
    return CategoricalDistribution(values) if kind == "choice" else FloatDistribution(*values, log=kind == "loguniform")


def replay_peer(repetition: Repetition, name: str, budgets: Sequence[float]) -> list[Outcome]:
    """The baseline runs each configuration on three seeds. Every peer scores a run by its last value."""
    table = repetition.table
    steps, seeds = table.steps, repetition.search_seeds[: 3 if name == "baseline" else 1]
    distributions = {key: _distribution(entry) for key, entry in table.space.items()}
    study, tried, order = _study(name, repetition.number, len(steps)), set(), count()
    events: list[tuple[float, int, _Trial, int, int]] = []
    finished: list[tuple[float, float, int]] = []
    current: _Trial | None = None
    now = paid = 0.0  # only runs that have ended are paid for, which is kind to the peers

    while paid < max(budgets):
        while len(events) < WORKERS:
            if current is None or not current.seeds_left:
                proposal = study.ask(distributions)
                study.tell(proposal, state=TrialState.FAIL)  # the sampler learns from the row that is really run
                if (row := table.nearest(proposal.params, tried)) is None:
                    break
                tried.add(row)
                study.enqueue_trial(table.params(row))
                current = _Trial(study.ask(distributions), row, list(seeds))
            heapq.heappush(events, (now + LAUNCH_COST + steps[0], next(order), current, current.seeds_left.pop(0), 0))
        if not events:
            break
        while True:
            now, _, trial, seed, index = heapq.heappop(events)
            value, is_last = float(table.returns[trial.row, seed, index]), index == len(steps) - 1
            if name in ("tpe_median", "tpe_asha") and not is_last:
                trial.trial.report(value, index + 1)
            if is_last or (name in ("tpe_median", "tpe_asha") and trial.trial.should_prune()):
                break
            heapq.heappush(events, (now + steps[index + 1] - steps[index], next(order), trial, seed, index + 1))
        paid += LAUNCH_COST + steps[index]
        trial.finals.append(value if is_last else math.nan)
        if len(trial.finals) == len(seeds):
            score = math.fsum(trial.finals) / len(seeds) if all(map(math.isfinite, trial.finals)) else None
            study.tell(trial.trial, score, TrialState.PRUNED if score is None else TrialState.COMPLETE)
            finished += [] if score is None else [(score, paid, trial.row)]

    best = [max((entry for entry in finished if entry[1] <= budget + 1e-6), default=None) for budget in budgets]
    return [
        repetition.judge(entry and entry[2], entry[0] if entry else 0.0, min(paid, budget))
        for entry, budget in zip(best, budgets, strict=True)
    ]
