"""One node of a Slurm job. The first starts Ray's head and runs the command; the others join, and wait for its end."""

from __future__ import annotations

import contextlib
import io
import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from isaac_tune.cluster import ray_internals
from isaac_tune.errors import IsaacTuneError
from isaac_tune.launch.remote_command import RemoteCommand, shell_exit_code
from isaac_tune.launch.slurm_grant import address_toward, free_port, own_address, read_grant
from isaac_tune.launch.slurm_job import TOKEN_VARIABLE, Rendezvous
from isaac_tune.process.isaac_sim_paths import with_isaac_sim_paths
from isaac_tune.process.signals import StopRequest
from isaac_tune.text import count, duration

# These describe our own step, of one task per node. A trainer's library would take them for its rank and world size.
_STEP_VARIABLES = re.compile(r"SLURM_(PROCID|LOCALID|NTASKS|NPROCS|NTASKS_PER_NODE|GTIDS|STEP_NUM_TASKS)")
_MOST_OBJECT_STORE_BYTES = 16 * 2**30


class _Stopped(Exception):
    pass


class _Node:
    def __init__(self, rendezvous: Rendezvous, stop: StopRequest) -> None:
        self._rendezvous, self._stop = rendezvous, stop
        self._job = rendezvous.read("job") or {}
        self._deadline = time.monotonic() + self._job["ready_timeout"]
        self._name = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
        self._grant = read_grant(os.environ, self._job["nodes"].index(self._name))
        self._is_head = self._name == self._job["head"]

    def serve(self) -> None:
        token = os.environ.pop(TOKEN_VARIABLE)
        for name in [*filter(_STEP_VARIABLES.fullmatch, os.environ), "RAY_ADDRESS", "RAY_AUTH_TOKEN"]:
            os.environ.pop(name, None)
        os.environ["RAY_AUTH_MODE"] = "token"
        from isaac_tune.cluster.connection import starting_own_ray, store_token  # Ray reads its variables as it loads

        code = 1
        try:
            with starting_own_ray(loopback_only=len(self._job["nodes"]) == 1) as temp_dir:
                os.environ.update(store_token(token, temp_dir))
                code = self._lead(temp_dir) if self._is_head else self._follow(temp_dir)
        except _Stopped:
            code = 128 + (self._signal() or 0)
        except IsaacTuneError as error:
            print(f"error: {error}", file=sys.stderr)
            self._rendezvous.post(f"failed-{self._name}")
        finally:
            if self._is_head:
                self._rendezvous.post("exit", code=code)

    def _lead(self, temp_dir: str) -> int:
        nodes = len(self._job["nodes"])
        host = own_address([self._name, socket.gethostname()]) if nodes > 1 else "127.0.0.1"
        port = free_port(host)
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self._start_ray(temp_dir, host, "--head", f"--port={port}", "--include-dashboard=false")
        self._rendezvous.post("head", host=host, address=address)

        def ready() -> list[str]:
            return [name.removeprefix("ready-") for name in self._rendezvous.names() if name.startswith("ready-")]

        self._wait(lambda: len(ready()) == nodes, lambda: f"only {', '.join(ready())} of the {nodes} nodes joined")
        print(f"Ray is up on {count(nodes, 'node')}: {', '.join(sorted(ready()))}.")
        remote_command = RemoteCommand(tuple(self._job["words"]), "")
        if remote_command.is_ours:
            remote_command = remote_command.with_flag("--ray_address", address)
        environment = dict(os.environ) if remote_command.is_ours else with_isaac_sim_paths(os.environ)
        return self._run(remote_command.argv(sys.executable), environment | {"RAY_ADDRESS": address})

    def _follow(self, temp_dir: str) -> int:
        self._wait(lambda: bool(self._rendezvous.read("head")), lambda: "the head node did not start")
        head = self._rendezvous.read("head") or {}
        self._start_ray(temp_dir, address_toward(head["host"]), f"--address={head['address']}")
        while "exit" not in self._rendezvous.names():  # the head decides when a signal has been dealt with
            time.sleep(0.5)
        return 0

    def _start_ray(self, temp_dir: str, host: str, *role: str) -> None:
        grant = self._grant
        # Port 0 is any that is free, so that jobs can share a node.
        ports = ("min-worker", "max-worker", "dashboard-agent-listen")
        flags = [*role, f"--node-ip-address={host}", f"--temp-dir={temp_dir}", "--disable-usage-stats"]
        flags += [f"--num-cpus={grant.cpus}", f"--num-gpus={grant.gpus}", *(f"--{name}-port=0" for name in ports)]
        if grant.memory:
            store = min(max(grant.memory // 5, 80 * 2**20), _MOST_OBJECT_STORE_BYTES, _shared_memory() // 2)
            flags += [f"--memory={grant.memory}", f"--object-store-memory={store}"]
        chatter = io.StringIO()
        try:
            with (
                ray_internals.keeping_signal_handlers(self._stop),
                contextlib.redirect_stdout(chatter),
                _quiet_logging(),
            ):
                ray_internals.ray_start(flags)
        except Exception as error:
            raise IsaacTuneError(f"Ray did not start on {self._name}: {error}") from None
        self._rendezvous.post(f"ready-{self._name}")

    def _run(self, argv: list[str], environment: dict[str, str]) -> int:
        try:
            command = subprocess.Popen(argv, env=environment)
        except OSError as error:
            print(f"error: cannot run {argv[0]!r}: {error.strerror}.", file=sys.stderr)
            return 127
        while command.poll() is None and not self._signal():
            time.sleep(0.1)
        if number := self._signal():
            command.send_signal(number)
        return shell_exit_code(command.wait())

    def _signal(self) -> int | None:
        return self._stop.signal_number or (self._rendezvous.read("stop") or {}).get("signal")

    def _wait(self, is_done: Callable[[], bool], problem: Callable[[], str]) -> None:
        while not is_done():
            names = self._rendezvous.names()
            if self._signal() or "exit" in names:
                raise _Stopped
            if any(name.startswith("failed-") for name in names):
                raise IsaacTuneError(f"{problem()}; see the error above.")
            if time.monotonic() > self._deadline:
                limit = duration(self._job["ready_timeout"])
                raise IsaacTuneError(
                    f"{problem()} within {limit}. Check the network between them, or raise --ready_timeout."
                )
            time.sleep(0.1)


def _shared_memory() -> int:
    return shutil.disk_usage("/dev/shm").free


@contextlib.contextmanager
def _quiet_logging() -> Iterator[None]:
    """`ray start` tells how to add nodes and to run `ray stop`, neither of which applies."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


if __name__ == "__main__":
    with StopRequest().listening() as request:
        _Node(Rendezvous(Path(sys.argv[1])), request).serve()
