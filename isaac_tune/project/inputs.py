"""What a run starts from, of the folders that the snapshot leaves out: an old checkpoint, or a whole old run.

Each is copied into the snapshot's folder when it is first named, so that all runs of the sweep get the same.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from isaac_tune.errors import ConfigError
from isaac_tune.project.arguments import argument_values
from isaac_tune.project.copying import make_layer
from isaac_tune.project.import_hook import is_within
from isaac_tune.project.snapshot import Snapshot, is_same_file
from isaac_tune.project.survey import ProjectRules
from isaac_tune.sources.files import is_source_file
from isaac_tune.text import size_text
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.checkpoints import companions_of, pattern_rank
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.trainer_config import TrainerConfig

_LARGEST_WHOLE_RUN = 2**30
"""Of a larger run, only the checkpoints that a trainer is likely to pick are copied."""
_DEEPEST_RUN = 4
_LONGEST_PATH = 4096
_NUMBER = re.compile(r"[-+\d.e]+")


@dataclass(frozen=True)
class _Selection:
    """Paths are relative to the project."""

    files: Sequence[str] = ()
    folders: Sequence[str] = ()
    """The folders that must exist even if they stay empty."""


class Inputs:
    """Finds and copies the inputs of runs. Its methods raise `OSError`."""

    def __init__(
        self, snapshot: Snapshot, project: Path, rules: ProjectRules, profiles: Sequence[Profile], listed: Sequence[str]
    ) -> None:
        self._snapshot, self._project, self._rules = snapshot, project, rules
        self._profiles, self._listed = profiles, listed
        self._private = [os.path.relpath(project / path, project) for path in rules.private_dirs]
        self._left_out = {os.path.realpath(project / path): path for path in [*self._private, *snapshot.left_out]}

    def layers(self, arguments: Arguments, texts: Iterable[str] = ()) -> list[Path]:
        """The folders to copy on top of the snapshot, for a run with these arguments and other texts."""
        values = [
            value for value in dict.fromkeys(argument_values([*arguments.words, *texts])) if _may_be_a_path(value)
        ]
        layers = [self._kept(f"listed {path}", partial(self._listed_files, path)) for path in self._listed]
        layers += [self._kept(f"named {value}", partial(self._named_by, value, values)) for value in values]
        if (pattern := self._run_to_load(arguments)) is not None:
            layers.append(self._kept(f"loaded {pattern}", partial(self._last_runs, pattern, values)))
        return [layer for layer in layers if layer]

    def differences(self) -> list[str]:
        """The files that have changed in the project since they were copied."""
        differing = set()
        for work in self._snapshot.folder.glob(".inputs/*/work"):
            for copy in _files_under(work):
                path = os.path.relpath(copy, work)
                if not is_same_file(f"{self._project}/{path}", copy):
                    differing.add(path)
        return sorted(differing)

    def _kept(self, key: str, select: Callable[[], _Selection]) -> Path | None:
        layer = self._snapshot.folder / ".inputs" / hashlib.sha256(os.fsencode(key)).hexdigest()[:16]
        if layer.is_dir():
            return layer
        selection = select()
        if not selection.files and not selection.folders:
            return None
        make_layer(self._project, layer, selection.files, selection.folders)
        return layer

    def _listed_files(self, listed: str) -> _Selection:
        """Raises `ConfigError`."""
        if not os.path.exists(self._project / listed):
            raise ConfigError(f"input_paths: {self._project / listed} does not exist. Correct the path, or remove it.")
        path = self._place_left_out(listed)
        if path is None:
            return _Selection()
        files = self._files_of(path)
        if self._size(files) > self._rules.max_bytes:
            raise ConfigError(
                f"input_paths: {listed} holds {size_text(self._size(files))}, and each run would get a copy. "
                "List less of it, list it in shared_dirs instead, or raise max_project_size."
            )
        return _Selection(files)

    def _named_by(self, value: str, values: Sequence[str]) -> _Selection:
        path = self._place_left_out(value)
        if path is None:
            runs = [run for run in self._old_runs if os.path.basename(run) == value]
            return self._files_of_runs(runs, values)
        source = self._project / path
        if source.is_file():
            return _Selection([path, *self._companions(path)])
        if source.is_dir() and path not in self._left_out.values():
            return _Selection(self._files_of_runs([path], values).files, [path])
        # The run is to write there. It finds the folders that it would find by hand.
        folders = [str(folder) for folder in Path(path).parents if os.path.isdir(self._project / folder)]
        return _Selection(folders=folders[:1])

    def _place_left_out(self, value: str) -> str | None:
        """The path from the project, if it lies in a folder that is left out."""
        if os.path.isabs(value):
            return None  # the trainer reads it in place
        real = os.path.realpath(self._project / value)
        is_shared = any(is_within(real, os.path.realpath(self._project / path)) for path in self._rules.shared_dirs)
        for real_folder, folder in self._left_out.items():
            if is_within(real, real_folder) and folder != "." and not is_shared:
                return os.path.normpath(os.path.join(folder, os.path.relpath(real, real_folder)))
        return None

    def _companions(self, path: str) -> list[str]:
        """What a trainer may load with a checkpoint: its run's settings, beside it or one folder up."""
        if any(is_within(path, folder) for folder in self._private):
            return []
        checkpoint = self._project / path
        files: list[Path] = []
        for folder in Path(path).parents[:2]:
            if str(folder) in self._left_out.values():
                break
            files += companions_of(checkpoint, self._project / folder, self._checkpoint_patterns)
            for pattern in {pattern for profile in self._profiles for pattern in profile.config_dump.values()}:
                files += (self._project / folder).glob(pattern)
        return [os.path.relpath(file, self._project) for file in dict.fromkeys(files) if file.is_file()]

    def _run_to_load(self, arguments: Arguments) -> str | None:
        """The pattern for the name of the old run that the trainer will look for, if the profile says that it will."""
        for convention in filter(None, (profile.loads_old_run for profile in self._profiles)):
            if re.search(convention.when, " ".join(arguments.words)):
                names = map(TrainerConfig(arguments).look_up, convention.name_args)
                return next((str(name).strip("'\"") for name in names if name is not None), "")
        return None

    def _last_runs(self, pattern: str, values: Sequence[str]) -> _Selection:
        """The experiment is named in the trainer's code, so this takes the last matching run of each."""
        last_runs = {}
        with contextlib.suppress(re.error):
            for run in self._old_runs:
                if re.match(pattern, os.path.basename(run)) and any(map(self._is_checkpoint, self._files_of(run))):
                    last_runs[os.path.dirname(run)] = run
        return self._files_of_runs(list(last_runs.values()), values)

    def _files_of_runs(self, runs: Sequence[str], values: Sequence[str]) -> _Selection:
        private = [folder for folder in self._private if not _holds_any(folder, runs)]
        by_run = []
        for run in runs:
            by_run.append([path for path in self._files_of(run) if not _is_in(path, private)])
        files = [path for paths in by_run for path in paths]
        if self._size(files) > _LARGEST_WHOLE_RUN:
            files = [path for paths in by_run for path in self._without_spare_checkpoints(paths, values)]
        return _Selection(files if self._size(files) <= self._rules.max_bytes else [])

    def _without_spare_checkpoints(self, paths: Sequence[str], values: Sequence[str]) -> list[str]:
        """Of checkpoints whose names differ only in numbers, keep the highest, and any that an argument names."""
        highest: dict[str, str] = {}
        checkpoints = sorted(filter(self._is_checkpoint, paths), key=_numbers_in)
        for path in checkpoints:
            highest[re.sub(r"[-\d.]+", "#", path)] = path
        named = {path for path in checkpoints if os.path.basename(path) in values}
        spare = set(checkpoints) - set(highest.values()) - named
        return [path for path in paths if path not in spare]

    @cached_property
    def _old_runs(self) -> list[str]:
        """The folders in the output folders that hold files, and lie in no other such folder. They are sorted."""
        runs = []
        for output in self._rules.output_dirs:
            for place, folders, files in os.walk(self._project / output):
                path = os.path.relpath(place, self._project)
                if _is_in(path, [*self._private, *self._rules.shared_dirs]) or self._place_left_out(path) is None:
                    folders.clear()
                    continue
                depth = len(Path(place).relative_to(self._project / output).parts)
                if depth == 0:
                    continue  # the output folder itself is no run
                if files:
                    runs.append(path)
                if depth == _DEEPEST_RUN or any(map(is_source_file, files)):
                    folders.clear()
        return sorted(runs)

    @cached_property
    def _checkpoint_patterns(self) -> list[str]:
        return [pattern for profile in self._profiles for pattern in profile.checkpoints]

    def _is_checkpoint(self, path: str) -> bool:
        return pattern_rank(path, self._checkpoint_patterns) is not None

    def _files_of(self, path: str) -> list[str]:
        if os.path.isfile(self._project / path):
            return [path]
        return [os.path.relpath(file, self._project) for file in _files_under(self._project / path)]

    def _size(self, paths: Iterable[str]) -> int:
        return sum(os.path.getsize(self._project / path) for path in paths)


def _may_be_a_path(value: str) -> bool:
    return 0 < len(value) < _LONGEST_PATH and "\0" not in value and not _NUMBER.fullmatch(value)


def _is_in(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, os.path.normpath(folder)) for folder in folders)


def _holds_any(folder: str, paths: Iterable[str]) -> bool:
    return any(is_within(path, folder) for path in paths)


def _numbers_in(path: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path)]


def _files_under(folder: Path) -> Iterator[str]:
    """Event files are left out, since they would be taken for the run's own."""
    for place, _, names in os.walk(folder):
        for name in names:
            if not is_source_file(name) and os.path.isfile(f"{place}/{name}"):
                yield f"{place}/{name}"
