"""Watches one trainer: turns a process and its files into progress and one truthful outcome."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from isaac_tune.clock import AwakeClock, Throttle
from isaac_tune.metrics.metric import tags_of
from isaac_tune.model import DEFAULT_FREEZE_SECONDS, LONGEST_SAVE, Outcome, Progress, RunResult, Usage
from isaac_tune.process.console import LINES_OF_A_SOUND_RUN, CappedLog, OutputScanner
from isaac_tune.process.tree import Exit, ProcessTree
from isaac_tune.process.usage import UsageMeter
from isaac_tune.run.checkup import Checkup
from isaac_tune.run.continuation import prepare_continuation
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.run.launch import Workplace, prepare_launch
from isaac_tune.run.moment import HAS_ANSWER, AnswerWatch
from isaac_tune.run.old_weights import advice_on_old_weights, checkpoints_at_start, is_proven
from isaac_tune.run.outcome import Evidence, Limit, RunEnding, judge_exit, judge_limit, judge_request
from isaac_tune.run.results import build_result, store_result
from isaac_tune.run.resume_point import Lineage, write_lineage
from isaac_tune.run.saved_checkpoints import is_saving, seconds_since_any_write
from isaac_tune.run.spec import RunSpec
from isaac_tune.sources.console import ConsoleRecorder
from isaac_tune.sources.discovery import LogFinder
from isaac_tune.trainers.checkpoints import remove_checkpoint
from isaac_tune.trainers.trainer_config import key_problems

_PACE_FACTOR = 5
_SEARCH_SECONDS = 3.0


class RunMonitor:
    """Starts the trainer. `poll` until it gives a result, with `wait` in between. Raises `OSError`."""

    def __init__(self, spec: RunSpec, clock: Callable[[], AwakeClock] = AwakeClock) -> None:
        self._spec = spec
        self._result: RunResult | None = None
        self._judge: Callable[[Evidence], RunEnding] | None = None
        self._request: RunEnding | None = None
        self._request_deadline = self._limit_deadline = math.inf
        """Until then, a save holds up the end that a request or a limit calls for."""
        self._end_lines_when_asked: list[tuple[float, str]] | None = None
        self._reported_points = 0
        self._reported_version: object = None
        self._last_scalar: float | None = None
        self._startup_seconds: float | None = None
        self._mistakes: list[str] = []
        self._longest_wait = 0.0
        self._suspensions = 0
        self._search = Throttle(duty_cycle=0.05)

        folder = spec.folder
        self._workplace = Workplace(spec)
        continuation = prepare_continuation(spec)
        if spec.length and not continuation.resume_point:
            raise OSError(continuation.obstacle or "there is no checkpoint to go on from")
        if spec.earlier or spec.probe:
            write_lineage(folder, Lineage(continuation.resume_point, own_weights=spec.own_weights))
        self._warnings = [f"It started over: {continuation.obstacle}."] if continuation.obstacle else []
        self._workplace.remove_old_scalars()  # after the continuation, which copies what lies beside its checkpoint
        launch = prepare_launch(replace(spec, arguments=continuation.arguments))
        self._log = CappedLog(folder.output, spec.limits.output_bytes)
        old_checkpoints = checkpoints_at_start(spec)
        self._started = time.time()
        self._clock = clock()
        self.output = OutputScanner(spec.trainer.end_line, spec.secrets)
        self._recorder = ConsoleRecorder(spec.scalars, folder.work)
        self.reader = CurveReader(spec, self._started, continuation.resume_point, is_live=True)
        self.reader.old_checkpoints = old_checkpoints
        self._answer = AnswerWatch(spec, self.reader)
        self._checkup = Checkup(self.reader)
        argv = [*spec.container, *spec.arguments.words]
        self._finder = LogFinder(spec.scalars, folder.work, argv, spec.given_paths, self._started)
        self._process = ProcessTree(
            launch.argv, folder.work, launch.environment, self._take_output, folder.exit_code, launch.cleanup
        )
        self._finder.note_process(self._process.pid)
        self._meter = UsageMeter(self._process.members, spec.cpus, spec.gpus, launch.own_gpus)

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
                is_training=self._last_scalar is not None, may_be_idle=not self._evidence().seems_finished
            )
            self._enforce_limits()
        return self.progress()

    def wait(self, seconds: float) -> None:
        """Sleep, but no longer than the trainer lives."""
        deadline = time.monotonic() + seconds
        while not self._finder.files and (left := deadline - time.monotonic()) > 0:
            # A short-lived child may be the one that writes the logs, so look often until they are found.
            self._finder.observe(self._process.members())
            if self._process.wait(min(left, max(0.02, self._clock.now() / 20))):
                return
        self._process.wait(deadline - time.monotonic())

    @property
    def has_exited(self) -> bool:
        return self._process.wait(0) is not None

    def end(self, requested: RunEnding) -> None:
        """Begin to end the trainer, once it is not saving. A later `poll` gives the result."""
        if self._judge is not None or self.has_exited:
            return
        self._request = self._request or requested
        self._request_deadline = min(self._request_deadline, self._now() + requested.patience)
        with self._between_saves(self._request_deadline) as may_end:
            if may_end:
                self._ask_to_end(partial(judge_request, requested=self._request))

    @contextmanager
    def _between_saves(self, deadline: float) -> Iterator[bool]:
        """Whether the trainer may be ended now. It is held still meanwhile, so that no save can begin."""
        if self._now() >= deadline:
            yield True
        elif is_saving(self.reader, self._process.members()):
            yield False
        else:
            with self._process.held():
                yield not is_saving(self.reader, self._process.members())

    def close(self, requested: RunEnding) -> RunResult:
        """End the trainer if it still runs, and wait until nothing of it is left."""
        self.end(requested)
        while not isinstance(result := self.poll(), RunResult):
            self._process.wait(0.2)
        return result

    def _take_output(self, data: bytes) -> None:
        if data:
            self._log.write(data)
        else:
            self._log.close()
        self._recorder.feed(data)
        self.output.feed(data)

    def _now(self) -> float:
        """When a scheduler suspends the job, the trainer stands still with us. That is no freeze, and no idling."""
        now = self._clock.now()
        if self._clock.suspensions != self._suspensions:
            self._suspensions = self._clock.suspensions
            self._meter.skip_interval()
        return now

    def _read(self, final: bool, must_search: bool = False) -> None:
        if self.reader.suspensions.look(self._process.is_stopped):
            self._write_lineage()
        if final or must_search or self._search.is_due:
            with self._search.turn(_SEARCH_SECONDS if self.reader.latest else 0.0):
                self._finder.observe(self._process.members())
                self._follow(self._finder.search(list(self.output.directories), list(self.output.names), final))
        has_new_scalars = self.reader.read(final)
        now = self._now()  # after the reading, in which a suspension may have begun
        if not has_new_scalars:
            return
        if self._last_scalar is None:
            self._startup_seconds = now
            self._mistakes = self._workplace.note_training(self._process.members())
            self._mistakes += key_problems(
                self.reader.setup.config, self.reader.setup.profile.config_dump, self._spec.override_keys
            )
            now = self._now()
        else:
            self._longest_wait = max(self._longest_wait, now - self._last_scalar)
        self._last_scalar = now

    def _follow(self, new_files: list[Path]) -> None:
        self.reader.follow(new_files)
        if self._outside(new_files):
            self._write_lineage()

    def _outside(self, files: list[Path]) -> list[str]:
        """Those that a replay would not find by itself."""
        if self._spec.scalars.is_text:
            return []
        return [str(path) for path in files if not path.is_relative_to(self._spec.folder.work)]

    def _write_lineage(self) -> None:
        outside = self._outside(self._finder.files)
        lineage = Lineage(self.reader.resume_point, outside, self.reader.suspensions.spans, self._spec.own_weights)
        write_lineage(self._spec.folder, lineage)

    def _enforce_limits(self) -> None:
        if self.reader.ignored_its_checkpoint:
            self.end(RunEnding(Outcome.INTERRUPTED, patience=0))
            return
        if problem := self.reader.why_no_metric(has_ended=False):
            self.end(RunEnding(Outcome.NO_LOGS, problem, patience=0))
            return
        if self._request or self._answer.has_answer():
            self.end(self._request or HAS_ANSWER)
            return
        if self._passed_limit() is None:
            self._limit_deadline = math.inf
            return
        self._read(final=False, must_search=True)  # the scalars may have gone on in a file that is not known yet
        passed = self._passed_limit()
        if passed is None:
            return
        self._limit_deadline = min(self._limit_deadline, self._now() + LONGEST_SAVE)
        if self._now() < self._limit_deadline and is_saving(self.reader, self._process.members()):
            return
        # What the trainer prints as it is ended must not change the outcome, so that is fixed now.
        ending = judge_limit(self._evidence(), *passed)
        if ending.outcome in (Outcome.FROZEN, Outcome.NO_LOGS):
            self._meter.look_at_stacks(self._process.members())

        def judge(evidence: Evidence) -> RunEnding:
            return judge_limit(evidence, *passed) if evidence.seems_finished else ending

        with self._between_saves(self._limit_deadline) as may_end:
            if may_end:  # SIGINT lets a trainer that hangs after its work flush what it has buffered
                self._ask_to_end(judge, signal.SIGINT if ending.hung else signal.SIGTERM)

    def _passed_limit(self) -> tuple[Limit, float] | None:
        limits, now = self._spec.limits, self._now()
        if self._missed_banner_limit():
            return Limit.BANNER_LINES, limits.banner_lines or 0
        if limits.total is not None and now > limits.total:
            return Limit.TOTAL, limits.total
        if self._last_scalar is None:
            return (Limit.STARTUP, limits.startup) if now - self.reader.delay > limits.startup else None
        silence = now - self.reader.delay - self._last_scalar
        first_silence = 0 if self.reader.extent.position.stride else self.reader.setup.profile.first_silence
        freeze_limit = limits.freeze or max(DEFAULT_FREEZE_SECONDS, _PACE_FACTOR * self._longest_wait, first_silence)
        evidence = self._evidence()
        allowed = freeze_limit
        if evidence.is_surely_finished:
            allowed = max(limits.exit_grace, 2 * self._longest_wait)
        if silence <= allowed or (evidence.seems_finished and self._may_still_write(silence, freeze_limit)):
            return None
        return Limit.SILENCE, allowed

    def _may_still_write(self, silence: float, freeze_limit: float) -> bool:
        """Files from before the last scalar are no sign of a save."""
        if silence >= freeze_limit:
            return False
        return seconds_since_any_write(self.reader) < min(self._spec.limits.exit_grace, silence)

    def _missed_banner_limit(self) -> bool:
        limit, output = self._spec.limits.banner_lines, self.output
        if limit is None:
            return False
        if output.first_banner_line is not None:
            return output.first_banner_line > limit
        return output.line_count > limit and not self._finder.files

    def _evidence(self) -> Evidence:
        end_lines = self.output.end_lines if self._end_lines_when_asked is None else self._end_lines_when_asked
        found_files = bool(self._finder.files)
        spec = self._spec
        return Evidence(self.reader, self.output, found_files, spec.needs_metric, end_lines, spec.limits.trusts_length)

    def _ask_to_end(self, judge: Callable[[Evidence], RunEnding], first_signal: int = signal.SIGTERM) -> None:
        self._judge, self._end_lines_when_asked = judge, self.output.end_lines
        self._process.end(first_signal)

    def progress(self) -> Progress:
        """What is new since the last `poll`. After a result, that is the run's last points."""
        reader, curve, extent = self.reader, self.reader.curve, self.reader.extent
        is_replaced = self._reported_points > 0 and reader.curve_version != self._reported_version
        first = 0 if is_replaced else self._reported_points
        # No run is pruned for what may be another's curve, or while a resume distorts its own.
        is_withheld = reader.is_backdated or reader.first_true_point is None
        last = 0 if is_withheld else curve.count
        self._reported_points, self._reported_version = last, reader.curve_version
        return Progress(
            self._started,
            list(zip(curve.steps[first:last], curve.values[first:last], strict=True)),
            dict(reader.latest),
            reader.last_step,
            extent.length,
            reader.metric.name,
            reader.setup.config.dumped_values(self._spec.dumped_keys),
            [*self._mistakes, *self._mistakes_in_rewards()],
            self._usage(),
            start=extent.start,
            step_rate=reader.step_rate.steps_per_second,
            replaces_points=is_replaced,
            warnings=[*self._warnings, *reader.rival_warnings(), *self._workplace.warnings()],
            continued=reader.continued,
            point_seconds=curve.seconds[first:last],
            best_possible=self._answer.reading.best_possible,
            last_lines=self.output.last_lines(LINES_OF_A_SOUND_RUN),
            own_weights=reader.terms.own_weights,
            setup=reader.setup.id,
            findings=self._checkup.findings(),
        )

    def _mistakes_in_rewards(self) -> list[str]:
        terms, spec = self.reader.terms, self._spec
        has_exited_well = self._result is not None and self._result.exit_code == 0
        if not spec.is_on_trial or self._mistakes or not terms.is_settled(has_exited_well):
            return []
        problems = map(terms.why_missing, [*tags_of(spec.metric), *spec.named_tags])
        return terms.erased_weights() or list(dict.fromkeys(filter(None, problems)))

    def _usage(self) -> Usage:
        usage = self._meter.usage(self._startup_seconds, self.reader.env_steps_per_second)
        if usage.waits_at is None:
            return usage
        # The user edits the project's file, and not the run's copy of it.
        return replace(usage, waits_at=usage.waits_at.replace(str(self._spec.folder.work), str(self._spec.project_dir)))

    def _conclude(self, exit_: Exit) -> RunResult:
        is_cut_off = self._request is not None and self._request.outcome is Outcome.INTERRUPTED
        if is_cut_off and self._request:  # it was left to save, and may have got the same signal as the sweep
            self._judge = partial(judge_request, requested=self._request)
            exit_ = replace(exit_, unasked=exit_.unasked and self._end_lines_when_asked is not None)
        evidence = replace(self._evidence(), has_exited=exit_.unasked and exit_.code == 0)
        if self._missed_banner_limit() and exit_.code == 0:
            ending = judge_limit(evidence, Limit.BANNER_LINES, self._spec.limits.banner_lines or 0)
        elif self._judge and not exit_.unasked:
            ending = self._judge(evidence)
        else:
            ending = judge_exit(evidence, exit_)
        advice = self._workplace.advice_on_crash(self.output.last_lines()) if ending.outcome is Outcome.CRASHED else []
        ended = time.time()
        self._workplace.clear()  # first, so that no file of the user's is taken for the run's checkpoint
        result = build_result(self._spec, replace(evidence), ending, exit_.code, self._started, ended)
        if result.old_weights and is_proven(self._spec, self.reader, result):
            old_weights = advice_on_old_weights(self._spec.arguments, self._spec.folder, result.old_weights)
            self._mistakes = [*self._mistakes, f"a run began at its final step, and trained nothing. {old_weights}"]
        result = replace(
            result,
            usage=self._usage(),
            seconds=round(self._clock.now(), 4),
            warnings=[*self._warnings, *result.warnings, *advice],
            changed_packages=self._workplace.changed_packages,
        )
        if (resume_point := self.reader.resume_point) and result.checkpoint != resume_point.copy:
            remove_checkpoint(self._spec.folder.root / resume_point.copy)
        store_result(self._spec, result)
        return result
