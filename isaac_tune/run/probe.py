"""A short start of the trainer without the searched weights, only to read the task's own from its dump."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from dataclasses import replace

from isaac_tune.clock import AwakeClock
from isaac_tune.model import Outcome, RunResult
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.setup import dump_under
from isaac_tune.run.spec import RunSpec
from isaac_tune.trainers.rewards import RewardConfig
from isaac_tune.trainers.trainer_config import TrainerConfig

_HAS_DUMPED = RunEnding(Outcome.STOPPED, "it had dumped its configuration", patience=0)


class Probe:
    def __init__(self, spec: RunSpec, clock: Callable[[], AwakeClock] = AwakeClock) -> None:
        self.began = time.time()
        self.monitor = RunMonitor(spec, clock)
        self._spec = spec

    def poll(self) -> bool:
        """Whether it is over."""
        if isinstance(self.monitor.poll(), RunResult):
            return True
        if has_dumped(self.monitor, self._spec, self.began):
            self.monitor.end(_HAS_DUMPED)
        return False

    def finish(self) -> dict[str, float] | None:
        """The weights by key, or None if it did not get as far as to show them. Its folder is deleted."""
        config = config_of(self.monitor, self._spec, self.began)
        shutil.rmtree(self._spec.folder.root, ignore_errors=True)
        reader = self.monitor.reader
        return RewardConfig(reader.setup.profile.rewards, config).weights if config.dump or reader.latest else None


def has_dumped(monitor: RunMonitor, spec: RunSpec, began: float) -> bool:
    """Whether the trainer has logged, or its dump is there and has been left alone for a second."""
    if monitor.reader.latest:
        return True
    profile, work = monitor.reader.setup.profile, spec.folder.work
    if not dump_under(profile, work, began).tree:
        return False
    return not dump_under(profile, work, time.time() - 1).tree


def config_of(monitor: RunMonitor, spec: RunSpec, began: float) -> TrainerConfig:
    """A trainer that never logged may have dumped all the same."""
    config = monitor.reader.setup.config
    if config.dump:
        return config
    return replace(config, dump=dump_under(monitor.reader.setup.profile, spec.folder.work, began).tree)
