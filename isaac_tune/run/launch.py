"""Starting a trainer on its node: its copy of the project, and the very words and variables that it starts with."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from isaac_tune.config.written_files import write_files
from isaac_tune.process.containers import apptainer_variables, with_docker_flags, with_python_path
from isaac_tune.process.environment import trainer_environment
from isaac_tune.process.gpus import Gpus
from isaac_tune.project.arguments import command_in_copy, variables_in_copy
from isaac_tune.project.imports import compare_packages, live_import_problem
from isaac_tune.project.run_copy import make_copy, missing_input_advice, places_of, remove_copy
from isaac_tune.run.spec import RunSpec
from isaac_tune.sources.files import remove_old_text_files
from isaac_tune.sources.wandb_file import FLUSH_OFTEN
from isaac_tune.trainers.arguments import with_devices


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    environment: dict[str, str]
    own_gpus: str | None
    """The run's GPUs as a value of CUDA_VISIBLE_DEVICES, even if the trainer does not get that variable."""
    cleanup: list[str]
    """A command to run once the trainer is gone, if any."""


def prepare_launch(spec: RunSpec) -> Launch:
    port = str(_free_port())  # or parallel runs of torch.distributed would meet on 29500
    own = {"MASTER_PORT": port, "PET_MASTER_PORT": port}
    if spec.visible_gpus is not None:
        own["CUDA_VISIBLE_DEVICES"] = spec.visible_gpus
    if spec.scalars.may_be_wandb:
        own |= FLUSH_OFTEN
    environment = trainer_environment(os.environ, own | dict(spec.environment), spec.cpus, spec.gpus)
    places, hook = places_of(spec.source, spec.project_dir, spec.folder), spec.folder.import_hook
    environment = variables_in_copy(environment, places, hook)
    argv = command_in_copy([*spec.container, *spec.arguments.words], places, hook)
    argv = with_python_path(argv, len(spec.container), hook.parent)

    own_gpus = environment.get("CUDA_VISIBLE_DEVICES")
    if own_gpus and not spec.masks_gpus:
        del environment["CUDA_VISIBLE_DEVICES"]
        environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # the order of NVML, and so of Ray
        argv = with_devices(argv, _indices(own_gpus))

    environment = apptainer_variables(environment, spec.environment, argv) | environment
    argv, cleanup = with_docker_flags(argv, environment, spec.searched_variables)
    return Launch(argv, environment, own_gpus, cleanup)


class Workplace:
    """The run's own copy of the project, which the constructor makes. Raises `OSError`."""

    def __init__(self, spec: RunSpec) -> None:
        self._spec = spec
        self.changed_packages: dict[str, str] = {}
        self._has_trained = False
        self._old_scalars: list[Path] = []
        make_copy(spec.source, spec.project_dir, spec.folder)
        write_files(spec.folder.work, spec.files)

    def remove_old_scalars(self) -> None:
        self._old_scalars = remove_old_text_files(self._spec.folder.work, self._spec.scalars)

    def note_training(self, members: Iterable[psutil.Process]) -> list[str]:
        """Call at the first scalar, when the trainer's imports are done. Gives what makes the run worthless."""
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
        for path in self._old_scalars:
            if any(path.name in line for line in last_lines[-1:]):
                return [
                    f"`scalars` matches {path.name}, so the run got no copy of it. If it reads that, narrow `scalars`."
                ]
        return missing_input_advice(spec.source, spec.project_dir, spec.folder, last_lines)

    def clear(self) -> None:
        self._compare_packages()
        remove_copy(self._spec.folder)

    def _compare_packages(self) -> None:
        if known := self._spec.source.known_packages:
            # What was found at the start stays, so that it does not depend on how far the run got.
            changed = compare_packages(self._spec.folder, known, may_add=self._has_trained)
            self.changed_packages = changed | self.changed_packages


def _indices(visible: str) -> list[int]:
    names = [name.strip() for name in visible.split(",")]
    if all(name.isdigit() for name in names):
        return [int(name) for name in names]
    indices = Gpus(visible).indices()
    if len(indices) != len(names):
        raise OSError(f"mask_gpus is off, but the index of the GPU {visible} is not known")
    return indices


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
