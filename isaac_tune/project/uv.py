"""`uv run` in a run's view would take the view for the project, and install that into the user's environment."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from isaac_tune.trainers.command import flag_value


def uv_variables(argv: Sequence[str], project: Path) -> dict[str, str]:
    """They are set for any command, because a script may call uv."""
    start = project / (flag_value(argv, "--directory") or "") if _calls_uv(argv) else project
    start = start / os.environ.get("UV_PROJECT", "")
    if any((folder / "pyproject.toml").is_file() for folder in (start, *start.parents)):
        return {"UV_PROJECT": str(start)}
    if any(project.glob("*/.venv")):  # a script may change into a project further down
        return {"UV_NO_SYNC": "1"}
    return {}


def anchor_uv_project(argv: Sequence[str], project: Path) -> list[str]:
    """`--project` beats the variable. A word that is no folder with a pyproject.toml is the trainer's own flag."""
    words = list(argv)
    if not _calls_uv(words):
        return words
    start = project / (flag_value(words, "--directory") or "")
    for index, word in enumerate(words):
        if index and words[index - 1] == "--project":
            prefix = ""
        elif word.startswith("--project="):
            prefix = "--project="
        else:
            continue
        folder = start / word.removeprefix(prefix)
        if (folder / "pyproject.toml").is_file():
            words[index] = prefix + os.path.normpath(folder)
    return words


def _calls_uv(argv: Sequence[str]) -> bool:
    return any(os.path.basename(word) == "uv" for word in argv)
