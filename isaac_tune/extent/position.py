"""From the steps that a trainer logs to its position, which only ever grows."""

from __future__ import annotations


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
        """In this phase."""
        self.has_stepped_back = False
        """Whether some tag has logged an earlier step since the position last grew."""
        self._offset = 0

    def advance(self, step: int) -> None:
        """To a step above `highest_step`."""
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
