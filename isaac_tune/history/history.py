"""What a sweep's runs amount to: the budget used, the runs to retry, and the runs of each configuration."""

from __future__ import annotations

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from isaac_tune.extent.learned import LearnedEnds
from isaac_tune.metrics.smoothing import smoothed_score
from isaac_tune.model import Cause, Outcome, Params, RunPlan, canonical
from isaac_tune.store.state import Run, SweepState

MACHINE_RETRIES = 2
RECENT = 200
"""How many of the latest runs stand for all, where every run's decision would otherwise look at every other."""


@dataclass(eq=False)
class Candidate:
    """One configuration, and those of its runs that say something about it: all but the interrupted."""

    params: Params
    key: str
    runs: list[Run] = field(default_factory=list)
    seeds: set[int | None] = field(default_factory=set)
    """Every seed that was launched, whatever came of it."""
    abandoned: int = 0
    is_outside: bool = False
    """Whether the space no longer holds it. It teaches the sampler, but is not run again and cannot win."""
    is_from_other_space: bool = False

    @property
    def has_lost_its_checkpoints(self) -> bool:
        """Whether `keep_checkpoints` deleted them, when the sweep had ended with another winner."""
        holders = [run for run in self.runs if run.outcome in (None, Outcome.COMPLETED)]
        return bool(holders) and all(run.are_checkpoints_deleted for run in holders)


