"""The trainer's command for one configuration of an old-style sweep."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

from isaac_tune.config.old_style import DEFAULT_WORKFLOW, REMOTE_ROOT, old_hydra_value, old_runner_value
from isaac_tune.trainers.command import build_command


def get_invocation_command_from_cfg(
    cfg: Mapping[str, Any], python_cmd: str = f"{REMOTE_ROOT}/isaaclab.sh -p", workflow: str = DEFAULT_WORKFLOW
) -> str:
    """The command as one string for a shell. `python_cmd` and `workflow` are shell text; every value is quoted."""
    runner_args = {key: old_runner_value(value) for key, value in cfg.get("runner_args", {}).items()}
    hydra_args = {key: old_hydra_value(value) for key, value in cfg.get("hydra_args", {}).items()}
    return " ".join(filter(None, [python_cmd, workflow, shlex.join(build_command([], runner_args, hydra_args))]))
