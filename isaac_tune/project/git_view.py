"""Git inside a run's view shows the project's own working tree, as trainers that store its diff expect.

A view inside the project needs nothing for that: git finds the project above it. A link to `.git` would be wrong,
because git would then take the view for the working tree.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from isaac_tune.project.git import git, repository_of
from isaac_tune.store.paths import RunFolder

_LINKED = ("objects", "info", "modules", "shallow", "lfs")


def show_repositories(project: Path, run: RunFolder, folders_with_git: Sequence[str]) -> None:
    trees = {path: project / path for path in folders_with_git if path}
    top = repository_of(project)
    if top and top != repository_of(run.work.resolve()):
        trees[""] = top
    for number, (path, tree) in enumerate(trees.items()):
        stand_in = run.view / f"git{number}" / ".git"
        if _make_stand_in(stand_in, tree):
            os.symlink(stand_in, run.work / path / ".git")


def _make_stand_in(place: Path, tree: Path) -> bool:
    """A repository with the same history and index, whose working tree is the user's."""
    answer = git(tree, "rev-parse", "--git-dir", "--git-common-dir")
    if answer is None:
        return False
    own, common = (tree / line for line in os.fsdecode(answer).splitlines())
    place.mkdir(parents=True)
    for name in _LINKED:
        if (common / name).exists():
            os.symlink(common / name, place / name)
    for source in (own / "HEAD", own / "index", common / "packed-refs"):
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(source, place / source.name)
    for name in ("refs", "reftable"):  # GitPython refuses a reference behind a link
        with contextlib.suppress(FileNotFoundError):
            shutil.copytree(common / name, place / name)
    setting = f"\n[core]\n\tbare = false\n\tworktree = {json.dumps(str(tree), ensure_ascii=False)}\n"
    (place / "config").write_bytes((common / "config").read_bytes() + os.fsencode(setting))
    return True
