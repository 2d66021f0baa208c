"""The sweep file that `isaac-tune init --from` writes for another tool's file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from isaac_tune.config.foreign.hydra_sweeper import command_for_one_run, convert_hydra_sweeper, sweeper_of
from isaac_tune.config.foreign.wandb import JSON_FILE, convert_wandb_sweep, is_wandb_sweep
from isaac_tune.config.starting_sweep import FIRST_LINE
from isaac_tune.config.sweep import Sweep
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.yaml_file import read_yaml, yaml_line
from isaac_tune.text import printable

_GUESSED_COMMAND = "python train.py"


def converted_sweep(path: Path, command: str | None) -> tuple[str, list[str]]:
    """The text, and what it does differently from the file."""
    file = read_yaml(path)
    content = file.content if isinstance(file.content, dict) else {}
    try:
        if is_wandb_sweep(content):
            conversion = convert_wandb_sweep({"program": command} | content, Sweep.model_fields)
        elif sweeper := sweeper_of(content):
            conversion = convert_hydra_sweeper(content, sweeper)
        else:
            raise ConfigError("this is no W&B sweep, with `parameters`, and has no `hydra.sweeper.params`.")
    except ConfigError as error:
        raise file.locate(error) from None
    notes, settings = conversion.notes, {"command": _GUESSED_COMMAND} | conversion.settings
    if command:
        settings["command"] = command
        if JSON_FILE in settings.get("files", ()) and JSON_FILE not in command:
            notes.append(f"The values are written to {JSON_FILE}, which `command` does not name. Add it there.")
    elif "command" not in conversion.settings:
        notes.append(f"The file names no program, so `command` is a guess: {_GUESSED_COMMAND}. Correct it.")
    if not is_wandb_sweep(content):
        settings["command"] = command_for_one_run(settings["command"], path, content, settings["hydra_args"], notes)
    try:
        Sweep(**settings)
    except ConfigError as error:
        raise file.locate(conversion.in_file(error)) from None
    lines = [FIRST_LINE, *(f"# {' '.join(printable(note).split())}" for note in notes)]
    for key, value in settings.items():
        lines += _entry_lines(key, value)
    return "\n".join(lines) + "\n", notes


def _entry_lines(key: str, value: Any) -> list[str]:
    if not isinstance(value, dict):
        return [f"{key}: {yaml_line(value)}"]
    return [f"{key}:", *(f"  {yaml_line(name)}: {yaml_line(item)}" for name, item in value.items())]
