"""An incremental reader of the scalars in one TensorBoard event file.

A record is an 8-byte length, that length's checksum, the payload, and the payload's checksum.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError
from google_crc32c import value as crc32c
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event

Scalar = tuple[float, str, int, float]
"""Wall time, tag, step, value."""

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_CHUNK = 1 << 18
_LARGEST_SCALAR_RECORD = 1 << 20  # larger ones are images or video, and are stepped over unread
_POSSIBLE_HEADER = re.compile(rb"(?=(?!\x00{4})....\x00{4})", re.DOTALL)
_TENSOR_TYPES = {
    types_pb2.DT_FLOAT: ("<f", "float_val"),
    types_pb2.DT_DOUBLE: ("<d", "double_val"),
    types_pb2.DT_HALF: ("<e", "half_val"),
    types_pb2.DT_INT32: ("<i", "int_val"),
    types_pb2.DT_INT64: ("<q", "int64_val"),
}


def is_event_file(name: str) -> bool:
    return "tfevents" in name and not name.endswith(".profile-empty")


def checksum(data: bytes) -> int:
    crc: int = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


class EventFile:
    """Each read yields the scalars that were completed since the last.

    A torn record is waited for and a corrupt one is skipped, so a value that comes out is one that was written.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0

    def read_new(self, final: bool = False) -> Iterator[Scalar]:
        """With `final`, the writer is gone: a torn record will stay torn, and whatever follows it is looked for."""
        try:
            with self.path.open("rb", buffering=0) as file:  # opened each time, or NFS would serve a stale size
                size = os.fstat(file.fileno()).st_size
                if size < self._offset:
                    self._offset = 0  # written afresh
                for payload in self._records(file, size, final):
                    yield from _scalars(payload)
        except OSError:
            return

    def _records(self, file: BinaryIO, size: int, final: bool) -> Iterator[bytes]:
        start, buffer = self._offset, b""
        while size - self._offset >= _HEADER.size:
            at = self._offset - start
            if at + _HEADER.size > len(buffer):
                start, at, buffer = self._offset, 0, os.pread(file.fileno(), _CHUNK, self._offset)
                if len(buffer) < _HEADER.size:
                    return
            length, length_checksum = _HEADER.unpack_from(buffer, at)
            span = _HEADER.size + length + _CHECKSUM.size
            if checksum(buffer[at : at + 8]) == length_checksum:
                if self._offset + span > size:
                    if not final:
                        return
                elif length > _LARGEST_SCALAR_RECORD:
                    self._offset += span
                    continue
                else:
                    if at + span > len(buffer):
                        start, at, buffer = self._offset, 0, os.pread(file.fileno(), max(span, _CHUNK), self._offset)
                    payload = buffer[at + _HEADER.size : at + _HEADER.size + length]
                    if _CHECKSUM.pack(checksum(payload)) == buffer[at + span - _CHECKSUM.size : at + span]:
                        self._offset += span
                        yield payload
                        continue
            # With no good record after it, this one may still be filled in: NFS can show zeros for a moment.
            if (following := _next_header(file, self._offset + 1, size)) is None:
                return
            self._offset = following


def _next_header(file: BinaryIO, offset: int, size: int) -> int | None:
    for start in range(offset, size, _CHUNK):
        buffer = os.pread(file.fileno(), _CHUNK + _HEADER.size - 1, start)
        for match in _POSSIBLE_HEADER.finditer(buffer):
            at = match.start()
            if buffer[at + 8 : at + 12] == _CHECKSUM.pack(checksum(buffer[at : at + 8])):
                return start + at
    return None


def _scalars(payload: bytes) -> Iterator[Scalar]:
    try:
        event = Event.FromString(payload)
    except (DecodeError, UnicodeDecodeError):
        return
    for value in event.summary.value:
        kind = value.WhichOneof("value")
        if kind == "simple_value":
            yield event.wall_time, value.tag, event.step, value.simple_value
        elif kind == "tensor" and (number := _only_number(value)) is not None:
            yield event.wall_time, value.tag, event.step, number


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
