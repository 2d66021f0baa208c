"""`keep_checkpoints: best N`: the runs whose checkpoints may go."""

from __future__ import annotations

from isaac_tune.history.history import Candidate, History, history_of
from isaac_tune.history.ranking import best_run_of_each_task, config_score_of, ranking
from isaac_tune.history.verdict import best_first
from isaac_tune.model import Outcome
from isaac_tune.search.auto.strategy import CONTENDERS
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run, SweepState


def losing_runs(state: SweepState, folder: SweepFolder, keep: int, sweep_is_over: bool) -> list[Run]:
    """The runs with checkpoints in their own folder, except the best run of each of the `keep` best configurations."""
    history = history_of(state)
    if not history.scores.eligible or history.scores.ranks_unfinished_runs:
        return []  # nothing is known to have lost yet
    leaders = ranking(history)
    if not leaders:
        return []
    keepers = [config_score.candidate for config_score in best_first(history, keep)] or leaders[:keep]
    if not sweep_is_over:
        keepers += _contenders(history, leaders, keep, is_auto=state.sweep.strategy == "auto")
    kept = set()
    for keeper in keepers:
        if config_score := config_score_of(history, keeper):
            kept.add(config_score.best_run.id)
        kept |= {run.id for run in best_run_of_each_task(history, keeper)}
    if state.sweep.continue_runs:
        unfinished = [*history.retries.waiting, *history.retries.given_up, *(run.plan for run in history.running)]
        kept |= {run.id for plan in unfinished for run in state.ancestors(plan)}
    holders = filter(_may_hold_checkpoints, state.runs.values())
    losers = [run for run in holders if run.id not in kept]
    return [run for run in losers if folder.run(run.id).work.is_dir()]


def _may_hold_checkpoints(run: Run) -> bool:
    if run.result is None or run.are_checkpoints_deleted:
        return False
    if run.is_outside or run.lacks_evaluation:
        return False  # no other run has beaten it
    if run.result.checkpoint is None:  # a lost run had no chance to name its checkpoint
        return run.outcome is Outcome.INTERRUPTED and run.result.exit_code is None
    return not run.result.checkpoint.startswith("/")


def _contenders(history: History, leaders: list[Candidate], keep: int, is_auto: bool) -> list[Candidate]:
    """The configurations that further seeds could still bring to the top."""
    if is_auto:
        return leaders[: keep + CONTENDERS] + [leader for leader in leaders if leader is history.defaults]
    return [leader for leader in leaders if _ended_runs(leader) < history.repeats]


def _ended_runs(candidate: Candidate) -> int:
    return sum(run.result is not None for run in candidate.runs)
