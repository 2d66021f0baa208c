"""Time that was really spent: it neither jumps with the wall clock nor counts a suspension."""

from __future__ import annotations

import threading
import time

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
