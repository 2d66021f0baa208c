"""A changed sweep: what differs from its last invocation, and its earlier runs in the terms of the new space."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from isaac_tune.config.layout import Arms
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.history import history_of
from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.model import Outcome, Params, Revision, canonical
from isaac_tune.run.setup import dump_of_ended_run
from isaac_tune.space.coverage import Coverage
from isaac_tune.space.entries import VARIANT, PerVariant
from isaac_tune.space.syntax import describe_entry
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import count, listing, shorten
from isaac_tune.trainers.resolution import recognise
from isaac_tune.trainers.trainer_config import TrainerConfig

_Values = dict[str, Any]
_INSTALLED_PROGRAM = re.compile(r"/(bin/[^/]+|python[\d.]*|python\.sh|isaaclab\.sh)$")


class Changes:
    """What differs from the last invocation. Each change is a line with the old value and the new one."""

    def __init__(self, state: SweepState, sweep: ResolvedSweep, project_dir: str) -> None:
        self._state = state
        self._project_dir = project_dir
        self._before, self._now = state.sweep, sweep
        self.of_meaning = [*self._of_objective(), *self._of_fixed_values(), *self._of_dropped_repeats()]
        self.of_space = list(self._of_space())
        self.of_search = list(_differences(_search(self._before), _search(self._now)))

    def _of_objective(self) -> Iterator[str]:
        state = self._state
        before = _meaning(self._before, [state.project_dir])
        now = _meaning(self._now, [self._project_dir, state.project_dir])
        if self._now.seed is not None:
            before["seed"], now["seed"] = state.seed, self._now.seed
        if before["metric"] is None and now["metric"]:  # naming the tag that was found by itself changes nothing
            found = next((run.result.metric for run in state.with_outcome(Outcome.COMPLETED) if run.result), None)
            before["metric"] = found
        if _is_same_tag(before["metric"], now["metric"]):
            before["metric"] = now["metric"]
        for key in self._before.default_values.keys() & self._now.default_values.keys():
            before[f"the defaults' {key}"] = self._before.default_values[key]
            now[f"the defaults' {key}"] = self._now.default_values[key]
        if self._before.evaluate and not self._now.evaluate:
            before["evaluate"] = self._before.evaluate.model_dump()
        return _differences(before, now)

    def _of_fixed_values(self) -> Iterator[str]:
        """A value that all runs get must be the one that the earlier runs got."""
        before, now = _entries(self._before), _entries(self._now)
        fixed_before, fixed_now = self._before.space.fixed, self._now.space.fixed
        sent_before, sent_now = _sent_keys(self._before), _sent_keys(self._now)
        for key in before | now:
            line = _difference(key, before, now)
            if key in sent_now and key not in fixed_now:
                if key not in before and key.startswith("$") and key[1:] in self._state.sweep.env:
                    yield f"{key}: was fixed, and the value that it had is not recorded"
            elif self._is_dropped_with_variant(key):
                continue
            elif key in sent_before and key not in fixed_before:
                value = canonical(fixed_now[key]) if key in fixed_now else "VALUE"
                yield f"{line}. To hold it at one value and keep the runs, write {{choice: [{value}]}}"
            elif _sent_value(key, sent_before, fixed_before) != _sent_value(key, sent_now, fixed_now):
                yield _difference(key, fixed_before, fixed_now)

    def _is_dropped_with_variant(self, key: str) -> bool:
        """Whether only variants set it, none does now, and the others still get what they got."""
        before, now = self._before.layout, self._now.layout
        if not isinstance(before.entries.get(key), PerVariant) or not self._now.variants:
            return False
        return before.own_entries.get(key) == now.own_entries.get(key)

    def _of_dropped_repeats(self) -> Iterator[str]:
        before, now = _search(self._before), _search(self._now)
        if set(before["seeds"]) - set(now["seeds"]):
            yield _difference("seeds", before, now)
        elif now["repeat_run_count"] < before["repeat_run_count"]:
            yield _difference("repeat_run_count", before, now)
        kept_tasks = {name: now["tasks"].get(name) for name in before["tasks"]}
        if canonical(kept_tasks) != canonical(before["tasks"]) or (now["tasks"] and not before["tasks"]):
            yield _difference("tasks", before, now)

    def _of_space(self) -> Iterator[str]:
        yield from _differences(_entries(self._before), _entries(self._now))
        yield from _differences({"constraints": self._before.constraints}, {"constraints": self._now.constraints})


def revise(state: SweepState, sweep: ResolvedSweep, folder: SweepFolder) -> Revision:
    """Put the earlier runs in the terms of the new space."""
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
    outside = [run.id for run in history.ended if run.is_outside]
    if outside:
        lines.append(f"Outside of the new space: {listing(outside)}. They teach the sampler, but cannot win.")
    if had_defaults and history.defaults is None:
        lines.append("The defaults ran with a fixed value that is now searched, so they now count as a tuned run.")
    return lines


def _is_same_tag(first: str | None, second: str | None) -> bool:
    """One may be the other as Isaac Lab's scripts spell it. Two different tags can share that spelling."""
    if first is None or second is None:
        return False
    return sanitise_tag(first) == second or sanitise_tag(second) == first


