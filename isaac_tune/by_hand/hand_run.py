"""One run that was started by hand: what it is, how far it got, and its curves."""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import psutil

from isaac_tune.arithmetic import plain_name
from isaac_tune.by_hand.code import RecordedCode, read_code
from isaac_tune.diagnosis.signals import Signals
from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.model import is_number
from isaac_tune.run.setup import RunSetup
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.whole_curves import WholeCurves
from isaac_tune.sources.source import Source
from isaac_tune.sources.whole_file import Condenser, Series
from isaac_tune.store.files import read_json
from isaac_tune.store.paths import RunFolder
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.records import setup_id
from isaac_tune.trainers.resolution import TrainerProfiles
from isaac_tune.trainers.trainer_config import TrainerConfig

_LOST_TAIL = 0.02
"""Of its length. Some libraries never write their last scalars."""
_LEAST_SILENCE = 120.0
_PACE_FACTOR = 5
_STRIDES_BEFORE_FIRST_SCALAR = 3

State = Literal["finished", "unfinished", "running", "unknown"]


@dataclass(frozen=True)
class Logs:
    """What was found of one run."""

    folder: Path
    profile: Profile
    dump: Mapping[str, Any]
    sources: Sequence[Source]
    tags: Mapping[str, Condenser]


class HandRun(WholeCurves):
    def __init__(self, logs: Logs) -> None:
        spec = RunSpec(_noted_command(logs), RunFolder(logs.folder), logs.folder, TrainerProfiles(logs.profile))
        setup = RunSetup(spec, 0.0, None)
        setup.take_dump(logs.dump, logs.folder)
        super().__init__(spec, setup, logs.tags)
        self.folder = logs.folder
        self.settings = setup.settings
        self.source_files = [source.path for source in logs.sources]
        self.env_steps_per_step = self.config.evaluate(self.profile.env_steps or ["1"])
        """None if it is not known."""
        self._first_logged = min(each.first_time for each in logs.tags.values())
        self.started = min([self._first_logged, *_dump_times(logs)])
        self.ended = max(float(each.series.times[-1]) for each in logs.tags.values())
        self._stride = (self.last_step - self.clock.first_step) / max(1, self.clock.count - 1)
        self._writer = logs.sources[-1].writer

    @cached_property
    def code(self) -> RecordedCode:
        return read_code(self.folder, self.profile.records.code)

    @cached_property
    def reward_settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if self.profile.shapes_reward(key)}

    @cached_property
    def configuration(self) -> object:
        """Equal for runs that are known to differ only in their seed. A dump that lacks even that may lack more."""
        has_whole_dump = all(section in self.config.dump for section in self.profile.config_dump if section)
        if self.is_resumed or self.seed is None or not has_whole_dump:
            return self
        return self.profile.name, self.task, setup_id(self.settings, ()), self.code.id

    @property
    def env_steps(self) -> float:
        """How much it has trained, in its own steps if their size is not known."""
        return (self.last_step - self.profile.step_before_the_first) * (self.env_steps_per_step or 1)

    @cached_property
    def task(self) -> str | None:
        records = self.profile.records
        manifest = read_json(self.folder / records.manifest) if records.manifest else None
        config = TrainerConfig(Arguments(), {**self.config.dump, "manifest": manifest})
        for name in map(config.look_up, records.task):
            if isinstance(name, str) and name:
                return name.rstrip("/").rpartition("/")[2]
        return None

    @cached_property
    def seed(self) -> int | None:
        """A trainer that is given a negative seed draws one."""
        for seed in map(TrainerConfig(Arguments(), self.config.dump).look_up, self.profile.records.seed):
            if is_number(seed) and seed >= 0:
                return int(seed)
        return None

    @property
    def is_resumed(self) -> bool:
        is_recorded = any(map(self.config.look_up, self.profile.records.resumed))
        takes_checkpoint = self.config.arguments.has("--checkpoint")
        return is_recorded or takes_checkpoint or self._counts_on

    @property
    def is_whole(self) -> bool:
        """Whether it trained from the start to its end, as far as can be told."""
        return self.state in ("finished", "unknown") and not self.is_resumed

    @property
    def counts_all_its_steps(self) -> bool:
        """False if it went on from a checkpoint, and counted from 0 again."""
        return not self.is_resumed or self._counts_on

    @cached_property
    def length(self) -> float | None:
        """The step at which it was to end."""
        length = self.config.evaluate(self.profile.length)
        if length is not None and self._begins_late and self.profile.length_after_resume == "additional":
            return self.first_step + length
        return length

    @cached_property
    def state(self) -> State:
        if self.length is not None:
            shortfall = self.length - self.last_step
            if shortfall < self._stride or shortfall <= _LOST_TAIL * (self.length - self.first_step):
                return "finished"
        pace = (self.ended - self._first_logged) / max(1, self.clock.count - 1)
        is_recent = time.time() - self.ended < max(_LEAST_SILENCE, _PACE_FACTOR * pace)
        if is_recent and not self._is_writer_gone():
            return "running"
        return "unknown" if self.length is None else "unfinished"

    def own_signals(self) -> Signals:
        share_done = 0.0 if self.state == "running" else 1.0
        if self.state != "finished" and self.length:
            share_done = self.last_step / self.length
        return self.signals(share_done, began_untrained=not self.is_resumed or self.clock.has_gone_on)

    def curve(self, name: str) -> Series | None:
        """Libraries have other tags for the same success, or the same length of an episode."""
        rewards = self.profile.rewards
        alike = next((tags for tags in (rewards.success, rewards.episode_length) if name in tags), [])
        for tag in [name, *alike]:
            if tag in self.curves:
                return self.curves[tag]
        return next((series for tag, series in self.curves.items() if sanitise_tag(tag) == name), None)

    def values_of(self, keys: Mapping[str, str]) -> dict[str, Any]:
        """`keys` has, for each name, its key in the dump."""
        found = self.config.dumped_values(keys) or {}
        lacking = {name: plain_name(key) for name, key in keys.items() if name not in found}
        return found | (self.config.dumped_values(lacking) or {})

    @property
    def _counts_on(self) -> bool:
        """Whether its steps go on from those of an earlier start."""
        return self.clock.has_gone_on or self._begins_late

    @property
    def _begins_late(self) -> bool:
        """Only for a library that is known to log from its start."""
        logs_from_start = self.profile.progress_tags is not None and bool(self.profile.resume_args)
        goes_on = self.profile.steps_after_resume == "go_on"
        return logs_from_start and goes_on and self.first_step > _STRIDES_BEFORE_FIRST_SCALAR * max(1.0, self._stride)

    def _is_writer_gone(self) -> bool:
        writer = self._writer
        return writer is not None and writer.host == socket.gethostname() and not psutil.pid_exists(writer.pid)


def _dump_times(logs: Logs) -> list[float]:
    """Only for a text file: all of its rows bear the time of the last one, so they do not show when the run began."""
    if not logs.profile.scalars.is_text:
        return []
    with contextlib.suppress(OSError):
        patterns = logs.profile.config_dump.values()
        return [path.stat().st_mtime for pattern in patterns for path in logs.folder.glob(pattern)]
    return []


def _noted_command(logs: Logs) -> Arguments:
    if logs.profile.records.command:
        with contextlib.suppress(OSError):
            return Arguments.parse((logs.folder / logs.profile.records.command).read_text(errors="replace").split())
    return Arguments()
