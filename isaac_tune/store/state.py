"""A sweep's state: the fold of its journal. The live driver and a later reader fold the same way."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.metrics.smoothing import smoothed_score
from isaac_tune.model import (
    Cause,
    CodeVersion,
    Continued,
    Curve,
    Finding,
    Miss,
    Outcome,
    Params,
    Progress,
    Revision,
    RunPlan,
    RunResult,
    Usage,
    WarmStart,
    canonical,
)
from isaac_tune.store.migrate import Migration
from isaac_tune.store.records import Record, decode, decode_result, decode_sweep, encode
from isaac_tune.trainers.arguments import Arguments

STOPPED_BY_USER = "stopped with `isaac-tune stop --run`"

_Derived = TypeVar("_Derived")


@dataclass
class LiveRun:
    """What is known of a run in flight. It is not journalled."""

    steps: array[float] = field(default_factory=lambda: array("d"))
    values: array[float] = field(default_factory=lambda: array("d"))
    seconds: array[float] = field(default_factory=lambda: array("d"))
    progress: Progress | None = None
    version: int = 0
    """Counts how often the curve was replaced."""

    def add(self, progress: Progress) -> None:
        if progress.replaces_points:
            self.steps, self.values, self.seconds = array("d"), array("d"), array("d")
            self.version += 1
        self.steps.extend(step for step, _ in progress.points)
        self.values.extend(value for _, value in progress.points)
        self.seconds.extend(progress.point_seconds)
        self.progress = progress


@dataclass(eq=False)
class Run:
    id: str
    plan: RunPlan
    arguments: Arguments = field(default_factory=Arguments)
    """The trainer's arguments, as the user would give them in the project."""
    node: str | None = None
    launched: float = 0.0
    result: RunResult | None = None
    live: LiveRun | None = field(default_factory=LiveRun)
    launched_at: float = 0.0
    """The seconds that the sweep had spent by then."""
    code: CodeVersion | None = None
    snapshot: str | None = None
    """The snapshot's name. None for a run that trained the project itself."""
    are_checkpoints_deleted: bool = False
    revision: int = 0
    """The revision of the sweep that it ran under. Its params are in the terms of the latest."""
    is_outside: bool = False
    """Whether the space has changed since, and no longer holds its configuration."""
    is_hunch: bool = False
    """Whether it is the first run of a configuration that was given to `isaac-tune add`."""
    is_asked_to_stop: bool = False
    container: list[str] = field(default_factory=list)
    """The words before its arguments. The sweep's `container` may have changed since."""
    last_launch_before_end: int = 0
    """The number of the sweep's latest run, when this one got its outcome."""
    _smoothed_score: float | None = field(default=None, init=False, repr=False)

    @property
    def command(self) -> list[str]:
        return [*self.container, *self.arguments.words]

    @property
    def outcome(self) -> Outcome | None:
        return self.result.outcome if self.result else None

    @property
    def cause(self) -> Cause | None:
        return self.result.cause if self.result else None

    @property
    def smoothed_score(self) -> float:
        """For a run that has a score. It is kept, since every ranking asks for it."""
        if self._smoothed_score is None:
            self._smoothed_score = smoothed_score(self.score or 0.0, self.curve.values)
        return self._smoothed_score

    @property
    def score(self) -> float | None:
        return self.result.score if self.result else None

    @property
    def curve(self) -> Curve:
        if self.live:
            return Curve(self.live.steps, self.live.values, len(self.live.values), self.live.seconds)
        return self.result.curve if self.result else Curve()

    @property
    def latest(self) -> RunResult | Progress | None:
        """The last that was heard of the run."""
        if self.live:
            return self.live.progress
        return self.result

    @property
    def length(self) -> float | None:
        return self.latest.length if self.latest else None

    @property
    def start(self) -> float:
        return self.latest.start if self.latest else 0.0

    @property
    def furthest_step(self) -> float:
        if self.result and self.result.furthest_step is not None:
            return self.result.furthest_step
        return self.curve.steps[-1] if self.curve.count else 0.0

    @property
    def dumped(self) -> Mapping[str, Any] | None:
        return self.latest.dumped if self.latest else None

    @property
    def usage(self) -> Usage | None:
        return self.latest.usage if self.latest else None

    @property
    def seconds(self) -> float:
        """How long the run held its slot; 0 while it runs."""
        if self.result is None or self.result.ended is None:
            return 0.0
        if self.result.seconds is not None:
            return self.result.seconds
        return max(0.0, self.result.ended - (self.result.started or self.launched))

    @property
    def continued(self) -> Continued | None:
        return self.latest.continued if self.latest else None

    @property
    def whole_seconds(self) -> float:
        """How long it would have taken without an interruption, and had the sweep trained it."""
        if self.is_adopted:
            return self.seconds + (self.training_seconds or 0.0)
        return self.seconds + (self.continued.earlier_seconds if self.continued else 0.0)

    @property
    def training_seconds(self) -> float | None:
        if self.result is None:
            return None
        has_trained = self.curve.count or self.result.training_seconds
        return self.result.training_seconds if has_trained else None

    @property
    def findings(self) -> Sequence[Finding]:
        return (self.latest.findings or ()) if self.latest else ()

    @property
    def is_adopted(self) -> bool:
        return self.result is not None and self.result.adopted_from is not None

    @property
    def miss(self) -> Miss | None:
        return self.result.miss if self.result else None

    @property
    def lacks_evaluation(self) -> bool:
        return self.result is not None and self.result.evaluation is not None and self.result.score is None

    @property
    def awaits_evaluation(self) -> bool:
        evaluation = self.result and self.result.evaluation
        return bool(evaluation and evaluation.is_pending) and not self.is_asked_to_stop

    @property
    def has_ended_early(self) -> bool:
        return self.result is not None and self.result.has_ended_early

    def launch_record(self) -> Record:
        code = self.code and encode(self.code)
        launch = {"command": self.command, "arguments": encode(self.arguments), "node": self.node, "code": code}
        return {**encode(self.plan), **launch}

    @classmethod
    def of_launch_record(cls, run_id: str, record: Record) -> Run:
        arguments = decode(Arguments, record["arguments"])
        container = record["command"][: len(record["command"]) - len(arguments.words)]
        code = decode(CodeVersion, record["code"])
        return cls(run_id, decode(RunPlan, record), arguments, record["node"], code=code, container=container)

    def finish(self, result: RunResult) -> None:
        if self.is_asked_to_stop and result.outcome is Outcome.INTERRUPTED:  # or it would be run again
            result = replace(result, outcome=Outcome.STOPPED, reason=STOPPED_BY_USER, cause=Cause.USER)
        self.result = result
        self.live = None
        self._smoothed_score = None


