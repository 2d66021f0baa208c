"""From the evidence about a run to its one outcome. docs/runs.md gives the rules in prose."""

from __future__ import annotations

import math
import re
import signal
from dataclasses import dataclass
from enum import Enum, auto

from isaac_tune.model import Cause, Outcome
from isaac_tune.process.console import OutputScanner
from isaac_tune.process.tree import Exit
from isaac_tune.run.tracker import Tracker
from isaac_tune.text import count, did_you_mean, duration, shorten
from isaac_tune.trainers.profiles import OTHER_TRAINER

_OUT_OF_MEMORY = re.compile(
    r"out of memory|OutOfMemory|\bMemoryError|bad_alloc|can't allocate memory|Cannot allocate memory|"
    r"CUBLAS_STATUS_ALLOC_FAILED|OUT_OF_DEVICE_MEMORY|RESOURCE_EXHAUSTED|Failed to allocate \d+ bytes",
    re.IGNORECASE,
)
_MACHINE_FAULT = re.compile(
    r"uncorrectable (ECC|NVLink) error|busy or unavailable|fallen off the bus|Driver/library version mismatch|"
    r"No space left on device|Disk quota exceeded|Stale file handle|Input/output error"
)


class Limit(Enum):
    """A limit that made the monitor end the trainer."""

    STARTUP = auto()
    BANNER_LINES = auto()
    SILENCE = auto()
    TOTAL = auto()


@dataclass(frozen=True)
class RunEnding:
    outcome: Outcome
    reason: str | None = None
    cause: Cause | None = None
    logs_missing: bool = False


@dataclass(frozen=True)
class Evidence:
    tracker: Tracker
    output: OutputScanner
    found_files: bool
    needs_metric: bool
    end_lines: int
    """How often it said that training was over, before it was asked to end."""

    @property
    def announced_end(self) -> bool:
        tracker = self.tracker
        is_credible = tracker.profile.end_line_is_proof or not (tracker.is_short or self.ended_in_traceback)
        return self.end_lines == 1 and is_credible

    @property
    def trained_to_end(self) -> bool:
        return self.has_objective and (self.tracker.has_reached_end or self.announced_end)

    @property
    def has_objective(self) -> bool:
        return bool(self.tracker.curve.count if self.needs_metric else self.tracker.latest)

    @property
    def diverged(self) -> bool:
        values = self.tracker.curve.values
        return bool(values) and not math.isfinite(values[-1])

    @property
    def ended_in_traceback(self) -> bool:
        """A trainer that logs on after a traceback has handled it."""
        seen = self.output.traceback_time
        return seen is not None and self.tracker.last_wall_time <= seen


def judge_exit(evidence: Evidence, exit_: Exit) -> RunEnding:
    """The trainer ended without being asked to."""
    tracker, code = evidence.tracker, exit_.code
    if exit_.by_machine:
        return judge_request(evidence, RunEnding(Outcome.INTERRUPTED, "its job was ended from outside", Cause.MACHINE))
    if evidence.diverged:
        return _diverged(evidence)
    if code != 0:
        if evidence.announced_end and evidence.has_objective and not evidence.ended_in_traceback:
            return RunEnding(Outcome.COMPLETED, f"trained to its end, then failed to shut down: {_describe_exit(code)}")
        return _crashed(evidence, code)
    if evidence.trained_to_end:
        return RunEnding(Outcome.COMPLETED)
    if evidence.ended_in_traceback or (evidence.output.traceback_time and tracker.is_short):
        return _crashed(evidence, code)
    if not evidence.has_objective:
        return _no_logs(evidence, "it exited")
    if tracker.is_short:
        reason = f"exited with code 0 at step {tracker.position:,} of {tracker.length:,.0f}"
        # Isaac Lab exits 0 when it is interrupted. Another trainer may have had its own reason to stop.
        return RunEnding(Outcome.COMPLETED if tracker.profile is OTHER_TRAINER else Outcome.CRASHED, reason)
    return RunEnding(Outcome.COMPLETED)


