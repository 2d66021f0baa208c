"""Finding the files to which one run logs, and never another's."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import psutil

from isaac_tune.clock import Throttle
from isaac_tune.process.tree import files_open_for_writing
from isaac_tune.sources.files import is_source_file, open_source, own_source_files, source_files_under
from isaac_tune.sources.setting import Scalars

_OTHER_PROCESS_IDS = {"apptainer", "docker", "enroot", "podman", "singularity", "srun"}
_MOST_SHARED_FOLDERS = 2000
_CLOCK_SLACK = 2.0
_PATIENCE_SECONDS = 3.0


class LogFinder:
    """Whatever lies in the run's own working directory is the run's. A file elsewhere needs evidence.

    That is the writer's process id in its name, as torch puts it, or the run holding it open, as tensorboardX does.
    Failing both, the one new file in the folder that the banners name is taken, if no other process shows such a claim.
    A text file elsewhere never counts: other runs may write to the very same one.
    """

    def __init__(
        self, scalars: Scalars, work: Path, argv: Sequence[str], given_paths: Sequence[Path], started: float
    ) -> None:
        self.files: list[Path] = []
        self._scalars = scalars
        self._work = work
        self._started = started
        self._given_folders = given_paths
        self._ids_are_ours = not any(os.path.basename(word) in _OTHER_PROCESS_IDS for word in argv)
        self._pids: set[int] = set()
        self._held_open: set[Path] = set()
        self._foreign: set[Path] = set()
        self._unclaimed_since: dict[Path, float] = {}
        self._wide_search = Throttle(duty_cycle=0.02, first_pause=_PATIENCE_SECONDS)

    def note_process(self, pid: int) -> None:
        self._pids.add(pid)

    def observe(self, members: Iterable[psutil.Process]) -> None:
        """Note the run's processes, and the source files that they hold. Either may be gone by the next search."""
        for member in members:
            self.note_process(member.pid)
            self._held_open.update(self._open_source_files(member.pid))

    def search(self, directories: Sequence[str], names: Sequence[str], final: bool) -> list[Path]:
        """The run's files that were not known yet, given what its banners said so far."""
        found = own_source_files(self._work, self._scalars)
        if not self._scalars.is_text:
            announced = self._recent(self._announced_folders(directories, names))
            found += [*self._held_open, *filter(self._bears_our_id, announced)]
            if not found and not self.files:
                found = self._only_unclaimed(announced, final) or self._search_widely(directories, final)
        new = [path for path in dict.fromkeys(found) if path not in self.files]
        self.files += new
        return new

    def _open_source_files(self, pid: int) -> Iterator[Path]:
        return (path for path in files_open_for_writing(pid) if is_source_file(path, self._scalars))

    def _announced_folders(self, directories: Sequence[str], names: Sequence[str]) -> list[Path]:
        roots = [self._work / os.path.expanduser(directory) for directory in directories]
        folders = roots
        if names:
            folders = []
            for root in roots or [self._work]:
                for name in names:
                    folders += _with_any_suffix(root / name)
        real_folders = [Path(os.path.realpath(folder)) for folder in folders]
        return [folder for folder in real_folders if not folder.is_relative_to(self._work)]

    def _recent(self, folders: Iterable[Path]) -> list[Path]:
        recent = []
        for folder in dict.fromkeys(folders):
            for path in source_files_under(folder, _MOST_SHARED_FOLDERS, self._scalars):
                with contextlib.suppress(OSError):
                    if path.stat().st_mtime >= self._started - _CLOCK_SLACK:
                        recent.append(path)
        return list(dict.fromkeys(recent))

    def _bears_our_id(self, path: Path) -> bool:
        writer = open_source(path).writer
        if not writer or not self._ids_are_ours:
            return False
        return writer.pid in self._pids and not _is_another_host(writer.host)

    def _only_unclaimed(self, paths: Sequence[Path], final: bool) -> list[Path]:
        for path in paths:
            if path not in self._foreign and self._is_claimed_by_another(path):
                self._foreign.add(path)
        unclaimed = [path for path in paths if path not in self._foreign]
        if len(unclaimed) != 1:
            return []
        waited = time.monotonic() - self._unclaimed_since.setdefault(unclaimed[0], time.monotonic())
        if final or waited >= _PATIENCE_SECONDS:
            return unclaimed
        return []

    def _is_claimed_by_another(self, path: Path) -> bool:
        with contextlib.suppress(OSError):
            if path not in self._unclaimed_since and path.stat().st_mtime < self._started - 0.02:
                return True  # last written before this run began
        if not self._ids_are_ours:
            return False
        if open_source(path).writer:
            return not self._bears_our_id(path)
        others = set(psutil.pids()) - self._pids - {os.getpid()}
        return any(path in self._open_source_files(pid) for pid in others)

    def _search_widely(self, directories: Sequence[str], final: bool) -> list[Path]:
        """For a trainer that names no folder, or the wrong one, and logs through a link or to a path it was given."""
        if not (final or self._wide_search.is_due):
            return []
        with self._wide_search.turn(_PATIENCE_SECONDS):
            linked = []
            with contextlib.suppress(OSError):
                linked = [Path(os.path.realpath(entry)) for entry in self._work.iterdir() if entry.is_symlink()]
            folders = [*self._announced_folders(directories, ()), *self._given_folders, *linked]
            return list(filter(self._bears_our_id, self._recent(folders)))


def _with_any_suffix(folder: Path) -> list[Path]:
    """Trainers print a name, then append the run's name or the algorithm to it."""
    try:
        return [folder.parent / name for name in os.listdir(folder.parent) if name.startswith(folder.name)]
    except (OSError, ValueError):
        return []


def _is_another_host(name: str) -> bool:
    return name.partition(".")[0] not in (socket.gethostname().partition(".")[0], "localhost")
