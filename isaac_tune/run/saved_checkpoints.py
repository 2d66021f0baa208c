"""The checkpoints that a run writes: which step each holds, which is the whole policy, and whether one is under way."""

from __future__ import annotations

import contextlib
import math
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import psutil

from isaac_tune.process.tree import files_open_for_writing
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.run.resume_point import Checkpoint
from isaac_tune.sources.files import source_files_under
from isaac_tune.trainers.checkpoints import (
    Stamp,
    can_prove_wholeness,
    files_of,
    find_checkpoints,
    is_readable,
    pattern_rank,
    stamp_of,
    step_in_name,
)

COPY_FOLDER = ".continued"
MOST_OUTSIDE_FOLDERS = 2000

_CLOCK_SLACK = 1.0
_TICK_SECONDS = 0.011
"""A file's time may lag the clock by a tick of the kernel."""
_NEAR = 0.1
"""As a fraction of the run."""
_VARYING_PART = re.compile(r"[0-9a-f]{8,}|-?\d[\d.]*")
_LONGEST_STALL = 20.0
"""A checkpoint that has not grown for this long is not being written."""


@dataclass(frozen=True)
class Saved:
    path: Path
    stamp: Stamp
    rank: int
    """The index of the first of the profile's patterns that the path matches."""
    named_step: int | None = None
    """The step in its name, as the profile reads it."""
    step: float | None = None
    """`named_step`, or else the step at the time at which it was written. None if neither tells."""
    run: str = ""
    """The earlier run that wrote it, if this one did not."""

    @property
    def family(self) -> str:
        """Equal for the saves of one thing at different steps."""
        return _VARYING_PART.sub("#", str(self.path))


