"""Run search policies on a real PPO that trains in a quarter of a second. docs/benchmarks.md gives the method.

    python scripts/bench_live.py [--json]
    python scripts/bench_live.py --policies auto no_early_stopping --budgets 15

It needs gcc. LIVE_TASKS names another tasks.h.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # before NumPy loads: the processes use the cores

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from live import learner
from live.choices import Choice, Job, judged
from live.ours import run_auto
from live.peers import PEERS, run_peer
from live.spaces import Sections, space_of_init
from live.summary import Record, line_of, summarise

from isaac_tune.search.samplers.gp_sampler import GpSettings

OURS: dict[str, dict[str, Any]] = {
    "auto": {},
    "no_surrogate": {"gp": GpSettings(uses_surrogate=False)},
    "whole_design": {"gp": GpSettings(design_width=1)},
    "with_race": {"least_budget_to_race": 0},
    "no_early_stopping": {"early_stopping": False},
    "late_first_cut": {"min_peers": 4, "trusted_runs": 0},
}
POLICIES = ("defaults", *OURS, *PEERS)


def run_policies(job: Job, policies: list[str], space: Sections, budgets: list[float], true_seeds: int) -> list[Record]:
    records = []
    for policy in policies:
        for budget, choice in zip(budgets, _choices(job, policy, space, budgets), strict=True):
            records.append({"policy": policy, "budget": budget, **vars(job), **judged(job.task, choice, true_seeds)})
    return records


def _choices(job: Job, policy: str, space: Sections, budgets: list[float]) -> list[Choice]:
    if policy in OURS:
        return [run_auto(job, space, budget, **OURS[policy]) for budget in budgets]
    if policy in PEERS:
        return run_peer(job, policy, space, budgets)
    return [Choice({}, 0.0, None, 0) for _ in budgets]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--policies", nargs="+", default=["defaults", "auto", *PEERS], help=", ".join(POLICIES))
    parser.add_argument("--budgets", nargs="+", default=["8", "15"], help="a full run costs 1, and a launch 0.05")
    parser.add_argument("--repetitions", type=int, default=4, help="for each task (default: 4)")
    parser.add_argument("--first_repetition", type=int, default=0, help="to get sweeps that were not seen yet")
    parser.add_argument("--slots", type=int, default=2, help="for auto (default: 2)")
    parser.add_argument("--tasks", nargs="+", default=learner.TASKS, help="default: all")
    parser.add_argument("--true_seeds", type=int, default=6, help="that judge a choice (default: 6)")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    for flag, known in (("policies", POLICIES), ("tasks", learner.TASKS)):
        setattr(options, flag, _items(getattr(options, flag)))
        if unknown := set(getattr(options, flag)) - set(known):
            parser.error(f"--{flag} knows {', '.join(known)}; not {unknown.pop()!r}.")
    try:
        options.budgets = sorted(map(json.loads, _items(options.budgets)))
    except (TypeError, ValueError):
        parser.error("--budgets takes numbers, such as 8 15.")
    return options


def _items(words: list[str]) -> list[str]:
    return ",".join(words).split(",")


def main() -> None:
    options = _options()
    with tempfile.TemporaryDirectory() as folder:
        space = space_of_init(Path(folder))
    repetitions = range(options.first_repetition, options.first_repetition + options.repetitions)
    jobs = [Job(task, repetition, options.slots) for task in options.tasks for repetition in repetitions]
    run = partial(
        run_policies, policies=options.policies, space=space, budgets=options.budgets, true_seeds=options.true_seeds
    )
    choices = []
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for done, records in enumerate(pool.map(run, jobs), start=1):
            choices += records
            print(f"{done} of {len(jobs)}", end="\r", file=sys.stderr)
    rows = summarise(choices)
    print(json.dumps({"summary": rows, "choices": choices}) if options.json else "\n".join(map(line_of, rows)))


if __name__ == "__main__":
    main()
