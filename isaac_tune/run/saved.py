"""The checkpoints that a run and its ancestors saved, each with the training progress that it holds."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from isaac_tune.run.lineage import Checkpoint
from isaac_tune.run.spec import EarlierRun
from isaac_tune.run.tracker import Tracker
from isaac_tune.trainers.checkpoints import files_under, is_checkpoint, is_whole, step_in_name

COPY_FOLDER = ".continued"


class SavedCheckpoints:
    def __init__(self, run: EarlierRun, tracker: Tracker) -> None:
        self._run, self._tracker, self._profile = run, tracker, tracker.profile

    def latest_first(self) -> list[Checkpoint]:
        """With absolute paths."""
        origin, root = self._tracker.origin, self._run.folder.root
        inherited = (
            [replace(each, path=os.path.normpath(root / each.path)) for each in origin.checkpoints] if origin else []
        )
        return sorted(self._own(), key=lambda each: (each.step or 0, each.seconds), reverse=True) + inherited

    def nearest(self, step: float) -> Checkpoint | None:
        """The whole one nearest to the step. Where the profile does not place a step, the name's last number is it."""
        numbered = [each if each.step is not None else self._with_number(each) for each in self.latest_first()]
        placed = [each for each in numbered if each.step is not None]
        candidates = sorted(placed, key=lambda each: abs((each.step or 0) - step)) or numbered
        return next((each for each in candidates if is_whole(Path(each.path), self._profile.checkpoint_member)), None)

    def _with_number(self, checkpoint: Checkpoint) -> Checkpoint:
        numbers = re.findall(r"\d{1,15}", Path(checkpoint.path).stem)
        return replace(checkpoint, step=int(numbers[-1])) if numbers else checkpoint

    def _own(self) -> Iterator[Checkpoint]:
        run, tracker, origin = self._run, self._tracker, self._tracker.origin
        places = [run.folder.work]
        if tracker.log_dir and not tracker.log_dir.is_relative_to(run.folder.work):
            places.append(tracker.log_dir)
        copy = run.folder.root / origin.copy if origin else None
        seconds_before = origin.checkpoints[0].seconds if origin else 0.0
        for path in (path for place in places for path in files_under(place) if path != copy):
            with contextlib.suppress(OSError, LookupError):
                step = self._step_of(path)
                age = path.stat().st_mtime - run.started
                if age > -1:  # otherwise it is a copy of one of the user's
                    yield Checkpoint(run.id, str(path), step, round(seconds_before + max(0.0, age), 3))

    def _step_of(self, path: Path) -> int | None:
        """Raises `LookupError` for a file that is no checkpoint to go on from."""
        profile, tracker = self._profile, self._tracker
        named = step_in_name(path, profile.checkpoints)
        if named is not None:
            held = tracker.config.evaluate([*profile.checkpoint_step, "step"], step=named) or 0
            return held + (tracker.origin.offset if tracker.origin else 0)
        if not any(is_checkpoint(path, pattern) for pattern in self._final_patterns()):
            raise LookupError
        return int(tracker.extent.reach) if self._run.is_completed else None

    def _final_patterns(self) -> list[str]:
        """Beside numbered checkpoints, one without a number counts only as a completed run's last."""
        patterns = self._profile.checkpoints
        if not any("{step}" in pattern for pattern in patterns):
            return patterns
        return patterns[:1] if self._run.is_completed else []
