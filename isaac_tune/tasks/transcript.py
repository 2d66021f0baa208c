"""A task's output: shown live, line by line under its name, and kept in a file."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from isaac_tune.process.capped_log import CappedLog
from isaac_tune.process.console import OutputScanner
from isaac_tune.text import printable, without_escapes
from isaac_tune.trainers.resolution import resolve

_LONGEST_LINE = 1 << 16
_UNFINISHED_LINE_SECONDS = 2.0


def say(text: str) -> None:
    """Tasks outlive a closed terminal or pipe: their files still get everything."""
    try:
        sys.stdout.write(printable(text) + "\n")
        sys.stdout.flush()
    except OSError:
        with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def log_names(task_names: Sequence[str]) -> list[str]:
    """A file name for each task, which stays inside the folder whatever the task is called."""
    names: dict[str, None] = {}
    for number, task_name in enumerate(task_names, start=1):
        name = re.sub(r"[^\w.-]+", "_", task_name)[:50].strip("._-") or "task"
        while name in names:
            name += f"-{number}"
        names[name] = None
    return [f"{name}.log" for name in names]


class Echo:
    """Prints whole lines, so that two tasks never share one."""

    def __init__(self, name: str) -> None:
        self._prefix = f"[{name}] "
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = ""
        self._unfinished_since = 0.0

    def feed(self, data: bytes, final: bool = False) -> None:
        """Call it without data too, so that a prompt or a progress bar, which ends no line, is shown in time."""
        now = time.monotonic()
        *lines, rest = (self._unfinished + self._decoder.decode(data, final)).split("\n")
        if lines or not self._unfinished:
            self._unfinished_since = now
        if rest and (final or len(rest) > _LONGEST_LINE or now - self._unfinished_since > _UNFINISHED_LINE_SECONDS):
            lines, rest = [*lines, rest], ""
        self._unfinished = rest
        if lines:
            # After a carriage return, a terminal would show only what follows it.
            say(without_escapes("\n".join(self._prefix + line.rstrip("\r").rpartition("\r")[2] for line in lines)))


class Transcript:
    def __init__(self, name: str, path: Path, limit: int, is_live: bool) -> None:
        """Raises `OSError`."""
        self.scanner = OutputScanner(resolve([]).end_line)
        self._log = CappedLog(path, limit)
        self._echo = Echo(name) if is_live else None

    def write(self, data: bytes) -> None:
        if data:
            self._log.write(data)
            self.scanner.feed(data)
        if self._echo:
            self._echo.feed(data)

    def close(self) -> None:
        self._log.close()
        self.scanner.feed(b"")
        if self._echo:
            self._echo.feed(b"", final=True)
