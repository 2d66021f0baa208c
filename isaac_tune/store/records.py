"""The stored form of the core types, in the newest format. docs/reference/sweep-folder.md describes it."""

from __future__ import annotations

import math
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter

from isaac_tune.config.layout import SECTIONS
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.model import Curve, RunResult
from isaac_tune.space.entries import SampleFrom

FORMAT_VERSION = 3
"""The format that is written, and the newest that can be read."""

Record = dict[str, Any]
_Stored = TypeVar("_Stored")

_KEYS = {
    "furthest_step": "reach",
    "pruned_at": "hopeless_at",
    "has_ended_early": "ended_early",
    "is_curriculum_behind": "curriculum_behind",
    "resume_point": "origin",
    "source_files": "event_files",
}
"""A field is stored under its own name, but for these. A stored key is never renamed."""


def encode(value: object) -> Any:
    """Any of the core types, in JSON's types."""
    kind: Any = type(value)
    return _adapter(kind).dump_python(value, mode="json", by_alias=True, warnings=False)


def decode(kind: type[_Stored], record: Any) -> _Stored:
    """Unknown keys are ignored. Raises `ValueError`."""
    decoded: _Stored = _adapter(kind).validate_python(record)  # type: ignore[arg-type]
    return decoded


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    config = ConfigDict(alias_generator=lambda name: _KEYS.get(name, name), ser_json_inf_nan="constants")
    return TypeAdapter(kind | None, config=config)  # only a type that is no dataclass itself takes a config


def encode_curve(curve: Curve) -> Record:
    record = {"steps": list(map(_step, curve.steps)), "values": list(map(_value, curve.values)), "count": curve.count}
    if curve.seconds:
        record["seconds"] = [round(each, 3) for each in curve.seconds]
    return record


def _step(step: float) -> float:
    return int(step) if step == int(step) else step


def _value(value: float) -> float | None:
    """The trainer logged 32-bit floats. More digits would only make the journal longer."""
    return float(f"{value:.8g}") if math.isfinite(value) else None


def decode_curve(record: Record) -> Curve:
    values = record["values"]
    if None in values:
        values = list(map(_nan_for_none, values))
    return Curve(record["steps"], values, record["count"], record.get("seconds", ()))


def _nan_for_none(value: float | None) -> float:
    return math.nan if value is None else value


def encode_result(result: RunResult) -> Record:
    record: Record = encode(replace(result, curve=Curve()))
    record["curve"] = encode_curve(result.curve)
    if record["usage"]:
        record["usage"] = {key: value for key, value in record["usage"].items() if value is not None}
    return record


def decode_result(record: Record) -> RunResult:
    return decode(RunResult, record | {"curve": decode_curve(record["curve"])})


def encode_sweep(sweep: ResolvedSweep) -> Record:
    record = {field.name: getattr(sweep, field.name) for field in fields(sweep)}
    del record["unrecorded"], record["rank_by"]
    record |= sweep.layout.describe()
    record["evaluate"] = sweep.evaluate and sweep.evaluate.model_dump()
    record["profile"] = sweep.profile.model_dump(exclude={"init"}, exclude_defaults=True)
    return record


def decode_sweep(record: Record) -> ResolvedSweep:
    """The user's own code is not stored, so an entry that it drew comes back drawing nothing."""
    sweep = decode(ResolvedSweep, record)
    for section in SECTIONS:
        entries = getattr(sweep, section)
        for key, spelling in entries.items():
            if spelling == {"drawn": True}:
                entries[key] = SampleFrom(lambda _values, _seed: {})
    return sweep
