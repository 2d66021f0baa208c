"""Checkpoints on disk, each a file or a folder. Links are never followed, so those under a run's folder are its own."""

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
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from isaac_tune.sources.files import is_source_file
from isaac_tune.trainers.profile import CheckpointEdit

_ZIP_START = b"PK\x03\x04"
_LARGEST_COMPANION = 100 * 2**20
_CHUNK_BYTES = 2**20
_WILDCARDS = {"{step}": r"(?<!\d)(?P<step>\d+)", "**/": r"(?:.*/)?", "*": r"[^/]*", "?": r"[^/]"}


class Stamp(NamedTuple):
    """A checkpoint's size and time. For a folder: the size of all its files, and the time of the newest."""

    size: int
    mtime_ns: int

    @property
    def mtime(self) -> float:
        return self.mtime_ns / 1e9


def find_checkpoints(root: Path, patterns: Sequence[str], most_folders: int | None = None) -> Iterator[Path]:
    for place, folders, files in islice(os.walk(root), most_folders):
        for name in [*files, *folders]:
            path = f"{place}/{name}"
            if pattern_rank(path, patterns) is not None and not os.path.islink(path):
                if name in folders:
                    folders.remove(name)
                yield Path(path)


def pattern_rank(path: Path | str, patterns: Sequence[str]) -> int | None:
    """The index of the first pattern that the path matches."""
    for rank, pattern in enumerate(patterns):
        if _match(pattern, path):
            return rank
    return None


def delete_checkpoints(root: Path, patterns: Sequence[str]) -> None:
    for path in list(find_checkpoints(root, patterns)):
        if pattern_rank(path.relative_to(root), patterns) is not None:
            remove_checkpoint(path)


def remove_checkpoint(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            path.unlink()


def step_in_name(path: Path, patterns: Sequence[str]) -> int | None:
    matches = (_match(pattern, path) for pattern in patterns if "{step}" in pattern)
    return next((int(match["step"]) for match in matches if match), None)


def stamp_of(checkpoint: Path) -> Stamp:
    """Raises `OSError`."""
    statuses = [path.stat() for path in files_of(checkpoint)] or [checkpoint.stat()]
    return Stamp(sum(status.st_size for status in statuses), max(status.st_mtime_ns for status in statuses))


def checksum_of(checkpoint: Path) -> str:
    """Raises `OSError`."""
    checksum = 0
    for path in files_of(checkpoint):
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                checksum = zlib.crc32(chunk, checksum)
    return f"{checksum:08x}"


def seal_of(checkpoint: Path) -> str:
    """A text that shows later whether the checkpoint has changed. Raises `OSError`."""
    stamp = stamp_of(checkpoint)
    return f"{stamp.size} {stamp.mtime_ns} {checksum_of(checkpoint)}"


def has_changed(checkpoint: Path, seal: str | None) -> bool:
    """False if the checkpoint has no seal or cannot be seen. It is read only if its time differs, as in a copy."""
    if seal is None:
        return False
    size, mtime_ns, checksum = seal.split()
    try:
        stamp = stamp_of(checkpoint)
        if stamp == (int(size), int(mtime_ns)):
            return False
        return stamp.size != int(size) or checksum_of(checkpoint) != checksum
    except OSError:
        return False


def is_readable(checkpoint: Path, last_member: str | None) -> bool:
    """False if its own contents show that it is torn: it is empty, lacks its last member, or is a zip that was cut."""
    if not checkpoint.is_dir():
        return _is_whole_file(checkpoint, last_member)
    files = files_of(checkpoint)
    if not files:
        return False
    if last_member and not _has_content(checkpoint / last_member):
        return False
    return all(_is_whole_file(path, None) for path in files if path.stat().st_size)


def can_prove_wholeness(checkpoint: Path, last_member: str | None) -> bool:
    """A zip can, and so can a folder whose last member is known."""
    if checkpoint.is_dir():
        return last_member is not None
    return checkpoint.is_file() and zipfile.is_zipfile(checkpoint)


def folder_where_latest(checkpoint: Path) -> Path:
    """For a trainer that loads the latest checkpoint of a folder. Raises `OSError`.

    Where a later one lies beside the checkpoint, even half written, this makes a folder with only a link to it.
    """
    folder = checkpoint.parent
    step = _highest_number(checkpoint)
    of_its_kind = [path for path in folder.glob("*") if path.is_dir() == checkpoint.is_dir()]
    if all(_highest_number(path) < step for path in of_its_kind if path != checkpoint):
        return folder
    link = folder.with_name(f"{folder.name}-up-to-{step}") / checkpoint.name
    if not link.is_symlink():
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(os.path.relpath(checkpoint, link.parent))
    return link.parent


def copy_checkpoint(source: Path, target: Path, edit: CheckpointEdit | None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_checkpoint(target)  # it may be a link, or read-only
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True)
    elif edit is None:
        shutil.copy2(source, target)
    else:
        _copy_with_edit(source, target, edit)


def companions_of(checkpoint: Path, folder: Path, patterns: Sequence[str]) -> Iterator[Path]:
    """Small files of the folder that a trainer may load with it, such as its settings, but none of another step."""
    own_numbers = numbers_in(checkpoint.stem)
    for path in folder.iterdir():
        if pattern_rank(path, patterns) is None and is_companion(path, numbers_in(path.stem) - own_numbers):
            yield path


def is_companion(path: Path, other_numbers: set[int]) -> bool:
    if other_numbers or is_source_file(path.name) or path.is_symlink():
        return False
    return path.is_file() and path.stat().st_size <= _LARGEST_COMPANION


def numbers_in(text: str) -> set[int]:
    return set(map(int, re.findall(r"\d{1,18}", text)))


def files_of(path: Path) -> list[Path]:
    """The file itself, or all that the folder holds."""
    if not path.is_dir():
        return [path]
    files = (Path(place, name) for place, _, names in os.walk(path) for name in names)
    return sorted(file for file in files if not file.is_symlink())


def _highest_number(path: Path) -> int:
    return max(numbers_in(path.stem), default=-1)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _is_whole_file(path: Path, last_member: str | None) -> bool:
    """A zip that was cut after an inner zip passes for that inner zip, so `last_member` is looked for too."""
    try:
        with path.open("rb") as file:
            head = file.read(len(_ZIP_START))
            if not _ZIP_START.startswith(head):
                return True
            with zipfile.ZipFile(file) as archive:
                return archive.testzip() is None and last_member in (None, *archive.namelist())
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
        return False


def _copy_with_edit(source: Path, target: Path, edit: CheckpointEdit) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.infolist():
            content = old.read(member)
            if member.filename == edit.member:
                content = json.dumps(json.loads(content) | edit.values).encode()
            new.writestr(member, content)
    shutil.copystat(source, target)


def _match(pattern: str, path: Path | str) -> re.Match[str] | None:
    return _compiled(pattern).search(str(path))


@lru_cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A pattern stands for the end of a path. If `{step}` is in it twice, the first counts."""
    parts = re.split(r"(\{step\}|\*\*/|\*|\?)", pattern.rstrip("/"))
    pieces = [_WILDCARDS.get(part, re.escape(part)) for part in parts]
    first, step, rest = "".join(pieces).partition(_WILDCARDS["{step}"])
    return re.compile("(?:^|/)" + first + step + rest.replace("?P<step>", "") + "$")
