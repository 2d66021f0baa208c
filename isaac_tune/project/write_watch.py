"""Writes that reach the project although a run has its own view: through a link, or by a real path."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from isaac_tune.process.throttle import Throttle
from isaac_tune.project.file_kinds import DATED, DOCUMENT, MODEL_SUFFIXES, SOURCE_SUFFIXES
from isaac_tune.project.signatures import Signature, signature_of
from isaac_tune.project.survey import Folder
from isaac_tune.text import listing

_SECONDS_BETWEEN_LOOKS = 1.0


class WriteWatch:
    """Users edit their project meanwhile. So code, documents and copied files other than models are not watched.

    `exempt` are absolute paths that the user gave the trainer.
    """

    def __init__(self, project: str, exempt: Sequence[str]) -> None:
        self.changed: list[str] = []
        self._project = project
        self._exempt = [path for path in exempt if path.startswith(f"{project}/")]
        self._files: dict[str, Signature] = {}
        self._folders: dict[str, tuple[Signature, set[str]]] = {}
        self._looks = Throttle(duty_cycle=0.01, first_pause=_SECONDS_BETWEEN_LOOKS)

    def add_file(self, path: str, is_linked: bool) -> None:
        if path.endswith(SOURCE_SUFFIXES) or not (is_linked or path.endswith(MODEL_SUFFIXES)):
            return
        if not DATED.search(os.path.dirname(path)) and "tfevents" not in path:
            self._files[path] = self._signature(path)

    def add_folder(self, folder: Folder) -> None:
        """For new models, which a trainer saves there if it knows the project's real path."""
        if not folder.is_output and not DATED.search(folder.path):
            self._folders[folder.path] = (self._signature(folder.path), set(folder.files))

    def add_linked_folder(self, path: str) -> None:
        self._files[path] = self._signature(path)

    def look_now_and_then(self) -> None:
        if self._looks.is_due:
            with self._looks.turn(_SECONDS_BETWEEN_LOOKS):
                self.look()

    def look(self) -> None:
        for path in [path for path, before in self._files.items() if self._signature(path) != before]:
            del self._files[path]
            self._note(path)
        for path, (before, names) in self._folders.items():
            if (now := self._signature(path)) != before:
                self._folders[path] = (now, names)
                self._note_new_models(path, names)

    def warnings(self) -> list[str]:
        if not self.changed:
            return []
        return [
            f"{listing(self.changed)} changed in your project while it ran. If the trainer wrote there, list the "
            "folder in `private_dirs` to keep runs out of it, or in `shared_dirs` if that is meant."
        ]

    def _note_new_models(self, folder: str, known: set[str]) -> None:
        with contextlib.suppress(OSError):
            for name in sorted(set(os.listdir(f"{self._project}/{folder}")) - known):
                if name.endswith(MODEL_SUFFIXES):
                    known.add(name)
                    self._note(folder + name)

    def _note(self, path: str) -> None:
        is_exempt = any(f"{self._project}/{path}/".startswith(f"{given}/") for given in self._exempt)
        if not is_exempt and not DOCUMENT.search(path):
            self.changed = [*self.changed, path]

    def _signature(self, path: str) -> Signature:
        return signature_of(f"{self._project}/{path}")
