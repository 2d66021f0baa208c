"""The signals that ask a sweep to stop cleanly."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)


class StopRequest:
    """Remembers the first signal. Acting on it is the main loop's job, so a journal line is never cut in half."""

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self.was_asked = False
        """Whether `isaac-tune stop` made the request, so that no trainer got a signal."""
        self._previous: dict[int, Any] = {}

    def set(self, number: int = signal.SIGTERM, _frame: object = None) -> None:
        self.signal_number = self.signal_number or number

    def ask(self) -> None:
        self.was_asked = self.was_asked or self.signal_number is None
        self.set()

    @contextmanager
    def listening(self) -> Iterator[StopRequest]:
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
        if self._previous.get(signal.SIGHUP) is signal.SIG_IGN:
            del self._previous[signal.SIGHUP]  # under nohup, a closed terminal is no request to stop
        self.install_handlers()
        try:
            yield self
        finally:
            for number, handler in self._previous.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def listens_to(self, number: int) -> bool:
        return number in self._previous

    def install_handlers(self) -> None:
        for number in self._previous:
            signal.signal(number, self.set)
