"""Files that a reader sees whole or not at all."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any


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
