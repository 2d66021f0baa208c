"""A sweep's configurations in their order, each with the scores that are reported for it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import stdev

from isaac_tune.history.history import Candidate, History
from isaac_tune.history.scores import reported_score
from isaac_tune.model import Params, Role, mean
from isaac_tune.store.state import Run

LCB_Z = 0.5
"""Standard errors taken off a mean when the winner is chosen, so that one lucky seed does not beat several."""


@dataclass(frozen=True)
class ConfigScore:
    """A configuration's scores: those on fresh seeds if it is confirmed, else those that it was chosen by.

    No score chose the defaults, so all of theirs count.
    """

    candidate: Candidate
    scores: list[float]
    failures: int
    is_confirmed: bool
    best_run: Run
    runs: list[Run]
    """The runs that the scores are from."""
    breaks_require: bool = False

    @property
    def params(self) -> Params:
        return self.candidate.params

    @property
    def misses(self) -> int:
        """Its runs that never reached the target. Each has its whole training as its score."""
        return sum(run.miss is not None for run in self.runs)

    @property
    def training_seconds(self) -> float | None:
        known = [run.training_seconds for run in self.runs if run.training_seconds is not None]
        return mean(known) if known else None

    @property
    def score(self) -> float:
        return mean(self.scores)

    @property
    def spread(self) -> float | None:
        return stdev(self.scores) if len(self.scores) > 1 else None


def choosing_runs(candidate: Candidate) -> list[Run]:
    """A model may choose weights that no run has had. Those have only fresh seeds to be ranked by."""
    return [run for run in candidate.runs if run.plan.role is not Role.CONFIRM] or candidate.runs


def confirming_runs(candidate: Candidate) -> list[Run]:
    return [run for run in candidate.runs if run.plan.role is Role.CONFIRM]


def seed_noise(history: History) -> float | None:
    """The standard deviation over seeds, pooled over the configurations that were repeated to choose among them."""
    deviations = []
    dof = 0
    for candidate in history.candidates.values():
        if len(candidate.runs) < 2:
            continue
        utilities = history.scores.smoothed_utilities(choosing_runs(candidate))
        deviations += [utility - mean(utilities) for utility in utilities]
        dof += max(0, len(utilities) - 1)
    return math.hypot(*deviations) / math.sqrt(dof) if dof else None


def ranking(history: History, lcb_z: float = LCB_Z) -> list[Candidate]:
    """The configurations that may win, best first. Confirmation runs take no part.

    One that still lacks some of its repeats comes after those that have them, and one with failed runs after those
    with a smaller fraction of them. So does one that missed its target more often.
    """
    penalty = 0.0
    if history.repeats == 1:
        penalty = lcb_z * (seed_noise(history) or 0.0)
    keys = {}
    for candidate in history.candidates.values():
        runs = choosing_runs(candidate)
        utilities = history.scores.smoothed_utilities(runs)
        if not utilities or candidate.is_outside or history.scores.violation(candidate.runs):
            continue
        has_repeats = sum(run.result is not None for run in runs if run in candidate.fair_runs) >= history.repeats
        success_rate = len(utilities) / (len(utilities) + history.scores.failures(runs))
        lower_bound = mean(utilities) - penalty / math.sqrt(len(utilities))
        misses = sum(run.miss is not None for run in runs if run.id in history.scores.eligible)
        keys[candidate] = (has_repeats, success_rate, -misses / len(utilities), lower_bound)
    return sorted(keys, key=keys.__getitem__, reverse=True)


def tuned_winner(history: History, lcb_z: float = LCB_Z) -> Candidate | None:
    """The best configuration but the defaults. Once it is being confirmed, only failure or more search unseats it."""
    for run in reversed(history.launched):
        if run.plan.role is not Role.CONFIRM:
            break
        candidate = history.candidates[run.plan.candidate]
        may_win = candidate.params and not candidate.is_outside and not history.scores.violation(candidate.runs)
        if may_win and history.scores.scored(candidate.runs) and not _failed_confirmation(history, candidate):
            return candidate
    tuned = [candidate for candidate in ranking(history, lcb_z) if candidate.params]
    for candidate in tuned:
        if not _failed_confirmation(history, candidate):
            return candidate
    return tuned[0] if tuned else None


def config_score_of(history: History, candidate: Candidate | None) -> ConfigScore | None:
    if candidate is None:
        return None
    scored = history.scores.scored(candidate.runs)
    if not scored:
        return None
    # Once all configurations get the same seeds, those are what they compare by.
    fresh = history.scores.scored(confirming_runs(candidate)) if history.repeats == 1 else []
    counts_all = not candidate.params and history.sweep.counts_first_defaults_run
    reported = scored
    if fresh and not counts_all:
        reported = fresh

    def merit(run: Run) -> tuple[bool, bool, float]:
        return not run.are_checkpoints_deleted, not history.scores.violation([run]), history.scores.utility(run) or 0.0

    return ConfigScore(
        candidate,
        _scores(history, reported),
        history.scores.failures(candidate.runs),
        bool(fresh),
        max(scored, key=merit),
        reported,
        bool(history.scores.violation(scored)),
    )


def best_run_of_each_task(history: History, candidate: Candidate) -> list[Run]:
    """Each task has a policy of its own. Empty without `tasks`."""
    scored = history.scores.scored([run for run in candidate.runs if run.plan.task])
    best_last = sorted(scored, key=lambda run: (not run.are_checkpoints_deleted, history.scores.utility(run)))
    return list({run.plan.task: run for run in best_last}.values())


def closest_to_require(history: History) -> ConfigScore | None:
    """Of the configurations that break `require`, the one that does so least."""
    inside = [each for each in history.candidates.values() if not each.is_outside]
    breaking = [each for each in inside if history.scores.violation(each.runs)]
    return config_score_of(history, min(breaking, key=lambda each: history.scores.violation(each.runs), default=None))


def _failed_confirmation(history: History, candidate: Candidate) -> bool:
    runs = confirming_runs(candidate)
    return 0 < history.scores.failures(runs) == len(runs)


def _scores(history: History, runs: list[Run]) -> list[float]:
    """One score for each seed."""
    if not history.sweep.tasks:
        return list(map(reported_score, runs))
    by_seed: dict[int | None, list[Run]] = {}
    for run in runs:
        by_seed.setdefault(run.plan.seed, []).append(run)
    return [mean(history.scores.utilities(same_seed)) for same_seed in by_seed.values()]
