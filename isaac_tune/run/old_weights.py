"""A trainer that goes on by itself from weights that are not its own, and the line that keeps it away from them."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.model import RUN_DIR, RunResult
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.run.saved_checkpoints import COPY_FOLDER, MOST_OUTSIDE_FOLDERS, checkpoints_at
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.paths import RunFolder
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.checkpoints import Stamp, checksum_of, stamp_of


def checkpoints_at_start(spec: RunSpec) -> dict[Path, Stamp]:
    """The checkpoints in the run's copy of the project, and at the absolute paths that its arguments name."""
    patterns = spec.trainer.checkpoints
    paths = list(checkpoints_at(spec.folder.work, patterns))
    for place in spec.given_paths:
        paths += checkpoints_at(place, patterns, MOST_OUTSIDE_FOLDERS)
    stamps = {}
    for path in paths:
        with contextlib.suppress(OSError):
            stamps[path] = stamp_of(path)
    return stamps


def suspected_weights(reader: CurveReader, has_moved: bool, own_checkpoint: Path | None) -> Path | None:
    """For a run that logged at one late step, or nothing: the checkpoint that it may have begun from.

    A sound trainer that logs only its final evaluation looks the same, so this alone is no proof.
    """
    has_begun_late = not reader.latest or (reader.extent.position.first or 0) > 0
    if reader.resume_point or has_moved or not has_begun_late:
        return None
    old = {path: stamp for path, stamp in reader.old_checkpoints.items() if COPY_FOLDER not in path.parts}

    def likelihood(path: Path) -> tuple[bool, bool, int]:
        return path == own_checkpoint, _lies_among_logs(path, reader), old[path].mtime_ns

    return max(old, key=likelihood, default=None)


def is_proven(spec: RunSpec, reader: CurveReader, result: RunResult) -> bool:
    """Whether the run saved the suspected weights again unchanged; or saved none, while they lie among its logs."""
    if result.old_weights is None:
        return False
    weights = spec.folder.root / result.old_weights
    if result.checkpoint is None:
        return _lies_among_logs(weights, reader)
    if not weights.is_relative_to(spec.folder.root):
        return False  # nothing tells what it held before
    with contextlib.suppress(OSError):
        originals = [layer / result.old_weights for layer in spec.source.layers]
        checksum = checksum_of(spec.folder.root / result.checkpoint)
        return any(original.exists() and checksum_of(original) == checksum for original in originals)
    return False


def advice_on_shared_path(arguments: Arguments, path: Path) -> str:
    """`path` lies outside of the run's folder."""
    for argument in arguments:
        given = (argument.value or "").strip("'\"")
        if argument.key and given.startswith("/") and path.resolve().is_relative_to(Path(given).resolve()):
            own = f"{RUN_DIR}/{os.path.basename(given.rstrip('/'))}"
            line = f"{argument.key}: {yaml_line(own)}"
            return f"All runs get {argument.key} {given}. To give each a place of its own, write `{line}`."
    return (
        f"Give the trainer a place of its own for each run: write {RUN_DIR} at the start of that path, in its argument "
        "or in `env`. If the path is one of your shared_dirs, take it out of those."
    )


def advice_on_old_weights(arguments: Arguments, run: RunFolder, weights: str) -> str:
    """`weights` is a path as a result has it."""
    path = run.root / weights
    if not path.is_relative_to(run.work):
        return f"The trainer finds {path}, and seems to go on from it. {advice_on_shared_path(arguments, path)}"
    inner = path.relative_to(run.work)
    line = f"private_dirs: {yaml_line([str(inner.parent) if inner.parent.name else str(inner)])}"
    return (
        f"The trainer finds your {inner}, and seems to go on from it. To keep runs away from it, add `{line}`, and "
        "name no file in there in an argument."
    )


def _lies_among_logs(path: Path, reader: CurveReader) -> bool:
    folders = [file.parent for file in reader.source_files]
    if reader.setup.log_dir:
        folders.append(reader.setup.log_dir)
    return any(path.is_relative_to(folder) and folder != reader.spec.folder.work for folder in folders)
