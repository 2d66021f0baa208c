"""A sweep's settings, applied to its project: what its snapshot holds, and what each run's copy is made from."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from isaac_tune.config.call import Call
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import StorageError
from isaac_tune.inputs.fields import is_inner_path
from isaac_tune.project.arguments import argument_values
from isaac_tune.project.copying import make_layer
from isaac_tune.project.imports import changed_packages
from isaac_tune.project.inputs import Inputs
from isaac_tune.project.run_copy import CopySource
from isaac_tune.project.snapshot import Snapshot, is_same_file, take_snapshot
from isaac_tune.project.survey import ProjectRules, Survey
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import encode_sweep
from isaac_tune.trainers.arguments import Arguments

_EVALUATION_LAYERS = ".evaluations"
_SECTIONS_WITH_PATHS = (
    "command",
    "runner_args",
    "hydra_args",
    "files",
    "searched_env",
    "variants",
    "tasks",
    "evaluate",
)


class Project:
    """`folder` is the sweep that keeps the snapshots. `also_own` are other places that are no part of the project."""

    def __init__(
        self, sweep: ResolvedSweep, folder: SweepFolder, path: Path, also_own: Sequence[str | Path] = ()
    ) -> None:
        self.sweep, self.folder = sweep, folder
        self.path = Path(os.path.realpath(path))
        self.consoles = [path for path in map(self._relative, _console_files()) if is_inner_path(path)]
        """The files in the project that this process prints to."""
        sweep_file = sweep.unrecorded.file
        self.sweep_file = self._relative(os.path.realpath(sweep_file)) if sweep_file else None
        own = folder.own_paths() if folder.root == self.path else [folder.root]
        output_dirs = [name for profile in sweep.profiles.possible for name in profile.output_dirs]
        self.rules = ProjectRules(
            own=[*map(self._relative, [*own, *also_own]), *self.consoles],
            output_dirs=list(dict.fromkeys(output_dirs)),
            private_dirs=[self._relative(path) for path in sweep.private_dirs],
            shared_dirs=[self._relative(path) for path in sweep.shared_dirs],
            max_bytes=sweep.max_project_size,
        )

    def survey(self) -> Survey:
        return Survey(self.path, self.rules)

    def take_snapshot(self, survey: Survey | None = None) -> ProjectSource:
        """Raises `ConfigError` or `StorageError`."""
        with _explaining_disk_errors(self.folder):
            snapshot = take_snapshot(
                survey or self.survey(), self.folder.code, self.sweep_file, self.sweep.secrets, self.sweep.notify_urls
            )
        return ProjectSource(self, snapshot)

    def _relative(self, path: str | Path) -> str:
        return os.path.relpath(self.path / path, self.path)


class ProjectSource:
    """One snapshot, as this invocation's runs get it."""

    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._project, self._sweep = project, project.sweep
        self._known_packages = snapshot.folder / "packages.json"
        profiles = self._sweep.profiles.possible
        listed = [os.path.relpath(project.path / path, project.path) for path in self._sweep.input_paths]
        self._inputs = Inputs(snapshot, project.path, project.rules, profiles, listed)

    def keep_inputs(self) -> None:
        """Copy now what any run may name, since the user may change it before that run starts."""
        record = encode_sweep(self._sweep)
        self._input_layers(Arguments.parse(self._sweep.command), [record[section] for section in _SECTIONS_WITH_PATHS])
        self._input_layers(self._sweep.arguments({}), [])

    def for_run(self, call: Call) -> CopySource:
        rules, snapshot, evaluate = self._project.rules, self.snapshot, self._sweep.evaluate
        others = [call.env, call.files, list(call.files), evaluate.command if evaluate else None]
        return CopySource(
            layers=[snapshot.files, *self._input_layers(call.arguments, others)],
            evaluation_layers=self._evaluation_layers(),
            origins=snapshot.origins,
            environments=snapshot.environments,
            shared=rules.shared_dirs,
            private=rules.private_dirs,
            left_out=snapshot.left_out,
            own=rules.own,
            git_dirs=snapshot.git_dirs,
            known_packages=self._known_packages,
        )

    def differences(self, survey: Survey) -> list[str]:
        """The files and packages that are no longer as the runs get them, or got them."""
        rules = self._project.rules
        not_compared = [*rules.own, *rules.private_dirs, *rules.shared_dirs, self._project.sweep_file or ""]
        not_compared += [script for script in self._evaluation_scripts(survey) if self._is_evaluated_as_it_is(script)]
        files = {*self.snapshot.differences(survey, not_compared), *self._inputs.differences()}
        return [*sorted(files), *(f"the package {name}" for name in changed_packages(self._known_packages))]

    def take_evaluation_scripts(self, survey: Survey, only_new: bool) -> list[str]:
        """Copy the scripts for evaluations alone, so that one can be added or fixed without setting training aside."""
        scripts = self._evaluation_scripts(survey)
        taken = [script for script in scripts if not self._is_evaluated_as_it_is(script)]
        if only_new:
            taken = [script for script in taken if self._evaluated_copy(script) is None]
        if taken:
            name = f"{len(self._evaluation_layers()):04d}-{secrets.token_hex(4)}"
            with _explaining_disk_errors(self._project.folder):
                make_layer(self._project.path, self.snapshot.folder / _EVALUATION_LAYERS / name, taken)
        return taken

    def _evaluation_scripts(self, survey: Survey) -> list[str]:
        """The files that the evaluation's command names, and the trainer's does not."""

        def files_in(argv: Sequence[str]) -> set[str]:
            values = [value for value in argument_values(argv) if value]
            paths = {os.path.relpath(survey.project / Path(value), survey.project) for value in values}
            return paths & survey.files.keys()

        command = self._sweep.evaluate.command if self._sweep.evaluate else None
        return sorted(files_in(command or ()) - files_in(self._sweep.arguments({}).words))

    def _evaluation_layers(self) -> list[Path]:
        return sorted(self.snapshot.folder.glob(f"{_EVALUATION_LAYERS}/[0-9]*"))

    def _evaluated_copy(self, script: str) -> Path | None:
        copies = [layer / "work" / script for layer in (self.snapshot.files, *self._evaluation_layers())]
        return next((copy for copy in reversed(copies) if copy.is_file()), None)

    def _is_evaluated_as_it_is(self, script: str) -> bool:
        copy = self._evaluated_copy(script)
        return copy is not None and is_same_file(str(self._project.path / script), str(copy))

    def _input_layers(self, arguments: Arguments, others: list[Any]) -> list[Path]:
        with _explaining_disk_errors(self._project.folder):
            return self._inputs.layers(arguments, _texts_in([*others, self._sweep.fixed_env]))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)


def _console_files() -> list[str]:
    """The files that this process prints to, such as nohup.out or Slurm's output."""
    paths = [os.path.realpath(f"/proc/self/fd/{descriptor}") for descriptor in (1, 2)]
    return [path for path in paths if os.path.isfile(path)]


@contextmanager
def _explaining_disk_errors(folder: SweepFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"cannot copy the project into {folder.code}: {error}\nMake room or choose another --output_dir, or list "
            "large data in shared_dirs. Then run the same command."
        ) from None
