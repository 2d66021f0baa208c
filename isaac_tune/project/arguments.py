"""Paths in a trainer's arguments and variables, and how each is led to the run's copy of the project."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from isaac_tune.model import RUN_DIR
from isaac_tune.project.git import REPOSITORY_VARIABLES
from isaac_tune.project.import_hook import Places, is_within

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
_PART_OF_A_VALUE = re.compile(r"[^\s'\",:;=\[\]{}()]+")


def argument_values(argv: Sequence[str]) -> Iterator[str]:
    """Each argument's value, and its parts if it is a list, a dict or a line for a shell."""
    for word in argv:
        value = _value_of(word)
        yield value
        yield from _PART_OF_A_VALUE.findall(value)


def named_paths(argv: Sequence[str]) -> Iterator[str]:
    """Whatever in the arguments is surely a path."""
    return (value for value in map(_value_of, argv[1:]) if "/" in value)


def with_run_dir(words: Iterable[str], folder: Path | str) -> list[str]:
    return [word.replace(RUN_DIR, str(folder)) for word in words]


def command_in_copy(argv: Sequence[str], places: Places, hook: Path) -> list[str]:
    """Scripts of the project run from the copy. Any other absolute path stays as the user typed it."""
    program, *arguments = argv
    if "/" in program:
        real = os.path.realpath(os.path.join(places.work, os.path.dirname(program)))
        is_copy = is_within(real, places.work) and os.path.exists(os.path.join(places.work, program))
        if not is_copy:  # in an environment, or outside the project
            program = os.path.normpath(os.path.join(places.project, program))
            if places.in_copy(os.path.dirname(program)):
                program = _script_in_copy(program, places) or program
    return [program, *(_argument_in_copy(word, places, hook) for word in arguments)]


def variables_in_copy(environment: Mapping[str, str], places: Places, hook: Path) -> dict[str, str]:
    variables = {name: value for name, value in environment.items() if name not in REPOSITORY_VARIABLES}
    for name in _SEARCH_PATHS:
        if name in variables:
            variables[name] = _search_path_in_copy(variables[name], places)
    variables["PYTHONPATH"] = _with_hook(variables.get("PYTHONPATH", ""), hook)
    variables["PWD"] = places.work

    # `uv run` would install the copy into the user's environment, or today's project into it.
    variables["UV_NO_SYNC"] = "1"
    is_in_outer_project = any(os.path.exists(folder / "pyproject.toml") for folder in Path(places.project).parents)
    if is_in_outer_project and not os.path.exists(f"{places.work}/.venv"):
        variables.setdefault("UV_PROJECT", places.project)
    return variables


def _value_of(word: str) -> str:
    _, equals, value = word.partition("=")
    return value.strip("'\"") if equals else word


def _argument_in_copy(word: str, places: Places, hook: Path) -> str:
    if word.startswith("PYTHONPATH="):  # for `env`
        return "PYTHONPATH=" + _with_hook(_search_path_in_copy(word.partition("=")[2], places), hook)
    if os.path.isabs(word) and word.endswith((".py", ".sh")):
        return _script_in_copy(word, places) or word
    return _anchored(word, places)


def _script_in_copy(path: str, places: Places) -> str | None:
    copy = places.in_copy(path)
    if copy and os.path.isfile(copy):
        return copy
    return None


def _anchored(argument: str, places: Places) -> str:
    """A path that leaves the working directory with `..` is made absolute."""
    key, equals, value = ("", "", argument) if argument.startswith("../") else argument.partition("=")
    quote = value[0] if value.startswith(("'", '"')) else ""
    path = value.strip(quote)
    if not path.startswith("../"):
        return argument
    absolute = os.path.normpath(os.path.join(places.project, path))
    if is_within(absolute, places.project):
        absolute = os.path.normpath(os.path.join(places.work, os.path.relpath(absolute, places.project)))
    elif not os.path.exists(absolute):
        return argument
    is_bare_override = equals and not quote and not key.startswith("-")
    is_plain = all(character.isalnum() or character in "/._-" for character in absolute)
    if is_bare_override and not is_plain:
        quote = "'"
    return f"{key}{equals}{quote}{absolute}{quote}"


def _search_path_in_copy(value: str, places: Places) -> str:
    entries = []
    for entry in value.split(os.pathsep):
        if entry.startswith(".."):
            entry = os.path.normpath(os.path.join(places.project, entry))
        if os.path.isabs(entry):
            entry = places.in_copy(entry) or entry
        entries.append(entry)
    return os.pathsep.join(entries)


def _with_hook(python_path: str, hook: Path) -> str:
    return os.pathsep.join(filter(None, [str(hook.parent), python_path]))
