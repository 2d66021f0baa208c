"""`execute_job`: one shell command, run to its end or until it has said where it logs."""

from __future__ import annotations

import os
import shlex
import sys
import time
from pathlib import Path
from typing import Any

from isaac_tune.compat.job_process import JobProcess
from isaac_tune.errors import ConfigError, LogExtractionError
from isaac_tune.process.console import DIRECTORY_BANNER, NAME_BANNER
from isaac_tune.tasks import gpu_check
from isaac_tune.tasks.results import describe_exit
from isaac_tune.tasks.transcript import Echo
from isaac_tune.text import indent


class JobOutput(str):
    """A job's output, which also knows its exit code."""

    returncode: int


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
        lines, banners_line = job.scanner.line_count, job.banners_line  # once: another thread sets them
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
