"""Starting sweeps and peers in a scratch folder, and reading what their trainers noted."""

from __future__ import annotations

import contextlib
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil

TRAINER = [sys.executable, str(Path(__file__).with_name("trainer.py"))]
PROGRAM = [sys.executable, str(Path(__file__).with_name("programs.py"))]
CLI = [sys.executable, "-m", "isaac_tune"]
RUN = [*CLI, "run", "--cfg_file", "sweep.yaml", "--output_dir", "out"]


@dataclass(frozen=True)
class Row:
    work: str
    figure: float
    goal: str
    """Such as "<= 1.1"; empty for a figure that is only shown."""
    detail: str

    @property
    def is_met(self) -> bool:
        relation, _, bound = self.goal.partition(" ")
        return not self.goal or (self.figure <= float(bound) if relation == "<=" else self.figure >= float(bound))


class Scratch:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.folder, self.ledger = folder, folder / "ledger"

    def write_sweep(self, seconds: float, hydra_args: dict[str, Any], **settings: Any) -> None:
        hydra_args = hydra_args | {"seconds": seconds, "ledger": str(self.ledger)}
        sweep = {
            "command": TRAINER,
            "hydra_args": hydra_args,
            "metric": "reward",
            "seed": 0,
            "runner_args": {"--max_iterations": 10},
        }
        (self.folder / "sweep.yaml").write_text(json.dumps(sweep | settings))

    def run(self, command: list[str], **options: Any) -> str:
        """The last line of JSON that it prints, if any. Ray's own warnings come in between."""
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **options)
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return next(
            (line for line in reversed(done.stdout.splitlines()) if re.match(r'\[[\d\]]|\{"|\d+\.\d+$', line)), ""
        )

    def seconds_of(self, command: list[str], times: int = 5) -> float:
        return median(timed(lambda: self.run(command)) for _ in range(times))

    @contextlib.contextmanager
    def background(self, command: list[str], **options: Any) -> Iterator[psutil.Popen]:
        process = psutil.Popen(
            command, cwd=self.folder, **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
        )
        try:
            yield process
        finally:
            with contextlib.suppress(psutil.Error):
                process.terminate()
            process.wait()

    def times(self, event: str) -> list[float]:
        lines = self.ledger.read_text().split("\n")[:-1] if self.ledger.exists() else []
        return sorted(float(line.split()[1]) for line in lines if line.startswith(event))

    def wait_for_starts(self, count: int, driver: psutil.Popen) -> None:
        while len(self.times("start")) < count:
            if driver.poll() is not None:
                sys.exit(f"the sweep in {self.folder} ended early")
            time.sleep(0.1)

    def span(self) -> float:
        return self.times("exit")[-1] - self.times("start")[0]

    def busy_share(self, slots: int, begin: float, end: float) -> float:
        inside = sum(min(max(when, begin), end) for when in self.times("exit")) - sum(
            min(max(when, begin), end) for when in self.times("start")
        )
        return inside / (slots * (end - begin))


def timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    work()
    return clock() - began


def cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total
