"""The objective's points, put in the order of training: stray points are left out, and phases are joined."""

from __future__ import annotations

from array import array
from typing import NamedTuple

from isaac_tune.extent.position import Position
from isaac_tune.model import Curve

_POINTS_THAT_MAKE_A_PHASE = 3


class Point(NamedTuple):
    step: int
    value: float
    is_position: bool
    """Whether its step is the training progress. If not, as when it counts seconds, it lies at the current position."""


class CurveBuilder:
    """A point at an earlier step is held back. It is a stray unless more follow it, each at a later step."""

    def __init__(self, position: Position) -> None:
        self.last_step: int | None = None
        self.held: list[Point] = []
        self._position = position
        self._positions = array("d")
        self._values = array("d")
        self._strays = 0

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
        return Curve(steps, self._values, len(self))

    def warnings(self) -> list[str]:
        warnings = []
        if self._position.phases > 1:
            warnings.append("Its steps began again, so its phases were joined into one curve, and the last is scored.")
        if self._strays or self.held:
            warnings.append("Points of the metric came at an earlier step than the one before, and were left out.")
        return warnings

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
        self._positions.append(position)
        self._values.append(point.value)
