"""`execute_job`: one shell command, run to its end or until it has said where it logs."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

from isaac_tune.compat.job_text import shell_command
from isaac_tune.errors import ConfigError, LogExtractionError
from isaac_tune.process.console import DIRECTORY_BANNER, NAME_BANNER, OutputScanner
from isaac_tune.process.tree import ProcessTree
from isaac_tune.tasks import gpu_check
from isaac_tune.tasks.results import Echo, describe_exit
from isaac_tune.text import indent, without_escapes

_KEPT_BYTES = 64 * 2**20
_WRAPPER_ERROR = re.compile(rb"There was an error [^\r\n]*")


def execute_job(
    job_cmd: str,
    identifier_string: str = "job 0",
    test_mode: bool = False,
    extract_experiment: bool = False,
    persistent_dir: str | os.PathLike[str] | None = None,
    log_all_output: bool = False,
    max_lines_to_search_logs: int = 1000,
    max_time_to_search_logs: float = 200.0,
) -> JobOutput | dict[str, Any]:
    """Run a shell command in `persistent_dir`, and return its output. A last line is added if it failed.

    With `extract_experiment`, return `experiment_name`, `logdir`, `proc` and `result` as soon as the banners are
    printed. Otherwise the job is ended, with a `LogExtractionError`, or a `ValueError` if it reported an error first.
    With `test_mode`, run the GPU check in place of the command.
    """
    directory = Path(os.path.abspath(os.path.expanduser(persistent_dir or ".")))
    if not directory.is_dir():
        raise ConfigError(f"persistent_dir {directory} is not a folder. Make it first.")
    command = shlex.join([sys.executable, "-m", gpu_check.__name__]) if test_mode else job_cmd
    job = JobProcess(command, directory, Echo(identifier_string) if log_all_output else None)
    try:
        if test_mode or not extract_experiment:
            return _finished_output(job, identifier_string)
        _wait_for_banners(job, identifier_string, max_lines_to_search_logs, max_time_to_search_logs)
    except BaseException:
        job.terminate()
        job.wait()
        raise
    logdir = os.path.normpath(directory / os.path.expanduser(job.scanner.directories[0]))
    return {"experiment_name": job.scanner.names[0], "logdir": logdir, "proc": job, "result": job.output()}


class JobOutput(str):
    """A job's output, which also knows its exit code."""

    returncode: int


class JobProcess:
    """A running job, with the methods of `subprocess.Popen`. It ends when this program ends.

    The output is always read, so that the job never blocks. The last 64 MiB are kept.
    """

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
        """Signal every process of the job, as a request to end. Any that is left after a few seconds is killed."""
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
        """Output is scanned line by line, because it matters whether the error or the banners came first."""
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


def _finished_output(job: JobProcess, name: str) -> JobOutput:
    code, text = job.wait(), job.output()
    if code:
        if text and not text.endswith("\n"):
            text += "\n"
        text += f"[{name} failed: {describe_exit(code)}]\n"
    output = JobOutput(text)
    output.returncode = code
    return output


def _wait_for_banners(job: JobProcess, name: str, most_lines: int, most_seconds: float) -> None:
    deadline = time.monotonic() + most_seconds
    while True:
        code = job.wait_up_to(0.02)  # before the look, so that the last lines are never missed
        lines, banners_line = job.scanner.line_count, job.banners_line  # read once: another thread sets them
        if job.error_line:
            raise ValueError(f"{name}: {job.error_line}\n{indent(job.scanner.last_lines())}")
        if banners_line and banners_line <= most_lines:
            return
        if banners_line or lines > most_lines:
            when = f"within {most_lines:g} lines"
        elif code is not None:
            when = f"before it ended ({describe_exit(code)})"
        elif time.monotonic() > deadline:
            when = f"within {most_seconds:g} s"
        else:
            continue
        raise LogExtractionError(
            f"{name} did not print both {DIRECTORY_BANNER!r} and {NAME_BANNER!r} {when}. Its last lines:\n"
            + indent(job.scanner.last_lines() or ["(none)"])
        )
