"""`lineage.json`: what a run inherited from the one before it, and where it logged, for the one after it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.paths import RunFolder


@dataclass(frozen=True)
class Checkpoint:
    run: str
    path: str
    """Relative to the folder of the run that knows of it, unless it lies outside of the sweep."""
    step: int | None
    """The progress that it holds. None if only the steps that follow it will tell."""
    seconds: float
    """The training that went into it."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where a continuation begins."""

    checkpoints: Sequence[Checkpoint]
    """The one that it loads, and then the earlier ones that a later continuation could fall back on."""
    copy: str
    """The file that the trainer is given, relative to the run's folder."""
    profile: str
    start: float
    length: int | None
    offset: int
    """What to add to the steps that it logs."""
    distorted_until: float
    steps: Sequence[float]
    values: Sequence[float]
    seconds: Sequence[float]
    """The curve so far, with the part after the checkpoint."""
    gaps: Sequence[Sequence[float]]
    last_values: Mapping[str, float]
    tries: int = 1
    """How many continuations have begun at this checkpoint."""
    is_late: bool = False
    """Whether the distortion reaches the part that is scored."""

    saved_at: float | None = None
    """For a checkpoint without a step: the progress that was logged when it was written."""
    curriculum: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """For each tag of the curriculum: its first value, and the one that it had at the checkpoint."""

    @property
    def expected_step(self) -> float | None:
        return self.saved_at if self.step is None else self.step

    @property
    def step(self) -> int | None:
        return self.checkpoints[0].step


@dataclass(frozen=True)
class Lineage:
    origin: Origin | None = None
    event_files: Sequence[str] = field(default_factory=list)
    """Those outside of its working directory."""
    suspensions: Sequence[Sequence[float]] = ()


# These are stored under their fields' names, so those fields must keep them.
_ORIGIN_KEYS = ("copy", "profile", "start", "length", "offset", "distorted_until", "gaps", "tries", "is_late")


def write_lineage(folder: RunFolder, lineage: Lineage) -> None:
    origin = lineage.origin and _encode(lineage.origin)
    stored = {"origin": origin, "event_files": lineage.event_files, "suspensions": lineage.suspensions}
    with contextlib.suppress(OSError):  # a later continuation then begins further back
        write_json(folder.lineage, stored)


def read_lineage(folder: RunFolder) -> Lineage | None:
    stored = read_json(folder.lineage)
    try:
        if not stored:
            return None
        return Lineage(stored["origin"] and _decode(stored["origin"]), stored["event_files"], stored["suspensions"])
    except (KeyError, TypeError, ValueError):
        return None


def _encode(origin: Origin) -> dict[str, Any]:
    return {
        **{key: getattr(origin, key) for key in _ORIGIN_KEYS},
        "checkpoints": [[each.run, each.path, each.step, each.seconds] for each in origin.checkpoints],
        "saved_at": origin.saved_at,
        "curriculum": dict(origin.curriculum),
        "last_values": dict(origin.last_values),
        "steps": list(origin.steps),
        "seconds": [round(each, 3) for each in origin.seconds],
        "values": [value if math.isfinite(value) else None for value in origin.values],
    }


def _decode(stored: dict[str, Any]) -> Origin:
    return Origin(
        **{key: stored[key] for key in _ORIGIN_KEYS},
        checkpoints=[Checkpoint(*each) for each in stored["checkpoints"]],
        last_values=stored.get("last_values", {}),
        saved_at=stored.get("saved_at"),
        curriculum=stored.get("curriculum", {}),
        steps=stored["steps"],
        seconds=stored["seconds"],
        values=[math.nan if value is None else value for value in stored["values"]],
    )
