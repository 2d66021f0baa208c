"""A sweep whose space has changed: its earlier runs in the terms of the new space."""

from __future__ import annotations

from isaac_tune.config.arms import Arms
from isaac_tune.config.recorded import RecordedSweep
from isaac_tune.config.sweep import Sweep, starting_points_of, trainer_of
from isaac_tune.history.history import history_of
from isaac_tune.model import Params, Revision, canonical
from isaac_tune.run.dumps import dump_of_ended_run
from isaac_tune.space.coverage import Coverage
from isaac_tune.space.entries import VARIANT
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import count, listing
from isaac_tune.trainers.trainer_config import TrainerConfig


def revise(state: SweepState, sweep: Sweep, folder: SweepFolder) -> Revision:
    translator = _Translator(state, sweep, folder)
    runs_by_candidate: dict[str, list[Run]] = {}
    for run in (state.set_aside | state.runs).values():
        runs_by_candidate.setdefault(run.plan.candidate, []).append(run)
    changed: dict[str, Params] = {}
    dumped: dict[str, Params] = {}
    outside: list[str] = []
    for candidate, runs in runs_by_candidate.items():
        run_ids = [run.id for run in runs]
        params = translator.translated(runs)
        if canonical(params) != candidate:
            changed |= dict.fromkeys(run_ids, params)
        if not params and (values := translator.dumped_values(runs)):
            dumped |= dict.fromkeys(run_ids, values)
        if not translator.may_win(params, is_hunch=any(run.is_hunch for run in runs)):
            outside += run_ids
    return Revision(changed, dumped, sorted(outside))


def what_was_kept(state: SweepState, had_defaults: bool) -> list[str]:
    history = history_of(state)
    lines = [f"Kept: {count(len(history.ended), 'run')}. None of them is run again."]
    if outside := [run.id for run in history.ended if run.is_outside]:
        lines.append(f"Outside of the new space: {listing(outside)}. They teach the sampler, but cannot win.")
    if had_defaults and history.defaults is None:
        lines.append("The defaults ran with a fixed value that is now searched, so they now count as a tuned run.")
    return lines


def _renamed_variants(before: Arms, now: Arms) -> dict[str, str]:
    by_arguments = {canonical(arguments): name for name, arguments in now.items()}
    return {name: by_arguments.get(canonical(arguments), name) for name, arguments in before.items()}


class _Translator:
    def __init__(self, state: SweepState, sweep: Sweep, folder: SweepFolder) -> None:
        self._trainer = trainer_of(sweep)
        self._space = self._trainer.space
        self._coverage = Coverage(self._space)
        self._before = RecordedSweep(state.settings)
        self._starting_points = set(map(canonical, starting_points_of(sweep)))
        self._folder = folder
        self._variants = sweep.variants or {}
        self._new_names = _renamed_variants(state.settings.get("variants", {}), self._variants)

    def translated(self, runs: list[Run]) -> Params:
        """What these runs of one configuration trained with, for each key that is now searched or derived."""
        params = runs[0].plan.params
        if VARIANT not in params or not self._variants:
            return self._in_space(params, runs)
        old_name: str = params[VARIANT]
        name = self._new_names.get(old_name, old_name)
        return self._with_own_parts(self._in_space(params | {VARIANT: name}, runs), name) | self._beside_space(params)

    def _with_own_parts(self, params: Params, variant: str) -> Params:
        """A key that variants set has a part for each of them, such as `b[plain]`. A run has its own variant's."""
        space = self._space
        own_parts = {f"{key}[{variant}]": value for key, value in params.items()}
        params = params | {part: value for part, value in own_parts.items() if part in space.dimensions}
        inactive = space.inactive_keys({key: value for key, value in params.items() if key in space.dimensions})
        others_parts = {key for key in inactive if key in space.variables and space.owners[key] != key}
        return self._coverage.respelt({key: value for key, value in params.items() if key not in others_parts})

    def _beside_space(self, params: Params) -> Params:
        """Values that a variant gave, and that no run can get now."""
        space, variables = self._space, self._before.space.variables
        lost = {key: value for key, value in params.items() if key not in space.entries and key not in variables}
        return lost | {key: params[key] for key, value in space.fixed.items() if params.get(key, value) != value}

    def _in_space(self, params: Params, runs: list[Run]) -> Params:
        space = self._space
        values = self._before.space.fixed | params
        if not params:  # the defaults never got a variable
            values = {key: value for key, value in values.items() if key not in space.variables}
        own = self._coverage.respelt({key: value for key, value in values.items() if key not in space.fixed})
        if not own or canonical(own) in self._starting_points:
            return own
        lacking = self._trainer.dumped_keys().keys() - own.keys()
        if not lacking - space.inactive_keys(own):
            return own
        whole = self.dumped_values(runs) | own
        unwanted = lacking & space.inactive_keys(whole)
        return self._coverage.respelt({key: value for key, value in whole.items() if key not in unwanted})

    def may_win(self, params: Params, is_hunch: bool) -> bool:
        if self._beside_space(params) or self._lacks_key_of_its_variant(params):
            return False
        return is_hunch or canonical(params) in self._starting_points or self._coverage.holds(params)

    def _lacks_key_of_its_variant(self, params: Params) -> bool:
        inactive = self._space.inactive_keys(params)
        return bool(self._variants.get(params.get(VARIANT, ""), {}).keys() - params.keys() - inactive)

    def dumped_values(self, runs: list[Run]) -> Params:
        for run in runs:
            if run.result:
                _, dump = dump_of_ended_run(self._trainer.resolved, self._folder.run(run.id), run.result)
                if values := TrainerConfig(run.command, dump).dumped_values(self._trainer.dumped_keys()):
                    return values
        return {}
