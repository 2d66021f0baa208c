"""The one moment of a run that its result stands for: the step, the score, the other metrics and the checkpoint."""

from __future__ import annotations

import contextlib
import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from isaac_tune.metrics.scoring import Reading, Reducer, longest_window, score_curve
from isaac_tune.metrics.smoothing import smoothed_at
from isaac_tune.model import Curve, Outcome
from isaac_tune.run.curve_reader import CurveReader, replay
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.saved_checkpoints import COPY_FOLDER, Saved, SavedCheckpoints
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.tag_values import TagValues, kept_values
from isaac_tune.text import duration, listing, number
from isaac_tune.trainers.checkpoints import copy_checkpoint

_NEAR = 0.1
"""As a fraction of the run, or of the curve's range."""
_MAY_BE_RANKED = (Outcome.COMPLETED, Outcome.STOPPED, Outcome.FROZEN)

HAS_ANSWER = RunEnding(Outcome.COMPLETED, "was ended once its score was settled", has_ended_early=True)


class AnswerWatch:
    """Follows a live run's curve, to tell when more training could not change its result."""

    def __init__(self, spec: RunSpec, reader: CurveReader) -> None:
        self.reading = Reading()
        self._objective, self._reader = spec.objective, reader
        self._version: object = None

    def has_answer(self) -> bool:
        reader = self._reader
        if self._objective.window or reader.first_true_point is None or reader.is_backdated:
            return False
        if self._version != reader.curve_version:
            self._version, self._reducer = reader.curve_version, Reducer(self._objective)
        self.reading = self._reducer.while_training(reader.curve, reader.env_steps)
        return self.reading.has_answer and not self._awaits_checkpoint()

    def _awaits_checkpoint(self) -> bool:
        """A trainer that saves as it goes gets to save the policy that reached the target."""
        if self.reading.step is None:
            return False
        steps = [each.step for each in SavedCheckpoints(self._reader).own if each.step is not None]
        return bool(steps) and max(steps) < self.reading.step


@dataclass(frozen=True)
class Moment:
    ending: RunEnding
    reading: Reading
    """Its step is always set, if there is a curve."""
    checkpoint: Path | None
    checkpoint_step: float | None
    metrics: dict[str, float]
    tags: TagValues | None
    warnings: list[str] = field(default_factory=list)


def decide_moment(spec: RunSpec, reader: CurveReader, saved: SavedCheckpoints, ending: RunEnding) -> Moment:
    warnings: list[str] = []
    reading = _read_curve(spec, reader, ending, warnings)
    ending = _with_answer(ending, reading, is_speed=spec.objective.is_speed)
    is_completed = ending.outcome is Outcome.COMPLETED
    if spec.objective.deadline and is_completed and not reading.has_answer:
        warnings.append(f"It finished in less than {duration(spec.objective.deadline)}, so its score is from its end.")

    if spec.objective.rule == "best" and reading.score is not None:
        reading, checkpoint = _best_saved(spec, reader, saved, reading, warnings)
    elif reading.step is not None and (spec.objective.deadline or reader.first_true_point is None):
        checkpoint = saved.nearest(reading.step)
    else:
        checkpoint = saved.last()  # a run that has reached its target is at it from then on
    checkpoint_step = _step_of(checkpoint, reader)
    if is_completed and checkpoint:
        warnings += _doubts_about(checkpoint, spec, reader, saved, reading)

    step = reading.step
    if spec.evaluation and checkpoint_step is not None:
        step = checkpoint_step
    tags = _tags_at(spec, reader, step) if ending.outcome in _MAY_BE_RANKED else None
    metrics = kept_values(_values_at(spec, reader, tags), spec.named_tags)
    path = _own_copy(checkpoint, spec) if is_completed else _path_if_own(checkpoint)
    return Moment(ending, reading, path, checkpoint_step if path else None, metrics, tags, warnings)


def metrics_again(spec: RunSpec, started: float, step: float | None) -> dict[str, float]:
    """The metrics of an ended run, read again from its logs. Empty if the logs cannot be reached."""
    reader = replay(spec, started)
    if not reader.latest:
        return {}
    return kept_values(_values_at(spec, reader, _tags_at(spec, reader, step)), spec.named_tags)