class History:
    """Get it from `history_of`. It catches up with the state, so a long sweep costs no more for each run."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.sign = -1.0 if settings.get("mode") == "min" else 1.0
        """Scores times this are better when higher."""
        self.repeats: int = settings.get("repeat_run_count", 1)
        self.candidates: dict[str, Candidate] = {}
        self.launched: list[Run] = []
        self.running: list[Run] = []
        self.ended: list[Run] = []
        self.completed: list[Run] = []
        """These four leave out the interrupted runs."""
        self.to_retry: list[RunPlan] = []
        """Interrupted runs that are to be run again."""
        self.given_up: list[RunPlan] = []
        """Those that the machine failed too often for this invocation."""
        self.eligible: set[str] = set()
        """The runs that may win: the completed ones, and any that got further than those."""
        self.ends = LearnedEnds([])
        self.extended_after = 0
        self._unfinished: set[str] = set()
        self._faults: Counter[tuple[str, int | None]] = Counter()
        self._continued_from: dict[tuple[str, int | None], int] = {}
        self._seen = 0
        self._smooths = settings.get("strategy") == settings.get("score") == "auto"
        self._smoothed: dict[str, float] = {}

    def catch_up(self, state: SweepState) -> None:
        ended_before = len(self.ended)
        self.extended_after = state.extended_after
        for run in [run for run in self.running if run.result]:
            self._note_end(run)
        new = reversed(list(islice(reversed(state.runs.values()), len(state.runs) - self._seen)))
        for number, run in enumerate(new, start=self._seen):
            self._note_launch(run, state.revision)
            if run.result:
                self._note_end(run, is_forgiven=number < state.runs_before)
        self._seen = len(state.runs)
        if len(self.ended) > ended_before:
            self._learn_ends()

    def _learn_ends(self) -> None:
        self.ends = LearnedEnds(self.ended[-RECENT:])
        self.eligible -= self._unfinished
        self._unfinished = self.ends.furthest_unfinished()
        self.eligible |= self._unfinished

    @property
    def ends_are_unknown(self) -> bool:
        """Whether runs that did not complete may win, because none that did got as far."""
        return bool(self._unfinished)

    def _note_launch(self, run: Run, revision: int) -> None:
        plan = run.plan
        if (candidate := self.candidates.get(plan.candidate)) is None:
            candidate = self.candidates[plan.candidate] = Candidate(plan.params, plan.candidate)
            candidate.is_outside = run.is_outside
            candidate.is_from_other_space = run.revision < revision
        candidate.seeds.add(plan.seed)
        for runs in (candidate.runs, self.launched, self.running):
            runs.append(run)
        for index, waiting in enumerate(self.to_retry):
            if (waiting.candidate, waiting.seed) == (plan.candidate, plan.seed):
                del self.to_retry[index]
                break

    def _note_interruption(self, run: Run, is_counted: bool) -> None:
        plan = run.plan
        candidate = self.candidates[plan.candidate]
        self.launched.remove(run)
        candidate.runs.remove(run)
        if run.is_outside:
            return
        step = run.continued.step if run.continued else 0
        if step > self._continued_from.get((plan.candidate, plan.seed), 0):  # it gets on in spite of the faults
            self._continued_from[plan.candidate, plan.seed] = step
            del self._faults[plan.candidate, plan.seed]
        if is_counted:
            self._faults[plan.candidate, plan.seed] += 1
        has_failed = run.result is not None and run.result.failed_to_continue
        retry = replace(plan, parent=None if has_failed else run.id)
        if self._faults[plan.candidate, plan.seed] > MACHINE_RETRIES:
            self.given_up.append(retry)
            candidate.abandoned += 1
        else:
            self.to_retry.append(retry)

    def _note_end(self, run: Run, is_forgiven: bool = False) -> None:
        """The machine's faults in an earlier invocation are forgiven: it may have been fixed since."""
        self.running.remove(run)
        if run.result and run.result.outcome is Outcome.INTERRUPTED:
            self._note_interruption(run, is_counted=run.result.cause is Cause.MACHINE and not is_forgiven)
            return
        insort(self.ended, run, key=launch_order)
        if run.outcome is Outcome.COMPLETED:
            insort(self.completed, run, key=launch_order)
            self.eligible.add(run.id)

    @property
    def defaults(self) -> Candidate | None:
        """The trainer's own configuration, with every searched argument left out."""
        return self.candidates.get(canonical({}))

    @property
    def runs_used(self) -> int:
        """Runs counted against the budget. One that the machine failed every time counts once."""
        return len(self.running) + len(self.ended) + len(self.given_up)

    def extension(self) -> list[Run] | None:
        """The runs since the sweep last finished. None if it never has."""
        if not self.extended_after:
            return None
        return self.launched[bisect_right(self.launched, self.extended_after, key=launch_order) :]

    def utility(self, run: Run) -> float | None:
        """The score of a run that may win, signed so that higher is better."""
        return self.sign * run.score if run.id in self.eligible and run.score is not None else None

    def smoothed_utility(self, run: Run) -> float | None:
        """The utility that choices go by. `auto` smooths it, unless the trainer takes no seed or `score` is set."""
        utility = self.utility(run)
        if utility is None or not self._smooths or run.plan.seed is None:
            return utility
        if run.id not in self._smoothed:
            self._smoothed[run.id] = self.sign * smoothed_score(self.sign * utility, run.curve.values)
        return self._smoothed[run.id]

    def smoothed_utilities(self, runs: list[Run]) -> list[float]:
        return [smoothed_utility for run in runs if (smoothed_utility := self.smoothed_utility(run)) is not None]

    def utilities(self, runs: list[Run]) -> list[float]:
        return [utility for run in runs if (utility := self.utility(run)) is not None]

    def failures(self, runs: list[Run]) -> int:
        """How many of these went wrong by themselves."""
        ended_by_themselves = [run for run in runs if run.outcome not in (None, Outcome.STOPPED)]
        return sum(self.utility(run) is None for run in ended_by_themselves)


_HISTORIES: WeakKeyDictionary[SweepState, tuple[int, History]] = WeakKeyDictionary()


def history_of(state: SweepState) -> History:
    rewrites, history = _HISTORIES.get(state, (None, None))
    if history is None or rewrites != state.rewrites:
        history = History(state.settings)
        _HISTORIES[state] = (state.rewrites, history)
    history.catch_up(state)
    return history


def launch_order(run: Run) -> int:
    return int(run.id)
