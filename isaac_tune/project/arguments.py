"""Paths in a trainer's arguments."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

_NAMES_AN_OUTPUT = re.compile(r"(?<![a-z])(save|out|output|dump|write|export|dest|log)(?![a-z])", re.IGNORECASE)
_RUNS_FROM_ITS_CHECKOUT = ("isaaclab.sh",)


def flags_and_values(argv: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each argument's value, with the flag or key that it belongs to."""
    for before, word in zip(["", *argv], argv, strict=False):
        key, equals, value = word.partition("=")
        if equals:
            yield key, value.strip("'\"")
        else:
            yield before if before.startswith("-") else "", word


def named_paths(argv: Sequence[str]) -> Iterator[str]:
    """Whatever in the arguments is surely a path."""
    return (value for _, value in flags_and_values(argv[1:]) if "/" in value)


def named_outputs(argv: Sequence[str]) -> set[str]:
    return {os.path.normpath(value) for flag, value in flags_and_values(argv) if _NAMES_AN_OUTPUT.search(flag)}


def anchor_paths(argv: Sequence[str], project: Path, work: Path) -> list[str]:
    """Make absolute what the view cannot serve: a program that was not copied, and paths that leave it with `..`."""
    program, *arguments = argv
    if "/" in program and not _is_copy(work / program, work):
        program = os.path.normpath(project / program)
    return [program, *(_anchored(argument, project) for argument in arguments)]


def _is_copy(path: Path, work: Path) -> bool:
    return path.name not in _RUNS_FROM_ITS_CHECKOUT and path.is_file() and path.resolve().is_relative_to(work.resolve())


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
