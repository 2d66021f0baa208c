"""What a sweep's runs amount to: the runs of each configuration, the budget used, and the runs to retry."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from isaac_tune.history.lengths import LearnedLengths
from isaac_tune.history.scores import Scores
from isaac_tune.model import Cause, Outcome, Params, RunPlan, canonical
from isaac_tune.store.state import Run, SweepState

_MACHINE_RETRIES = 2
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
        """The runs that the user did not stop. A user stops the worst runs, which would raise the mean."""
        return [run for run in self.runs if run.cause is not Cause.USER]

    @property
    def has_lost_its_checkpoints(self) -> bool:
        """Whether `keep_checkpoints` deleted them, when the sweep had ended with another winner."""
        holders = [run for run in self.runs if run.outcome in (None, Outcome.COMPLETED)]
        return bool(holders) and all(run.are_checkpoints_deleted for run in holders)


class History:
    """Get it from `history_of`, which works it out anew whenever the state has changed."""

    def __init__(self, state: SweepState) -> None:
        self.sweep = state.sweep
        self.objective = state.sweep.objective
        self.repeats = state.sweep.runs_per_configuration
        self.extended_after = state.extended_after
        self._is_invalid = state.is_invalid

        self.launched = [run for run in state.runs.values() if run.outcome is not Outcome.INTERRUPTED]
        self.running = [run for run in self.launched if run.result is None]
        self.ended = [run for run in self.launched if run.result]
        self.completed = [run for run in self.ended if run.outcome is Outcome.COMPLETED]
        """These four leave out the interrupted runs."""
        self.retries = Retries(state)
        self.candidates = _candidates(state, self.retries.given_up)

    @cached_property
    def lengths(self) -> LearnedLengths:
        return LearnedLengths(self.ended[-RECENT:], self.objective.deadline)

    @cached_property
    def scores(self) -> Scores:
        return Scores(self.sweep, self.ended, self.lengths.furthest_unfinished(), self._is_invalid)

    @property
    def defaults(self) -> Candidate | None:
        """The trainer's own configuration, with every searched argument left out."""
        return self.candidates.get(canonical({}))

    @property
    def runs_used(self) -> int:
        """Runs counted against the budget. One that the machine failed every time counts once."""
        return len(self.launched) + len(self.retries.given_up) - self.adopted_runs

    @cached_property
    def adopted_runs(self) -> int:
        """Those that were started by hand, and so cost nothing."""
        return sum(run.is_adopted for run in self.completed)

    @cached_property
    def setup(self) -> str | None:
        """What the runs' configurations have in common, once one has dumped its own."""
        setups = [run.latest.setup for run in reversed(self.launched[-RECENT:]) if run.latest]
        return next(filter(None, setups), None)

    def own_weights(self, task: str | None = None) -> Mapping[str, float] | None:
        """The task's own reward weights by key, as the first run that knew them gave them."""
        for run in self.launched:
            if run.plan.task == task and run.latest and run.latest.own_weights is not None:
                return run.latest.own_weights
        return None

    def extension(self) -> list[Run] | None:
        """The runs since the sweep last finished. None if it never has."""
        if not self.extended_after:
            return None
        return self.launched[bisect_right(self.launched, self.extended_after, key=launch_order) :]

    def may_win(self, run: Run) -> bool:
        if self.scores.utility(run) is None or run.is_outside:
            return False
        return not self.scores.violation(self.candidates[run.plan.candidate].runs)

    def winning_score(self, run: Run) -> float | None:
        """For other tools' tables, where a run that crashed after a high score would else come first."""
        return run.score if self.may_win(run) else None


class Retries:
    """What becomes of the interrupted runs."""

    def __init__(self, state: SweepState) -> None:
        self.given_up: list[RunPlan] = []
        """The runs that the machine failed too often for this invocation."""
        self._waiting: dict[Run, RunPlan] = {}
        self._faults: Counter[object] = Counter()
        self._continued_from: dict[object, int] = {}
        self._failed_to_load: set[object] = set()
        for number, run in enumerate(state.runs.values()):
            self._note_launch(run)
            if run.outcome is Outcome.INTERRUPTED and not run.is_outside:
                # The machine's faults in an earlier invocation are forgiven: it may have been fixed since.
                self._note_interruption(run, is_counted=run.cause is Cause.MACHINE and number >= state.runs_before)

    @property
    def waiting(self) -> list[RunPlan]:
        """The runs that are to be run again."""
        return list(self._waiting.values())

    def _note_launch(self, run: Run) -> None:
        """Repeats without a seed have the same plan. One that was in flight beside a run is not its retry."""
        for interrupted, plan in self._waiting.items():
            if plan.key == run.plan.key and launch_order(run) > interrupted.last_launch_before_end:
                del self._waiting[interrupted]
                return

    def _note_interruption(self, run: Run, is_counted: bool) -> None:
        key = run.plan.key
        step = run.continued.step if run.continued else 0
        if step > self._continued_from.get(key, 0):  # it gets on in spite of the faults
            self._continued_from[key] = step
            del self._faults[key]
        if is_counted:
            self._faults[key] += 1
        retry = replace(run.plan, parent=None if self._must_start_over(run) else run.id)
        if self._faults[key] > _MACHINE_RETRIES:
            self.given_up.append(retry)
        else:
            self._waiting[run] = retry

    def _must_start_over(self, run: Run) -> bool:
        """After a checkpoint that could not be loaded, the one before it is tried, but no third."""
        if run.result is None or not run.result.failed_to_continue:
            self._failed_to_load.discard(run.plan.key)
            return False
        has_ignored_it = run.result.last_step is not None
        is_second = run.plan.key in self._failed_to_load
        self._failed_to_load.add(run.plan.key)
        return has_ignored_it or is_second


def _candidates(state: SweepState, given_up: list[RunPlan]) -> dict[str, Candidate]:
    candidates: dict[str, Candidate] = {}
    for run in state.runs.values():
        plan = run.plan
        if plan.candidate not in candidates:
            candidates[plan.candidate] = Candidate(
                plan.params,
                plan.candidate,
                is_outside=run.is_outside,
                is_from_other_space=run.revision < state.revision,
            )
        candidate = candidates[plan.candidate]
        candidate.seeds.add(plan.seed)
        if run.outcome is not Outcome.INTERRUPTED:
            candidate.runs.append(run)
            candidate.launches[plan.seed, plan.task] += 1
    for plan in given_up:
        candidates[plan.candidate].launches[plan.seed, plan.task] += 1
    return candidates


def history_of(state: SweepState) -> History:
    return state.derived(History)


def launch_order(run: Run) -> int:
    return int(run.id)
