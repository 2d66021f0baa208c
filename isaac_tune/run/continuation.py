"""Going on from an earlier run: which of its checkpoints to load, and the command that does."""

from __future__ import annotations

import os
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

from isaac_tune.errors import ConfigError
from isaac_tune.metrics.scoring import longest_window
from isaac_tune.run.final_values import final_values
from isaac_tune.run.lineage import Checkpoint, Origin, read_lineage
from isaac_tune.run.replay import replay
from isaac_tune.run.saved import COPY_FOLDER, SavedCheckpoints
from isaac_tune.run.spec import EarlierRun, RunSpec
from isaac_tune.trainers.checkpoint_commands import resume_command
from isaac_tune.trainers.checkpoints import copy_checkpoint, copy_companions, is_whole

_MOST_FALLBACKS = 1000
_TRIES_BEFORE_A_LATE_CHECKPOINT = 2


@dataclass(frozen=True)
class Continuation:
    argv: list[str]
    origin: Origin | None = None
    """None if the run starts over."""
    obstacle: str | None = None
    """Why it does, if there was training to keep."""


def prepare_continuation(spec: RunSpec) -> Continuation:
    """Once the run has its copy of the project. It puts a copy of the checkpoint there."""
    fresh = Continuation(list(spec.argv))
    # One that has no lineage was ended before it began, or lies on another node.
    earlier = next((run for run in spec.earlier if run.is_first or read_lineage(run.folder)), None)
    if earlier is None:
        return fresh
    if not earlier.folder.work.is_dir():
        return replace(
            fresh, obstacle=f"the folder of run {earlier.id} is not on this node" if earlier.has_logged else None
        )
    try:
        return _Parent(spec, earlier).continuation() or fresh
    except (ConfigError, OSError, ValueError, zipfile.BadZipFile) as error:
        return replace(fresh, obstacle=str(error))


