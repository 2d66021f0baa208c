"""Writing a result's file, so that a browser or a dashboard that has it open sees it whole or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from isaac_tune.errors import ConfigError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the path's place."""
    draft = path.parent / f".{path.name}.{os.getpid()}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise ConfigError(f"cannot write {path}: it is not a plain file. Choose another place with --output.")
        yield draft
        draft.replace(path)
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}. Choose another place with --output.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
