"""What it costs to follow a run."""

from __future__ import annotations

import json
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.paths import RunFolder
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.resolution import resolve
from overhead.harness import PROGRAM, RUN, Row, Scratch, cpu_seconds, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.support.trainer_kit import scalar_record

_TAGS = ["reward", *(f"Loss/other_{number}" for number in range(49))]
_WINDOW = 20


def _records(count: int, first: int = 0) -> bytes:
    return b"".join(scalar_record(_TAGS[at % 50], at // 50, at) for at in range(first, first + count))


def _reader(path: Path) -> CurveReader:
    reader = CurveReader(
        RunSpec(Arguments.parse([]), RunFolder(path.parent), path.parent, resolve([]), metric="reward")
    )
    reader.follow([path])
    reader.read()
    return reader


def read(root: Path) -> Iterator[Row]:
    files = {count: Scratch(root / str(count)).folder / "events.out.tfevents.1" for count in (10**3, 10**5, 10**6)}
    for count, path in files.items():
        path.write_bytes(_records(count))
    trackers = {10**3: _reader(files[10**3])}
    ours = timed(lambda: trackers.update({10**6: _reader(files[10**6])}), time.process_time)
    theirs = timed(EventAccumulator(str(files[10**6]), {"scalars": 0}).Reload, time.process_time)
    assert trackers[10**6].curve.count == 10**6 // 50
    yield Row(
        "EventAccumulator / our cold read of 10^6 scalars",
        theirs / ours,
        ">= 10",
        f"{ours:.1f} s, theirs {theirs:.1f} s",
    )

    peaks = []
    for count in (10**5, 10**6):
        tracemalloc.start()
        _reader(files[count])
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    yield Row(
        "its peak memory / that for 10^5",
        peaks[1] / peaks[0],
        "<= 2",
        f"{peaks[1]:.1f} MiB, {peaks[0]:.1f} MiB; the objective's curve is kept",
    )

    polls: dict[int, list[float]] = {count: [] for count in trackers}
    for round_ in range(200):
        for count, reader in trackers.items():
            with files[count].open("ab") as file:
                file.write(_records(100, count + 100 * round_))
            polls[count].append(timed(reader.read))
    small, large = (median(polls[count]) * 1000 for count in (10**3, 10**6))
    yield Row(
        "a poll of 100 records after 10^6 / after 10^3", large / small, "<= 1.2", f"{large:.2f} ms, {small:.2f} ms"
    )


def _load(process: psutil.Process) -> float:
    """Of the process and all that Ray started for it. Trainers are not among those."""
    time.sleep(5)
    family = [process, *process.children(recursive=True)]
    before = cpu_seconds(family)
    time.sleep(_WINDOW)
    return (cpu_seconds(family) - before) / _WINDOW


def watch(root: Path) -> Iterator[Row]:
    scratch = Scratch(root)
    scratch.write_sweep(
        300,
        {"tags": 50, "x": {"uniform": [0, 1]}},
        num_samples=1,
        run_defaults=False,
        runner_args={"--max_iterations": 3000},
    )
    with scratch.background(RUN) as driver:
        scratch.wait_for_starts(1, driver)
        ours = _load(driver)
    with scratch.background([*PROGRAM, "idle_ray"], stdout=subprocess.PIPE) as idle_ray:
        while b"ready" not in idle_ray.stdout.readline():
            pass
        idle = _load(idle_ray)
    yield Row(
        "cores to watch 50 tags at 10 Hz, above an idle Ray", ours - idle, "<= 0.03", f"{ours:.1%}, idle {idle:.1%}"
    )


def latency(root: Path) -> Iterator[Row]:
    scratch, since = Scratch(root), time.time()
    scratch.write_sweep(
        15, {"tags": 50, "since": since, "x": {"uniform": [0, 1]}}, num_samples=2, runner_args={"--max_iterations": 150}
    )
    ages = json.loads(scratch.run([*PROGRAM, "latency", str(since)]))
    yield Row(
        "seconds from a scalar on disk to its decision, at worst", max(ages), "<= 0.5", f"median {median(ages):.2f} s"
    )
    yield Row("share of the objective's points judged", len(ages) / 300, ">= 1", f"{len(ages)} of 300")
