"""Time that was really spent, and recurring work that must take only a small fraction of it."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_GAP = 5.0


class AwakeClock:
    """Seconds since it was made. Read it at least every few seconds: a longer gap is taken for a suspension."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_reading = time.monotonic()
        self._seconds = 0.0
        self.suspensions = 0

    def now(self) -> float:
        with self._lock:
            reading = time.monotonic()
            gap = reading - self._last_reading
            if gap > _LONGEST_GAP:
                self.suspensions += 1
            self._seconds += min(max(gap, 0.0), _LONGEST_GAP)
            self._last_reading = reading
            return self._seconds


class Throttle:
    """The pause after a turn grows with its cost. One slow turn may be a stall of the machine, so it takes two."""

    def __init__(self, duty_cycle: float, first_pause: float = 0.0) -> None:
        self._duty_cycle = duty_cycle
        self._due = time.monotonic() + first_pause
        self._last_cost = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def turn(self, shortest_pause: float) -> Iterator[None]:
        began = time.monotonic()
        yield
        cost = time.monotonic() - began
        self._due = began + max(shortest_pause, min(cost, self._last_cost) / self._duty_cycle)
        self._last_cost = cost
