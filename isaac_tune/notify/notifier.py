"""The driver's end of `notify`: what is worth a message, and its words."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import IsaacTuneError, SweepInterrupted
from isaac_tune.notify.services import resolved_urls
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.diagnosis import RunFinding, diagnosis_lines
from isaac_tune.report.live import Display
from isaac_tune.report.observers import Observer
from isaac_tune.report.result import SweepResult
from isaac_tune.report.result_text import no_winner_text, score_text, verdict_lines
from isaac_tune.report.terms_text import bound_lines, cost_lines
from isaac_tune.report.wording import headline, params_text
from isaac_tune.store.driver_lock import FolderBusyError
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.text import count, duration, printable, shorten

_LIMITS_TO_A_STALL = 3
_PATIENCE_AT_THE_END = 15.0
_LONGEST_BODY = 1500


@contextlib.contextmanager
def notifying(
    sweep: ResolvedSweep, folder: SweepFolder, display: Display, stop: StopRequest
) -> Iterator[Notifier | None]:
    """Tells of any error that ends the sweep. None for a sweep without `notify`."""
    notifier = Notifier(sweep, folder, display) if sweep.unrecorded.notify else None
    try:
        yield notifier
    except BaseException as error:
        if notifier:
            notifier.tell_error(error, stop.was_asked)
        raise


class Notifier(Observer):
    def __init__(self, sweep: ResolvedSweep, folder: SweepFolder, display: Display) -> None:
        """Raises `ConfigError`."""
        urls = resolved_urls(sweep.unrecorded.notify)
        self._name = shorten(sweep.name, 100)
        self._place = f"{socket.gethostname()}:{folder.root}"
        self._display = display
        self._next_sign = 0.0
        # The sender's stderr is dropped: its errors and its libraries' logs could quote a URL.
        self._sender = subprocess.Popen(
            [sys.executable, "-m", "isaac_tune.notify.sender"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd=Path(__file__).parents[2],  # in the project, a file such as email.py would hide Python's own
            start_new_session=True,
        )
        self._listener = threading.Thread(target=self._show_problems, name="notify", daemon=True)
        self._listener.start()
        stall_seconds = _LIMITS_TO_A_STALL * max(sweep.process_response_timeout, sweep.data_freeze_threshold or 0)
        stall = f"No run has logged or ended for {duration(stall_seconds)}. It may lack a slot, or its runs may hang."
        death = "Its driver was killed. Finished runs are kept, and the same command resumes it."
        self._write(
            urls=urls,
            stall_seconds=stall_seconds,
            stall=self._message("has stalled", stall, "warning"),
            death=self._message("died", death, "failure") | {"is_last": True},
        )
        assert self._sender.stdin
        os.set_blocking(self._sender.stdin.fileno(), False)

    def run_progressed(self, run: Run) -> None:
        if run.live and run.live.progress and run.live.progress.points:
            self._show_life()

    def run_ended(self, run: Run) -> None:
        self._show_life()

    def defaults_have_fault(self, finding: RunFinding) -> None:
        text = "\n".join([*diagnosis_lines([finding]), "The sweep goes on. To end it, run `isaac-tune stop`."])
        self._write(**self._message("may have a broken task", text, "warning"))

    def tell_result(self, result: SweepResult) -> None:
        lines = [headline(result)]
        if result.best:
            lines += [
                f"Best {result.objective}: {score_text(result.best)}",
                params_text(result.best.params, result.varied_keys),
            ]
            lines += verdict_lines(result)
        else:
            lines.append(no_winner_text(result))
        if result.closest or (result.best and result.best.params):
            lines += [*bound_lines(result), *cost_lines(result)]
        lines += [f"{each.subject}, {each.severity}: {each.summary} {each.evidence}" for each in result.diagnosis]
        if result.warnings:
            lines.append(f"`isaac-tune status` shows {count(len(result.warnings), 'warning')}.")
        event = "finished" if result.state == "finished" else "was drained"
        self._close(self._message(event, "\n".join(lines), "success" if result.best else "warning"))

    def tell_error(self, error: BaseException, was_asked_for: bool) -> None:
        """Someone who ends a sweep themselves needs no message, and a sweep that runs already has not failed."""
        if was_asked_for or isinstance(error, KeyboardInterrupt | FolderBusyError):
            self._close({})
        elif isinstance(error, SweepInterrupted):
            is_ctrl_c = error.exit_code == 128 + signal.SIGINT
            self._close({} if is_ctrl_c else self._message("was interrupted", f"It was {error}", "warning"))
        else:
            text = str(error) if isinstance(error, IsaacTuneError) else f"{type(error).__name__}: {error}"
            self._close(self._message("failed", text, "failure"))

    def _message(self, event: str, text: str, kind: str) -> dict[str, Any]:
        body = f"{shorten(text, _LONGEST_BODY)}\n{self._place}"
        return {"title": printable(f"Sweep {self._name} {event}"), "body": printable(body), "kind": kind}

    def _show_life(self) -> None:
        if time.monotonic() >= self._next_sign:
            self._next_sign = time.monotonic() + 0.5
            self._write()

    def _write(self, **content: Any) -> None:
        assert self._sender.stdin
        with contextlib.suppress(OSError):
            self._sender.stdin.write(json.dumps(content).encode() + b"\n")

    def _show_problems(self) -> None:
        for line in self._sender.stdout or ():
            self._display.note(f"warning: {line.decode().strip()}")

    def _close(self, message: dict[str, Any]) -> None:
        """Waits for the sender, because a job's other processes end with the driver."""
        with self._sender:
            self._write(**message, is_last=True)
            try:
                has_failed = self._sender.wait(_PATIENCE_AT_THE_END) != 0
            except subprocess.TimeoutExpired:
                self._sender.kill()
                has_failed = True
            self._listener.join()
        if has_failed:
            self._display.note("warning: notify: the last message may not have arrived. Check the network.")
