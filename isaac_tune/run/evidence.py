"""What is known about a run at one moment, and what that says about whether it has finished training."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from isaac_tune.extent.own import OwnExtent
from isaac_tune.process.console import OutputScanner
from isaac_tune.run.saved import SavedCheckpoints
from isaac_tune.run.tracker import Tracker


@dataclass(frozen=True)
class Evidence:
    tracker: Tracker
    output: OutputScanner
    found_files: bool
    needs_metric: bool
    end_lines: Sequence[tuple[float, str]]
    """Those that it printed before it was asked to end."""
    trusts_length: bool = False
    has_exited: bool = False
    """By itself, and with code 0."""

    @cached_property
    def saved(self) -> SavedCheckpoints:
        return SavedCheckpoints(self.tracker, self.has_exited)

    @cached_property
    def extent(self) -> OwnExtent:
        return self.tracker.extent

    @property
    def has_objective(self) -> bool:
        return bool(self.extent.points if self.needs_metric else self.tracker.latest)

    @property
    def announced_end(self) -> bool:
        """Whether it said that training was over, once for each phase, and has not trained since."""
        profile = self.tracker.profile
        times = [time for time, line in self.end_lines if profile.end_line and re.search(profile.end_line, line)]
        if len(times) < self.extent.position.phases:
            return False
        if self.tracker.last_point_time > times[-1] and not self.extent.is_at_end and not self.tracker.steps_held:
            return False
        return profile.end_line_is_proof or not (self.extent.is_short or self.ended_in_traceback)

    @property
    def seems_finished(self) -> bool:
        is_in_new_phase = self.tracker.steps_held > 1
        return self.has_objective and not is_in_new_phase and (self.extent.is_at_end or self.announced_end)

    @property
    def conflict(self) -> str | None:
        """What speaks against the signs that it has finished."""
        if self.extent.have_others_gone_further:
            return "other runs went on past that step"
        if self.extent.position.has_stepped_back:
            return "it then logged an earlier step, as a new phase would"
        if self.tracker.is_backdated:
            return "its scalars are dated before it started"
        return None

    @property
    def is_surely_finished(self) -> bool:
        """Only then is it ended after `exit_grace`. Otherwise a silence may be a pause, or a last evaluation."""
        if not self.seems_finished or self.conflict:
            return False
        profile = self.tracker.profile
        is_still_to_announce = profile.end_line_is_proof and not self.announced_end
        return self.announced_end or self.trusts_length or (profile.trains_once and not is_still_to_announce)

    @property
    def has_nothing_left_to_do(self) -> bool:
        """Whether it may count as completed though it is cut off now. A last save may be still to come."""
        if not self.seems_finished or self.conflict or self.saved.is_newest_torn:
            return False
        profile = self.tracker.profile
        if self.announced_end and profile.end_line_is_proof:
            return True
        has_no_further_phase = self.announced_end or self.trusts_length or profile.trains_once
        return has_no_further_phase and self.saved.has_saved_last_step()

    @property
    def diverged(self) -> bool:
        values = self.tracker.curve.values
        return bool(values) and not math.isfinite(values[-1])

    @property
    def ended_in_traceback(self) -> bool:
        """A trainer that logs on after a traceback has handled it."""
        seen = self.output.traceback_time
        return seen is not None and self.tracker.last_wall_time <= seen
