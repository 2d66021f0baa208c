"""Whether a trainer is in the middle of a save, at which we do not end it."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from isaac_tune.process.open_files import files_open_for_writing
from isaac_tune.run.saved import SavedCheckpoints
from isaac_tune.run.tracker import Tracker
from isaac_tune.trainers.checkpoints import pattern_rank

_LONGEST_STALL = 20.0
"""A checkpoint that has not grown for this long is not being written."""


def is_saving(tracker: Tracker, members: Iterable[psutil.Process]) -> bool:
    """An open file shows it. So does a torn one, where a container hides the processes, or a folder is half full."""
    now = time.time()
    for path in _open_checkpoints(tracker, members):
        with contextlib.suppress(OSError):
            if now - path.stat().st_mtime < _LONGEST_STALL:
                return True
    saved = SavedCheckpoints(tracker)
    return saved.seconds_since_write(now) < _LONGEST_STALL and saved.is_newest_torn


def seconds_since_any_write(tracker: Tracker) -> float:
    """For a save under a name that no pattern knows."""
    newest = 0.0
    for place in {tracker.folder.work, tracker.log_dir or tracker.folder.work}:
        for directory, _, names in os.walk(place):
            for name in names:
                try:
                    newest = max(newest, os.lstat(os.path.join(directory, name)).st_mtime)
                except OSError:
                    return 0.0  # renamed just now
    return time.time() - newest


def _open_checkpoints(tracker: Tracker, members: Iterable[psutil.Process]) -> Iterator[Path]:
    """Also under a temporary name, such as model.pt.tmp, or inside a checkpoint's folder."""
    for member in members:
        for path in files_open_for_writing(member.pid):
            places = [path, *path.parents[:-1]]
            names = [*places, *(place.with_suffix("") for place in places)]
            if any(pattern_rank(name, tracker.profile.checkpoints) is not None for name in names):
                yield path
