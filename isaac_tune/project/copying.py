"""Copying files with `cp`, which clones them where the file system can, and keeps a sparse file sparse."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

_COPY = ("cp", "--reflink=auto", "--preserve=timestamps")
DRAFT_PREFIX = ".draft-"


def copy_files(source: Path, paths: Collection[str], target: Path) -> None:
    """Copy the files at these relative paths, following links. A file that has just been deleted is skipped."""
    command = ["xargs", "-0", "--no-run-if-empty", *_COPY, "--force", "--dereference", "--parents"]
    try:
        _run([*command, f"--target-directory={target}", "--"], source, os.fsencode("\0".join(paths)))
    except OSError:
        readable = [path for path in paths if os.access(source / path, os.R_OK)]
        if len(readable) == len(paths):
            raise
        copy_files(source, readable, target)


def copy_tree(source: Path, target: Path) -> None:
    """Copy all that the folder holds, on top of what the target holds."""
    command = [*_COPY, "--recursive", "--no-dereference", "--remove-destination", f"--target-directory={target}"]
    _run([*command, "--", *os.listdir(source)], source)


def make_layer(project: Path, layer: Path, files: Collection[str], folders: Collection[str] = ()) -> None:
    """Make a folder with a few of the project's files, to be copied on top of its snapshot."""
    with draft_folder(layer.parent) as draft:
        work = draft / "work"
        work.mkdir()
        for folder in {*folders, *map(os.path.dirname, files)}:
            os.makedirs(work / folder, exist_ok=True)
        copy_files(project, files, work)
        copies = [os.path.relpath(path, work) for path in work.rglob("*")]
        close_to_others(work, [path for path in copies if not is_for_all(os.stat(project / path).st_mode)])
        draft.rename(layer)


def is_for_all(mode: int) -> bool:
    """Whether every user may read the file, or list and enter the folder."""
    needed = stat.S_IROTH | stat.S_IXOTH if stat.S_ISDIR(mode) else stat.S_IROTH
    return mode & needed == needed


def close_to_others(folder: Path, paths: Iterable[str]) -> None:
    """A copy belongs to another group than its source may, so only its owner is sure to have had access."""
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.chmod(folder / path, os.stat(folder / path).st_mode & 0o700)


@contextlib.contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """A folder that only its owner can enter. Rename it once it is whole, or it is removed."""
    parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=parent))
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _run(command: Sequence[str], folder: Path, given: bytes = b"") -> None:
    # In a session of its own the command misses Ctrl+C, at which the sweep stops in its own way.
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, start_new_session=True)
    if done.returncode:
        raise OSError(os.fsdecode(done.stderr).partition("\n")[0] or f"cp ended with code {done.returncode}")
