"""Reading tasks from their YAML file."""

from __future__ import annotations

import os
import re
from pathlib import Path

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.typed_text import read_text
from isaac_tune.inputs.yaml_file import YamlFile, read_yaml
from isaac_tune.tasks.packages import resolve_modules, resolve_requirements
from isaac_tune.tasks.spec import TaskList

_FIRST_KEY_OF_ITEM = re.compile(r"( *- +)[\w-]+ *: +[^\s|>#&]")
_KEY = re.compile(r" *[\w-]+ *:(\s|$)")
_HOLDS_ANCHORS = ("x-", "_", ".")


def load_tasks(path: str | os.PathLike[str]) -> TaskList:
    """Raises `ConfigError`. A relative package path counts from the current folder, or else from the file's."""
    file = _read(Path(os.path.expanduser(path)))
    try:
        if not isinstance(file.content, dict):
            raise ConfigError("a task file holds `key: value` entries, with the list of tasks under `tasks:`.")
        listed = TaskList(**{key: value for key, value in file.content.items() if not key.startswith(_HOLDS_ANCHORS)})
        folders = [Path.cwd(), file.path.absolute().parent]
        packages = {
            "pip": resolve_requirements(listed.pip, folders),
            "py_modules": resolve_modules(listed.py_modules, folders),
        }
    except ConfigError as error:
        raise file.locate(ConfigError(str(error).removeprefix("tasks: "), error.where)) from None
    return listed.model_copy(update=packages)


def _read(path: Path) -> YamlFile:
    text = read_text(path)
    try:
        return read_yaml(path, text)
    except ConfigError:
        return read_yaml(path, _align_keys(text))


def _align_keys(text: str) -> str:
    """Isaac Lab's documented example indents the keys after `- name:` too far, and users copy it."""
    lines = []
    column: int | None = None
    excess = floor = 0
    for line in text.split("\n"):
        body = line.lstrip(" \t")
        depth = len(line[: len(line) - len(body)].expandtabs(4))
        if body and not body.startswith("#"):
            if column is not None and depth > column and _KEY.match(body):
                excess, floor = depth - column, depth
            elif depth < floor:
                excess = floor = 0
            line = " " * (depth - excess) + body
            item = _FIRST_KEY_OF_ITEM.match(line)
            column = len(item[1]) if item and not excess else None
        lines.append(line)
    return "\n".join(lines)
