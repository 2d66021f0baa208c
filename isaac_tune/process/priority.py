"""The priority that a trainer starts with."""

from __future__ import annotations

import os
from pathlib import Path


def raylet_pid() -> int | None:
    """In a Ray worker, the process of its node."""
    pid = os.environ.get("RAY_RAYLET_PID", "")
    return int(pid) if pid.isdigit() else None


def ordinary_priority() -> tuple[int, int]:
    """The niceness and out-of-memory score to start with. Ray raises both in a worker, so its raylet's count."""
    pid = raylet_pid() or os.getpid()
    try:
        return os.getpriority(os.PRIO_PROCESS, pid), int(Path(f"/proc/{pid}/oom_score_adj").read_text())
    except (OSError, ValueError):
        return 0, 0
