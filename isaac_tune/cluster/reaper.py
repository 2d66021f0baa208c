"""Clears up after a Ray that we started, however its owner ends.

Ray's main processes die with their owner, but its agents and half-started workers can linger for minutes, and its
temporary folder stays. This file runs as a script with nothing but the standard library: it reads the ids of Ray's
sessions from its input, and once that closes, kills what is left in them and removes the folder.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from typing import Any


class Reaper:
    def __init__(self, temp_dir: str) -> None:
        command = [sys.executable, "-I", "-S", __file__, temp_dir]
        quiet = subprocess.DEVNULL
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True, cwd="/"
        )

    def start(self, *arguments: Any, **options: Any) -> subprocess.Popen[Any]:
        """`Popen`, in a session of its own. So it also misses a signal that is meant for the owner's whole group."""
        process = subprocess.Popen(*arguments, **options, start_new_session=True)
        if inlet := self._process.stdin:
            os.write(inlet.fileno(), f"{process.pid} {_birth(process.pid)}\n".encode())
        return process

    def close(self) -> None:
        self._process.communicate()


def _birth(pid: int) -> str | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[19].decode()
    except (OSError, IndexError):
        return None


def _main(temp_dir: str) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    births = {int(pid): birth for pid, birth in map(str.split, sys.stdin)}
    sessions = {pid for pid, birth in births.items() if _birth(pid) in (None, birth)}  # unless the id was reused
    for _ in range(2):  # the second pass gets what was forked during the first
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError):
                if os.getsid(pid) in sessions:
                    os.kill(pid, signal.SIGKILL)
    shutil.rmtree(temp_dir, ignore_errors=True)


if __name__ == "__main__":
    _main(sys.argv[1])
