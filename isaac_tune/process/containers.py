"""What a trainer in a container needs, and would not inherit."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

_SET_FOR_A_RUN = (
    *("OMP_NUM_THREADS", "PYTHONUNBUFFERED", "TERM", "MASTER_PORT", "PET_MASTER_PORT"),
    *("UV_PROJECT", "UV_NO_SYNC"),
)
_EXTEND_PYTHON_PATH = 'export PYTHONPATH="$0${PYTHONPATH:+:$PYTHONPATH}"; exec "$@"'
_RUNTIMES = ("docker", "podman")
_ALL_GPUS = re.compile(r"--gpus[ =].?all\b|nvidia\.com/gpu=all|NVIDIA_VISIBLE_DEVICES=all")
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")


def apptainer_variables(environment: Mapping[str, str], wanted: Collection[str], argv: Sequence[str]) -> dict[str, str]:
    """Under --containall or --cleanenv, Apptainer lets a variable in only under a second name."""
    names = [name for name in (*_GPU_VARIABLES, *_SET_FOR_A_RUN, *wanted) if name in environment]
    runtimes = {os.path.basename(word).upper() for word in argv} & {"APPTAINER", "SINGULARITY"}
    return {f"{runtime}ENV_{name}": environment[name] for runtime in runtimes for name in names}


def starts_docker(argv: Sequence[str]) -> bool:
    """Whether the command starts a container with `docker run` or `podman run`."""
    run = _docker_subcommand(argv, "run")
    return run is not None and "compose" not in argv[:run]


def runtime_that_enters(argv: Sequence[str]) -> str | None:
    """docker or podman, if the command enters a standing container by `exec`."""
    if _docker_subcommand(argv, "exec") is None:
        return None
    return next(name for name in map(os.path.basename, argv) if name in _RUNTIMES)


def sees_all_gpus(argv: Sequence[str]) -> bool:
    """Whether the container gets all GPUs. Only then do they have the same numbers inside as outside."""
    return bool(_ALL_GPUS.search(" ".join(argv)))


def with_docker_flags(
    argv: Sequence[str], environment: Mapping[str, str], searched: Collection[str]
) -> tuple[list[str], list[str]]:
    """The command with our flags added, and the command that removes its container (empty if it starts none).

    Our flags come first, so that the user's flags win. Killing the client alone would leave the container running.
    """
    words = list(argv)
    run = _docker_subcommand(words, "run")
    if run is None or not starts_docker(words):
        return words, []
    names = [*_SET_FOR_A_RUN, *searched, *(_GPU_VARIABLES if sees_all_gpus(words) else ())]
    flags = [f"--env={name}={environment[name]}" for name in names if name in environment]
    if not any(word.partition("=")[0] == "--init" for word in words[run:]):
        flags.insert(0, "--init")  # a script that is a container's first process ignores SIGTERM
    container = f"isaac-tune-{secrets.token_hex(6)}"
    start = [*words[: run + 1], *flags, f"--name={container}", *words[run + 1 :]]
    remove = [*words[:run], "rm", "--force", container]
    return start, remove


def with_python_path(argv: Sequence[str], container_words: int, folder: Path) -> list[str]:
    """A shell inside the container adds the folder. A variable from outside would replace the image's own path."""
    container, command = argv[:container_words], argv[container_words:]
    if not container or any(word.startswith("--entrypoint") for word in container):
        return list(argv)  # under an entry point, the command may be no program
    return [*container, "sh", "-c", _EXTEND_PYTHON_PATH, str(folder), *command]


def container_command(container: Sequence[str], work: Path) -> list[str]:
    """The words that go before a command whose working directory is `work`."""
    return [word.replace("{work}", str(work)) for word in container]


def _docker_subcommand(argv: Sequence[str], wanted: str) -> int | None:
    """The index of `wanted` in the command, if it is the first `run` or `exec` after docker or podman."""
    has_runtime = False
    for index, word in enumerate(argv):
        if has_runtime and word in ("run", "exec"):
            return index if word == wanted else None
        has_runtime |= os.path.basename(word) in _RUNTIMES
    return None
