"""Finding the runs in a folder, at any depth, and telling which trainer wrote each."""

from __future__ import annotations

import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from isaac_tune.by_hand.hand_run import HandRun, Logs
from isaac_tune.errors import ConfigError
from isaac_tune.run.setup import find_dump, read_dump_in
from isaac_tune.sources.files import is_source_file, open_source
from isaac_tune.sources.run_scalars import is_evaluation
from isaac_tune.sources.source import Source
from isaac_tune.sources.whole_file import Condenser, condense
from isaac_tune.store.paths import SweepFolder
from isaac_tune.text import listing
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.resolution import TrainerProfiles, built_in, built_in_names

_SECONDS_FROM_DUMP_TO_LOGS = 30.0

ProgressBar = Callable[[Sequence[list[Path]]], Iterable[list[Path]]]
"""Goes through the files of each folder, and may show how far it is."""


def holds_sweep(folder: Path) -> bool:
    return os.path.isfile(SweepFolder(folder).journal)


class RunFinder:
    """`trainer` is the one that the user named. Without it, each run's logs show which built-in profile it has."""

    def __init__(self, trainer: TrainerProfiles | None = None, progress_bar: ProgressBar = iter) -> None:
        self._default = trainer.profile if trainer else built_in("generic")
        libraries = [profile for profile in map(built_in, built_in_names()) if profile.is_library]
        self._libraries = trainer.fallbacks if trainer else libraries
        self._scalars = self._default.scalars
        self._progress_bar = progress_bar
        self.unreadable: list[str] = []
        """The files and folders that had to be passed over."""
        self.flaws: list[str] = []
        """A sentence for each kind of row or value that was left out of a file."""

    def runs_in(self, roots: Sequence[Path]) -> list[HandRun]:
        """The oldest first. Sweeps inside the folders are passed over. Raises `ConfigError`."""
        files_by_folder: dict[Path, list[Path]] = {}
        for file in dict.fromkeys(file for root in roots for file in self._files_under(root)):
            files_by_folder.setdefault(file.parent, []).append(file)
        lacking = [root for root in roots if not os.path.isdir(root)]
        if lacking or not files_by_folder:
            raise self._no_runs((lacking or roots)[0])
        by_run: dict[Path, list[Logs]] = {}
        for files in self._progress_bar(list(files_by_folder.values())):
            if logs := self._read(files):
                by_run.setdefault(logs.folder, []).append(logs)
        if not by_run and self.flaws:
            raise ConfigError(f"no scalar could be read in {roots[0]}. {self.flaws[0]}")
        if not by_run:
            raise ConfigError(f"no run in {roots[0]} has logged a scalar yet. Try again once one has.")
        whole = _with_dumps_from_elsewhere(list(map(_joined, by_run.values())), roots)
        return sorted(map(HandRun, whole), key=lambda run: (run.started, run.folder))

    def _files_under(self, root: Path) -> Iterator[Path]:
        """By their real paths, since W&B links to them."""
        seen = set()
        for directory, folders, names in os.walk(root, onerror=self._note_unreadable, followlinks=True):
            real = Path(os.path.realpath(directory))
            if real in seen or holds_sweep(real):
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for file in [real / name for name in names if is_source_file(real / name, self._scalars)]:
                if os.access(file, os.R_OK) and file.is_file():
                    yield file.resolve()
                else:
                    self.unreadable.append(str(file))

    def _note_unreadable(self, error: OSError) -> None:
        if isinstance(error, PermissionError):
            self.unreadable.append(str(error.filename))

    def _read(self, files: list[Path]) -> Logs | None:
        sources = [open_source(path, self._scalars) for path in files]
        sources.sort(key=lambda source: (source.created or 0.0, source.path))
        tags = condense(sources)
        self._note_flaws(sources)
        if not tags:
            return None
        profile = self._profile_of(sources[0], tags)
        dump = find_dump(profile, sources[0].path, None, 0.0)
        return Logs(dump.log_dir or profile.run_folder_of(sources[0].path), profile, dump.tree, sources, tags)

    def _note_flaws(self, sources: list[Source]) -> None:
        """Not of every tag, since a table may well have a column of text."""
        tags = list(self._default.reward_tags)
        if self._scalars.step:
            tags.append(self._scalars.step)
        for source in sources:
            self.flaws += [f"{source.path.parent}: {flaw}" for flaw in source.flaws_of(tags)]

    def _profile_of(self, source: Source, tags: Mapping[str, Condenser]) -> Profile:
        """Its reward's tag says the most, since logs are moved. The path and the dump tell libraries that share it."""
        by_tag = [each for each in self._libraries if each.reward_tags[0] in tags]
        by_path = [each for each in self._libraries if _logs_at(each, source.path)]
        by_both = [each for each in by_tag if _logs_at(each, source.path)]
        tied = by_both or by_tag or by_path
        if not tied:
            return self._default
        if len(tied) == 1:
            return tied[0]

        def merit(profile: Profile) -> tuple[bool, bool]:
            has_dump = bool(find_dump(profile, source.path, None, 0.0).tree)
            return has_dump, has_dump == bool(profile.log_path)  # Isaac Lab's libraries always dump beside their logs

        return max(tied, key=merit)

    def _no_runs(self, root: Path) -> ConfigError:
        if self.unreadable:
            return ConfigError(f"cannot read {listing(self.unreadable, 3)}. Check the permissions.")
        if not os.path.isdir(root):
            return ConfigError(f"{root} is not a folder. Give a sweep's folder, a run's, or one that holds runs.")
        sweeps = sorted(str(journal.parent) for journal in root.glob(f"*/{SweepFolder(root).journal.name}"))
        if sweeps:
            return ConfigError(f"{root} holds no sweep itself. Did you mean {' or '.join(sweeps[:5])}?")
        return ConfigError(
            f"{root} holds no sweep, and no run's scalars. If your trainer writes no TensorBoard files, say where "
            "it logs in its profile, as in `scalars: progress.csv`, and name that file with --trainer."
        )


