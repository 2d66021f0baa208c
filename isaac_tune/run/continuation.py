"""Going on from an earlier run: which of its checkpoints to load, and the command that does."""

from __future__ import annotations

import os
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from isaac_tune.errors import ConfigError
from isaac_tune.metrics.scoring import longest_window
from isaac_tune.run.curve_reader import CurveReader, replay
from isaac_tune.run.resume_point import Checkpoint, ResumePoint, is_back, levels_to_reach, read_lineage
from isaac_tune.run.saved_checkpoints import COPY_FOLDER, SavedCheckpoints
from isaac_tune.run.spec import EarlierRun, RunSpec
from isaac_tune.run.tag_values import TagValues, kept_values
from isaac_tune.sources.files import is_source_file
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.checkpoint_commands import resume_arguments
from isaac_tune.trainers.checkpoints import copy_checkpoint, files_of, has_changed, is_companion, numbers_in

_MOST_FALLBACKS = 1000
_TRIES_BEFORE_A_LATE_CHECKPOINT = 2


@dataclass(frozen=True)
class Continuation:
    arguments: Arguments
    resume_point: ResumePoint | None = None
    """None if the run starts over."""
    obstacle: str | None = None
    """Why the run starts over, if there was training to keep."""


def prepare_continuation(spec: RunSpec) -> Continuation:
    """Choose a checkpoint, and copy it into the run's copy of the project, which must exist already."""
    fresh = Continuation(spec.arguments)
    earlier = _run_to_go_on_from(spec)
    if earlier is None:
        return fresh
    if not earlier.folder.work.is_dir():
        if not earlier.has_logged:
            return fresh
        return replace(fresh, obstacle=f"the folder of run {earlier.id} is not on this node")
    try:
        return _Parent(spec, earlier).continuation() or fresh
    except (ConfigError, OSError, ValueError, zipfile.BadZipFile) as error:
        return replace(fresh, obstacle=str(error))


def _run_to_go_on_from(spec: RunSpec) -> EarlierRun | None:
    """A continuation without a lineage is skipped: it was ended before it began, or lies on another node."""
    for run in spec.earlier:
        if run.is_first or read_lineage(run.folder):
            return run
    return None