def _values_at(spec: RunSpec, reader: CurveReader, tags: TagValues | None) -> dict[str, float]:
    if tags is None:
        return reader.last_values
    before_resume = dict(reader.resume_point.last_values) if reader.resume_point else {}
    return before_resume | tags.means(spec.objective.window)


def _tags_at(spec: RunSpec, reader: CurveReader, step: float | None) -> TagValues:
    """The moment may lie in a run that this one went on from."""
    until = math.inf if step is None else step
    is_at_end = until >= reader.curve.steps[-1] if reader.curve.count else step is None
    if is_at_end and not reader.is_cut_back and reader.first_true_point is not None:
        return TagValues(reader)  # with what a last evaluation logged
    for earlier in spec.earlier:
        if reader.resume_point is None or until > (reader.resume_point.expected_step or 0):
            break
        reader = replay(replace(spec, folder=earlier.folder), earlier.started)
    return TagValues(reader, until)


def _read_curve(spec: RunSpec, reader: CurveReader, ending: RunEnding, warnings: list[str]) -> Reading:
    objective, curve = spec.objective, reader.curve
    if not curve.count:
        return Reading()
    last_step = curve.steps[-1]
    if reader.first_true_point is None:
        if ending.outcome is Outcome.COMPLETED:
            warnings.append(_without_true_point(reader))
    elif objective.window and _has_distorted_window(reader, objective.window):
        curve = Curve(values=curve.values[reader.first_true_point :], count=curve.count)
        warnings.append("It was continued so late that its score is from fewer points than the others'.")
    elif objective.window and reader.resume_point and not reader.resume_point.steps:
        curve = _with_lost_points(curve, reader.resume_point.start)
    reading = Reducer(objective).at_end(curve, reader.env_steps)
    if reading.score is not None and not math.isfinite(reading.score):
        reading = Reading()
    if gap := _gap_around(reading.step or -1, reader.gaps):
        reading = _after_gap(spec, reader, reading, gap[1])
        warnings.append("Its score falls where a resume distorted its curve, so the next true point was taken.")
    return replace(reading, step=last_step) if reading.step is None else reading


def _without_true_point(reader: CurveReader) -> str:
    if reader.curriculum.tags_behind:
        tags = listing(reader.curriculum.tags_behind)
        return (
            f"After it was continued, its curriculum never got back to where it was ({tags}). "
            "So its result is from before that, and it is ranked only if no other run is."
        )
    return "It logged no undistorted point after it was continued, so its result is from before that."


def _has_distorted_window(reader: CurveReader, window: str) -> bool:
    resume_point, curve = reader.resume_point, reader.curve
    if resume_point is None or reader.first_true_point is None:
        return False
    is_short = curve.count - reader.first_true_point < longest_window(curve.count, window)
    return resume_point.is_late or (bool(resume_point.curriculum) and is_short)


def _with_lost_points(curve: Curve, start: float) -> Curve:
    """The points before the checkpoint never reached the disk. Stand-ins give the window its usual length."""
    stride = (curve.steps[-1] - curve.steps[0]) / (curve.count - 1) if curve.count > 1 else 0
    lost = max(0, math.ceil((curve.steps[0] - start) / stride) - 1) if stride else 0
    return Curve(values=[curve.values[0]] * lost + list(curve.values), count=curve.count + lost)


def _after_gap(spec: RunSpec, reader: CurveReader, reading: Reading, step: float) -> Reading:
    curve, objective = reader.curve, spec.objective
    index = curve.steps.index(step)
    if not objective.is_speed:
        return replace(reading, step=step, score=curve.values[index])
    score = curve.seconds[index] if objective.counts_seconds else reader.env_steps.at(step)
    return replace(reading, step=step, score=score)


def _with_answer(ending: RunEnding, reading: Reading, is_speed: bool) -> RunEnding:
    """What a run does after its answer must not count, or its outcome would depend on how soon it was ended."""
    if ending.outcome is Outcome.COMPLETED or ending.failed_to_continue:
        return ending
    if reading.has_answer:
        if ending.outcome in (Outcome.STOPPED, Outcome.INTERRUPTED):
            return HAS_ANSWER
        return replace(HAS_ANSWER, warning=f"It ended {ending.outcome} after its score was settled.")
    has_score = reading.miss is not None or reading.score is not None
    if is_speed and ending.outcome is Outcome.TIMED_OUT and has_score:
        return RunEnding(Outcome.COMPLETED, ending.reason, has_ended_early=True)
    return ending


