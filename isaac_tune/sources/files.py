"""Which files are sources, and which class reads each."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from isaac_tune.model import RUN_DIR
from isaac_tune.sources.arrivals import RowTimes
from isaac_tune.sources.console import CONSOLE_FILE, ConsoleFile
from isaac_tune.sources.csv_file import CsvFile
from isaac_tune.sources.json_lines import JsonLinesFile
from isaac_tune.sources.setting import TENSORBOARD, Scalars
from isaac_tune.sources.source import Source
from isaac_tune.sources.wandb_file import WandbFile

_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


def is_source_file(path: str | Path, scalars: Scalars = TENSORBOARD) -> bool:
    """A pattern in `scalars` is matched against the path's end."""
    name = os.path.basename(path)
    if scalars.console:
        return name == CONSOLE_FILE
    if scalars.is_text:
        return bool(_path_end(scalars.source).search(str(path)))
    if _is_wandb_file(name):
        return scalars.may_be_wandb
    return scalars.kind != "wandb" and "tfevents" in name and not name.endswith(".profile-empty")


def open_source(
    path: Path, scalars: Scalars = TENSORBOARD, times: RowTimes | None = None, is_whole: bool = False
) -> Source:
    """Without `times`, all rows of a CSV or JSON Lines file bear the time of its last change.

    `is_whole` says that the writer has ended well.
    """
    if scalars.console:
        return ConsoleFile(path, scalars)
    if scalars.kind == "csv":
        return CsvFile(path, scalars.step, times, is_whole)
    if scalars.kind == "jsonl":
        return JsonLinesFile(path, scalars.step, times, is_whole)
    if _is_wandb_file(path.name):
        return WandbFile(path, scalars.step)
    from isaac_tune.sources.tensorboard import EventFile  # here, so that `status` never waits for NumPy and protobuf

    return EventFile(path)


def source_files_under(root: Path, most_folders: int | None = None, scalars: Scalars = TENSORBOARD) -> Iterator[Path]:
    """At any depth. Links are not followed: they lead out of the run's own folder."""
    for directory, folders, files in islice(os.walk(root), most_folders):
        folders.sort(reverse=True)  # folders are named by time, and a limit should spare the newest
        place = os.path.abspath(directory)
        for name in files:
            if is_source_file(f"{place}/{name}", scalars) and not os.path.islink(f"{place}/{name}"):
                yield Path(directory, name)


def own_source_files(work: Path, scalars: Scalars) -> list[Path]:
    """The files in the folder of a sweep's run, whose working directory is `work`."""
    if not scalars.source.startswith(RUN_DIR):
        return sorted(source_files_under(work, scalars=scalars))
    pattern = scalars.source.replace("[", "[[]").replace(RUN_DIR, glob.escape(str(work)))
    paths = [Path(path) for path in glob.glob(os.path.normpath(pattern), recursive=True)]
    own = work.parent.resolve()
    return sorted(path for path in paths if path.is_file() and path.resolve().is_relative_to(own))


def remove_old_text_files(work: Path, scalars: Scalars) -> list[Path]:
    """Clear a new copy of the project: nothing would tell old rows from those that the run adds. Gives what went."""
    removed = own_source_files(work, scalars) if scalars.is_text else []
    for path in removed:
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
    return removed


def _is_wandb_file(name: str) -> bool:
    return name.startswith("run-") and name.endswith(".wandb")


@cache
def _path_end(pattern: str) -> re.Pattern[str]:
    inner = pattern.removeprefix(f"{RUN_DIR}/").removeprefix("../")
    parts = re.split(r"(\*\*/|\*|\?)", inner)
    return re.compile("(?:^|/)" + "".join(_WILDCARDS.get(part, re.escape(part)) for part in parts) + "$")
