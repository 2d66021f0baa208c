"""`keep_checkpoints: best N`: deleting the checkpoints of the runs that lost."""

from __future__ import annotations

from isaac_tune.search.ledger import Ledger
from isaac_tune.search.race import CONTENDERS
from isaac_tune.search.standings import conclude, ranking, standing_of
from isaac_tune.store.journal import Journal
from isaac_tune.store.paths import SweepFolder
from isaac_tune.trial.checkpoints import delete_checkpoints


def delete_losing_checkpoints(journal: Journal, folder: SweepFolder, keep: int, sweep_is_over: bool) -> None:
    """Keep the best run of each of the `keep` best configurations. Only files in a run's own folder are deleted."""
    state = journal.state
    ledger = Ledger(state)
    if not ledger.ranked or ledger.ends_are_unknown:
        return  # nothing is known to have lost yet
    conclusion, leaders = conclude(ledger), ranking(ledger)
    best = [ledger.candidates[conclusion.best.best_run.plan.candidate]] if conclusion else []
    keepers = (best + [leader for leader in leaders if leader not in best])[:keep]
    if not sweep_is_over:  # further seeds can still change the order
        unsettled = [
            leader for leader in leaders if sum(run.result is not None for run in leader.runs) < ledger.repeats
        ]
        is_auto = state.settings["strategy"] == "auto"
        keepers += (
            leaders[: keep + CONTENDERS] + [leader for leader in leaders if not leader.params] if is_auto else unsettled
        )
    kept = {standing.best_run.id for keeper in keepers if (standing := standing_of(ledger, keeper))}
    for run in list(state.runs.values()):
        checkpoint = run.result and run.result.checkpoint
        own_folder = folder.run(run.id)
        if checkpoint and run.id not in kept and not checkpoint.startswith("/") and own_folder.work.is_dir():
            delete_checkpoints(own_folder.work)
            journal.append("checkpoints_deleted", run=run.id)
