"""A trainer that is started on this machine only to be looked at, and then ended."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.model import Outcome, RunPlan, RunResult
from isaac_tune.process.gpus import Gpus
from isaac_tune.resources import NodeInfo
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.probe import config_of, has_dumped
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.paths import SweepFolder
from isaac_tune.sweep.project_source import Project
from isaac_tune.sweep.run_specs import RunSpecs

_SECONDS_FOR_A_SAVE = 30.0
_LONGEST_WAIT = 180.0


def scratch_folder() -> SweepFolder:
    """A new folder in the project, where a container's binds reach it."""
    try:
        Path("logs").mkdir(exist_ok=True)
        return SweepFolder.at(tempfile.mkdtemp(prefix="check-", dir="logs"))
    except OSError as error:
        raise ConfigError(f"cannot write under logs/: {error.strerror}. Start in a folder of your own.") from None


def remove_scratch_folder(folder: SweepFolder) -> None:
    shutil.rmtree(folder.root, ignore_errors=True)
    with contextlib.suppress(OSError):
        folder.root.parent.rmdir()


def watch(monitor: RunMonitor, is_enough: Callable[[RunMonitor, float], bool]) -> RunResult:
    first_scalar = None
    try:
        while not isinstance(monitor.poll(), RunResult):
            if not first_scalar and monitor.reader.latest:
                first_scalar = time.monotonic()
            seconds_logging = time.monotonic() - first_scalar if first_scalar else 0.0
            if is_enough(monitor, seconds_logging):
                break
            monitor.wait(0.2)
    finally:
        result = monitor.close(RunEnding(Outcome.STOPPED, "the check had seen enough", patience=_SECONDS_FOR_A_SAVE))
    return result


@contextlib.contextmanager
def defaults_spec(sweep: ResolvedSweep, project_dir: Path) -> Iterator[RunSpec]:
    """For a run of the defaults, in a folder that is deleted afterwards."""
    folder = scratch_folder()
    try:
        specs = RunSpecs(sweep, folder, project_dir)
        yield specs.spec(specs.new_run("0001", RunPlan({})), Project(sweep, folder, project_dir).take_snapshot())
    finally:
        remove_scratch_folder(folder)


def task_defaults(sweep: ResolvedSweep, keys: Mapping[str, str], project_dir: Path) -> dict[str, Any] | None:
    """`keys` gives each name's place in the dump. None if the trainer dumps nothing in time. Raises `OSError`."""
    with defaults_spec(sweep, project_dir) as spec:
        began = time.time()

        def is_enough(monitor: RunMonitor, _seconds_logging: float) -> bool:
            is_late = time.time() - began > _LONGEST_WAIT
            return is_late or has_dumped(monitor, spec, began)

        monitor = RunMonitor(spec)
        watch(monitor, is_enough)
        return config_of(monitor, spec, began).dumped_values(keys) or None


def visible_gpus() -> list[str]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return [str(index) for index in range(len(Gpus(None)))]
    return [name for name in visible.replace(",", " ").split() if name != "-1"]


def this_node() -> NodeInfo:
    return NodeInfo("", "", len(os.sched_getaffinity(0)), len(visible_gpus()))
