"""Telling that a file has changed, without reading it."""

from __future__ import annotations

import os

Signature = list[int]
"""A file's size and time of change. It is a list, so that it equals itself after a trip through JSON."""


def signature_of(path: str) -> Signature:
    """Empty if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]
