"""The scalars of one run, from all of its files: without old ones, and without a rival writer's."""

from __future__ import annotations

import copy
import heapq
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path

from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.sources.arrivals import Arrivals
from isaac_tune.sources.files import open_source
from isaac_tune.sources.setting import EITHER, Scalars
from isaac_tune.sources.source import ReadAgain, Scalar, Source
from isaac_tune.sources.wandb_file import WandbFile
from isaac_tune.text import shorten

_CLOCK_SLACK = 1.0
_EVALUATION_FOLDER = re.compile(r"(?<![a-z])(val|valid|validation|eval|evaluation|test)(?![a-z])", re.IGNORECASE)


class OwnScalars:
    """In each file, what comes before the first event that is dated after the run's start is old.

    A trainer may also date its events itself. So while no event is dated after the start, those in new files count.
    """

    def __init__(self, scalars: Scalars, started: float, arrivals: Arrivals) -> None:
        self.paths: list[Path] = []
        self.are_backdated = False
        """Whether events from before the run's start were taken."""
        self._not_before = started - _CLOCK_SLACK
        self._files: list[Source] = []
        self._past_old_events: set[Path] = set()
        self._has_seen_new_event = False
        self._scalars, self._arrivals = scalars, arrivals
        self._last_look = started
        self._tensorboard_tags: set[str] = set()
        self._wandb_tags: set[str] = set()

    @property
    def delay(self) -> float:
        """For how many seconds a writer is known to hold scalars back. W&B's is no matter beside TensorBoard."""
        if self._tensorboard_tags and not self._wandb_tags:
            return 0.0
        return max((file.delay for file in self._files), default=0.0)

    def flaws(self, tags: Sequence[str]) -> list[str]:
        """What could not be read of these tags, of the step, or of a whole file."""
        keys = [self._scalars.step, *tags] if self._scalars.step else tags
        files = self._files
        in_tensorboard = set(map(sanitise_tag, self._tensorboard_tags))
        if in_tensorboard and in_tensorboard.issuperset(map(sanitise_tag, tags)):
            files = [file for file in files if not isinstance(file, WandbFile)]
        found = [flaw for file in files for flaw in file.flaws_of(keys)]
        return list(dict.fromkeys(found))

    def follow(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.paths.append(path)
            self._files.append(self._open(path))

    def rewind(self) -> None:
        self._files = [self._open(path) for path in self.paths]
        self._wandb_tags = set()
        self._past_old_events.clear()
        self.are_backdated = False

    def again(self) -> Iterator[tuple[Scalar, Path]]:
        """All scalars from the start, without losing this reader's place."""
        other = copy.copy(self)
        other._past_old_events = set()
        other.rewind()
        return other.read_new(final=True)

    def read_new(self, final: bool) -> Iterator[tuple[Scalar, Path]]:
        """The new scalars of all files, in the order of their times. Raises `ReadAgain`."""
        self._last_look = time.time()
        streams = [zip(self._once(file, self._own(file, final)), repeat(file.path)) for file in self._files]
        if len(streams) == 1:
            return streams[0]
        return heapq.merge(*streams, key=lambda item: item[0][0])

    def _open(self, path: Path) -> Source:
        is_undated = self._scalars.kind in ("csv", "jsonl")
        times = self._arrivals.of(path, self._last_look) if is_undated else None
        return open_source(path, self._scalars, times)

    def _once(self, file: Source, scalars: Iterator[Scalar]) -> Iterator[Scalar]:
        """A tag that is logged to both is taken from TensorBoard, since W&B may count its steps in another way."""
        if self._scalars.kind != EITHER:
            return scalars
        return filter(self._take_from_wandb if isinstance(file, WandbFile) else self._take_from_tensorboard, scalars)

    def _take_from_wandb(self, scalar: Scalar) -> bool:
        if scalar[1] in self._tensorboard_tags:
            return False
        self._wandb_tags.add(scalar[1])
        return True

    def _take_from_tensorboard(self, scalar: Scalar) -> bool:
        self._tensorboard_tags.add(scalar[1])
        if scalar[1] in self._wandb_tags:
            raise ReadAgain
        return True

    def _own(self, file: Source, final: bool) -> Iterator[Scalar]:
        scalars = file.read_new(final)
        if file.path in self._past_old_events:
            return scalars
        return chain(self._until_first_new_event(file, scalars), scalars)

    def _until_first_new_event(self, file: Source, scalars: Iterator[Scalar]) -> Iterator[Scalar]:
        is_new_file = file.created is not None and file.created >= self._not_before - 1
        for scalar in scalars:
            if scalar[0] >= self._not_before:
                self._has_seen_new_event = True
                if self.are_backdated:
                    raise ReadAgain
                self._past_old_events.add(file.path)
                yield scalar
                return
            if is_new_file and not self._has_seen_new_event:
                self.are_backdated = True
                yield scalar


@dataclass
class _Part:
    path: Path
    first_time: float
    last_step: int


class Writers:
    """A file that starts after another has ended goes on with its curve. Files that log side by side are rivals.

    Of two rivals, training comes before evaluation, and then the first path in the alphabet, as rank 0 is.
    """

    def __init__(self, scalars: Scalars) -> None:
        self._are_files_chosen = scalars.is_text
        self._parts: dict[str, list[_Part]] = {}
        self._left_out: set[tuple[str, Path]] = set()
        self._candidates: dict[str, set[Path]] = {}
        self._may_reorder = True

    def begin_reading(self) -> None:
        self._may_reorder = True

    def forget_points(self) -> None:
        self._parts.clear()

    def accepts(self, path: Path, tag: str, step: int, wall_time: float) -> bool:
        """Raises `ReadAgain`."""
        parts = self._parts.setdefault(tag, [])
        if parts and parts[-1].path is path:
            parts[-1].last_step = step
            return True
        if (tag, path) in self._left_out:
            return False
        if parts and not self._continues(parts, path, tag, step, wall_time):
            return False
        parts.append(_Part(path, wall_time, step))
        return True

    def warnings(self) -> list[str]:
        return [self._warning(tag, paths) for tag, paths in self._candidates.items() if self._parts.get(tag)]

    def _continues(self, parts: list[_Part], path: Path, tag: str, step: int, wall_time: float) -> bool:
        latest = parts[-1]
        if wall_time < latest.first_time and self._may_reorder:  # its writer had buffered it
            self._may_reorder = False
            raise ReadAgain
        is_side_by_side = any(part.path == path for part in parts)
        is_rival = is_side_by_side or is_evaluation(path.parent) != is_evaluation(latest.path.parent)
        if is_rival or (step <= latest.last_step and path.parent != latest.path.parent):
            self._candidates.setdefault(tag, set()).update((path, latest.path))
        if not is_rival:
            return True
        loser = max(path, latest.path, key=lambda rival: (is_evaluation(rival.parent), rival))
        self._left_out.add((tag, loser))
        if any(part.path == loser for part in parts):
            raise ReadAgain
        return False

    def _warning(self, tag: str, paths: set[Path]) -> str:
        folders = sorted({path.parent for path in paths})
        if len(folders) == 1 and self._are_files_chosen:
            scored_files = ", then ".join(dict.fromkeys(part.path.name for part in self._parts[tag]))
            return f"Several files hold {tag}, and the curve is that of {scored_files}. To choose, narrow `scalars`."
        if len(folders) == 1:
            return f"Several writers log {tag} into one folder, and only the first was scored. Let one process log it."
        root = os.path.commonpath(folders)
        names = {folder: _name_below(root, folder) for folder in folders}
        scored = dict.fromkeys(names.get(part.path.parent, part.path.parent.name) for part in self._parts[tag])
        choices = shorten(", ".join(f"{name}/{tag}" for name in names.values()), 400)
        return (
            f"{tag} is logged in {len(folders)} folders, and the curve is that of {', then '.join(scored)}. "
            f"To choose, set `metric` to one of: {choices}."
        )


def is_evaluation(folder: Path) -> bool:
    return bool(_EVALUATION_FOLDER.search(folder.name))


def _name_below(root: str, folder: Path) -> str:
    return folder.name if str(folder) == root else os.path.relpath(folder, root)
