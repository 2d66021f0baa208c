"""The driver on a simulated clock, for tests and benchmarks: the real planner, fed through the journal's own fold."""

from __future__ import annotations

import heapq
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.metrics.scoring import score_curve
from isaac_tune.model import Cause, Outcome, Progress, RunPlan, RunResult
from isaac_tune.search.planner import Planner
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import FORMAT_VERSION, encode, encode_result, encode_sweep
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.changes import Changes, revise


@dataclass(frozen=True)
class Training:
    """What a run does if it is not stopped."""

    points: Sequence[tuple[float, float]]
    """As (step, value)."""
    seconds: Sequence[float]
    """When each point is logged, counted from the launch. For a failure, when it fails."""
    length: float | None = None
    dumped: Mapping[str, Any] | None = None
    failure: Outcome | None = None
    own_weights: Mapping[str, float] | None = None
    setup: str | None = None
    result_after: Callable[[int], Mapping[str, Any]] | None = None
    """Further fields of its result, if it ends after that many points."""


class SimulatedDriver:
    """`planner` is called before each decision, so that a test can give a new one, as after a resume."""

    def __init__(self, planner: Callable[[], Planner], train: Callable[[RunPlan], Training]) -> None:
        self._planner = planner
        self._train = train
        self._events: list[tuple[float, str, int]] = []
        """The time, run and index of the next point of each run in flight."""
        self._trainings: dict[str, Training] = {}

    def run(self, sweep: Sweep, seed: int, slots: int, state: SweepState | None = None) -> SweepState:
        """With a `state`, that sweep is resumed."""
        self._sweep = sweep
        self._state = state or SweepState()
        self._now = self._state.last_time
        revision = None
        if state and state.has_begun and Changes(state, resolved(sweep), "").of_space:
            revision = encode(revise(state, resolved(sweep), SweepFolder(Path())))
        self._record(
            "open",
            format=FORMAT_VERSION,
            sweep=encode_sweep(resolved(sweep)),
            seed=seed,
            project_dir="",
            afresh=False,
            revision=revision,
        )
        self._record("slots", slots=slots)
        self._fill_slots()
        while self._events:
            self._now, run_id, index = heapq.heappop(self._events)
            run = self._state.runs[run_id]
            if result := self._log_point(run, index):
                result = replace(
                    result, started=run.launched, ended=self._now, training_seconds=self._now - run.launched
                )
                self._record("end", run=run_id, **encode_result(result))
                self._fill_slots()
            else:
                self._schedule(run, index + 1)
                if index == 0 and self._trainings[run_id].own_weights:  # a free slot may have waited for them
                    self._fill_slots()
        self._record("close", state="finished", reason=None)
        return self._state

    def _record(self, kind: str, **content: Any) -> None:
        self._state.apply(json.loads(json.dumps({"type": kind, "time": self._now, **content})))

    def _fill_slots(self) -> None:
        while len(self._events) < self._state.slots:
            plan = self._planner().next_run(self._state, self._state.seconds_at(self._now))
            if not isinstance(plan, RunPlan):
                return
            run_id = f"{len(self._state.runs) + 1:05d}"
            self._record("launch", run=run_id, **encode(plan), command=[], node=None)
            self._trainings[run_id] = self._train(plan)
            self._schedule(self._state.runs[run_id], 0)

    def _schedule(self, run: Run, index: int) -> None:
        heapq.heappush(self._events, (run.launched + self._trainings[run.id].seconds[index], run.id, index))

    def _log_point(self, run: Run, index: int) -> RunResult | None:
        """The run's result, if this point is its last."""
        training = self._trainings[run.id]
        if training.failure:
            return RunResult(training.failure)
        assert run.live
        known = {"length": training.length, "dumped": training.dumped, "own_weights": training.own_weights}
        known["setup"] = training.setup
        run.live.add(Progress(run.launched, [training.points[index]], **known))
        decision = self._planner().judge(self._state, run)
        is_last = index == len(training.points) - 1
        if not decision and not is_last:
            return None
        result = RunResult(
            Outcome.COMPLETED,
            score=score_curve(run.curve.values, self._sweep.score),
            curve=run.curve.condensed(),
            metrics={"reward": run.curve.values[-1]},
            pruned_at=decision.rung if decision else None,
            **known,
        )
        if training.result_after:
            result = replace(result, **training.result_after(index + 1))
        if result.score is None:
            return replace(result, outcome=Outcome.DIVERGED)
        return result if is_last else replace(result, outcome=Outcome.STOPPED, cause=Cause.PRUNER)
