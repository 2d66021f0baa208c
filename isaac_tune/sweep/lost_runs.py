"""Runs whose watcher was lost. Their trainers may live on for a moment, and even finish."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

from isaac_tune.model import RunResult
from isaac_tune.project.run_copy import remove_copy
from isaac_tune.run.results import salvage_result
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.lost_results import read_own_result
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run

_PATIENCE_SECONDS = 6.0


class LostRuns:
    """Holds each until its keeper has noted the trainer's end, or has had the time to end it out of our sight."""

    def __init__(self, folder: SweepFolder, run_ids: Iterable[str] = ()) -> None:
        self._folder = folder
        self._waiting: dict[str, tuple[float, str]] = {}
        for run_id in run_ids:
            self.add(run_id, "")

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[str]:
        return iter(self._waiting)

    def add(self, run_id: str, reason: str) -> None:
        self._waiting[run_id] = (time.monotonic() + _PATIENCE_SECONDS, reason)

    def take_quiet(self) -> Iterator[tuple[str, str]]:
        """The ids and reasons of those whose files will change no more."""
        for run_id, (deadline, reason) in list(self._waiting.items()):
            folder = self._folder.run(run_id)
            has_ended = folder.result.exists() or (folder.exit_code.exists() and folder.exit_code.stat().st_size)
            if has_ended or time.monotonic() > deadline:
                del self._waiting[run_id]
                yield run_id, reason

    def wait_until_quiet(self) -> None:
        while self._waiting:
            if not list(self.take_quiet()):
                time.sleep(0.05)


def recover_result(run: Run, spec: RunSpec) -> RunResult | None:
    """What the run's folder shows, if the run got to an end of its own."""
    result = read_own_result(spec.folder)
    if result is None:
        remove_copy(spec.folder)
        result = salvage_result(spec, run.launched)
    return result
