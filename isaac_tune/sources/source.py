"""What a source of scalars can do, whatever its format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

Scalar = tuple[float, str, int, float]
"""Wall time, tag, step, value."""

WHOLE_FILE = ""
"""In place of a tag, for a flaw that concerns no single one."""


class Writer(NamedTuple):
    host: str
    pid: int


class ReadAgain(Exception):
    """Points that were taken turned out to be out of order, another curve's, or no longer in their file."""


class Source(ABC):
    """One file to which a trainer logs. It may still be growing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.flaws: dict[str, str] = {}
        """What could not be read, as a sentence: by its tag, or under `WHOLE_FILE` if it concerns the whole file."""

    @abstractmethod
    def read_new(self, final: bool = False) -> Iterator[Scalar]:
        """The scalars that were completed since the last read. With `final`, the writer is gone.

        A read after the first may raise `ReadAgain`.
        """

    @property
    def has_own_steps(self) -> bool:
        """False while the steps of its scalars only count its rows."""
        return True

    @property
    def delay(self) -> float:
        """For how many seconds its writer is known to hold scalars back."""
        return 0.0

    @property
    def created(self) -> float | None:
        """When its writer began it, if the format tells. A copy of an old file keeps that time."""
        return None

    @property
    def writer(self) -> Writer | None:
        """The process that began it, if the format tells."""
        return None

    def flaws_of(self, tags: Iterable[str]) -> list[str]:
        """Those of the tags, then that of the whole file."""
        return [self.flaws[key] for key in (*tags, WHOLE_FILE) if key in self.flaws]

    def first_text(self, tag: str) -> str | None:
        """A text that was logged at the file's very start."""
        return None
