"""Watches one trainer: turns a process and its files into progress and one truthful outcome."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from isaac_tune.model import DEFAULT_FREEZE_SECONDS, Outcome, Progress, RunResult, Usage
from isaac_tune.process.capped_log import CappedLog
from isaac_tune.process.console import OutputScanner
from isaac_tune.process.environment import for_containers, trainer_environment
from isaac_tune.process.throttle import Throttle
from isaac_tune.process.tree import Exit, ProcessTree
from isaac_tune.process.usage import UsageMeter
from isaac_tune.run.discovery import LogFinder
from isaac_tune.run.ending import Evidence, Limit, RunEnding, judge_exit, judge_limit, judge_request
from isaac_tune.run.results import build_result, store_result
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.tracker import Tracker
from isaac_tune.run.workdir import ALWAYS_PRIVATE, anchor_paths, link_project, unlink_project
from isaac_tune.trainers.key_check import key_problems

_PACE_FACTOR = 5
_SEARCH_SECONDS = 3.0
_LONGEST_SAVE = 600.0
_LONGEST_GAP_BETWEEN_POLLS = 5.0


class RunMonitor:
    """Starts the trainer. `poll` until it gives a result, with `wait` in between. Raises `OSError`."""

    def __init__(self, spec: RunSpec) -> None:
        self._spec = spec
        self._result: RunResult | None = None
        self._judge: Callable[[Evidence], RunEnding] | None = None
        self._end_lines_when_asked: int | None = None
        self._reported_points = 0
        self._last_scalar: float | None = None
        self._startup_seconds: float | None = None
        self._key_problems: list[str] = []
        self._longest_wait = 0.0
        self._search = Throttle(duty_cycle=0.05)
        self.output = OutputScanner()
        self.tracker = Tracker(spec.argv, spec.metric, spec.expected_end)

        folder, project = spec.folder, spec.project_dir
        private = [*(project / name for name in ALWAYS_PRIVATE), *spec.private_paths, folder.root]
        link_project(project, folder.work, private, spec.argv)
        environment = trainer_environment(os.environ, spec.environment, spec.cpus, spec.gpus)
        self._log = CappedLog(folder.output, spec.limits.output_bytes)
        self._started = time.time()
        self._began = self._last_read = time.monotonic()
        self._finder = LogFinder(folder.work, spec.argv, self._started)
        self._process = ProcessTree(
            anchor_paths(spec.argv, project),
            folder.work,
            for_containers(environment, spec.environment, spec.argv) | environment | {"PWD": str(folder.work)},
            self._take_output,
            folder.exit_code,
        )
        self._finder.note_process(self._process.pid)
        self._meter = UsageMeter(self._process.members, spec.cpus, spec.gpus, environment.get("CUDA_VISIBLE_DEVICES"))

    def poll(self) -> Progress | RunResult:
        if self._result:
            return self._result
        exit_ = self._process.wait(0)  # before the read, so that the last scalars are never missed
        self._read(final=exit_ is not None)
        if exit_ is not None:
            self._result = self._conclude(exit_)
            return self._result
        if self._judge is None:
            self._meter.sample(
                is_training=self._last_scalar is not None, may_be_idle=not self._evidence().trained_to_end
            )
            self._enforce_limits()
        return self.progress()

    def wait(self, seconds: float) -> None:
        """Sleep, but no longer than the trainer lives."""
        deadline = time.monotonic() + seconds
        while not self._finder.files and (left := deadline - time.monotonic()) > 0:
            # A short-lived child may be the one that writes the logs, so look often until they are found.
            self._finder.observe(self._process.members())
            if self._process.wait(min(left, max(0.02, (time.monotonic() - self._began) / 20))):
                return
        self._process.wait(deadline - time.monotonic())

    @property
    def has_exited(self) -> bool:
        return self._process.wait(0) is not None

    def end(self, requested: RunEnding) -> None:
        """Begin to end the trainer. A later `poll` gives the result."""
        if self._judge is None and not self.has_exited:
            self._ask_to_end(partial(judge_request, requested=requested))

    def close(self, requested: RunEnding) -> RunResult:
        """End the trainer if it still runs, and wait until nothing of it is left."""
        self.end(requested)
        while not isinstance(result := self.poll(), RunResult):
            self._process.wait(None)
        return result

    def _take_output(self, data: bytes) -> None:
        if data:
            self._log.write(data)
        else:
            self._log.close()
        self.output.feed(data)

    def _discount_suspension(self) -> None:
        """When a scheduler suspends the job, the trainer stands still with us. That is no freeze, and no idling."""
        now = time.monotonic()
        suspended, self._last_read = now - self._last_read - _LONGEST_GAP_BETWEEN_POLLS, now
        if suspended > 0:
            self._meter.skip_interval()
            self._began += suspended
            if self._last_scalar is not None:
                self._last_scalar += suspended

    def _read(self, final: bool, must_search: bool = False) -> None:
        if final or must_search or self._search.is_due:
            with self._search.turn(_SEARCH_SECONDS if self.tracker.latest else 0.0):
                self._finder.observe(self._process.members())
                self.tracker.follow(self._finder.search(list(self.output.directories), list(self.output.names), final))
        has_new_scalars = self.tracker.read(final)
        self._discount_suspension()  # after the reading, in which it may have begun
        if has_new_scalars:
            now = time.monotonic()
            self._longest_wait = max(self._longest_wait, now - (self._last_scalar or now))
            if self._last_scalar is None:
                self._startup_seconds = now - self._began
                self._key_problems = list(key_problems(self.tracker.config, self._spec.override_keys, self._spec.argv))
            self._last_scalar = now

    def _enforce_limits(self) -> None:
        if self._passed_limit() is None:
            return
        self._read(final=False, must_search=True)  # the scalars may have gone on in a file that is not known yet
        if passed := self._passed_limit():
            # What the trainer prints as it is ended must not change the verdict, so that is fixed now.
            ending = judge_limit(self._evidence(), *passed)
            if ending.outcome in (Outcome.FROZEN, Outcome.NO_LOGS):
                self._meter.look_at_stacks(self._process.members())
            # SIGINT lets a trainer that hangs after its work flush what it has buffered.
            self._ask_to_end(
                lambda evidence: judge_limit(evidence, *passed) if evidence.trained_to_end else ending,
                signal.SIGINT if self._evidence().trained_to_end else signal.SIGTERM,
            )

    def _passed_limit(self) -> tuple[Limit, float] | None:
        limits, now = self._spec.limits, time.monotonic()
        if self._missed_banner_limit():
            return Limit.BANNER_LINES, limits.banner_lines or 0
        if limits.total is not None and now - self._began > limits.total:
            return Limit.TOTAL, limits.total
        if self._last_scalar is not None and self._evidence().trained_to_end:
            silence, grace = now - self._last_scalar, max(limits.exit_grace, 2 * self._longest_wait)
            is_saving = silence < _LONGEST_SAVE and silence > grace and self._seconds_since_write() < limits.exit_grace
            return (Limit.SILENCE, grace) if silence > grace and not is_saving else None
        if self._last_scalar is None:
            return (Limit.STARTUP, limits.startup) if now - self._began > limits.startup else None
        freeze = limits.freeze or max(DEFAULT_FREEZE_SECONDS, _PACE_FACTOR * self._longest_wait)
        return (Limit.SILENCE, freeze) if now - self._last_scalar > freeze else None

    def _missed_banner_limit(self) -> bool:
        limit, output = self._spec.limits.banner_lines, self.output
        if limit is None:
            return False
        if output.first_banner_line is not None:
            return output.first_banner_line > limit
        return output.line_count > limit and not self._finder.files

    def _seconds_since_write(self) -> float:
        newest = 0.0
        for directory, _, names in os.walk(self.tracker.log_dir or self._spec.folder.work):
            for name in names:
                try:
                    newest = max(newest, os.lstat(os.path.join(directory, name)).st_mtime)
                except OSError:
                    newest = time.time()  # renamed just now
        return time.time() - newest

    def _evidence(self) -> Evidence:
        end_lines = self.output.end_lines if self._end_lines_when_asked is None else self._end_lines_when_asked
        return Evidence(self.tracker, self.output, bool(self._finder.files), self._spec.needs_metric, end_lines)

    def _ask_to_end(self, judge: Callable[[Evidence], RunEnding], first_signal: int = signal.SIGTERM) -> None:
        self._judge, self._end_lines_when_asked = judge, self.output.end_lines
        self._process.end(first_signal)

    def progress(self) -> Progress:
        """What is new since the last `poll`. After a result, that is the run's last points."""
        tracker, curve, first = self.tracker, self.tracker.curve, self._reported_points
        self._reported_points = curve.count
        points = list(zip(curve.steps[first:], curve.values[first:], strict=True))
        return Progress(
            self._started,
            points,
            dict(tracker.latest),
            tracker.last_step,
            tracker.length,
            tracker.reader.metric,
            tracker.config.dumped_values(self._spec.dumped_keys),
            self._key_problems,
            self._usage(),
        )

    def _usage(self) -> Usage:
        return self._meter.usage(self._startup_seconds, self.tracker.env_steps_per_second)

    def _conclude(self, exit_: Exit) -> RunResult:
        evidence = self._evidence()
        if self._missed_banner_limit() and exit_.code == 0:
            ending = judge_limit(evidence, Limit.BANNER_LINES, self._spec.limits.banner_lines or 0)
        else:
            ending = self._judge(evidence) if self._judge and not exit_.unasked else judge_exit(evidence, exit_)
        result = build_result(self._spec, evidence, ending, exit_.code, self._started, time.time())
        result = replace(result, usage=self._usage())
        store_result(self._spec, result)
        unlink_project(self._spec.folder.work)
        return result
