"""A run's own working directory, in which paths relative to the user's project still work.

While the run lasts it holds links to the project's entries. What a trainer writes beside them is the run's alone.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

ALWAYS_PRIVATE = ("logs", "outputs", "multirun")


def link_project(project: Path, work: Path, private: Collection[Path], argv: Sequence[str]) -> None:
    """Link all of `project` but the `private` paths, and whatever file `argv` names inside of those."""
    work.mkdir(parents=True, exist_ok=True)
    if project.is_dir():  # without a shared file system, a node may not have it
        _link_entries(project, work, private)
    for path in named_paths(argv):
        link = work / path
        is_inside = not os.path.isabs(path) and ".." not in Path(path).parts
        if is_inside and os.path.isfile(project / path) and not os.path.lexists(link):  # a checkpoint under logs/
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(project / path)


def _link_entries(source: Path, target: Path, private: Collection[Path]) -> None:
    for entry in source.iterdir():
        if entry in private:
            continue
        if any(path.is_relative_to(entry) for path in private) and entry.is_dir():
            (target / entry.name).mkdir()
            _link_entries(entry, target / entry.name, private)
        else:
            (target / entry.name).symlink_to(entry)


def unlink_project(work: Path) -> None:
    """Remove the links, and never anything behind them."""
    for directory, folders, files in os.walk(work, topdown=False):
        held_links = False
        for path in (Path(directory, name) for name in (*folders, *files)):
            with contextlib.suppress(OSError):  # not a link
                target = os.readlink(path)
                if os.path.isabs(target) and target.endswith(f"/{path.relative_to(work)}"):
                    path.unlink()
                    held_links = True
        if directory != str(work) and (held_links or not files):
            with contextlib.suppress(OSError):  # not empty
                os.rmdir(directory)


def anchor_paths(argv: Sequence[str], project: Path) -> list[str]:
    """Make absolute what no link can serve: the program itself, and paths that leave the project with `..`."""
    program, *arguments = argv
    if "/" in program:
        program = os.path.normpath(project / program)
    return [program, *(_anchored(argument, project) for argument in arguments)]


def _anchored(argument: str, project: Path) -> str:
    key, equals, value = ("", "", argument) if argument.startswith("../") else argument.partition("=")
    quote = value[0] if value.startswith(("'", '"')) else ""
    path = value.strip(quote)
    if not path.startswith("../") or not os.path.exists(project / path):
        return argument
    absolute = os.path.normpath(project / path)
    is_bare_override = equals and not quote and not key.startswith("-")
    if is_bare_override and not all(character.isalnum() or character in "/._-" for character in absolute):
        quote = "'"
    return f"{key}{equals}{quote}{absolute}{quote}"


def named_paths(argv: Sequence[str]) -> Iterator[str]:
    """Whatever in the arguments could be a path."""
    for argument in argv[1:]:
        value = argument.partition("=")[2].strip("'\"") or argument
        if "/" in value:
            yield value
