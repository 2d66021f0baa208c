"""The planner answers "which run next?" and "stop this run?" from the sweep's state alone."""

from __future__ import annotations

from collections.abc import Sequence

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.durations import has_time_for_a_run, runs_for_hunches, seconds_left
from isaac_tune.history.history import Candidate, History, history_of
from isaac_tune.model import NoRun, Outcome, Role, RunPlan, WarmStart
from isaac_tune.search.auto.exploration import Exploration
from isaac_tune.search.auto.rungs import Rungs
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.search.auto.strategy import Auto
from isaac_tune.search.budget import Budget
from isaac_tune.search.interfaces import PruneDecision, Pruner, Sampler, Strategy
from isaac_tune.search.proposals import ProposalPending, Proposer, Seeds, first_unused
from isaac_tune.search.pruners import RungPruner, SpeedPruner
from isaac_tune.search.rewards.sampler import RewardSampler
from isaac_tune.search.rewards.strategy import RewardSearch
from isaac_tune.search.samplers.guidance import guided_starts
from isaac_tune.search.samplers.plain import GridSampler, RandomSampler, TpeSampler
from isaac_tune.search.strategies import Listed, Repeating
from isaac_tune.store.state import Run, SweepState

_TRIES_OF_THE_DEFAULTS = 2


class Planner:
    def __init__(
        self,
        sweep: ResolvedSweep,
        seed: int,
        settings: AutoSettings | None = None,
        proposer: Proposer | None = None,
        warm_starts: Sequence[WarmStart] = (),
        plans: Sequence[RunPlan] = (),
    ) -> None:
        """With `plans`, it runs those and no others."""
        settings = settings or AutoSettings()
        proposer = proposer or Proposer()
        seeds = Seeds.of(sweep, seed)
        rungs = Rungs(settings)
        sampler = _sampler_for(sweep, seeds, settings, rungs, warm_starts)
        self._sweep = sweep
        self._seeds = seeds
        self._first_seed = seeds.for_search(0)
        self._plans = plans
        self._runs_beside_space: int | None = None
        self._pruner = _pruner_for(sweep, settings, rungs)
        self._strategy: Strategy
        if plans:
            self._strategy = Listed(plans)
        elif sweep.strategy == "auto":
            self._strategy = Auto(sweep, seeds, settings, sampler, proposer)
            if sweep.weight_keys and sweep.profile.rewards.terms and sweep.space.dimensions:
                past_runs = [run for warm_start in warm_starts for run in warm_start.past_runs]
                weights = RewardSampler(sweep, seeds, settings.rewards, sampler, past_runs)
                self._strategy = RewardSearch(sweep, seeds, settings.rewards, weights, proposer, self._strategy)
        else:
            self._strategy = Repeating(sweep, seeds, sampler, proposer, guided_starts(sweep.space, warm_starts))

    def next_run(self, state: SweepState, spent: float) -> RunPlan | NoRun:
        """`spent` is the seconds that the sweep has spent."""
        history = history_of(state)
        budget = Budget(self._sweep, state, history, spent)
        if state.waiting_hunches and has_time_for_a_run(state, spent):
            return RunPlan(state.waiting_hunches[0], self._first_seed, task=next(iter(self._sweep.tasks), None))
        if budget.room() < 1:
            return NoRun.NOT_YET if budget.may_be_refunded else NoRun.NO_MORE
        if history.retries.waiting:
            return history.retries.waiting[0]
        if answer := self._after_failed_defaults(state, history):
            return answer
        try:
            return self._strategy.next_run(history, budget)
        except ProposalPending:
            return NoRun.NOT_YET

    def _after_failed_defaults(self, state: SweepState, history: History) -> RunPlan | NoRun | None:
        """A relative bound means nothing without them. Each invocation gives them two tries, and then ends."""
        defaults = history.defaults
        if self._plans or not self._sweep.has_relative_bounds or defaults is None or not defaults.runs:
            return None
        may_complete = any(run.outcome in (None, Outcome.COMPLETED) for run in defaults.runs)
        if may_complete or history.scores.scored(defaults.runs):
            return None
        own_runs = list(state.runs.values())[state.runs_before :]
        if sum(run in own_runs for run in defaults.runs) >= _TRIES_OF_THE_DEFAULTS:
            return NoRun.NOT_YET if history.running else NoRun.NO_MORE
        seed = first_unused(self._seeds.for_search, defaults.seeds)
        return RunPlan({}, seed, Role.DEFAULTS, defaults.runs[0].plan.task)

    def next_while_draining(self, state: SweepState, spent: float) -> RunPlan | NoRun:
        """Only a run that was begun."""
        history = history_of(state)
        has_room = Budget(self._sweep, state, history, spent).room() >= 1
        if has_room and history.retries.waiting:
            return history.retries.waiting[0]
        return NoRun.NO_MORE

    def judge(self, state: SweepState, run: Run) -> PruneDecision | None:
        """Whether a run in flight, which has just logged, should be stopped."""
        return self._pruner.judge(history_of(state), run) if self._pruner else None

    def planned_runs(self, state: SweepState) -> float:
        if self._plans:
            return len(self._plans)
        if self._runs_beside_space is None:  # only earlier invocations launched any
            earlier = [each for each in history_of(state).candidates.values() if each.is_from_other_space]
            self._runs_beside_space = sum(len(each.runs) for each in earlier if not self._is_point_of_space(each))
        return self._sweep.planned_runs(self._runs_beside_space) + runs_for_hunches(state)

    def _is_point_of_space(self, candidate: Candidate) -> bool:
        space = self._sweep.space
        lacking = space.dimensions.keys() - candidate.params.keys()
        return not candidate.is_outside and lacking <= space.inactive_keys(candidate.params)

    def seconds_left(self, state: SweepState, spent: float) -> float | None:
        history = history_of(state)
        runs = max(0.0, self.planned_runs(state) - history.runs_used)
        if state.is_draining:
            runs = len(history.retries.waiting)
        full_runs = runs
        if self._pruner:
            full_runs = self._strategy.full_runs_left(history, Budget(self._sweep, state, history, spent))
        return seconds_left(state, history, spent, runs, full_runs)


def _sampler_for(
    sweep: ResolvedSweep, seeds: Seeds, settings: AutoSettings, rungs: Rungs, warm_starts: Sequence[WarmStart]
) -> Sampler:
    if sweep.strategy == "auto":
        return Exploration(sweep, seeds, settings.gp, rungs, warm_starts)
    if sweep.strategy == "tpe":
        return TpeSampler(sweep, seeds, warm_starts)
    if sweep.strategy == "grid":
        return GridSampler(sweep, seeds)
    return RandomSampler(sweep, seeds)


def _pruner_for(sweep: ResolvedSweep, settings: AutoSettings, rungs: Rungs) -> Pruner | None:
    if not sweep.early_stopping:
        return None
    return SpeedPruner() if sweep.objective.is_speed else RungPruner(settings, rungs)
