"""The actor that holds one task's process on its node, and hands its output to the driver."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import ray

from isaac_tune.process.environment import trainer_environment
from isaac_tune.process.tree import Exit, ProcessTree

_LONGEST_READ_SECONDS = 0.5  # a request to end waits behind the read
_LARGEST_READ = 1 << 20


@dataclass(frozen=True)
class Launch:
    words: Sequence[str]
    follows_python: bool
    """The Python is the worker's, because that is where Ray has installed the `pip` packages."""
    directory: str
    variables: Mapping[str, str]
    cpus: float | None
    gpus: float


@dataclass(frozen=True)
class Report:
    output: bytes = b""
    exit: Exit | None = None
    """Comes after the last output."""


class _Spool:
    """Output that the driver has yet to fetch. It is on disk, so a slow terminal never holds the task up."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._changed = threading.Condition()
        self._written = self._taken = 0
        self.is_closed = False

    def put(self, data: bytes) -> None:
        with self._changed:
            with contextlib.suppress(OSError):  # a full disk must not block the task
                self._written += os.pwrite(self._file.fileno(), data, self._written)
            self.is_closed = not data
            self._changed.notify()

    def take(self, seconds: float) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._written or self.is_closed, seconds)
            data = os.pread(self._file.fileno(), _LARGEST_READ, self._taken)
            self._taken += len(data)
            if self._taken == self._written:
                self._written = self._taken = self._file.truncate(0)
            return data


class TaskHost:
    def whereabouts(self) -> tuple[str, str]:
        return socket.gethostname(), ray.get_runtime_context().get_node_id()

    def start(self, launch: Launch) -> Report:
        self._spool = _Spool()
        directory = Path(launch.directory)
        if not os.path.isdir(directory):
            directory = Path.cwd()
            self._spool.put(f"[isaac_tune: this node has no {launch.directory}; starting in {directory}]\n".encode())
        variables = {**launch.variables, "PWD": str(directory)}
        environment = trainer_environment(os.environ, {}, launch.cpus, launch.gpus)
        if "PYTHONPATH" in variables and "PYTHONPATH" in environment:  # which is how `py_modules` are found
            variables["PYTHONPATH"] += os.pathsep + environment["PYTHONPATH"]
        argv = [sys.executable, *launch.words] if launch.follows_python else list(launch.words)
        self._process = ProcessTree(argv, directory, environment | variables, self._spool.put)
        return Report()

    def read(self) -> Report:
        if output := self._spool.take(_LONGEST_READ_SECONDS):
            return Report(output)
        exit_ = self._process.wait(_LONGEST_READ_SECONDS if self._spool.is_closed else 0)
        output = self._spool.take(0)
        return Report(output, None if output else exit_)

    def end(self) -> None:
        self._process.end()
