"""A run's score and checkpoint, as its objective wants them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from isaac_tune.metrics.reducers import Reading, Reducer
from isaac_tune.model import Curve, Outcome
from isaac_tune.run.ending import RunEnding
from isaac_tune.run.saved import COPY_FOLDER, SavedCheckpoints
from isaac_tune.run.spec import EarlierRun, RunSpec
from isaac_tune.run.tracker import Tracker
from isaac_tune.text import duration
from isaac_tune.trainers.checkpoints import copy_checkpoint, latest_checkpoint

_NEAR = 0.1
"""As a fraction of the run."""

HAS_ANSWER = RunEnding(Outcome.COMPLETED, "was ended once its score was settled", has_ended_early=True)


class AnswerWatch:
    """Follows a live run's curve, to tell when more training could not change its score."""

    def __init__(self, spec: RunSpec, tracker: Tracker) -> None:
        self.reading = Reading()
        self._objective, self._tracker = spec.objective, tracker
        self._version: object = None

    def look(self) -> Reading:
        tracker = self._tracker
        if self._objective.window or tracker.first_true_point is None or tracker.is_backdated:
            return self.reading
        if self._version != tracker.curve_version:
            self._version, self._reducer = tracker.curve_version, Reducer(self._objective)
        self.reading = self._reducer.while_training(tracker.curve, tracker.env_steps)
        return self.reading


@dataclass(frozen=True)
class Scored:
    ending: RunEnding
    reading: Reading
    checkpoint: Path | None
    warnings: list[str] = field(default_factory=list)


def score_run(spec: RunSpec, tracker: Tracker, ending: RunEnding, started: float) -> Scored:
    objective, curve, warnings = spec.objective, tracker.curve, []
    if curve.count and tracker.first_true_point is None and ending.outcome is Outcome.COMPLETED:
        warnings.append("It logged no undistorted point after it was continued, so its score is from before that.")
    elif tracker.origin and tracker.origin.is_late and objective.window:
        curve = Curve(values=curve.values[tracker.first_true_point :], count=curve.count)
        warnings.append("It was continued so late that its score is from fewer points than the others'.")
    reading = Reducer(objective).at_end(curve, tracker.env_steps)
    if reading.score is not None and not math.isfinite(reading.score):
        reading = Reading()
    if gap := next((gap for gap in tracker.gaps if gap[0] < (reading.step or -1) < gap[1]), None):
        reading = _after_gap(spec, tracker, reading, gap[1])
        warnings.append("Its score falls where a resume distorted its curve, so the next true point was taken.")
    ending = _with_answer(ending, reading, is_speed=objective.is_speed)
    if objective.deadline and ending.outcome is Outcome.COMPLETED and not reading.has_answer:
        warnings.append(f"It finished in less than {duration(objective.deadline)}, so its score is from its end.")
    checkpoint = _checkpoint(spec, tracker, reading, ending, started)
    if objective.rule == "best" and checkpoint and ending.outcome is Outcome.COMPLETED:
        warnings += _far_from_peak(spec, tracker, reading, started)
    return Scored(ending, reading, checkpoint, warnings)


def _after_gap(spec: RunSpec, tracker: Tracker, reading: Reading, step: float) -> Reading:
    curve, objective = tracker.curve, spec.objective
    index = curve.steps.index(step)
    if not objective.is_speed:
        return replace(reading, step=step, score=curve.values[index])
    return replace(
        reading, step=step, score=curve.seconds[index] if objective.counts_seconds else tracker.env_steps.at(step)
    )


def _with_answer(ending: RunEnding, reading: Reading, is_speed: bool) -> RunEnding:
    """What a run does after its answer must not count, or its outcome would depend on how soon it was ended."""
    if ending.outcome is Outcome.COMPLETED or ending.failed_to_continue:
        return ending
    if reading.has_answer:
        if ending.outcome in (Outcome.STOPPED, Outcome.INTERRUPTED):
            return HAS_ANSWER
        return replace(HAS_ANSWER, warning=f"It ended {ending.outcome} after its score was settled.")
    if is_speed and ending.outcome is Outcome.TIMED_OUT and (reading.miss or reading.score is not None):
        return RunEnding(Outcome.COMPLETED, ending.reason, has_ended_early=True)
    return ending


def _far_from_peak(spec: RunSpec, tracker: Tracker, reading: Reading, started: float) -> Iterator[str]:
    extent = tracker.extent
    peak = extent.reach if reading.step is None else reading.step
    nearest = SavedCheckpoints(EarlierRun("", spec.folder, started, is_first=True), tracker).nearest(peak)
    steps = [nearest.step] if nearest and nearest.step is not None else []
    if min(abs(step - peak) for step in [*steps, extent.reach]) > _NEAR * (extent.reach - extent.start):
        yield (
            "No checkpoint is known to lie near its peak, so its policy may be worse than its score. Save more often, "
            "with the step in the name, or set `trainer: {checkpoint_step: ...}`."
        )


def _checkpoint(spec: RunSpec, tracker: Tracker, reading: Reading, ending: RunEnding, started: float) -> Path | None:
    """A run that has reached its target is at it from then on, so its latest checkpoint is the one."""
    folder = spec.folder
    step = None if spec.objective.is_speed else reading.step
    if ending.outcome is Outcome.COMPLETED and (step is not None or ending.has_ended_early):
        has_steps = any("{step}" in pattern for pattern in tracker.profile.checkpoints)
        run = EarlierRun("", folder, started, is_first=True, is_completed=has_steps and not ending.has_ended_early)
        nearest = SavedCheckpoints(run, tracker).nearest(tracker.extent.reach if step is None else step)
        if nearest and nearest.run:  # an ancestor's, which keep_checkpoints may delete
            copy = folder.work / COPY_FOLDER / Path(nearest.path).name
            with contextlib.suppress(OSError):
                copy_checkpoint(Path(nearest.path), copy, edit=None)
                return copy
        if nearest or ending.has_ended_early:
            return Path(nearest.path) if nearest else None
    places = [place for place in (tracker.log_dir, folder.work) if place]
    return next(filter(None, (latest_checkpoint(place, tracker.profile.checkpoints) for place in places)), None)
