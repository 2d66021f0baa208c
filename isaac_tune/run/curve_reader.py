"""A run's scalars, folded into its learning curve and how far it has come."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from isaac_tune.metrics.metric import THROUGHPUT, Metric, tags_of
from isaac_tune.metrics.scoring import EnvSteps
from isaac_tune.model import Continued, Curve
from isaac_tune.run.curve_builder import CurveBuilder, Point
from isaac_tune.run.extent import OwnExtent, Position
from isaac_tune.run.resume_point import CurriculumWatch, Lineage, ResumePoint, read_lineage
from isaac_tune.run.setup import RunSetup
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.terms import Terms
from isaac_tune.run.training_time import StepRate, Suspensions, Timeline, TrainingClock
from isaac_tune.sources.arrivals import Arrivals
from isaac_tune.sources.files import own_source_files
from isaac_tune.sources.run_scalars import OwnScalars, Writers
from isaac_tune.sources.source import ReadAgain, Scalar
from isaac_tune.trainers.checkpoints import Stamp

_CLOCK_SLACK = 2.0
_NOT_SECONDS = r"^(?!.*/time$)"


@dataclass(slots=True)
class _Series:
    """One tag in one file."""

    name: str | None
    """Its name in the metric, if it is part of that."""
    counts_steps: bool
    """Whether its step may be training progress, and not seconds."""
    sets_position: bool
    is_curriculum: bool
    last_step: int = -1


class CurveReader:
    """Reads a run's source files as they grow.

    The curve's steps are training progress. For most metrics that is their own step; for one that counts seconds or
    another unit than the run's length, it is the step of the library's progress tags at that moment.
    """

    def __init__(
        self,
        spec: RunSpec,
        started: float = 0.0,
        resume_point: ResumePoint | None = None,
        suspensions: Suspensions | None = None,
        is_live: bool = False,
    ) -> None:
        self.suspensions = suspensions or Suspensions()
        self.resume_point = resume_point
        self.spec = spec
        self.started = started
        self.setup = RunSetup(spec, started, resume_point)
        self.latest: dict[str, float] = {}
        self.old_checkpoints: dict[Path, Stamp] = {}
        """The checkpoints that existed when the run started. Empty in a replay."""
        self.closed_markers: set[tuple[Path, Stamp]] = set()
        """The empty checkpoints that the live trainer was seen not to be writing."""
        self._scalars = OwnScalars(spec.scalars, started, Arrivals(spec.folder.arrivals, started, is_live))
        self._writers = Writers(spec.scalars)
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
        """Read an ended run again, as if it had ended at `step`."""
        self._last_step_to_read = step
        self._rewind()
        self.read(final=True)

    def scalars_again(self) -> Iterator[tuple[Scalar, Path]]:
        return Terms(self.spec, self.setup).add_to(self._scalars.again(), final=True)

    @property
    def source_files(self) -> list[Path]:
        return self._scalars.paths

    @property
    def delay(self) -> float:
        """For how many seconds the trainer's logger is known to hold scalars back."""
        return self._scalars.delay

    @property
    def is_cut_back(self) -> bool:
        return self._last_step_to_read < math.inf

    @property
    def timeline(self) -> Timeline:
        return self._point_times if self.extent.counts_points else self._position_times

    @property
    def extent(self) -> OwnExtent:
        other_steps = []
        for tags in self._series.values():
            for series in tags.values():
                if series.counts_steps and not series.sets_position:
                    other_steps.append(series.last_step)
        points = len(self._builder)
        start = self.resume_point.start if self.resume_point else None
        return OwnExtent(
            self._position, self.setup.declared, other_steps, points, self.spec.arguments.names_checkpoint, start
        )

    @property
    def gaps(self) -> list[list[float]]:
        return self._builder.gaps

    @property
    def first_true_point(self) -> int | None:
        return self._builder.first_true_point

    @property
    def continued(self) -> Continued | None:
        if self.resume_point is None:
            return None
        checkpoint = self.resume_point.checkpoints[0]
        step = checkpoint.step
        if step is None:
            step = self._builder.first_position or 0
        return Continued(run=checkpoint.run, step=step, gaps=list(self.gaps), earlier_seconds=checkpoint.seconds)

    @property
    def ignored_its_checkpoint(self) -> bool:
        first = self._builder.first_position
        return self.resume_point is not None and first is not None and self.resume_point.is_ignored_by(first)

    @property
    def repeated_its_length(self) -> bool:
        """Whether it went past its end by about what its checkpoint held, as if its length were additional."""
        resume_point = self.resume_point
        if resume_point is None or resume_point.length is None or self.continued is None:
            return False
        held = self.continued.step - resume_point.start
        excess = self._position.current - resume_point.length
        return excess > self._position.stride and abs(excess - held) < held / 2

    @property
    def training_seconds(self) -> float:
        """A metric that is logged only at the end shows no time, but the other tags do."""
        return max(self.clock.seconds, self._seconds_before_metric)

    @property
    def last_values(self) -> dict[str, float]:
        """Each tag's last value, including the tags that were logged only before the run was continued."""
        return {**(self.resume_point.last_values if self.resume_point else {}), **self.latest}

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
    def has_true_times(self) -> bool:
        """Whether the scalars' times can be compared with those of files. A trainer may date its scalars itself."""
        newest_write = 0.0
        for path in self.source_files:
            with contextlib.suppress(OSError):
                newest_write = max(newest_write, path.stat().st_mtime)
        return not self.is_backdated and self.last_wall_time <= newest_write + _CLOCK_SLACK

    @property
    def env_steps_per_second(self) -> float | None:
        rate = self.step_rate.steps_per_second
        return rate and rate * self.setup.env_steps_per_step

    @property
    def env_steps(self) -> EnvSteps:
        """An unknown trainer's first step may or may not hold training."""
        before_first = self.setup.profile.step_before_the_first if self.setup.profile.env_steps else 0.0
        return EnvSteps(self.training_start + before_first, self.setup.env_steps_per_step)

    @property
    def training_start(self) -> float:
        """A first point at a late step may come from a checkpoint, or from a metric that takes long to appear."""
        start = self.extent.start
        if (
            self.resume_point
            or self.spec.arguments.names_checkpoint
            or self.setup.profile.length_after_resume == "additional"
        ):
            return start
        return 0 if self.clock.had_time_for(start, self.started) else start

    def why_no_metric(self, has_ended: bool) -> str | None:
        """If the metric is to be derived from the reward's terms, and it cannot be."""
        if not self.terms.is_settled(has_ended):
            return None
        return next(filter(None, map(self.terms.why_missing, self.metric.missing())), None)

    def rival_warnings(self) -> list[str]:
        return self._writers.warnings()

    def flaws(self) -> list[str]:
        """What could not be read, as far as it concerns the sweep."""
        return self._scalars.flaws([*tags_of(self.metric.name), *self.spec.named_tags])

    def warnings(self) -> list[str]:
        warnings = [*self.rival_warnings(), *self.flaws(), *self._builder.warnings(), *self.terms.erased_weights()]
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
        self.metric = Metric(self.spec.metric, self.setup.profile.reward_tags)
        self.terms = Terms(self.spec, self.setup)
        self.last_wall_time = 0.0
        self.last_point_time = 0.0
        self._series: dict[Path, dict[str, _Series]] = {}
        self._metric_sets_position = False
        self._seconds_before_metric = 0.0
        self._measures_throughput = self.spec.metric == THROUGHPUT
        self.curriculum = CurriculumWatch(self.resume_point.curriculum if self.resume_point else {})
        self._count_afresh()

    def _count_afresh(self) -> None:
        self._position = Position()
        if self.resume_point and self.resume_point.step:
            self._position.advance(self.resume_point.step)
        self._builder = CurveBuilder(self._position, self.resume_point)
        self._builder.is_curriculum_behind = bool(self.curriculum.tags_behind)
        self._position_times, self._point_times = Timeline(), Timeline()
        self.step_rate = StepRate()
        self.clock = TrainingClock(self.suspensions, self.resume_point)

    def _read(self, final: bool) -> bool:
        wall_time = None
        current_path = None
        latest = self.latest
        offset = self.resume_point.offset if self.resume_point else 0
        for (wall_time, tag, step, value), path in self.terms.add_to(self._scalars.read_new(final), final):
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
                self.curriculum.take(tag, value)
                self._builder.is_curriculum_behind = bool(self.curriculum.tags_behind)
            if step < series.last_step and series.counts_steps:
                self._position.has_stepped_back = True
            series.last_step = step
            if series.name and (point := self.metric.take(series.name, value)) is not None:
                self.clock.tick(wall_time, self._position.current)
                self._builder.add(Point(step, point, series.sets_position, self.clock.seconds))
                self.last_point_time = wall_time
                if not self._position.stride:
                    self._point_times.add(wall_time, len(self._builder) - 1)
        if wall_time is None:
            return False
        self.last_wall_time = max(self.last_wall_time, wall_time)
        return True

    def _advance(self, wall_time: float, step: int) -> None:
        self._position.advance(step)
        self._position_times.add(wall_time, self._position.current)
        self.clock.tick(wall_time, self._position.current)
        if not self.clock.knows_its_start:
            lead = self.clock.add_time_before_first_scalar(self.env_steps.origin, self.started)
            if lead:
                self._builder.delay(lead)
        rate = self.step_rate.advance(wall_time, self._position.current)
        if rate and self._measures_throughput:
            self._builder.add(Point(step, rate * self.setup.env_steps_per_step, True, self.clock.seconds))

    def _meet(self, path: Path, tag: str) -> _Series:
        if not self.latest:
            self.setup.read_dump(path)  # by its first scalar, a trainer has dumped its configuration
        name = self.metric.name_of(tag, path.parent)
        counts_steps = tag in self.terms.derived or bool(
            re.search(self.setup.profile.progress_tags or _NOT_SECONDS, tag)
        )
        if name and self._measures_throughput:  # the trainer logs a tag of that name itself
            self._measures_throughput = False
            self._builder = CurveBuilder(self._position, self.resume_point)
        metric_counts_steps = bool(name) and counts_steps
        if metric_counts_steps and self.setup.profile.progress_tags is None and not self._metric_sets_position:
            self._count_by_metric_alone()
        sets_position = counts_steps and (bool(name) or not self._metric_sets_position)
        is_curriculum = bool(re.search(self.setup.profile.curriculum_tags or "(?!)", tag))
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


def replay(spec: RunSpec, started: float) -> CurveReader:
    lineage = read_lineage(spec.folder) or Lineage()
    if spec.own_weights is None:
        spec = replace(spec, own_weights=lineage.own_weights)
    reader = CurveReader(spec, lineage.trained_from or started, lineage.resume_point, Suspensions(lineage.suspensions))
    reader.follow([*own_source_files(spec.folder.work, spec.scalars), *map(Path, lineage.source_files)])
    reader.read(final=True)
    return reader
