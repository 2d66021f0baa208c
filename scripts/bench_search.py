"""Replay search policies on tables of real learning curves. docs/benchmarks.md gives the method.

    python scripts/bench_search.py --data DIR [--json]
    python scripts/bench_search.py --data DIR --ablate --tasks even
    python scripts/bench_search.py --stopping FILE.npz

A table is an .npz with `hp_names`, `configs` (N x D), `steps` (T) and `returns` (N x S x T).
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # before NumPy loads: the processes use the cores

import argparse
import json
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from replay.ours import replay_auto
from replay.peers import PEERS, replay_peer
from replay.stopping import replay_stopping
from replay.tables import Outcome, Repetition, Table

from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.samplers.gp_sampler import GpSettings

BUDGETS = (25, 42, 126)
DEFAULT_REPLAYS = 140
ABLATIONS: dict[str, dict[str, Any]] = {
    "auto": {},
    "no early stopping": {"early_stopping": False},
    "no rungs before 30%": {"rungs": AutoSettings.rungs[2:]},
    "no check that early ranks predict": {"min_rank_correlation": -1},
    "no surrogate": {"gp": GpSettings(uses_surrogate=False)},
    "no race": {"race_fraction": 0},
    "last value as score": {"score": "last"},
    "no smoothing": {},
}
STAND_INS: dict[str, dict[str, Any]] = {
    "no smoothing": dict.fromkeys(
        ("search.auto.rungs.smoothed_score", "store.state.smoothed_score"), lambda score, _values: score
    ),
}

load_table = cache(Table)
Outcomes = dict[tuple[str, int], Outcome]


def compare(job: tuple[Path, int], budgets: tuple[int, ...]) -> Outcomes:
    repetition = Repetition(load_table(job[0]), job[1])
    outcomes = {("auto", budget): replay_auto(repetition, budget) for budget in budgets}
    outcomes |= {("auto_from_defaults", b): replay_auto(repetition, b, from_defaults=True) for b in budgets if b < 100}
    for peer in PEERS:
        outcomes |= {
            (peer, b): outcome for b, outcome in zip(budgets, replay_peer(repetition, peer, budgets), strict=True)
        }
    return outcomes


def ablate(job: tuple[Path, int], budgets: tuple[int, ...], names: list[str]) -> Outcomes:
    repetition = Repetition(load_table(job[0]), job[1])
    outcomes = {}
    for name in names:
        with ExitStack() as patches:
            for target, stand_in in STAND_INS.get(name, {}).items():
                patches.enter_context(mock.patch(f"isaac_tune.{target}", stand_in))
            outcomes |= {(name, budget): replay_auto(repetition, budget, **ABLATIONS[name]) for budget in budgets}
    return outcomes


def summarise(results: list[Outcomes], tasks: list[str]) -> dict[str, Any]:
    """The standard error is over repetitions, for these tasks."""
    report: dict[str, Any] = {
        part: defaultdict(dict) for part in ("regret", "standard_error", "bias", "cost", "by_task")
    }
    for policy, budget in results[0]:
        regret, bias, cost = np.reshape(
            [list(vars(result[policy, budget]).values()) for result in results], (len(tasks), -1, 3)
        ).transpose(2, 0, 1)
        error = np.sqrt(regret.var(axis=1, ddof=1).mean() / regret.size) if regret.shape[1] > 1 else None
        figures = (regret.mean(), error, bias.mean(), cost.mean(), dict(zip(tasks, regret.mean(axis=1), strict=True)))
        for part, figure in zip(report.values(), figures, strict=True):
            part[policy][str(budget)] = figure
    return report | {"repetitions": len(results) // len(tasks)}


def print_table(report: dict[str, Any]) -> None:
    print(
        f"Mean regret +/- its standard error (bias of the reported score), {report['repetitions']} repetitions a task"
    )
    for policy, regrets in report["regret"].items():
        errors, biases = report["standard_error"][policy], report["bias"][policy]
        cells = (
            f"{budget}: {regret:.3f} +/- {errors[budget] or 0:.3f} ({biases[budget]:+.3f})"
            for budget, regret in regrets.items()
        )
        print(f"{policy:<35}", "   ".join(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, metavar="DIR", help="a folder of tables")
    source.add_argument("--stopping", type=Path, metavar="FILE", help="measure early stopping alone, on one table")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--repetitions", type=int, help=f"for each task (default: about {DEFAULT_REPLAYS} in all)")
    parser.add_argument("--budgets", type=int, nargs="+", default=BUDGETS)
    parser.add_argument("--tasks", choices=("all", "even", "odd"), default="all", help="by their place in name order")
    parser.add_argument(
        "--ablate",
        nargs="*",
        metavar="NAME",
        help=f"auto with one part changed, of {list(ABLATIONS)}".replace("%", "%%"),
    )
    options = parser.parse_args()
    if unknown := set(options.ablate or ()) - set(ABLATIONS):
        parser.error(f"--ablate knows {', '.join(map(repr, ABLATIONS))}; not {unknown.pop()!r}.")
    if options.stopping:
        print(json.dumps(replay_stopping(Table(options.stopping), options.repetitions or 100)))
        return
    paths = sorted(options.data.glob("*.npz"))[
        {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}[options.tasks]
    ]
    if not paths:
        parser.error(f"{options.data} holds no .npz table.")
    repetitions = options.repetitions or min(20, max(1, DEFAULT_REPLAYS // len(paths)))
    jobs = [(path, number) for path in paths for number in range(repetitions)]
    replay = compare if options.ablate is None else partial(ablate, names=options.ablate or list(ABLATIONS))
    results = []
    with ProcessPoolExecutor() as pool:
        for result in pool.map(partial(replay, budgets=tuple(options.budgets)), jobs):
            results.append(result)
            print(f"{len(results)} of {len(jobs)}", end="\r", file=sys.stderr)
    report = summarise(results, [path.stem for path in paths])
    if options.json:
        print(json.dumps(report))
    else:
        print_table(report)


if __name__ == "__main__":
    main()
