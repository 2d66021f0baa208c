"""The scalars that a run logged itself. Its folder may also hold events from before it, as after a resume."""

from __future__ import annotations

import copy
import heapq
import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path

from isaac_tune.metrics.event_file import EventFile
from isaac_tune.metrics.scalars import Scalar
from isaac_tune.run.writers import ReadAgain

_CREATION_IN_NAME = re.compile(r"tfevents\.(\d+)")
_CLOCK_SLACK = 1.0


class OwnScalars:
    """In each file, what comes before the first event that is dated after the run's start is old.

    A trainer may also date its events itself. So while no event is dated after the start, those in new files count.
    """

    def __init__(self, started: float) -> None:
        self.paths: list[Path] = []
        self.are_backdated = False
        """Whether events from before the run's start were taken."""
        self._not_before = started - _CLOCK_SLACK
        self._files: list[EventFile] = []
        self._past_old_events: set[Path] = set()
        self._has_seen_new_event = False

    def follow(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.paths.append(path)
            self._files.append(EventFile(path))

    def rewind(self) -> None:
        self._files = [EventFile(path) for path in self.paths]
        self._past_old_events.clear()
        self.are_backdated = False

    def again(self) -> Iterator[tuple[Scalar, Path]]:
        """All of them from the start, without losing this reader's place."""
        other = copy.copy(self)
        other._past_old_events = set()
        other.rewind()
        return other.read_new(final=True)

    def read_new(self, final: bool) -> Iterator[tuple[Scalar, Path]]:
        """In the order of their times. Raises `ReadAgain`."""
        streams = [zip(self._own(file, final), repeat(file.path)) for file in self._files]
        if len(streams) == 1:
            return streams[0]
        return heapq.merge(*streams, key=lambda item: item[0][0])

    def _own(self, file: EventFile, final: bool) -> Iterator[Scalar]:
        scalars = file.read_new(final)
        if file.path in self._past_old_events:
            return scalars
        return chain(self._until_first_new_event(file.path, scalars), scalars)

    def _until_first_new_event(self, path: Path, scalars: Iterator[Scalar]) -> Iterator[Scalar]:
        created = _CREATION_IN_NAME.search(path.name)
        is_new_file = created is not None and int(created[1]) >= self._not_before - 1
        for scalar in scalars:
            if scalar[0] >= self._not_before:
                self._has_seen_new_event = True
                if self.are_backdated:
                    raise ReadAgain
                self._past_old_events.add(path)
                yield scalar
                return
            if is_new_file and not self._has_seen_new_event:
                self.are_backdated = True
                yield scalar
