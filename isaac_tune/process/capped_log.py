"""Console output on disk, within a limit."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

_KEPT_PARTS = 4
_GAP = re.compile(rb"\n\[isaac_tune: ([\d,]+) bytes left out here\]\n")
_CHUNK = 2**20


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
        """How many of the bytes that were written to it lie behind."""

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
