"""Recurring work that must take no more than a small fraction of the time."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager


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
