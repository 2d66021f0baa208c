"""`requests/`: how a command on any host asks something of the driver, which alone writes the journal."""

from __future__ import annotations

import contextlib
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isaac_tune.errors import ConfigError, StorageError
from isaac_tune.store.driver_lock import has_driver
from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.paths import SweepFolder

_PATIENCE_SECONDS = 75.0  # NFS may hide a new file for a minute


@dataclass(frozen=True)
class Request:
    id: str
    content: dict[str, Any]


def ask_driver(folder: SweepFolder, **content: Any) -> str | None:
    """The driver's answer, or None if the request is left for the next driver. A refusal raises `ConfigError`."""
    request_id = f"{time.time_ns()}-{secrets.token_hex(4)}"
    answer_file = _answer_file(folder, request_id)
    try:
        folder.requests.mkdir(exist_ok=True)
        write_json(_request_file(folder, request_id), content)
    except OSError as error:
        raise StorageError(f"cannot write to {folder.requests}: {error.strerror}. Check its permissions.") from None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not answer_file.exists() and has_driver(folder) and time.monotonic() < deadline:
        time.sleep(0.1)
    answer = read_json(answer_file)
    if answer is None:
        return None
    answer_file.unlink(missing_ok=True)
    if answer["is_refused"]:
        raise ConfigError(answer["text"])
    return str(answer["text"])


def waiting_requests(folder: SweepFolder) -> list[Request]:
    """The oldest first."""
    try:
        files = sorted(folder.requests.glob("*.request"))
    except OSError:
        return []
    requests = []
    for file in files:
        if content := read_json(file):
            requests.append(Request(file.stem, content))
    return requests


def answer_request(folder: SweepFolder, request: Request, text: str, is_refused: bool) -> None:
    with contextlib.suppress(OSError):  # the journal has it, so it is not carried out twice
        write_json(_answer_file(folder, request.id), {"text": text, "is_refused": is_refused})
        _request_file(folder, request.id).unlink()


def _request_file(folder: SweepFolder, request_id: str) -> Path:
    return folder.requests / f"{request_id}.request"


def _answer_file(folder: SweepFolder, request_id: str) -> Path:
    return folder.requests / f"{request_id}.answer"
