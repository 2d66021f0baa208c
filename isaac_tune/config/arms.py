"""`variants` and `tasks`: named sets of arguments. A key with a dash is a flag, and any other an override."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import read_entries
from isaac_tune.model import canonical, plain_value
from isaac_tune.space.syntax import describe_entry, flatten, holds_form, parse_entry

Arms = dict[str, dict[str, Any]]

_MOST_ARMS = 1000


def section_of(key: str) -> str:
    return "runner_args" if key.startswith("-") else "hydra_args"


def read_variants(value: Any) -> Arms:
    """In the journal's spelling."""
    variants: Arms = {}
    for name, arguments in _read_arms(value).items():
        variants[name] = {}
        for path, item in flatten(arguments):
            try:
                variants[name][".".join(path)] = describe_entry(parse_entry(item))
            except ConfigError as error:
                raise ConfigError(f"{name}: {error}", (name, *path)) from None
    return _distinct(variants)


def read_tasks(value: Any) -> Arms:
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list | tuple):
        if not all(isinstance(name, str) for name in value):
            raise ConfigError("give a list of names for --task, or `name: {key: value}` for each task.")
        value = {name: {"--task": name} for name in value}
    tasks = _read_arms(value)
    if searched := next((name for name, arguments in tasks.items() if holds_form(arguments)), None):
        raise ConfigError(f"{searched} holds a way to search, and a task is fixed. Move that out.", (searched,))
    return _distinct(plain_value(tasks))


def _read_arms(value: Any) -> Arms:
    arms = read_entries(value)
    if len(arms) > _MOST_ARMS:
        raise ConfigError(f"there are more than {_MOST_ARMS:,}. Drop some.")
    for name, arguments in arms.items():
        if not isinstance(arguments, Mapping | None):
            raise ConfigError(f"{name} takes arguments, like `{name}: {{agent.gamma: 0.9}}`, or none.", (name,))
    return {name: read_entries(arguments) for name, arguments in arms.items()}


def _distinct(arms: Arms) -> Arms:
    names: dict[str, str] = {}
    for name, arguments in arms.items():
        if (first := names.setdefault(canonical(arguments), name)) != name:
            raise ConfigError(f"{first} and {name} have the same arguments. Change one, or remove it.", (name,))
    return arms