@dataclass(eq=False)
class SweepState:
    sweep: ResolvedSweep = field(default_factory=ResolvedSweep)
    """As the latest invocation gave it."""
    seed: int = 0
    created: float = 0.0
    """When the sweep began. It tells one sweep from another, wherever their folders move."""
    project_dir: str = ""
    slots: int = 1
    runs: dict[str, Run] = field(default_factory=dict)
    before_restart: dict[str, Run] = field(default_factory=dict)
    """Runs from before the sweep was started afresh. None of them completed."""
    set_aside: dict[str, Run] = field(default_factory=dict)
    """Runs that the user set aside, with `set_aside_before` or `--update_code`."""
    asked_to_set_aside: int | None = None
    """The last `set_aside_before` that was given."""
    closed: str | None = None
    """How the latest invocation ended: finished, interrupted or failed. None while it runs, or if it was killed."""
    closing_reason: str | None = None
    is_invalid: bool = False
    """Whether it was ended for a mistake that leaves its runs worthless."""
    seconds: float = 0.0
    """Time spent up to the latest record, over all invocations."""
    last_time: float = 0.0
    runs_before: int = 0
    """How many of the runs are from earlier invocations."""
    revision: int = 0
    """How often the space has been changed."""
    extended_after: int = 0
    """The number of the last run before the sweep last finished. Any later one extends it."""
    warm_starts: list[WarmStart] = field(default_factory=list)
    sweep_file: str | None = None
    snapshot: str | None = None
    """The name of the snapshot that new runs train."""
    job: str | None = None
    """The launcher's job that the latest invocation was part of."""
    consoles: list[str] = field(default_factory=list)
    """The files that invocations have printed to, which are no part of the project."""
    waiting_hunches: list[Params] = field(default_factory=list)
    hunch_words: dict[str, list[str]] = field(default_factory=dict)
    """What was typed for each hunch, by its canonical params."""
    hunch_runs: list[Run] = field(default_factory=list)
    is_draining: bool = False
    """From `stop --drain` until the runs that were begun have ended, over any number of invocations."""
    request_ids: set[str] = field(default_factory=set)
    """The requests that were carried out."""
    _migration: Migration = field(default_factory=Migration, init=False, repr=False)
    _derived: dict[Callable[[SweepState], Any], Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def has_begun(self) -> bool:
        return bool(self.sweep.command)

    def derived(self, derive: Callable[[SweepState], _Derived]) -> _Derived:
        """The result of `derive`, which is kept until the state changes."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        result: _Derived = self._derived[derive]
        return result

    def apply(self, record: Record) -> None:
        """A record of an unknown type is ignored."""
        record = self._migration.upgraded(record)
        kind = record["type"]
        if kind != "open":
            self.seconds += record["elapsed"]
        self.last_time = record["time"]
        if kind == "slots":
            self.slots = record["slots"]
            return
        self._derived.clear()
        if kind == "open":
            self._open(record)
        elif kind == "launch":
            self._launch(record)
        elif kind == "end" and record["run"] in self.runs:
            self._end(self.runs[record["run"]], decode_result(record))
        elif kind == "checkpoints_deleted" and record["run"] in self.runs:
            self._forget_checkpoints(self.runs[record["run"]])
        elif kind in ("add", "stop_run", "drain"):
            self._steer(record)
        elif kind == "hunch_dropped":
            self._take_waiting_hunch(canonical(record["params"]))
        elif kind == "close":
            self._close(record)

    def guess_end(self, run: Run, result: RunResult) -> None:
        """For a reader, where the driver is gone and has left the run open."""
        run.finish(result)
        self._derived.clear()

    @property
    def compute(self) -> float:
        """For how many seconds the runs that have ended held their slots."""
        return sum(run.seconds for run in self.runs.values())

    def seconds_at(self, now: float) -> float:
        return self.seconds + max(0.0, now - self.last_time)

    def running(self) -> list[Run]:
        return [run for run in self.runs.values() if run.result is None]

    def ancestors(self, plan: RunPlan) -> list[Run]:
        """The interrupted runs that lead up to the plan, the latest first."""
        runs = []
        while plan.parent in self.runs:
            runs.append(self.runs[plan.parent])
            plan = runs[-1].plan
        return runs

    @property
    def all_runs(self) -> dict[str, Run]:
        """Every run, including those that no longer count."""
        return self.before_restart | self.set_aside | self.runs

    def find_run(self, typed: str) -> Run:
        """`7` names run 0007. Raises `ConfigError`."""
        runs = self.all_runs
        for run in runs.values():
            if run.id.lstrip("0") == typed.strip().lstrip("0"):
                return run
        known = f"Its runs are {min(runs, key=int)} to {max(runs, key=int)}." if runs else "It has none yet."
        raise ConfigError(f"the sweep has no run {typed!r}. {known}")

    def with_outcome(self, outcome: Outcome) -> list[Run]:
        return [run for run in self.runs.values() if run.outcome is outcome]

    def _launch(self, record: Record) -> None:
        run = Run.of_launch_record(record["run"], record)
        run.launched = record["time"]
        run.launched_at = self.seconds
        run.snapshot = self.snapshot
        run.revision = self.revision
        self.runs[run.id] = run
        if self._take_waiting_hunch(run.plan.candidate):
            run.is_hunch = True
            self.hunch_runs.append(run)

    def _end(self, run: Run, result: RunResult) -> None:
        if result.outcome is not run.outcome:
            run.last_launch_before_end = int(next(reversed(self.runs)))
        run.finish(result)

    def _forget_checkpoints(self, run: Run) -> None:
        if run.result:
            run.finish(replace(run.result, checkpoint=None))
            run.are_checkpoints_deleted = True

    def _close(self, record: Record) -> None:
        self.closed = record["state"]
        self.closing_reason = record["reason"]
        self.is_invalid = record["void"]
        # A drain outlives an interruption, unless the drain itself ended the invocation.
        if record["drained"] or self.closed != "interrupted":
            self.is_draining = False
        if self.closed == "finished":
            self.extended_after = max(map(int, self.runs), default=0)

    def _take_waiting_hunch(self, candidate: str) -> bool:
        before = self.waiting_hunches
        self.waiting_hunches = [params for params in before if canonical(params) != candidate]
        return len(self.waiting_hunches) < len(before)

    def _steer(self, record: Record) -> None:
        self.request_ids.add(record["request"])
        if record["type"] == "add":
            self.waiting_hunches.append(record["params"])
            self.hunch_words[canonical(record["params"])] = record["words"]
        elif record["type"] == "drain":
            self.is_draining = True
        elif run := self.runs.get(record["run"]):
            run.is_asked_to_stop = True
            if run.result:
                run.finish(run.result)

    def is_new_request_to_set_aside(self, number: int | None) -> bool:
        """A number that was left in the sweep file must not bring back what `--update_code` has set aside since."""
        return number == 0 or number not in (None, self.asked_to_set_aside)

    def _set_aside_before(self, number: int) -> None:
        """A lower number than last time brings runs back."""
        runs = sorted((self.set_aside | self.runs).values(), key=lambda run: int(run.id))
        self.set_aside = {run.id: run for run in runs if int(run.id) < number}
        self.runs = {run.id: run for run in runs if int(run.id) >= number}
        self.hunch_runs = [run for run in self.runs.values() if run.is_hunch]

    def _revise(self, revision: Revision) -> None:
        self.revision += 1
        outside = set(revision.outside)
        for run in (self.set_aside | self.runs).values():
            run.is_outside = run.id in outside
            if run.id in revision.params:
                run.plan = replace(run.plan, params=revision.params[run.id])
            if run.id in revision.dumped and run.result:
                run.finish(replace(run.result, dumped=revision.dumped[run.id]))

    def _start_afresh(self) -> None:
        self.before_restart |= self.set_aside | self.runs
        self.runs = {}
        self.set_aside = {}
        self.seconds = 0.0
        self.extended_after = 0
        self.is_draining = False
        hunches = [run.plan.params for run in self.hunch_runs if not run.is_asked_to_stop]
        self.waiting_hunches = hunches + self.waiting_hunches
        self.hunch_runs = []

    def _open(self, record: Record) -> None:
        self.sweep = decode_sweep(record["sweep"])
        self.seed = record["seed"]
        self.project_dir = record["project_dir"]
        self.warm_starts = [decode(WarmStart, guide) for guide in record["guides"]]
        self.sweep_file = record["sweep_file"]
        self.snapshot = record["snapshot"]
        self.job = record["job"]
        self.consoles = record["consoles"]
        self.closed = self.closing_reason = None
        self.is_invalid = False
        if record["afresh"] or not self.created:
            self.created = record["time"]
        if record["afresh"]:
            self._start_afresh()
        if record["revision"]:
            self._revise(decode(Revision, record["revision"]))
        if record["new_code_from"] is not None:
            self._set_aside_before(record["new_code_from"])
        asked = self.sweep.set_aside_before
        if asked is not None and self.is_new_request_to_set_aside(asked):
            self._set_aside_before(asked)
            self.asked_to_set_aside = asked
        self.runs_before = len(self.runs)
