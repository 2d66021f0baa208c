"""Asking git about the user's repository, and giving a copy of the project one in which git shows the same.

The copy's repository is called a stand-in. It has its own branches and index, and only borrows the history. So a later
commit does not show in it, and nothing that a trainer does with git reaches the user's repository.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from isaac_tune.project.copying import copy_files

REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
"""Git sets these for a hook. They would lead every command to the user's own repository."""

_LARGEST_DIFF = 5 * 2**20
_LARGEST_NEW_FILE_IN_DIFF = 2**20
_MOST_CHANGED_FILES_IN_DIFF = 1000
_MOST_NEW_FILES_IN_DIFF = 50
_OF_THE_WORKING_TREE = ("HEAD", "*_HEAD", "index", "sharedindex.*", "config.worktree", "logs/HEAD")
_OF_THE_REPOSITORY = ("config", "packed-refs", "shallow", "refs", "reftable", "info")
_SETTINGS = """
[core]
    bare = false
    worktree = ..
    checkStat = minimal
    trustctime = false
    fsmonitor = false
"""
_ALTERNATES = "objects/info/alternates"
_OWN_COMMIT = "snapshot-commit"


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
    """The command's output. None if there is no git, no repository, or no answer."""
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
    """The untracked files that git does not ignore."""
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


def make_stand_in(tree: WorkingTree, top: Path, copied: Container[str], hidden: Collection[str] = ()) -> None:
    """`top` holds the `copied` paths as the working tree has them. Git overlooks the others, and the `hidden` links."""
    git_dir = top / ".git"
    _copy_state(tree, git_dir)
    with open(git_dir / "info/exclude", "a", errors="surrogateescape") as excluded:
        for path in hidden:
            excluded.write("\n/" + re.sub(r"([^\w/.-])", r"\\\1", path) + "\n")
    deleted = {path for path in tree.changed if not os.path.lexists(tree.top / path)}
    not_copied = [path for path in tree.tracked if path not in copied]
    absent = [path for path in not_copied if path not in deleted]
    if absent:
        _git_in_stand_in(top, "update-index", "--skip-worktree", "-z", "--stdin", given=os.fsencode("\0".join(absent)))
    if tree.commit:
        # With these objects the stand-in needs no history to show its status and its diff.
        trees = _git_in_stand_in(
            top, "rev-list", "--objects", "--no-object-names", "--no-walk", "--filter=blob:none", tree.commit
        )
        objects = (trees or b"") + "".join(f"{blob}\n" for blob in tree.changed_blobs).encode()
        _git_in_stand_in(
            top, "pack-objects", "-q", "--window=0", "--compression=0", ".git/objects/pack/pack", given=objects
        )
        (git_dir / _OWN_COMMIT).write_text(f"{tree.commit}\n")


def make_outer_stand_in(tree: WorkingTree, top: Path, work: Path, never_copied: Container[str]) -> None:
    """The stand-in for a project in a subfolder of its repository. `top` gets only what differs from the commit."""
    top.mkdir(mode=0o700)
    existing = [path for path in tree.changed if os.path.isfile(tree.top / path)]
    changed = [path for path in existing if path not in never_copied]
    copy_files(tree.top, changed, top)
    for path in tree.untracked:  # git shows only their names
        placeholder = top / path / "file" if path.endswith("/") else top / path
        placeholder.parent.mkdir(parents=True, exist_ok=True)
        placeholder.touch()
    make_stand_in(tree, top, set(changed))
    (work / ".git").write_text(f"gitdir: {os.path.relpath(top / '.git', work)}\n")


def drop_missing_history(git_dir: Path) -> None:
    """On a node that lacks the user's repository, the stand-in becomes a shallow clone of one commit."""
    with contextlib.suppress(FileNotFoundError):
        if not os.path.isdir((git_dir / _ALTERNATES).read_bytes().rstrip(b"\n")):
            (git_dir / _ALTERNATES).unlink()
            (git_dir / _OWN_COMMIT).rename(git_dir / "shallow")


def _small_files(top: Path, paths: Iterable[str]) -> Iterable[str]:
    for path in paths:
        if os.path.isfile(top / path) and os.path.getsize(top / path) <= _LARGEST_NEW_FILE_IN_DIFF:
            yield path


def _records(output: bytes | None) -> list[str]:
    return os.fsdecode(output or b"").split("\0")[:-1]


def _git_in_stand_in(top: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    """The stand-in is named outright: git would pass over a damaged one, and use the repository above it."""
    return git(top, "--git-dir=.git", "--work-tree=.", *arguments, given=given)


def _copy_state(tree: WorkingTree, git_dir: Path) -> None:
    git_dir.mkdir(mode=0o700)  # a remote's address may hold a token
    for name in ("objects/info", "objects/pack", "info", "logs", "refs"):
        (git_dir / name).mkdir(parents=True)
    for source, patterns in ((tree.common_dir, _OF_THE_REPOSITORY), (tree.git_dir, _OF_THE_WORKING_TREE)):
        for path in (path for pattern in patterns for path in source.glob(pattern)):
            if path.is_dir():
                shutil.copytree(path, git_dir / path.name, dirs_exist_ok=True, copy_function=shutil.copyfile)
            else:
                shutil.copy2(path, git_dir / path.relative_to(source))
    (git_dir / _ALTERNATES).write_bytes(os.fsencode(tree.common_dir / "objects") + b"\n")
    for config in git_dir.glob("config*"):
        with open(config, "a") as file:
            file.write(_SETTINGS)
