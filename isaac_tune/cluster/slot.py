"""A sweep's worker: one Tune trial whose slots each run the driver's trainers, one after another.

A trial for each run would cost a new actor or a reset every time, and would fix a run's values long before a slot is
free for it. So Tune places and replaces workers, and the driver hands a slot its next run at the last moment.
"""

from __future__ import annotations

import os
import socket
import time
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any

import psutil
import ray
from ray import tune

from isaac_tune.cluster.shipping import fetch_missing
from isaac_tune.model import Cause, Outcome, Progress, RunResult
from isaac_tune.process.tree import raylet_pid
from isaac_tune.project.run_copy import remove_copy
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.phases import RunPhases
from isaac_tune.run.spec import RunSpec
from isaac_tune.sweep.slots import LONGEST_START_DELAY

MESSAGE_KEY = "isaac_tune"
POLL_SECONDS = 0.4  # each report costs Tune some milliseconds; a trainer's exit ends the wait at once
_SECONDS_THAT_TUNE_WAITS = 3.0
ENDED_BY_TUNE = RunEnding(Outcome.INTERRUPTED, "Tune ended its trial", Cause.SWEEP, patience=_SECONDS_THAT_TUNE_WAITS)
_LONGEST_STEP = 1.0  # the driver's calls wait for the step to end
_TURN_SECONDS = 0.02

Report = tuple[str, Progress | None, RunResult | None]


@dataclass(frozen=True)
class Hello:
    actor: Any
    node: str


class SlotTrainable(tune.Trainable):
    """The config's `slots` is how many runs it holds at once: one, unless they share a CPU."""

    def setup(self, config: dict[str, Any]) -> None:
        self._open_slots: int = config["slots"]
        self._runs: dict[str, RunPhases] = {}
        self._news: list[Hello | Report] = [Hello(ray.get_runtime_context().current_actor, socket.gethostname())]
        self._idle_since = time.monotonic()

    def start_run(self, run_id: str, spec: RunSpec, driver_node: str) -> None:
        if not spec.project_dir.is_dir():  # a job's uploaded folder lies elsewhere on each node
            spec = replace(spec, project_dir=starting_dir())
        try:
            fetch_missing([*spec.source.layers, *spec.source.evaluation_layers], driver_node)
            self._runs[run_id] = RunPhases(spec)
        except OSError as error:
            remove_copy(spec.folder)
            reason = f"the node {socket.gethostname()} could not start it: {error}"
            self._end(run_id, None, RunResult(Outcome.INTERRUPTED, reason, Cause.MACHINE, ended=time.time()))
        except Exception as error:  # nobody awaits this call, so the slot would stay busy for good
            remove_copy(spec.folder)
            reason = f"it could not be started: {type(error).__name__}: {error}"
            self._end(run_id, None, RunResult(Outcome.CRASHED, reason, ended=time.time()))

    def end_run(self, run_id: str, ending: RunEnding) -> None:
        if run := self._runs.get(run_id):
            run.end(ending)

    def close_slot(self) -> None:
        self._open_slots -= 1

    def step(self) -> dict[str, Any]:
        if self._runs and not self._news:
            self._watch()
        elif self._open_slots and not self._news:
            time.sleep(min(LONGEST_START_DELAY, (time.monotonic() - self._idle_since) / 4))
        news, self._news = self._news, []
        return {MESSAGE_KEY: news, "done": not self._open_slots}

    def cleanup(self) -> None:
        for run in self._runs.values():
            run.end(ENDED_BY_TUNE)
        while self._runs:
            self._runs.popitem()[1].close(ENDED_BY_TUNE)

    def _watch(self) -> None:
        has_room = len(self._runs) < self._open_slots
        deadline = time.monotonic() + (0 if has_room else _LONGEST_STEP)
        while True:
            self._wait_for_an_exit(LONGEST_START_DELAY if has_room else POLL_SECONDS)
            reports = {run_id: run.poll() for run_id, run in self._runs.items()}
            if time.monotonic() >= deadline or any(map(_is_news, reports.values())):
                break
        for run_id, report in reports.items():
            if isinstance(report, RunResult):
                self._end(run_id, self._runs.pop(run_id).progress(), report)
            else:
                self._news.append((run_id, report, None))

    def _wait_for_an_exit(self, seconds: float) -> None:
        runs, deadline = self._runs.values(), time.monotonic() + seconds
        for run in cycle(runs):
            run.wait(seconds if len(runs) == 1 else _TURN_SECONDS)
            if time.monotonic() >= deadline or any(other.has_exited for other in runs):
                return

    def _end(self, run_id: str, progress: Progress | None, result: RunResult) -> None:
        if result.cause is Cause.MACHINE and _has_lost_its_raylet():
            os._exit(1)  # or the driver would hand this slot further runs until Ray notices
        self._idle_since = time.monotonic()
        self._news.append((run_id, progress, result))


def _is_news(report: Progress | RunResult) -> bool:
    return isinstance(report, RunResult) or bool(report.points)


def starting_dir() -> Path:
    """Where the worker began, before Tune changed to the trial's folder."""
    return Path(os.environ.get("TUNE_ORIG_WORKING_DIR") or os.getcwd())


def _has_lost_its_raylet() -> bool:
    try:
        return psutil.Process(raylet_pid()).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
