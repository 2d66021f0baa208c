"""Asking git about the user's repository, without changing it."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
"""As a git hook has them. They would lead every command to the user's own repository."""

_LARGEST_DIFF = 5 * 2**20
_LARGEST_NEW_FILE_IN_DIFF = 2**20
_MOST_CHANGED_FILES_IN_DIFF = 1000
_MOST_NEW_FILES_IN_DIFF = 50


@dataclass
class WorkingTree:
    """A repository as it is now. Paths are relative to its top."""

    top: Path
    git_dir: Path
    common_dir: Path
    """Where its objects and branches lie. It is not `git_dir` in a linked working tree."""
    commit: str | None = None
    tracked: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """Tracked files that differ from the commit, deleted ones too."""
    untracked: list[str] = field(default_factory=list)
    """A whole folder ends in a slash."""
    changed_blobs: set[str] = field(default_factory=set)
    """What the commit and the index hold for the changed files."""


def git(folder: Path, *arguments: str, given: bytes = b"", good_codes: tuple[int, ...] = (0,)) -> bytes | None:
    """None if there is no git, no repository, or no answer."""
    environment = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    environment["GIT_OPTIONAL_LOCKS"] = "0"  # or `status` would rewrite the index
    command = ["git", "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=given, capture_output=True, timeout=300)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode in good_codes else None


def repository_of(folder: Path) -> Path | None:
    """The top of the working tree that holds the folder."""
    return next((place for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)


def tracked_files(folder: Path, paths: Sequence[str] = ()) -> list[str]:
    return _records(git(folder, "ls-files", "-z", "--", *paths))


def untracked_files(folder: Path) -> list[str]:
    """Those that are not ignored."""
    return _records(git(folder, "ls-files", "-z", "--others", "--exclude-standard"))


def read_working_tree(top: Path) -> WorkingTree | None:
    places = git(top, "rev-parse", "--git-dir", "--git-common-dir")
    status = git(top, "status", "--porcelain=v2", "-z", "--branch", "--no-renames", "--untracked-files=normal")
    if places is None or status is None:
        return None
    git_dir, common_dir = (Path(os.path.realpath(top / line)) for line in os.fsdecode(places).splitlines())
    tree = WorkingTree(top, git_dir, common_dir, tracked=tracked_files(top))
    for record in _records(status):
        if record.startswith("# branch.oid ") and not record.endswith("(initial)"):
            tree.commit = record.split()[2]
        elif record.startswith("? "):
            tree.untracked.append(record[2:])
        elif record.startswith("u "):
            tree.changed.append(record.split(" ", 10)[10])
        elif record.startswith("1 "):
            _, _, submodule, _, _, _, in_commit, in_index, path = record.split(" ", 8)
            tree.changed.append(path)
            if submodule.startswith("N"):
                tree.changed_blobs |= {blob for blob in (in_commit, in_index) if blob.strip("0")}
    return tree


def uncommitted_diff(top: Path, changed: Sequence[str], new: Collection[str]) -> bytes:
    """A patch that turns the commit into the working tree."""
    # Unlike `git diff`, this never refreshes the user's index.
    options = ["--patch", "--binary", "--no-color", "--no-ext-diff"]
    parts = []
    if changed:
        parts.append(git(top, "diff-index", *options, "HEAD", "--", *changed[:_MOST_CHANGED_FILES_IN_DIFF]))
    for path in list(_small_files(top, new))[:_MOST_NEW_FILES_IN_DIFF]:
        parts.append(git(top, "diff", *options, "--no-index", "--", os.devnull, path, good_codes=(0, 1)))
    return b"".join(filter(None, parts))[:_LARGEST_DIFF]


def _small_files(top: Path, paths: Iterable[str]) -> Iterable[str]:
    for path in paths:
        if os.path.isfile(top / path) and os.path.getsize(top / path) <= _LARGEST_NEW_FILE_IN_DIFF:
            yield path


def _records(output: bytes | None) -> list[str]:
    return os.fsdecode(output or b"").split("\0")[:-1]
