"""A command and everything that it starts, held by a keeper so that none of it can be left behind.

Also what `/proc` tells about a process: its priority, and the files that it writes.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from isaac_tune.process import keeper


@dataclass(frozen=True)
class Exit:
    code: int
    """Negative for a signal."""
    unasked: bool = True
    """Whether it exited before any request to end it arrived."""
    by_machine: bool = False
    """Whether its keeper was signalled too, so that the end says nothing about the command itself."""


class ProcessTree:
    """Runs `argv` without a shell and with no input. `on_output` gets its output, from a thread; b"" is the end."""

    def __init__(
        self,
        argv: Sequence[str],
        directory: Path,
        environment: Mapping[str, str],
        on_output: Callable[[bytes], None],
        exit_file: Path = Path(os.devnull),
        cleanup: Sequence[str] = (),
    ) -> None:
        self._exit: Exit | None = None
        self._is_ending = False
        self._members: dict[int, psutil.Process] = {}
        self._socket, output = _start_keeper()
        self._output_name = os.readlink(f"/proc/self/fd/{output}")
        start = (list(argv), dict(environment), str(directory), *_ordinary_priority())
        request = marshal.dumps((start, str(exit_file), raylet_pid(), list(cleanup)))
        self._pump = threading.Thread(target=_pump, args=(output, on_output), name="output", daemon=True)
        self._pump.start()
        self._socket.sendall(len(request).to_bytes(4, "little") + request)
        greeting = self._read_line()
        if not greeting:
            raise OSError("the process that should have started the command died")
        self._keeper_pid, self.pid = greeting
        self.members()

    def members(self) -> list[psutil.Process]:
        """The live processes of the tree."""
        if self._exit is not None:
            return []
        for pid in keeper.descendants(self._keeper_pid):
            if pid not in self._members:
                with contextlib.suppress(psutil.Error):
                    self._members[pid] = psutil.Process(pid)
        self._members = {pid: member for pid, member in self._members.items() if os.path.exists(f"/proc/{pid}")}
        return list(self._members.values())

    @property
    def is_stopped(self) -> bool:
        """Whether the command is suspended, as by SIGSTOP."""
        with contextlib.suppress(KeyError, psutil.Error):
            return self._members[self.pid].status() == psutil.STATUS_STOPPED
        return False

    def wait(self, seconds: float | None) -> Exit | None:
        """The exit, once the whole tree is gone and its output delivered. None if that takes longer than `seconds`."""
        if self._exit is None and self._is_readable(seconds):
            report = self._read_line()
            self._exit = Exit(report[0], *map(bool, report[1:])) if report else self._end_without_keeper()
            self._socket.close()
            self._pump.join(timeout=10)
        return self._exit

    def end(self, first_signal: int = signal.SIGTERM) -> None:
        """Have the tree ended, by force after a few seconds. It returns at once."""
        self._is_ending = True
        with contextlib.suppress(OSError):
            self._socket.send(bytes([first_signal]), socket.MSG_NOSIGNAL)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Suspend the tree during this block. If `end` is called in the block, the keeper wakes the tree to end it."""
        members = self.members()
        _send(members, signal.SIGSTOP)
        try:
            yield
        finally:
            if not self._is_ending:
                _send(members, signal.SIGCONT)

    def _is_readable(self, seconds: float | None) -> bool:
        watcher = select.poll()
        watcher.register(self._socket, select.POLLIN)
        return bool(watcher.poll(None if seconds is None else max(0.0, seconds) * 1000))

    def _read_line(self) -> list[int]:
        line = b""
        with contextlib.suppress(OSError):
            while not line.endswith(b"\n") and (byte := self._socket.recv(1)):
                line += byte
        if not line.endswith(b"\n"):
            return []
        return [int(word) for word in line.split()]

    def _end_without_keeper(self) -> Exit:
        """Someone killed the keeper. Kill the known members, their session, and all that writes to our output."""
        doomed = [member for member in self._members.values() if member.is_running()]
        for process in psutil.process_iter():
            with contextlib.suppress(OSError):
                outputs = (os.readlink(f"/proc/{process.pid}/fd/{number}") for number in (1, 2))
                if os.getsid(process.pid) == self.pid or self._output_name in outputs:
                    doomed.append(process)
        for process in list(doomed):
            with contextlib.suppress(psutil.Error):
                doomed.extend(process.children(recursive=True))
        for process in doomed:
            with contextlib.suppress(psutil.Error):
                process.kill()
        return Exit(-signal.SIGKILL, unasked=False, by_machine=True)


def raylet_pid() -> int | None:
    """In a Ray worker, the process of its node."""
    pid = os.environ.get("RAY_RAYLET_PID", "")
    return int(pid) if pid.isdigit() else None


def files_open_for_writing(pid: int) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        for entry in os.scandir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                target = os.readlink(entry.path)
                if target.startswith("/") and os.lstat(entry.path).st_mode & 0o200 and os.path.isfile(target):
                    yield Path(target)


def _send(processes: Sequence[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def _start_keeper() -> tuple[socket.socket, int]:
    ours, theirs = socket.socketpair()
    ours.settimeout(None)
    output, output_inlet = os.pipe()
    try:
        subprocess.run(
            [sys.executable, "-I", "-S", keeper.__file__, str(theirs.fileno()), str(output_inlet)],
            pass_fds=(theirs.fileno(), output_inlet),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            cwd="/",
            check=False,
        )
    finally:
        theirs.close()
        os.close(output_inlet)
    return ours, output


def _pump(output: int, on_output: Callable[[bytes], None]) -> None:
    with open(output, "rb", buffering=0) as pipe:
        while chunk := pipe.read(1 << 16):
            on_output(chunk)
    on_output(b"")


def _ordinary_priority() -> tuple[int, int]:
    """The niceness and out-of-memory score to start with. Ray raises both in a worker, so use the raylet's."""
    pid = raylet_pid() or os.getpid()
    try:
        return os.getpriority(os.PRIO_PROCESS, pid), int(Path(f"/proc/{pid}/oom_score_adj").read_text())
    except (OSError, ValueError):
        return 0, 0
