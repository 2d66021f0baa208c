"""What an update of `isaac-tune watch` costs as the sweep grows."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

from isaac_tune.report.watch import Feed
from isaac_tune.store.driver_lock import DriverLock
from isaac_tune.store.files import write_json
from isaac_tune.store.paths import SweepFolder
from overhead.harness import Row, timed
from overhead.scale import finished_sweep

_IN_FLIGHT = 4
_UPDATES = 20
_SECONDS_BETWEEN_UPDATES = 2.0  # as the page asks


def _milliseconds(root: Path, runs: int) -> tuple[float, float]:
    """The CPU time of an update while runs only train, and the mean one if a run ends before each."""
    folder = SweepFolder.at(finished_sweep(root, runs + _UPDATES).folder / "out")
    opening, *lines, _ = folder.journal.read_text().splitlines(keepends=True)
    launches, ends = lines[::2], lines[1::2]
    folder.journal.write_text("".join([opening, *launches[:runs], *ends[: runs - _IN_FLIGHT]]))

    def update(number: int, ended: int) -> float:
        nonlocal version
        curve = {"steps": list(range(50 + number)), "values": [1.0] * (50 + number), "count": 50 + number}
        progress = {"started": 0.0, "last_step": number, "length": 99, "metric": "reward", "curve": curve}
        write_json(folder.live, {f"{ended + run + 1:04d}": progress for run in range(_IN_FLIGHT)})
        answers = []
        seconds = timed(lambda: answers.append(json.dumps(feed.update(version))), time.process_time)
        version = json.loads(answers[0])["version"]
        return 1000 * seconds

    with DriverLock(folder):
        feed = Feed(folder)
        version = feed.update("")["version"]
        training = [update(number, runs - _IN_FLIGHT) for number in range(_UPDATES)]
        ending = []
        for number in range(_UPDATES):
            with folder.journal.open("a") as journal:
                journal.write(ends[runs - _IN_FLIGHT + number] + launches[runs + number])
            ending.append(update(number, runs - _IN_FLIGHT + number + 1))
            time.sleep(_SECONDS_BETWEEN_UPDATES)
    return median(training), fmean(ending)


def updates(root: Path) -> Iterator[Row]:
    small, large = (_milliseconds(root / str(runs), runs) for runs in (200, 1000))
    for when, fewer, more in zip(("while runs train", "if a run ends before each"), small, large, strict=True):
        work = f"a watch update {when}, at 1,000 runs / at 200"
        yield Row(work, more / fewer, "<= 2", f"{more:.1f} ms, {fewer:.1f} ms")
