"""Configuration files that are written for one run, into its copy of the project."""

from __future__ import annotations

import json
import stat
from collections.abc import Collection, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

_LARGEST_FILE = 2 * 2**20
_MOST_LEVELS = 50
_MOST_VALUES = 500_000
_LIMITS = f"it is past the limits of {_MOST_LEVELS} levels and {_MOST_VALUES:,} values"

FileContent = str | Mapping[str, Any]
"""The whole text, or values to set in the project's own YAML or JSON file."""


def write_files(work: Path, files: Mapping[str, FileContent]) -> None:
    """Raises `OSError`."""
    for name, content in files.items():
        path = work / name
        if not path.parent.resolve().is_relative_to(work.resolve()):
            raise OSError(f"{name} would be written into your project, through a shared folder. Move it out of that")
        text = content if isinstance(content, str) else _with_values(path, content)
        mode = path.stat().st_mode | stat.S_IWUSR if path.is_file() else 0o666
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a link to another file
        path.touch(mode=stat.S_IMODE(mode))
        path.write_text(text, encoding="utf-8")


def read_values(path: Path) -> dict[str, Any]:
    """Empty if there is no such file. Raises `OSError`."""
    if not path.is_file():
        return {}
    if path.stat().st_size > _LARGEST_FILE:
        raise OSError(f"cannot set values in {path}, which is past the limit of 2 MiB. Write it with `template`")
    try:
        content = json.loads(path.read_bytes()) if path.suffix == ".json" else yaml.safe_load(path.read_bytes())
        _require_within_limits(content)
    except RecursionError:
        raise OSError(f"cannot set values in {path}: {_LIMITS}. Write it with `template`") from None
    except (ValueError, yaml.YAMLError) as error:
        problem = " ".join(str(error).split())
        raise OSError(f"cannot set values in {path} ({problem}). Fix it, or write it with `template`") from None
    if not isinstance(content, dict | None):
        raise OSError(f"cannot set values in {path}, which holds no `key: value` entries. Write it with `template`")
    return content or {}


def _with_values(base: Path, values: Mapping[str, Any]) -> str:
    tree = _merged(read_values(base), values)
    if base.suffix == ".json":
        return json.dumps(tree, indent=2) + "\n"
    return _header_of(base) + yaml.safe_dump(tree, sort_keys=False)


def _header_of(path: Path) -> str:
    """The comments at the file's top. Hydra reads `# @package` there."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if path.is_file() else []
    header = takewhile(lambda line: line.strip() in ("", "---") or line.lstrip().startswith("#"), lines)
    return "".join(f"{line}\n" for line in header if line.lstrip().startswith("#"))


def _require_within_limits(content: Any) -> None:
    """Raises `RecursionError`. Aliases count as often as they are used."""
    level, values = [content], 0
    for _ in range(_MOST_LEVELS):
        containers = [_children(each) for each in level]
        values += sum(map(len, containers))
        if values > _MOST_VALUES:
            break
        level = [item for container in containers for item in container]
        if not level:
            return
    raise RecursionError


def _children(value: Any) -> Collection[Any]:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list):
        return value
    return ()


def _merged(tree: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A new dict, since YAML's aliases make several places share one."""
    merged = dict(tree)
    for key, value in values.items():
        first, *rest = _place_of(key, merged)
        if rest:
            merged[first] = _merged(merged[first], {".".join(rest): value})
        elif isinstance(value, dict) and isinstance(merged.get(first), dict):
            merged[first] = _merged(merged[first], value)
        else:
            merged[first] = value
    return merged


def _place_of(key: str, tree: Mapping[str, Any]) -> list[str]:
    """A dotted key is a path if the file has its first part, and otherwise a name."""
    first, dot, rest = key.partition(".")
    if key in tree or not dot or not isinstance(tree.get(first), dict):
        return [key]
    return [first, *_place_of(rest, tree[first])]
