"""When the rows of a run's text files were written. They hold no times, so the run's watcher notes them."""

from __future__ import annotations

import contextlib
import json
import os
from array import array
from bisect import bisect_right
from pathlib import Path


class RowTimes:
    """The times of one file's rows. Of rows that came together, the last is exact, and the others are spread evenly."""

    def __init__(self, record: Path | None = None, name: str = "") -> None:
        self._counts, self._times = array("q"), array("d")
        self._record, self._name = record, name

    @property
    def last(self) -> float | None:
        return self._times[-1] if self._times else None

    def note(self, count: int, time: float) -> None:
        """By `time`, the file had `count` rows. A count of 0 says that it begins again."""
        if self._counts and 0 < count <= self._counts[-1]:
            return
        self.take(count, time)
        if self._record:
            with contextlib.suppress(OSError), self._record.open("a") as file:
                file.write(json.dumps([self._name, count, time]) + "\n")

    def take(self, count: int, time: float) -> None:
        if count == 0:
            del self._counts[:], self._times[:]
        self._counts.append(count)
        self._times.append(time)

    def of_row(self, index: int) -> float:
        """The row must have been noted."""
        batch = bisect_right(self._counts, index)
        rows_after = self._counts[batch] - 1 - index
        if batch == 0:
            return self._times[0]
        rows = self._counts[batch] - self._counts[batch - 1]
        seconds = self._times[batch] - self._times[batch - 1]
        return self._times[batch] - seconds * rows_after / rows


class Arrivals:
    """The row times of all of one run's files. The live run's are kept in `record`, from which a replay takes them."""

    def __init__(self, record: Path, started: float, is_live: bool) -> None:
        self._record, self._started, self._is_live = record, started, is_live
        self._files: dict[str, RowTimes] = {}
        if not is_live:
            self._load()

    def of(self, path: Path, last_look: float) -> RowTimes:
        """At `last_look`, a file that is new had not been found."""
        name = os.path.relpath(path, self._record.parent)
        if name not in self._files:
            with contextlib.suppress(OSError):
                last_look = min(last_look, path.stat().st_mtime)
            self._files[name] = RowTimes(record=self._record if self._is_live else None, name=name)
            self._files[name].note(0, max(self._started, last_look))
        return self._files[name]

    def _load(self) -> None:
        with contextlib.suppress(OSError, ValueError), self._record.open() as file:  # its last line may be torn
            for name, count, time in map(json.loads, file):
                self._files.setdefault(name, RowTimes()).take(count, time)
