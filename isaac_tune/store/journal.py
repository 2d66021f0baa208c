"""`journal.jsonl`: one JSON object a line, appended by the driver alone."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from io import BufferedReader
from pathlib import Path
from typing import Any

from isaac_tune.clock import AwakeClock
from isaac_tune.errors import ConfigError, StorageError
from isaac_tune.store.records import FORMAT_VERSION, Record
from isaac_tune.store.state import SweepState

_PATIENCE_SECONDS = 0.05


def read_journal(path: Path) -> SweepState:
    return JournalReader(path).catch_up()


class JournalReader:
    """Folds each line once. A torn last line is a write that never happened, or not yet."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.start_over()

    def start_over(self) -> None:
        self._state = SweepState()
        self.size = 0
        """The bytes of the whole lines that were read so far."""
        self._lines = 0
        self._last_line = b""

    def catch_up(self) -> SweepState:
        try:
            with self._path.open("rb") as file:
                self._read_on(file)
        except FileNotFoundError:
            self.start_over()
        except OSError as error:
            raise StorageError(f"cannot read {self._path}: {error.strerror}.") from None
        return self._state

    def _read_on(self, file: BufferedReader) -> None:
        file.seek(self.size - len(self._last_line))
        if file.read(len(self._last_line)) != self._last_line:  # another journal has taken its place
            self.start_over()
            file.seek(0)
        for line in file:
            if not line.endswith(b"\n") or (b"\0" in line and not file.peek(1)):  # a power cut can leave zeros
                break
            if line.strip():
                self._apply(line, f"{self._path}:{self._lines + 1}")
            self._lines += 1
            self._last_line = line
            self.size += len(line)

    def _apply(self, line: bytes, place: str) -> None:
        try:
            record = json.loads(line)
            version = record.get("format", FORMAT_VERSION)
            if version <= FORMAT_VERSION:
                self._state.apply(record)
                return
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ConfigError(
                f"{place}: this line of the journal is damaged. Delete that line and try again: "
                "finished runs are taken up again from their own folders."
            ) from None
        raise ConfigError(f"{place}: this sweep has format {version}, from a newer isaac_tune. Upgrade to open it.")


class Journal:
    """The driver's end of the journal. `state` is always the fold of what was appended."""

    def __init__(
        self, path: Path, clock: AwakeClock | None = None, is_taken_over: Callable[[], bool] = lambda: False
    ) -> None:
        self._is_taken_over = is_taken_over
        self._path = path
        self._clock = clock or AwakeClock()
        self._last_append = self._clock.now()
        reader = JournalReader(path)
        self.state = reader.catch_up()
        self._size = reader.size
        try:
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
            os.ftruncate(self._file, self._size)
        except OSError as error:
            raise self._write_error(error) from None
        self._error: OSError | None = None
        self._writer, self._syncer = ThreadPoolExecutor(1, "journal"), ThreadPoolExecutor(1, "journal-sync")
        self._written = self._synced = self._writer.submit(lambda: None)

    def append(self, kind: str, **content: Any) -> None:
        """A healthy disk has the line when this returns; a slow one is not waited for, or it would hold up the slots.

        What a kill or a power cut then takes off the end, each run's own folder makes up for.
        """
        record: Record = {"type": kind, "time": time.time(), "elapsed": self._take_elapsed(), **content}
        line = json.dumps(record, separators=(",", ":")).encode() + b"\n"
        patience = _PATIENCE_SECONDS if self._written.done() else 0
        self._written = self._writer.submit(self._write, line)
        self.flush(patience)
        self.state.apply(json.loads(line))  # as a reader would see it, so that a resumed sweep decides the same

    def seconds_spent(self) -> float:
        """Over all invocations, up to now."""
        return self.state.seconds + self._clock.now() - self._last_append

    def _take_elapsed(self) -> float:
        before, self._last_append = self._last_append, self._clock.now()
        return round(self._last_append - before, 4)

    def flush(self, seconds: float | None = None) -> None:
        wait([self._written], seconds)
        if self._error:
            raise self._write_error(self._error)

    def close(self) -> None:
        self._writer.shutdown()
        self._syncer.shutdown()
        with contextlib.suppress(OSError):
            os.close(self._file)

    def _write(self, line: bytes) -> None:
        if self._is_taken_over():
            self._error = OSError(errno.EBUSY, "another driver has taken the sweep over")
        written = 0
        try:
            while not self._error and written < len(line):  # after an error nothing is written, so there is no gap
                written += os.pwrite(self._file, line[written:], self._size + written)
        except OSError as error:
            self._error = error
            with contextlib.suppress(OSError):
                os.ftruncate(self._file, self._size)
        self._size += written
        if self._synced.running() or self._synced.done():  # otherwise the one that waits will cover this line
            self._synced = self._syncer.submit(self._sync)

    def _sync(self) -> None:
        try:
            os.fsync(self._file)
        except OSError as error:
            self._error = error

    def _write_error(self, error: OSError) -> StorageError:
        return StorageError(
            f"cannot write {self._path}: {error.strerror}. Finished runs are kept. "
            "Make room or fix the folder, then run the same command to resume."
        )
