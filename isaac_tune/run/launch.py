"""The very words and variables that a trainer starts with, on the node and in the copy of the project where it runs."""

from __future__ import annotations

import os
import socket
from dataclasses import dataclass

from isaac_tune.process.containers import apptainer_variables, with_docker_flags, with_python_path
from isaac_tune.process.environment import trainer_environment
from isaac_tune.process.gpus import Gpus
from isaac_tune.project.arguments import command_in_copy, variables_in_copy
from isaac_tune.project.run_copy import places_of
from isaac_tune.run.spec import RunSpec
from isaac_tune.trainers.devices import with_devices


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    environment: dict[str, str]
    own_gpus: str | None
    """As a value of CUDA_VISIBLE_DEVICES, whether the trainer gets that or not."""
    cleanup: list[str]
    """A command to run once the trainer is gone, if any."""


def prepare_launch(spec: RunSpec) -> Launch:
    port = str(_free_port())  # or parallel runs of torch.distributed would meet on 29500
    own = {"MASTER_PORT": port, "PET_MASTER_PORT": port}
    if spec.visible_gpus is not None:
        own["CUDA_VISIBLE_DEVICES"] = spec.visible_gpus
    environment = trainer_environment(os.environ, own | dict(spec.environment), spec.cpus, spec.gpus)
    places, hook = places_of(spec.source, spec.project_dir, spec.folder), spec.folder.import_hook
    environment = variables_in_copy(environment, places, hook)
    argv = with_python_path(command_in_copy(spec.argv, places, hook), spec.container_words, hook.parent)

    own_gpus = environment.get("CUDA_VISIBLE_DEVICES")
    if own_gpus and not spec.masks_gpus:
        del environment["CUDA_VISIBLE_DEVICES"]
        environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # the order of NVML, and so of Ray
        argv = with_devices(argv, _indices(own_gpus))

    environment = apptainer_variables(environment, spec.environment, argv) | environment
    argv, cleanup = with_docker_flags(argv, environment, spec.searched_variables)
    return Launch(argv, environment, own_gpus, cleanup)


def _indices(visible: str) -> list[int]:
    names = [name.strip() for name in visible.split(",")]
    indices = [int(name) for name in names] if all(map(str.isdigit, names)) else Gpus(visible).indices()
    if len(indices) != len(names):
        raise OSError(f"mask_gpus is off, but the index of the GPU {visible} is not known")
    return indices


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
