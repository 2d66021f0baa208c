"""The batch script. It only holds the request, the set-up lines and one command: the logic is in slurm_job.py."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from isaac_tune.errors import ConfigError
from isaac_tune.launch.remote_command import RemoteCommand, plain_name

JOB_FILES = Path("logs", "slurm")

_WARNING_SECONDS = 90
_DESCRIBES_A_JOB = re.compile(r"SLURM_(?!CONF|JWT)|SLURMD_|CUDA_VISIBLE_DEVICES$")
_LONG_FORM = {"-a": "--array", "-J": "--job-name", "-N": "--nodes", "-n": "--ntasks", "-t": "--time", "-o": "--output"}
_REFUSED = {
    "--array": "--array N makes N separate clusters on one sweep's folder. For one cluster of N nodes, use --nodes N.",
    "--wrap": "--wrap is not needed. Put the command after --.",
}

Options = list[tuple[str, str | None]]


def read_sbatch_options(words: Sequence[str]) -> Options:
    options: Options = []
    for word in words:
        if re.search(r"[\x00-\x1f]", word):
            raise ConfigError(f"{word!r} holds a line break, which a batch script's options cannot. Remove it.")
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            options.append((name.replace("_", "-"), value if equals else None))
        elif re.match(r"-[A-Za-z]", word):
            options.append((_LONG_FORM.get(word[:2], word[:2]), word[2:] or None))
        elif options and options[-1][1] is None:
            options[-1] = (options[-1][0], word)
        else:
            raise ConfigError(f"{word!r} is no sbatch option. Put -- before the command: `... -- run --cfg_file F`.")
    for name, _ in options:
        if name in _REFUSED:
            raise ConfigError(_REFUSED[name])
    return options


def batch_script(
    options: Options, setup: Sequence[str], own_flags: Sequence[str], remote_command: RemoteCommand
) -> str:
    given = dict(options)
    ours: Options = [
        ("--job-name", plain_name(remote_command.name, 60)),
        ("--no-kill", None),
        ("--open-mode", "append"),
    ]
    if not any(name.startswith("--ntasks") for name in given):
        ours.append(("--ntasks-per-node", "1"))
    if "--no-requeue" not in given and "--requeue" not in given:
        ours.append(("--requeue" if remote_command.resumes else "--no-requeue", None))  # anything else would start over
    if remote_command.resumes:
        warning = min(_WARNING_SECONDS, _seconds(given.get("--time")) // 4 or _WARNING_SECONDS)
        ours.append(("--signal", f"B:USR1@{warning}"))
    added = [(name, value) for name, value in ours if name not in given]
    directives = [_directive(name, value) for name, value in [*options, *added]]
    command = shlex.join(
        [sys.executable, "-m", "isaac_tune", "slurm", "--in_batch_job", *own_flags, "--", *remote_command.words]
    )
    return "\n".join(
        ["#!/bin/bash -l" if setup else "#!/bin/bash", *directives, "", "set -e", *setup, f"exec {command}", ""]
    )


def save_script(script: str, name: str) -> Path:
    path = JOB_FILES / f"{plain_name(name, 60)}-{time.time_ns() // 1000}.sbatch"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script, errors="surrogateescape")
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}. Start from a folder that all nodes share.") from None
    return path


def require_slurm(program: str) -> None:
    if not shutil.which(program):
        raise ConfigError(
            f"{program} is not on the PATH. Run this on a login node, or add --dry-run to see the script."
        )


def sbatch(path: Path, wait: bool) -> tuple[str, subprocess.Popen[str]]:
    """The job's id, and the `sbatch` that ends with the job's exit code if it waits."""
    flags = ["--parsable", "--wait"] if wait else ["--parsable"]
    command = ["sbatch", *flags, str(path)]
    if wait and shutil.which("stdbuf"):
        command = ["stdbuf", "-oL", *command]  # or sbatch would hold the id back until the job is over
    environment = dict(os.environ)
    if "SLURM_JOB_ID" in environment:
        # The variables of this allocation would reach the new job, and be taken for that job's.
        environment = {name: value for name, value in environment.items() if not _DESCRIBES_A_JOB.match(name)}
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, env=environment)
    job_id = (process.stdout.readline() if process.stdout else "").strip().partition(";")[0]
    if not job_id and process.wait():
        raise ConfigError(f"sbatch refused the job, as it says above. The script is {path}.")
    return job_id, process


def _directive(name: str, value: str | None) -> str:
    if value is None:
        return f"#SBATCH {name}"
    if not re.fullmatch(r"[\w%+,./:=@\[\]-]+", value):
        value = '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    separator = "=" if name.startswith("--") else " "
    return f"#SBATCH {name}{separator}{value}"


def _seconds(limit: str | None) -> int:
    """Slurm's forms: minutes, minutes:seconds, hours:minutes:seconds, and days- before hours[:minutes[:seconds]]."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", limit or "")
    if not match:
        return 0
    days = match[1]
    parts = [int(part) for part in match[2].split(":")]
    starts_with_hours = days is not None or len(parts) == 3
    units = (3600, 60, 1) if starts_with_hours else (60, 1)
    return int(days or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
