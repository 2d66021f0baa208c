"""Connecting to the cluster that tasks run on, and finding the `pip` and `py_modules` entries that they need."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray

from isaac_tune.cluster import ray_internals
from isaac_tune.cluster.connection import connect, started_cluster
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.typed_text import read_text
from isaac_tune.process.signals import StopRequest
from isaac_tune.tasks.results import say
from isaac_tune.text import count

_INSTALL_SECONDS = 3600  # Ray's ten minutes are too few for packages the size of torch


@contextmanager
def task_session(address: str | None, pip: Sequence[str] = (), py_modules: Sequence[str] = ()) -> Iterator[StopRequest]:
    """Connect to Ray. Without an address, join the cluster that `ray start` made here, or else start a private Ray."""
    packages = {name: list(entries) for name, entries in (("pip", pip), ("py_modules", py_modules)) if entries}
    options: dict[str, Any] = {}
    if packages:
        # Not eagerly: that would install them on every node, and not only where a task runs.
        config = {"setup_timeout_seconds": _INSTALL_SECONDS, "eager_install": False}
        options["runtime_env"] = {**packages, "config": config}
    with StopRequest().listening() as stop, ExitStack() as connection:
        try:
            with ray_internals.keeping_signal_handlers(stop):
                cluster = connection.enter_context(connect(address or started_cluster(), **options))
        except (ray.exceptions.RuntimeEnvSetupError, ValueError) as error:
            if isinstance(error, ConfigError) or not packages:
                raise
            raise ConfigError(f"Ray refuses these pip or py_modules entries: {error}") from None
        say(f"Using {cluster.description}.")
        if pip:
            say(f"A node installs {count(len(pip), 'pip requirement')} before its first task, which can take minutes.")
        yield stop


def resolve_modules(entries: Sequence[str], folders: Sequence[Path]) -> list[str]:
    """Absolute paths, each from the first of `folders` that holds it. Ray fetches a URI itself."""
    modules = []
    for index, entry in enumerate(entries):
        path = _find(entry, folders)
        is_module = path is not None and (path.is_dir() or path.suffix in (".py", ".whl"))
        if "://" not in entry and not is_module:
            looked_in = " or ".join(dict.fromkeys(map(str, folders)))
            problem = "is another kind of file" if path else f"is not in {looked_in}"
            message = f"py_modules: {entry!r} {problem}. Name a package's folder, a .py file or a wheel."
            raise ConfigError(message, ("py_modules", index))
        modules.append(str(path or entry))
    return modules


def resolve_requirements(entries: Sequence[str], folders: Sequence[Path]) -> list[str]:
    """Lines for pip, which runs in another folder and on other nodes: requirement files are read here."""
    requirements = []
    for index, entry in enumerate(entries):
        if listing := re.fullmatch(r"(?:-r\s*|--requirement[\s=]+)(.+)|(?!-)([^:]+\.txt)", entry.strip()):
            name = listing[1] or listing[2]
            if (path := _find(name, folders)) is None:
                raise ConfigError(f"pip: there is no file {name!r}. Check the path.", ("pip", index))
            requirements += [_anchored(line, [*folders, path.parent]) for line in read_text(path).split("\n")]
        else:
            requirements.append(_anchored(entry, folders))
    return [line for line in requirements if not _is_blank_or_comment(line)]


def _is_blank_or_comment(line: str) -> bool:
    return not line or line.startswith("#")


def _anchored(requirement: str, folders: Sequence[Path]) -> str:
    text = requirement.strip()
    is_path = "/" in text or text.endswith((".whl", ".tar.gz", ".zip")) or text == "."
    if is_path and (path := _find(text, folders)):
        return path.as_uri()
    return text


def _find(entry: str, folders: Sequence[Path]) -> Path | None:
    if not entry.strip():
        return None
    for folder in folders:
        path = os.path.abspath(folder / os.path.expanduser(entry))
        if os.path.exists(path):
            return Path(path)
    return None
