"""A trainer's console output: read for what it tells about the run, and kept on disk within a limit."""

from __future__ import annotations

import codecs
import contextlib
import re
import time
from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from isaac_tune.masking import Secrets, masked
from isaac_tune.text import shorten, without_escapes

DIRECTORY_BANNER = "[INFO] Logging experiment in directory: "
NAME_BANNER = "Exact experiment name requested from command line: "
LINES_OF_A_SOUND_RUN = 5
"""How many last lines are kept of a run that has no failure to explain."""

_DIRECTORY = re.compile(r"Logging experiment in directory:?[ \t]*(.+?)\s*(?=Exact experiment name|$)")
_NAME = re.compile(r"Exact experiment name requested from command line:?[ \t]*(.+?)\s*(?=\[INFO\]|$)")
_TRACEBACK = "Traceback (most recent call last)"
_WORTH_A_LOOK = ("xperiment", _TRACEBACK)
_WRAPPER_ERROR = re.compile(r"ChildFailedError|CalledProcessError")
_TIME_OF_DAY = re.compile(r"\d\d:\d\d:\d\d")
_LONGEST_LINE = 8192
_KEPT_LINES = 40
_MOST_BANNERS = 16

_KEPT_PARTS = 4  # the head and the tail of a capped log each take a quarter of its limit
_GAP = re.compile(rb"\n\[isaac_tune: ([\d,]+) bytes left out here\]\n")
_CHUNK = 2**20


class OutputScanner:
    """Follows output for the banners, the end of training, tracebacks and the last lines."""

    def __init__(self, end_line: re.Pattern[str] | None = None, secrets: Secrets | None = None) -> None:
        self._end_line = end_line
        self._secrets = secrets or {}
        self.directories: list[str] = []
        self.names: list[str] = []
        self.line_count = 0
        self.first_banner_line: int | None = None
        self.end_lines: list[tuple[float, str]] = []
        """The latest lines that match `end_line`, each with the time at which it was read."""
        self.traceback_time: float | None = None
        self.exception: str | None = None
        self.exception_was_logged = False
        """Whether a logger printed the exception, with a time before each line. Such an exception was likely caught."""
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._partial = ""
        self._recent: deque[str] = deque(maxlen=_KEPT_LINES)
        self._traceback_prefix: str | None = None

    def feed(self, data: bytes) -> None:
        """Take more output; b"" is its end."""
        text = self._partial + self._decoder.decode(data, final=not data) + ("" if data else "\n")
        cut = max(text.rfind("\n"), text.rfind("\r")) + 1
        self._partial = text[cut:][-_LONGEST_LINE:]
        whole = without_escapes(text[:cut])
        lines = whole.replace("\r", "\n").split("\n")
        if self._traceback_prefix is None and not self._is_worth_a_look(whole):
            self._recent.extend(line for line in lines[-4 * _KEPT_LINES :] if line.strip())
            self.line_count += whole.count("\n")
            return
        for number, line in enumerate(whole.split("\n"), start=self.line_count + 1):
            for part in filter(str.strip, line.split("\r")):
                self._read_line(part[-_LONGEST_LINE:], number)
        self.line_count += whole.count("\n")

    def last_lines(self, count: int = 15) -> list[str]:
        lines = [*self._recent.copy(), without_escapes(self._partial)]  # a prompt has no newline
        return [self._quoted(line.rstrip()) for line in lines if line.strip()][-count:]

    def _quoted(self, line: str) -> str:
        """The line is masked before it is shortened, since a secret that is cut off would not be found."""
        return shorten(masked(line, self._secrets), 300)

    def _is_worth_a_look(self, text: str) -> bool:
        return any(phrase in text for phrase in _WORTH_A_LOOK) or self._has_end_line(text)

    def _has_end_line(self, text: str) -> bool:
        return bool(self._end_line and self._end_line.search(text))

    def _read_line(self, line: str, number: int) -> None:
        for pattern, found in ((_DIRECTORY, self.directories), (_NAME, self.names)):
            match = pattern.search(line)
            if match and match.group(1) not in found and len(found) < _MOST_BANNERS:
                found.append(match.group(1))
                self.first_banner_line = self.first_banner_line or number
        if self._has_end_line(line):
            self.end_lines = [*self.end_lines[-_KEPT_LINES:], (time.time(), line)]
        self._follow_traceback(line)
        self._recent.append(line)

    def _follow_traceback(self, line: str) -> None:
        if line.rstrip(": ").endswith(_TRACEBACK):
            is_shutdown_noise = bool(self._recent) and "Exception ignored" in self._recent[-1]
            if not is_shutdown_noise:
                self._traceback_prefix = line.partition(_TRACEBACK)[0]
                self.traceback_time = time.time()
        elif (prefix := self._traceback_prefix) is not None:
            # Launchers and loggers put a prefix such as "[rank0]: " or a time before each line.
            has_prefix = prefix.endswith(" ") and line[:1] == prefix[:1]
            body = line[len(prefix) :] if has_prefix else line
            if body[:1].strip():
                self._traceback_prefix = None
                if self.exception is None or not _WRAPPER_ERROR.search(body):
                    self.exception = self._quoted(body.strip())
                    self.exception_was_logged = bool(_TIME_OF_DAY.search(prefix))


