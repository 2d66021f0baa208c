"""Splitting a command line into jobs at `+`, but not at the `+` in `+key=value` or `1e+5`."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Sequence

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""")
_LONE_PLUS = re.compile(r"(?<!\S)\+(?!\S)")
_SINGLE_PLUS = re.compile(r"(?<!\+)\+(?!\+)")
_OPERATORS = ("&&", "||", "|", ";", ">", ">>", "2>&1")


def shell_command(line: str) -> list[str]:
    return ["/bin/sh", "-c", line]


def split_jobs(words: Sequence[str]) -> list[str]:
    """A line for the shell for each job. A job's first word may be a whole line; its other words stay as they are.

    A `+` on its own separates jobs. If there is none, any `+` before the name of a program separates jobs.

    >>> split_jobs(["sh", "a.sh", "+lr=1e+5+sh", "b.sh", "two words"])
    ['sh a.sh +lr=1e+5', "sh b.sh 'two words'"]
    """
    has_lone_plus = "+" in words or any(_LONE_PLUS.search(_masked(word)) for word in words[:1])
    first_program = "".join(" ".join(words).replace("+", " ").split()[:1])
    jobs: list[list[str]] = [[]]
    for word in words:
        rest: str | None = word
        while rest is not None:
            is_line = not jobs[-1]
            cut = _next_cut(rest, is_line, has_lone_plus, first_program)
            piece, rest = (rest, None) if cut is None else (rest[:cut], rest[cut + 1 :])
            if is_line:
                jobs[-1] += filter(None, [piece.strip()])
            elif piece or cut is None:
                jobs[-1].append(piece if piece in _OPERATORS else shlex.quote(piece))
            if cut is not None:
                jobs.append([])
    return [" ".join(job) for job in jobs if job]


def _masked(line: str) -> str:
    return _QUOTED.sub(lambda match: "_" * len(match[0]), line)


def _next_cut(text: str, is_line: bool, has_lone_plus: bool, first_program: str) -> int | None:
    visible = _masked(text) if is_line else text
    if has_lone_plus:
        if not is_line and text != "+":
            return None
        lone = _LONE_PLUS.search(visible)
        return lone.start() if lone else None
    for plus in _SINGLE_PLUS.finditer(visible):
        if not is_line and re.search(r"\s", text[: plus.start()]):
            return None  # the user quoted this word to keep it whole
        following = re.match(r"\s*([^\s+]*)", text[plus.end() :])[1]  # type: ignore[index]
        if following in ("", first_program) or _is_program(following):
            return plus.start()
    return None


def _is_program(word: str) -> bool:
    if "=" in word:
        return False
    if word == "cd" or word.startswith(("/", "./", "../", "~/")):
        return True
    return bool(shutil.which(word)) or os.path.isfile(word)
