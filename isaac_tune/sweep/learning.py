"""`learn_from`: earlier sweeps' runs in this sweep's terms. The journal gets a copy, so that its folder stays whole."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from isaac_tune.arithmetic import plain_name
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.model import Params, WarmStart
from isaac_tune.search.auto.rungs import Rungs, rank_scores
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.space.coverage import Coverage
from isaac_tune.space.space import Space
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import read_sweep

_MOST_RUNS = 80


def warm_starts_for(
    sweep: ResolvedSweep, project_dir: Path, own: SweepFolder | None, copies: Sequence[WarmStart] = ()
) -> list[WarmStart]:
    """A folder that is gone is replaced by its copy."""
    warm_starts = []
    copy_of = {copy.source: copy for copy in copies}
    for source in dict.fromkeys(sweep.learn_from):
        folder = SweepFolder.at(project_dir / Path(source).expanduser())
        try:
            if folder == own:
                raise ConfigError(f"{source} is this sweep's own folder. Remove it, or choose another --output_dir.")
            is_gone = source in copy_of and not folder.journal.is_file()
            warm_starts.append(copy_of[source] if is_gone else _read_warm_start(source, folder, sweep.space))
        except ConfigError as error:
            raise ConfigError(f"learn_from: {error}", ("learn_from",)) from None
    return warm_starts


def _read_warm_start(source: str, folder: SweepFolder, space: Space) -> WarmStart:
    state = read_sweep(folder).state
    history = history_of(state)
    if not history.scores.eligible:
        raise ConfigError(f"no run in {source} has completed, so it has nothing to teach. Remove it.")
    fixed = state.sweep.space.fixed
    scores = rank_scores(history, Rungs(AutoSettings()))
    best_first = sorted(scores, key=scores.__getitem__, reverse=True)
    if len(best_first) > _MOST_RUNS:
        half = _MOST_RUNS // 2
        best_first = best_first[:half] + best_first[half :: len(best_first) // half + 1]
    if not any(_in_terms_of(space, run.plan.params) for run in best_first):
        raise ConfigError(f"{source} searched none of this sweep's keys, so it has nothing to teach. Remove it.")
    values = {run: _in_terms_of(space, {**fixed, **(run.dumped or {}), **run.plan.params}) for run in best_first}
    known = [run for run in best_first if values[run]]
    return WarmStart(source, [values[run] for run in known], [round(scores[run], 3) for run in known])


def _in_terms_of(space: Space, values: Params) -> Params:
    searched = {}
    for key, value in values.items():
        own_key = space.key_named(key) or space.key_named(plain_name(key))
        if own_key and own_key not in space.fixed:
            searched[own_key] = value
    return Coverage(space).respelt(searched)
