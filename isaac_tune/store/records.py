"""The stored form of the core types. docs/sweep-folder.md describes it."""

from __future__ import annotations

import math
from dataclasses import fields
from typing import Any

from isaac_tune.model import Cause, Curve, Outcome, Role, RunPlan, RunResult, Usage

FORMAT_VERSION = 1

Record = dict[str, Any]

_RESULT_FIELDS = tuple(field.name for field in fields(RunResult))
_USAGE_FIELDS = tuple(field.name for field in fields(Usage))


def encode_plan(plan: RunPlan) -> Record:
    return {"params": plan.params, "seed": plan.seed, "role": plan.role.value}


def decode_plan(record: Record) -> RunPlan:
    return RunPlan(dict(record["params"]), record["seed"], Role(record["role"]))


def encode_curve(curve: Curve) -> Record:
    # The trainer logged 32-bit floats; more digits would only make the journal longer.
    values = [float(f"{value:.8g}") if math.isfinite(value) else None for value in curve.values]
    steps = [int(step) if step == int(step) else step for step in curve.steps]
    return {"steps": steps, "values": values, "count": curve.count}


def decode_curve(record: Record) -> Curve:
    values = record["values"]
    if None in values:
        values = [math.nan if value is None else value for value in values]
    return Curve(record["steps"], values, record["count"])


def encode_usage(usage: Usage | None) -> Record | None:
    return {name: value for name, value in vars(usage).items() if value is not None} if usage else None


def decode_usage(record: Record | None) -> Usage | None:
    return Usage(**{name: record[name] for name in _USAGE_FIELDS if name in record}) if record else None


def encode_result(result: RunResult) -> Record:
    record = {name: getattr(result, name) for name in _RESULT_FIELDS}
    return record | {
        "outcome": result.outcome.value,
        "cause": result.cause and result.cause.value,
        "curve": encode_curve(result.curve),
        "last_lines": list(result.last_lines),
        "usage": encode_usage(result.usage),
    }


def decode_result(record: Record) -> RunResult:
    known = {name: record[name] for name in _RESULT_FIELDS if name in record}
    known["outcome"] = Outcome(record["outcome"])
    known["cause"] = Cause(record["cause"]) if record.get("cause") else None
    known["curve"] = decode_curve(record["curve"])
    known["usage"] = decode_usage(record.get("usage"))
    return RunResult(**known)
