"""The files that a process is writing."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


def files_open_for_writing(pid: int) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        for entry in os.scandir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                target = os.readlink(entry.path)
                if target.startswith("/") and os.lstat(entry.path).st_mode & 0o200 and os.path.isfile(target):
                    yield Path(target)
