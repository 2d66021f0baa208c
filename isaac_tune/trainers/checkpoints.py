"""The checkpoints that a run wrote. Links are never followed, so these are the run's own."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from isaac_tune.trainers.profiles import OTHER_TRAINER, PROFILES

_ANY_LIBRARY = [pattern for profile in (*PROFILES.values(), OTHER_TRAINER) for pattern in profile.checkpoints]


def latest_checkpoint(root: Path, patterns: Sequence[str]) -> Path | None:
    files = list(_files_under(root))
    for pattern in patterns:
        with contextlib.suppress(OSError, ValueError):
            return max((path for path in files if fnmatch.fnmatch(path.name, pattern)), key=_age)
    return None


def delete_checkpoints(root: Path) -> None:
    for path in _files_under(root):
        if any(fnmatch.fnmatch(path.name, pattern) for pattern in _ANY_LIBRARY):
            with contextlib.suppress(OSError):
                path.unlink()


def _files_under(root: Path) -> Iterator[Path]:
    for directory, _, names in os.walk(root):
        yield from (path for name in names if not (path := Path(directory, name)).is_symlink())


def _age(path: Path) -> tuple[float, list[int]]:
    """File times can be coarse, so the numbers in the name settle a tie."""
    return path.stat().st_mtime, [int(number) for number in re.findall(r"\d+", path.name)]
