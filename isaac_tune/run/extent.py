"""How far one run has come, and where it will end, by its own evidence."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

_LEAST_PART_OF_FURTHEST = 0.75


class Position:
    """The highest step so far. When steps begin again, in a second phase, they are added to the first phase's."""

    def __init__(self) -> None:
        self.first: int | None = None
        self.current = 0
        self.first_stride = 0
        self.stride = 0
        """The latest gap between two positions; 0 until there are two."""
        self.phases = 1
        self.highest_step = -1
        """The highest step in the current phase."""
        self.has_stepped_back = False
        """Whether some tag has logged an earlier step since the position last grew."""
        self._offset = 0

    def advance(self, step: int) -> None:
        """`step` must lie above `highest_step`."""
        position = self.of(step)
        if self.first is None:
            self.first = position
        else:
            self.stride = position - self.current
            self.first_stride = self.first_stride or self.stride
        self.current = position
        self.highest_step = step
        self.has_stepped_back = False

    def begin_phase(self, first_step: int) -> None:
        self.phases += 1
        self._offset = self.current + max(1, self.stride) - first_step
        self.highest_step = -1

    def of(self, step: int) -> int:
        return self._offset + step


@dataclass(frozen=True)
class Declared:
    """The length that the trainer was given."""

    end: int
    """Its last step, in a run that starts afresh."""
    after_resume: Literal["additional", "total", "unknown"]
    """What the length counts in a run that starts from a checkpoint."""


@dataclass(frozen=True)
class OwnExtent:
    position: Position
    declared: Declared | None
    other_steps: Collection[int]
    """The latest step of each tag that may or may not count in the position's unit."""
    points: int
    names_checkpoint: bool = False
    """Whether its command says that it starts from one."""
    inherited_start: float | None = None
    """For a continuation: where the first of its runs began."""

    @cached_property
    def counts_points(self) -> bool:
        """Whether there is no step to go by: no tag shows the progress, or its step never moves."""
        position = self.position
        if self.inherited_start is not None:
            return False
        return position.first is None or (self.points > 2 and not position.stride)

    @cached_property
    def furthest_step(self) -> int:
        """How far it has come. A reward that is logged as episodes end stops short of the other tags."""
        if self.counts_points:
            return max(0, self.points - 1)
        current = self.position.current
        if self.position.phases > 1:
            return current
        return max([current, *(step for step in self.other_steps if _LEAST_PART_OF_FURTHEST * step <= current)])

    @property
    def start(self) -> float:
        if self.inherited_start is not None:
            return self.inherited_start
        first, stride = self.position.first or 0, self.position.first_stride
        after_resume = self.declared.after_resume if self.declared else "unknown"
        if self.counts_points or first <= 2 * stride:
            return 0
        if after_resume == "total" and not self.names_checkpoint:
            return 0
        return first if after_resume == "additional" else first - stride

    @cached_property
    def possible_ends(self) -> list[int]:
        """By the declared length. A run that goes well past one counts in another unit, or has a further phase."""
        if self.declared is None or self.counts_points:
            return []
        ends = {self.declared.end}
        first, stride = self.position.first or 0, max(1, self.position.first_stride)
        is_offset = first > stride or stride == 1
        if self.declared.after_resume != "total" and is_offset:
            ends.add(first - stride + self.declared.end + 1)
        slack = max(1, self.position.stride) if self.position.phases == 1 else 0
        reached = max(first, self.position.current)
        return sorted(end for end in ends if reached <= end + slack)

    @property
    def length(self) -> int | None:
        """The position at which it should end. Of two, the later is the safe one."""
        return max(self.possible_ends, default=None)

    @property
    def is_at_end(self) -> bool:
        if not self.points:
            return False
        return self.length is not None and (self.position.current >= self.length or self.length in self._steps_near())

    @property
    def is_at_earlier_end(self) -> bool:
        """Whether it is exactly where it would end if its length were a total, though it may be additional."""
        return not self.is_at_end and self.position.current in self.possible_ends

    @property
    def is_short(self) -> bool:
        """Whether it is known to lack more than the last gap between two logged points."""
        if self.length is None or self.is_at_end or self.is_at_earlier_end:
            return False
        last_gap = max(1, self.position.stride or self.position.current)
        return self.position.current + last_gap <= self.length

    def _steps_near(self) -> list[int]:
        return [step for step in self.other_steps if step <= self.furthest_step]
