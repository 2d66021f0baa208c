"""The objective's points, put in the order of training: stray points are left out, and phases are joined."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from isaac_tune.model import Curve
from isaac_tune.run.extent import Position
from isaac_tune.run.resume_point import ResumePoint

_POINTS_THAT_MAKE_A_PHASE = 3


class Point(NamedTuple):
    step: int
    value: float
    is_position: bool
    """Whether its step is the training progress. If not, as when it counts seconds, it lies at the current position."""
    seconds: float


class CurveBuilder:
    """A point at an earlier step is held back. It is a stray unless more follow it, each at a later step."""

    def __init__(self, position: Position, resume_point: ResumePoint | None = None) -> None:
        self.last_step: int | None = None
        self.held: list[Point] = []
        self._position = position
        self._resume_point = resume_point
        self._positions, self._values, self._seconds = array("d"), array("d"), array("d")
        self.gaps: list[list[float]] = []
        if resume_point:
            self._inherit(resume_point, until=math.inf if resume_point.step is None else resume_point.step)
        self.first_position: int | None = None
        """The position of the run's own first point."""
        self.first_true_point: int | None = None if resume_point else 0
        """The index of the first undistorted point. None while a continuation has logged only distorted ones."""
        self._distorted_until = resume_point.distorted_until if resume_point else -1
        self.is_curriculum_behind = False
        """While the curriculum is behind, a continuation's points count as distorted too."""
        self._strays = 0
        self._is_checkpoint_misplaced = False

    def __len__(self) -> int:
        return len(self._values)

    def add(self, point: Point) -> None:
        if self.last_step is None or point.step >= self.last_step:
            self._drop_held()
            self._append(point)
            return
        if self.held and point.step < self.held[-1].step:
            self._drop_held()
        self.held.append(point)
        if self.steps_held >= _POINTS_THAT_MAKE_A_PHASE:
            self._begin_phase()

    @property
    def steps_held(self) -> int:
        return len({point.step for point in self.held})

    def curve(self, counts_points: bool) -> Curve:
        steps = range(len(self)) if counts_points else self._positions
        return Curve(steps, self._values, len(self), self._seconds)

    def delay(self, seconds: float) -> None:
        """Add `seconds` to every point's time, because training began earlier than was thought."""
        self._seconds = array("d", (each + seconds for each in self._seconds))

    def warnings(self) -> list[str]:
        warnings = []
        if self._position.phases > 1:
            warnings.append("Its steps began again, so its phases were joined into one curve, and the last is scored.")
        if self._strays or self.held:
            warnings.append("Points of the metric came at an earlier step than the one before, and were left out.")
        if self._is_checkpoint_misplaced:
            warnings.append(
                "It went on far past the step in its checkpoint's name. If that number counts something else, set "
                "`trainer: {checkpoint_step: ...}`."
            )
        return warnings

    def _inherit(self, resume_point: ResumePoint, until: float) -> None:
        kept = bisect_right(resume_point.steps, until)
        self._positions = array("d", resume_point.steps[:kept])
        self._values = array("d", resume_point.values[:kept])
        self._seconds = array("d", resume_point.seconds[:kept])
        self.gaps = [list(gap) for gap in resume_point.gaps if gap[0] < until]

    def _begin_at(self, position: int) -> None:
        """A checkpoint may be named by its iteration, while the steps count environment steps."""
        self.first_position = position
        resume_point = self._resume_point
        if resume_point is None or resume_point.step is None or len(resume_point.steps) < 2:
            return
        expected = max(resume_point.step, resume_point.distorted_until)
        stride = (resume_point.steps[-1] - resume_point.steps[0]) / (len(resume_point.steps) - 1)
        if position - expected > max(3 * stride, expected - resume_point.start):
            self._is_checkpoint_misplaced = True
            self._inherit(resume_point, until=position - 1)
            if resume_point.distorted_until >= 0:
                self._distorted_until += position - resume_point.step

    def _drop_held(self) -> None:
        if self.held:
            self._strays += len(self.held)
            self.held = []

    def _begin_phase(self) -> None:
        points, self.held = self.held, []
        self._position.begin_phase(points[0].step if points[0].is_position else 0)
        for point in points:
            if point.is_position and point.step > self._position.highest_step:
                self._position.advance(point.step)
            self._append(point)

    def _append(self, point: Point) -> None:
        self.last_step = point.step
        position = self._position.of(point.step) if point.is_position else self._position.current
        if self.first_true_point is None:
            if self.first_position is None:
                self._begin_at(position)
            if position <= self._distorted_until or self.is_curriculum_behind:
                return
            self._join(position, point)
        self._positions.append(position)
        self._values.append(point.value)
        self._seconds.append(max(point.seconds, self._seconds[-1] if self._seconds else 0.0))

    def _join(self, position: int, point: Point) -> None:
        """A straight line leads from the inherited points to this one, so that the curve has its usual density."""
        kept = bisect_left(self._positions, position)
        del self._positions[kept:], self._values[kept:], self._seconds[kept:]
        if kept > 1:
            last = self._positions[-1]
            stride = max(1.0, (last - self._positions[0]) / (kept - 1))
            parts = round((position - last) / stride)
            if parts > 1 and (self._distorted_until >= 0 or parts > 2):
                self.gaps.append([last, position])
                _fill(self._positions, position, parts)
                _fill(self._values, point.value, parts)
                _fill(self._seconds, point.seconds, parts)
        self.first_true_point = len(self._values)


def _fill(column: array[float], end: float, parts: int) -> None:
    start = column[-1]
    column.extend(start + (end - start) * part / parts for part in range(1, parts))
