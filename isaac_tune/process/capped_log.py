"""Console output on disk, within a limit."""

from __future__ import annotations

import contextlib
from pathlib import Path


class CappedLog:
    """A file that keeps the head and the tail of what is written to it, in at most `limit` bytes."""

    def __init__(self, path: Path, limit: int) -> None:
        self._file = path.open("w+b", buffering=0)
        self._limit = limit
        self._kept = limit // 4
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
        self._file.write(f"\n[isaac_tune: {self._total - 2 * self._kept:,} bytes left out here]\n".encode() + tail)
        self._size = self._file.truncate()
