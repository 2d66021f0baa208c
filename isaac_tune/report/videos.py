"""The video that a configuration's run, or its evaluation, recorded last."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from isaac_tune.model import Outcome
from isaac_tune.store.paths import RunFolder
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import StoredSweep

_MEDIA_TYPES = {".mp4": "video/mp4", ".m4v": "video/mp4", ".webm": "video/webm"}


@dataclass(frozen=True)
class Video:
    run_id: str
    path: Path
    size: int
    written: float
    moment: str
    """When it was recorded, in words. Empty if that is not known."""

    @property
    def media_type(self) -> str:
        return _MEDIA_TYPES[self.path.suffix.lower()]


def video_of(stored: StoredSweep, best_run_id: str) -> Video | None:
    """Of that run, or else of another completed run of its configuration."""
    best = stored.state.runs[best_run_id]
    completed = stored.state.with_outcome(Outcome.COMPLETED)
    same_task = [run for run in completed if run.plan.task == best.plan.task]
    others = [run for run in same_task if run.plan.candidate == best.plan.candidate]
    for run in dict.fromkeys([best, *others]):
        videos = list(_videos(run, stored.folder.run(run.id)))
        if videos:
            return max(videos, key=lambda video: (video.written, len(video.path.name), video.path.name))
    return None


def _videos(run: Run, folder: RunFolder) -> Iterator[Video]:
    """Once a run has ended, its folder holds only what it wrote. Links are not followed: they lead to shared files."""
    for place in (folder, folder.evaluation):
        if place.copy_notes.exists():  # the copy of the project is still there, with any videos of the user's own
            continue
        for root, _, names in os.walk(place.work):
            paths = [Path(root, name) for name in names if Path(name).suffix.lower() in _MEDIA_TYPES]
            yield from filter(None, (_video_at(path, run) for path in paths))


def _video_at(path: Path, run: Run) -> Video | None:
    with contextlib.suppress(OSError):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size:
            return Video(run.id, path, status.st_size, status.st_mtime, _moment(run, status.st_mtime))
    return None


def _moment(run: Run, written: float) -> str:
    """A trainer may record only at its start, and that shows an untrained robot."""
    result = run.result
    assert result
    if result.continued or not (result.started and result.training_seconds):
        return ""
    startup = (result.usage and result.usage.startup_seconds) or 0.0
    share = (written - result.started - startup) / result.training_seconds
    if share > 1:
        return "after training"
    return f"at about {max(share, 0):.0%} of its training"
