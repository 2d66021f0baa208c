"""`keep_checkpoints: best N`: deleting the checkpoints of the runs that lost."""

from __future__ import annotations

from isaac_tune.search.ledger import Ledger
from isaac_tune.search.standings import ranking, standing_of
from isaac_tune.store.journal import Journal
from isaac_tune.store.paths import SweepFolder
from isaac_tune.trial.checkpoints import delete_checkpoints


def delete_losing_checkpoints(journal: Journal, folder: SweepFolder, keep: int, sweep_is_over: bool) -> None:
    """Keep the best run of each of the `keep` best configurations. Only files in a run's own folder are deleted."""
    state = journal.state
    ledger = Ledger(state)
    if not ledger.ranked or ledger.ends_are_unknown:
        return  # nothing is known to have lost yet
    repeats = state.settings["repeat_run_count"]
    leaders = ranking(ledger, repeats)
    kept = {standing_of(ledger, leader).best_run.id for leader in leaders[:keep]}
    if not sweep_is_over:  # further seeds can still change the order
        unsettled = [leader for leader in leaders if sum(run.result is not None for run in leader.runs) < repeats]
        contenders = leaders[: keep + 8] if state.settings["strategy"] == "auto" else unsettled
        kept |= {standing_of(ledger, contender).best_run.id for contender in contenders}
    for run in list(state.runs.values()):
        checkpoint = run.result and run.result.checkpoint
        own_folder = folder.run(run.id)
        if checkpoint and run.id not in kept and not checkpoint.startswith("/") and own_folder.work.is_dir():
            delete_checkpoints(own_folder.work)
            journal.append("checkpoints_deleted", run=run.id)
