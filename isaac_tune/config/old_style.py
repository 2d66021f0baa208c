"""Arguments as sweep files for Isaac Lab's own scripts write them: for a shell, and often in Hydra's syntax already."""

from __future__ import annotations

import contextlib
import re
import shlex
from typing import Any

from isaac_tune.model import plain_value
from isaac_tune.trainers.hydra import verbatim

DEFAULT_WORKFLOW = "scripts/reinforcement_learning/rl_games/train.py"
LOCAL_PYTHON_CMD = "./isaaclab.sh -p"
REMOTE_ROOT = "/workspace/isaaclab"


def old_runner_value(value: Any) -> Any:
    """Every value is spelt out, falsy or not, and one of several words is several arguments."""
    value = plain_value(value)
    if isinstance(value, list):
        return value
    try:
        words = shlex.split(str(value))
    except ValueError:
        return str(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    return words[0] if len(words) == 1 else words


def old_hydra_value(value: Any) -> Any:
    """Text is read as Hydra would have read it, so that it can be written anew for either dialect."""
    value = plain_value(value)
    if isinstance(value, list):
        return [old_hydra_value(item) for item in value]
    if isinstance(value, dict):
        return {key: old_hydra_value(item) for key, item in value.items()}
    if not isinstance(value, str) or not value:
        return value
    if "{" in value and re.fullmatch(r"'.*'", value, re.DOTALL):
        # The old script put this in single quotes. The value's own undid those, and a shell read the rest.
        with contextlib.suppress(ValueError):
            (value,) = shlex.split(f"'{value}'") if value[1] in "\"'" else [value[1:-1]]
    elif quoted_for_a_shell := re.fullmatch(r"'([^']*)'|\"([^\"]*)\"", value):
        value = quoted_for_a_shell[1] or quoted_for_a_shell[2] or ""
    return verbatim(value) if "${" in value else _parse_as_hydra(value)


def _parse_as_hydra(text: str) -> Any:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    if re.fullmatch(r"\([-+\d.e, ]*\)", text):  # a tuple, which only Isaac Lab 3.0 would read
        text = f"[{text[1:-1].rstrip(', ')}]"
    if text and re.match(r"[\[{'\"\d.+-]|(true|false|null|inf|nan)$", text, re.IGNORECASE):
        with contextlib.suppress(HydraException):
            override = OverridesParser.create().parse_override(f"key={text}")
            if not override.is_sweep_override():
                return override.value()
    return text
