"""A run's steps against time, by its own records: its training time, its pace, and when it logged each step."""

from __future__ import annotations

import math
import time
from array import array
from bisect import bisect_right
from collections.abc import Sequence

from isaac_tune.run.resume_point import ResumePoint

_LONGEST_TIME_BETWEEN_LOOKS = 2.0


class Suspensions:
    """When the trainer may have stood still, as pairs of wall times."""

    def __init__(self, spans: Sequence[Sequence[float]] = ()) -> None:
        self.spans = [list(span) for span in spans]
        self._last_look = time.time()

    def look(self, is_trainer_stopped: bool) -> bool:
        """Whether a span has begun or grown. A scheduler stops the watcher too, which shows as a late look."""
        before, self._last_look = self._last_look, time.time()
        if not is_trainer_stopped and self._last_look - before < _LONGEST_TIME_BETWEEN_LOOKS:
            return False
        if self.spans and self.spans[-1][1] == before:
            self.spans[-1][1] = self._last_look
        else:
            self.spans.append([before, self._last_look])
        return True

    def seconds_between(self, start: float, end: float) -> float:
        return sum(max(0.0, min(end, until) - max(start, since)) for since, until in self.spans)


class TrainingClock:
    def __init__(self, suspensions: Suspensions, resume_point: ResumePoint | None) -> None:
        self.seconds = 0.0
        self.knows_its_start = False
        self._suspensions = suspensions
        self._resume_point = resume_point
        self._first: tuple[float, int, float] | None = None
        """The wall time, position and training time of the first scalar."""
        self._last = (0.0, 0)

    def tick(self, wall_time: float, position: int) -> None:
        if self._first is None:
            self._begin(wall_time, position)
        elif wall_time > self._last[0]:
            self.seconds += self._awake_seconds(wall_time, position)
        self._last = (wall_time, position)

    def had_time_for(self, steps: float, launched: float) -> bool:
        """Whether it could have trained that many steps before its first scalar, at up to twice its pace since."""
        if self._first is None:
            return False
        wall_time, position, seconds = self._first
        pace = (self.seconds - seconds) / max(1, self._last[1] - position)
        return steps * pace / 2 <= wall_time - launched

    def add_time_before_first_scalar(self, start: float, launched: float) -> float:
        """The steps before the first scalar are taken to be as fast as those after it. Gives the seconds added."""
        assert self._first
        wall_time, position, _ = self._first
        missing, done = position - start, self._last[1] - position
        if done < max(1, missing):
            return 0.0
        self.knows_its_start = True
        lead = max(0.0, min(self.seconds * missing / done, wall_time - launched))
        self.seconds += lead
        self._first = (wall_time, position, lead)
        return lead

    def _begin(self, wall_time: float, position: int) -> None:
        resume_point = self._resume_point
        if resume_point and resume_point.seconds:
            last = max(0, bisect_right(resume_point.steps, position) - 1)
            pace = resume_point.seconds[last] / max(1.0, resume_point.steps[last] - resume_point.start)
            self.seconds = max(0.0, resume_point.seconds[last] + pace * (position - resume_point.steps[last]))
        elif resume_point:  # its curve has no point yet
            self.seconds = resume_point.checkpoints[0].seconds
        self.knows_its_start = resume_point is not None
        self._first = (wall_time, position, self.seconds)

    def _awake_seconds(self, wall_time: float, position: int) -> float:
        """If only the watcher stood still, the steps still took their usual time."""
        assert self._first
        (last_time, last_position), (_, first_position, first_seconds) = self._last, self._first
        elapsed = wall_time - last_time
        asleep = self._suspensions.seconds_between(last_time, wall_time) if self._suspensions.spans else 0.0
        if not asleep:
            return elapsed
        pace = (self.seconds - first_seconds) / max(1, last_position - first_position)
        return min(elapsed, max(elapsed - asleep, pace * (position - last_position)))


class Timeline:
    def __init__(self) -> None:
        self._times, self._positions = array("d"), array("d")

    def add(self, wall_time: float, position: float) -> None:
        self._times.append(max(wall_time, self._times[-1]) if self._times else wall_time)
        self._positions.append(position)

    def position_at(self, wall_time: float) -> float | None:
        """The last position that had been logged by then. None before the first."""
        logged = bisect_right(self._times, wall_time)
        return self._positions[logged - 1] if logged else None

    def position_after(self, wall_time: float) -> float:
        """The first position that was logged later. Infinite after the last."""
        logged = bisect_right(self._times, wall_time)
        return self._positions[logged] if logged < len(self._positions) else math.inf

    def is_over_at(self, wall_time: float) -> bool:
        return bool(self._times) and wall_time >= self._times[-1]

    def first_past(self, position: float) -> tuple[float, float] | None:
        """The time and the position at which the run went past `position`."""
        index = bisect_right(self._positions, position)
        return (self._times[index], self._positions[index]) if index < len(self._times) else None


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
