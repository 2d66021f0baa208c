"""The task's own settings, from the configuration that its trainer dumps as it starts."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from isaac_tune.check.short_run import config_of, has_dumped, remove_scratch_folder, scratch_folder, watch
from isaac_tune.config.sweep import Sweep
from isaac_tune.model import RunPlan
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.sweep.project_source import Project
from isaac_tune.sweep.run_specs import RunSpecs

LONGEST_WAIT = 180.0


def task_defaults(sweep: Sweep, keys: Mapping[str, str], project_dir: Path) -> dict[str, Any] | None:
    """`keys` gives each name's place in the dump. None if the trainer dumps nothing in time. Raises `OSError`."""
    folder, plan = scratch_folder(), RunPlan({})
    try:
        specs = RunSpecs(sweep, folder, project_dir)
        spec = specs.spec(specs.new_run("0001", plan), Project(sweep, folder, project_dir).take_snapshot())
        work, began = spec.folder.work, time.time()

        def is_enough(monitor: RunMonitor, _seconds_logging: float) -> bool:
            is_late = time.time() - began > LONGEST_WAIT
            return is_late or bool(monitor.tracker.latest) or has_dumped(monitor, work, began)

        monitor = RunMonitor(spec)
        watch(monitor, is_enough)
        return config_of(monitor, work, began).dumped_values(keys) or None
    finally:
        remove_scratch_folder(folder)
