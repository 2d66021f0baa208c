"""The line that keeps a run away from other runs' files, and from the user's old ones."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from isaac_tune.inputs.yaml_text import yaml_line
from isaac_tune.model import RUN_DIR
from isaac_tune.store.paths import RunFolder


def advice_on_shared_path(argv: Sequence[str], path: Path) -> str:
    """`path` lies outside of the run's folder."""
    for before, word in pairwise(argv):
        key, equals, value = word.partition("=")
        given = (value if equals else word).strip("'\"")
        if given.startswith("/") and path.resolve().is_relative_to(Path(given).resolve()):
            own = f"{RUN_DIR}/{os.path.basename(given.rstrip('/'))}"
            name = key if equals else before
            return f"All runs get {name} {given}. To give each a place of its own, write `{name}: {yaml_line(own)}`."
    return (
        f"Give the trainer a place of its own for each run: write {RUN_DIR} at the start of that path, in its argument "
        "or in `env`. If the path is one of your shared_dirs, take it out of those."
    )


def advice_on_old_weights(argv: Sequence[str], run: RunFolder, weights: str) -> str:
    """`weights` is a path as a result has it."""
    path = run.root / weights
    if not path.is_relative_to(run.work):
        return f"The trainer finds {path}, and seems to go on from it. {advice_on_shared_path(argv, path)}"
    inner = path.relative_to(run.work)
    line = f"private_dirs: {yaml_line([str(inner.parent) if inner.parent.name else str(inner)])}"
    return (
        f"The trainer finds your {inner}, and seems to go on from it. To keep runs away from it, add `{line}`, and "
        "name no file in there in an argument."
    )
