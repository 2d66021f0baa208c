"""What comes of a task: its output, shown live and kept in a file, and how it ended."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import signal
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from isaac_tune.process.console import CappedLog, OutputScanner
from isaac_tune.process.tree import Exit
from isaac_tune.text import count, duration, printable, shorten, without_escapes
from isaac_tune.trainers.resolution import resolve

_LONGEST_LINE = 1 << 16
_UNFINISHED_LINE_SECONDS = 2.0


class Ending(str, Enum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    LOST = "lost"
    """Its worker or its node went away."""
    CANCELLED = "cancelled"
    NOT_STARTED = "not_started"


@dataclass(frozen=True)
class TaskResult:
    name: str
    outcome: Ending
    reason: str = ""
    exit_code: int | None = None
    seconds: float | None = None
    node: str | None = None
    node_id: str | None = None
    log: str | None = None


def describe_exit(code: int) -> str:
    names = {-number.value: number.name for number in signal.Signals}
    return f"killed by {names.get(code, f'signal {-code}')}" if code < 0 else f"exit code {code}"


def judge(exit_: Exit, output: OutputScanner) -> tuple[Ending, str]:
    last_lines = output.last_lines()
    if exit_.by_machine:
        return Ending.LOST, "its node ended it"
    if exit_.code < 0:
        return Ending.FAILED, describe_exit(exit_.code)
    if exit_.code:
        last_words = last_lines[-1].strip() if last_lines else describe_exit(exit_.code)
        return Ending.FAILED, output.exception or last_words
    if output.exception is None:
        return Ending.SUCCEEDED, ""
    # Isaac Sim exits 0 after an exception, once it has logged its shutdown. Another program may have recovered,
    # as torchrun does when its peer leaves the exit barrier first.
    is_unfinished_training = output.directories and not output.end_lines
    if is_unfinished_training:
        telling = last_lines
    elif output.exception_was_logged:
        telling = []
    else:
        telling = last_lines[-1:]
    if any(output.exception[:100] in line for line in telling):
        return Ending.FAILED, f"it exited 0 after a traceback: {output.exception}"
    return Ending.SUCCEEDED, f"it printed a traceback on the way: {output.exception}"


def table(results: Sequence[TaskResult]) -> str:
    rows = [("task", "outcome", "exit", "time", "node", "reason"), *map(_row, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def tally(results: Sequence[TaskResult]) -> str:
    counts = Counter(result.outcome for result in results)
    parts = (f"{counts[ending]} {ending.value.replace('_', ' ')}" for ending in Ending if counts[ending])
    return f"{count(len(results), 'task')}: {', '.join(parts)}"


def say(text: str) -> None:
    """Print a line. A closed terminal or pipe is no error: the tasks go on, and their files get everything."""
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
        """Call this also when there is no data, so that a prompt or a progress bar without a newline is shown."""
        now = time.monotonic()
        *lines, rest = (self._unfinished + self._decoder.decode(data, final)).split("\n")
        if lines or not self._unfinished:
            self._unfinished_since = now
        is_overdue = len(rest) > _LONGEST_LINE or now - self._unfinished_since > _UNFINISHED_LINE_SECONDS
        if rest and (final or is_overdue):
            lines, rest = [*lines, rest], ""
        self._unfinished = rest
        if lines:
            # After a carriage return, a terminal would show only what follows it.
            say(without_escapes("\n".join(self._prefix + line.rstrip("\r").rpartition("\r")[2] for line in lines)))


class Transcript:
    """A task's output: kept in a file, scanned for errors, and shown if `is_live`."""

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


def _row(result: TaskResult) -> tuple[str, ...]:
    exit_code = "-" if result.exit_code is None else str(result.exit_code)
    time_taken = "-" if result.seconds is None else duration(result.seconds)
    reason = shorten(result.reason.partition("\n")[0], 160)
    return result.name, result.outcome.value, exit_code, time_taken, result.node or "-", reason
