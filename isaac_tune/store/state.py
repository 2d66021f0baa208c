"""A sweep's state: the fold of its journal. The live driver and a later reader fold the same way."""

from __future__ import annotations

from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.model import (
    Cause,
    CodeVersion,
    Continued,
    Curve,
    Guide,
    Miss,
    Outcome,
    Params,
    Progress,
    Revision,
    RunPlan,
    RunResult,
    Usage,
    canonical,
)
from isaac_tune.store.records import Record, decode_code, decode_guide, decode_plan, decode_result, decode_revision

STOPPED_BY_USER = "stopped with `isaac-tune stop --run`"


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
    command: list[str] = field(default_factory=list)
    node: str | None = None
    launched: float = 0.0
    result: RunResult | None = None
    live: LiveRun | None = field(default_factory=LiveRun)
    launched_at: float = 0.0
    """The seconds that the sweep had spent by then."""
    code: CodeVersion | None = None
    snapshot: str | None = None
    """Its name. None for a run that trained the project itself."""
    are_checkpoints_deleted: bool = False
    revision: int = 0
    """The revision of the sweep that it ran under. Its params are in the terms of the latest."""
    is_outside: bool = False
    """Whether the space has changed since, and no longer holds its configuration."""
    is_hunch: bool = False
    """Whether it is the first run of a configuration that was given to `isaac-tune add`."""
    is_asked_to_stop: bool = False
    container_words: int = 0
    """How many of its command's first words are the sweep's `container`, which may have changed since."""

    @property
    def trainer_command(self) -> list[str]:
        return self.command[self.container_words :]

    @property
    def outcome(self) -> Outcome | None:
        return self.result.outcome if self.result else None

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
    def reach(self) -> float:
        if self.result and self.result.reach is not None:
            return self.result.reach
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
        """How long it would have taken without an interruption."""
        return self.seconds + (self.continued.earlier_seconds if self.continued else 0.0)

    @property
    def training_seconds(self) -> float | None:
        if self.result is None or not (self.curve.count or self.result.training_seconds):
            return None
        if self.result.training_seconds is not None:
            return self.result.training_seconds
        return max(0.0, self.whole_seconds - ((self.usage and self.usage.startup_seconds) or 0.0))  # a run of 0.1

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

    def finish(self, result: RunResult) -> None:
        if self.is_asked_to_stop and result.outcome is Outcome.INTERRUPTED:  # or it would be run again
            result = replace(result, outcome=Outcome.STOPPED, reason=STOPPED_BY_USER, cause=Cause.USER)
        self.result, self.live = result, None


@dataclass(eq=False)
class SweepState:
    settings: dict[str, Any] = field(default_factory=dict)
    """The sweep as the latest invocation gave it."""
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
    rewrites: int = 0
    """Counts the records that changed the past, and did not just add to it."""
    extended_after: int = 0
    """The number of the last run before the sweep last finished. Any later one extends it."""
    guides: list[Guide] = field(default_factory=list)
    sweep_file: str | None = None
    snapshot: str | None = None
    """The name of the one that new runs train."""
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
    """Those that were carried out."""

    def apply(self, record: Record) -> None:
        kind, now = record["type"], record["time"]
        if kind != "open":
            self.seconds += record.get("elapsed", max(0.0, now - self.last_time))
        self.last_time = now
        if kind == "open":
            self._open(record)
        elif kind == "slots":
            self.slots = record["slots"]
        elif kind == "launch":
            self._launch(record)
        elif kind == "end" and record["run"] in self.runs:
            self.rewrites += self.runs[record["run"]].result is not None
            self.runs[record["run"]].finish(decode_result(record))
        elif kind == "checkpoints_deleted" and (run := self.runs.get(record["run"])) and run.result:
            run.finish(replace(run.result, checkpoint=None))
            run.are_checkpoints_deleted = True
        elif kind in ("add", "stop_run", "drain"):
            self._steer(record)
        elif kind == "hunch_dropped":
            self._take_waiting_hunch(canonical(record["params"]))
        elif kind == "close":
            self.is_draining &= record["state"] == "interrupted" and not record.get("drained")
            self.closed, self.closing_reason = record["state"], record["reason"]
            self.is_invalid = record.get("void", False)
            self.rewrites += self.is_invalid
            if self.closed == "finished":
                self.extended_after = max(map(int, self.runs), default=0)

    @property
    def compute(self) -> float:
        """For how many seconds the runs that have ended held their slots."""
        return sum(run.seconds for run in self.runs.values())

    def seconds_at(self, now: float) -> float:
        return self.seconds + max(0.0, now - self.last_time)

    def running(self) -> list[Run]:
        return [run for run in self.runs.values() if run.result is None]

    def ancestors(self, plan: RunPlan) -> list[Run]:
        """The interrupted runs that lead up to it, the latest first."""
        runs = []
        while plan.parent in self.runs:
            runs.append(self.runs[plan.parent])
            plan = runs[-1].plan
        return runs

    @property
    def all_runs(self) -> dict[str, Run]:
        """With those that no longer count."""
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
        return [run for run in self.runs.values() if run.result and run.result.outcome is outcome]

    def _launch(self, record: Record) -> None:
        run = Run(record["run"], decode_plan(record), record["command"], record["node"], record["time"])
        run.launched_at = self.seconds
        run.code = decode_code(record.get("code"))
        run.snapshot = self.snapshot
        run.revision = self.revision
        run.container_words = len(self.settings.get("container") or ())
        self.runs[run.id] = run
        if self._take_waiting_hunch(run.plan.candidate):
            run.is_hunch = True
            self.hunch_runs.append(run)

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
                self.rewrites += 1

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

    def _open(self, record: Record) -> None:
        self.settings, self.seed, self.project_dir = record["sweep"], record["seed"], record["project_dir"]
        self.closed = self.closing_reason = None
        self.is_invalid = False
        self.rewrites += 1
        if record["afresh"] or not self.created:
            self.created = record["time"]
        if record["afresh"]:
            self.before_restart |= self.set_aside | self.runs
            self.runs, self.set_aside, self.seconds, self.extended_after = {}, {}, 0.0, 0
            self.waiting_hunches = [
                run.plan.params for run in self.hunch_runs if not run.is_asked_to_stop
            ] + self.waiting_hunches
            self.hunch_runs, self.is_draining = [], False
        if record.get("revision"):
            self._revise(decode_revision(record["revision"]))
        self.guides = [decode_guide(guide) for guide in record.get("guides", ())]
        self.sweep_file = record.get("sweep_file")
        self.snapshot, self.job, self.consoles = record.get("snapshot"), record.get("job"), record.get("consoles", [])
        if record.get("new_code_from") is not None:
            self._set_aside_before(record["new_code_from"])
        asked = record["sweep"].get("set_aside_before")
        if self.is_new_request_to_set_aside(asked):
            self._set_aside_before(asked)
            self.asked_to_set_aside = asked
        self.runs_before = len(self.runs)
