"""The checkpoints that a run wrote. Links are never followed, so these are the run's own."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from isaac_tune.trainers.profile import CheckpointEdit

_ZIP_START = b"PK\x03\x04"
_LARGEST_COMPANION = 100 * 2**20
_WILDCARDS = {"{step}": r"(?<!\d)(?P<step>\d+)", "**/": r"(?:.*/)?", "*": r"[^/]*", "?": r"[^/]"}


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


def step_in_name(path: Path, patterns: Sequence[str]) -> int | None:
    matches = (_match(pattern, path) for pattern in patterns if "{step}" in pattern)
    return next((int(match["step"]) for match in matches if match), None)


def is_checkpoint(path: Path, pattern: str) -> bool:
    return _match(pattern, path) is not None


def is_whole(path: Path, last_member: str | None) -> bool:
    """Trainers write in place, so a kill can tear a file. One that was cut after an inner zip passes for that zip."""
    try:
        with path.open("rb") as file:
            head = file.read(len(_ZIP_START))
            if not _ZIP_START.startswith(head):
                return True
            with zipfile.ZipFile(file) as archive:
                return archive.testzip() is None and last_member in (None, *archive.namelist())
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
        return False


def copy_checkpoint(source: Path, target: Path, edit: CheckpointEdit | None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # it may be a link, or read-only
    if edit is None:
        shutil.copy2(source, target)
        return
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.infolist():
            content = old.read(member)
            new.writestr(
                member, json.dumps(json.loads(content) | edit.values) if member.filename == edit.member else content
            )
    shutil.copystat(source, target)


def copy_companions(checkpoint: Path, folder: Path, patterns: Sequence[str]) -> None:
    for path in companions_of(checkpoint, checkpoint.parent, patterns):
        if not os.path.lexists(folder / path.name):
            shutil.copy2(path, folder)


def companions_of(checkpoint: Path, folder: Path, patterns: Sequence[str]) -> Iterator[Path]:
    """Small files of the folder that a trainer may load with it, such as its settings, but none of another step."""
    own_numbers = set(re.findall(r"\d+", checkpoint.stem))
    for path in folder.iterdir():
        is_other_checkpoint = any(_match(pattern, path) for pattern in patterns)
        if is_other_checkpoint or "tfevents" in path.name or set(re.findall(r"\d+", path.stem)) - own_numbers:
            continue
        if not path.is_symlink() and path.is_file() and path.stat().st_size <= _LARGEST_COMPANION:
            yield path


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
