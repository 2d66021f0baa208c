"""`isaac-tune continue`: the best few runs, trained on from their checkpoints as a small sweep of its own."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.config.sweep import Sweep, note_file, resolved
from isaac_tune.config.sweep_file import load_sweep
from isaac_tune.errors import ConfigError
from isaac_tune.history.history import History, history_of
from isaac_tune.history.ranking import best_run_of_each_task
from isaac_tune.history.verdict import best_first
from isaac_tune.inputs.units import parse_count, parse_number
from isaac_tune.model import Outcome, Role, RunPlan
from isaac_tune.run.spec import EarlierRun
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run, SweepState
from isaac_tune.store.stored_sweep import StoredSweep, read_longer_runs
from isaac_tune.sweep.run_specs import as_earlier
from isaac_tune.text import indent, listing
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.checkpoint_commands import check_can_lengthen
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.trainer_config import TrainerConfig

_MOST_TIMES = 10_000
_MOST_STEPS = 10**15
_ANY_SEED = {"int": [0, 2**31 - 1]}
# The search's own settings mean nothing for runs that are listed.
_NOT_INHERITED = (
    *("strategy", "num_samples", "time_budget", "compute_budget", "starting_points", "learn_from", "early_stopping"),
    *("seeds", "repeat_run_count", "set_aside_before", "keep_checkpoints", "constraints", "env", "run_timeout"),
    "notify",
)


@dataclass(frozen=True)
class Length:
    """As `--length` gives it: a multiple of a run's own, or the step to end at."""

    times: float | None = None
    step: int | None = None

    @classmethod
    def parse(cls, text: str) -> Length:
        with contextlib.suppress(ConfigError):
            if match := re.fullmatch(r"(.+)[x\u00d7]", text.strip().lower()):
                if 1 < (times := parse_number(match[1].strip())) <= _MOST_TIMES:
                    return cls(times=times)
            elif 0 < (step := parse_count(text)) < _MOST_STEPS:
                return cls(step=step)
        raise ConfigError(f"--length: {text!r} is no longer length. Give a multiple such as 2x, or the step to end at.")

    @property
    def label(self) -> str:
        return f"{self.times:g}x" if self.times else f"to-{self.step}"

    def last_step(self, run: Run, profile: Profile) -> int:
        if self.times is None:
            return self.step or 0
        origin = run.start + profile.step_before_the_first
        end = run.furthest_step
        if run.length and not run.has_ended_early:
            end = run.length
        return round(origin + self.times * (end - origin))


@dataclass(frozen=True)
class LongerRun:
    plan: RunPlan
    arguments: Arguments
    source: EarlierRun
    node: str | None
    length: int


@dataclass(frozen=True)
class LongerRuns:
    sweep: StoredSweep
    """The sweep that holds the runs to go on from."""
    label: str
    runs: list[LongerRun]
    left_out: list[str]
    """For each of the best runs that cannot go on, the reason."""

    @property
    def plans(self) -> list[RunPlan]:
        return [run.plan for run in self.runs]

    def of(self, plan: RunPlan) -> LongerRun | None:
        return next((run for run in self.runs if run.plan == plan), None)


def plan_longer_runs(
    stored: StoredSweep, project_dir: Path, top: int, length: Length, settings: Mapping[str, Any]
) -> tuple[Sweep, SweepFolder, LongerRuns]:
    """`settings` override the sweep's own. Raises `ConfigError`."""
    state, folder = stored.state, stored.folder
    if state.sweep.longer_length:
        raise ConfigError(f"{folder.root} holds longer runs. Give the sweep's own folder, and a greater --length.")
    if stored.phase == "running":
        raise ConfigError("the sweep is still running, so its best runs are not known. Wait, or use `isaac-tune stop`.")
    leaders = list(_leaders(history_of(state), top))
    if not leaders:
        raise ConfigError("the sweep has no best run to train for longer. `isaac-tune status` says why.")
    inherited = _inherited_settings(state, project_dir)
    builder = _LongerRunBuilder(stored, resolved(Sweep(**inherited)), length)
    inherited["set_aside_before"] = builder.set_aside_outdated(leaders)
    runs, left_out = [], []
    for run in dict.fromkeys([*leaders, *builder.begun_earlier(leaders)]):
        try:
            runs.append(builder.longer_run(run))
        except ConfigError as error:
            left_out.append(f"Run {run.id} cannot go on: {error}")
    if not runs:
        raise ConfigError("none of the best runs can be trained for longer.\n" + indent(left_out))
    if timeout := state.sweep.run_timeout:
        inherited["run_timeout"] = timeout * max(each.length for each in runs) / max(1.0, leaders[0].furthest_step)
    sweep = Sweep(**inherited | {"num_samples": len(runs)} | dict(settings))
    note_file(sweep, project_dir / state.sweep_file if state.sweep_file else None)
    return sweep, builder.folder, LongerRuns(stored, length.label, runs, left_out)


def project_of(stored: StoredSweep) -> Path:
    """The folder in which the sweep was started; or the current one, if the project was moved or copied to here."""
    recorded, here = Path(stored.state.project_dir), Path.cwd()
    if not recorded.is_dir():
        return here
    if not stored.folder.root.is_relative_to(here):
        return recorded
    original = SweepFolder.at(recorded / stored.folder.root.relative_to(here))
    return here if original.journal.exists() else recorded


def _leaders(history: History, top: int) -> Iterator[Run]:
    """Each task has a policy of its own."""
    for config_score in best_first(history, top):
        if not history.sweep.tasks:
            yield config_score.best_run
        yield from best_run_of_each_task(history, config_score.candidate)


