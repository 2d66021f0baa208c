"""Every tag's curve in files that are read once from end to end, in memory that does not grow with their length."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from isaac_tune.sources.source import Scalar, Source

MOST_POINTS = 512
_BATCH = 20_000


class Points(NamedTuple):
    """Some scalars of one tag, in the order in which they were logged."""

    tag: str
    times: np.ndarray
    steps: np.ndarray
    values: np.ndarray


class ReadsInBulk(ABC):
    """A source that has a quicker way to read a whole file than scalar by scalar."""

    @abstractmethod
    def read_whole(self) -> Iterator[Points]: ...


def points_of(source: Source) -> Iterator[Points]:
    if isinstance(source, ReadsInBulk):
        yield from source.read_whole()
        return
    scalars = source.read_new(final=True)
    while batch := list(islice(scalars, _BATCH)):
        yield from by_tag(batch)


def by_tag(scalars: Iterable[Scalar]) -> Iterator[Points]:
    rows: dict[str, list[tuple[float, int, float]]] = {}
    for wall_time, tag, step, value in scalars:
        rows.setdefault(tag, []).append((wall_time, step, value))
    for tag, own in rows.items():
        yield Points(tag, *np.array(own, dtype=float).T)


@dataclass(frozen=True)
class Series:
    """One tag's curve. In a long one, each point is the mean of a range of steps, placed at the last of them."""

    steps: np.ndarray
    values: np.ndarray
    times: np.ndarray

    def until(self, step: float) -> Series:
        kept = self.steps <= step
        return Series(self.steps[kept], self.values[kept], self.times[kept])


class Condenser:
    """Builds one `Series`. The ranges are powers of two wide, so tags that share their steps share them here too."""

    def __init__(self) -> None:
        self.first_step = 0.0
        self.first_time = 0.0
        self.count = 0
        self.has_gone_on = False
        """Whether a later file took up the curve."""
        self._width = 0
        self._steps = self._sums = self._counts = self._times = np.zeros(0)

    @property
    def series(self) -> Series:
        return Series(self._steps, self._sums / self._counts, self._times)

    def begin_file(self, first_step: float) -> None:
        """A run that was resumed into its own folder logs some steps again. The later points count."""
        kept = self._steps < first_step
        self.has_gone_on = bool(kept.any())
        self._steps, self._sums = self._steps[kept], self._sums[kept]
        self._counts, self._times = self._counts[kept], self._times[kept]

    def add(self, points: Points) -> None:
        """A point at an earlier step than the one before is a stray, and is left out."""
        if not len(self._steps):
            self.first_step, self.first_time, self.count = float(points.steps[0]), float(points.times[0]), 0
        highest = np.maximum(np.maximum.accumulate(points.steps), self._steps.max(initial=-np.inf))
        in_order = points.steps >= highest
        self.count += int(in_order.sum())
        self._steps = np.concatenate([self._steps, points.steps[in_order]])
        self._sums = np.concatenate([self._sums, points.values[in_order]])
        self._counts = np.concatenate([self._counts, np.ones(in_order.sum())])
        self._times = np.concatenate([self._times, points.times[in_order]])
        if self._width or len(self._steps) > MOST_POINTS:
            self._merge()

    def _merge(self) -> None:
        self._width = max(1, self._width)
        while len(starts := self._starts_of_ranges()) > MOST_POINTS:
            self._width *= 2
        lasts = np.append(starts[1:], len(self._steps)) - 1
        with np.errstate(all="ignore"):  # a run that diverged logs infinities
            self._sums = np.add.reduceat(self._sums, starts)
        self._counts = np.add.reduceat(self._counts, starts)
        self._steps, self._times = self._steps[lasts], self._times[lasts]

    def _starts_of_ranges(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self._steps // self._width, prepend=-np.inf))


def condense(sources: Sequence[Source]) -> dict[str, Condenser]:
    """The sources go on from each other, in this order."""
    condensers: dict[str, Condenser] = {}
    for source in sources:
        met: set[str] = set()
        for points in points_of(source):
            if points.tag not in condensers:
                condensers[points.tag] = Condenser()
            if points.tag not in met:
                met.add(points.tag)
                condensers[points.tag].begin_file(points.steps[0])
            condensers[points.tag].add(points)
    return condensers
