"""A sweep as someone other than its driver sees it: the journal, plus the progress of the runs in flight."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from isaac_tune.errors import ConfigError
from isaac_tune.model import Cause, LiveFigures, Outcome, Progress, RunResult, Usage
from isaac_tune.store.driver_lock import has_driver
from isaac_tune.store.files import read_json
from isaac_tune.store.journal import JournalReader
from isaac_tune.store.live_file import read_live
from isaac_tune.store.migrate import upgraded_result
from isaac_tune.store.paths import RunFolder, SweepFolder
from isaac_tune.store.records import decode_result
from isaac_tune.store.state import LiveRun, Run, SweepState
from isaac_tune.text import size_text

_NEARLY_FULL = 0.8
DRIVER_GONE = "the sweep's driver went away"


@dataclass(frozen=True)
class StoredSweep:
    folder: SweepFolder
    state: SweepState
    phase: str
    """running, finished, interrupted or failed."""
    seconds: float
    figures: Mapping[str, LiveFigures] = field(default_factory=dict)
    """For each run in flight."""
    seconds_left: float | None = None


def read_sweep(folder: SweepFolder) -> StoredSweep:
    return SweepFollower(folder).look()


class SweepFollower:
    """A look reads only what is new. It changes the state that the look before it gave."""

    def __init__(self, folder: SweepFolder) -> None:
        self._folder = folder
        self._journal = JournalReader(folder.journal)
        self._has_guessed_ends = False
        self._running: list[Run] = []
        self._seen: tuple[SweepState, int, bool] | None = None
        self._causes_in_flight: list[tuple[str, str]] = []
        self.changes = 0
        """Counts the looks that found more than the progress of the runs in flight."""

    def look(self) -> StoredSweep:
        folder = self._folder
        is_running = has_driver(folder)  # asked first: a driver that ends in between has closed its journal by then
        try:
            has_journal = folder.journal.is_file()
        except OSError as error:
            raise ConfigError(f"cannot read {folder.root}: {error.strerror}.") from None
        if not has_journal and not is_running:
            raise _no_sweep(folder)
        state = self._catch_up(is_running)
        live = read_live(folder)
        for run in self._running:
            run.live = LiveRun()
            if run.id in live.progress:
                run.live.add(live.progress[run.id])
        causes = [(run.id, finding.cause) for run in self._running for finding in run.findings]
        if causes != self._causes_in_flight:
            self._causes_in_flight = causes
            self.changes += 1
        if is_running:
            figures = {run.id: live.figures.get(run.id, LiveFigures()) for run in self._running}
            seconds = state.seconds_at(time.time()) if state.has_begun else 0.0
            return StoredSweep(folder, state, "running", seconds, figures, live.seconds_left)
        while self._running:
            run = self._running.pop()
            state.guess_end(run, read_own_result(folder.run(run.id)) or lost_result(run, DRIVER_GONE, Cause.SWEEP))
            self._has_guessed_ends = True
        return StoredSweep(folder, state, state.closed or "interrupted", state.seconds)

    def _catch_up(self, is_running: bool) -> SweepState:
        state = self._journal.catch_up()
        if self._seen == (state, self._journal.size, is_running):
            return state
        if self._has_guessed_ends:  # the next driver knows better
            self._has_guessed_ends = False
            self._journal.start_over()
            state = self._journal.catch_up()
        self._seen = (state, self._journal.size, is_running)
        self._running = state.running()
        self.changes += 1
        return state


def read_longer_runs(folder: SweepFolder) -> list[StoredSweep]:
    """What `isaac-tune continue` has made of the sweep, in the order in which it was begun."""
    journals = folder.longer_runs.glob(f"*/{folder.journal.name}")
    stored_sweeps = [read_sweep(SweepFolder(journal.parent)) for journal in journals]
    return sorted(stored_sweeps, key=lambda stored: stored.state.created)


def read_own_result(folder: RunFolder) -> RunResult | None:
    stored = read_json(folder.result)
    try:
        return decode_result(upgraded_result(stored["result"], launched=0.0)) if stored else None
    except (KeyError, TypeError, ValueError):
        return None


def lost_result(run: Run, reason: str, cause: Cause, ended: float | None = None) -> RunResult:
    """The end of a run whose watcher never reported one."""
    progress = (run.live and run.live.progress) or Progress(started=run.launched)
    usage = progress.usage
    if cause is Cause.MACHINE and (memory_used := _nearly_full_memory(usage)):
        # Kubernetes kills the whole container, and so the watcher with the trainer.
        reason = f"out of memory: it had used {memory_used}, and {reason}"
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
        findings=progress.findings or None,
    )


def _nearly_full_memory(usage: Usage | None) -> str | None:
    """A text such as `15 GiB of 16 GiB`, if the run came close to its container's limit."""
    if usage is None or not usage.memory_limit:
        return None
    if usage.memory <= _NEARLY_FULL * usage.memory_limit:
        return None
    return f"{size_text(usage.memory)} of {size_text(usage.memory_limit)}"


def _no_sweep(folder: SweepFolder) -> ConfigError:
    inside = sorted(str(journal.parent) for journal in folder.root.glob("*/journal.jsonl"))
    hint = f"Did you mean {' or '.join(inside[:5])}?" if inside else "Give the sweep's --output_dir."
    return ConfigError(f"{folder.root} holds no sweep: it has no {folder.journal.name}. {hint}")