def _best_saved(
    spec: RunSpec, reader: CurveReader, saved: SavedCheckpoints, peak: Reading, warnings: list[str]
) -> tuple[Reading, Saved | None]:
    """A peak that was not saved is no policy. So the score is the best that any checkpoint earned."""
    curve, sign = reader.curve, spec.objective.curve_sign
    readings = _readings_at_checkpoints(reader, saved)
    for reading in sorted(readings, key=lambda each: (sign * (each.score or 0.0), each.step), reverse=True):
        checkpoint = saved.nearest(reading.step or 0)
        if checkpoint is None or _step_of(checkpoint, reader) != reading.step:
            continue
        finite = list(filter(math.isfinite, curve.values))
        if abs((peak.score or 0.0) - (reading.score or 0.0)) > _NEAR * (max(finite) - min(finite)):
            warnings.append("It saved no checkpoint near its peak, so its best checkpoint is scored. Save more often.")
        return reading, checkpoint
    return peak, saved.nearest(peak.step or 0)


def _readings_at_checkpoints(reader: CurveReader, saved: SavedCheckpoints) -> list[Reading]:
    """One for each step that has a checkpoint and a true score."""
    curve = reader.curve
    steps = {_step_of(each, reader) for each in [*saved.own, *saved.inherited]}
    readings = []
    for step in steps:
        if step is None or step <= curve.steps[0]:
            continue
        reading = _reading_at(curve, step)
        if reading.score is not None and _gap_around(step, reader.gaps) is None:
            readings.append(reading)
    return readings


def _reading_at(curve: Curve, step: float) -> Reading:
    index = bisect_right(curve.steps, step) - 1
    if index == curve.count - 1:  # it has no neighbours on one side
        return Reading(score_curve(curve.values, "auto"), step)
    score = smoothed_at(curve.values, index)
    if math.isfinite(score) and math.isfinite(curve.values[index]):
        return Reading(score, step)
    return Reading(None, step)


def _gap_around(step: float, gaps: Sequence[Sequence[float]]) -> Sequence[float] | None:
    for gap in gaps:
        if gap[0] < step < gap[1]:
            return gap
    return None


def _step_of(checkpoint: Saved | None, reader: CurveReader) -> float | None:
    if checkpoint is None or checkpoint.step is None:
        return None
    if reader.is_cut_back or not reader.latest:
        return checkpoint.step
    return min(checkpoint.step, reader.extent.furthest_step)


def _doubts_about(
    checkpoint: Saved, spec: RunSpec, reader: CurveReader, saved: SavedCheckpoints, reading: Reading
) -> list[str]:
    doubts = []
    if rivals := saved.rivals_of(checkpoint):
        names = listing([each.path.name for each in [checkpoint, *rivals]])
        doubts.append(
            f"It saved {names} at one step, and the first is taken for the policy. "
            "To choose, set `trainer: {checkpoints: ...}`."
        )
    step, extent = _step_of(checkpoint, reader), reader.extent
    if step is None or reading.step is None or spec.evaluation:
        return doubts
    distance = reading.step - step if spec.objective.is_speed else abs(reading.step - step)
    if distance > max(extent.position.stride, _NEAR * (extent.furthest_step - extent.start)):
        doubts.append(
            f"Its checkpoint is from step {number(step)}, but its score from step {number(reading.step)}, where it "
            "saved none. Let it save at its end, or more often."
        )
    return doubts


def _own_copy(checkpoint: Saved | None, spec: RunSpec) -> Path | None:
    """An earlier run's checkpoint is copied, because keep_checkpoints may delete it."""
    if checkpoint is None or not checkpoint.run:
        return _path_if_own(checkpoint)
    copy = spec.folder.work / COPY_FOLDER / checkpoint.path.name
    with contextlib.suppress(OSError):
        copy_checkpoint(checkpoint.path, copy, edit=None)
        return copy
    return checkpoint.path


def _path_if_own(checkpoint: Saved | None) -> Path | None:
    if checkpoint is None or checkpoint.run:
        return None
    return checkpoint.path