class SavedCheckpoints:
    """A run's checkpoints, listed at first use. With `has_exited`, the trainer ended by itself, with code 0."""

    def __init__(self, reader: CurveReader, has_exited: bool = False) -> None:
        self._reader, self._profile, self._has_exited = reader, reader.setup.profile, has_exited
        self._wholeness: dict[Path, bool] = {}

    @cached_property
    def own(self) -> list[Saved]:
        """The oldest first. What is saved beside the policy, such as the optimiser, is left out."""
        found = self._all_own
        pattern = self._profile.not_policy or "(?!)"
        policies = [each for each in found if not re.search(pattern, each.path.name)]
        return policies or found

    @cached_property
    def inherited(self) -> list[Saved]:
        """The checkpoints of the runs that this run went on from, the latest first."""
        resume_point, root = self._reader.resume_point, self._reader.spec.folder.root
        if resume_point is None:
            return []
        saved = []
        for each in resume_point.checkpoints:
            path = Path(os.path.normpath(root / each.path))
            step = resume_point.expected_step if each.step is None else each.step
            with contextlib.suppress(OSError):
                saved.append(Saved(path, stamp_of(path), self._rank(path), each.step, step, each.run))
        return saved

    @property
    def is_newest_torn(self) -> bool:
        return any(not self.is_whole(each) for each in self._all_own[-1:] + self.own[-1:])

    @property
    def is_newest_in_doubt(self) -> bool:
        """Whether it could be torn unseen: nothing vouches for it, and there is no earlier save to compare it with."""
        return any(self._may_be_cut_off(each) and self._save_before(each) is None for each in self.own[-1:])

    def seconds_since_write(self, now: float) -> float:
        return now - self._all_own[-1].stamp.mtime if self._all_own else math.inf

    def has_saved_last_step(self) -> bool:
        """Whether a whole checkpoint surely holds the last step that was logged."""
        reader = self._reader
        for each in reversed(self.own):
            is_named_so = each.named_step == each.step and (each.named_step or -1) >= reader.extent.position.current
            if (is_named_so or reader.timeline.is_over_at(each.stamp.mtime)) and self.is_whole(each):
                return not self.is_newest_torn
        return False

    def is_whole(self, saved: Saved) -> bool:
        if saved.path not in self._wholeness:
            try:
                is_whole = is_readable(saved.path, self._profile.checkpoint_member) and not self._was_cut_off(saved)
            except OSError:
                is_whole = False
            self._wholeness[saved.path] = is_whole or self._is_empty_on_purpose(saved)
        return self._wholeness[saved.path]

    def last(self) -> Saved | None:
        """The policy at the run's end. Of those that lie near it, the earliest pattern's counts."""
        whole = self._whole_by_distance(self._reader.extent.furthest_step)
        nearest = next(whole, None)
        if nearest is None or nearest.step is None or nearest.rank == 0:
            return nearest
        extent = self._reader.extent
        for other in whole:
            if other.step is None or abs(other.step - nearest.step) > _NEAR * (extent.furthest_step - extent.start):
                break
            if other.rank < nearest.rank:
                nearest = other
        return nearest

    def nearest(self, step: float) -> Saved | None:
        return next(self._whole_by_distance(step), None)

    def rivals_of(self, chosen: Saved) -> list[Saved]:
        """Files of another kind that were saved with it, any of which could be the policy."""
        names_one_file = len(self._profile.checkpoints) == 1 and "*" not in self._profile.checkpoints[0]
        if names_one_file or self._profile.is_library:  # a library's patterns match nothing but policies
            return []
        rivals = []
        for each in self.own:
            is_beside = each.path.parent == chosen.path.parent and each.step == chosen.step
            if (
                is_beside
                and each.family != chosen.family
                and self._preference(each)[:2] == self._preference(chosen)[:2]
            ):
                rivals.append(each)
        return rivals

    def to_go_on_from(self, run_id: str) -> list[Checkpoint]:
        """The latest first, with absolute paths. Only the profile's word on a step is good enough for that."""
        reader, resume_point = self._reader, self._reader.resume_point
        seconds_before = resume_point.checkpoints[0].seconds if resume_point else 0.0
        has_steps = any("{step}" in pattern for pattern in self._profile.checkpoints)
        own = []
        for each in sorted(self.own, key=self._preference):
            step = each.named_step
            may_be_last_save = self._has_exited and (each.rank == 0 or not has_steps)
            if step is None and may_be_last_save and self._is_at_end(each):
                step = int(reader.extent.furthest_step)
            if step is not None or not has_steps:
                seconds = round(seconds_before + max(0.0, each.stamp.mtime - reader.started), 3)
                own.append((each.step or 0, Checkpoint(run_id, str(each.path), step, seconds)))
        own.sort(key=lambda pair: (pair[1].step or 0, pair[0]), reverse=True)
        checkpoints = [each for _, each in own]
        if resume_point:
            root = reader.spec.folder.root
            checkpoints += [each._replace(path=os.path.normpath(root / each.path)) for each in resume_point.checkpoints]
        return checkpoints

    def at(self, path: str) -> Saved | None:
        return next((each for each in [*self.own, *self.inherited] if str(each.path) == path), None)

    @cached_property
    def _all_own(self) -> list[Saved]:
        reader = self._reader
        found = list(self._written_under([reader.spec.folder.work, *self._outside_log_dir()]))
        if not found:
            found = list(self._written_under(reader.spec.given_paths, MOST_OUTSIDE_FOLDERS))
            found = [each for each in found if not self._lies_among_other_logs(each.path)]
        found.sort(key=lambda each: (each.stamp.mtime_ns, [int(part) for part in re.findall(r"\d+", str(each.path))]))
        are_names_right = self._do_names_count_steps(found)
        placed = []
        for each in found:
            is_named = are_names_right and each.named_step is not None
            placed.append(replace(each, step=each.named_step if is_named else self._step_by_time(each)))
        return placed

    def _lies_among_other_logs(self, checkpoint: Path) -> bool:
        """As when all runs get one root, and each makes a folder of its own there for its logs and checkpoints."""
        log_dir = self._reader.setup.log_dir
        for root in self._reader.spec.given_paths:
            if log_dir and not log_dir.is_relative_to(root):
                continue
            for folder in checkpoint.parents:
                if root not in folder.parents or (log_dir and log_dir.is_relative_to(folder)):
                    break
                if any(source_files_under(folder, MOST_OUTSIDE_FOLDERS, self._profile.scalars)):
                    return True
        return False

    def _outside_log_dir(self) -> list[Path]:
        log_dir = self._reader.setup.log_dir
        if log_dir is None or log_dir.is_relative_to(self._reader.spec.folder.work):
            return []
        return [log_dir]

    def _written_under(self, places: Iterable[Path], most_folders: int | None = None) -> Iterator[Saved]:
        reader, patterns = self._reader, self._profile.checkpoints
        loaded = reader.spec.folder.root / reader.resume_point.copy if reader.resume_point else None
        for path in dict.fromkeys(path for place in places for path in checkpoints_at(place, patterns, most_folders)):
            with contextlib.suppress(OSError):
                stamp = stamp_of(path)
                is_old = stamp.mtime < reader.started - _CLOCK_SLACK or reader.old_checkpoints.get(path) == stamp
                is_only_loaded = path == loaded and stamp.mtime < reader.started
                if not is_old and not is_only_loaded:
                    yield Saved(path, stamp, self._rank(path), self._named_step(path))

    def _rank(self, path: Path) -> int:
        return pattern_rank(path, self._profile.checkpoints) or 0

    def _named_step(self, path: Path) -> int | None:
        reader = self._reader
        named = step_in_name(path, self._profile.checkpoints)
        if named is None:
            return None
        held = reader.setup.config.evaluate([*self._profile.checkpoint_step, "step"], step=named) or 0
        return held + (reader.resume_point.offset if reader.resume_point else 0)

    def _do_names_count_steps(self, found: Sequence[Saved]) -> bool:
        """The names may count epochs, while the curve counts environment steps. The highest number shows that."""
        named = [each for each in found if each.named_step is not None]
        last = max(named, key=lambda each: each.named_step or 0, default=None)
        if last is None or last.named_step is None:
            return True
        if self._profile.is_library or not self._has_true_times:
            return True
        timeline = self._reader.timeline
        logged = timeline.position_at(last.stamp.mtime)
        if logged is None:
            return True
        return logged / 2 - 1 <= last.named_step <= 2 * self._reader.extent.furthest_step + 2

    def _step_by_time(self, saved: Saved) -> float | None:
        """A number in its path is more exact, if the time allows that number."""
        reader, mtime = self._reader, saved.stamp.mtime
        lag = 1.0 if mtime.is_integer() else _TICK_SECONDS  # some file systems keep whole seconds
        latest = None if not self._has_true_times else reader.timeline.position_at(mtime + lag)
        if latest is None:
            return self._own_number(saved)
        lowest = reader.timeline.position_at(mtime) or 0
        highest = min(reader.timeline.position_after(mtime + lag), reader.extent.furthest_step)
        number = self._own_number(saved)
        if number is not None and lowest <= number <= highest:
            return number
        return reader.extent.furthest_step if reader.timeline.is_over_at(mtime + lag) else latest

    def _own_number(self, saved: Saved) -> int | None:
        """The last number in the checkpoint's name, or else in the folders between it and the run's logs."""
        log_dir = self._reader.setup.log_dir
        if log_dir and saved.path.is_relative_to(log_dir):
            inner = saved.path.relative_to(log_dir)
        else:
            inner = Path(saved.path.name)
        numbers = re.findall(r"\d{1,15}", str(inner.with_suffix("")))
        return int(numbers[-1]) if numbers else None

    def _is_at_end(self, saved: Saved) -> bool:
        return saved.step is None or saved.step >= self._reader.extent.position.current

    def _whole_by_distance(self, step: float) -> Iterator[Saved]:
        furthest_step = self._reader.extent.furthest_step

        def distance(saved: Saved) -> float:
            if saved.step is None:
                return math.inf
            if saved.step >= step >= furthest_step and not self._reader.is_cut_back:
                return 0  # its name may count a step more than the curve, or the last scalars may be lost
            return abs(saved.step - step)

        candidates = sorted([*self.own, *self.inherited], key=lambda each: (distance(each), self._preference(each)))
        return filter(self.is_whole, candidates)

    def _preference(self, saved: Saved) -> tuple[int, bool, int]:
        """A sort key: among the checkpoints of one step, the lowest is the policy."""
        is_policy = bool(re.search(self._profile.policy or "(?!)", saved.path.name))
        return saved.rank, not is_policy, -self._places.get(saved.path, -1)

    @cached_property
    def _has_true_times(self) -> bool:
        return self._reader.has_true_times

    @cached_property
    def _places(self) -> dict[Path, int]:
        return {each.path: place for place, each in enumerate(self._all_own)}

    def _was_cut_off(self, saved: Saved) -> bool:
        """For a format that cannot tell: it was the last thing written, and lacks what the one before it has."""
        before = self._save_before(saved) if self._may_be_cut_off(saved) else None
        if before is None:
            return False
        if saved.path.is_dir() and _layout_of(before.path) - _layout_of(saved.path):
            return True
        return saved.stamp.size < 0.95 * before.stamp.size - 16

    def _may_be_cut_off(self, saved: Saved) -> bool:
        if saved.run or self._has_exited or can_prove_wholeness(saved.path, self._profile.checkpoint_member):
            return False
        return not self._has_logged_since(saved)

    def _has_logged_since(self, saved: Saved) -> bool:
        return self._reader.timeline.position_after(saved.stamp.mtime + _TICK_SECONDS) < math.inf

    def _save_before(self, saved: Saved) -> Saved | None:
        """None also if a later save of the same thing exists."""
        family = [each for each in self._all_own if each.family == saved.family]
        return family[-2] if len(family) > 1 and saved is family[-1] else None

    def _is_empty_on_purpose(self, saved: Saved) -> bool:
        """A trainer may write an empty file as a marker."""
        if saved.stamp.size or not saved.path.is_file():
            return False
        if self._has_exited or (saved.path, saved.stamp) in self._reader.closed_markers:
            return True
        return self._has_logged_since(saved)


