"""A repository for a copy of the project, in which git shows what it showed when the snapshot was taken.

It has its own branches and index, and only borrows the history. So a later commit does not show in it, and nothing
that a trainer does with git reaches the user's repository.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Container
from pathlib import Path

from isaac_tune.project.copying import copy_files
from isaac_tune.project.git import WorkingTree, git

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


def make_stand_in(tree: WorkingTree, top: Path, copied: Container[str], hidden: Collection[str] = ()) -> None:
    """`top` holds the `copied` paths as the working tree has them. Git overlooks the others, and the `hidden` links."""
    git_dir = top / ".git"
    _copy_state(tree, git_dir)
    with open(git_dir / "info/exclude", "a", errors="surrogateescape") as excluded:
        for path in hidden:
            excluded.write("\n/" + re.sub(r"([^\w/.-])", r"\\\1", path) + "\n")
    deleted = {path for path in tree.changed if not os.path.lexists(tree.top / path)}
    absent = [path for path in tree.tracked if path not in copied and path not in deleted]
    if absent:
        _git(top, "update-index", "--skip-worktree", "-z", "--stdin", given=os.fsencode("\0".join(absent)))
    if tree.commit:
        # With these it needs no history to show its status and its diff.
        trees = _git(top, "rev-list", "--objects", "--no-object-names", "--no-walk", "--filter=blob:none", tree.commit)
        objects = (trees or b"") + "".join(f"{blob}\n" for blob in tree.changed_blobs).encode()
        _git(top, "pack-objects", "-q", "--window=0", "--compression=0", ".git/objects/pack/pack", given=objects)
        (git_dir / _OWN_COMMIT).write_text(f"{tree.commit}\n")


def make_outer_stand_in(tree: WorkingTree, top: Path, work: Path, never_copied: Container[str]) -> None:
    """For a project that is a subfolder of its repository. `top` gets only what differs from the commit."""
    top.mkdir(mode=0o700)
    changed = [path for path in tree.changed if os.path.isfile(tree.top / path) and path not in never_copied]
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


def _git(top: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    """Named outright, because git takes a damaged stand-in for none, and would go on to the repository above it."""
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
