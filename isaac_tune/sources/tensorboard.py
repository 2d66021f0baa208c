"""An incremental reader of the scalars in one TensorBoard event file.

A record is an 8-byte length, that length's checksum, the payload, and the payload's checksum.
"""

from __future__ import annotations

import contextlib
import os
import re
import struct
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from google_crc32c import value as crc32c
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event

from isaac_tune.sources.source import Scalar, Source, Writer
from isaac_tune.sources.whole_file import Points, ReadsInBulk, by_tag

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_CHUNK = 1 << 16
_BLOCK = 1 << 21
_LONGEST_IN_A_BLOCK = 1 << 10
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


class EventFile(Source, ReadsInBulk):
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

    def read_whole(self) -> Iterator[Points]:
        """Block by block. What is large, torn or damaged ends a block, and is left to the usual way."""
        with contextlib.suppress(OSError), self.path.open("rb", buffering=0) as file:
            size, wanted = os.fstat(file.fileno()).st_size, _BLOCK
            while True:
                block = _Block(os.pread(file.fileno(), wanted, self._offset))
                wanted = min(_BLOCK, _CHUNK + 4 * block.used)
                if block.used and block.is_sound():
                    self._offset += block.used
                    yield from block.points(self._decoder)
                elif (payloads := self._next_records(file, size, final=True)) is not None:
                    yield from by_tag(self._decoder.scalars(payloads))
                else:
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

    def plain_tag(self, payload: bytes, summary: int) -> str | None:
        """The tag, if the event is a wall time, a step and one float. `summary` is where the step ends."""
        if payload[summary:-4] not in self._layouts:
            self._read_in_full(payload, summary)
        return self._layouts.get(payload[summary:-4]) if payload[:1] == b"\x09" else None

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


class _Block:
    """The short records at the start of a buffer, read all at once with NumPy."""

    def __init__(self, buffer: bytes) -> None:
        self._bytes = np.frombuffer(buffer + bytes(32), np.uint8)  # so that no field is read past the end
        self._words = _at_every_byte(self._bytes, "<u8")
        header_checksums, _ = _checksums_by_length()
        starts = np.flatnonzero(self._words[: len(buffer)] < _LONGEST_IN_A_BLOCK)
        lengths = self._words[starts].astype(int)
        is_header = _at_every_byte(self._bytes, "<u4")[starts + 8] == header_checksums[lengths]
        starts, lengths = starts[is_header], lengths[is_header]
        ends = starts + _HEADER.size + lengths + _CHECKSUM.size
        follows = (starts == np.append(0, ends)[:-1]) & (ends <= len(buffer))
        count = len(follows) if follows.all() else int(follows.argmin())
        self._firsts = starts[:count] + _HEADER.size
        self._lasts = self._firsts + lengths[:count]
        """Where each payload begins, and where its checksum does."""
        self.used = int(ends[count - 1]) if count else 0

    def is_sound(self) -> bool:
        """A CRC is linear: a payload with its own checksum behind it adds nothing to that of a buffer of zeros."""
        _, checksums_of_zeros = _checksums_by_length()
        blanked = self._bytes[: self.used].copy()
        fields = _at_every_byte(blanked, "<u4")
        stored = fields[self._lasts] - np.uint32(0xA282EAD8)
        fields[self._lasts] = (stored >> 17 | stored << 15) ^ checksums_of_zeros[self._lasts - self._firsts]
        for before in (12, 8, 4):
            fields[self._firsts - before] = 0
        return bool(crc32c(blanked.tobytes()) == crc32c(bytes(self.used)))

    def points(self, decoder: _ScalarDecoder) -> Iterator[Points]:
        """Records that are alike but for their time, step and float form a group. Protobuf reads its first."""
        steps, summaries = self._steps()
        layouts = self._layout_hashes(summaries)
        order = np.argsort(layouts, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(layouts[order])) + 1)
        times = _at_every_byte(self._bytes, "<f8")[self._firsts + 1]
        floats = _at_every_byte(self._bytes, "<f4")[self._lasts - 4]
        plain: dict[str, np.ndarray] = {}
        others = np.ones(len(order), bool)
        for group in groups:
            first = group[0]
            tag = decoder.plain_tag(self._payload(first), int(summaries[first] - self._firsts[first]))
            if tag is not None:
                plain[tag] = np.union1d(plain[tag], group) if tag in plain else group
                others[group] = False
        other_scalars = decoder.scalars(list(map(self._payload, np.flatnonzero(others).tolist())))
        if any(scalar[1] in plain for scalar in other_scalars):  # one tag in two forms must keep its order
            yield from by_tag(decoder.scalars(list(map(self._payload, range(len(order))))))
            return
        for tag, group in sorted(plain.items(), key=lambda item: item[1][0]):
            with np.errstate(invalid="ignore"):  # a signalling NaN
                values = floats[group].astype(float)
            yield Points(tag, times[group], steps[group], values)
        yield from by_tag(other_scalars)

    def _payload(self, record: int) -> bytes:
        return self._bytes[self._firsts[record] : self._lasts[record]].tobytes()

    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Each record's step, and where its summary begins. A record that has no time is all summary."""
        has_time = self._bytes[self._firsts] == 9
        summaries = self._firsts + 9 * has_time
        goes_on = has_time & (self._bytes[summaries] == 0x10)
        summaries = summaries + goes_on
        steps = np.zeros(len(summaries))
        for digit in range(9):
            if not goes_on.any():
                break
            byte = self._bytes[summaries]
            steps += (byte & 0x7F) * goes_on * 128.0**digit
            summaries = summaries + goes_on
            goes_on = goes_on & (byte >= 0x80)
        return steps, summaries

    def _layout_hashes(self, summaries: np.ndarray) -> np.ndarray:
        """Of the bytes between the step and the float, eight at a time. The last eight may overlap those before."""
        last_word = self._lasts - 4 - 8
        hashes = ((last_word - summaries) * 2 + (summaries > self._firsts)).astype(np.uint64)
        for offset in range(0, int((last_word - summaries).max()) + 8, 8):
            hashes = (hashes ^ self._words[np.minimum(summaries + offset, last_word)]) * np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(32)
        return np.asarray(hashes)


def _at_every_byte(buffer: np.ndarray, number_type: str) -> np.ndarray:
    """A view whose item i is the number that begins at byte i."""
    count = len(buffer) - np.dtype(number_type).itemsize + 1
    return np.ndarray((count,), number_type, buffer.data, strides=(1,))


@cache
def _checksums_by_length() -> tuple[np.ndarray, np.ndarray]:
    """For each length: the checksum in a record's header, and the plain CRC of that many zeros."""
    lengths = range(_LONGEST_IN_A_BLOCK)
    in_header = [checksum(struct.pack("<Q", length)) for length in lengths]
    of_zeros = [crc32c(bytes(length)) for length in lengths]
    return np.array(in_header, np.uint32), np.array(of_zeros, np.uint32)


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
