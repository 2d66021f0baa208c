"""An incremental reader of what `wandb.log` writes to a run's local file, online or offline.

The file is a log in LevelDB's form: blocks of 32 KiB, which hold the pieces of records. Each piece has a checksum, a
length and a type before it. W&B's own package decodes the records.
"""

from __future__ import annotations

import json
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isaac_tune.sources.rows import Row, RowScalars, flattened, number_in
from isaac_tune.sources.source import WHOLE_FILE, Scalar, Source

MISSING_PACKAGE = "Reading what a trainer logs to W&B needs its package. Install it with `pip install wandb`."
FLUSH_OFTEN = {"WANDB_X_TRANSACTION_LOG_FLUSH_INTERVAL": "1"}
"""For the trainer's environment. W&B would wait 15 seconds."""

_BLOCK = 1 << 15
_FILE_HEADER_BYTES = 7
_PIECE_HEADER = struct.Struct("<IHB")
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
_SECONDS_TO_FILL_A_BLOCK = 1800.0
"""W&B's own records of the machine's load fill one in less, even if the trainer logs nothing."""


class WandbFile(Source):
    """A torn record is waited for, and a corrupt one is skipped with the rest of its block."""

    def __init__(self, path: Path, step_name: str | None) -> None:
        super().__init__(path)
        self._scalars = RowScalars(step_name, "Its W&B run", self.flaws)
        self._offset = _FILE_HEADER_BYTES
        self._pieces: list[bytes] = []
        self._is_flushed = False

    def read_new(self, final: bool = False) -> Iterator[Scalar]:
        try:
            from wandb.proto.wandb_internal_pb2 import Record  # here, since it takes a second and is an extra
        except ImportError:
            self.flaws[WHOLE_FILE] = MISSING_PACKAGE
            return
        from google.protobuf.message import DecodeError

        for payload in self._new_records():
            try:
                record = Record.FromString(payload)
            except DecodeError:
                continue
            if record.HasField("history"):
                yield from self._history(record.history)

    @property
    def has_own_steps(self) -> bool:
        return self._scalars.has_step

    @property
    def delay(self) -> float:
        """Older versions of W&B write only whole blocks."""
        if self._is_flushed or self.flaws.get(WHOLE_FILE) == MISSING_PACKAGE:
            return 0.0
        return _SECONDS_TO_FILL_A_BLOCK

    def _history(self, history: Any) -> list[Scalar]:
        row: Row = {}
        for item in history.item:
            row.update(_values(tuple(item.nested_key) or (item.key,), item.value_json))
        wall_time = number_in(row.get("_timestamp"))
        if wall_time is None:
            return []
        media = tuple(name.removesuffix("_type") for name in row if name.endswith("._type"))  # such as histograms
        logged = {name: value for name, value in row.items() if not name.startswith(("_", *media))}
        return self._scalars.of(logged, wall_time, int(number_in(row.get("_step")) or history.step.num))

    def _new_records(self) -> Iterator[bytes]:
        try:
            with self.path.open("rb", buffering=0) as file:
                while True:
                    room = _BLOCK - self._offset % _BLOCK
                    data = os.pread(file.fileno(), room, self._offset)
                    yield from self._records_in(data, room)
                    if len(data) < room:
                        return
        except OSError:
            return

    def _records_in(self, data: bytes, room: int) -> Iterator[bytes]:
        """`data` is what has been written of the `room` that is left in the block."""
        block_end = self._offset + room
        at = 0
        while at + _PIECE_HEADER.size <= len(data):
            checksum, length, kind = _PIECE_HEADER.unpack_from(data, at)
            start = at + _PIECE_HEADER.size
            piece = data[start : start + length]
            if len(piece) < length or checksum != zlib.crc32(bytes([kind]) + piece):
                if len(data) == room:
                    self._pieces = []
                break
            at = start + length
            self._offset += _PIECE_HEADER.size + length
            self._is_flushed = self._is_flushed or len(data) < room
            if (record := self._join(kind, piece)) is not None:
                yield record
        if len(data) == room:
            self._offset = block_end

    def _join(self, kind: int, piece: bytes) -> bytes | None:
        """The record that this piece completes."""
        if kind in (_WHOLE, _FIRST):
            self._pieces = [piece]
        elif self._pieces:
            self._pieces.append(piece)
        if kind in (_FIRST, _MIDDLE) or not self._pieces:
            return None
        record, self._pieces = b"".join(self._pieces), []
        return record


def _values(path: tuple[str, ...], text: str) -> Iterator[tuple[str, Any]]:
    try:
        return flattened(json.loads(text), path)
    except (ValueError, RecursionError):
        return iter(())
