"""A real Ray cluster of several nodes on this machine, from `ray start`."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile

import psutil

from tests.support.helpers import is_alive, processes_below, wait_until
from tests.support.ports import free_port

# `ray start` refuses a second node when Ray is told to keep to the loopback. Only that refusal is lifted here.
RAY = """
import types
from ray.scripts import scripts
scripts.ray_constants = types.SimpleNamespace(**vars(scripts.ray_constants) | {"ENABLE_RAY_CLUSTER": True})
scripts.main()
"""


class RayCluster:
    def __init__(self, *head_options, port=None):
        self.temp_root = tempfile.mkdtemp(prefix="ray", dir="/tmp")
        self.address = f"127.0.0.1:{port or free_port()}"
        self.nodes = []
        port = self.address.split(":")[1]
        self._start("--head", f"--port={port}", "--include-dashboard=false", "--disable-usage-stats", *head_options)

    def add_node(self, *options, prefix=()):
        """Ray gives a node 30 seconds to register, which a busy machine may miss."""
        try:
            return self._start(f"--address={self.address}", *options, prefix=prefix)
        except AssertionError as error:
            if "timed out during startup" not in str(error):
                raise
        return self._start(f"--address={self.address}", *options, prefix=prefix)

    @contextlib.contextmanager
    def extra_node(self, *options, prefix=()):
        node = self.add_node(*options, prefix=prefix)
        try:
            yield node
        finally:
            # A raylet that is asked to end signs off. A killed one would still count as alive in the next test.
            raylets = processes_below(node.pid, "/raylet") if node.poll() is None else []
            for raylet in raylets:
                raylet.terminate()
            wait_until(lambda: not any(is_alive(raylet.pid) for raylet in raylets))
            self.kill_node(node)

    def kill_node(self, node):
        """Ray's own processes only, as when they crash. Trainers are no longer among their children."""
        doomed = [psutil.Process(node.pid), *processes_below(node.pid)] if node.poll() is None else []
        for process in doomed:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()

    def close(self):
        for node in self.nodes:
            self.kill_node(node)
        shutil.rmtree(self.temp_root, ignore_errors=True)

    def _start(self, *options, prefix=()):
        log = os.path.join(self.temp_root, f"node{len(self.nodes)}.log")
        ports = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        command = [sys.executable, "-c", RAY, "start", "--block", "--object-store-memory=100000000"]
        with open(log, "w") as output:
            environment = os.environ | {
                "RAY_TMPDIR": self.temp_root,
                "PYTHONUNBUFFERED": "1",
                "RAY_worker_niceness": "1",  # at Ray's usual niceness, other tests starve its workers for minutes
                # On a busy machine Ray gives up on its job server, and starts without one.
                "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "180",
                "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "180",
            }
            node = subprocess.Popen(
                [*prefix, *command, *ports, *options], stdout=output, stderr=output, env=environment
            )
        self.nodes.append(node)

        def has_started():
            with open(log) as output:
                text = output.read()
            assert node.poll() is None, text
            return "Ray runtime started" in text

        wait_until(has_started, 240)
        return node
