"""A walk over the project that decides what its snapshot holds.

Whatever a run can reach in its working directory is a copy, but for environments and `shared_dirs`. So a wrong
decision here can leave a file out, and can never let a run write to one.
"""

from __future__ import annotations

import os
import stat
from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.model import DEFAULT_PROJECT_BYTES
from isaac_tune.project.copying import is_for_all
from isaac_tune.project.git import tracked_files
from isaac_tune.project.import_hook import is_within
from isaac_tune.sources.files import is_source_file
from isaac_tune.text import size_text

_CACHES = ("__pycache__", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".hypothesis")
_BLOCK_BYTES = 4096
"""What the smallest file takes on disk."""
_MOST_PATHS_IN_ADVICE = 5


@dataclass(frozen=True)
class ProjectRules:
    """Paths are relative to the project, or absolute."""

    own: Sequence[str] = ()
    """What the sweep itself writes: its folder, and the files that its console goes to."""
    output_dirs: Sequence[str] = ()
    private_dirs: Sequence[str] = ()
    shared_dirs: Sequence[str] = ()
    max_bytes: int = DEFAULT_PROJECT_BYTES


class Survey:
    """All paths are relative to the project. A link that leads out of it is followed, and its target is copied."""

    def __init__(self, project: Path, rules: ProjectRules) -> None:
        self.project = os.path.realpath(project)
        self.folders: list[str] = []
        """Each folder comes after its parent."""
        self.files: dict[str, int] = {}
        """The size of each file."""
        self.links: dict[str, str] = {}
        """The target of each link, as the copy has it."""
        self.environments: list[str] = []
        """Python environments and Isaac Sim, which are used in place."""
        self.left_out: list[str] = []
        """Output folders, private folders and other sweeps. Runs get only what their arguments name in them."""
        self.repositories: list[str] = []
        self.followed: set[str] = set()
        """The links that became files or folders."""
        self.shared = set(map(os.path.normpath, rules.shared_dirs))
        self.not_for_all: list[str] = []
        """The files and folders that some user may not read."""
        self.origins: dict[str, str] = {self.project: "."}
        """The real path of the project, and of each folder that it links to."""
        self._rules = rules
        self._own = self._real_paths(rules.own)
        self._private = self._real_paths(rules.private_dirs)
        self._outputs = self._real_paths(rules.output_dirs) - {self.project}
        self._real_left_out: dict[str, str] = {}
        self._waiting_links: deque[tuple[str, str]] = deque()

        self._walk(".", self.project)
        while self._waiting_links:  # last, when it is known which of their targets are left out
            self._place_link(*self._waiting_links.popleft())
        self._add_tracked_outputs()

    @cached_property
    def size(self) -> int:
        return sum(max(size, _BLOCK_BYTES) for size in self.files.values())

    def require_within_limit(self) -> None:
        """Raises `ConfigError` with the line to add."""
        limit = self._rules.max_bytes
        if self.size <= limit:
            return
        problem = (
            f"the project {self.project} holds {size_text(self.size)}, and each run would get a copy. "
            f"The limit is {size_text(limit)}."
        )
        higher_limit = f"max_project_size: {self.size // 2**30 + 1}GiB"
        paths = self._largest_data(self.size - limit)
        if not paths:
            raise ConfigError(f"{problem} Start in the project's own folder, or add to the sweep:\n  {higher_limit}")
        if all(_holds_event_files(f"{self.project}/{path}") for path in paths):
            advice = "Most of it is old runs. To leave them out, add this to the sweep:"
            line = f"private_dirs: {yaml_line([*self._rules.private_dirs, *paths])}"
        else:
            advice = "If runs only read this data, add this to the sweep, and they will use it in place:"
            line = f"shared_dirs: {yaml_line([*self._rules.shared_dirs, *paths])}"
        raise ConfigError(f"{problem} {advice}\n  {line}\nTo copy it all instead, set `{higher_limit}`.")

    def _real_paths(self, paths: Iterable[str]) -> set[str]:
        return {os.path.realpath(os.path.join(self.project, path)) for path in paths}

    def _walk(self, path: str, real: str) -> None:
        waiting = [(path, real)]
        while waiting:
            waiting += self._enter(*waiting.pop())

    def _enter(self, path: str, real: str) -> list[tuple[str, str]]:
        """Gives the folders that are to be entered next."""
        try:
            entries = {entry.name: entry for entry in os.scandir(real)}
            mode = os.stat(real).st_mode
        except OSError:
            return []  # nor could the trainer read it
        is_top = path == "."
        is_output = real in self._outputs and "__init__.py" not in entries
        if not is_top and _is_environment(entries):
            self.environments.append(path)
            return []
        self.folders.append(path)
        if not is_for_all(mode):
            self.not_for_all.append(path)
        is_other_sweep = not is_top and _is_sweep_folder(entries)
        if is_output or is_other_sweep or real in self._private:
            self.left_out.append(path)
            self._real_left_out[real] = path
            return []

        subfolders = []
        prefix = "" if is_top else f"{path}/"
        for name, entry in entries.items():
            if name == ".git":
                self.repositories.append(path)
            elif name in _CACHES or entry.path in self._own or prefix + name in self.shared:
                continue
            elif entry.is_symlink():
                self._waiting_links.append((prefix + name, entry.path))
            elif entry.is_dir():
                subfolders.append((prefix + name, entry.path))
            else:
                self._add_file(prefix + name, entry.path)
        return subfolders

    def _add_file(self, path: str, real: str) -> None:
        if is_source_file(path.rpartition("/")[2]):
            return  # it would be taken for the run's own
        if real in self._private:
            self.left_out.append(path)
            return
        try:
            status = os.stat(real)
        except OSError:
            return
        is_open = is_for_all(status.st_mode)
        if stat.S_ISREG(status.st_mode) and (is_open or os.access(real, os.R_OK)):
            self.files[path] = status.st_size
            if not is_open:
                self.not_for_all.append(path)

    def _place_link(self, path: str, link: str) -> None:
        target = os.path.realpath(link)
        if target in self._own or (target != self.project and is_within(self.project, target)):
            return  # it would lead back into the project
        if inner := self._place_in_copy(target):
            self.links[path] = os.path.relpath(f"/{inner}", f"/{os.path.dirname(path)}")
        elif os.path.isdir(target):
            self.followed.add(path)
            self.origins[target] = path
            self._walk(path, target)
        elif os.path.isfile(target):
            self.followed.add(path)
            self._add_file(path, target)
        elif not any(is_within(target, origin) for origin in self.origins):
            self.links[path] = target  # a device, or a place that only the nodes have

    def _place_in_copy(self, real: str) -> str | None:
        if real in self._real_left_out:
            return self._real_left_out[real]
        for place in (real, *map(str, Path(real).parents)):
            if place in self.origins:
                return os.path.normpath(os.path.join(self.origins[place], os.path.relpath(real, place)))
            if place in self._real_left_out or place in self._own:
                break
        return None

    def _add_tracked_outputs(self) -> None:
        """What git tracks is part of the code, wherever it lies."""
        outputs = [path for real, path in self._real_left_out.items() if real in self._outputs]
        skipped = {*self._private, *self._own, *self._real_paths(self.shared)}
        known = set(self.folders)
        for path in tracked_files(Path(self.project), outputs) if outputs else ():
            real = os.path.realpath(f"{self.project}/{path}")
            if any(is_within(real, place) for place in skipped):
                continue
            self._add_file(path, real)
            for folder in map(str, reversed(Path(path).parents)):
                if folder not in known:
                    known.add(folder)
                    self.folders.append(folder)

    def _largest_data(self, excess: int) -> list[str]:
        """The few files and folders without Python code that hold this much. Empty if there are none."""
        code_folders = _folders_above(path for path in self.files if path.endswith(".py"))
        sizes: Counter[str] = Counter()
        for path, size in self.files.items():
            place = path
            while (parent := os.path.dirname(place)) and parent not in code_folders:
                place = parent
            sizes[place] += max(size, _BLOCK_BYTES)
        paths = []
        for path, size in sizes.most_common(_MOST_PATHS_IN_ADVICE):
            paths.append(path)
            excess -= size
            if excess <= 0:
                return paths
        return []


def _is_environment(names: Collection[str]) -> bool:
    """Whether a folder with these entries is a virtual environment, a conda or pixi environment, or Isaac Sim."""
    is_isaac_sim = "kit" in names and "python.sh" in names
    return is_isaac_sim or "pyvenv.cfg" in names or "conda-meta" in names


def _is_sweep_folder(names: Collection[str]) -> bool:
    return "journal.jsonl" in names and ("runs" in names or "driver.lock" in names)


def _holds_event_files(folder: str) -> bool:
    return any(is_source_file(name) for _, _, names in os.walk(folder) for name in names)


def _folders_above(paths: Iterable[str]) -> set[str]:
    folders = set()
    for path in paths:
        while (path := os.path.dirname(path)) and path not in folders:
            folders.add(path)
    return folders
