"""The end of a run that is open in the journal: as its own folder has it, or else as lost."""

from __future__ import annotations

from dataclasses import replace

from isaac_tune.model import Cause, Outcome, Progress, RunResult
from isaac_tune.store.files import read_json
from isaac_tune.store.paths import RunFolder
from isaac_tune.store.records import decode_result
from isaac_tune.store.state import Run
from isaac_tune.text import size_text

_NEARLY_FULL = 0.8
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
    usage = progress.usage
    if cause is Cause.MACHINE and usage and usage.memory_limit and usage.memory > _NEARLY_FULL * usage.memory_limit:
        # Kubernetes kills the whole container, and so the watcher with the trainer.
        reason = (
            f"out of memory: it had used {size_text(usage.memory)} of {size_text(usage.memory_limit)}, and {reason}"
        )
        return replace(lost_result(run, reason, Cause.SWEEP, ended), outcome=Outcome.CRASHED, cause=None, usage=usage)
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
