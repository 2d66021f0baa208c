"""From the evidence about a run to its one outcome. docs/reference/runs.md gives the main rules."""

from __future__ import annotations

import math
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.model import LONGEST_SAVE, Cause, Outcome
from isaac_tune.process.console import OutputScanner, last_message
from isaac_tune.process.tree import Exit
from isaac_tune.run.blame import BROKEN_CODE, MACHINE_FAULT, OUT_OF_MEMORY, PORT_IN_USE
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.run.extent import OwnExtent
from isaac_tune.run.saved_checkpoints import SavedCheckpoints
from isaac_tune.text import count, did_you_mean, duration, shorten

_AT_EARLIER_END = "where it would end if its length counts from step 0, but its steps began later than that."


@dataclass(frozen=True)
class Evidence:
    reader: CurveReader
    output: OutputScanner
    found_files: bool
    needs_metric: bool
    end_lines: Sequence[tuple[float, str]]
    """The end lines that the trainer printed before it was asked to end."""
    trusts_length: bool = False
    has_exited: bool = False
    """Whether the trainer exited by itself, and with code 0."""

    @cached_property
    def saved(self) -> SavedCheckpoints:
        return SavedCheckpoints(self.reader, self.has_exited)

    @cached_property
    def extent(self) -> OwnExtent:
        return self.reader.extent

    @property
    def has_objective(self) -> bool:
        return bool(self.extent.points if self.needs_metric else self.reader.latest)

    @property
    def announced_end(self) -> bool:
        """Whether the trainer said that training was over, once for each phase, and has not trained since."""
        profile = self.reader.setup.profile
        if not profile.end_line:
            return False
        times = [time for time, line in self.end_lines if re.search(profile.end_line, line)]
        if len(times) < self.extent.position.phases:
            return False
        if self.reader.last_point_time > times[-1] and not self.extent.is_at_end and not self.reader.steps_held:
            return False
        return profile.end_line_is_proof or not (self.extent.is_short or self.ended_in_traceback)

    @property
    def has_proof_of_end(self) -> bool:
        return self.announced_end and self.reader.setup.profile.end_line_is_proof

    @property
    def seems_finished(self) -> bool:
        is_in_new_phase = self.reader.steps_held > 1
        if not self.has_objective or is_in_new_phase:
            return False
        return self.extent.is_at_end or self.announced_end

    @property
    def conflict(self) -> str | None:
        """What speaks against the signs that it has finished."""
        if self.extent.position.has_stepped_back:
            return "it then logged an earlier step, as a new phase would"
        if self.reader.is_backdated:
            return "its scalars are dated before it started"
        return None

    @property
    def is_surely_finished(self) -> bool:
        """Only such a run is ended after `exit_grace`. In any other, a silence may be a pause or a last evaluation."""
        if not self.seems_finished or self.conflict:
            return False
        if self.announced_end:
            return True
        if self._awaits_a_named_tag:
            return False
        if self.trusts_length:
            return True
        profile = self.reader.setup.profile
        is_still_to_announce = profile.end_line_is_proof
        return profile.trains_once and not is_still_to_announce

    @property
    def has_nothing_left_to_do(self) -> bool:
        """Whether it may count as completed though it is cut off now. A last save may be still to come."""
        if not self.seems_finished or self.conflict or self.saved.is_newest_torn:
            return False
        if self.has_proof_of_end:
            return True
        if self._awaits_a_named_tag and not self.announced_end:
            return False
        return self.saved.has_saved_last_step()

    @property
    def _awaits_a_named_tag(self) -> bool:
        """A last evaluation may yet log a tag that `require` or `show` names."""
        if self.reader.spec.evaluation:
            return False
        logged = {"training_time", *map(sanitise_tag, self.reader.last_values)}
        return any(sanitise_tag(tag) not in logged for tag in self.reader.spec.named_tags)

    @property
    def diverged(self) -> bool:
        values = self.reader.curve.values
        return bool(values) and not math.isfinite(values[-1])

    @property
    def ended_in_traceback(self) -> bool:
        """A trainer that logs on after a traceback has handled it."""
        seen = self.output.traceback_time
        return seen is not None and self.reader.last_wall_time <= seen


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
    warning: str | None = None
    hung: bool = False
    failed_to_continue: bool = False
    has_ended_early: bool = False
    patience: float = LONGEST_SAVE
    """For a request: how many seconds a save may hold it up."""


