"""Search reward weights on a real PPO that trains in a tenth of a second. docs/benchmarks.md gives the method.

    python scripts/bench_rewards.py [--json]
    python scripts/bench_rewards.py --policies auto no_term_prior --budgets 8

It needs gcc. REWARD_TASKS names another header of tasks, whose goals are in the .json file beside it.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # before NumPy loads: the processes use the cores

import argparse
import json
import math
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean, variance
from typing import Any

from rewards import learner
from rewards.ours import run_ours
from rewards.peers import PEERS, run_peer
from rewards.picks import Job, judged

Record = dict[str, Any]

OURS: dict[str, dict[str, Any]] = {
    "auto": {},
    "no_term_prior": {"has_term_prior": False},
    "no_metric_prior": {"has_metric_prior": False},
    "fixed_strengths": {"learns_strengths": False},
    "no_early_sizes": {"uses_early_sizes": False},
    "no_helpers": {"helper_chance": 0},
    "no_new_point": {"picks_new_point": False},
    "no_early_stopping": {"early_stopping": False},
    "history": {"history": "alike"},
    "other_history": {"history": "other"},
    "misleading_history": {"history": "misleading"},
}
BUDGETS = {"tpe": [8, 15, 30, 60], "gp": [8, 15, 30], "random": [8, 15, 30, 60], "rule": [1]}


def run_policy(job: Job, policy: str, budgets: list[float] | None) -> list[Record]:
    budgets = budgets or BUDGETS.get(policy, [8, 15])
    if policy in PEERS:
        picks = run_peer(job, policy, budgets)
    else:
        picks = [run_ours(job, budget, **OURS[policy]) for budget in budgets]
    pairs = zip(budgets, picks, strict=True)
    return [{"policy": policy, "budget": budget, **vars(job), **judged(job, pick)} for budget, pick in pairs]


def summarise(records: list[Record]) -> list[Record]:
    groups = defaultdict(list)
    for record in records:
        groups[record["policy"], record["budget"]].append(record)
    rows = []
    for (policy, budget), group in groups.items():
        row = {"policy": policy, "budget": budget, "sweeps": len(group), "most_cost": max(r["cost"] for r in group)}
        claims = {
            claim: [each["met"] for each in group if each["claim"] == claim]
            for claim in ("confirmed", "unconfirmed", "unmet")
        }
        row["claims"] = {claim: [int(sum(met)), len(met)] for claim, met in claims.items()}
        rows.append(row | _mean_over_tasks(group, "regret") | _mean_over_tasks(group, "met"))
    return rows


def _mean_over_tasks(records: list[Record], figure: str) -> Record:
    """The standard error is over repetitions, for these tasks."""
    by_task = defaultdict(list)
    for record in records:
        by_task[record["task"]].append(record[figure])
    error = math.nan
    if min(map(len, by_task.values())) > 1:
        error = math.sqrt(sum(variance(values) / len(values) for values in by_task.values())) / len(by_task)
    means = {task: fmean(values) for task, values in by_task.items()}
    return {figure: fmean(means.values()), f"{figure}_error": error, f"{figure}_by_task": means}


def line_of(row: Record) -> str:
    tasks = " ".join(f"{regret:.2f}" for regret in row["regret_by_task"].values())
    claims = ", ".join(f"{met}/{count} {claim}" for claim, (met, count) in row["claims"].items() if count)
    return (
        f"{row['policy']:<18} {row['budget']:>3g}  regret {row['regret']:.3f} +/- {row['regret_error']:.3f} ({tasks})"
        f"  bounds met {row['met']:.0%} +/- {row['met_error']:.0%} ({claims})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--policies", nargs="+", choices=[*OURS, *PEERS], default=["auto", *PEERS])
    parser.add_argument("--budgets", nargs="+", type=float, help="in full runs (default: 8 and 15; more for the peers)")
    parser.add_argument("--repetitions", type=int, default=4, help="for each task (default: 4)")
    parser.add_argument("--first_repetition", type=int, default=0, help="to get sweeps that were not seen yet")
    parser.add_argument("--slots", type=int, default=2, help="for our planner (default: 2)")
    parser.add_argument("--tasks", nargs="+", choices=learner.TASKS, default=learner.TASKS, help="default: all")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    repetitions = range(options.first_repetition, options.first_repetition + options.repetitions)
    jobs = [Job(task, repetition, options.slots) for repetition in repetitions for task in options.tasks]
    rows = []
    with ProcessPoolExecutor() as pool:
        for policy in options.policies:
            records = pool.map(partial(run_policy, policy=policy, budgets=options.budgets), jobs)
            new_rows = summarise([record for of_job in records for record in of_job])
            rows += new_rows
            if not options.json:
                print(*map(line_of, new_rows), sep="\n", flush=True)
    if options.json:
        print(json.dumps(rows))


if __name__ == "__main__":
    main()
