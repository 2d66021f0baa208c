"""What a sweep's ended runs show about where runs end. That turns a run's steps into fractions of its training."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from isaac_tune.model import Cause, Curve, Outcome, RunResult, canonical
from isaac_tune.store.state import Run

_TOLERANCE = 0.03
_LEAST_AGREEING_FRACTION = 0.75
_FEWEST_TO_SHOW_AN_END = 2
_FEWEST_TO_PRUNE = 3


@dataclass(frozen=True)
class Extent:
    """Where a run ends: at a training time; or at a position, after a number of points, or both (the lesser counts)."""

    start: float = 0.0
    end: float | None = None
    points: float | None = None
    seconds: float | None = None

    def fraction_done(self, curve: Curve) -> float:
        if self.seconds:
            return curve.seconds[-1] / self.seconds if curve.seconds else 0.0
        fractions = []
        if self.end:
            fractions.append((curve.steps[-1] - self.start) / (self.end - self.start))
        if self.points:
            fractions.append(curve.count / self.points)
        return min(fractions)

    def points_until(self, curve: Curve, fraction: float) -> int:
        """How many of the curve's held points lie in that first fraction of the run."""
        if self.seconds:
            return bisect_right(curve.seconds, fraction * self.seconds)
        held = 0
        if self.end:
            held = bisect_right(curve.steps, self.start + fraction * (self.end - self.start) * (1 + 1e-9))
        if self.points:
            held = max(held, int(fraction * self.points * len(curve.values) / curve.count + 1e-9))
        return held


class LearnedLengths:
    """Learned from the completed runs. Where they disagree, a searched key may explain that."""

    def __init__(self, ended: Sequence[Run], deadline: float | None = None) -> None:
        """With a `deadline`, every run ends after so many seconds of training."""
        self._deadline = deadline
        self._ended = [run for run in ended if run.curve.count]
        self._completed = list(filter(_is_full_run, self._ended))
        self._groups: dict[str, _Group] = {}

    def extent_of(self, run: Run) -> Extent | None:
        """The length that the run declares, unless the completed runs contradict it; or else theirs."""
        if self._deadline:
            return Extent(seconds=self._deadline)
        if run.length and run.length > run.start and not self.declared_is_wrong:
            return Extent(run.start, run.length)
        if _is_full_run(run) and run.curve.count:
            return Extent(points=run.curve.count)
        group = self._group_of(run)
        fewest = 1 if self._length_key else _FEWEST_TO_PRUNE
        if len(group.full_runs) < fewest or not group.applies_to(run, self._length_key):
            return None
        if group.end and group.end > run.start:
            return Extent(run.start, group.end, group.points)
        if group.points:
            return Extent(run.start, points=group.points)
        return None

    def common_end(self, run: Run) -> int | None:
        """The step at which all completed runs like it ended, if several did."""
        group = self._group_of(run)
        ends = {full.furthest_step for full in group.full_runs}
        if len(ends) != 1 or len(group.full_runs) < _FEWEST_TO_SHOW_AN_END:
            return None
        return int(ends.pop()) if group.applies_to(run, self._length_key) else None

    def revised_result(self, run: Run) -> RunResult | None:
        """For a run that hung: what the others now show it to have been, if that is something else."""
        result = run.result
        if result is None or not run.curve.count:
            return None
        if not result.hung and result.outcome is not Outcome.FROZEN:
            return None
        group = self._group_of(run)
        ends = [full.furthest_step for full in group.full_runs if _has_exited(full)]
        has_score = result.score is not None or result.miss is not None
        if result.outcome is Outcome.FROZEN and has_score and self._is_among(run, ends, group):
            reason = "got as far as the completed runs, then hung and was ended"
            return replace(result, outcome=Outcome.COMPLETED, reason=reason, hung=True)
        if result.outcome is Outcome.COMPLETED and result.length and self._lacks_further_phase(run, ends):
            reason = "hung at its declared length, but the runs that completed went on from there"
            return replace(result, outcome=Outcome.FROZEN, reason=reason, hung=False)
        return None

    def further_end(self, run: Run) -> float | None:
        """For a completed run that stopped well short of its own length or of other runs: where those end."""
        if run.result and run.result.reached_end and not run.result.hung:
            return None
        ends = [other.furthest_step for other in self._peers_of(run) if other.length is None]
        end = max([run.length or 0.0, *ends])
        return end if _is_well_short(run.furthest_step - run.start, end - run.start) else None

    def _peers_of(self, run: Run) -> list[Run]:
        """The runs that should have ended where this one did. A searched value may set the length.

        So other configurations count only if several of them agree on theirs.
        """
        runs = self._group_of(run).runs
        furthest = max(map(_furthest_step, runs), default=0.0)
        at_the_end = [other for other in runs if other.furthest_step >= (1 - _TOLERANCE) * furthest]
        if len({other.plan.candidate for other in at_the_end}) > 1:
            return runs
        return [other for other in runs if other.plan.candidate == run.plan.candidate]

    def furthest_unfinished(self) -> set[str]:
        """The runs that got furthest, where none that completed did: their hang or stop may have been their end."""
        doubtful = [run for run in self._ended if _is_doubtful_finish(run)]
        if not doubtful or any(run.has_ended_early for run in self._ended):
            return set()
        progress = {run.id: run.furthest_step / (run.length or 1) for run in doubtful}
        # A Stopper acts between polls, so runs that it ends at one point still differ by a few steps.
        tolerance = 0.75 if any(map(_is_ended_by_stopper, doubtful)) else 0.99
        furthest = [run for run in doubtful if progress[run.id] >= tolerance * max(progress.values())]
        if self._completed:
            furthest = [run for run in furthest if run.outcome is Outcome.FROZEN]
            best_completed = max(run.furthest_step for run in self._completed)
            if len(furthest) < 2 or not _is_well_short(best_completed, furthest[0].furthest_step):
                return set()
        return {run.id for run in furthest}

    def _is_among(self, run: Run, ends: list[float], group: _Group) -> bool:
        if not ends or run.furthest_step < (1 - _TOLERANCE) * max(other.furthest_step for other in group.runs):
            return False
        fewest_points = min(full.curve.count for full in group.full_runs)
        if run.furthest_step == run.curve.steps[0] and run.curve.count < fewest_points:
            return False  # its step never moves, so only the number of points shows how far it got
        if run.furthest_step in ends:
            return True
        return group.end is not None and len(ends) > 2 and min(ends) <= run.furthest_step <= max(ends)

    def _lacks_further_phase(self, run: Run, ends: list[float]) -> bool:
        """Whether the runs that exited, at `ends`, went on well past the length that this run declared."""
        if not ends:
            return False
        return self.declared_is_wrong and _is_well_short(run.furthest_step, min(ends))

    @cached_property
    def declared_is_wrong(self) -> bool:
        """Whether all that exited by themselves did so elsewhere than at a declared length."""
        results = [run.result for run in self._completed if run.result]
        exited = [result for result in results if not result.hung]
        if any(result.reached_end and result.length for result in exited):
            return False
        elsewhere = [run for run in self._completed if not _ended_as_declared(run)]
        went_past = [run for run in elsewhere if run.length is None]
        return len(elsewhere) >= len(exited) and (bool(went_past) or len(elsewhere) >= _FEWEST_TO_PRUNE)

    @cached_property
    def _length_key(self) -> str | None:
        """A searched key whose value tells where a run ends: runs agree if they share it, and not otherwise."""
        if _have_one_length(self._completed):
            return None
        for key in dict.fromkeys(key for run in self._completed for key in run.plan.params):
            by_value: dict[str, list[Run]] = {}
            for run in self._completed:
                by_value.setdefault(canonical_value(run, key), []).append(run)
            is_tested = any(len({run.plan.candidate for run in runs}) > 1 for runs in by_value.values())
            if is_tested and all(_have_one_length(runs) for runs in by_value.values()):
                return key
        return None

    def _group_of(self, run: Run) -> _Group:
        key = self._length_key

        def name_of(member: Run) -> str:
            return f"{member.plan.task} {canonical_value(member, key) if key else ''}"

        name = name_of(run)
        if name not in self._groups:
            self._groups[name] = _Group([other for other in self._ended if name_of(other) == name])
        return self._groups[name]