def checkpoints_at(place: Path, patterns: Sequence[str], most_folders: int | None = None) -> Iterator[Path]:
    if pattern_rank(place, patterns) is not None and place.is_file():
        return iter([place])
    return find_checkpoints(place, patterns, most_folders)


def is_saving(reader: CurveReader, members: Iterable[psutil.Process]) -> bool:
    """An open file shows a save. So does a torn one, where a container hides the processes or a folder is half full."""
    now = time.time()
    saved = SavedCheckpoints(reader)
    empty = [each for each in saved.own if not each.stamp.size]  # listed first: a file is open from when it is made
    open_paths = list(_open_checkpoints(reader, members))
    for path in open_paths:
        with contextlib.suppress(OSError):
            if now - path.stat().st_mtime < _LONGEST_STALL:
                return True
    if not reader.spec.container:
        reader.closed_markers.update((each.path, each.stamp) for each in empty if each.path not in open_paths)
    return saved.seconds_since_write(now) < _LONGEST_STALL and saved.is_newest_torn


def seconds_since_any_write(reader: CurveReader) -> float:
    """This also notices a save under a name that no pattern knows."""
    newest = 0.0
    for place in {reader.spec.folder.work, reader.setup.log_dir or reader.spec.folder.work}:
        for directory, _, names in os.walk(place):
            for name in names:
                try:
                    newest = max(newest, os.lstat(os.path.join(directory, name)).st_mtime)
                except OSError:
                    return 0.0  # renamed just now
    return time.time() - newest


def _open_checkpoints(reader: CurveReader, members: Iterable[psutil.Process]) -> Iterator[Path]:
    """With the files under a temporary name, such as model.pt.tmp, or inside a checkpoint's folder."""
    for member in members:
        for path in files_open_for_writing(member.pid):
            places = [path, *path.parents[:-1]]
            names = [*places, *(place.with_suffix("") for place in places)]
            if any(pattern_rank(name, reader.setup.profile.checkpoints) is not None for name in names):
                yield path


def _layout_of(folder: Path) -> set[tuple[str, bool]]:
    """Its files, each with whether it holds anything."""
    files = files_of(folder)
    return {(_VARYING_PART.sub("#", str(file.relative_to(folder))), bool(file.stat().st_size)) for file in files}
