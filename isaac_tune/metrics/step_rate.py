"""How fast a run advances, by the times in its own records."""

from __future__ import annotations


class StepRate:
    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._last: tuple[float, int] | None = None

    def advance(self, wall_time: float, step: int) -> float | None:
        """The steps a second since the last advance."""
        before, self._last = self._last, (wall_time, step)
        self._first = self._first or self._last
        return _rate(before, self._last)

    @property
    def steps_per_second(self) -> float | None:
        return _rate(self._first, self._last)


def _rate(earlier: tuple[float, int] | None, later: tuple[float, int] | None) -> float | None:
    if earlier is None or later is None or later[0] <= earlier[0]:
        return None
    return (later[1] - earlier[1]) / (later[0] - earlier[0])
