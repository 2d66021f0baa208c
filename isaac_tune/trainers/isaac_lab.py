"""Which generation of Isaac Lab a command runs, and what that one rejects."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

FLAGS_GONE_IN_3 = ("--headless", "--enable_cameras")


def major_version(command: Sequence[str], project_dir: Path) -> int | None:
    """None unless the command shows it. Nothing is run to find out."""
    names = [os.path.basename(word) for word in command]
    if "isaaclab" in names and "train" in names:
        return 3
    if "isaaclab.sh" in names:
        with contextlib.suppress(OSError, ValueError):
            checkout = (project_dir / command[names.index("isaaclab.sh")]).parent
            return int((checkout / "VERSION").read_text().partition(".")[0])
    elif names[0].startswith("python") and (python := shutil.which(command[0])):
        # Only 3.0 and later install under their release's number.
        for record in Path(python).parent.parent.glob("lib/python*/site-packages/isaaclab-*.dist-info"):
            if re.match(r"isaaclab-3\.", record.name):
                return 3
    return None