class _Parent:
    def __init__(self, spec: RunSpec, earlier: EarlierRun) -> None:
        self._spec, self._earlier = spec, earlier
        self._tracker = tracker = replay(replace(spec, folder=earlier.folder), earlier.started)
        self._profile = tracker.profile
        self._curve = tracker.curve
        learned = spec.other_ends.learned
        inherited = tracker.origin.length if tracker.repeated_its_length and tracker.origin else None
        self._length = spec.length or inherited or tracker.extent.length or (int(learned) if learned else None)

    def continuation(self) -> Continuation | None:
        """Raises `ConfigError` with the obstacle."""
        if not self._profile.resume_args or not self._tracker.last_values:
            return None
        checkpoints = SavedCheckpoints(self._earlier, self._tracker).latest_first()
        if self._earlier.failed_to_continue:
            del checkpoints[:1]  # only a zip shows that it is torn
        if not checkpoints:
            return None
        if self._tracker.extent.counts_points or self._tracker.extent.position.phases > 1:
            raise ConfigError(f"the steps of run {self._earlier.id} do not tell where its checkpoints lie")
        distortion = self._distortion()
        early = [each for each in checkpoints if self._spares_score(each, distortion)]
        chosen = self._first_whole(early)
        if self._is_stuck_at(chosen) or (chosen is None and self._spec.length):
            late = [each for each in checkpoints if self._leaves_a_point(each, distortion)]
            chosen = self._first_whole(late) or chosen
        if chosen is None and early:
            raise ConfigError(f"no checkpoint of run {self._earlier.id} is whole")
        if chosen is None:
            raise ConfigError(f"from any checkpoint of run {self._earlier.id}, the resume would distort its score")
        return self._from(checkpoints[checkpoints.index(chosen) :], distortion, is_late=chosen not in early)

    def _distortion(self) -> int:
        alternatives = self._profile.resume_distortion
        distortion = self._tracker.config.evaluate(alternatives, length=self._length) if alternatives else 0
        if distortion is None or (distortion and self._length is None and self._spec.objective.window):
            raise ConfigError("its length, or for how long a resume distorts its score, is not known")
        return distortion

    @property
    def _stride(self) -> float:
        steps = self._curve.steps
        if not steps:
            return max(1.0, self._tracker.extent.position.stride)
        return max(1.0, (steps[-1] - steps[0]) / max(1, len(steps) - 1))

    def _spares_score(self, checkpoint: Checkpoint, distortion: int) -> bool:
        """Whether every point that may be scored will be a true one."""
        if checkpoint.step is None:
            return not distortion and self._profile.steps_after_resume == "go_on"
        end, window = self._scored_part()
        if end is None or window is None or not self._curve.count:
            return self._length is None or self._leaves_a_point(checkpoint, distortion)
        lacks_points = checkpoint.step > self._curve.steps[-1] + 2 * self._stride  # they were still in a buffer
        if not distortion and not lacks_points:
            return self._length is None or self._leaves_a_point(checkpoint, 0)
        points = round((end - self._curve.steps[0]) / self._stride) + 1
        return checkpoint.step + distortion <= end - longest_window(points, window) * self._stride

    def _scored_part(self) -> tuple[float | None, str | None]:
        """The step at which it ends, and the rule for its length. None where any point may be the one."""
        deadline, curve, start = self._spec.objective.deadline, self._curve, self._tracker.extent.start
        if deadline and curve.count and curve.seconds[-1]:
            at_deadline = start + (curve.steps[-1] - start) * deadline / curve.seconds[-1]
            return min(at_deadline, self._length or at_deadline), "auto"
        return self._length, self._spec.objective.window

    def _leaves_a_point(self, checkpoint: Checkpoint, distortion: int) -> bool:
        if checkpoint.step is None or self._length is None:
            return False
        return checkpoint.step + distortion + self._stride <= self._length

    def _is_stuck_at(self, checkpoint: Checkpoint | None) -> bool:
        """As under a time limit that is shorter than the way from there to the end."""
        return self._tries_at(checkpoint) >= _TRIES_BEFORE_A_LATE_CHECKPOINT

    def _tries_at(self, checkpoint: Checkpoint | None) -> int:
        origin = self._tracker.origin
        if origin is None or checkpoint is None:
            return 0
        is_no_further = checkpoint.step is not None and checkpoint.step <= (origin.step or 0)
        return origin.tries if is_no_further else 0

    def _first_whole(self, checkpoints: list[Checkpoint]) -> Checkpoint | None:
        return next((each for each in checkpoints if is_whole(Path(each.path), self._profile.checkpoint_member)), None)

    def _from(self, checkpoints: list[Checkpoint], distortion: int, is_late: bool) -> Continuation:
        spec, tracker, chosen = self._spec, self._tracker, checkpoints[0]
        copy = self._place_for(Path(chosen.path))
        argv = resume_command(self._profile, tracker.config, copy, chosen.step, self._length)
        copy_checkpoint(Path(chosen.path), copy, self._profile.resume_edit)
        copy_companions(Path(chosen.path), copy.parent, self._profile.checkpoints)
        origin = Origin(
            checkpoints=[replace(each, path=self._stored(each.path)) for each in checkpoints[:_MOST_FALLBACKS]],
            copy=str(copy.relative_to(spec.folder.root)),
            profile=self._profile.name,
            start=tracker.training_start,
            length=self._length,
            offset=(chosen.step or 0) if self._profile.steps_after_resume == "restart" else 0,
            distorted_until=(chosen.step or 0) + distortion if distortion else -1,
            steps=self._curve.steps,
            values=self._curve.values,
            seconds=self._curve.seconds,
            gaps=tracker.gaps,
            last_values=final_values(tracker.last_values, spec.named_tags),
            tries=_TRIES_BEFORE_A_LATE_CHECKPOINT if is_late else self._tries_at(chosen) + 1,
            is_late=is_late,
        )
        return Continuation(argv, origin)

    def _place_for(self, checkpoint: Path) -> Path:
        """A copy, since a trainer may save over what it loaded."""
        works = [folder for folder in checkpoint.parents if folder.name == "work" and folder.parent.name.isdigit()]
        inner = checkpoint.relative_to(works[0]) if works else Path(checkpoint.name)
        work, name = self._spec.folder.work, self._profile.resume_folder
        place = work / inner.parent.parent / name / inner.name if name else work / COPY_FOLDER / inner
        if not place.parent.resolve().is_relative_to(work.resolve()):
            raise ConfigError(f"{place.parent} is shared with your project, so the checkpoint cannot be put there")
        return place

    def _stored(self, path: str) -> str:
        """So that the sweep's folder can move."""
        is_inside = any(Path(path).is_relative_to(run.folder.root.parent) for run in self._spec.earlier)
        return os.path.relpath(path, self._spec.folder.root) if is_inside else path
