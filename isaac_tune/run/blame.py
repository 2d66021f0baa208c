"""Whose fault a crash is, by its message."""

from __future__ import annotations

import re

from isaac_tune.model import Cause, RunResult

OUT_OF_MEMORY = re.compile(
    r"out of memory|OutOfMemory|\bMemoryError|bad_alloc|can't allocate memory|Cannot allocate memory|"
    r"CUBLAS_STATUS_ALLOC_FAILED|OUT_OF_DEVICE_MEMORY|RESOURCE_EXHAUSTED|Failed to allocate \d+ bytes",
    re.IGNORECASE,
)
MACHINE_FAULT = re.compile(
    r"uncorrectable (ECC|NVLink) error|busy or unavailable|fallen off the bus|Driver/library version mismatch|"
    r"No space left on device|Disk quota exceeded|Stale file handle|Input/output error|"
    # What torch.save says on a full disk.
    r"unexpected pos \d+ vs \d+|PytorchStreamWriter failed writing|basic_ios::clear: iostream error"
)
PORT_IN_USE = re.compile(r"address already in use|EADDRINUSE", re.IGNORECASE)
BROKEN_CODE = re.compile(r"\b(Syntax|Indentation|Tab|Import|ModuleNotFound)Error\b|can't open file|cannot start ")
"""No seed causes these."""


def is_port_conflict(result: RunResult) -> bool:
    return result.cause is Cause.MACHINE and bool(PORT_IN_USE.search(result.reason or ""))
