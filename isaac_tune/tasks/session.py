"""The cluster that tasks run on, with their packages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import ray

from isaac_tune.cluster import ray_internals
from isaac_tune.cluster.connection import connect, started_cluster
from isaac_tune.errors import ConfigError
from isaac_tune.process.signals import StopRequest
from isaac_tune.tasks.transcript import say
from isaac_tune.text import count

_INSTALL_SECONDS = 3600  # Ray's ten minutes are too few for packages the size of torch


@contextmanager
def task_session(address: str | None, pip: Sequence[str] = (), py_modules: Sequence[str] = ()) -> Iterator[StopRequest]:
    """Without an address, it joins the cluster that `ray start` made here, or else starts a private Ray."""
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
