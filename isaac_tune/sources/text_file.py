"""An incremental reader of a text file with one row to a line, which its writer may also write anew."""

from __future__ import annotations

import math
import os
import time
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

from isaac_tune.sources.arrivals import RowTimes
from isaac_tune.sources.rows import Row, RowScalars, number_in
from isaac_tune.sources.source import WHOLE_FILE, ReadAgain, Scalar, Source

_CHUNK = 1 << 18
_LONGEST_ROW = 1 << 24
_COMPARED_BYTES = 4096


class TextFile(Source):
    """Only whole lines are read. If what was read has changed, the file is read again, and the known rows are skipped.

    Stable-Baselines3 and Lightning write their whole file anew whenever a column is added.
    """

    def __init__(self, path: Path, step_name: str | None, times: RowTimes | None, is_whole: bool = False) -> None:
        """With `is_whole`, the writer has ended well, so a last line counts without its line break."""
        super().__init__(path)
        self._scalars = RowScalars(step_name, path.name, self.flaws)
        self._times = times or RowTimes()
        self._is_whole = is_whole
        self._rows_given = 0
        self._first_row: Row = {}
        self._checksum_given = 0
        self._start_over()

    def read_new(self, final: bool = False) -> Iterator[Scalar]:
        try:
            with self.path.open("rb", buffering=0) as file:  # opened each time, or NFS would serve a stale size
                while (rows := self._next_rows(file.fileno(), final)) is not None:
                    yield from self._new_scalars(rows)
        except OSError:
            return

    @property
    def has_own_steps(self) -> bool:
        return self._scalars.has_step

    @abstractmethod
    def _parse(self, lines: list[bytes]) -> tuple[list[Row], int]:
        """The rows in the lines, and how many of the lines are done with."""

    def _parse_unended(self, line: bytes) -> list[Row]:
        """For a last line without a line break, which may have been cut anywhere."""
        self.flaws[WHOLE_FILE] = (
            f"The last line of {self.path.name} has no line break, so it may be torn, and was left out."
        )
        return []

    def _time_of(self, row: Row, index: int) -> float:
        return self._times.of_row(index)

    def _start_over(self) -> None:
        self._offset = 0
        self._rows_passed = self._checksum_passed = 0
        self._head = self._tail = b""

    def _next_rows(self, descriptor: int, final: bool) -> list[Row] | None:
        """None when there is nothing to do yet."""
        size = _CHUNK
        while True:
            data = os.pread(descriptor, size, self._offset)
            status = os.fstat(descriptor)
            if self._has_changed(descriptor):  # after the read, during which the change may have begun
                self._start_over()
                return [] if final else None  # its writer may be half way through, so look again later
            rows, used = self._rows_in(data, is_last=final and len(data) < size)
            if used or len(data) < size:
                break
            if size >= _LONGEST_ROW:
                used = size
                break
            size *= 4
        if not used:
            return None
        self._check_first_row(rows, status.st_mtime)
        self._note_time(len(rows), status.st_mtime, used / max(used, status.st_size - self._offset), len(data) < size)
        self._offset += used
        self._head += data[: min(used, _COMPARED_BYTES - len(self._head))]
        self._tail = (self._tail + data[:used])[-_COMPARED_BYTES:]
        return rows

    def _rows_in(self, data: bytes, is_last: bool) -> tuple[list[Row], int]:
        """With the number of bytes that they take."""
        lines = data.splitlines(keepends=True)
        unended = b""
        ends_here = data.endswith((b"\n", b"\r")) or (is_last and self._is_whole)
        if lines and not ends_here:
            unended = lines.pop()
        rows, done = self._parse(lines)
        if is_last and done < len(lines):
            self.flaws[WHOLE_FILE] = (
                f"A quote in {self.path.name} is never closed, so the lines after it were left out."
            )
        elif is_last and unended.strip():
            return [*rows, *self._parse_unended(unended)], len(data)
        return rows, sum(map(len, lines[:done]))

    def _has_changed(self, descriptor: int) -> bool:
        head = os.pread(descriptor, len(self._head), 0)
        tail = os.pread(descriptor, len(self._tail), self._offset - len(self._tail))
        return head != self._head or tail != self._tail

    def _check_first_row(self, rows: list[Row], written: float) -> None:
        """A file that begins with another row holds another curve. Raises `ReadAgain`."""
        if self._rows_passed or not rows:
            return
        if not _numbers(self._first_row) <= _numbers(rows[0]):
            self._times.note(0, self._times.last or written)
            raise ReadAgain
        self._first_row = dict(rows[0])

    def _note_time(self, rows: int, written: float, share: float, is_at_end: bool) -> None:
        """`share` is their part of all that is unread. A file server's clock may differ from ours."""
        if not rows:
            return
        written = min(written, time.time())
        before = self._times.last or written
        if not is_at_end:
            written = before + share * (written - before)
        self._times.note(self._rows_passed + rows, max(before, written))

    def _new_scalars(self, rows: list[Row]) -> Iterator[Scalar]:
        first = self._rows_passed
        self._rows_passed += len(rows)
        for index, row in enumerate(rows, start=first):
            cells = frozenset(zip(row, map(str, row.values()), strict=True))
            self._checksum_passed = hash((self._checksum_passed, cells))
            if index >= self._rows_given:
                self._rows_given, self._checksum_given = index + 1, self._checksum_passed
                wall_time = self._time_of(row, index)
                yield from self._scalars.of(row, wall_time, index)
            elif index == self._rows_given - 1 and self._checksum_passed != self._checksum_given:
                raise ReadAgain


def _numbers(row: Row) -> set[tuple[str, float]]:
    """Without NaN, with which a writer may fill a new column."""
    numbers = {name: number_in(value) for name, value in row.items()}
    known = {(name, number) for name, number in numbers.items() if number is not None}
    return {(name, number) for name, number in known if not math.isnan(number)}
