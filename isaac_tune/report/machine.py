"""This machine, as `isaac-tune doctor` shows it."""

from __future__ import annotations

import contextlib
import importlib.metadata
import os
import platform
import shutil
import socket
from pathlib import Path

import psutil

from isaac_tune.process.gpus import Gpus

_PACKAGES = ("isaac_tune", "ray", "optuna", "tensorboard", "torch", "py-spy", "mlflow-skinny", "isaaclab")
_PROGRAMS = ("isaaclab", "./isaaclab.sh", "sbatch", "kubectl")


def versions() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def machine_lines() -> list[str]:
    cpus, memory, disk = len(os.sched_getaffinity(0)), psutil.virtual_memory().total, shutil.disk_usage(".").free
    gpu_lines = _gpu_lines()
    packages = ", ".join(f"{name} {version}" for name, version in versions().items())
    programs = ", ".join(filter(None, map(shutil.which, _PROGRAMS)))
    lines = [
        f"Here: {socket.gethostname()}, {cpus} CPUs, {memory / 2**30:.0f} GiB, {disk / 2**30:.0f} GiB of disk",
        *gpu_lines,
        f"Versions: {packages}",
        f"Programs: {programs or 'no Isaac Lab, Slurm or kubectl'}",
    ]
    if _forbids_tracing():
        lines.append("Stacks: to name an idle run's line, run `sudo sysctl kernel.yama.ptrace_scope=0`")
    return lines


def _gpu_lines() -> list[str]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if gpus := Gpus(visible).describe():
        return [f"GPU: {gpu}" for gpu in gpus]
    if visible is None:
        return ["GPU: none found"]
    return [f"GPU: none found (CUDA_VISIBLE_DEVICES={visible!r})"]


def _forbids_tracing() -> bool:
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return os.geteuid() != 0 and scope.exists() and scope.read_text().strip() != "0"
