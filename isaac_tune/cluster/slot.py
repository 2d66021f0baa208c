"""A sweep's slot: one Tune trial that runs the driver's trainers, one after another.

A trial for each run would cost a new actor or a reset every time, and would fix a run's values long before a slot is
free for it. So Tune places and replaces slots, and the driver hands each its next run at the last moment.
"""

from __future__ import annotations

import os
import socket
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
import ray

from isaac_tune.cluster.trainable import POLL_SECONDS, IsaacLabTuneTrainable
from isaac_tune.model import Cause, Outcome, Progress, RunResult
from isaac_tune.sweep.slots import LONGEST_START_DELAY
from isaac_tune.trial.environment import raylet_pid
from isaac_tune.trial.monitor import RunMonitor
from isaac_tune.trial.spec import RunSpec
from isaac_tune.trial.verdict import Verdict

MESSAGE_KEY = "isaac_tune"
_LONGEST_STEP = 1.0  # the driver's calls wait for the step to end


@dataclass(frozen=True)
class Hello:
    actor: Any
    node: str


def _has_lost_its_raylet() -> bool:
    try:
        return psutil.Process(raylet_pid()).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class SlotTrainable(IsaacLabTuneTrainable):
    def setup(self, config: dict[str, Any]) -> None:
        self._run_id: str | None = None
        self._failed_start: RunResult | None = None
        self._greeted = self._closed = False
        self._idle_since = time.monotonic()

    def start_run(self, run_id: str, spec: RunSpec) -> None:
        self._run_id = run_id
        if not spec.project_dir.is_dir():  # a job's uploaded folder lies elsewhere on each node
            spec = replace(spec, project_dir=Path(os.environ["TUNE_ORIG_WORKING_DIR"]))
        try:
            self._launch(spec)
        except OSError as error:
            reason = f"the node {socket.gethostname()} could not start it: {error}"
            self._failed_start = RunResult(Outcome.INTERRUPTED, reason, Cause.MACHINE, ended=time.time())

    def end_run(self, run_id: str, verdict: Verdict) -> None:
        if run_id == self._run_id and self._monitor_of_run:
            self._monitor_of_run.end(verdict)

    def close_slot(self) -> None:
        self._closed = True

    def step(self) -> dict[str, Any]:
        if not self._greeted:
            self._greeted = True
            return {MESSAGE_KEY: Hello(ray.get_runtime_context().current_actor, socket.gethostname())}
        run_id, monitor = self._run_id, self._monitor_of_run
        report = self._watch(monitor) if monitor else self._failed_start
        if report is None:
            time.sleep(0 if self._closed else min(LONGEST_START_DELAY, (time.monotonic() - self._idle_since) / 4))
            return {"done": self._closed}
        if isinstance(report, Progress):
            return {MESSAGE_KEY: (run_id, report)}
        if report.cause is Cause.MACHINE and _has_lost_its_raylet():
            os._exit(1)  # or the driver would hand this slot further runs until Ray notices
        self._run_id = self._monitor_of_run = self._failed_start = None
        self._idle_since = time.monotonic()
        return {MESSAGE_KEY: (run_id, monitor and monitor.progress(), report)}

    def _watch(self, monitor: RunMonitor) -> Progress | RunResult:
        deadline = time.monotonic() + _LONGEST_STEP
        while True:
            monitor.wait(POLL_SECONDS)
            report = monitor.poll()
            if isinstance(report, RunResult) or report.points or time.monotonic() >= deadline:
                return report
