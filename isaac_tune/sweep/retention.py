"""`keep_checkpoints: best N`: the runs whose checkpoints may go."""

from __future__ import annotations

from isaac_tune.history.history import history_of
from isaac_tune.history.ranking import compare, config_score_of, ranking
from isaac_tune.search.auto.race import CONTENDERS
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run, SweepState


def losing_runs(state: SweepState, folder: SweepFolder, keep: int, sweep_is_over: bool) -> list[Run]:
    """Those with checkpoints in their own folder, but for the best run of each of the `keep` best configurations."""
    history = history_of(state)
    if not history.eligible or history.ends_are_unknown:
        return []  # nothing is known to have lost yet
    comparison, leaders = compare(history), ranking(history)
    best = [history.candidates[comparison.best.best_run.plan.candidate]] if comparison else []
    keepers = (best + [leader for leader in leaders if leader not in best])[:keep]
    if not sweep_is_over:  # further seeds can still change the order
        unsettled = [
            leader for leader in leaders if sum(run.result is not None for run in leader.runs) < history.repeats
        ]
        is_auto = state.settings["strategy"] == "auto"
        keepers += (
            leaders[: keep + CONTENDERS] + [leader for leader in leaders if not leader.params] if is_auto else unsettled
        )
    kept = {config_score.best_run.id for keeper in keepers if (config_score := config_score_of(history, keeper))}
    holders = [
        run for run in state.runs.values() if run.result and run.result.checkpoint and run.result.checkpoint[0] != "/"
    ]
    return [run for run in holders if run.id not in kept and folder.run(run.id).work.is_dir()]
