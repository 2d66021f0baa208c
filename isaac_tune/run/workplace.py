"""Where one trainer or evaluation works: its copy of the project, from before its start to after its end."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import psutil

from isaac_tune.project.imports import compare_packages, live_import_problem
from isaac_tune.project.run_copy import make_copy, missing_input_advice, remove_copy
from isaac_tune.project.written_files import write_files
from isaac_tune.run.spec import RunSpec


class Workplace:
    """Makes the copy. Raises `OSError`."""

    def __init__(self, spec: RunSpec) -> None:
        self._spec = spec
        self.changed_packages: dict[str, str] = {}
        self._has_trained = False
        make_copy(spec.source, spec.project_dir, spec.folder)
        write_files(spec.folder.work, spec.files)

    def note_training(self, members: Iterable[psutil.Process]) -> list[str]:
        """At the first scalar, when the trainer's imports are done. Gives what makes the run worthless."""
        self._has_trained = True
        self._compare_packages()
        problem = live_import_problem(self._spec.folder, members)
        return [problem] if problem else []

    def warnings(self) -> list[str]:
        return [
            f"the package {name} has changed since the sweep's first run. It lies outside the project, so it is no "
            "part of the snapshot."
            for name in self.changed_packages
        ]

    def advice_on_crash(self, last_lines: Sequence[str]) -> list[str]:
        spec = self._spec
        return missing_input_advice(spec.source, spec.project_dir, spec.folder, last_lines)

    def clear(self) -> None:
        self._compare_packages()
        remove_copy(self._spec.folder)

    def _compare_packages(self) -> None:
        if known := self._spec.source.known_packages:
            # What was found at the start stays, so that it does not depend on how far the run got.
            changed = compare_packages(self._spec.folder, known, may_add=self._has_trained)
            self.changed_packages = changed | self.changed_packages
