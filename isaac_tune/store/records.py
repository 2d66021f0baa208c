"""The stored form of the core types. docs/reference/sweep-folder.md describes it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from isaac_tune.model import (
    Cause,
    CodeVersion,
    Continued,
    Curve,
    Evaluation,
    Guide,
    Miss,
    Outcome,
    Revision,
    Role,
    RunPlan,
    RunResult,
    Usage,
)

FORMAT_VERSION = 3
"""The one that is written, and the newest that can be read."""

Record = dict[str, Any]

# Each stored key, with the field that holds its value. A field may be renamed; a stored key never is.
RESULT_KEYS = {
    "outcome": "outcome",
    "reason": "reason",
    "cause": "cause",
    "score": "score",
    "last_step": "last_step",
    "exit_code": "exit_code",
    "started": "started",
    "ended": "ended",
    "metric": "metric",
    "curve": "curve",
    "length": "length",
    "logs_missing": "logs_missing",
    "last_lines": "last_lines",
    "log_dir": "log_dir",
    "checkpoint": "checkpoint",
    "dumped": "dumped",
    "usage": "usage",
    "hopeless_at": "pruned_at",
    "start": "start",
    "reach": "reach",
    "reached_end": "reached_end",
    "hung": "hung",
    "seconds": "seconds",
    "warnings": "warnings",
    "changed_packages": "changed_packages",
    "continued": "continued",
    "failed_to_continue": "failed_to_continue",
    "ended_early": "has_ended_early",
    "training_seconds": "training_seconds",
    "metrics": "metrics",
    "miss": "miss",
    "evaluation": "evaluation",
    "first_step": "first_step",
    "score_step": "score_step",
    "checkpoint_step": "checkpoint_step",
    "checkpoint_seal": "checkpoint_seal",
    "curves_checksum": "curves_checksum",
    "old_weights": "old_weights",
    "curriculum_behind": "is_curriculum_behind",
}
MISS_KEYS = {"closest": "closest", "spent": "spent"}
EVALUATION_KEYS = {"key": "key", "training_score": "training_score", "metrics": "metrics", "error": "error"}
CONTINUED_KEYS = {"run": "run", "step": "step", "gaps": "gaps", "earlier_seconds": "earlier_seconds"}
REVISION_KEYS = {"params": "params", "dumped": "dumped", "outside": "outside"}
GUIDE_KEYS = {"source": "source", "params": "params", "rank_scores": "rank_scores"}
CODE_KEYS = {"id": "id", "commit": "commit", "uncommitted": "uncommitted", "changed": "changed"}
USAGE_KEYS = {
    "cpus": "cpus",
    "cpus_given": "cpus_given",
    "memory": "memory",
    "memory_limit": "memory_limit",
    "gpu": "gpu",
    "gpus_given": "gpus_given",
    "gpu_memory": "gpu_memory",
    "gpu_memory_total": "gpu_memory_total",
    "startup_seconds": "startup_seconds",
    "steps_per_second": "steps_per_second",
    "is_idle": "is_idle",
    "waits_at": "waits_at",
    "stacks_problem": "stacks_problem",
}


def encode_plan(plan: RunPlan) -> Record:
    return {"params": plan.params, "seed": plan.seed, "role": plan.role.value, "task": plan.task, "parent": plan.parent}


def decode_plan(record: Record) -> RunPlan:
    return RunPlan(
        dict(record["params"]), record["seed"], Role(record["role"]), record.get("task"), record.get("parent")
    )


def encode_curve(curve: Curve) -> Record:
    # The trainer logged 32-bit floats; more digits would only make the journal longer.
    values = [float(f"{value:.8g}") if math.isfinite(value) else None for value in curve.values]
    steps = [int(step) if step == int(step) else step for step in curve.steps]
    stored = {"steps": steps, "values": values, "count": curve.count}
    return stored | {"seconds": [round(each, 3) for each in curve.seconds]} if curve.seconds else stored


def decode_curve(record: Record) -> Curve:
    values = record["values"]
    if None in values:
        values = [math.nan if value is None else value for value in values]
    return Curve(record["steps"], values, record["count"], record.get("seconds", ()))


def encode_usage(usage: Usage | None) -> Record | None:
    if usage is None:
        return None
    return {key: value for key, value in _by_key(usage, USAGE_KEYS).items() if value is not None}


def decode_usage(record: Record | None) -> Usage | None:
    return Usage(**_by_field(record, USAGE_KEYS)) if record else None


def encode_code(code: CodeVersion | None) -> Record | None:
    return _by_key(code, CODE_KEYS) if code else None


def decode_code(record: Record | None) -> CodeVersion | None:
    return CodeVersion(**_by_field(record, CODE_KEYS)) if record else None


def encode_continued(continued: Continued | None) -> Record | None:
    return _by_key(continued, CONTINUED_KEYS) if continued else None


def decode_continued(record: Record | None) -> Continued | None:
    return Continued(**_by_field(record, CONTINUED_KEYS)) if record else None


def encode_revision(revision: Revision) -> Record:
    return _by_key(revision, REVISION_KEYS)


def decode_revision(record: Record) -> Revision:
    return Revision(**_by_field(record, REVISION_KEYS))


def encode_guide(guide: Guide) -> Record:
    return _by_key(guide, GUIDE_KEYS)


def decode_guide(record: Record) -> Guide:
    return Guide(**_by_field(record, GUIDE_KEYS))


def encode_result(result: RunResult) -> Record:
    return _by_key(result, RESULT_KEYS) | {
        "outcome": result.outcome.value,
        "cause": result.cause and result.cause.value,
        "curve": encode_curve(result.curve),
        "last_lines": list(result.last_lines),
        "warnings": list(result.warnings),
        "changed_packages": dict(result.changed_packages),
        "usage": encode_usage(result.usage),
        "continued": encode_continued(result.continued),
        "metrics": dict(result.metrics),
        "miss": result.miss and _by_key(result.miss, MISS_KEYS),
        "evaluation": result.evaluation and _by_key(result.evaluation, EVALUATION_KEYS),
    }


def decode_result(record: Record) -> RunResult:
    decoded = {
        "outcome": Outcome(record["outcome"]),
        "cause": Cause(record["cause"]) if record.get("cause") else None,
        "curve": decode_curve(record["curve"]),
        "usage": decode_usage(record.get("usage")),
        "continued": decode_continued(record.get("continued")),
        "miss": Miss(**_by_field(record["miss"], MISS_KEYS)) if record.get("miss") else None,
        "evaluation": _decode_evaluation(record.get("evaluation")),
    }
    return RunResult(**_by_field(record | decoded, RESULT_KEYS))


def _decode_evaluation(record: Record | None) -> Evaluation | None:
    return Evaluation(**_by_field(record, EVALUATION_KEYS)) if record else None


def _by_key(value: object, keys: Mapping[str, str]) -> Record:
    return {key: getattr(value, field) for key, field in keys.items()}


def _by_field(record: Record, keys: Mapping[str, str]) -> dict[str, Any]:
    return {field: record[key] for key, field in keys.items() if key in record}
