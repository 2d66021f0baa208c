"""How the driver and the commands fare as a sweep grows."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from overhead.harness import CLI, RUN, Row, Scratch, cpu_seconds

_SPACE = {name: {"uniform": [0, 1]} for name in "xyz"}


def finished_sweep(folder: Path, runs: int) -> Scratch:
    """One real run with a curve of 100 points, copied with other values."""
    scratch = Scratch(folder)
    scratch.write_sweep(0, _SPACE, num_samples=1, run_defaults=False, runner_args={"--max_iterations": 100})
    scratch.run(RUN)
    journal = folder / "out" / "journal.jsonl"
    records = {record["type"]: record for record in map(json.loads, journal.read_text().splitlines())}
    lines = [records["open"]]
    for number in range(1, runs + 1):
        run, share = {"run": f"{number:04d}"}, number * 0.618034 % 1
        lines += [
            records["launch"] | run | {"params": dict.fromkeys(_SPACE, share)},
            records["end"] | run | {"score": share},
        ]
        (folder / "out" / "runs" / run["run"]).mkdir(exist_ok=True)
    journal.write_text("".join(json.dumps(line) + "\n" for line in [*lines, records["close"]]))
    return scratch


def commands(root: Path) -> Iterator[Row]:
    small, large = (finished_sweep(root / str(runs), runs) for runs in (100, 1000))
    floor = small.seconds_of([sys.executable, "-c", "import ray.tune"])
    for name, command in (("run --help", [*CLI, "run", "--help"]), ("status of 100 runs", [*CLI, "status", "out"])):
        seconds = small.seconds_of(command)
        yield Row(f"{name} / import ray.tune", seconds / floor, "<= 0.33", f"{seconds:.2f} s, {floor:.2f} s")
    for name, command in (("status", [*CLI, "status", "out", "--json"]), ("resume", RUN)):
        more, fewer = large.seconds_of(command, times=3), small.seconds_of(command, times=3)
        yield Row(f"{name} at 1,000 runs / at 100", more / fewer, "<= 11", f"{more:.2f} s, {fewer:.2f} s")


def driver(root: Path) -> Iterator[Row]:
    scratch, figures = Scratch(root), []
    scratch.write_sweep(0, _SPACE, num_samples=1100, max_concurrent=2, runner_args={"--max_iterations": 100})
    with scratch.background(RUN) as process:
        for run in (200, 1000):
            scratch.wait_for_starts(run - 40, process)
            before, first = cpu_seconds([process]), len(scratch.times("start"))
            scratch.wait_for_starts(run + 40, process)
            figures.append(
                (
                    (cpu_seconds([process]) - before) / (len(scratch.times("start")) - first) * 1000,
                    process.memory_info().rss / 2**20,
                )
            )
    (early_ms, early_mib), (late_ms, late_mib) = figures
    yield Row(
        "driver's CPU for a run, at run 1,000 / at 200",
        late_ms / early_ms,
        "<= 2",
        f"{late_ms:.0f} ms, {early_ms:.0f} ms",
    )
    yield Row(
        "driver's memory, at run 1,000 / at 200",
        late_mib / early_mib,
        "<= 1.5",
        f"{late_mib:.0f} MiB, {early_mib:.0f} MiB",
    )
