"""Ports for the tests' servers, which bind them only seconds after they were chosen."""

import contextlib
import os
import socket
from itertools import count

# Below those that the kernel gives to any Ray that starts meanwhile, and apart for each pytest and each of its workers.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_PORTS = count(20_000 + (997 * os.getppid() + 100 * _WORKER) % 12_000)


def free_port():
    while True:
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port
