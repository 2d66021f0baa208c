"""An incremental reader of the scalars in one TensorBoard event file.

A record is an 8-byte length, that length's checksum, the payload, and the payload's checksum.
"""

from __future__ import annotations

import contextlib
import os
import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from google_crc32c import value as crc32c
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event

from isaac_tune.sources.source import Scalar, Source, Writer

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_CHUNK = 1 << 16
_CREATION_IN_NAME = re.compile(r"tfevents\.(\d+)")
_WRITER_IN_NAME = re.compile(r"tfevents\.\d+\.(?P<host>.+?)\.(?P<pid>\d+)\.\d+(?:\.v2)?$")
_LARGEST_SCALAR_RECORD = 1 << 20  # larger ones are images or video, and are stepped over unread
_POSSIBLE_HEADER = re.compile(rb"(?=(?!\x00{4})....\x00{4})", re.DOTALL)
_DOUBLE, _FLOAT = struct.Struct("<d").unpack_from, struct.Struct("<f").unpack_from
_MOST_LAYOUTS = 10_000
_TENSOR_TYPES = {
    types_pb2.DT_FLOAT: ("<f", "float_val"),
    types_pb2.DT_DOUBLE: ("<d", "double_val"),
    types_pb2.DT_HALF: ("<e", "half_val"),
    types_pb2.DT_INT32: ("<i", "int_val"),
    types_pb2.DT_INT64: ("<q", "int64_val"),
}


def checksum(data: bytes) -> int:
    return int(_masked(crc32c(data)))


def _masked(crc: Any) -> Any:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


class EventFile(Source):
    """Each read yields the scalars that were completed since the last.

    A torn record is waited for and a corrupt one is skipped, so a value that comes out is one that was written.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._offset = 0
        self._decoder = _ScalarDecoder()

    def read_new(self, final: bool = False) -> Iterator[Scalar]:
        """With `final`, the writer is gone: a torn record will stay torn, and whatever follows it is looked for."""
        try:
            with self.path.open("rb", buffering=0) as file:  # opened each time, or NFS would serve a stale size
                size = os.fstat(file.fileno()).st_size
                if size < self._offset:
                    self._offset = 0  # written afresh
                while (payloads := self._next_records(file, size, final)) is not None:
                    yield from self._decoder.scalars(payloads)
        except OSError:
            return

    @property
    def created(self) -> float | None:
        match = _CREATION_IN_NAME.search(self.path.name)
        return int(match[1]) if match else None

    @property
    def writer(self) -> Writer | None:
        """Torch puts the writer into the file's name, and tensorboardX does not."""
        match = _WRITER_IN_NAME.search(self.path.name)
        return Writer(match["host"], int(match["pid"])) if match else None

    def first_text(self, tag: str) -> str | None:
        with contextlib.suppress(OSError, DecodeError), self.path.open("rb") as file:
            for payload in _good_records(file.read(_CHUNK))[0]:
                for value in Event.FromString(payload).summary.value:
                    if value.tag in (tag, f"{tag}/text_summary") and value.tensor.string_val:
                        return str(value.tensor.string_val[0].decode(errors="replace"))
        return None

    def _next_records(self, file: BinaryIO, size: int, final: bool) -> list[bytes] | None:
        """Move on by some good records, or past one that is large or damaged. None when there is nothing to do yet."""
        header = os.pread(file.fileno(), _HEADER.size, self._offset)
        if len(header) < _HEADER.size:
            return None
        if (length := _length_in(header)) is not None:
            span = _HEADER.size + length + _CHECKSUM.size
            is_whole = self._offset + span <= size
            if not is_whole and not final:
                return None
            if is_whole and length > _LARGEST_SCALAR_RECORD:
                self._offset += span
                return []
            payloads, used = _good_records(
                os.pread(file.fileno(), max(span, _CHUNK), self._offset) if is_whole else b""
            )
            if used:
                self._offset += used
                return payloads
        # With no good record after it, this one may still be filled in: NFS can show zeros for a moment.
        if (following := _next_header(file, self._offset + 1, size)) is None:
            return None
        self._offset = following
        return []


@lru_cache(maxsize=1024)  # a file's records have few different lengths
def _length_in(header: bytes) -> int | None:
    length, expected = _HEADER.unpack(header) if len(header) == _HEADER.size else (None, None)
    return length if expected == checksum(header[:8]) else None


