"""The latest scalars of one run's log folder."""

from __future__ import annotations

import heapq
import os
import re
from operator import itemgetter
from pathlib import Path

from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.sources.files import is_source_file, open_source

_WRITER_FOLDER = re.compile(r"summaries|[A-Z][A-Za-z0-9]*_\d+")  # of rl_games, and of Stable-Baselines3: PPO_1


def load_tensorboard_logs(directory: str | os.PathLike[str]) -> dict[str, float]:
    """Each sanitised tag's latest value, or {} if there are none. Other runs further down are not read."""
    root = Path(directory)
    folders = [root, *(path for path in _entries(root) if _WRITER_FOLDER.fullmatch(path.name))]
    files = []
    for folder in folders:
        files += [open_source(path) for path in _entries(folder) if is_source_file(path.name)]
    by_time = heapq.merge(*(file.read_new() for file in files), key=itemgetter(0))
    return {sanitise_tag(tag): value for _, tag, _, value in by_time}


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []
