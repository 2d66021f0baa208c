"""What a sweep's runs amount to: the budget used, the runs to retry, and the runs of each configuration."""

from __future__ import annotations

import re
from bisect import insort
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from isaac_tune.metrics.smoothing import smoothed_score
from isaac_tune.model import Cause, Outcome, Params, RunPlan, canonical
from isaac_tune.store.state import Run, SweepState

_MAY_SET_THE_LENGTH = re.compile(r"iter|step|epoch|horizon|length|num_envs|rollout|episode|frames|duration|budget")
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
        self.abandoned = 0
        self.eligible: set[str] = set()
        """The runs that may win: the completed ones, or failing any, see `ends_are_unknown`."""
        self.ends_are_unknown = False
        self._ends: dict[str, Counter[float]] = {}
        self._faults: Counter[tuple[str, int | None]] = Counter()
        self._seen = 0
        self._smooths = settings.get("strategy") == settings.get("score") == "auto"
        self._smoothed: dict[str, float] = {}

    def catch_up(self, state: SweepState) -> None:
        ended_before = len(self.ended)
        for run in [run for run in self.running if run.result]:
            self._note_end(run)
        new = reversed(list(islice(reversed(state.runs.values()), len(state.runs) - self._seen)))
        for number, run in enumerate(new, start=self._seen):
            self._note_launch(run)
            if run.result:
                self._note_end(run, is_forgiven=number < state.runs_before)
        self._seen = len(state.runs)
        if not self.completed and len(self.ended) > ended_before:
            self.eligible = _furthest(self.ended)
            self.ends_are_unknown = bool(self.eligible)

    def _note_launch(self, run: Run) -> None:
        plan = run.plan
        if (candidate := self.candidates.get(plan.candidate)) is None:
            candidate = self.candidates[plan.candidate] = Candidate(plan.params, plan.candidate)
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
        if is_counted:
            self._faults[plan.candidate, plan.seed] += 1
        if self._faults[plan.candidate, plan.seed] > MACHINE_RETRIES:
            self.abandoned += 1
            candidate.abandoned += 1
        else:
            self.to_retry.append(plan)

    def _note_end(self, run: Run, is_forgiven: bool = False) -> None:
        """The machine's faults in an earlier invocation are forgiven: it may have been fixed since."""
        self.running.remove(run)
        if run.result and run.result.outcome is Outcome.INTERRUPTED:
            self._note_interruption(run, is_counted=run.result.cause is Cause.MACHINE and not is_forgiven)
            return
        insort(self.ended, run, key=launch_order)
        if run.outcome is Outcome.COMPLETED:
            if not self.completed:
                self.eligible, self.ends_are_unknown = set(), False
            insort(self.completed, run, key=launch_order)
            self.eligible.add(run.id)
            self._ends.setdefault(length_settings(run), Counter()).update(run.curve.steps[-1:])

    @property
    def defaults(self) -> Candidate | None:
        """The trainer's own configuration, with every searched argument left out."""
        return self.candidates.get(canonical({}))

    def usual_end(self, run: Run) -> tuple[float | None, int]:
        """The step at which the completed runs like this one ended, if they all agree, and how many they are."""
        ends = self._ends.get(length_settings(run), Counter())
        return next(iter(ends)) if len(ends) == 1 else None, ends.total()

    @property
    def runs_used(self) -> int:
        """Runs counted against the budget. One that the machine failed every time counts once."""
        return len(self.running) + len(self.ended) + self.abandoned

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
    revision, history = _HISTORIES.get(state, (None, None))
    if history is None or revision != state.revision:
        history = History(state.settings)
        _HISTORIES[state] = (state.revision, history)
    history.catch_up(state)
    return history


def length_settings(run: Run) -> str:
    """The run's values for the searched keys whose names suggest that they set its length."""
    return canonical({key: value for key, value in run.plan.params.items() if _MAY_SET_THE_LENGTH.search(key)})


def launch_order(run: Run) -> int:
    return int(run.id)


def _furthest(ended: list[Run]) -> set[str]:
    """Of the runs whose end cannot be known, those that got furthest."""
    reach = {}
    was_any_ended_by_stopper = False
    for run in ended:
        is_ended_by_stopper = run.result is not None and run.result.cause is Cause.STOPPER
        may_have_hung_at_its_end = run.outcome is Outcome.FROZEN and run.length is None
        was_any_ended_by_stopper |= is_ended_by_stopper
        if run.score is not None and (is_ended_by_stopper or may_have_hung_at_its_end):
            reach[run.id] = run.curve.steps[-1] / (run.length or 1)
    # A Stopper acts between polls, so runs that it ends at one point still differ by a few steps.
    tolerance = 0.75 if was_any_ended_by_stopper else 0.99
    enough = tolerance * max(reach.values(), default=0)
    return {run_id for run_id, step in reach.items() if step >= enough}
