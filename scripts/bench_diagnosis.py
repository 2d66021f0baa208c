"""Break real Isaac Lab runs on purpose, and count what `diagnose` names. docs/benchmarks.md gives the method.

    source /tmp/isaaclab/activate.sh
    .venv/bin/python scripts/bench_diagnosis.py DIR [--seeds 1 2] [--record FILE]

It trains the runs that DIR lacks, which takes about 45 CPU minutes for each seed.
"""

from __future__ import annotations

import argparse
import gzip
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from diagnosis.cases import CASES, Case

from isaac_tune.by_hand.finding import RunFinder
from isaac_tune.by_hand.hand_run import HandRun
from isaac_tune.diagnosis.diagnose import diagnose
from isaac_tune.model import Finding
from isaac_tune.sources.whole_file import Series

SHARES_DONE = (0.15, 0.25, 0.4, 0.6, 0.8)
_KEPT_OF_THE_ENVIRONMENT = ("rewards", "terminations", "curriculum", "episode_length_s", "decimation")


def run_of(case: Case, folder: Path, seed: int) -> HandRun:
    if not folder.exists():
        case.train(folder, seed)
    (run,) = RunFinder().runs_in([folder])
    return run


def while_training(run: HandRun, share_done: float) -> list[Finding]:
    """What a sweep would have said when the run was that far."""
    signals, curves = run.own_signals(), {}
    for tag, series in signals.curves.items():
        kept = series.steps <= share_done * run.last_step
        curves[tag] = Series(series.steps[kept], series.values[kept], series.times[kept])
    return diagnose(replace(signals, curves=curves, share_done=share_done))


def faults(findings: list[Finding]) -> list[str]:
    return [finding.cause for finding in findings if finding.severity == "fault"]


def recorded(case: Case, run: HandRun) -> dict[str, Any]:
    """For the tests: what the run logged, and the part of its dump that is about learning."""
    env = run.config.dump["env"]
    kept = {key: env[key] for key in _KEPT_OF_THE_ENVIRONMENT if key in env}
    kept |= {"sim": {"dt": env["sim"]["dt"]}, "scene": {"num_envs": env["scene"]["num_envs"]}}
    agent = json.loads(json.dumps(run.config.dump["agent"]).replace(str(run.folder.parent), "logs"))
    tags = {}
    for tag, series in run.curves.items():
        is_derived = tag.startswith("term/") or tag in ("task_reward", "survival")
        if not is_derived and not tag.startswith(("Perf", "perf", "Stats")) and not tag.endswith(("/time", "/step")):
            tags[tag] = [series.steps.round().tolist(), [float(f"{value:.4g}") for value in series.values]]
    return {"cause": case.cause, "library": case.library, "env": kept, "agent": agent, "tags": tags}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dir", type=Path, help="where the runs are kept")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="the cases whose name holds one of these"
    )
    parser.add_argument("--record", type=Path, help="write the curves to this .json.gz file")
    options = parser.parse_args()
    named, named_first, alarms, early_alarms, records = [], [], [], [], {}
    for seed in options.seeds:
        for case in [case for case in CASES if any(text in case.name for text in options.only)]:
            run = run_of(case, options.dir.resolve() / str(seed) / case.name, seed)
            findings = diagnose(run.own_signals())
            causes = [finding.cause for finding in findings]
            early = {share: faults(while_training(run, share)) for share in SHARES_DONE}
            if case.cause:
                named.append(case.cause in causes)
                named_first.append(causes[:1] == [case.cause])
            else:
                alarms.append(bool(faults(findings)))
                early_alarms.append(any(early.values()))
            first_fault = next((f"{found[0]} from {share:.0%} on" for share, found in early.items() if found), "")
            print(f"{seed} {case.name:<42} {', '.join(causes):<50} {first_fault}", flush=True)
            records[case.name] = recorded(case, run)
    print(f"The cause was named for {sum(named)} of {len(named)} broken runs, and named first for {sum(named_first)}.")
    print(f"Of {len(alarms)} healthy runs, {sum(alarms)} got a fault at their end, and {sum(early_alarms)} on the way.")
    if options.record:
        options.record.write_bytes(gzip.compress(json.dumps(records).encode(), mtime=0))


if __name__ == "__main__":
    main()
