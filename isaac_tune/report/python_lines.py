"""A configuration as lines for the task's own configuration classes."""

from __future__ import annotations

import keyword
from collections import defaultdict
from typing import Any

from isaac_tune.arithmetic import plain_name
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.model import Params
from isaac_tune.text import printable
from isaac_tune.trainers.hydra import is_verbatim
from isaac_tune.trainers.profile import PythonConfig


def as_python(sweep: ResolvedSweep, params: Params) -> str:
    """What has no place in a class is listed in comments, so the whole is always valid Python."""
    python = sweep.profile.python
    lines_by_section = defaultdict(list)
    others = []
    for key, value in sweep.sent_values(params).items():
        if key in sweep.space.variables or key in sweep.profile.device_keys:
            continue
        section, *path = plain_name(key).split(".")
        target = None
        if section in python.places and not is_verbatim(value):
            target = _target(python, path)
        if target:
            lines_by_section[section].append(f"{target} = {_literal(value)}")
        elif key not in sweep.space.fixed:
            others.append(_comment(f"  {key}: {value!r}"))
    blocks = [[_comment(f"In {python.places[section]}:"), *lines] for section, lines in lines_by_section.items()]
    if others:
        blocks.append(["# These are in no class. Set them in their own file, or on the command line:", *others])
    return "\n\n".join("\n".join(block) for block in blocks) or "# Nothing to change."


def _target(python: PythonConfig, path: list[str]) -> str | None:
    """None for an item of a list, which may be a tuple there."""
    target, is_in_dict, is_in_params = python.name, False, False
    for part in path:
        if part.isdigit():
            return None
        if is_in_dict or is_in_params:
            target += f"[{_literal(part)}]"
        elif part.isidentifier() and not keyword.iskeyword(part):
            target += f".{part}"
        else:
            return None
        is_in_dict = part in python.dicts and not is_in_dict
        is_in_params |= part == "params"
    return target if path else None


def _literal(value: Any) -> str:
    is_plain_text = isinstance(value, str) and repr(value) == f"'{value}'" and '"' not in value
    return f'"{value}"' if is_plain_text else repr(value)


def _comment(text: str) -> str:
    return "# " + printable(text).replace("\n", "\\n")
