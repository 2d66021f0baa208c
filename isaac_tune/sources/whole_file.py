"""Every tag's curve in files that are read once from end to end, in memory that does not grow with their length."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from isaac_tune.sources.source import ReadAgain, Scalar, Source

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
    with contextlib.suppress(ReadAgain):  # its writer has begun it anew, so the curve ends with what was read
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
    """One tag's curve. In a long one, each point is the mean of a range of steps, and lies in its middle."""

    steps: np.ndarray
    values: np.ndarray
    times: np.ndarray

    def values_until(self, step: float) -> list[float]:
        """The last is at that very step, or a coarse curve would lag behind a fine one."""
        kept = int(np.searchsorted(self.steps, step, side="right"))
        values: list[float] = self.values[:kept].tolist()
        if 0 < kept < len(self.steps) and step - self.steps[kept - 1] > 1e-3 and np.isfinite(self.values[kept]):
            values.append(float(np.interp(step, self.steps, self.values)))
        return values


_LAST_STEP, _LAST_VALUE, _LAST_TIME, _POINTS, _STEP_SUM, _NUMBERS, _VALUE_SUM = range(7)
"""The columns of a range. `_NUMBERS` counts its finite values."""


class Condenser:
    """Builds one `Series`. The ranges are powers of two wide, so tags that share their steps share them here too."""

    def __init__(self) -> None:
        self.first_step = 0.0
        self.first_time = 0.0
        self.has_gone_on = False
        """Whether a later file took up the curve."""
        self._width = 0
        self._ranges = np.zeros((0, 7))

    @property
    def count(self) -> int:
        return int(self._ranges[:, _POINTS].sum())

    @property
    def last_step(self) -> float:
        return float(self._ranges[-1, _LAST_STEP])

    @property
    def series(self) -> Series:
        """One NaN spoils no range, unless the range ends in it."""
        ranges = self._ranges
        means = ranges[:, _VALUE_SUM] / np.maximum(ranges[:, _NUMBERS], 1)
        values = np.where(np.isfinite(ranges[:, _LAST_VALUE]), means, ranges[:, _LAST_VALUE])
        return Series(ranges[:, _STEP_SUM] / ranges[:, _POINTS], values, ranges[:, _LAST_TIME].copy())

    def begin_file(self, first_step: float) -> None:
        """A run that was resumed into its own folder logs some steps again. The later points count."""
        self._ranges = self._ranges[self._ranges[:, _LAST_STEP] < first_step]
        self.has_gone_on = bool(len(self._ranges))

    def add(self, points: Points) -> None:
        """A point at an earlier step than the one before is a stray, and is left out."""
        steps, values = points.steps, points.values
        if not len(self._ranges):
            self.first_step, self.first_time = float(steps[0]), float(points.times[0])
        highest = np.maximum(np.maximum.accumulate(steps), self._ranges[:, _LAST_STEP].max(initial=-np.inf))
        is_finite = np.isfinite(values)
        columns = [steps, values, points.times, np.ones(len(steps)), steps, is_finite, np.where(is_finite, values, 0)]
        self._ranges = np.vstack([self._ranges, np.column_stack(columns)[steps >= highest]])
        if self._width or len(self._ranges) > MOST_POINTS:
            self._merge()

    def _merge(self) -> None:
        self._width = max(1, self._width)
        while len(starts := self._starts_of_ranges()) > MOST_POINTS:
            self._width *= 2
        lasts = np.append(starts[1:], len(self._ranges)) - 1
        with np.errstate(over="ignore"):
            sums = np.add.reduceat(self._ranges[:, _POINTS:], starts)
        self._ranges = np.hstack([self._ranges[lasts, :_POINTS], sums])

    def _starts_of_ranges(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self._ranges[:, _LAST_STEP] // self._width, prepend=-np.inf))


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
