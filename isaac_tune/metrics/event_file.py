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
from tensorboard.compat.proto.event_pb2 import Event

from isaac_tune.metrics.scalars import Scalar, ScalarDecoder

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_CHUNK = 1 << 16
_LARGEST_SCALAR_RECORD = 1 << 20  # larger ones are images or video, and are stepped over unread
_POSSIBLE_HEADER = re.compile(rb"(?=(?!\x00{4})....\x00{4})", re.DOTALL)


def is_event_file(name: str) -> bool:
    return "tfevents" in name and not name.endswith(".profile-empty")


def checksum(data: bytes) -> int:
    return int(_masked(crc32c(data)))


def _masked(crc: Any) -> Any:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


class EventFile:
    """Each read yields the scalars that were completed since the last.

    A torn record is waited for and a corrupt one is skipped, so a value that comes out is one that was written.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        self._decoder = ScalarDecoder()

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
    return payloads[:sound], ends[sound - 1] + 4 if sound else 0


def _next_header(file: BinaryIO, offset: int, size: int) -> int | None:
    for start in range(offset, size, _CHUNK):
        buffer = os.pread(file.fileno(), _CHUNK + _HEADER.size - 1, start)
        for match in _POSSIBLE_HEADER.finditer(buffer):
            at = match.start()
            if _length_in(buffer[at : at + _HEADER.size]) is not None:
                return start + at
    return None


def first_text(path: Path, tag: str) -> str | None:
    """A text that was logged at the file's very start."""
    with contextlib.suppress(OSError, DecodeError), path.open("rb") as file:
        for payload in _good_records(file.read(_CHUNK))[0]:
            for value in Event.FromString(payload).summary.value:
                if value.tag in (tag, f"{tag}/text_summary") and value.tensor.string_val:
                    return str(value.tensor.string_val[0].decode(errors="replace"))
    return None