def judge_limit(evidence: Evidence, limit: Limit, amount: float) -> RunEnding:
    """The monitor ended the trainer at a limit of `amount` seconds or lines."""
    if limit is Limit.BANNER_LINES:
        reason = f"no log banner in its first {count(int(amount), 'line')} (max_lines_to_search_experiment_logs)"
        return RunEnding(Outcome.NO_LOGS, reason, logs_missing=True)
    if evidence.diverged:
        return _diverged(evidence)
    if evidence.trained_to_end:
        return RunEnding(Outcome.COMPLETED, "trained to its end, then hung and was ended")
    if evidence.ended_in_traceback and limit is not Limit.TOTAL:
        return _crashed(evidence, None)
    if limit is Limit.TOTAL:
        return RunEnding(Outcome.TIMED_OUT, f"ran past its run_timeout of {duration(amount)}")
    if limit is Limit.STARTUP:
        return _no_logs(evidence, f"{duration(amount)} had passed (process_response_timeout)")
    if not evidence.has_objective:
        return _no_logs(evidence, f"it froze for {duration(amount)}")
    return RunEnding(
        Outcome.FROZEN, f"logged nothing new for {duration(amount)} after step {evidence.tracker.last_step}"
    )


def judge_request(evidence: Evidence, requested: RunEnding) -> RunEnding:
    """The trainer was ended on request, but a run that got to its end anyway is not thrown away."""
    if evidence.diverged and (requested.outcome is Outcome.STOPPED or evidence.trained_to_end):
        return _diverged(evidence)
    if evidence.trained_to_end:
        return RunEnding(Outcome.COMPLETED, "trained to its end, but was ended before it exited")
    return requested


def _diverged(evidence: Evidence) -> RunEnding:
    tracker = evidence.tracker
    reason = f"{tracker.reader.metric} ended {tracker.curve.values[-1]} at step {tracker.last_step}"
    exception = evidence.output.exception if evidence.ended_in_traceback else None
    return RunEnding(Outcome.DIVERGED, f"{reason}: {exception}" if exception else reason)


def _crashed(evidence: Evidence, code: int | None) -> RunEnding:
    output = evidence.output
    lines = output.last_lines()
    exception = output.exception if evidence.ended_in_traceback or not code or code == 1 else None
    clues = [exception] if exception else lines[-5:]
    if clue := next(filter(_MACHINE_FAULT.search, clues), None):
        return RunEnding(Outcome.INTERRUPTED, clue.strip(), Cause.MACHINE)
    if clue := next(filter(_OUT_OF_MEMORY.search, clues), None):
        reason = f"out of memory: {clue.strip()}"
    elif code and _signal_name(code):
        reason = _describe_exit(code)
    else:
        reason = exception or ": ".join([_describe_exit(code), *lines[-1:]])
    never_announced = not (evidence.found_files or output.directories or output.names)
    return RunEnding(Outcome.CRASHED, shorten(reason, 300), logs_missing=never_announced)


def _signal_name(code: int) -> str | None:
    """A wrapper script reports its child's signal N as 128 + N, and a Python one as 256 - N."""
    if code < 0:
        number = -code
    elif code in (245, 247, 250):
        number = 256 - code
    else:
        number = code - 128
    return signal.Signals(number).name if 0 < number < 32 else None


def _describe_exit(code: int | None) -> str:
    if code is None:
        return "hung after a traceback"
    name = _signal_name(code)
    if name == "SIGKILL":
        return "killed by the kernel (SIGKILL), most likely for running out of memory"
    return f"killed by {name}" if name else f"exited with code {code}"


def _no_logs(evidence: Evidence, when: str) -> RunEnding:
    tags = list(evidence.tracker.latest)
    reader = evidence.tracker.reader
    if not tags:
        missing = "its event file held no scalar" if evidence.found_files else "no TensorBoard event file was found"
        return RunEnding(Outcome.NO_LOGS, f"{missing} when {when}", logs_missing=True)
    if reader.metric is None:
        problem = "no known reward tag was logged. Set `metric`."
    elif name := next(iter(reader.missing()), None):
        problem = f"metric {name!r} was never logged.{did_you_mean(name, tags)}"
    else:
        problem = f"the tags of {reader.metric!r} never gave a value."
    seen = shorten(", ".join(sorted(tags)), 600)
    return RunEnding(Outcome.NO_LOGS, f"{problem} The run logged {count(len(tags), 'tag')}: {seen}", logs_missing=True)
