"""Files that a reader sees whole or not at all."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isaac_tune.errors import ConfigError


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the path's place."""
    draft = path.parent / f".{path.name}.{os.getpid()}"
    try:
        yield draft
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_json(path: Path, content: Any) -> None:
    with drafting(path) as draft:
        draft.write_text(json.dumps(content), encoding="utf-8")


def read_json(path: Path) -> dict[str, Any] | None:
    """The file's object, or None if it is missing or a power cut left it damaged."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write. Raises `ConfigError`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise ConfigError(f"cannot write {path}: it is not a plain file. Choose another place with --output.")
        with drafting(path) as draft:
            yield draft
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}. Choose another place with --output.") from None
