"""The mistakes in a sweep that no single key shows. Each raises `ConfigError`, before anything starts."""

from __future__ import annotations

import math
import os
import random
import re
from collections.abc import Iterator

from isaac_tune.config.call import build_call
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import is_inner_path
from isaac_tune.inputs.units import compute_limits
from isaac_tune.metrics.metric import TASK_REWARD, tags_of
from isaac_tune.model import Params
from isaac_tune.process.containers import runtime_that_enters
from isaac_tune.space.dimensions import Choice
from isaac_tune.space.space import MAX_GRID_POINTS, Space
from isaac_tune.trainers.arguments import named_devices
from isaac_tune.trainers.rewards import TINY_WEIGHT

_FEASIBILITY_DRAWS = 5000
_SAMPLE_FROM_DRAWS = 100  # the user's function may be slow


def check_entries(sweep: ResolvedSweep) -> None:
    """Check that each entry's values can be written for the trainer."""
    fixed = sweep.space.fixed
    for key, entry in sweep.layout.entries.items():
        section, name, *_ = sweep.layout.places[key]
        values = entry.values if isinstance(entry, Choice) else [fixed.get(key, 0)]
        is_flag = section == "runner_args" and name.startswith("-")
        try:
            if is_flag and len(name.split()) > 1:
                raise ConfigError(
                    "a flag is one word. Put a colon between it and its value, like `--task: Isaac-Cartpole`."
                )
            for value in values:
                build_call([], sweep.layout.arrange({key: value}), sweep.profile.arguments)
        except ConfigError as error:
            raise sweep.locate(ConfigError(str(error), (key,))) from None


def check_sweep(sweep: ResolvedSweep) -> None:
    _check_overridden_keys(sweep)
    _check_tasks(sweep)
    _check_learn_from(sweep)
    _check_evaluate(sweep)
    _check_task_reward(sweep)
    _check_relative_bounds(sweep)
    _check_confirm_runs(sweep)
    _check_container(sweep)
    _check_folders(sweep)
    _check_devices(sweep)
    _check_grid(sweep)
    _check_feasible(sweep)


