"""A shell command on this machine, with the parts of `subprocess.Popen` that callers of `execute_job` use."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import threading
from collections import deque
from pathlib import Path
from typing import Any

from isaac_tune.compat.job_text import shell_command
from isaac_tune.process.console import OutputScanner
from isaac_tune.process.tree import ProcessTree
from isaac_tune.tasks.transcript import Echo
from isaac_tune.text import without_escapes

_KEPT_BYTES = 64 * 2**20
_WRAPPER_ERROR = re.compile(rb"There was an error [^\r\n]*")


class JobProcess:
    """Its output is always drained, so it never blocks; the last 64 MiB are kept. It ends with this program."""

    stdin = stdout = stderr = None

    def __init__(self, command: str, directory: Path, echo: Echo | None) -> None:
        self.args = command
        self.returncode: int | None = None
        self.scanner = OutputScanner()
        self.error_line: str | None = None
        """What Isaac Lab's wrapper script said before the banners, if it reported an error."""
        self.banners_line: int | None = None
        self._echo = echo
        self._chunks: deque[bytes] = deque()
        self._size = 0
        self._unfinished = b""
        self._lock = threading.Lock()
        environment = {**os.environ, "PYTHONUNBUFFERED": "1", "PWD": str(directory)}
        self._tree: ProcessTree | None = ProcessTree(shell_command(command), directory, environment, self._take)
        self.pid = self._tree.pid

    def poll(self) -> int | None:
        return self.wait_up_to(0)

    def wait(self, timeout: float | None = None) -> int:
        if (code := self.wait_up_to(timeout)) is None:
            raise subprocess.TimeoutExpired(self.args, timeout or 0)
        return code

    def wait_up_to(self, seconds: float | None) -> int | None:
        if self._tree and (exit_ := self._tree.wait(seconds)):
            self.returncode, self._tree = exit_.code, None
        return self.returncode

    def communicate(self, timeout: float | None = None) -> tuple[str, None]:
        self.wait(timeout)
        return self.output(), None

    def send_signal(self, number: int) -> None:
        """To every process of the job. It is a request to end: what lives on is killed after a few seconds."""
        if self._tree:
            self._tree.end(number)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def output(self) -> str:
        with self._lock:
            return b"".join(self._chunks).decode(errors="replace")

    def __getstate__(self) -> dict[str, Any]:
        """Only a finished job can be sent to another process."""
        if self.poll() is None:
            raise TypeError("a running job cannot be pickled; wait for it first")
        return {name: value for name, value in vars(self).items() if name not in ("scanner", "_echo", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _take(self, data: bytes) -> None:
        with self._lock:
            self._chunks.append(data)
            self._size += len(data)
            while self._size > _KEPT_BYTES:
                self._size -= len(self._chunks.popleft())
        if self._echo:
            self._echo.feed(data, final=not data)
        if self.banners_line is None and self.error_line is None:
            for line in data.splitlines(keepends=True) or [b""]:
                self._scan(line)

    def _scan(self, line: bytes) -> None:
        """Line by line, because it matters whether the error or the banners came first."""
        if self.banners_line is not None or self.error_line is not None:
            return
        number = self.scanner.line_count + 1
        self.scanner.feed(line)
        self._unfinished = (self._unfinished + line)[-8192:]
        if self.scanner.directories and self.scanner.names:
            self.banners_line = number
        elif line.endswith((b"\n", b"\r")) or not line:
            if error := _WRAPPER_ERROR.search(self._unfinished):
                self.error_line = without_escapes(error[0].decode(errors="replace"))
            self._unfinished = b""
