"""A run's view of the project: its working directory, in which it finds all that it would find by hand.

Every folder is the run's own, so new files stay with it. A file is a copy if a trainer might overwrite it, and
otherwise a link. When the run ends, all that it left unchanged is removed.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from isaac_tune.inputs.paths import is_inner_path
from isaac_tune.project.arguments import flags_and_values, named_outputs
from isaac_tune.project.copies import choose_copies
from isaac_tune.project.file_kinds import DATED, OUTPUT_FOLDERS, is_in_output_folder
from isaac_tune.project.git_view import show_repositories
from isaac_tune.project.signatures import signature_of
from isaac_tune.project.survey import Folder, Survey
from isaac_tune.project.write_watch import WriteWatch
from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.paths import RunFolder
from isaac_tune.trainers.command import names_checkpoint

_FEWEST_FILES_FOR_A_SHORTCUT = 8


@dataclass(frozen=True)
class ViewRules:
    """Paths are relative to the project, or absolute."""

    hidden: Sequence[Path] = ()
    """The sweep's own folder."""
    private: Sequence[str] = ()
    """Folders that start empty, but for copies of what an argument names."""
    shared: Sequence[str] = ()
    """Folders and files that are the project's own, so that writes reach it."""
    always_copied: Sequence[str] = ()
    """Files that an earlier run was seen to write to, or that are written for this one."""


class ProjectView:
    """Builds the view. Raises `OSError`."""

    def __init__(self, project: Path, run: RunFolder, rules: ViewRules, argv: Sequence[str]) -> None:
        self._project = os.path.realpath(project)
        self._run = run
        self._rules = rules
        self._argv = argv
        self._values = {os.path.normpath(value) for _, value in flags_and_values(argv) if value}
        self.watch = WriteWatch(self._project, exempt=[value for value in self._values if os.path.isabs(value)])
        run.work.mkdir(parents=True, exist_ok=True)
        if os.path.isdir(self._project):  # without a shared file system, a node may not have it
            self._build()

    def _build(self) -> None:
        private = [self._relative(path) for path in self._rules.private]
        shared = {self._relative(path) for path in self._rules.shared}
        hidden = {os.path.realpath(path) for path in (*self._rules.hidden, self._run.root)}
        hidden |= {f"{self._project}/{path}" for path in private}
        for path in shared:
            if not os.path.lexists(f"{self._project}/{path}"):
                os.makedirs(f"{self._project}/{path}", exist_ok=True)
        named = [value for value in self._values if is_inner_path(value) and os.path.exists(f"{self._project}/{value}")]
        special = [*named, *shared, *self._rules.always_copied, *map(self._relative, hidden)]
        survey = Survey(self._project, hidden, shared, needed=_folders_above(special))

        files = {folder.path + name for folder in survey.folders for name in folder.files}
        forced = files & (named_outputs(self._argv) | set(self._rules.always_copied))
        copies = choose_copies(self._project, survey.folders, set(named), forced)
        copies.update(file for path in named for file in self._private_files(path, private))
        self._write_manifest(survey, copies, private)

        for number, folder in enumerate(survey.folders):
            self._fill(folder, number, copies)
        for path in private:
            if is_inner_path(path) and os.path.isdir(f"{self._project}/{path}"):
                os.makedirs(self._run.work / path, exist_ok=True)
        for path in copies:
            self._copy(path)
        self._link_folders(survey)
        show_repositories(Path(self._project), self._run, [folder.path for folder in survey.folders if folder.has_git])

    def _relative(self, path: str | os.PathLike[str]) -> str:
        return os.path.relpath(os.path.join(self._project, path), self._project)

    def _private_files(self, named: str, private: list[str]) -> list[str]:
        """The files of a private folder that this argument names: itself, or those of a folder in it."""
        if not any(named.startswith(f"{path}/") or named == path for path in private):
            return []
        source = Path(self._project, named)
        if source.is_file():
            return [named]
        if named in private or named in named_outputs(self._argv):
            return []
        return [self._relative(path) for path in source.rglob("*") if path.is_file()]

    def _write_manifest(self, survey: Survey, copies: set[str], private: list[str]) -> None:
        """Before anything is made, so that whoever finds the view after a kill can remove it."""
        folders = {folder.path for folder in survey.folders} | _folders_above([*copies, *(f"{p}/_" for p in private)])
        manifest = {
            "folders": sorted(folders, reverse=True),
            "copies": {path: signature_of(f"{self._project}/{path}") for path in copies},
            "inner_links": survey.inner_links,
        }
        self._run.view.mkdir(exist_ok=True)
        write_json(self._run.view / "manifest.json", manifest)

    def _fill(self, folder: Folder, number: int, copies: set[str]) -> None:
        place = f"{self._run.work}/{folder.path}"
        os.makedirs(place, exist_ok=True)
        self.watch.add_folder(folder)
        names = [name for name in folder.files if folder.path + name not in copies]
        if folder.is_output and not self._is_only_read(folder.path):
            names = [name for name in names if folder.path + name in self._values]
        source = f"{self._project}/{folder.path}"
        if len(names) >= _FEWEST_FILES_FOR_A_SHORTCUT:
            # A link whose target has under 60 bytes needs no block on disk, and is several times quicker to remove.
            os.symlink(source, self._run.view / str(number))
            source = f"{'../' * (folder.path.count('/') + 1)}{self._run.view.name}/{number}/"
        with _opened(place) as descriptor:
            for name in names:
                os.symlink(source + name, name, dir_fd=descriptor)
                self.watch.add_file(folder.path + name, is_linked=True)

    def _is_only_read(self, path: str) -> bool:
        """In an output folder, a link is safe where no run writes again, and needed where an argument asks for it."""
        if DATED.search(path) or names_checkpoint(self._argv):
            return True
        inputs = self._values - named_outputs(self._argv) - set(OUTPUT_FOLDERS)
        return any(path.startswith(f"{value}/") or f"/{value}/" in path for value in inputs)

    def _copy(self, path: str) -> None:
        target = f"{self._run.work}/{path}"
        if not os.path.isdir(folder := os.path.dirname(target)):
            os.makedirs(folder)
        with contextlib.suppress(FileNotFoundError):  # the user has just deleted it
            shutil.copy2(f"{self._project}/{path}", target)
        self.watch.add_file(path, is_linked=False)

    def _link_folders(self, survey: Survey) -> None:
        for path, target in survey.inner_links.items():
            os.symlink(target, self._run.work / path)
        for path in survey.linked_on_purpose:
            os.symlink(f"{self._project}/{path}", self._run.work / path)
        for path in survey.linked_for_size:
            is_output = is_in_output_folder(path)
            if not is_output or DATED.search(path):
                os.symlink(f"{self._project}/{path}", self._run.work / path)
            if not is_output:
                self.watch.add_linked_folder(path)


