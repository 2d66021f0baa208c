"""Paths as users type them."""

from __future__ import annotations

import os


def is_inner_path(path: str) -> bool:
    """Whether it names something below the folder that it is relative to. `~` is taken for the home folder.

    >>> is_inner_path("./cache/a"), is_inner_path("cache/../.."), is_inner_path("~/.cache")
    (True, False, False)
    """
    first_part = os.path.normpath(path).partition("/")[0]
    return first_part not in ("", ".", "..", "~") and "\0" not in path