def _portable(word: str, projects: Sequence[str]) -> str:
    """Where the project and the installed programs lie is no part of a score's meaning. Any other path is."""
    key, equals, path = word.partition("=")
    if not equals:
        path = word
    if path.startswith(("/", "./")):
        path = os.path.normpath(path)
    for project in projects:
        if project and path.startswith(f"{project}/"):
            path = os.path.relpath(path, project)
            break
    if not equals and _INSTALLED_PROGRAM.search(f"/{path}"):
        path = re.sub(r"^python[\d.]*$", "python", os.path.basename(path))
    return f"{key}={path}" if equals else path


def _meaning(sweep: ResolvedSweep, projects: Sequence[str]) -> _Values:
    style = sweep.profile.arguments.model_dump(exclude_defaults=True)
    command = " ".join(_portable(word, projects) for word in sweep.command)
    return {
        "command": command,
        "library": recognise(sweep.command).name,
        "trainer's arguments": {key: value for key, value in style.items() if value != "isaac_lab"},
        "metric": sweep.metric,
        "continue --length": sweep.longer_length,
        "mode": sweep.mode,
        "score": sweep.score,
        "seed_arg": sweep.seed_arg,
    }


def _search(sweep: ResolvedSweep) -> _Values:
    return {key: getattr(sweep, key) for key in ("strategy", "repeat_run_count", "seeds", "tasks")}


def _entries(sweep: ResolvedSweep) -> _Values:
    return {key: describe_entry(entry) for key, entry in sweep.entries.items()}


def _sent_keys(sweep: ResolvedSweep) -> set[str]:
    if sweep.profile.arguments.wandb_config:
        return set(sweep.entries)
    return sweep.entries.keys() - sweep.keys("variables")


def _sent_value(key: str, sent: set[str], fixed: _Values) -> str | None:
    if key in sent and key in fixed:
        return canonical(fixed[key])
    return None


def _differences(before: _Values, now: _Values) -> Iterator[str]:
    for key in before | now:
        if (key in before, canonical(before.get(key))) != (key in now, canonical(now.get(key))):
            yield _difference(key, before, now)


def _difference(key: str, before: _Values, now: _Values) -> str:
    return f"{key}: was {_shown_value(key, before)}, is now {_shown_value(key, now)}"


def _shown_value(key: str, values: _Values) -> str:
    return shorten(canonical(values[key]), 200) if key in values else "absent"


def _renamed_variants(before: Arms, now: Arms) -> dict[str, str]:
    by_arguments = {canonical(arguments): name for name, arguments in now.items()}
    return {name: by_arguments.get(canonical(arguments), name) for name, arguments in before.items()}


class _Translator:
    def __init__(self, state: SweepState, sweep: ResolvedSweep, folder: SweepFolder) -> None:
        self._sweep = sweep
        self._space = sweep.space
        self._coverage = Coverage(self._space)
        self._before = state.sweep
        self._starting_points = set(map(canonical, sweep.starting_points))
        self._folder = folder
        self._variants = sweep.variants or {}
        self._new_names = _renamed_variants(state.sweep.variants, self._variants)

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
        inactive_variables = {key for key in inactive if key in space.variables}
        others_parts = {key for key in inactive_variables if space.owners[key] != key}
        return self._coverage.respelt({key: value for key, value in params.items() if key not in others_parts})

    def _beside_space(self, params: Params) -> Params:
        """Values that a variant gave, and that no run can get now."""
        space, variables = self._space, self._before.space.variables
        known = {*space.entries, *variables}
        lost = {key: value for key, value in params.items() if key not in known}
        return lost | {key: params[key] for key, value in space.fixed.items() if params.get(key, value) != value}

    def _in_space(self, params: Params, runs: list[Run]) -> Params:
        space = self._space
        values = self._before.space.fixed | params
        if not params:  # the defaults never got a variable
            values = {key: value for key, value in values.items() if key not in space.variables}
        own = self._coverage.respelt({key: value for key, value in values.items() if key not in space.fixed})
        if not own or canonical(own) in self._starting_points:
            return own
        lacking = self._sweep.dumped_keys().keys() - own.keys()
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
                _, dump = dump_of_ended_run(self._sweep.profiles, self._folder.run(run.id), run.result)
                if values := TrainerConfig(run.arguments, dump).dumped_values(self._sweep.dumped_keys()):
                    return values
        return {}