class _Group:
    """Runs that should all have the same length."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self.full_runs = list(filter(_is_full_run, runs))
        self.end = self._agreed(_furthest_step)
        self.points = self._agreed(_points)
        self._values: dict[str, set[str]] = {}

    def applies_to(self, run: Run, length_key: str | None) -> bool:
        """Not if the full runs all share a value that the run lacks: that key may set the length."""
        for key in run.plan.params.keys() - {length_key}:
            if key not in self._values:
                self._values[key] = {canonical_value(full, key) for full in self.full_runs}
            if len(self._values[key]) == 1 and canonical_value(run, key) not in self._values[key]:
                return False
        return True

    def _agreed(self, measure: Callable[[Run], float]) -> float | None:
        """What nearly all full runs agree on, and no other run went past."""
        furthest = max(map(measure, self.runs), default=0.0)
        agreeing = [end for end in map(measure, self.full_runs) if end >= (1 - _TOLERANCE) * furthest]
        if not furthest or not agreeing or len(agreeing) < _LEAST_AGREEING_FRACTION * len(self.full_runs):
            return None
        return max(agreeing)


def may_have_finished(result: RunResult) -> bool:
    """A run that froze, where nothing says that it had further to go."""
    return result.outcome is Outcome.FROZEN and result.length is None


def canonical_value(run: Run, key: str) -> str:
    """The run's value for a searched key, as text to compare. Empty if the run lacks the key."""
    return canonical(run.plan.params[key]) if key in run.plan.params else ""


def _is_full_run(run: Run) -> bool:
    return run.outcome is Outcome.COMPLETED and not run.has_ended_early


def _has_exited(run: Run) -> bool:
    return run.result is not None and not run.result.hung


def _is_doubtful_finish(run: Run) -> bool:
    """Whether the run has a score, and its hang or stop may have been its end."""
    if run.result is None or run.score is None:
        return False
    return may_have_finished(run.result) or _is_ended_by_stopper(run)


def _is_ended_by_stopper(run: Run) -> bool:
    return run.cause is Cause.STOPPER


def _ended_as_declared(run: Run) -> bool:
    return run.length is not None and run.furthest_step >= (1 - _TOLERANCE) * run.length


def _is_well_short(progress: float, end: float) -> bool:
    return progress < 0.9 * end - 1


def _have_one_length(runs: list[Run]) -> bool:
    return _all_agree(runs, _furthest_step) or _all_agree(runs, _points)


def _all_agree(runs: list[Run], measure: Callable[[Run], float]) -> bool:
    ends = [measure(run) for run in runs]
    return min(ends, default=0) >= (1 - _TOLERANCE) * max(ends, default=0)


def _furthest_step(run: Run) -> float:
    return run.furthest_step


def _points(run: Run) -> float:
    return run.curve.count