def judge_exit(evidence: Evidence, exit_: Exit) -> RunEnding:
    """The trainer ended without being asked to."""
    code = exit_.code
    if exit_.by_machine:
        return judge_request(evidence, RunEnding(Outcome.INTERRUPTED, "its job was ended from outside", Cause.MACHINE))
    if evidence.diverged:
        return _diverged(evidence)
    if code == 0:
        return _judge_clean_exit(evidence)
    has_said_so = evidence.seems_finished and evidence.announced_end
    has_raised = evidence.ended_in_traceback and not evidence.reader.setup.profile.may_fail_after_end
    if has_said_so and not has_raised and not evidence.saved.is_newest_torn:
        return RunEnding(Outcome.COMPLETED, f"trained to its end, then failed to shut down: {_describe_exit(code)}")
    return _crashed(evidence, code)


def _judge_clean_exit(evidence: Evidence) -> RunEnding:
    extent = evidence.extent
    where = f"at step {extent.position.current:,} of {extent.length or 0:,}"
    if evidence.seems_finished:
        reason = f"said that training was over; its last scalar is {where}" if extent.is_short else None
        return RunEnding(Outcome.COMPLETED, reason)
    if evidence.ended_in_traceback or (evidence.output.traceback_time and extent.is_short):
        return _crashed(evidence, 0)
    if not evidence.has_objective:
        return _no_logs(evidence, "it exited")
    if extent.is_short:
        outcome = Outcome.CRASHED if evidence.reader.setup.profile.short_exit_is_crash else Outcome.COMPLETED
        return RunEnding(outcome, f"exited with code 0 {where}")
    if extent.is_at_earlier_end and extent.declared and extent.declared.after_resume == "additional":
        return RunEnding(Outcome.COMPLETED, warning=f"It exited {_AT_EARLIER_END}")
    return RunEnding(Outcome.COMPLETED)


def judge_limit(evidence: Evidence, limit: Limit, amount: float) -> RunEnding:
    """The monitor ended the trainer at a limit of `amount` seconds or lines."""
    if limit is Limit.BANNER_LINES:
        reason = f"no log banner in its first {count(int(amount), 'line')} (max_lines_to_search_experiment_logs)"
        return RunEnding(Outcome.NO_LOGS, reason, logs_missing=True)
    if evidence.diverged:
        return _diverged(evidence)
    if limit is Limit.SILENCE and evidence.saved.is_newest_torn:
        return RunEnding(Outcome.FROZEN, "hung while it was writing a checkpoint")
    lacks_last_save = limit is Limit.TOTAL and bool(evidence.saved.own) and not evidence.has_nothing_left_to_do
    if evidence.seems_finished and not lacks_last_save:
        return _hung_at_end(evidence)
    if limit is Limit.TOTAL:
        return RunEnding(Outcome.TIMED_OUT, f"ran past its run_timeout of {duration(amount)}")
    if evidence.ended_in_traceback:
        return _crashed(evidence, None)
    if limit is Limit.STARTUP:
        return _no_logs(evidence, f"{duration(amount)} had passed (process_response_timeout)")
    if not evidence.has_objective:
        return _no_logs(evidence, f"it froze for {duration(amount)}")
    if evidence.extent.is_at_earlier_end:
        warning = f"It hung {_AT_EARLIER_END}"
        return RunEnding(Outcome.COMPLETED, "reached its length, then hung and was ended", warning=warning, hung=True)
    reason = f"logged nothing new for {duration(amount)} after step {evidence.reader.last_step}"
    return RunEnding(Outcome.FROZEN, reason)


def _hung_at_end(evidence: Evidence) -> RunEnding:
    warning = None
    if evidence.conflict:
        warning = f"It hung where it seemed to have finished, but {evidence.conflict}."
    return RunEnding(Outcome.COMPLETED, "trained to its end, then hung and was ended", warning=warning, hung=True)


