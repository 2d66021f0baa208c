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
from isaac_tune.history.run_metrics import mean_metrics
from isaac_tune.history.task_scales import TaskScale
from isaac_tune.metrics.guards import Guard
from isaac_tune.metrics.objective import Objective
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
    launches: Counter[tuple[int | None, str | None]] = field(default_factory=Counter)
    """By seed and task: the runs that count against the budget."""
    is_outside: bool = False
    """Whether the space no longer holds it. It teaches the sampler, but is not run again and cannot win."""
    is_from_other_space: bool = False

    @property
    def fair_runs(self) -> list[Run]:
        """Without those that the user stopped. They would stop the worst, and so raise its mean."""
        return [run for run in self.runs if not (run.result and run.result.cause is Cause.USER)]

    @property
    def has_lost_its_checkpoints(self) -> bool:
        """Whether `keep_checkpoints` deleted them, when the sweep had ended with another winner."""
        holders = [run for run in self.runs if run.outcome in (None, Outcome.COMPLETED)]
        return bool(holders) and all(run.are_checkpoints_deleted for run in holders)


class History:
    """Get it from `history_of`. It catches up with the state, so a long sweep costs no more for each run."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.objective = Objective.of(settings)
        self.guards = [Guard(source) for source in settings.get("require", ())]
        self.tasks: list[str] = list(settings.get("tasks", ()))
        self.sign = 1.0 if self.tasks else self.objective.score_sign
        """A configuration's score times this is better when higher."""
        self.repeats: int = settings.get("repeat_run_count", 1) * max(1, len(self.tasks))
        """The runs that each configuration gets."""
        self.is_from_0_1 = "profile" not in settings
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
        self.ends = LearnedEnds([], self.objective.deadline)
        self.extended_after = 0
        self._unfinished: set[str] = set()
        self._behind: set[str] = set()
        """The continued runs whose curriculum never caught up. They are ranked only while no other run is."""
        self._faults: Counter[object] = Counter()
        self._continued_from: dict[object, int] = {}
        self._failed_to_load: set[object] = set()
        self._seen = 0
        is_auto = settings.get("strategy") == "auto"
        self._smooths = is_auto and self.objective.rule == "auto" and not settings.get("evaluate")
        self._longest_cost = 0.0
        self._scales: dict[str | None, TaskScale] = {}
        self._violations: dict[tuple[str, ...], float] = {}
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
            self._scales = {}
        if state.is_invalid:
            self.eligible.clear()

    def _learn_ends(self) -> None:
        self.ends = LearnedEnds(self.ended[-RECENT:], self.objective.deadline)
        self.eligible -= self._unfinished
        self._unfinished = self.ends.furthest_unfinished()
        self.eligible |= self._unfinished
        self.eligible -= self._behind
        if not self.eligible:
            self.eligible |= self._behind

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
        candidate.launches[plan.seed, plan.task] += 1
        for runs in (candidate.runs, self.launched, self.running):
            runs.append(run)
        for index, waiting in enumerate(self.to_retry):
            if waiting.key == plan.key:
                del self.to_retry[index]
                break

    def _note_interruption(self, run: Run, is_counted: bool) -> None:
        plan = run.plan
        candidate = self.candidates[plan.candidate]
        self.launched.remove(run)
        candidate.runs.remove(run)
        candidate.launches[plan.seed, plan.task] -= 1
        if run.is_outside:
            return
        step = run.continued.step if run.continued else 0
        if step > self._continued_from.get(plan.key, 0):  # it gets on in spite of the faults
            self._continued_from[plan.key] = step
            del self._faults[plan.key]
        if is_counted:
            self._faults[plan.key] += 1
        retry = replace(plan, parent=None if self._must_start_over(run) else run.id)
        if self._faults[plan.key] > MACHINE_RETRIES:
            self.given_up.append(retry)
            candidate.launches[plan.seed, plan.task] += 1
        else:
            self.to_retry.append(retry)

    def _must_start_over(self, run: Run) -> bool:
        """After a checkpoint that could not be loaded, the one before it is tried, but no third."""
        if run.result is None or not run.result.failed_to_continue:
            self._failed_to_load.discard(run.plan.key)
            return False
        has_ignored_it = run.result.last_step is not None
        is_second = run.plan.key in self._failed_to_load
        self._failed_to_load.add(run.plan.key)
        return has_ignored_it or is_second

    def _note_end(self, run: Run, is_forgiven: bool = False) -> None:
        """The machine's faults in an earlier invocation are forgiven: it may have been fixed since."""
        self.running.remove(run)
        if run.result and run.result.outcome is Outcome.INTERRUPTED:
            self._note_interruption(run, is_counted=run.result.cause is Cause.MACHINE and not is_forgiven)
            return
        insort(self.ended, run, key=launch_order)
        if self.objective.is_speed:
            self._longest_cost = max(self._longest_cost, run.miss.spent if run.miss else run.score or 0.0)
        if run.outcome is Outcome.COMPLETED:
            insort(self.completed, run, key=launch_order)
            self.eligible.add(run.id)
            if run.result and run.result.is_curriculum_behind:
                self._behind.add(run.id)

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
        """The score of a run that trained to its end, signed so that higher is better."""
        utility = self.raw_utility(run) if run.id in self.eligible else None
        if utility is None or not self.tasks:
            return utility
        task = run.plan.task
        if task not in self._scales:
            peers = (other for other in self.ended if other.plan.task == task and other.id in self.eligible)
            self._scales[task] = TaskScale([each for other in peers if (each := self.raw_utility(other)) is not None])
        return self._scales[task].normalised(utility)

    def raw_utility(self, run: Run) -> float | None:
        """Whatever its outcome. A miss counts as two to three times the longest run, by how far off it was."""
        if self.objective.is_evaluated and not (run.result and run.result.evaluation):
            return None
        if run.miss is None:
            return None if run.score is None else self.objective.score_sign * run.score
        target = self.objective.target or 0.0
        distance = max(0.0, self.objective.curve_sign * (target - run.miss.closest))
        return -(self._longest_cost or 1.0) * (2 + distance / (distance + (abs(target) or 1.0)))

    def may_win(self, run: Run) -> bool:
        if self.utility(run) is None or run.is_outside:
            return False
        return not self.violation(self.candidates[run.plan.candidate].runs)

    def winning_score(self, run: Run) -> float | None:
        """For other tools' tables, where a run that crashed after a high score would else come first."""
        return run.score if self.may_win(run) else None

    def violation(self, runs: list[Run]) -> float:
        """How far the mean metrics of those with a score are from meeting `require`. 0 if they do, or none has one."""
        scored = [run for run in runs if self.utility(run) is not None] if self.guards else []
        key = tuple(run.id for run in scored)
        if key and key not in self._violations:
            self._violations[key] = sum(guard.violation(mean_metrics(scored, guard.names)) for guard in self.guards)
        return self._violations.get(key, 0.0)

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
        without_score = [run for run in ended_by_themselves if self.utility(run) is None]
        return sum(not run.lacks_evaluation and run.id not in self._behind for run in without_score)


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
