"""The process that sends. It outlives a killed driver to say so, and no endpoint can hold up or harm the sweep.

Its input is lines of JSON: the settings, and then messages, or an empty object as a sign of life.
It prints a line for each message that did not arrive. Those lines never hold a URL.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import sys
import threading
from typing import Any

from isaac_tune.notify.services import send

_SECONDS_TO_LIVE_ALONE = 60


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)  # a scheduler signals every process of a job
    lines: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
    threading.Thread(target=_read_input, args=(lines,), daemon=True).start()
    settings = lines.get()
    if settings is None:
        return
    is_stalled = False
    while True:
        try:
            line = lines.get(timeout=None if is_stalled else settings["stall_seconds"])
            is_stalled = False
        except queue.Empty:
            line, is_stalled = settings["stall"], True
        if line is None:
            line = settings["death"]
        if "title" in line:
            _deliver(settings["urls"], line)
        if line.get("is_last"):
            return


def _read_input(lines: queue.SimpleQueue[dict[str, Any] | None]) -> None:
    with contextlib.suppress(ValueError), open(0, "rb", buffering=0, closefd=False) as source:
        for line in source:
            lines.put(json.loads(line))
    lines.put(None)
    signal.alarm(_SECONDS_TO_LIVE_ALONE)


def _deliver(urls: list[str], message: dict[str, Any]) -> None:
    for problem in send(urls, message["title"], message["body"], message["kind"]):
        with contextlib.suppress(OSError):  # the driver may be gone
            os.write(sys.stdout.fileno(), f"{problem}\n".encode())


if __name__ == "__main__":
    main()
