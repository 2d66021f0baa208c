"""Ports for the tests' servers, which bind them only seconds after they were chosen."""

import contextlib
import os
import socket
from itertools import count

# Below those that the kernel gives to any Ray that starts meanwhile, and apart for each of pytest's workers.
_PORTS = count(20_000 + 200 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 60))


def free_port():
    while True:
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port
