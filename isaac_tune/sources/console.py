"""The console as a source. What the patterns match is kept in a file of its own, since output.log drops its middle."""

from __future__ import annotations

import contextlib
import json
import re
import time
from pathlib import Path

from isaac_tune.sources.json_lines import JsonLinesFile
from isaac_tune.sources.rows import Row, number_in
from isaac_tune.sources.setting import STEP, Scalars
from isaac_tune.text import without_escapes

CONSOLE_FILE = "console-scalars.log"

_TIME = "wall time"  # no group can have this name
_LONGEST_LINE = 8192


class ConsoleRecorder:
    """Takes a process's output, and writes a row for each line that a pattern matches."""

    def __init__(self, scalars: Scalars, work: Path) -> None:
        self._patterns = [re.compile(pattern) for pattern in scalars.console]
        self._step_name = scalars.step or STEP
        self._path = work / CONSOLE_FILE
        self._partial = b""
        self._last_row: Row = {}

    def feed(self, data: bytes) -> None:
        """Take more output; b"" is its end."""
        if not self._patterns:
            return
        lines = re.split(rb"[\r\n]", self._partial + data)
        self._partial = lines.pop()[-_LONGEST_LINE:] if data else b""
        records = []
        for line in lines:
            row = self._row(without_escapes(line[-_LONGEST_LINE:].decode(errors="replace")))
            is_redrawn = row == self._last_row and self._step_name in row  # as a progress bar is
            if row and not is_redrawn:
                self._last_row = row
                records.append(json.dumps({_TIME: time.time(), **row}) + "\n")
        if records:
            with contextlib.suppress(OSError), self._path.open("a") as file:  # a full disk must not block the trainer
                file.writelines(records)

    def _row(self, line: str) -> Row:
        row: Row = {}
        for pattern in self._patterns:
            for match in pattern.finditer(line):
                row |= {name: text for name, text in match.groupdict().items() if text}
        return row


class ConsoleFile(JsonLinesFile):
    """What a `ConsoleRecorder` wrote."""

    def __init__(self, path: Path, scalars: Scalars) -> None:
        super().__init__(path, scalars.step, times=None)

    def _time_of(self, row: Row, index: int) -> float:
        return number_in(row.pop(_TIME, None)) or super()._time_of(row, index)
