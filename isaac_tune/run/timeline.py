"""When a run logged each step. It tells which step a file is from, whatever the file is called."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_right


class Timeline:
    def __init__(self) -> None:
        self._times, self._positions = array("d"), array("d")

    def add(self, wall_time: float, position: float) -> None:
        self._times.append(max(wall_time, self._times[-1]) if self._times else wall_time)
        self._positions.append(position)

    def position_at(self, wall_time: float) -> float | None:
        """The last one that had been logged by then. None before the first."""
        logged = bisect_right(self._times, wall_time)
        return self._positions[logged - 1] if logged else None

    def position_after(self, wall_time: float) -> float:
        """The first one that was logged later. Infinite after the last."""
        logged = bisect_right(self._times, wall_time)
        return self._positions[logged] if logged < len(self._positions) else math.inf

    def is_over_at(self, wall_time: float) -> bool:
        return bool(self._times) and wall_time >= self._times[-1]

    def first_past(self, position: float) -> tuple[float, float] | None:
        """The time and the position at which the run went past this one."""
        index = bisect_right(self._positions, position)
        return (self._times[index], self._positions[index]) if index < len(self._times) else None