class _Parent:
    """The earlier run that a continuation goes on from."""

    def __init__(self, spec: RunSpec, earlier: EarlierRun) -> None:
        self._spec, self._earlier = spec, earlier
        self._reader = reader = replay(replace(spec, folder=earlier.folder), earlier.started)
        self._profile = reader.setup.profile
        self._curve = reader.curve
        self._length = _length_to_reach(spec, reader)
        self._saved = SavedCheckpoints(reader, earlier.is_completed)

    def continuation(self) -> Continuation | None:
        """Raises `ConfigError` with the obstacle."""
        if not self._profile.resume_args:
            return None
        checkpoints = self._saved.to_go_on_from(self._earlier.id)
        if not self._reader.last_values:  # its scalars never reached the disk
            if not self._spec.objective.window:
                return None
            checkpoints = [each for each in checkpoints if each.step]
        if self._earlier.failed_to_continue:
            del checkpoints[:1]  # only a zip shows that it is torn
        if not checkpoints:
            return None
        extent = self._reader.extent
        if self._reader.last_values and (extent.counts_points or extent.position.phases > 1):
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
        distortion = self._reader.setup.config.evaluate(alternatives, length=self._length) if alternatives else 0
        lacks_length = self._length is None and bool(self._spec.objective.window)
        if distortion is None or (distortion and lacks_length):
            raise ConfigError("its length, or for how long a resume distorts its score, is not known")
        return distortion

    @property
    def _stride(self) -> float:
        steps = self._curve.steps
        if not steps:
            return max(1.0, self._reader.extent.position.stride)
        return max(1.0, (steps[-1] - steps[0]) / max(1, len(steps) - 1))

    def _spares_score(self, checkpoint: Checkpoint, distortion: int) -> bool:
        """Whether every point that may be scored will be a true one."""
        if checkpoint.step is None:
            return (
                not distortion and self._profile.steps_after_resume == "go_on" and self._is_past_the_start(checkpoint)
            )
        end, window = self._scored_part()
        if end is not None and window is not None and not self._reader.last_values:
            return checkpoint.step + distortion <= end - longest_window(round(end), window)
        if end is None or window is None or not self._curve.count:
            return self._length is None or self._leaves_a_point(checkpoint, distortion)
        lacks_points = checkpoint.step > self._curve.steps[-1] + 2 * self._stride  # they were still in a buffer
        if not distortion and not lacks_points:
            return self._length is None or self._leaves_a_point(checkpoint, 0)
        points = round((end - self._curve.steps[0]) / self._stride) + 1
        return checkpoint.step + distortion <= end - longest_window(points, window) * self._stride

    def _is_past_the_start(self, checkpoint: Checkpoint) -> bool:
        """From an earlier checkpoint, a trainer that counts its steps from the start again would go unnoticed."""
        saved, steps = self._saved.at(checkpoint.path), self._curve.steps
        if saved is None or saved.step is None:
            return False
        return len(steps) < 3 or saved.step > steps[1]

    def _scored_part(self) -> tuple[float | None, str | None]:
        """The step at which the scored part ends, and the rule for its length. None where any point may be scored."""
        deadline, curve, start = self._spec.objective.deadline, self._curve, self._reader.extent.start
        if deadline and curve.count and curve.seconds[-1]:
            at_deadline = start + (curve.steps[-1] - start) * deadline / curve.seconds[-1]
            return min(at_deadline, self._length or at_deadline), "auto"
        return self._length, self._spec.objective.window

    def _leaves_a_point(self, checkpoint: Checkpoint, distortion: int) -> bool:
        if checkpoint.step is None or self._length is None:
            return False
        return checkpoint.step + distortion + self._stride <= self._length

    def _is_stuck_at(self, checkpoint: Checkpoint | None) -> bool:
        """Runs get stuck when a time limit is too short for the training from the checkpoint to the end."""
        return self._tries_at(checkpoint) >= _TRIES_BEFORE_A_LATE_CHECKPOINT

    def _tries_at(self, checkpoint: Checkpoint | None) -> int:
        resume_point = self._reader.resume_point
        if resume_point is None or checkpoint is None:
            return 0
        is_no_further = checkpoint.step is not None and checkpoint.step <= (resume_point.step or 0)
        return resume_point.tries if is_no_further else 0

    def _first_whole(self, checkpoints: list[Checkpoint]) -> Checkpoint | None:
        for checkpoint in checkpoints:
            saved = self._saved.at(checkpoint.path)
            if saved and self._saved.is_whole(saved):
                self._require_unchanged(saved.path)
                return checkpoint
        return None

    def _require_unchanged(self, checkpoint: Path) -> None:
        earlier = self._earlier
        sealed = earlier.folder.root / earlier.checkpoint if earlier.checkpoint else None
        if checkpoint == sealed and has_changed(checkpoint, earlier.checkpoint_seal):
            raise ConfigError(f"{checkpoint} has been changed since run {earlier.id} wrote it")

    def _from(self, checkpoints: list[Checkpoint], distortion: int, is_late: bool) -> Continuation:
        spec, reader, chosen = self._spec, self._reader, checkpoints[0]
        copy = self._place_for(Path(chosen.path))
        arguments = resume_arguments(self._profile, reader.setup.config, copy, chosen.step, self._length)
        copy_checkpoint(Path(chosen.path), copy, self._profile.resume_edit)
        self._copy_companions(Path(chosen.path), copy)
        saved = self._saved.at(chosen.path)
        saved_at = saved.step if saved else None
        step = chosen.step or 0
        offset = step if self._profile.steps_after_resume == "restart" else 0
        distorted_until = step + distortion if distortion else -1
        curriculum = self._curriculum_at(saved_at if chosen.step is None else chosen.step)
        tries = _TRIES_BEFORE_A_LATE_CHECKPOINT if is_late else self._tries_at(chosen) + 1
        resume_point = ResumePoint(
            checkpoints=[each._replace(path=self._stored(each.path)) for each in checkpoints[:_MOST_FALLBACKS]],
            copy=str(copy.relative_to(spec.folder.root)),
            profile=self._profile.name,
            start=reader.training_start,
            length=self._length,
            offset=offset,
            distorted_until=distorted_until,
            steps=list(self._curve.steps),
            values=list(self._curve.values),
            seconds=list(self._curve.seconds),
            gaps=reader.gaps,
            last_values=kept_values(reader.last_values, spec.named_tags),
            saved_at=saved_at,
            curriculum=curriculum,
            tries=tries,
            is_late=is_late,
        )
        return Continuation(arguments, resume_point)

    def _curriculum_at(self, step: float | None) -> dict[str, Sequence[float]]:
        """If the curriculum was still behind at that step, the level from before that counts."""
        reader, resume_point = self._reader, self._reader.resume_point
        inherited = dict(resume_point.curriculum) if resume_point else {}
        if step is None or not reader.curriculum.first_levels:
            return inherited
        first = reader.curriculum.first_levels | {tag: levels[0] for tag, levels in inherited.items()}
        at_step = TagValues(reader, step).means(None)
        behind = {tag: levels for tag, levels in inherited.items() if not is_back(levels, at_step.get(tag, levels[0]))}
        return {**levels_to_reach(first, at_step), **behind}

    def _copy_companions(self, checkpoint: Path, copy: Path) -> None:
        """Copy the other files that a trainer may load, each to the same place relative to the checkpoint.

        These are the files saved with the checkpoint, and small ones that belong to no step, such as ../config.yaml.
        """
        top = _work_above(checkpoint)
        if top is None or self._profile.resume_folder:
            top = checkpoint.parent
        new_top = copy.parents[len(checkpoint.relative_to(top).parts) - 1]
        own_numbers = numbers_in(str(checkpoint.relative_to(top)))
        policies = {each.path for each in self._saved.own}
        for path in files_of(top):
            inner = path.relative_to(top)
            other_numbers = numbers_in(str(inner.with_suffix(""))) - own_numbers
            is_saved_with_it = path.parent == checkpoint.parent and bool(own_numbers) and not other_numbers
            is_wanted = is_companion(path, other_numbers) or (is_saved_with_it and not is_source_file(path.name))
            is_policy = any(place in policies for place in (path, *path.parents))
            is_other_policy = is_policy and not self._are_one_save(path, checkpoint)
            if is_wanted and not is_other_policy and not os.path.lexists(new_top / inner):
                (new_top / inner).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, new_top / inner)

    def _are_one_save(self, path: Path, checkpoint: Path) -> bool:
        """Whether both were saved together, such as an encoder and its actor."""
        saved, chosen = self._saved.at(str(path)), self._saved.at(str(checkpoint))
        if saved is None or chosen is None:
            return False
        return saved.step == chosen.step and saved.rank == chosen.rank

    def _place_for(self, checkpoint: Path) -> Path:
        """Where its copy goes. The trainer gets a copy, since it may save over what it loaded."""
        earlier_work = _work_above(checkpoint)
        inner = checkpoint.relative_to(earlier_work) if earlier_work else Path(checkpoint.name)
        work, name = self._spec.folder.work, self._profile.resume_folder
        place = work / inner.parent.parent / name / inner.name if name else work / COPY_FOLDER / inner
        if not place.parent.resolve().is_relative_to(work.resolve()):
            raise ConfigError(f"{place.parent} is shared with your project, so the checkpoint cannot be put there")
        return place

    def _stored(self, path: str) -> str:
        """A path inside the sweep is stored as a relative one, so that the sweep's folder can move."""
        is_inside = any(Path(path).is_relative_to(run.folder.root.parent) for run in self._spec.earlier)
        return os.path.relpath(path, self._spec.folder.root) if is_inside else path


def _length_to_reach(spec: RunSpec, reader: CurveReader) -> int | None:
    """The step at which the continuation should end. `reader` has read the earlier run."""
    inherited = None
    if reader.repeated_its_length and reader.resume_point:
        inherited = reader.resume_point.length
    if reader.latest or reader.resume_point:
        declared = reader.extent.length
    else:
        declared = reader.setup.config.evaluate(reader.setup.profile.length)
    for length in (spec.length, inherited, declared, spec.learned_length):
        if length:
            return length
    return None


def _work_above(checkpoint: Path) -> Path | None:
    """The working directory of the run that holds the checkpoint. None if it lies in no run's folder."""
    for folder in checkpoint.parents:
        if folder.name == "work" and folder.parent.name.isdigit():
            return folder
    return None
