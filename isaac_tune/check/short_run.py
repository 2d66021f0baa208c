"""A trainer that is started only to be looked at, and then ended."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from isaac_tune.errors import ConfigError
from isaac_tune.model import Outcome, RunResult
from isaac_tune.run.dumps import dump_under
from isaac_tune.run.ending import RunEnding
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.store.paths import SweepFolder
from isaac_tune.trainers.trainer_config import TrainerConfig

_SECONDS_FOR_A_SAVE = 30.0


def scratch_folder() -> SweepFolder:
    """In the project, where a container's binds reach it."""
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
            first_scalar = first_scalar or (time.monotonic() if monitor.tracker.latest else None)
            if is_enough(monitor, time.monotonic() - first_scalar if first_scalar else 0.0):
                break
            monitor.wait(0.2)
    finally:
        result = monitor.close(RunEnding(Outcome.STOPPED, "the check had seen enough", patience=_SECONDS_FOR_A_SAVE))
    return result


def has_dumped(monitor: RunMonitor, work: Path, began: float) -> bool:
    """Whether its dump is there, and has been left alone for a second."""
    profile = monitor.tracker.profile
    if not dump_under(profile, work, began).tree:
        return False
    return not dump_under(profile, work, time.time() - 1).tree


def config_of(monitor: RunMonitor, work: Path, began: float) -> TrainerConfig:
    """A trainer that never logged may have dumped all the same."""
    config = monitor.tracker.config
    return config if config.dump else replace(config, dump=dump_under(monitor.tracker.profile, work, began).tree)