def last_message(lines: Sequence[str]) -> list[str]:
    """The last line, if there is one. If the lines end in an error box of tyro or Typer, the box's first lines."""
    tops = [index for index, line in enumerate(lines) if line.startswith("╭")]
    if not tops or not lines[-1].startswith("╰"):
        return list(lines[-1:])
    inside = [line.strip("│ ") for line in lines[tops[-1] + 1 : -1]]
    return [" ".join(takewhile(lambda line: not line.startswith("─"), inside)).strip()]


class CappedLog:
    """A file that keeps the head and the tail of what is written to it, in at most `limit` bytes."""

    def __init__(self, path: Path, limit: int) -> None:
        self._file = path.open("w+b", buffering=0)
        self._limit = limit
        self._kept = limit // _KEPT_PARTS
        self._size = self._total = 0

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), self._kept):
            piece = data[start : start + self._kept]
            with contextlib.suppress(OSError):  # a full disk must not block the trainer
                if self._size + len(piece) > self._limit:
                    self._drop_middle()
                self._size += self._file.write(piece)
            self._total += len(piece)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()

    def _drop_middle(self) -> None:
        self._file.seek(self._size - self._kept)
        tail = self._file.read(self._kept)
        self._file.seek(self._kept)
        self._file.write(_gap(self._total - 2 * self._kept) + tail)
        self._size = self._file.truncate()


class LogFollower:
    """Reads a `CappedLog` as it grows, and keeps its place when the middle is dropped."""

    def __init__(self, path: Path, limit: int) -> None:
        self._path = path
        self._kept = limit // _KEPT_PARTS
        self._passed = 0
        """How many of the bytes ever written to the log have been read or skipped."""

    def read(self) -> bytes:
        """The next piece, or nothing if there is none yet. Raises `OSError`."""
        with self._path.open("rb") as file:
            file.seek(self._kept)
            gap = _GAP.match(file.read(80))
            left_out = int(gap[1].replace(b",", b"")) if gap else 0
            if self._passed < self._kept:
                place, size = self._passed, min(_CHUNK, self._kept - self._passed)
            elif (missed := self._kept + left_out - self._passed) > 0:
                self._passed += missed
                return _gap(missed)
            else:
                place, size = self._passed - left_out + (gap.end() if gap else 0), _CHUNK
            file.seek(place)
            piece = file.read(size)
        self._passed += len(piece)
        return piece


def _gap(size: int) -> bytes:
    return f"\n[isaac_tune: {size:,} bytes left out here]\n".encode()
