"""A walk over the project that lists what a run's view of it will hold."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from isaac_tune.project.file_kinds import (
    CACHE_FOLDERS,
    INSTALLATION_FOLDERS,
    is_in_output_folder,
    is_installation,
    is_sweep_folder,
)

MOST_ENTRIES = 25_000


@dataclass
class Folder:
    path: str
    """Relative to the project, with a final slash; empty for the project itself."""
    files: list[str] = field(default_factory=list)
    has_git: bool = False

    @property
    def is_output(self) -> bool:
        return is_in_output_folder(self.path)


class Survey:
    """Shallow folders come first, and output folders last. What lies past `MOST_ENTRIES` is linked as a whole.

    `hidden` are absolute paths. `shared` and `needed` are relative, and `needed` are folders that are always entered.
    """

    def __init__(self, project: str, hidden: Collection[str], shared: Collection[str], needed: Collection[str]) -> None:
        self.folders: list[Folder] = []
        self.linked_on_purpose: list[str] = []
        self.linked_for_size: list[str] = []
        self.inner_links: dict[str, str] = {}
        """The project's own links to places inside it, each with its target from the link's folder."""
        self._project = project
        self._hidden = hidden
        self._shared = shared
        self._needed = needed
        self._entries = 0
        self._link_targets: set[str] = set()
        self._waiting = deque([""])
        self._waiting_outputs: deque[str] = deque()
        while self._waiting or self._waiting_outputs:
            self._enter((self._waiting or self._waiting_outputs).popleft())

    def _enter(self, path: str) -> None:
        is_needed = not path or path in self._needed
        if self._entries >= MOST_ENTRIES and not is_needed:
            self.linked_for_size.append(path[:-1])
            return
        try:
            entries = {entry.name: entry for entry in os.scandir(f"{self._project}/{path}")}
        except OSError:
            self.linked_on_purpose.append(path[:-1])  # the trainer meets the same error
            return
        if not is_needed and (is_installation(entries) or is_sweep_folder(entries)):
            self.linked_on_purpose.append(path[:-1])
        elif not is_needed and self._entries + len(entries) > MOST_ENTRIES:
            self.linked_for_size.append(path[:-1])
        else:
            folder = Folder(path, has_git=".git" in entries)
            self.folders.append(folder)
            self._entries += len(entries)
            for entry in entries.values():
                self._place(folder, entry)

    def _place(self, folder: Folder, entry: os.DirEntry[str]) -> None:
        path = folder.path + entry.name
        if entry.name in CACHE_FOLDERS or entry.path in self._hidden:
            return
        if path in self._shared or entry.name in INSTALLATION_FOLDERS:
            self.linked_on_purpose.append(path)
        elif entry.is_symlink():
            self._place_link(folder, entry, path)
        elif entry.is_dir():
            self._queue(path)
        else:
            folder.files.append(entry.name)

    def _place_link(self, folder: Folder, entry: os.DirEntry[str], path: str) -> None:
        target = os.path.realpath(entry.path)
        if target.startswith(f"{self._project}/") or target == self._project:
            self.inner_links[path] = os.path.relpath(target, f"{self._project}/{folder.path}")
        elif not os.path.isdir(target):
            folder.files.append(entry.name)
        elif target in self._link_targets or self._project.startswith(f"{target.rstrip('/')}/"):  # a circle
            self.linked_for_size.append(path)
        else:
            self._link_targets.add(target)
            self._queue(path)

    def _queue(self, path: str) -> None:
        queue = self._waiting_outputs if is_in_output_folder(path) else self._waiting
        queue.append(f"{path}/")
