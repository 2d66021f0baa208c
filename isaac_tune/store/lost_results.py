"""The end of a run that is open in the journal: as its own folder has it, or else as lost."""

from __future__ import annotations

from isaac_tune.model import Cause, Outcome, Progress, RunResult
from isaac_tune.store.files import read_json
from isaac_tune.store.paths import RunFolder
from isaac_tune.store.records import decode_result
from isaac_tune.store.state import Run

DRIVER_GONE = "the sweep's driver went away"


def read_own_result(folder: RunFolder) -> RunResult | None:
    stored = read_json(folder.result)
    try:
        return decode_result(stored["result"]) if stored else None
    except (KeyError, TypeError, ValueError):
        return None


def lost_result(run: Run, reason: str, cause: Cause, ended: float | None = None) -> RunResult:
    """The end of a run whose watcher never reported one."""
    progress = (run.live and run.live.progress) or Progress(started=run.launched)
    return RunResult(
        Outcome.INTERRUPTED,
        reason,
        cause,
        last_step=progress.last_step,
        started=progress.started,
        ended=ended,
        metric=progress.metric,
        curve=run.curve.condensed(),
        length=progress.length,
        start=progress.start,
        continued=progress.continued,
    )
