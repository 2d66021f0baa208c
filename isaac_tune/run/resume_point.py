"""What a continued run inherits: its checkpoint, its curve, and the curriculum to get back. `lineage.json` keeps it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isaac_tune.model import Curve
from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.paths import RunFolder
from isaac_tune.store.records import decode, decode_curve, encode, encode_curve

_NEAR = 0.1
"""As a fraction of the way that a level had come."""
_RESUME_POINT_KEY = "origin"
"""The key under which `Lineage.resume_point` is stored."""


class Checkpoint(NamedTuple):
    run: str
    path: str
    """Relative to the folder of the run that knows of it, unless it lies outside of the sweep."""
    step: int | None
    """The progress that it holds. None if only the steps that follow it will tell."""
    seconds: float
    """The training that went into it."""


@dataclass(frozen=True, kw_only=True)
class ResumePoint:
    """Where a continuation begins."""

    checkpoints: Sequence[Checkpoint]
    """The checkpoint to load, and then the earlier ones that a later continuation could fall back on."""
    copy: str
    """The file that the trainer is given, relative to the run's folder."""
    profile: str
    start: float
    length: int | None
    offset: int
    """What to add to the steps that the continuation logs."""
    distorted_until: float
    steps: Sequence[float]
    values: Sequence[float]
    seconds: Sequence[float]
    """The curve so far, with the part after the checkpoint."""
    gaps: Sequence[Sequence[float]]
    last_values: Mapping[str, float] = field(default_factory=dict)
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

    def is_ignored_by(self, first_position: int) -> bool:
        """Whether a run's steps should go on, and began nearer to the start than to the checkpoint."""
        if self.expected_step is None or 0 < len(self.steps) < 3:
            return False
        start = self.steps[0] if self.steps else self.start
        return first_position < (start + self.expected_step) / 2


@dataclass(frozen=True)
class Lineage:
    resume_point: ResumePoint | None = None
    source_files: Sequence[str] = field(default_factory=list)
    """Only the files outside of the run's working directory."""
    suspensions: Sequence[Sequence[float]] = ()
    own_weights: Mapping[str, float] | None = None
    """If a probe found them, the driver may not have heard of them."""
    trained_from: float | None = None
    """When the training began, in a copy of a run that was started by hand."""


def write_lineage(folder: RunFolder, lineage: Lineage) -> None:
    stored = encode(lineage)
    if lineage.resume_point:
        point = lineage.resume_point
        stored[_RESUME_POINT_KEY] |= encode_curve(Curve(point.steps, point.values, len(point.values), point.seconds))
    with contextlib.suppress(OSError):  # a later continuation then begins further back
        write_json(folder.lineage, stored)


def read_lineage(folder: RunFolder) -> Lineage | None:
    stored = read_json(folder.lineage)
    if not stored:
        return None
    try:
        if stored[_RESUME_POINT_KEY]:
            stored[_RESUME_POINT_KEY] |= vars(decode_curve({"count": 0} | stored[_RESUME_POINT_KEY]))
        return decode(Lineage, stored)
    except (KeyError, TypeError, ValueError):
        return None


def levels_to_reach(first: Mapping[str, float], at_checkpoint: Mapping[str, float]) -> dict[str, list[float]]:
    """For each tag that had moved by more than noise: its first value, and the one to get back to."""
    levels = {}
    for tag, start in first.items():
        level = at_checkpoint.get(tag, math.nan)
        if abs(level - start) > _NEAR * max(abs(level), abs(start)):
            levels[tag] = [start, level]
    return levels


def is_back(levels: Sequence[float], value: float) -> bool:
    start, level = levels
    return (value - start) / (level - start) >= 1 - _NEAR


class CurriculumWatch:
    """Follows the tags of one run's curriculum."""

    def __init__(self, to_reach: Mapping[str, Sequence[float]]) -> None:
        self.first_levels: dict[str, float] = {}
        self._to_reach = dict(to_reach)

    @property
    def tags_behind(self) -> list[str]:
        return list(self._to_reach)

    def take(self, tag: str, value: float) -> None:
        self.first_levels.setdefault(tag, value)
        if tag in self._to_reach and is_back(self._to_reach[tag], value):
            del self._to_reach[tag]
