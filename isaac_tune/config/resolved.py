"""A sweep with every default and implication worked out.

The driver runs it, the journal records it, and reports read it back.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from isaac_tune.arithmetic import Expression, plain_name
from isaac_tune.config.call import Call, build_call, sent_values
from isaac_tune.config.layout import SECTIONS, Arms, Layout, Sections, section_of
from isaac_tune.errors import ConfigError
from isaac_tune.masking import possible_secrets
from isaac_tune.metrics.metric import is_from_terms, tags_of
from isaac_tune.metrics.objective import Guard, Objective
from isaac_tune.model import (
    DEFAULT_EXIT_GRACE,
    DEFAULT_NUM_SAMPLES,
    DEFAULT_OUTPUT_BYTES,
    DEFAULT_PROJECT_BYTES,
    DEFAULT_STARTUP_SECONDS,
    FIRST_STARTUP_SECONDS,
    Limits,
    Params,
)
from isaac_tune.space.entries import Entry
from isaac_tune.space.space import Space
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.evaluate import Evaluate
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.resolution import TrainerProfiles


@dataclass(frozen=True)
class Unrecorded:
    """What only the invocation has. A sweep that is read from its journal lacks it."""

    fixed_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    notify: list[str] = field(default_factory=list, repr=False)
    """`fixed_env` and `notify` may hold secrets."""
    fallback_profiles: list[Profile] = field(default_factory=list)
    file: Path | None = None
    notes: list[str] = field(default_factory=list)
    """How the sweep differs from the other tool's file that it was read from."""
    overruled_keys: list[str] = field(default_factory=list)
    """A warning for each key that was set, and that other keys rule out."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ResolvedSweep:
    """A field that `Sweep` has too means what it does there. The names are stored, so none is ever renamed."""

    name: str = ""
    command: list[str] = field(default_factory=list)
    trainer: Any = None
    container: list[str] | None = None
    runner_args: dict[str, Any] = field(default_factory=dict)
    hydra_args: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)
    searched_env: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Any] = field(default_factory=dict)
    variants: Arms = field(default_factory=dict)
    tasks: Arms = field(default_factory=dict)
    constraints: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    """Only the names."""
    private_dirs: list[str] = field(default_factory=list)
    shared_dirs: list[str] = field(default_factory=list)
    input_paths: list[str] = field(default_factory=list)
    max_project_size: int = DEFAULT_PROJECT_BYTES

    metric: str | None = None
    mode: str = "max"
    score: str = "auto"
    evaluate: Evaluate | None = None
    require: list[str] = field(default_factory=list)
    show: list[str] = field(default_factory=list)

    strategy: str = "auto"
    num_samples: int | None = None
    time_budget: float | None = None
    repeat_run_count: int = 1
    compute_budget: float | str | None = None
    starting_points: list[Params] = field(default_factory=list)
    learn_from: list[str] = field(default_factory=list)
    run_defaults: bool = True
    default_values: Params = field(default_factory=dict)
    """With the values that are derived from them."""
    early_stopping: bool = True
    """Whether any run can be stopped early, under this strategy and score."""
    confirm_runs: int | None = None
    seed: int | None = None
    seeds: list[int] = field(default_factory=list)
    set_aside_before: int | None = None
    seed_arg: str | None = None

    max_concurrent: int | None = None
    cpus_per_trial: float | None = None
    gpus_per_trial: float | None = None
    mask_gpus: bool = True
    num_workers_per_node: int | None = None
    start_interval: float = 0.0

    process_response_timeout: float = DEFAULT_STARTUP_SECONDS
    data_freeze_threshold: float | None = None
    run_timeout: float | None = None
    exit_grace: float | None = None
    max_log_extraction_errors: int = 10
    max_lines_to_search_experiment_logs: int | None = None
    max_output_size: int = DEFAULT_OUTPUT_BYTES
    continue_runs: bool = True
    keep_checkpoints: str = "all"

    profile: Profile = field(default_factory=Profile)
    seed_key: str | None = None
    """The flag, override, variable or key of a file that takes a seed."""
    seed_entry: str | None = None
    """The entry that listed the seeds, and so is no part of the space."""
    first_seed: int | None = None
    """The seed that the sweep fixes, if it does. Further seeds count on from it."""
    device_args: dict[str, str] = field(default_factory=dict)
    """The arguments that name a library's device, where GPUs are not masked."""
    first_start_timeout: float = FIRST_STARTUP_SECONDS
    counts_first_defaults_run: bool = True
    """Whether the defaults' score includes their run on the search's own seed."""
    longer_length: str | None = None
    """Set in the folder of `isaac-tune continue`."""
    rank_by: tuple[str, str] | None = None
    """A metric and its mode, by which a reader ranks the runs in place of their score."""
    unrecorded: Unrecorded = Unrecorded()

    @cached_property
    def layout(self) -> Layout:
        sections = {name: getattr(self, name) for name in (*SECTIONS, "variants")}
        return Layout(sections, nests_overrides=self.profile.arguments.overrides == "python")

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return {key: entry for key, entry in self.layout.entries.items() if key != self.seed_entry}

    @cached_property
    def space(self) -> Space:
        constraints = [Expression(source) for source in self.constraints]
        try:
            return Space(self.entries, constraints, self.keys("variables"))
        except ConfigError as error:
            raise self.locate(error) from None

    @cached_property
    def profiles(self) -> TrainerProfiles:
        return TrainerProfiles(self.profile, self.unrecorded.fallback_profiles)

    @cached_property
    def objective(self) -> Objective:
        if self.rank_by:
            return Objective(self.metric, self.score, self.mode, *self.rank_by)
        if self.evaluate:
            return Objective(self.metric, self.score, self.mode, self.evaluate.metric, self.evaluate.mode, True)
        return Objective(self.metric, self.score, self.mode)

    @cached_property
    def guards(self) -> list[Guard]:
        return [Guard(source) for source in self.require]

    @property
    def named_metrics(self) -> list[str]:
        """The metrics that `show` and `require` name."""
        guarded = [name for guard in self.guards for name in guard.names]
        return list(dict.fromkeys([*self.show, *guarded]))

    def call(self, params: Params, seed: int | None = None, task: str | None = None) -> Call:
        """What the trainer gets. Searched entries that `params` lacks are left to its defaults."""
        return build_call(self.command, self._sections(params, seed, task), self.profile.arguments)

    def arguments(self, params: Params, seed: int | None = None, task: str | None = None) -> Arguments:
        return self.call(params, seed, task).arguments

    def own_arguments(self, params: Params) -> Arguments:
        """The sweep's arguments without the command, a seed, a task or a device."""
        sections = self.layout.arrange(self.sent_values(params))
        return build_call([], sections, self.profile.arguments).arguments

    def sent_values(self, params: Params) -> Params:
        return sent_values(self.space.fixed, self.default_values | params, self.profile.arguments)

    def identity(self, params: Params) -> str:
        """Equal for configurations that the trainer cannot tell apart."""
        return self.call(params).identity

    def _sections(self, params: Params, seed: int | None, task: str | None) -> Sections:
        values = self.sent_values(params)
        added: dict[str, Any] = {}
        if seed is not None and self.seed_key in self.layout.places:
            values[self.seed_key] = seed
        elif seed is not None and self.seed_key:
            added[self.seed_key] = seed
        added |= self.device_args
        if task:
            added |= self.tasks[task]
        sections = self.layout.arrange(values)
        for key, value in added.items():
            sections[section_of(key)][key] = value
        return sections

    def keys(self, section: str) -> list[str]:
        return [key for key in self.layout.keys(section) if key != self.seed_entry]

    def dumped_keys(self) -> dict[str, str]:
        """For each searched or derived argument, where the dumped configuration has its value."""
        keys = {key: key for key in self.keys("hydra_args")}
        for flag in self.keys("runner_args"):
            key = next(iter(self.profile.flag_keys.get(flag, ())), plain_name(flag))
            if key not in self.profile.config_dump:
                keys[flag] = key
        return {name: key for name, key in keys.items() if name not in self.space.fixed}

    def overridden_by(self, flag: str) -> list[str]:
        """The sweep's overrides that the trainer would ignore in favour of the flag."""
        return [key for key in self.keys("hydra_args") if key.lstrip("+") in self.profile.flag_keys.get(flag, ())]

    def is_given(self, flag: str) -> bool:
        return flag in self.space.entries or self.arguments({}).value_of(flag) is not None

    def locate(self, error: ConfigError) -> ConfigError:
        """An error about one of the space's keys, pointed at that key's place in the sweep."""
        if not error.where or error.where[0] not in self.layout.places:
            return error
        key = str(error.where[0])
        return ConfigError(f"{key}: {error}", self.layout.where(key))

    @property
    def has_defaults(self) -> bool:
        """Whether the trainer can be expected to run with every searched argument left out."""
        for key in self.keys("runner_args"):
            name = self.layout.places[key][1]
            is_needed = name in ("--task", "--rl_library") or not name.startswith("-")
            if is_needed and key not in self.space.fixed:
                return False
        return True

    @cached_property
    def reward_keys(self) -> list[str]:
        """The searched or derived keys that shape the reward."""
        not_searched = {*self.space.fixed, *self.space.variables}
        searched = [key for key in self.entries if key not in not_searched]
        return list(filter(self.profile.shapes_reward, searched))

    @cached_property
    def weight_keys(self) -> list[str]:
        """Those of `reward_keys` that are a term's weight."""
        return [key for key in self.reward_keys if self.profile.rewards.is_weight(key)]

    @property
    def weights_in_metric(self) -> list[str]:
        """The searched keys that shape the reward, if the metric is the logged reward, which they scale."""
        logged = [tag for tag in tags_of(self.metric) if not is_from_terms(tag)]
        if self.metric and not any(re.search(r"rew|return", tag, re.IGNORECASE) for tag in logged):
            return []
        return self.reward_keys

    @property
    def has_relative_bounds(self) -> bool:
        return any(guard.is_relative for guard in self.guards)

    @property
    def fixed_env(self) -> dict[str, str]:
        return dict(self.unrecorded.fixed_env)

    @property
    def fixed_env_names(self) -> list[str]:
        """The names are recorded, and the values are not."""
        return [name for name in self.env if name not in self.searched_env]

    @property
    def secrets(self) -> dict[str, str]:
        """The possible secrets that are written in the sweep itself."""
        return possible_secrets(self.fixed_env) | dict.fromkeys(self.notify_urls, "notify")

    @property
    def notify_urls(self) -> list[str]:
        """The URLs that are written out, and not held by a variable."""
        return [entry for entry in self.unrecorded.notify if notify_variable(entry) is None]

    @property
    def runs_per_configuration(self) -> int:
        return self.repeat_run_count * max(1, len(self.tasks))

    @property
    def run_budget(self) -> int | None:
        """The most runs to launch. None when only the grid's size or a budget of time limits them."""
        if self.num_samples:
            return self.num_samples
        if self.strategy == "grid" or self.time_budget or self.compute_budget:
            return None
        return DEFAULT_NUM_SAMPLES

    def planned_runs(self, runs_beside_space: int = 0) -> float:
        """How many runs the sweep plans, without hunches. Infinite if only time limits them."""
        most = self.run_budget or math.inf
        if self.strategy == "auto" or self.space.has_sample_from:
            return most
        configurations = self.space.size + self.has_relative_bounds  # those need the defaults
        return min(most, configurations * self.runs_per_configuration + runs_beside_space)

    def limits(self, is_first_start: bool = True) -> Limits:
        """`is_first_start` until a run has logged on the node."""
        # Someone who expects a scalar every few seconds does not want to wait long for an exit either.
        grace = min(DEFAULT_EXIT_GRACE, max(DEFAULT_EXIT_GRACE / 2, self.data_freeze_threshold or math.inf))
        startup = self.first_start_timeout if is_first_start else self.process_response_timeout
        return Limits(
            freeze=self.data_freeze_threshold,
            startup=startup,
            total=self.run_timeout,
            exit_grace=self.exit_grace or grace,
            trusts_length=self.exit_grace is not None,
            banner_lines=self.max_lines_to_search_experiment_logs,
            output_bytes=self.max_output_size,
        )


def notify_variable(entry: str) -> str | None:
    """The variable that an entry of `notify` names, if it is not the URL itself."""
    return entry.strip("${}") if entry.startswith("$") else None