class _LongerRunBuilder:
    def __init__(self, stored: StoredSweep, sweep: ResolvedSweep, length: Length) -> None:
        self._stored, self._sweep, self._length = stored, sweep, length
        self.folder = SweepFolder(stored.folder.longer_runs / length.label)
        longer_sweeps = read_longer_runs(stored.folder)
        self._longer = [(each.folder, run) for each in longer_sweeps for run in each.state.runs.values()]
        self._identities: dict[Run, str] = {}
        for each in [stored, *longer_sweeps]:
            self._identities |= {run: _identity(each.state.sweep, run) for run in each.state.runs.values()}

    def set_aside_outdated(self, leaders: list[Run]) -> int | None:
        """Drop the longer runs whose source run was replaced since. Gives the number of this folder's first to keep."""
        completed = history_of(self._stored.state).completed
        launched = {self._identities[run]: run.launched for run in reversed(completed)}
        outdated = [
            (folder, run) for folder, run in self._longer if run.launched < launched.get(self._identities[run], 0)
        ]
        leading = {self._identities[leader] for leader in leaders}
        outdated_here = [run for folder, run in outdated if folder == self.folder]
        in_the_way = [int(run.id) for run in outdated_here if self._identities[run] in leading]
        first_kept = max(in_the_way, default=0) + 1
        kept = []
        for folder, run in self._longer:
            is_set_aside = folder == self.folder and int(run.id) < first_kept
            if not is_set_aside and (folder, run) not in outdated:
                kept.append((folder, run))
        self._longer = kept
        return first_kept if in_the_way else None

    def begun_earlier(self, leaders: list[Run]) -> Iterator[Run]:
        """The runs whose longer run was begun earlier. Those are finished too, even if no longer among the best."""
        begun = {self._identities[run] for folder, run in self._longer if folder == self.folder}
        begun -= {self._identities[leader] for leader in leaders}
        return (run for run in history_of(self._stored.state).completed if self._identities[run] in begun)

    def longer_run(self, run: Run) -> LongerRun:
        assert run.result
        profile = self._sweep.profiles.by_log_path(f"/{run.result.log_dir}/")
        check_can_lengthen(profile, TrainerConfig(run.arguments))
        length = self._length.last_step(run, profile)
        if length <= run.furthest_step:
            raise ConfigError(f"it has reached step {run.furthest_step:,.0f} already. Give a greater --length.")
        same = [(folder, other) for folder, other in self._longer if self._identities[other] == self._identities[run]]
        plans = [other.plan for folder, other in same if folder == self.folder]
        plan = replace(plans[0] if plans else run.plan, role=Role.SEARCH, parent=None)
        elsewhere = [(folder, other) for folder, other in same if folder != self.folder]
        shorter = [(folder, other) for folder, other in elsewhere if _may_lead_to(other, length)]
        folder, source = max(shorter, key=lambda pair: pair[1].furthest_step, default=(self._stored.folder, run))
        if source.are_checkpoints_deleted and not plans:
            raise ConfigError("keep_checkpoints deleted its checkpoints.")
        if source.result and source.result.checkpoint is None and not plans:
            raise ConfigError("no checkpoint of it was found. If it saves any, set `trainer: {checkpoints: ...}`.")
        name = f"{source.id} of {'the sweep' if source is run else folder.root.name}"
        earlier = replace(as_earlier(source, folder), id=name, is_first=True)
        return LongerRun(plan, run.arguments, earlier, source.node, length)


def _identity(sweep: ResolvedSweep, run: Run) -> str:
    """Made from the arguments that the run really got, since the sweep may have changed."""
    call = replace(sweep.call(run.plan.params), arguments=run.arguments)
    return f"{call.identity} {run.plan.seed}"


def _may_lead_to(run: Run, length: int) -> bool:
    return run.outcome is Outcome.COMPLETED and run.furthest_step < length


def _inherited_settings(state: SweepState, project_dir: Path) -> dict[str, Any]:
    """The sweep's settings that its longer runs keep, as keyword arguments for `Sweep`."""
    sweep = state.sweep
    if sweep.seed_entry:  # each longer run has its source's seed, so listed ones must not ask for repeats
        sections: dict[str, Any] = sweep.layout.describe({sweep.seed_entry: _ANY_SEED})
        sweep = replace(sweep, **sections)
    settings = {}
    for key, field in Sweep.model_fields.items():
        if key not in _NOT_INHERITED and getattr(sweep, key) != field.default:
            settings[key] = getattr(sweep, key)
    if sweep.objective.is_speed or sweep.objective.deadline:  # under those, a run would have its answer at once
        del settings["score"]
    settings["default_values"] = {
        key: value for key, value in sweep.default_values.items() if key in sweep.space.dimensions
    }
    from_file = _sweep_in_file(state, project_dir)
    settings["env"] = _variables(sweep.fixed_env_names, from_file) | sweep.searched_env
    settings["notify"] = from_file.notify if from_file else []
    return settings | {"strategy": "random"}


def _sweep_in_file(state: SweepState, project_dir: Path) -> Sweep | None:
    """The file has the settings that may be secret, and so are not in the journal."""
    with contextlib.suppress(ConfigError):
        return load_sweep(project_dir / state.sweep_file) if state.sweep_file else None
    return None


def _variables(names: list[str], from_file: Sweep | None) -> dict[str, str]:
    known = os.environ | (resolved(from_file).fixed_env if from_file else {})
    missing = [name for name in names if name not in known]
    if missing:
        raise ConfigError(f"the sweep's `env` set {listing(missing)}, and its file no longer does. Export the values.")
    return {name: known[name] for name in names}
