"""The checkpoints that a run wrote. Links are never followed, so these are the run's own."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

_WILDCARDS = {"{step}": r"(?P<step>\d+)", "**/": r"(?:.*/)?", "*": r"[^/]*", "?": r"[^/]"}


def latest_checkpoint(root: Path, patterns: Sequence[str]) -> Path | None:
    files = list(files_under(root))
    for pattern in patterns:
        with contextlib.suppress(OSError, ValueError):
            return max((path for path in files if _match(pattern, path)), key=_age)
    return None


def delete_checkpoints(root: Path, patterns: Sequence[str]) -> None:
    for path in files_under(root):
        if any(_match(pattern, path.relative_to(root)) for pattern in patterns):
            with contextlib.suppress(OSError):
                path.unlink()


def files_under(root: Path) -> Iterator[Path]:
    for directory, _, names in os.walk(root):
        yield from (path for name in names if not (path := Path(directory, name)).is_symlink())


def _match(pattern: str, path: Path) -> re.Match[str] | None:
    return _compiled(pattern).search(str(path))


@lru_cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A pattern stands for the end of a path. If `{step}` is in it twice, the first counts."""
    pieces = [_WILDCARDS.get(piece, re.escape(piece)) for piece in re.split(r"(\{step\}|\*\*/|\*|\?)", pattern)]
    first, step, rest = "".join(pieces).partition(_WILDCARDS["{step}"])
    return re.compile("(?:^|/)" + first + step + rest.replace("?P<step>", "") + "$")


def _age(path: Path) -> tuple[float, list[int]]:
    """File times can be coarse, so the numbers in the name settle a tie."""
    return path.stat().st_mtime, [int(number) for number in re.findall(r"\d+", path.name)]
