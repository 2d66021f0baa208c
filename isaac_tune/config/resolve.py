"""From the keys that a user gave to a `ResolvedSweep`: the trainer's profile, the seeds and the strategy."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from isaac_tune.arithmetic import Expression
from isaac_tune.config.call import build_call
from isaac_tune.config.given_points import given_point
from isaac_tune.config.layout import Layout
from isaac_tune.config.refusals import check_entries, check_sweep
from isaac_tune.config.resolved import ResolvedSweep, Unrecorded
from isaac_tune.errors import ConfigError
from isaac_tune.metrics.metric import TASK_REWARD
from isaac_tune.model import Params, plain_value
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.entries import Entry, Fixed, SampleFrom
from isaac_tune.space.parts import Derived, Parts
from isaac_tune.text import count
from isaac_tune.trainers.arguments import Arguments, ArgumentStyle
from isaac_tune.trainers.isaac_lab import is_isaac_lab_library
from isaac_tune.trainers.resolution import TrainerProfiles, resolve

_USUAL_SEED_KEYS = ("--seed", "seed", "+seed", "++seed", "agent.seed", "agent.params.seed")
_LONGEST_RANGE_TO_LIST = 10
_MOST_REPEATS = 10_000


def resolve_sweep(
    keys: Mapping[str, Any], given: Collection[str], earlier: ResolvedSweep | None = None
) -> ResolvedSweep:
    """`given` are the keys that the user set. Raises `ConfigError`.

    `earlier` is the sweep of a folder with completed runs. Their trainer stays theirs, and what they searched stays
    searched, so that their scores keep their meaning.
    """
    typed = _as_typed(keys, given, earlier)
    sweep = _with_listed_seeds(typed, searched=earlier.space.dimensions if earlier else ())
    check_entries(sweep)
    sweep = _with_default_values(sweep)
    sweep = _with_device_args(sweep)
    sweep = _with_seed_key(sweep)
    sweep = _with_metric(sweep, earlier)
    sweep = _with_strategy(sweep, typed, given)
    check_sweep(sweep)
    unrecorded = replace(sweep.unrecorded, overruled_keys=list(_overruled_keys(sweep, typed, given)))
    return replace(sweep, starting_points=_starting_points(sweep), unrecorded=unrecorded)


def is_seed_key(key: str) -> bool:
    """
    >>> [is_seed_key(key) for key in ("SEED", "--train.seed", "$RANDOM_SEED", "num_seeds", "--seed-steps")]
    [True, True, True, False, False]
    """
    return bool(re.search(r"(^[-+$]*|\.)((random|rng)[-_])?seed$", key, re.IGNORECASE))


def _as_typed(keys: Mapping[str, Any], given: Collection[str], earlier: ResolvedSweep | None) -> ResolvedSweep:
    if keys["repeat_run_count"] > _MOST_REPEATS:
        raise ConfigError(f"repeat_run_count is past the limit of {_MOST_REPEATS:,}. Lower it.", ("repeat_run_count",))
    for index, source in enumerate(keys["constraints"]):
        try:
            Expression(source)
        except ConfigError as error:
            raise ConfigError(f"constraints: {error}", ("constraints", index)) from None

    fields = dict(keys)
    profiles = _profiles(keys["command"], keys["runner_args"], keys["trainer"])
    was_generic = earlier is not None and earlier.profile.name == "generic"
    is_newly_known = profiles.profile.name != "generic" and not is_isaac_lab_library(profiles.profile)
    if was_generic and keys["trainer"] is None and is_newly_known:
        fields["trainer"] = "generic"
        profiles = _profiles(keys["command"], keys["runner_args"], "generic")
    fixed_env = {name: value for name, value in keys["env"].items() if isinstance(value, str)}
    fields["searched_env"] = {name: value for name, value in keys["env"].items() if name not in fixed_env}
    fields["env"] = sorted(keys["env"])
    fields["seeds"] = list(dict.fromkeys(keys["seeds"]))
    if "process_response_timeout" in given:
        fields["first_start_timeout"] = keys["process_response_timeout"]
    unrecorded = Unrecorded(fixed_env, fields.pop("notify"), list(profiles.fallbacks))
    return ResolvedSweep(**fields, profile=profiles.profile, unrecorded=unrecorded)


def _profiles(command: list[str], runner_args: Mapping[str, Any], trainer: Any) -> TrainerProfiles:
    """The command and the fixed flags say which trainer it is."""
    flags = Layout({"runner_args": runner_args})
    fixed = {key: entry.value for key, entry in flags.entries.items() if isinstance(entry, Fixed)}
    try:
        words = build_call(command, flags.arrange(fixed), ArgumentStyle()).arguments.words
    except ConfigError:
        words = command  # the entry at fault is reported later, with its place
    try:
        return resolve(words, trainer)
    except ConfigError as error:
        raise ConfigError(f"trainer: {error}", ("trainer", *error.where)) from None


def _with_listed_seeds(sweep: ResolvedSweep, searched: Collection[str]) -> ResolvedSweep:
    """The best seed is luck. So a searched seed lists the seeds to repeat on, unless other values depend on it."""
    layout, seed_arg = sweep.layout, _seed_arg(sweep)
    if seed_arg == "none" or _may_depend_on_the_seed(sweep):
        return sweep
    sent_keys = [key for key, place in layout.places.items() if place[0] != "variables"]
    for key in [seed_arg.rstrip("="), *_USUAL_SEED_KEYS, *filter(is_seed_key, sent_keys)]:
        if key not in sent_keys or key in searched:
            continue
        seeds = _listed_seeds(layout.entries[key])
        if seeds is None:
            continue
        if sweep.seeds:
            raise ConfigError(f"{key} lists seeds, and so does `seeds`. Keep one.", layout.where(key))
        return replace(sweep, seeds=seeds, seed_entry=key)
    return sweep


def _seed_arg(sweep: ResolvedSweep) -> str:
    """Empty if neither the sweep nor its profile has a `seed_arg`."""
    return sweep.seed_arg or sweep.profile.seed_arg or ""


def _may_depend_on_the_seed(sweep: ResolvedSweep) -> bool:
    parts = Parts(sweep.layout.entries)
    names = [name for source in sweep.constraints for name in Expression(source).names]
    for conditions in parts.conditions.values():
        names += [name for condition in conditions for name in condition.names]
    for entry in parts.entries.values():
        if isinstance(entry, SampleFrom):
            return True
        if isinstance(entry, Derived):
            names += entry.names
    return any("seed" in name.lower() for name in names)


def _listed_seeds(entry: Entry) -> list[int] | None:
    """None if the entry is no set of seeds. Empty for a wide range, which only asks for different ones."""
    if isinstance(entry, Choice) and entry.size > 1:
        are_whole_numbers = all(type(value) is int for value in entry.values)
        return list(entry.values) if are_whole_numbers else None
    if not isinstance(entry, Range) or not entry.integer:
        return None
    if entry.size > _LONGEST_RANGE_TO_LIST:
        return []
    return [int(entry.at(index)) for index in range(int(entry.size))]


def _with_default_values(sweep: ResolvedSweep) -> ResolvedSweep:
    if not sweep.default_values:
        return sweep
    for key in sweep.default_values:
        if key not in sweep.space.dimensions or key in sweep.space.conditions:
            message = f"default_values: {key} is not searched in every run. Remove it here."
            raise ConfigError(message, ("default_values", key))
    return replace(sweep, default_values=sweep.space.derive(plain_value(sweep.default_values)))


def _with_device_args(sweep: ResolvedSweep) -> ResolvedSweep:
    if sweep.mask_gpus:
        return sweep
    arguments = sweep.arguments({})
    given = {key.lstrip("+") for key in sweep.layout.places}
    device_args = {}
    for key in sweep.profile.device_keys:
        if key.lstrip("+") not in given and arguments.value_of(key) is None:
            device_args[key] = "cuda:0"
    return replace(sweep, device_args=device_args)


def _with_seed_key(sweep: ResolvedSweep) -> ResolvedSweep:
    key = sweep.seed_entry or _seed_arg(sweep).rstrip("=")
    own_keys = [key, *sweep.overridden_by(key)]
    searched = sweep.space.entries.keys() - sweep.space.fixed.keys()
    if key in ("", "none") or searched.intersection(own_keys):
        if sweep.seeds:
            raise ConfigError("seeds: the trainer takes no seed. Set seed_arg, such as `seed_arg: --seed`.", ("seeds",))
        return sweep
    fixed_values = [sweep.space.fixed.get(own) for own in own_keys]
    for text in map(str, [*fixed_values, Arguments.parse(sweep.command).value_of(key)]):
        if text.isdecimal():
            return replace(sweep, seed_key=key, first_seed=int(text))
    return replace(sweep, seed_key=key)


def _with_metric(sweep: ResolvedSweep, earlier: ResolvedSweep | None) -> ResolvedSweep:
    """Under the logged reward, the largest weights would win without a better policy."""
    was_scored_by_it = earlier is not None and earlier.metric is None and bool(earlier.reward_keys)
    has_a_score = sweep.metric or sweep.evaluate or was_scored_by_it
    if has_a_score or not sweep.reward_keys:
        return sweep
    return replace(sweep, metric=TASK_REWARD)


def _with_strategy(sweep: ResolvedSweep, typed: ResolvedSweep, given: Collection[str]) -> ResolvedSweep:
    if typed.seeds and typed.repeat_run_count not in (1, len(sweep.seeds)):
        message = f"repeat_run_count is {typed.repeat_run_count}, but `seeds` lists another number. Remove it."
        raise ConfigError(message, ("repeat_run_count",))
    repeats = len(sweep.seeds) or sweep.repeat_run_count
    has_fixed_repeats = repeats > 1 or sweep.seeds or sweep.tasks
    strategy = sweep.strategy
    if strategy == "auto" and sweep.variants:
        strategy = "grid"
    elif strategy == "auto" and has_fixed_repeats:
        strategy = "tpe"  # `auto` decides on repeats itself
    sweep = replace(sweep, repeat_run_count=repeats, strategy=strategy)
    return replace(sweep, early_stopping=_stops_early(sweep, is_asked="early_stopping" in given))


def _stops_early(sweep: ResolvedSweep, is_asked: bool) -> bool:
    if not sweep.early_stopping:
        return False
    if sweep.evaluate and sweep.weights_in_metric and not is_asked:
        return False  # the runs with the smallest weights would be stopped
    if sweep.strategy == "auto":
        return True
    if sweep.tasks or not is_asked:
        return False
    return sweep.strategy == "random" or sweep.objective.is_speed


def _overruled_keys(sweep: ResolvedSweep, typed: ResolvedSweep, given: Collection[str]) -> Iterator[str]:
    if typed.repeat_run_count not in (1, sweep.repeat_run_count):
        yield f"repeat_run_count has no effect beside a list of {count(len(sweep.seeds), 'seed')}. Remove it."
    if "strategy" in given and typed.strategy != sweep.strategy:
        yield (
            f"with several seeds, variants or tasks, auto becomes {sweep.strategy}. So there is no run of the "
            "defaults, and no confirmation."
        )
    if "early_stopping" in given and typed.early_stopping and not sweep.early_stopping:
        cause = f"under {sweep.strategy}"
        if sweep.strategy != typed.strategy or sweep.tasks:
            cause = "with several seeds, variants or tasks"
        yield f"no run is stopped early {cause}, so early_stopping has no effect."


def _starting_points(sweep: ResolvedSweep) -> list[Params]:
    distinct: dict[str, Params] = {}
    has_sampler = sweep.strategy in ("auto", "tpe") or bool(sweep.seeds)
    for index, given in enumerate(sweep.starting_points):
        try:
            if sweep.variants or not has_sampler:
                raise ConfigError("they need strategy: auto or tpe, without variants. Change that, or remove them.")
            point = given_point(sweep.space, given)
            distinct.setdefault(sweep.identity(point), point)
        except ConfigError as error:
            raise ConfigError(f"starting_points: {error}", ("starting_points", index, *error.where)) from None
    return list(distinct.values())
