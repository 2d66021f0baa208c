"""The scalars in TensorBoard's `Event` messages."""

from __future__ import annotations

import struct
from typing import Any

from google.protobuf.message import DecodeError
from tensorboard.compat.proto import types_pb2
from tensorboard.compat.proto.event_pb2 import Event

Scalar = tuple[float, str, int, float]
"""Wall time, tag, step, value."""

_DOUBLE, _FLOAT = struct.Struct("<d").unpack_from, struct.Struct("<f").unpack_from
_MOST_LAYOUTS = 10_000
_TENSOR_TYPES = {
    types_pb2.DT_FLOAT: ("<f", "float_val"),
    types_pb2.DT_DOUBLE: ("<d", "double_val"),
    types_pb2.DT_HALF: ("<e", "half_val"),
    types_pb2.DT_INT32: ("<i", "int_val"),
    types_pb2.DT_INT64: ("<q", "int64_val"),
}


class ScalarDecoder:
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
                summary = (
                    9 + len(step_field)
                    if step_field and payload.startswith(step_field, 9)
                    else _end_of_varint(payload, 10)
                )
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
        numbers = (
            (value.tag, value.simple_value if value.HasField("simple_value") else _only_number(value))
            for value in values
        )
        return [(event.wall_time, tag, event.step, number) for tag, number in numbers if number is not None]


def _end_of_varint(payload: bytes, start: int) -> int:
    """Past the payload's end if there is no short one, where no layout matches."""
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