def judge_request(evidence: Evidence, requested: RunEnding) -> RunEnding:
    """The trainer was ended on request, but a run that got to its end anyway is not thrown away."""
    has_finished = evidence.seems_finished and not evidence.conflict
    if evidence.diverged and (requested.outcome is Outcome.STOPPED or has_finished):
        return _diverged(evidence)
    is_its_end = requested.cause is Cause.STOPPER and has_finished and not evidence.saved.is_newest_torn
    is_done = evidence.has_nothing_left_to_do and (evidence.has_proof_of_end or not evidence.saved.is_newest_in_doubt)
    if not (is_its_end or is_done):
        return requested
    return RunEnding(Outcome.COMPLETED, "trained to its end, but was ended before it exited", hung=True)


def judge_continuation(evidence: Evidence, ending: RunEnding, may_start_over: bool) -> RunEnding:
    """A trainer that does not take up its checkpoint says nothing about its configuration."""
    reader = evidence.reader
    if reader.resume_point is None:
        return ending
    if reader.ignored_its_checkpoint:
        problem = "its steps began again. If they should, set `trainer: {steps_after_resume: restart}`"
    elif reader.latest or ending.cause or _is_code_error(ending):
        return ending
    elif ending.outcome is Outcome.CRASHED and evidence.output.exception:
        problem = evidence.output.exception
    else:
        problem = ": ".join(["it logged nothing", *evidence.output.last_lines(1)])
    reason = f"could not go on from the checkpoint of run {reader.resume_point.checkpoints[0].run}: {problem}"
    if may_start_over:
        return RunEnding(Outcome.INTERRUPTED, reason, Cause.SWEEP, failed_to_continue=True)
    return RunEnding(Outcome.CRASHED, reason)


def _is_code_error(ending: RunEnding) -> bool:
    return bool(BROKEN_CODE.search(ending.reason or ""))


def _diverged(evidence: Evidence) -> RunEnding:
    reader = evidence.reader
    reason = f"{reader.metric.name} ended {reader.curve.values[-1]} at step {reader.last_step}"
    exception = evidence.output.exception if evidence.ended_in_traceback else None
    return RunEnding(Outcome.DIVERGED, f"{reason}: {exception}" if exception else reason)


def _crashed(evidence: Evidence, code: int | None) -> RunEnding:
    output = evidence.output
    lines = output.last_lines()
    may_be_exception = evidence.ended_in_traceback or code in (None, 0, 1)
    exception = output.exception if may_be_exception else None
    clues = [exception] if exception else lines[-5:]
    if clue := next(filter(MACHINE_FAULT.search, clues), None):
        return RunEnding(Outcome.INTERRUPTED, clue.strip(), Cause.MACHINE)
    if clue := next(filter(PORT_IN_USE.search, clues), None):
        return RunEnding(Outcome.INTERRUPTED, f"a port that it needs was taken: {clue.strip()}", Cause.MACHINE)
    if clue := next(filter(OUT_OF_MEMORY.search, clues), None):
        reason = f"out of memory: {clue.strip()}"
    elif code and _signal_name(code):
        reason = _describe_exit(code)
    else:
        reason = exception or ": ".join([_describe_exit(code), *last_message(lines)])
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
    tags = list(evidence.reader.latest)
    metric = evidence.reader.metric
    if not tags:
        missing = evidence.reader.spec.scalars.what_is_missing(evidence.found_files)
        reason = ". ".join([f"{missing} when {when}", *evidence.reader.flaws()[:1]])
        return RunEnding(Outcome.NO_LOGS, reason, logs_missing=True)
    if problem := evidence.reader.why_no_metric(has_ended=True):
        return RunEnding(Outcome.NO_LOGS, problem)
    if metric.name is None:
        problem = "no known reward tag was logged. Set `metric`."
    elif name := next(iter(metric.missing()), None):
        problem = f"metric {name!r} was never logged.{did_you_mean(name, tags)}"
    else:
        problem = f"the tags of {metric.name!r} never gave a value."
    problem = " ".join([problem, *evidence.reader.flaws()])
    seen = shorten(", ".join(sorted(tags)), 600)
    return RunEnding(Outcome.NO_LOGS, f"{problem} The run logged {count(len(tags), 'tag')}: {seen}", logs_missing=True)