def _good_records(buffer: bytes) -> tuple[list[bytes], int]:
    """The payloads at the start of the buffer that are whole and sound, and the bytes that they take up."""
    payloads, ends, at, last_end = [], [], 0, len(buffer) - 4
    while (length := _length_in(buffer[at : at + 12])) is not None and (end := at + 12 + length) <= last_end:
        payloads.append(buffer[at + 12 : end])
        ends.append(end)
        at = end + 4
    # All checksums at once: one by one, they would be half of the reader's time.
    stored = np.frombuffer(buffer, np.uint8)[np.array(ends, int)[:, None] + np.arange(4)].view("<u4").ravel()
    is_sound = _masked(np.fromiter(map(crc32c, payloads), np.uint64, len(payloads))) == stored
    sound = len(payloads) if is_sound.all() else int(is_sound.argmin())
    used = ends[sound - 1] + 4 if sound else 0
    return payloads[:sound], used


def _next_header(file: BinaryIO, offset: int, size: int) -> int | None:
    for start in range(offset, size, _CHUNK):
        buffer = os.pread(file.fileno(), _CHUNK + _HEADER.size - 1, start)
        for match in _POSSIBLE_HEADER.finditer(buffer):
            at = match.start()
            if _length_in(buffer[at : at + _HEADER.size]) is not None:
                return start + at
    return None


class _ScalarDecoder:
    """Nearly every event is a wall time, a step and one float, and most share their tag and step with an earlier one.

    Protobuf reads the first of each. What lies between the time and the float is then known by its bytes, which is
    several times quicker.
    """

    def __init__(self) -> None:
        self._layouts: dict[bytes, str] = {}
        self._step_field, self._step = b"", 0

    def scalars(self, payloads: list[bytes]) -> list[Scalar]:
        found: list[Scalar] = []
        layouts, step_field, step = self._layouts, self._step_field, self._step
        for payload in payloads:
            summary = 9  # after the time, and the step if there is one: a byte and a varint
            if payload[9:10] == b"\x10":
                if step_field and payload.startswith(step_field, 9):
                    summary = 9 + len(step_field)
                else:
                    summary = _end_of_varint(payload, 10)
            tag = layouts.get(payload[summary:-4])
            if tag is None or payload[0] != 9:
                found += self._read_in_full(payload, summary)
                continue
            if payload[9:summary] != step_field:
                step_field, step = payload[9:summary], Event.FromString(payload[9:summary]).step
            found.append((_DOUBLE(payload, 1)[0], tag, step, _FLOAT(payload, len(payload) - 4)[0]))
        self._step_field, self._step = step_field, step
        return found

    def _read_in_full(self, payload: bytes, summary: int) -> list[Scalar]:
        try:
            event = Event.FromString(payload)
        except (DecodeError, UnicodeDecodeError):
            return []
        values = event.summary.value
        if len(values) == 1 and len(self._layouts) < _MOST_LAYOUTS:
            plain = Event(summary={"value": [{"tag": values[0].tag, "simple_value": values[0].simple_value}]})
            if plain.SerializeToString() == payload[summary:]:
                self._layouts[payload[summary:-4]] = values[0].tag
        found: list[Scalar] = []
        for value in values:
            number = value.simple_value if value.HasField("simple_value") else _only_number(value)
            if number is not None:
                found.append((event.wall_time, value.tag, event.step, number))
        return found


def _end_of_varint(payload: bytes, start: int) -> int:
    """The index after the varint. If the varint is too long: the payload's end, where no layout matches."""
    for at in range(start, min(start + 9, len(payload))):
        if payload[at] < 0x80:
            return at + 1
    return len(payload)


def _only_number(value: Any) -> float | None:
    """The number in a tensor that is a scalar. Only a tag's first record need name its plugin."""
    tensor = value.tensor
    if tensor.dtype not in _TENSOR_TYPES or value.metadata.plugin_data.plugin_name not in ("", "scalars"):
        return None
    if any(dimension.size != 1 for dimension in tensor.tensor_shape.dim):
        return None
    layout, field = _TENSOR_TYPES[tensor.dtype]
    content, listed = tensor.tensor_content, getattr(tensor, field)
    if not content and len(listed) == 1:
        if field != "half_val":
            return float(listed[0])
        content = struct.pack("<H", listed[0] & 0xFFFF)
    return float(struct.unpack(layout, content)[0]) if len(content) == struct.calcsize(layout) else None
