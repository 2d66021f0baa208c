"""Whether a sweep's program can be started on this machine."""

from __future__ import annotations

import importlib.util
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.sources.wandb_file import MISSING_PACKAGE


def require_program(sweep: ResolvedSweep, project_dir: Path, snapshots: Sequence[Path] = ()) -> None:
    """For a sweep that runs on this machine alone. A script that was renamed since is still in its snapshot."""
    _require_wandb(sweep)
    program = (sweep.container or sweep.command)[0]
    if "/" in program:
        paths = [str(folder / program) for folder in (project_dir, *snapshots)]
    else:
        paths = [program]
    if any(shutil.which(path, path=sweep.fixed_env.get("PATH")) for path in paths):
        _require_uv_environment(sweep, project_dir)
        return
    if os.path.isfile(project_dir / program):
        fix = "Put its interpreter before it, as in `python train.py`, or make it executable and start it with ./"
    else:
        fix = "Activate the trainer's environment first, or give the program's full path"
    raise ConfigError(f"command: cannot run {program!r}. {fix}.", ("command",))


def _require_wandb(sweep: ResolvedSweep) -> None:
    sources = [sweep.profile.scalars, sweep.evaluate.scalars if sweep.evaluate else None]
    if not any(scalars and scalars.kind == "wandb" for scalars in sources):
        return
    package = importlib.util.find_spec("wandb")
    if package is None or package.origin is None:  # a project's folder of W&B runs would pass for a package
        raise ConfigError(f"scalars: {MISSING_PACKAGE}")


def _require_uv_environment(sweep: ResolvedSweep, project_dir: Path) -> None:
    """Runs may not write to the project, so `uv run` cannot make the environment as it would by hand."""
    program, *arguments = sweep.container or sweep.command
    if os.path.basename(program) != "uv" or arguments[:1] != ["run"] or not (project_dir / "pyproject.toml").is_file():
        return
    chooses_another = {"--active", "--project", "--directory", "--no-project", "--isolated", "--script"}
    if chooses_another & {word.partition("=")[0] for word in arguments}:
        return
    name = (os.environ | sweep.fixed_env).get("UV_PROJECT_ENVIRONMENT", ".venv")
    if not any((folder / name).is_dir() for folder in (project_dir, *project_dir.parents)):
        raise ConfigError("command: this uv project has no environment yet. Run `uv sync` first.", ("command",))
