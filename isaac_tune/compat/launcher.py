"""How an old-style sweep starts its trainer: `--python_cmd`, `--workflow` and `--run_mode`, or what is at hand."""

from __future__ import annotations

import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isaac_tune.config.old_style import (
    DEFAULT_WORKFLOW,
    LOCAL_PYTHON_CMD,
    REMOTE_ROOT,
    old_hydra_value,
    old_runner_value,
)
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import split_command
from isaac_tune.trainers.arguments import ArgumentStyle, build_arguments
from isaac_tune.trainers.isaac_lab import is_isaac_lab_library
from isaac_tune.trainers.resolution import recognise


@dataclass(frozen=True)
class Launcher:
    command: list[str]
    project_dir: Path
    run_mode: str


def choose_launcher(python_cmd: str | None, workflow: str | None, run_mode: str | None, on_cluster: bool) -> Launcher:
    here, remote = Path.cwd(), Path(REMOTE_ROOT)
    if workflow and (here / workflow).is_file():
        script = [workflow]
    else:
        script = split_command(workflow or DEFAULT_WORKFLOW)
    has_script, has_launcher = (here / script[0]).is_file(), (here / "isaaclab.sh").is_file()
    if python_cmd:
        return Launcher([*split_command(python_cmd), *script], here, run_mode or "local")
    is_remote_at_hand = (remote / "isaaclab.sh").is_file() or (on_cluster and not has_script)
    is_remote_by_default = is_remote_at_hand and not has_launcher
    if run_mode == "remote" or (run_mode is None and is_remote_by_default):
        return Launcher([str(remote / "isaaclab.sh"), "-p", str(remote / script[0]), *script[1:]], remote, "remote")
    if has_script:
        return Launcher([*(LOCAL_PYTHON_CMD.split() if has_launcher else [sys.executable]), *script], here, "local")
    # Isaac Lab 3.0 has one command in place of the scripts of each library.
    profile = recognise(script)
    if is_isaac_lab_library(profile) and shutil.which("isaaclab"):
        return Launcher(["isaaclab", "train", "--rl_library", profile.name, *script[1:]], here, "local")
    if has_launcher:
        return Launcher([*LOCAL_PYTHON_CMD.split(), *script], here, "local")
    raise ConfigError(
        f"the training script {script[0]} is not here, and neither is Isaac Lab. Run this in Isaac Lab's folder or "
        "environment, or name your script with --workflow and its interpreter with --python_cmd."
    )


def get_invocation_command_from_cfg(
    cfg: Mapping[str, Any], python_cmd: str = f"{REMOTE_ROOT}/isaaclab.sh -p", workflow: str = DEFAULT_WORKFLOW
) -> str:
    """The command as one string for a shell. `python_cmd` and `workflow` are shell text; every value is quoted."""
    runner_args = {key: old_runner_value(value) for key, value in cfg.get("runner_args", {}).items()}
    hydra_args = {key: old_hydra_value(value) for key, value in cfg.get("hydra_args", {}).items()}
    arguments = build_arguments([], runner_args, hydra_args, ArgumentStyle())
    return " ".join(filter(None, [python_cmd, workflow, shlex.join(arguments.words)]))
