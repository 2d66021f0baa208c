"""Reading a run again from its folder, when its watcher is gone."""

from __future__ import annotations

from pathlib import Path

from isaac_tune.run.discovery import event_files_under
from isaac_tune.run.lineage import Lineage, read_lineage
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.tracker import Tracker
from isaac_tune.run.training_time import Suspensions


def replay(spec: RunSpec, started: float) -> Tracker:
    lineage = read_lineage(spec.folder) or Lineage()
    tracker = Tracker(spec, started, lineage.origin, Suspensions(lineage.suspensions))
    tracker.follow([*sorted(event_files_under(spec.folder.work)), *map(Path, lineage.event_files)])
    tracker.read(final=True)
    return tracker
