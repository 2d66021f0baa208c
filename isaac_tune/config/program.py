"""Whether a sweep's program can be started on this machine."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from isaac_tune.config.sweep import Sweep, fixed_env
from isaac_tune.errors import ConfigError


def require_program(sweep: Sweep, project_dir: Path) -> None:
    """For a sweep that runs on this machine alone."""
    program = (sweep.container or sweep.command)[0]
    path = str(project_dir / program) if "/" in program else program
    if shutil.which(path, path=fixed_env(sweep).get("PATH")):
        return
    if os.path.isfile(project_dir / program):
        fix = "Put its interpreter before it, as in `python train.py`, or make it executable and start it with ./"
    else:
        fix = "Activate the trainer's environment first, or give the program's full path"
    raise ConfigError(f"command: cannot run {program!r}. {fix}.", ("command",))
