"""All that a trainer is told of one configuration: its command line, its variables and its files."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from isaac_tune.config.layout import Sections
from isaac_tune.config.written_files import FileContent
from isaac_tune.model import RUN_DIR, canonical
from isaac_tune.trainers.arguments import Arguments, ArgumentStyle, build_arguments

_WANDB_CONFIG = "wandb-config.yaml"


@dataclass(frozen=True)
class Call:
    arguments: Arguments
    env: dict[str, str]
    files: dict[str, FileContent]

    @property
    def identity(self) -> str:
        """Equal for calls that the trainer cannot tell apart."""
        return canonical([self.arguments.words, self.env, self.files])


def build_call(command: Sequence[str], sections: Sections, style: ArgumentStyle) -> Call:
    if style.whole_floats == "int":
        sections = _whole_floats_as_int(sections)
    arguments = build_arguments(command, sections["runner_args"], sections["hydra_args"], style)
    env = {name: _variable_text(value) for name, value in sections["searched_env"].items() if value is not None}
    files = {name: _file_content(content) for name, content in sections["files"].items()}
    if style.wandb_config:
        env["WANDB_SWEEP_PARAM_PATH"] = f"{RUN_DIR}/{_WANDB_CONFIG}"  # the trainer may change its folder
        files[_WANDB_CONFIG] = _wandb_config(sections)
    return Call(arguments, env, files)


def sent_values(fixed: Mapping[str, Any], params: Mapping[str, Any], style: ArgumentStyle) -> dict[str, Any]:
    """A fixed null is its flag alone, but a searched one stands for no value."""
    if style.nulls == "omit":
        params = {key: value for key, value in params.items() if not _is_null_flag(key, value)}
    elif style.booleans == "negated":
        bare_flags = {key: True for key, value in fixed.items() if _is_null_flag(key, value)}
        fixed = {**fixed, **bare_flags}
    return {**fixed, **params}


def _is_null_flag(key: str, value: Any) -> bool:
    return value is None and _is_flag(key)


def _is_flag(key: str) -> bool:
    return key.startswith("-")


def _file_content(content: Any) -> FileContent:
    return content if isinstance(content, dict) else str(content)


def _variable_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _whole_floats_as_int(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_floats_as_int(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_floats_as_int(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return int(value)
    return value


def _wandb_config(sections: Sections) -> str:
    values = dict(sections["variables"])
    for key, value in (sections["runner_args"] | sections["hydra_args"]).items():
        is_label = key in sections["runner_args"] and not _is_flag(key)
        if not is_label:
            values[key.lstrip("-+")] = value
        elif isinstance(value, dict):
            values |= value
    for content in sections["files"].values():
        if isinstance(content, dict):
            values |= content
    return yaml.safe_dump({"wandb_version": 1} | {name: {"value": value} for name, value in values.items()})
