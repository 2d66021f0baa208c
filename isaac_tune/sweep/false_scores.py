"""Signs that scores were not made by their runs' own values and training. Each stops the sweep."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.effects import runs_that_are_all_equal
from isaac_tune.history.history import RECENT, History
from isaac_tune.model import Outcome
from isaac_tune.run.old_weights import advice_on_old_weights, advice_on_shared_path
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.text import indent, listing
from isaac_tune.trainers.checkpoints import has_changed

_WHY_VALUES_DO_NOT_ARRIVE = (
    "It takes flags, and gets overrides, or the reverse: see `runner_args` and `hydra_args`.",
    'A script in `command` does not pass its arguments on: end its line with "$@".',
    "It sets these values itself, after it has read its arguments or `files`.",
    "It goes on from old weights, and trains nothing: list their folder in `private_dirs`.",
    "The values do not matter in these ranges: widen them.",
)


@dataclass(frozen=True)
class FalseScores:
    runs: list[Run]
    message: str


def find_false_scores(latest: Run, history: History, sweep: ResolvedSweep, folder: SweepFolder) -> FalseScores | None:
    others = [run for run in history.ended[-RECENT:] if run.plan.key != latest.plan.key]
    return (
        _shared_checkpoint(latest, others)
        or _old_weights(latest, others, folder)
        or _equal_results(latest, history, sweep)
    )


def _shared_checkpoint(latest: Run, others: list[Run]) -> FalseScores | None:
    if latest.result is None:
        return None
    for other in others:
        path = _outside_checkpoint(other)
        if path is None or other.result is None:
            continue
        if path == _outside_checkpoint(latest):
            problem = f"runs {other.id} and {latest.id} wrote the same checkpoint, {path}"
        elif has_changed(path, other.result.checkpoint_seal) and _shares_a_folder(latest, path):
            problem = f"run {latest.id} overwrote the checkpoint of run {other.id}, {path}"
        elif _goes_on_from(latest, other, path):
            problem = f"run {latest.id} began where run {other.id} had ended, from its checkpoint {path}"
        else:
            continue
        return FalseScores([other, latest], f"{problem}. {advice_on_shared_path(latest.arguments, path)}")
    return None


def _goes_on_from(latest: Run, other: Run, checkpoint: Path) -> bool:
    assert latest.result
    assert other.result
    if latest.result.old_weights == str(checkpoint) and latest.result.checkpoint is None:
        return True
    if latest.continued:
        return False
    began, other_began, held = latest.result.first_step, other.result.first_step, other.result.checkpoint_step
    if began is None or other_began is None or held is None:
        return False
    return other_began < held <= began and latest.result.log_dir is not None and _shares_a_folder(latest, checkpoint)


def _shares_a_folder(run: Run, checkpoint: Path) -> bool:
    assert run.result
    own = _outside_checkpoint(run)
    is_among_its_logs = bool(run.result.log_dir) and checkpoint.is_relative_to(run.result.log_dir or "")
    return is_among_its_logs or (own is not None and own.parent == checkpoint.parent)


def _outside_checkpoint(run: Run) -> Path | None:
    """Runs that write one file at once may leave it torn."""
    if run.result is None:
        return None
    checkpoint = run.result.checkpoint or run.result.torn_checkpoint
    if checkpoint and checkpoint.startswith("/"):
        return Path(checkpoint)
    return None


def _old_weights(latest: Run, others: list[Run], folder: SweepFolder) -> FalseScores | None:
    """Old weights that one run alone could not prove: two configurations began late, and got the same score."""
    result = latest.result
    if result is None or result.old_weights is None:
        return None
    for other in others:
        if other.result is None or other.result.old_weights != result.old_weights:
            continue
        is_alike = other.outcome is latest.outcome and other.result.metrics == result.metrics
        if is_alike and other.plan.candidate != latest.plan.candidate and _ends_a_full_run(latest):
            advice = advice_on_old_weights(latest.arguments, folder.run(latest.id), result.old_weights)
            return FalseScores([other, latest], f"runs {other.id} and {latest.id} trained nothing. {advice}")
    return None


def _ends_a_full_run(run: Run) -> bool:
    """A sound trainer that logs only at its end may score the same twice, but it saves new weights."""
    assert run.result
    has_no_new_weights = run.result.checkpoint is None and run.result.exit_code == 0
    return has_no_new_weights and run.outcome in (Outcome.COMPLETED, Outcome.NO_LOGS)


def _equal_results(latest: Run, history: History, sweep: ResolvedSweep) -> FalseScores | None:
    if latest.outcome is not Outcome.COMPLETED:
        return None
    dimensions = sweep.space.dimensions
    runs = runs_that_are_all_equal(history, [key for key, dimension in dimensions.items() if dimension.size > 1])
    if not runs:
        return None
    problem = (
        f"runs {listing([run.id for run in runs])} have different values, and the very same results. So the values do "
        "not reach the training, and no run is better than another. Likely causes:"
    )
    return FalseScores(list(history.completed), f"{problem}\n{indent(_WHY_VALUES_DO_NOT_ARRIVE)}")
