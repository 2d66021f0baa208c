"""Runs in place of a task, and says whether it would see exactly the GPUs that it reserved.

Its one argument is that number of GPUs; without it, any number is right. It exits 1 on a mismatch.
"""

from __future__ import annotations

import math
import os
import socket
import subprocess
import sys
from dataclasses import dataclass

from isaac_tune.text import count

_ANSWER_SECONDS = 60


def check(reserved: int | None) -> bool:
    try:
        problem = _find_problem(reserved, _installed_gpus())
    except _NoAnswer as reason:
        _tell(f"There is no GPU on {socket.gethostname()}: {reason}.")
        problem = f"it reserved {count(reserved, 'GPU')}, but the node has no GPU ({reason})." if reserved else None
    if problem:
        _tell(f"GPU check failed: {problem}")
    return problem is None


@dataclass(frozen=True)
class _Gpu:
    name: str
    free_mib: str
    serial: str

    def __str__(self) -> str:
        # Consumer and virtual GPUs answer "[N/A]", so a serial number never identifies one.
        memory = f"{self.free_mib} MiB free" if self.free_mib.isdigit() else "free memory unknown"
        has_serial = self.serial.strip("[]") not in ("N/A", "Not Supported", "")
        serial = f"serial {self.serial}" if has_serial else "no serial number"
        return f"{self.name}, {memory}, {serial}"


class _NoAnswer(Exception):
    pass


def _query(columns: str) -> list[str]:
    command = ["nvidia-smi", f"--query-gpu={columns}", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_ANSWER_SECONDS)
    except FileNotFoundError:
        raise _NoAnswer("nvidia-smi is not installed") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _NoAnswer(f"nvidia-smi did not answer: {error}") from None
    if done.returncode:
        raise _NoAnswer(f"nvidia-smi failed: {' '.join((done.stdout + done.stderr).split())[:300]}")
    return [line.strip() for line in done.stdout.splitlines() if line.strip()]


def _installed_gpus() -> list[_Gpu]:
    rows = [line.rsplit(",", 2) for line in _query("name,memory.free,serial")]
    gpus = [_Gpu(*map(str.strip, row)) for row in rows if len(row) == 3]
    if not gpus:
        raise _NoAnswer("nvidia-smi lists none")
    return gpus


def _describe(device: str, gpus: list[_Gpu]) -> str | None:
    """CUDA_VISIBLE_DEVICES names a device by its index, or by the start of its UUID."""
    if device.startswith("MIG-"):
        return "a MIG slice"
    if device.isdecimal():
        return str(gpus[int(device)]) if int(device) < len(gpus) else None
    return next((str(gpu) for gpu, uuid in zip(gpus, _query("uuid"), strict=False) if uuid.startswith(device)), None)


def _count_by_torch() -> int | None:
    try:
        import torch
    except (ImportError, OSError):
        _tell("torch cannot be imported here, so its view is not checked.")
        return None
    if not (torch.version.cuda or torch.version.hip):
        _tell("This torch is built without CUDA, so its view is not checked, and it could not train on a GPU.")
        return None
    _tell(f"torch sees {count(torch.cuda.device_count(), 'GPU')}.")
    return int(torch.cuda.device_count())


def _find_problem(reserved: int | None, gpus: list[_Gpu]) -> str | None:
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = list(map(str, range(len(gpus)))) if setting is None else setting.replace(",", " ").split()
    shown = "unset" if setting is None else repr(setting)
    _tell(f"nvidia-smi lists {count(len(gpus), 'GPU')} on {socket.gethostname()}; CUDA_VISIBLE_DEVICES is {shown}.")
    devices = [] if devices == ["-1"] else devices
    for device in devices:
        if (description := _describe(device, gpus)) is None:
            return (
                f"it was given GPU {device}, which nvidia-smi does not list. Check the node's `ray start --num-gpus`."
            )
        _tell(f"GPU {device}: {description}")
    if reserved is not None and len(devices) != reserved:
        return (
            f"it reserved {count(reserved, 'GPU')} but is shown {len(devices)}. Check what sets CUDA_VISIBLE_DEVICES."
        )
    if (by_torch := _count_by_torch()) not in (None, len(devices)):
        return f"it is shown {count(len(devices), 'GPU')} but torch sees {by_torch}. Check torch against the driver."
    _tell(f"GPU check passed: it is shown {len(devices)} of {count(len(gpus), 'GPU')}.")
    return None


def _tell(line: str) -> None:
    sys.stdout.write(line + "\n")


if __name__ == "__main__":
    reserved_gpus = math.ceil(float(sys.argv[1])) if sys.argv[1:] else None
    sys.exit(0 if check(reserved_gpus) else 1)
