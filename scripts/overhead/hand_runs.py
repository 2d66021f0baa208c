"""What it costs to compare runs that were started by hand."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from overhead.harness import CLI, Row, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/support"))  # its trainers import their neighbours

from tests.support.hand_runs import write_run
from tests.support.trainer_kit import scalar_record

_RUNS, _TAGS, _TERMS = 200, 50, 20
_RUNS_FOR_TENSORBOARD = 2
"""It would take an hour for all. Its time is the same for each, so it is scaled up."""


def _write_runs(root: Path, iterations: int) -> Path:
    """Each has its own weights. They share one event file, which both readers find cached, and so need no 6 GB."""
    terms = {f"penalty_{number}": -0.1 for number in range(_TERMS - 5)}
    (events,) = write_run(root / "0", terms, steps=[], length=iterations).glob("events*")
    tags = [f"Episode_Reward/{name}" for name in ("progress", "alive", "energy", "action_rate", "success_rate", *terms)]
    tags += ["Train/mean_reward", "Train/mean_episode_length"]
    tags += [f"Metrics/other_{number}" for number in range(_TAGS - len(tags))]
    with events.open("wb") as file:
        for step in range(iterations):
            file.writelines(scalar_record(tag, step, 1 + step % 7, 1e9 + step) for tag in tags)
    for number in range(1, _RUNS):
        (own,) = write_run(root / str(number), terms | {"energy": -number}, steps=[], length=iterations).glob("events*")
        own.unlink()
        own.hardlink_to(events)
    return events


def _compare(root: Path) -> tuple[float, float]:
    """The whole command's CPU seconds, and its peak memory in MiB."""
    with subprocess.Popen([*CLI, "compare", str(root), "--format", "csv"], stdout=subprocess.PIPE) as process:
        assert process.stdout.read().count(b"\n") == _RUNS + 1
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def old_runs(root: Path) -> Iterator[Row]:
    _write_runs(root / "short", 1000)
    events = _write_runs(root / "long", 10_000)
    _, short_peak = _compare(root / "short")
    ours, peak = _compare(root / "long")
    readers = [EventAccumulator(str(events), {"scalars": 0}) for _ in range(_RUNS_FOR_TENSORBOARD)]
    theirs = _RUNS / len(readers) * sum(timed(reader.Reload, time.process_time) for reader in readers)
    work = "EventAccumulator / `compare`, 200 runs of 10,000 x 50 scalars"
    yield Row(work, theirs / ours, ">= 10", f"{ours:.0f} s, theirs {theirs:.0f} s")
    yield Row(
        "its peak memory / that for runs of 1,000", peak / short_peak, "<= 1.5", f"{peak:.0f}, {short_peak:.0f} MiB"
    )
