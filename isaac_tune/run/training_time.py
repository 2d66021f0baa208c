"""A run's training time, by the times in its own records: without start-up, suspensions and repeated training."""

from __future__ import annotations

import time
from bisect import bisect_right
from collections.abc import Sequence

from isaac_tune.run.lineage import Origin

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
    def __init__(self, suspensions: Suspensions, origin: Origin | None) -> None:
        self.seconds = 0.0
        self.knows_its_start = False
        self._suspensions = suspensions
        self._origin = origin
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
        """The steps before it took as long as the same number after it. Gives the seconds that were added."""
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
        origin = self._origin
        if origin and origin.seconds:
            last = max(0, bisect_right(origin.steps, position) - 1)
            pace = origin.seconds[last] / max(1.0, origin.steps[last] - origin.start)
            self.seconds = max(0.0, origin.seconds[last] + pace * (position - origin.steps[last]))
        elif origin:  # its curve has no point yet
            self.seconds = origin.checkpoints[0].seconds
        self.knows_its_start = origin is not None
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
