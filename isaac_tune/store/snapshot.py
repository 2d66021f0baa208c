"""A sweep as someone other than its driver sees it: the journal, plus the progress of the runs in flight."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass

from isaac_tune.errors import ConfigError
from isaac_tune.model import Cause, Outcome, Progress, RunResult
from isaac_tune.store.driver_lock import has_driver
from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.journal import read_journal
from isaac_tune.store.paths import RunFolder, SweepFolder
from isaac_tune.store.records import (
    Record,
    decode_continued,
    decode_curve,
    decode_result,
    decode_usage,
    encode_continued,
    encode_curve,
    encode_usage,
)
from isaac_tune.store.state import Run, SweepState

DRIVER_GONE = "the sweep's driver went away"


@dataclass(frozen=True)
class Snapshot:
    folder: SweepFolder
    state: SweepState
    phase: str
    """running, finished, interrupted or failed."""
    seconds: float


def read_snapshot(folder: SweepFolder) -> Snapshot:
    is_running = has_driver(folder)  # asked first: a driver that ends in between has closed its journal by then
    if not folder.journal.is_file() and not is_running:
        inside = sorted(str(journal.parent) for journal in folder.root.glob("*/journal.jsonl"))
        hint = f"Did you mean {' or '.join(inside[:5])}?" if inside else "Give the sweep's --output_dir."
        raise ConfigError(f"{folder.root} holds no sweep: it has no {folder.journal.name}. {hint}")
    state = read_journal(folder.journal)
    live = (read_json(folder.live) or {}) if state.running() else {}
    for run in state.running():
        if run.live and run.id in live:
            run.live.add(_decode_progress(live[run.id]))
        if not is_running:
            run.finish(read_own_result(folder.run(run.id)) or lost_result(run, DRIVER_GONE, Cause.SWEEP))
    if is_running:
        return Snapshot(folder, state, "running", state.seconds_at(time.time()) if state.settings else 0.0)
    return Snapshot(folder, state, state.closed or "interrupted", state.seconds)


def read_longer_runs(folder: SweepFolder) -> list[Snapshot]:
    """What `isaac-tune continue` has made of the sweep, in the order in which it was begun."""
    journals = folder.longer_runs.glob(f"*/{folder.journal.name}")
    snapshots = [read_snapshot(SweepFolder(journal.parent)) for journal in journals]
    return sorted(snapshots, key=lambda snapshot: snapshot.state.created)


def encode_progress(running: list[Run]) -> Record:
    return {run.id: _encode_progress(run, run.live.progress) for run in running if run.live and run.live.progress}


def publish_progress(folder: SweepFolder, progress: Record) -> None:
    with contextlib.suppress(OSError):  # only `status` would miss it
        write_json(folder.live, progress)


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


def _encode_progress(run: Run, progress: Progress) -> Record:
    return {
        "started": progress.started,
        "last_step": progress.last_step,
        "length": progress.length,
        "start": progress.start,
        "metric": progress.metric,
        "curve": encode_curve(run.curve.condensed()),
        "usage": encode_usage(progress.usage),
        "continued": encode_continued(progress.continued),
    }


def _decode_progress(record: Record) -> Progress:
    curve = decode_curve(record["curve"])
    points = list(zip(curve.steps, curve.values, strict=True))
    return Progress(
        record["started"],
        points,
        {},
        record["last_step"],
        record["length"],
        record["metric"],
        usage=decode_usage(record.get("usage")),
        start=record.get("start", 0.0),
        point_seconds=curve.seconds,
        continued=decode_continued(record.get("continued")),
    )
