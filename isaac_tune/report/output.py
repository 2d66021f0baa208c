"""Writing a result's file, so that a browser or a dashboard that has it open sees it whole or not at all."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from isaac_tune.errors import ConfigError
from isaac_tune.store.files import drafting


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
