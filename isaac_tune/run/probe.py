"""A short start of the trainer: to read the task's own weights from its dump, or to see how its run begins."""

from __future__ import annotations

import contextlib
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from isaac_tune.clock import AwakeClock
from isaac_tune.model import Outcome, RunResult
from isaac_tune.run.adoption import has_shown_enough, proven_twin
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.setup import dump_under
from isaac_tune.run.spec import RunSpec, Twin
from isaac_tune.store.paths import RunFolder
from isaac_tune.trainers.rewards import RewardConfig
from isaac_tune.trainers.trainer_config import TrainerConfig

_HAS_DUMPED = RunEnding(Outcome.STOPPED, "it had dumped its configuration", patience=0)


class Probe:
    def __init__(self, spec: RunSpec, clock: Callable[[], AwakeClock] = AwakeClock, twins: Sequence[Twin] = ()) -> None:
        self._twins = twins
        self.began = time.time()
        self.monitor = RunMonitor(spec, clock)
        self._spec = spec

    def poll(self) -> bool:
        """Whether it is over."""
        if isinstance(self.monitor.poll(), RunResult):
            return True
        if self._twins:
            is_over = has_shown_enough(self.monitor.reader, self._twins)
        else:
            is_over = has_dumped(self.monitor, self._spec, self.began)
        if is_over:
            self.monitor.end(_HAS_DUMPED)
        return False

    def twin(self) -> Twin | None:
        """Ask once it is over, and before `finish`."""
        return proven_twin(self.monitor.reader, self._twins) if self._twins else None

    def finish(self, run: RunFolder) -> dict[str, float] | RunResult:
        """The weights by key. If it did not get as far as to show them, its result and its output are the run's."""
        reader, result = self.monitor.reader, self.monitor.poll()
        assert isinstance(result, RunResult)
        config = config_of(self.monitor, self._spec, self.began)
        has_shown_them = bool(config.dump or reader.latest)
        if not has_shown_them:
            with contextlib.suppress(OSError):
                self._spec.folder.output.replace(run.output)
        shutil.rmtree(self._spec.folder.root, ignore_errors=True)
        if has_shown_them:
            return RewardConfig(reader.setup.profile.rewards, config).weights
        warning = "It ended in a short first start, which was to read the task's own configuration."
        return replace(result, checkpoint=None, log_dir=None, warnings=[*result.warnings, warning])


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
