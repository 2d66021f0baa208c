"""A run's scalars, folded into its learning curve and how far it has come."""

from __future__ import annotations

import heapq
from array import array
from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path

from isaac_tune.metrics.event_file import EventFile
from isaac_tune.metrics.reader import THROUGHPUT, MetricReader
from isaac_tune.metrics.step_rate import StepRate
from isaac_tune.model import Curve
from isaac_tune.trainers.config_dump import TrainerConfig, find_dump_folder
from isaac_tune.trainers.profiles import OTHER_TRAINER, Profile, profile_of_command, profile_of_log_path


class Tracker:
    """Reads a run's event files as they grow.

    The curve's steps are training progress. For most metrics that is their own step; for one that counts seconds or
    another unit than the run's length, it is the step of the library's progress tags at that moment.
    """

    def __init__(self, argv: Sequence[str], metric: str | None, expected_end: float | None = None) -> None:
        self._argv = argv
        self._expected_end = expected_end
        self.profile: Profile = profile_of_command(argv) or OTHER_TRAINER
        self.reader = MetricReader(metric, (*self.profile.reward_tags, *OTHER_TRAINER.reward_tags))
        self.config = TrainerConfig(argv, None)
        self.log_dir: Path | None = None
        self.latest: dict[str, float] = {}
        self.last_step: int | None = None
        self.last_wall_time = 0.0
        self._files: list[EventFile] = []
        self._uses: dict[str, tuple[bool, bool]] = {}
        self._steps, self._values = array("d"), array("d")
        self._declared_end: float | None = None
        self._clock = self._stride = 0
        self._objective_is_clock = False
        self._measures_throughput = metric == THROUGHPUT
        self._env_steps_per_step = 1
        self.step_rate = StepRate()

    def follow(self, paths: Iterable[Path]) -> None:
        self._files += map(EventFile, paths)

    def read(self, final: bool = False) -> bool:
        """Take in what is new, and say whether there was any scalar."""
        streams = [file.read_new(final) for file in self._files]
        scalars = streams[0] if len(streams) == 1 else heapq.merge(*streams, key=itemgetter(0))
        wall_time, latest = None, self.latest
        for wall_time, tag, step, value in scalars:
            is_objective, is_clock = self._uses.get(tag) or self._meet(tag)
            latest[tag] = value
            if is_clock and step > self._clock:
                self._advance(wall_time, step)
            if is_objective and (point := self.reader.take(tag, value)) is not None:
                self._add_point(step if is_clock else self._clock or len(self._values), step, point)
        if wall_time is None:
            return False
        self.last_wall_time = max(self.last_wall_time, wall_time)
        return True

    @property
    def curve(self) -> Curve:
        return Curve(self._steps, self._values, len(self._values))

    @property
    def position(self) -> int:
        return self._clock

    @property
    def env_steps_per_second(self) -> float | None:
        rate = self.step_rate.steps_per_second
        return rate and rate * self._env_steps_per_step

    @property
    def length(self) -> float | None:
        """Where the run should end. One that goes well past it counts in another unit, or began from a checkpoint."""
        end = self._declared_end
        return end if end is not None and self._clock <= end + max(1, self._stride) else None

    @property
    def has_reached_end(self) -> bool:
        if self.length is None:
            return bool(self._values) and self._steps[-1] == self._expected_end
        return bool(self._values) and self._clock >= self.length

    @property
    def is_short(self) -> bool:
        """Whether it is known to lack more than the last gap between two logged points."""
        return self.length is not None and self._clock + max(1, self._stride or self._clock) <= self.length

    def _advance(self, wall_time: float, step: int) -> None:
        self._clock, self._stride = step, (step - self._clock if self._clock or self._values else 0)
        if (rate := self.step_rate.advance(wall_time, step)) and self._measures_throughput:
            self._add_point(step, step, rate * self._env_steps_per_step)

    def _add_point(self, position: int, own_step: int, value: float) -> None:
        self.last_step = own_step
        self._steps.append(position)
        self._values.append(value)

    def _meet(self, tag: str) -> tuple[bool, bool]:
        if not self._uses:
            self._learn_about_run()  # by its first scalar, a trainer has dumped its configuration
        is_objective, is_clock = self.reader.follows(tag), bool(self.profile.progress_tags.search(tag))
        self._measures_throughput &= not is_objective  # the trainer logs a tag of that name itself
        if self._objective_is_clock:
            is_clock = is_clock and is_objective
        elif self.profile is OTHER_TRAINER and is_objective and is_clock:
            self._count_by_objective_alone()
        self._uses[tag] = (is_objective, is_clock)
        return self._uses[tag]

    def _count_by_objective_alone(self) -> None:
        """An unknown trainer's other tags may count in any unit."""
        self._objective_is_clock = True
        self._uses = {tag: (is_objective, False) for tag, (is_objective, _) in self._uses.items()}
        self._clock = self._stride = 0
        self.step_rate = StepRate()

    def _learn_about_run(self) -> None:
        first_file = self._files[0].path
        dump_folder = find_dump_folder(first_file)
        self.log_dir = dump_folder or first_file.parent
        if self.log_dir.name in ("summaries", "PPO_1"):
            self.log_dir = self.log_dir.parent
        if self.profile is OTHER_TRAINER and dump_folder:
            self.profile = profile_of_log_path(str(first_file)) or OTHER_TRAINER
        self.config = TrainerConfig(self._argv, dump_folder)
        self._declared_end = self.profile.last_step(self.config.look_up)
        self._env_steps_per_step = self.profile.env_steps_per_step(self.config.look_up)