def _logs_at(profile: Profile, path: Path) -> bool:
    return bool(profile.log_path and re.search(profile.log_path, str(path)))


def _joined(writers: list[Logs]) -> Logs:
    """Of the folders in which one run logs the same tag, training comes before evaluation."""
    writers = sorted(writers, key=lambda logs: (is_evaluation(logs.sources[0].path.parent), -len(logs.tags)))
    tags: dict[str, Condenser] = {}
    for logs in reversed(writers):
        tags |= logs.tags
    sources = [source for logs in reversed(writers) for source in logs.sources]
    return replace(writers[0], tags=tags, sources=sources)


def _with_dumps_from_elsewhere(runs: list[Logs], roots: Sequence[Path]) -> list[Logs]:
    """Some trainers dump far from their scalars. A dump is a run's if each is the only one of its kind at that time."""
    written_at: dict[str, dict[Path, float]] = {}
    near: dict[Path, list[Path]] = {}
    for logs in runs:
        if logs.dump or logs.profile.log_path or not logs.profile.config_dump:
            continue
        pattern = next(iter(logs.profile.config_dump.values()))
        if pattern not in written_at:
            written_at[pattern] = _times_of(path for root in roots for path in root.rglob(pattern))
        began, times = logs.sources[0].created or 0.0, written_at[pattern]
        near[logs.folder] = [path for path in times if abs(times[path] - began) < _SECONDS_FROM_DUMP_TO_LOGS]
    claims = Counter(path for paths in near.values() for path in paths)
    whole = []
    for logs in runs:
        paths = near.get(logs.folder, [])
        if len(paths) == 1 and claims[paths[0]] == 1:
            names = {key: Path(pattern).name for key, pattern in logs.profile.config_dump.items()}
            logs = replace(logs, dump=read_dump_in(names, paths[0].parent))
        whole.append(logs)
    return whole


def _times_of(paths: Iterable[Path]) -> dict[Path, float]:
    times = {}
    for path in paths:
        with contextlib.suppress(OSError):
            times[path] = path.stat().st_mtime
    return times
