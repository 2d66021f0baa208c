"""Which files are sources, and which class reads each."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from isaac_tune.sources.source import Source


def is_source_file(name: str) -> bool:
    return "tfevents" in name and not name.endswith(".profile-empty")


def open_source(path: Path) -> Source:
    from isaac_tune.sources.tensorboard import EventFile  # here, so that `status` never waits for NumPy and protobuf

    return EventFile(path)


def source_files_under(root: Path, most_folders: int | None = None) -> Iterator[Path]:
    """Links are not followed: they lead out of the run's own folder."""
    for directory, folders, files in islice(os.walk(root), most_folders):
        folders.sort(reverse=True)  # folders are named by time, and a limit should spare the newest
        for name in filter(is_source_file, files):
            path = Path(directory, name)
            if not path.is_symlink():
                yield path