def most_confirm_runs(budget: int) -> int:
    """For the winner and for the defaults, each. The defaults' first run and one search run must fit too."""
    return max(budget // 3, (budget - 2) // 2)


def _check_overridden_keys(sweep: ResolvedSweep) -> None:
    for flag in sweep.profile.flag_keys:
        searched = [key for key in sweep.overridden_by(flag) if key not in sweep.space.fixed]
        if searched and sweep.is_given(flag):
            message = f"it is searched, but {flag} is given too and wins over it. Search {flag}, or remove that."
            raise sweep.locate(ConfigError(message, (searched[0],)))


def _check_tasks(sweep: ResolvedSweep) -> None:
    searched = sweep.space.entries.keys() - sweep.space.fixed.keys()
    for name, arguments in sweep.tasks.items():
        try:
            for key in arguments:
                if key in searched:
                    raise ConfigError(f"it sets {key}, which is searched. Remove one of them.")
            sweep.call({}, task=name)
        except ConfigError as error:
            raise ConfigError(f"tasks: {name}: {error}", ("tasks", name)) from None


def _check_learn_from(sweep: ResolvedSweep) -> None:
    if sweep.learn_from and sweep.strategy not in ("auto", "tpe"):
        fix = "Variants run as a grid, so remove it" if sweep.variants else "Use strategy: auto, or remove it"
        raise ConfigError(f"learn_from guides a sampler, and {sweep.strategy} has none. {fix}.", ("learn_from",))


def _check_evaluate(sweep: ResolvedSweep) -> None:
    if sweep.evaluate is None:
        return
    if sweep.objective.is_speed:
        raise ConfigError(f"evaluate and `score: {sweep.score}` each give the score. Keep one.", ("evaluate",))
    benchmark = sweep.profile.benchmark
    has_benchmark = benchmark and any(re.search(benchmark.replace, word) for word in sweep.command)
    if sweep.evaluate.command is None and not has_benchmark:
        message = "evaluate: only `isaaclab train` of Isaac Lab 3.0 has a ready-made benchmark. Give a `command`."
        raise ConfigError(message, ("evaluate",))


def _check_task_reward(sweep: ResolvedSweep) -> None:
    if TASK_REWARD not in [*tags_of(sweep.metric), *sweep.named_metrics]:
        return
    other_score = "Set `metric` to a tag that the reward does not scale, such as a success rate, or use `evaluate`."
    for key in sweep.reward_keys:
        values = sweep.space.listed_values(key)
        is_zero = key in sweep.weight_keys and 0 in values
        if not sweep.profile.rewards.terms:
            problem = f"{sweep.profile.name} logs no reward terms, so there is no task_reward. {other_score}"
        elif None in values or (is_zero and sweep.profile.rewards.is_weighted):
            problem = (
                "a term that is removed, or has a weight of 0, is not measured, and task_reward needs every term. "
                f"Give it {TINY_WEIGHT}."
            )
        elif key not in sweep.weight_keys:
            problem = f"it changes the reward, and is no term's weight, so task_reward would not compare. {other_score}"
        else:
            continue
        raise sweep.locate(ConfigError(problem, (key,)))


def _check_relative_bounds(sweep: ResolvedSweep) -> None:
    if sweep.run_defaults and sweep.has_defaults and not sweep.variants:
        return
    for index, guard in enumerate(sweep.guards):
        if guard.is_relative:
            cause = "run_defaults is off" if not sweep.run_defaults else "this sweep has no run of them"
            message = f"require: {guard.source!r} needs the defaults, but {cause}. Write the bound as a number."
            raise ConfigError(message, ("require", index))


def _check_confirm_runs(sweep: ResolvedSweep) -> None:
    if sweep.strategy != "auto" or not sweep.confirm_runs or sweep.seed_key is None:
        return
    _, full_runs = compute_limits(sweep.compute_budget)
    budget = min(sweep.run_budget or math.inf, full_runs)
    if math.isfinite(budget) and sweep.confirm_runs > most_confirm_runs(int(budget)):
        raise ConfigError(
            f"confirm_runs: {sweep.confirm_runs} for the winner and for the defaults leaves no search in a budget "
            f"of {budget:g} runs. Raise the budget to {2 * sweep.confirm_runs + 2}, or lower confirm_runs.",
            ("confirm_runs",),
        )


def _check_container(sweep: ResolvedSweep) -> None:
    runtime = runtime_that_enters([*(sweep.container or ()), *sweep.command])
    if runtime:
        raise ConfigError(
            f"`{runtime} exec` passes no signal on, so a run that is ended would keep its GPU. Use `{runtime} run "
            "--rm`, or start the sweep inside the container.",
            ("container" if sweep.container else "command",),
        )


def _check_folders(sweep: ResolvedSweep) -> None:
    for index, name in enumerate(sweep.shared_dirs):
        path = os.path.normpath(name)
        if not is_inner_path(name):
            message = f"shared_dirs: {name!r} is not inside the project. Name a folder of it, such as `cache`."
            raise ConfigError(message, ("shared_dirs", index))
        for file in sweep.files:
            if f"{os.path.normpath(file)}/".startswith(f"{path}/"):
                message = f"files: {file} lies in one of the shared_dirs, so runs would overwrite it. Move it."
                raise ConfigError(message, ("files", file))
        if path in map(os.path.normpath, sweep.private_dirs):
            raise ConfigError(f"shared_dirs: {name!r} is in private_dirs too. Keep one.", ("shared_dirs", index))


def _check_devices(sweep: ResolvedSweep) -> None:
    if sweep.mask_gpus:
        return
    arguments = sweep.arguments({})
    if arguments.has("--distributed"):
        message = "mask_gpus is off, and under --distributed every run would take the first GPUs. Turn it on."
        raise ConfigError(message, ("mask_gpus",))
    if not named_devices(arguments.words):
        message = "mask_gpus is off, but no argument names a device. Add one whose value is `cuda`."
        raise ConfigError(message, ("mask_gpus",))


def _check_grid(sweep: ResolvedSweep) -> None:
    if sweep.strategy != "grid":
        return
    space = sweep.space
    for key, dimension in space.dimensions.items():
        if math.isinf(dimension.size):
            message = "a grid cannot cover a continuous range. Use choice or a step, or another strategy."
            raise sweep.locate(ConfigError(message, (space.owners[key],)))
    if space.size > MAX_GRID_POINTS:
        raise ConfigError(
            f"the grid has {space.size:,} points, past the limit of {MAX_GRID_POINTS:,}. "
            "Drop some values, or use strategy: auto.",
            ("strategy",),
        )


def _check_feasible(sweep: ResolvedSweep) -> None:
    problems = []
    for index, point in enumerate(_points_to_try(sweep.space)):
        try:
            params = sweep.space.configure_or_explain(point, seed=index)
        except ConfigError as error:
            problems.append(error)
        else:
            sweep.call(params)
            return
    message = f"no configuration is possible: {problems[0]} Loosen it, or widen the ranges."
    raise sweep.locate(ConfigError(message, problems[0].where))


def _points_to_try(space: Space) -> Iterator[Params]:
    if space.size <= _FEASIBILITY_DRAWS and not space.has_sample_from:
        yield from map(space.point_at, range(int(space.size)))
        return
    rng = random.Random(0)
    for _ in range(_SAMPLE_FROM_DRAWS if space.has_sample_from else _FEASIBILITY_DRAWS):
        yield space.point_from_unit([rng.random() for _ in space.dimensions])
