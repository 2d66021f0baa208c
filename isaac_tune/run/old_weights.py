"""A trainer that finds weights at their final step, goes on from them by itself, and so trains nothing."""

from __future__ import annotations

import contextlib
from pathlib import Path

from isaac_tune.model import RunResult
from isaac_tune.run.saved import COPY_FOLDER, MOST_OUTSIDE_FOLDERS, checkpoints_at
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.tracker import Tracker
from isaac_tune.trainers.checkpoints import Stamp, checksum_of, stamp_of


def checkpoints_at_start(spec: RunSpec) -> dict[Path, Stamp]:
    """In the run's copy of the project, and at the absolute paths that its arguments name."""
    patterns = list(dict.fromkeys(pattern for profile in spec.trainer.possible for pattern in profile.checkpoints))
    paths = list(checkpoints_at(spec.folder.work, patterns))
    for place in spec.given_paths:
        paths += checkpoints_at(place, patterns, MOST_OUTSIDE_FOLDERS)
    stamps = {}
    for path in paths:
        with contextlib.suppress(OSError):
            stamps[path] = stamp_of(path)
    return stamps


def suspected_weights(tracker: Tracker, has_moved: bool, own_checkpoint: Path | None) -> Path | None:
    """For a run that logged at one late step, or nothing: the checkpoint that it may have begun from.

    A sound trainer that logs only its final evaluation looks the same, so this alone is no proof.
    """
    has_begun_late = not tracker.latest or (tracker.extent.position.first or 0) > 0
    if tracker.origin or has_moved or not has_begun_late:
        return None
    old = {path: stamp for path, stamp in tracker.old_checkpoints.items() if COPY_FOLDER not in path.parts}

    def likelihood(path: Path) -> tuple[bool, bool, int]:
        return path == own_checkpoint, _lies_among_logs(path, tracker), old[path].mtime_ns

    return max(old, key=likelihood, default=None)


def is_proven(spec: RunSpec, tracker: Tracker, result: RunResult) -> bool:
    """Whether it saved those very weights again; or saved none, while they lie among its logs."""
    if result.old_weights is None:
        return False
    weights = spec.folder.root / result.old_weights
    if result.checkpoint is None:
        return _lies_among_logs(weights, tracker)
    if not weights.is_relative_to(spec.folder.root):
        return False  # nothing tells what it held before
    with contextlib.suppress(OSError):
        originals = [layer / result.old_weights for layer in spec.source.layers]
        checksum = checksum_of(spec.folder.root / result.checkpoint)
        return any(original.exists() and checksum_of(original) == checksum for original in originals)
    return False


def _lies_among_logs(path: Path, tracker: Tracker) -> bool:
    folders = [file.parent for file in tracker.event_files] + ([tracker.log_dir] if tracker.log_dir else [])
    return any(path.is_relative_to(folder) and folder != tracker.folder.work for folder in folders)
