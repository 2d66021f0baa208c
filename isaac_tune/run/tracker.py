"""A run's scalars, folded into its learning curve and how far it has come."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from isaac_tune.extent.own import Declared, OwnExtent
from isaac_tune.extent.position import Position
from isaac_tune.metrics.reader import THROUGHPUT, MetricReader
from isaac_tune.metrics.reducers import EnvSteps
from isaac_tune.metrics.scalars import Scalar
from isaac_tune.metrics.step_rate import StepRate
from isaac_tune.model import Continued, Curve
from isaac_tune.run.curriculum import is_back
from isaac_tune.run.curve_builder import CurveBuilder, Point
from isaac_tune.run.dumps import find_dump
from isaac_tune.run.lineage import Origin
from isaac_tune.run.own_scalars import OwnScalars
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.timeline import Timeline
from isaac_tune.run.training_time import Suspensions, TrainingClock
from isaac_tune.run.writers import ReadAgain, Writers
from isaac_tune.trainers.checkpoints import Stamp
from isaac_tune.trainers.command import names_checkpoint
from isaac_tune.trainers.trainer_config import TrainerConfig

_NOT_SECONDS = r"^(?!.*/time$)"


@dataclass(slots=True)
class _Series:
    """One tag in one event file."""

    name: str | None
    """Its name in the metric, if it is part of that."""
    counts_steps: bool
    """Whether its step may be training progress, and not seconds."""
    sets_position: bool
    is_curriculum: bool
    last_step: int = -1


class Tracker:
    """Reads a run's event files as they grow.

    The curve's steps are training progress. For most metrics that is their own step; for one that counts seconds or
    another unit than the run's length, it is the step of the library's progress tags at that moment.
    """

    def __init__(
        self, spec: RunSpec, started: float = 0.0, origin: Origin | None = None, suspensions: Suspensions | None = None
    ) -> None:
        self.suspensions = suspensions or Suspensions()
        self.origin = origin
        self.profile = spec.trainer.named(origin.profile) if origin else spec.trainer.profile
        self.config = TrainerConfig(spec.argv, values=spec.values)
        self.other_ends = spec.other_ends
        self.log_dir: Path | None = None
        self.latest: dict[str, float] = {}
        self.folder, self.given_paths, self.started = spec.folder, spec.given_paths, started
        self.old_checkpoints: dict[Path, Stamp] = {}
        """Those that were there at its start, if its watcher saw that."""
        self._spec = spec
        self._metric = spec.metric
        self._names_checkpoint = names_checkpoint(spec.argv)
        self._scalars = OwnScalars(started)
        self._writers = Writers()
        self._readings = 0
        self._last_step_to_read = math.inf
        self._start_over()

    def follow(self, paths: Iterable[Path]) -> None:
        self._scalars.follow(paths)

    def read(self, final: bool = False) -> bool:
        """Take in what is new, and say whether there was any scalar."""
        self._writers.begin_reading()
        while True:
            try:
                return self._read(final)
            except ReadAgain:
                self._rewind()

    def forget_after(self, step: float) -> None:
        """For a run that has ended: as if it had done so at that step."""
        self._last_step_to_read = step
        self._rewind()
        self.read(final=True)

    def scalars_again(self) -> Iterator[tuple[Scalar, Path]]:
        return self._scalars.again()

    @property
    def event_files(self) -> list[Path]:
        return self._scalars.paths

    @property
    def is_cut_back(self) -> bool:
        return self._last_step_to_read < math.inf

    @property
    def timeline(self) -> Timeline:
        return self._point_times if self.extent.counts_points else self._position_times

    @property
    def curriculum_behind(self) -> list[str]:
        return list(self._levels_to_reach)

    @property
    def extent(self) -> OwnExtent:
        other_steps = [
            series.last_step
            for tags in self._series.values()
            for series in tags.values()
            if series.counts_steps and not series.sets_position
        ]
        points = len(self._builder)
        start = self.origin.start if self.origin else None
        return OwnExtent(
            self._position, self._declared, other_steps, points, self.other_ends, self._names_checkpoint, start
        )

    @property
    def gaps(self) -> list[list[float]]:
        return self._builder.gaps

    @property
    def first_true_point(self) -> int | None:
        return self._builder.first_true_point

    @property
    def continued(self) -> Continued | None:
        if self.origin is None:
            return None
        checkpoint = self.origin.checkpoints[0]
        step = (self._builder.first_position or 0) if checkpoint.step is None else checkpoint.step
        return Continued(run=checkpoint.run, step=step, gaps=list(self.gaps), earlier_seconds=checkpoint.seconds)

    @property
    def ignored_its_checkpoint(self) -> bool:
        """Whether its steps should go on, and began nearer to the start than to the checkpoint."""
        origin, first = self.origin, self._builder.first_position
        if origin is None or origin.expected_step is None or first is None:
            return False
        if 0 < len(origin.steps) < 3:
            return False
        return first < ((origin.steps[0] if origin.steps else origin.start) + origin.expected_step) / 2

    @property
    def repeated_its_length(self) -> bool:
        """Whether it went past its end by about what its checkpoint held, as if its length were additional."""
        origin = self.origin
        if origin is None or origin.length is None or self.continued is None:
            return False
        held, excess = self.continued.step - origin.start, self._position.current - origin.length
        return excess > self._position.stride and abs(excess - held) < held / 2

    @property
    def training_seconds(self) -> float:
        """A metric that is logged only at the end shows no time, but the other tags do."""
        return max(self.clock.seconds, self._seconds_before_metric)

    @property
    def last_values(self) -> dict[str, float]:
        """With those of the tags that it logged only before it was continued."""
        return {**(self.origin.last_values if self.origin else {}), **self.latest}

    @property
    def curve(self) -> Curve:
        return self._builder.curve(self.extent.counts_points)

    @property
    def curve_version(self) -> tuple[int, bool]:
        """It changes when points that the curve had are no longer the same."""
        return self._readings, self.extent.counts_points

    @property
    def last_step(self) -> int | None:
        return self._builder.last_step

    @property
    def steps_held(self) -> int:
        """How many steps of the metric have come at an earlier step, and may be the start of a new phase."""
        return self._builder.steps_held

    @property
    def is_backdated(self) -> bool:
        return self._scalars.are_backdated

    @property
    def env_steps_per_second(self) -> float | None:
        rate = self.step_rate.steps_per_second
        return rate and rate * self._env_steps_per_step

    @property
    def env_steps(self) -> EnvSteps:
        """An unknown trainer's first step may or may not hold training."""
        before_first = self.profile.step_before_the_first if self.profile.env_steps else 0.0
        return EnvSteps(self.training_start + before_first, self._env_steps_per_step)

    @property
    def training_start(self) -> float:
        """A first point at a late step may come from a checkpoint, or from a metric that takes long to appear."""
        start = self.extent.start
        if self.origin or self._names_checkpoint or self.profile.length_after_resume == "additional":
            return start
        return 0 if self.clock.had_time_for(start, self.started) else start

    def rival_warnings(self) -> list[str]:
        return self._writers.warnings()

    def warnings(self) -> list[str]:
        warnings = [*self.rival_warnings(), *self._builder.warnings()]
        if self.is_backdated:
            warnings.append("All of its scalars are dated before it started, so they may be those of an earlier run.")
        return warnings

    def _rewind(self) -> None:
        self._scalars.rewind()
        self._writers.forget_points()
        self._start_over()

    def _start_over(self) -> None:
        self._readings += 1
        self.latest.clear()
        self.reader = MetricReader(self._metric, self.profile.reward_tags)
        self.last_wall_time = 0.0
        self.last_point_time = 0.0
        self._series: dict[Path, dict[str, _Series]] = {}
        length = self.origin.length if self.origin else None
        self._declared = None if length is None else Declared(length, "total")
        self._env_steps_per_step = 1
        self._metric_sets_position = False
        self._seconds_before_metric = 0.0
        self._measures_throughput = self._metric == THROUGHPUT
        self._levels_to_reach = dict(self.origin.curriculum) if self.origin else {}
        self.first_levels: dict[str, float] = {}
        """The first value of each tag of its curriculum."""
        self._count_afresh()

    def _count_afresh(self) -> None:
        self._position = Position()
        if self.origin and self.origin.step:
            self._position.advance(self.origin.step)
        self._builder = CurveBuilder(self._position, self.origin)
        self._builder.is_curriculum_behind = bool(self._levels_to_reach)
        self._position_times, self._point_times = Timeline(), Timeline()
        self.step_rate = StepRate()
        self.clock = TrainingClock(self.suspensions, self.origin)

    def _read(self, final: bool) -> bool:
        wall_time = None
        current_path = None
        latest = self.latest
        offset = self.origin.offset if self.origin else 0
        for (wall_time, tag, step, value), path in self._scalars.read_new(final):
            if path is not current_path:
                current_path = path
                tags = self._series.setdefault(path, {})
            series = tags.get(tag) or self._meet(path, tag)
            if offset and series.counts_steps:
                step += offset
            if series.name and not self._writers.accepts(path, series.name, step, wall_time):
                continue
            if series.sets_position and step > self._position.highest_step:
                if step > self._last_step_to_read:
                    break
                self._advance(wall_time, step)
            latest[tag] = value
            if series.is_curriculum:
                self._follow_curriculum(tag, value)
            if step < series.last_step and series.counts_steps:
                self._position.has_stepped_back = True
            series.last_step = step
            if series.name and (point := self.reader.take(series.name, value)) is not None:
                self.clock.tick(wall_time, self._position.current)
                self._builder.add(Point(step, point, series.sets_position, self.clock.seconds))
                self.last_point_time = wall_time
                if not self._position.stride:
                    self._point_times.add(wall_time, len(self._builder) - 1)
        if wall_time is None:
            return False
        self.last_wall_time = max(self.last_wall_time, wall_time)
        return True

    def _follow_curriculum(self, tag: str, value: float) -> None:
        self.first_levels.setdefault(tag, value)
        if tag in self._levels_to_reach and is_back(self._levels_to_reach[tag], value):
            del self._levels_to_reach[tag]
            self._builder.is_curriculum_behind = bool(self._levels_to_reach)

    def _advance(self, wall_time: float, step: int) -> None:
        self._position.advance(step)
        self._position_times.add(wall_time, self._position.current)
        self.clock.tick(wall_time, self._position.current)
        if not self.clock.knows_its_start and (
            lead := self.clock.add_time_before_first_scalar(self.env_steps.origin, self.started)
        ):
            self._builder.delay(lead)
        rate = self.step_rate.advance(wall_time, self._position.current)
        if rate and self._measures_throughput:
            self._builder.add(Point(step, rate * self._env_steps_per_step, True, self.clock.seconds))

    def _meet(self, path: Path, tag: str) -> _Series:
        if not self.latest:
            self._learn_about_run(path)  # by its first scalar, a trainer has dumped its configuration
        name = self.reader.name_of(tag, path.parent)
        counts_steps = bool(re.search(self.profile.progress_tags or _NOT_SECONDS, tag))
        if name and self._measures_throughput:  # the trainer logs a tag of that name itself
            self._measures_throughput = False
            self._builder = CurveBuilder(self._position, self.origin)
        if name and self.profile.progress_tags is None and counts_steps and not self._metric_sets_position:
            self._count_by_metric_alone()
        sets_position = counts_steps and (bool(name) or not self._metric_sets_position)
        is_curriculum = bool(re.search(self.profile.curriculum_tags or "(?!)", tag))
        self._series[path][tag] = _Series(name, counts_steps, sets_position, is_curriculum)
        return self._series[path][tag]

    def _count_by_metric_alone(self) -> None:
        """An unknown trainer's other tags may count in any unit."""
        self._metric_sets_position = True
        self._seconds_before_metric = self.clock.seconds
        for tags in self._series.values():
            for series in tags.values():
                series.sets_position = False
        self._count_afresh()

    def _learn_about_run(self, first_file: Path) -> None:
        spec = self._spec
        dump = find_dump(self.profile, first_file, spec.folder.work, self.started)
        if dump.log_dir and not self.origin:
            self.profile = spec.trainer.by_log_path(str(first_file))
        self.log_dir = dump.log_dir or first_file.parent
        if self.profile.writer_folder and re.fullmatch(self.profile.writer_folder, self.log_dir.name):
            self.log_dir = self.log_dir.parent
        self.config = TrainerConfig(spec.argv, dump.tree, spec.values)
        end = self.config.evaluate(self.profile.length)
        if end is not None and not self.origin:
            self._declared = Declared(end, self.profile.length_after_resume)
        self._env_steps_per_step = self.config.evaluate(self.profile.env_steps) or 1
