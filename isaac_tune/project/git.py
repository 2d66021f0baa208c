"""Asking git about the user's repository, without changing it."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path


def git(folder: Path, *arguments: str, good_codes: tuple[int, ...] = (0,)) -> bytes | None:
    """None if there is no git, no repository, or no answer."""
    environment = os.environ | {"GIT_OPTIONAL_LOCKS": "0"}  # or `status` would rewrite the index
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode in good_codes else None


def repository_of(folder: Path) -> Path | None:
    """The top of the working tree that holds the folder."""
    return next((place for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)
