"""`live.json`: what the driver knows of the runs in flight, for those who look on."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from isaac_tune.model import LiveFigures, Progress
from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import Record, decode, decode_curve, encode, encode_curve
from isaac_tune.store.state import Run

_SECONDS_LEFT = "seconds_left"
"""The one key that is no run's id."""


@dataclass(frozen=True)
class LiveFile:
    progress: dict[str, Progress] = field(default_factory=dict)
    figures: dict[str, LiveFigures] = field(default_factory=dict)
    seconds_left: float | None = None


def encode_live(running: list[Run], figures: Mapping[str, LiveFigures], seconds_left: float | None) -> Record:
    record: Record = {}
    for run in running:
        if run.live and run.live.progress:
            record[run.id] = _encode_progress(run, run.live.progress) | {"figures": vars(figures[run.id])}
    record[_SECONDS_LEFT] = seconds_left
    return record


def publish_live(folder: SweepFolder, content: Record) -> None:
    with contextlib.suppress(OSError):  # only those who look on would miss it
        write_json(folder.live, content)


def read_live(folder: SweepFolder) -> LiveFile:
    runs = read_json(folder.live) or {}
    seconds_left = runs.pop(_SECONDS_LEFT, None)
    return LiveFile(
        {run_id: _decode_progress(record) for run_id, record in runs.items()},
        {run_id: LiveFigures(**record.get("figures", {})) for run_id, record in runs.items()},
        seconds_left,
    )


def _encode_progress(run: Run, progress: Progress) -> Record:
    shown = replace(progress, points=(), point_seconds=(), latest={}, dumped=None, mistakes=(), warnings=())
    return {**encode(replace(shown, replaces_points=False)), "curve": encode_curve(run.curve.condensed())}


def _decode_progress(record: Record) -> Progress:
    curve = decode_curve(record["curve"])
    points = list(zip(curve.steps, curve.values, strict=True))
    return replace(decode(Progress, record), points=points, point_seconds=curve.seconds)
