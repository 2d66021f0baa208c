"""The values that a run really trains with: its flags, and the configuration that Isaac Lab dumps beside its logs."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from isaac_tune.trainers.command import flag_value

_SECTIONS = ("agent", "env")
_LARGEST_DUMP = 5_000_000


class _DumpLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads Python's tags, such as `!!python/tuple`, as plain data."""


def _plain_data(loader: yaml.SafeLoader, _suffix: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    return loader.construct_mapping(node, deep=True) if isinstance(node, yaml.MappingNode) else node.value


_DumpLoader.add_multi_constructor("", _plain_data)
# YAML 1.1 takes 5e-4 for text, and rl_games' configurations carry it so.
_DumpLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+[eE][-+]?\d+$"), list("-+0123456789"))


def find_dump_folder(event_file: Path) -> Path | None:
    """The folder that holds `params/`. Some libraries write their events one level below it."""
    return next((folder for folder in event_file.parents[:2] if (folder / "params" / "agent.yaml").is_file()), None)


def read_dump(folder: Path | None, section: str) -> Any:
    if folder is None:
        return None
    path = folder / "params" / f"{section}.yaml"
    try:
        return yaml.load(path.read_bytes(), _DumpLoader) if path.stat().st_size <= _LARGEST_DUMP else None
    except (OSError, ValueError, yaml.YAMLError, RecursionError):
        return None


def dig(tree: Any, path: Sequence[str]) -> Any:
    """The value at a path of keys and list indices. Raises `KeyError` with the depth at which there is none."""
    for depth, part in enumerate(path):
        if isinstance(tree, dict) and part in tree:
            tree = tree[part]
        elif isinstance(tree, list) and part.isdigit() and int(part) < len(tree):
            tree = tree[int(part)]
        else:
            raise KeyError(depth)
    return tree


class TrainerConfig:
    def __init__(self, argv: Sequence[str], dump_folder: Path | None) -> None:
        self._argv = argv
        self.folder = dump_folder
        self._dumps: dict[str, Any] = {}

    def look_up(self, name: str) -> Any:
        if name.startswith("-"):
            return flag_value(self._argv, name)
        try:
            return self.dumped(name)
        except KeyError:
            flag = flag_value(self._argv, "--num_envs") if name == "env.scene.num_envs" else None
            return flag or flag_value([word.lstrip("+") for word in self._argv], name)

    def dumped_values(self, keys: Mapping[str, str]) -> dict[str, Any] | None:
        """The values of those keys that the dump has, under the caller's names. None if there is no dump."""
        if self.folder is None or not keys:
            return None
        values = {}
        for name, key in keys.items():
            with contextlib.suppress(KeyError, TypeError, ValueError):
                values[name] = json.loads(json.dumps(self.dumped(key)))
        return values

    def dumped(self, key: str) -> Any:
        """Raises `KeyError` if the dump has no such key."""
        section, *path = key.lstrip("+~").split(".")
        if section not in self._dumps:
            self._dumps[section] = read_dump(self.folder, section) if section in _SECTIONS else None
        return dig(self._dumps, [section, *path])