def remove_view(run: RunFolder) -> None:
    """Remove the links, and never anything behind them; the unchanged copies; and the folders that leaves empty."""
    manifest = read_json(run.view / "manifest.json") or {}
    work = str(run.work)

    @cache
    def is_own_folder(path: str) -> bool:
        """A trainer may have replaced a folder of the view with a link to one of the user's."""
        return not path or (is_own_folder(os.path.dirname(path)) and not os.path.islink(f"{work}/{path}"))

    for path, signature in manifest.get("copies", {}).items():
        with contextlib.suppress(OSError):
            if is_own_folder(os.path.dirname(path)) and signature_of(f"{work}/{path}") == signature:
                os.unlink(f"{work}/{path}")
    ours = re.compile(rf"/|(\.\./)+{re.escape(run.view.name)}/")
    for path in manifest.get("folders", [""]):
        if is_own_folder(os.path.dirname(path)):
            _empty_folder(f"{work}/{path}", path, ours, manifest.get("inner_links", {}))
    shutil.rmtree(run.view, ignore_errors=True)


def _empty_folder(place: str, path: str, ours: re.Pattern[str], inner_links: dict[str, str]) -> None:
    with contextlib.suppress(OSError):
        with _opened(place) as descriptor:
            for entry in list(os.scandir(descriptor)):
                if entry.is_symlink():
                    target = os.readlink(entry.name, dir_fd=descriptor)
                    is_ours = ours.match(target) and target.endswith(f"/{entry.name}")
                    if is_ours or inner_links.get(path + entry.name) == target:
                        os.unlink(entry.name, dir_fd=descriptor)
                elif entry.name == "__pycache__":
                    shutil.rmtree(place + entry.name, ignore_errors=True)
        if path:
            os.rmdir(place)  # only if it is empty


@contextlib.contextmanager
def _opened(folder: str) -> Iterator[int]:
    """With a descriptor, the kernel does not walk the whole path again for each of thousands of files."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _folders_above(paths: Sequence[str]) -> set[str]:
    return {f"{parent}/" for path in paths if is_inner_path(path) for parent in Path(path).parents[:-1]}
