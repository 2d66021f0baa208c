"""What a trainer in a container needs, and would not inherit."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

_SET_FOR_A_RUN = (
    *("OMP_NUM_THREADS", "PYTHONUNBUFFERED", "TERM", "MASTER_PORT", "PET_MASTER_PORT"),
    *("UV_PROJECT", "UV_NO_SYNC"),
)
_EXTEND_PYTHON_PATH = 'export PYTHONPATH="$0${PYTHONPATH:+:$PYTHONPATH}"; exec "$@"'
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")


def apptainer_variables(environment: Mapping[str, str], wanted: Collection[str], argv: Sequence[str]) -> dict[str, str]:
    """Under --containall or --cleanenv, Apptainer lets a variable in only under a second name."""
    names = [name for name in (*_GPU_VARIABLES, *_SET_FOR_A_RUN, *wanted) if name in environment]
    runtimes = {os.path.basename(word).upper() for word in argv} & {"APPTAINER", "SINGULARITY"}
    return {f"{runtime}ENV_{name}": environment[name] for runtime in runtimes for name in names}


def with_docker_flags(argv: Sequence[str], environment: Mapping[str, str], searched: Collection[str]) -> list[str]:
    """They come first, so the user's own win. GPUs are left to the user, since `--gpus` renumbers them."""
    words = list(argv)
    runtime = next((at for at, word in enumerate(words) if os.path.basename(word) in ("docker", "podman")), None)
    if runtime is None or "run" not in words[runtime:]:
        return words
    run = words.index("run", runtime)
    if {"exec", "compose"} & set(words[runtime:run]):
        return words
    flags = [f"--env={name}={environment[name]}" for name in (*_SET_FOR_A_RUN, *searched) if name in environment]
    if not any(word.partition("=")[0] == "--init" for word in words[run:]):
        flags.insert(0, "--init")  # a script that is a container's first process ignores SIGTERM
    return [*words[: run + 1], *flags, *words[run + 1 :]]


def with_python_path(argv: Sequence[str], container_words: int, folder: Path) -> list[str]:
    """A shell inside the container adds the folder. A variable from outside would replace the image's own path."""
    container, command = argv[:container_words], argv[container_words:]
    if not container or any(word.startswith("--entrypoint") for word in container):
        return list(argv)  # under an entry point, the command may be no program
    return [*container, "sh", "-c", _EXTEND_PYTHON_PATH, str(folder), *command]


def container_command(container: Sequence[str], work: Path) -> list[str]:
    """The words that go before a command whose working directory is `work`."""
    return [word.replace("{work}", str(work)) for word in container]
