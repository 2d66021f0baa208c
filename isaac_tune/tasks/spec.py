"""Tasks, and their YAML file: commands, each with the resources that it reserves and the node that it needs."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from isaac_tune.errors import ConfigError
from isaac_tune.inputs import fields
from isaac_tune.inputs.typed_text import read_text
from isaac_tune.inputs.yaml_file import YamlFile, read_yaml
from isaac_tune.resources import SMALLEST_AMOUNT, in_countable_parts
from isaac_tune.tasks.session import resolve_modules, resolve_requirements

DEFAULT_OUTPUT_BYTES = 100 * 2**20

_Name = Annotated[fields.Text, AfterValidator(lambda text: " ".join(text.split()))]
_FIRST_KEY_OF_ITEM = re.compile(r"( *- +)[\w-]+ *: +[^\s|>#&]")
_KEY = re.compile(r" *[\w-]+ *:(\s|$)")
_HOLDS_ANCHORS = ("x-", "_", ".")


class Node(fields.Section):
    """Where a task runs. `specific` says which of the other two counts; without it, the one that is given does."""

    specific: Annotated[Literal["any", "hostname", "node_id"], fields.Word] | None = None
    hostname: _Name | None = None
    node_id: _Name | None = None

    def _check(self) -> None:
        if self.specific in ("hostname", "node_id") and not getattr(self, self.specific):
            raise ConfigError(f"specific is {self.specific}, but {self.specific} is missing. Add it.")
        if self.specific is None and self.hostname and self.node_id:
            raise ConfigError("both hostname and node_id are given. Keep one, or name the one to use in `specific`.")

    @property
    def wanted_host(self) -> str | None:
        if self.hostname and self.specific in (None, "hostname"):
            return self.hostname
        return None

    @property
    def wanted_id(self) -> str | None:
        if self.node_id and self.specific in (None, "node_id"):
            return self.node_id.lower()
        return None


def _node(value: Any) -> Any:
    if isinstance(value, Node):
        return value
    if isinstance(value, Mapping):
        return Node(**value)
    if isinstance(value, str) and value.strip().lower() == "any":
        return Node()
    raise ConfigError("write `any`, `{hostname: NAME}` or `{node_id: ID}`.")


def _python_arguments(value: Any) -> Any:
    if not isinstance(value, str | list | tuple) or not "".join(map(str, value)).strip():
        raise ConfigError("give what follows `python`, like `train.py --headless` or `-m my_package.train`.")
    words = fields.split_command(value)
    if re.fullmatch(r"python[\d.]*", str(words[0])):
        raise ConfigError(f"this is what follows `python`. Remove {words[0]!r}, or use `command` for a whole command.")
    return words


def _countable_amount(amount: float) -> float:
    if 0 < amount < SMALLEST_AMOUNT:
        raise ConfigError(f"{amount:g} is finer than Ray counts. Use 0, or at least {SMALLEST_AMOUNT}.")
    return in_countable_parts(amount) if amount < 1e9 else amount


class Task(fields.Section):
    """One command: `py_args` follow the node's own Python, and `command` names its own program."""

    name: _Name = ""
    py_args: Annotated[list[str], BeforeValidator(_python_arguments)] | None = None
    command: fields.Command | None = None
    env: fields.Variables = Field(default_factory=dict)
    num_cpus: Annotated[fields.Amount, AfterValidator(_countable_amount)] | None = None
    num_gpus: Annotated[fields.Amount, AfterValidator(_countable_amount), fields.GpuAmount] = 0.0
    memory: fields.Size = 0
    node: Annotated[Node, BeforeValidator(_node)] = Field(default_factory=Node)

    def _check(self) -> None:
        if self.py_args and self.command:
            raise ConfigError("this task has both py_args and command. Keep one.", ("command",))
        if not self.py_args and not self.command:
            raise ConfigError("this task has nothing to run. Add py_args, like `py_args: train.py --headless`.")


def _tasks(value: Any) -> list[Task]:
    if not isinstance(value, list | tuple) or not value:
        raise ConfigError("give a list with at least one task, each starting with `- name: ...`.")
    tasks: dict[str, Task] = {}
    for index, entry in enumerate(value):
        try:
            if not isinstance(entry, Task | Mapping):
                raise ConfigError("a task holds `key: value` entries, such as name and py_args.")
            task = entry if isinstance(entry, Task) else Task(**entry)
        except ConfigError as error:
            raise ConfigError(str(error), (index, *error.where)) from None
        name = task.name or f"task-{index + 1}"
        while name in tasks:  # the name is all that tells one task's output from another's
            name += f"-{index + 1}"
        tasks[name] = task.model_copy(update={"name": name})
    return list(tasks.values())


class TaskList(fields.Section):
    """Each argument is a key of the task file, in the same syntax: see docs/tasks.md.

    >>> TaskList(tasks=[{"py_args": "train.py", "memory": "2 * 1KiB"}]).tasks[0].memory
    2048
    """

    tasks: Annotated[list[Task], BeforeValidator(_tasks)]
    concurrent: bool = False
    pip: Annotated[list[fields.Text], fields.OneOrMany] = Field(default_factory=list)
    py_modules: Annotated[list[fields.Text], fields.OneOrMany] = Field(default_factory=list)
    max_output_size: fields.OutputSize = DEFAULT_OUTPUT_BYTES

    def warnings(self) -> list[str]:
        """What is allowed, but probably not meant."""
        warnings = []
        for task in self.tasks:
            if 0 < task.memory < 2**20:
                warnings.append(f"{task.name} reserves {task.memory} bytes of memory. Did you mean {task.memory}GiB?")
            words = task.py_args or task.command or []
            if "-c" not in words and (variable := re.search(r"\$(\{\w+\}|[A-Za-z_]\w*)", " ".join(words))):
                warnings.append(f"{task.name} gets {variable[0]} as it is written: no shell expands it.")
        return warnings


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
            column = None
            if item and not excess:
                column = len(item[1])
        lines.append(line)
    return "\n".join(lines)
