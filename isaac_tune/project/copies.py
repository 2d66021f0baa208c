"""Which of the project's files a run gets a copy of. A write to any other would go through a link."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence

from isaac_tune.project.file_kinds import DATED, MODEL_SUFFIXES, SOURCE_SUFFIXES
from isaac_tune.project.survey import Folder

MOST_FILES = 1000
MOST_BYTES_OF_OTHERS = 64 * 2**20
LARGEST_OTHER_FILE = 16 * 2**20
MOST_BYTES_OF_MODELS = 512 * 2**20

_DATA_FOLDER = re.compile(r"(^|/)(data|datasets?|assets|demos|motions)/")
_FINDS_ITS_OWN_FOLDER = re.compile(r"__file__|BASH_SOURCE|\$0|\$\{0")
_ONE_FOLDER_UP = re.compile(r"\.parent\b|dirname|(?<![\w.])\.\.(?![\w.])|pardir")


def choose_copies(project: str, folders: Sequence[Folder], named: Collection[str], forced: Collection[str]) -> set[str]:
    """`forced` files are copied whatever their size. The rest are taken in the order of their risk, within limits."""
    chosen = set(forced)
    bytes_left = {True: MOST_BYTES_OF_MODELS, False: MOST_BYTES_OF_OTHERS}
    for path in _by_risk(folders, named):
        if len(chosen) >= MOST_FILES:
            break
        source = f"{project}/{path}"
        if not os.path.isfile(source) or not os.access(source, os.R_OK):
            continue
        size = os.path.getsize(source)
        is_model = path.endswith(MODEL_SUFFIXES) and not _DATA_FOLDER.search(path)
        if size > bytes_left[is_model] or (size > LARGEST_OTHER_FILE and not is_model):
            continue
        if path.endswith((".py", ".sh")) and _looks_above_project(source, depth=path.count("/")):
            continue
        bytes_left[is_model] -= size
        chosen.add(path)
    return chosen


def _by_risk(folders: Sequence[Folder], named: Collection[str]) -> Iterator[str]:
    """Those that an argument names, then models, then the rest; among those, the files of small folders first."""
    # A trainer that goes on from an earlier run's folder may save there again.
    named_folders = {f"{folder}/" for path in named for folder in (path, os.path.dirname(path))}
    writable = [folder for folder in folders if folder.path in named_folders or not DATED.search(folder.path)]
    writable.sort(key=lambda each: len(each.files))
    kinds: tuple[list[str], ...] = ([], [], [], [])
    for folder in writable:
        is_data = bool(_DATA_FOLDER.search(folder.path))
        for name in folder.files:
            path = folder.path + name
            if path in named:
                kinds[0].append(path)
            elif name.endswith(MODEL_SUFFIXES) and not is_data:
                kinds[1].append(path)
            elif len(folder.files) < 20 or not name.endswith(SOURCE_SUFFIXES):
                kinds[2].append(path)
            else:
                kinds[3].append(path)
    return (path for paths in kinds for path in paths if "tfevents" not in path)


def _looks_above_project(source: str, depth: int) -> bool:
    """Such a script stays a link, so that its real path leads to the project's neighbours."""
    with open(source, errors="replace") as file:
        text = file.read()
    if not _FINDS_ITS_OWN_FOLDER.search(text):
        return False
    for line in text.splitlines():
        steps_up = len(_ONE_FOLDER_UP.findall(line)) + sum(int(n) + 1 for n in re.findall(r"parents\[(\d+)\]", line))
        if _FINDS_ITS_OWN_FOLDER.search(line) and steps_up > depth + 1:
            return True
        if "sys.path" in line and not _FINDS_ITS_OWN_FOLDER.search(line) and steps_up > depth:
            return True
    return False
