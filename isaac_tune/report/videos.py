"""The video that a configuration's run, or its evaluation, recorded last."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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
    others = [run for run in stored.state.runs.values() if run.plan.key[::2] == best.plan.key[::2]]
    for run in [best, *(run for run in others if run is not best and run.outcome is best.outcome)]:
        videos = list(_videos(run, stored.folder.run(run.id)))
        if videos:
            return max(videos, key=lambda video: (video.written, len(video.path.name), video.path.name))
    return None


def _videos(run: Run, folder: RunFolder) -> Iterator[Video]:
    """Once a run has ended, its folder holds only what it wrote. Links are not followed: they lead to shared files."""
    places = [place for place in (folder.work, folder.evaluation.work) if place.is_dir()]
    for place in places:
        is_copy_left = RunFolder(place.parent).copy_notes.exists()
        for root, _, names in os.walk(place) if not is_copy_left else ():
            for path in (Path(root, name) for name in names):
                with contextlib.suppress(OSError):
                    if path.suffix.lower() in _MEDIA_TYPES and not path.is_symlink() and path.stat().st_size:
                        written = path.stat().st_mtime
                        yield Video(run.id, path, path.stat().st_size, written, _moment(run, written))


def _moment(run: Run, written: float) -> str:
    """A trainer may record only at its start, and that shows an untrained robot."""
    result = run.result
    if result is None or result.started is None or not result.training_seconds or result.continued:
        return ""
    startup = (result.usage and result.usage.startup_seconds) or 0.0
    share = (written - result.started - startup) / result.training_seconds
    if share > 1:
        return "after training" if written <= (result.ended or 0) + 1 else ""
    return f"at about {max(share, 0):.0%} of its training"
