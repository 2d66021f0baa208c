"""What a sweep's runs amount to: the budget spent, the runs owed, and the runs of each configuration."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from isaac_tune.model import Cause, Outcome, Params, Role, RunPlan
from isaac_tune.store.state import Run, SweepState

MACHINE_RETRIES = 2


@dataclass(eq=False)
class Candidate:
    """One configuration, and those of its runs that say something about it: all but the interrupted."""

    params: Params
    key: str
    runs: list[Run] = field(default_factory=list)
    seeds: set[int | None] = field(default_factory=set)
    """Every seed that was launched, whatever came of it."""


class Ledger:
    def __init__(self, state: SweepState) -> None:
        self.sign = -1.0 if state.settings.get("mode") == "min" else 1.0
        """Scores times this are better when higher."""
        self.repeats: int = state.settings.get("repeat_run_count", 1)
        self.launched: list[Run] = []
        self.candidates: dict[str, Candidate] = {}
        self.running: list[Run] = []
        self.ended: list[Run] = []
        self.owed: list[RunPlan] = []
        """Interrupted runs that are to be run again."""
        interrupted: dict[tuple[str, int | None, Role], list[RunPlan]] = {}
        faults: Counter[tuple[str, int | None, Role]] = Counter()
        self.abandoned = 0
        for run in state.runs.values():
            plan, result = run.plan, run.result
            if (candidate := self.candidates.get(plan.candidate)) is None:
                candidate = self.candidates[plan.candidate] = Candidate(plan.params, plan.candidate)
            candidate.seeds.add(plan.seed)
            attempt = (plan.candidate, plan.seed, plan.role)
            if interrupted.get(attempt):
                interrupted[attempt].pop()  # this run is its retry
            if result is None or result.outcome is not Outcome.INTERRUPTED:
                candidate.runs.append(run)
                self.launched.append(run)
                (self.ended if result else self.running).append(run)
                continue
            faults[attempt] += result.cause is Cause.MACHINE
            if faults[attempt] > MACHINE_RETRIES:
                self.abandoned += 1
            else:
                interrupted.setdefault(attempt, []).append(plan)
        self.owed = [plan for plans in interrupted.values() for plan in plans]
        self.ranked, self.ends_are_unknown = _runs_that_may_win(self.ended)

    @property
    def spent(self) -> int:
        """Runs counted against the budget. One that the machine failed every time counts once."""
        return len(self.running) + len(self.ended) + self.abandoned

    def merit(self, run: Run) -> float | None:
        """The score of a run that may win, signed so that higher is better."""
        return self.sign * run.score if run.id in self.ranked and run.score is not None else None

    def merits(self, runs: list[Run]) -> list[float]:
        return [merit for run in runs if (merit := self.merit(run)) is not None]

    def failures(self, runs: list[Run]) -> int:
        """How many of these went wrong by themselves."""
        return sum(run.outcome not in (None, Outcome.STOPPED) and self.merit(run) is None for run in runs)


def _runs_that_may_win(ended: list[Run]) -> tuple[set[str], bool]:
    """The completed runs. Failing any, those that got furthest of the runs whose end cannot be known."""
    if completed := {run.id for run in ended if run.outcome is Outcome.COMPLETED}:
        return completed, False
    reach = {
        run.id: run.curve.steps[-1] / (run.length or 1)
        for run in ended
        if run.result
        and run.score is not None
        and (run.result.cause is Cause.STOPPER or (run.outcome is Outcome.FROZEN and run.length is None))
    }
    by_stopper = any(run.result and run.result.cause is Cause.STOPPER for run in ended)
    # A Stopper acts between polls, so runs that it ends at one mark still differ by a few steps.
    enough = max(reach.values(), default=0) * (0.75 if by_stopper else 0.99)
    return {run_id for run_id, step in reach.items() if step >= enough}, bool(reach)


def usual_end(state: SweepState, agreeing: int) -> float | None:
    """The step at which the completed runs ended, if there are enough of them and they all agree."""
    ends = [run.curve.steps[-1] for run in state.with_outcome(Outcome.COMPLETED) if run.curve.steps]
    return ends[0] if len(ends) >= agreeing and len(set(ends)) == 1 else None
