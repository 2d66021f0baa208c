"""Warnings about a sweep that is valid, but would waste its compute."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isaac_tune.arithmetic import plain_name
from isaac_tune.config.limits import run_budget, runs_per_configuration, stops_early
from isaac_tune.config.lookalikes import unsearched_syntax
from isaac_tune.config.seeding import is_seed_key
from isaac_tune.config.sweep import Sweep, given_value, objective_of, trainer_of, weights_in_metric
from isaac_tune.config.trainer import TrainerCall
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import compute_limits
from isaac_tune.inputs.yaml_file import MAX_DEPTH
from isaac_tune.process.containers import sees_all_gpus, starts_docker
from isaac_tune.project.written_files import read_values
from isaac_tune.space.dimensions import Choice
from isaac_tune.text import count, did_you_mean
from isaac_tune.trainers.command import flag_value
from isaac_tune.trainers.devices import named_devices
from isaac_tune.trainers.isaac_lab import FLAGS_GONE_IN_3, major_version, may_be_version_2, script_takes
from isaac_tune.trainers.trainer_config import TrainerConfig


def advice_on(sweep: Sweep, project_dir: Path, real: TrainerConfig | None = None) -> list[str]:
    """With a real run's settings, it need not guess at the task's defaults."""
    trainer = trainer_of(sweep)
    version = major_version(sweep.command, project_dir)
    return [
        *_rejected_flags(trainer, version),
        *_missing_flags(sweep, trainer, project_dir),
        *unsearched_syntax(sweep.command, trainer),
        *_ignored_false(trainer),
        *_dicts_as_json(trainer),
        *_new_keys_in_files(trainer, project_dir),
        *_erased_rate(trainer, real),
        *_ignored_values(trainer),
        *_reward_against_itself(sweep),
        *_wasted_repeats(sweep, trainer),
        *_overruled_keys(sweep),
        *_searched_seeds(trainer),
        *_variants_on_one_seed(sweep),
        *_time_on_a_shared_gpu(sweep),
        *_unreachable_num_samples(sweep),
        *_renderer_on_wrong_gpu(sweep, trainer, project_dir),
        *_container_without_own_gpu(sweep),
        *filter(None, [unseen_device(sweep)]),
    ]


def _rejected_flags(trainer: TrainerCall, version: int | None) -> Iterator[str]:
    argv = trainer.argv({})
    task = flag_value(argv, "--task") or ""
    is_3 = version == 3 or (version is None and trainer.profile.arguments.overrides == "isaac_lab")
    if is_3:
        yield from (f"Isaac Lab 3.0 rejects {flag}. Remove it." for flag in FLAGS_GONE_IN_3 if flag in argv)
    if is_3 and task.startswith("Isaac-") and task.endswith("-v0"):
        yield f"Isaac Lab 3.0 renamed its tasks: {task} may now be {task.removesuffix('-v0')}."
    if version == 2 and flag_value(argv, "--rl_library"):
        yield "Isaac Lab 2.x rejects --rl_library. Name the library's own train.py instead."


def _missing_flags(sweep: Sweep, trainer: TrainerCall, project_dir: Path) -> Iterator[str]:
    given = {plain_name(word.partition("=")[0]) for word in [*trainer.argv({}), *trainer.keys("runner_args")]}
    for flag, warning in trainer.profile.needed_flags.items():
        if plain_name(flag) not in given and script_takes(trainer.profile, sweep.command, project_dir, flag):
            yield warning


def _ignored_false(trainer: TrainerCall) -> Iterator[str]:
    if "arguments" in trainer.profile.model_fields_set:
        return
    for flag in trainer.keys("runner_args"):
        entry = trainer.space.entries[flag]
        is_own_flag = trainer.layout.places[flag][1:] == (flag,) and flag.startswith("--")
        if is_own_flag and isinstance(entry, Choice) and any(value is False for value in entry.values):
            yield (
                f"false leaves {flag} out, so both choices train alike if it is on by default. If the trainer takes "
                f"--no-{flag[2:]}, set `trainer: {{arguments: tyro}}`; for `{flag} False`, "
                "`{arguments: {booleans: words}}`; and if all is well, `{arguments: argparse}`."
            )


def _dicts_as_json(trainer: TrainerCall) -> Iterator[str]:
    if "arguments" in trainer.profile.model_fields_set:
        return
    places = [trainer.layout.places[key] for key in trainer.keys("runner_args")]
    for flag in dict.fromkeys(place[1] for place in places if len(place) > 2 and place[1].startswith("-")):
        yield (
            f"{flag} gets its dict as one word of JSON. If the trainer takes `{flag} a:1 b:2`, set "
            f"`trainer: {{arguments: key:value}}`; for `{flag}.a 1`, `{{arguments: tyro}}`; and if all is well, "
            "`{arguments: argparse}`."
        )


def _new_keys_in_files(trainer: TrainerCall, project_dir: Path) -> Iterator[str]:
    for key in trainer.keys("files"):
        _, name, *path = trainer.layout.places[key]
        try:
            tree = read_values(project_dir / name) if path else {}
        except OSError as error:
            raise ConfigError(f"files: {error}.") from None
        if tree and ".".join(path) not in (known := list(_dotted_keys(tree))):
            yield f"{name} has no {'.'.join(path)}, so it is added.{did_you_mean('.'.join(path), known)}"


def _dotted_keys(tree: dict[str, Any], depth: int = 0) -> Iterator[str]:
    for key, value in tree.items():
        yield str(key)
        if isinstance(value, dict) and depth < MAX_DEPTH:
            yield from (f"{key}.{inner}" for inner in _dotted_keys(value, depth + 1))


def _unreachable_num_samples(sweep: Sweep) -> Iterator[str]:
    """Early stopping buys up to about twice as many runs."""
    _, full_runs = compute_limits(sweep.compute_budget)
    if (sweep.num_samples or 0) > 2 * full_runs:
        yield f"compute_budget is {sweep.compute_budget}, which ends the sweep before num_samples does. Raise it."


def _erased_rate(trainer: TrainerCall, real: TrainerConfig | None) -> Iterator[str]:
    adaptive = trainer.profile.adaptive_rate
    keys = {plain_name(key): key for key in trainer.keys("hydra_args") + trainer.keys("runner_args")}
    if not adaptive or adaptive.rate not in keys or keys[adaptive.rate] in trainer.space.fixed:
        return
    schedule = "an adaptive schedule"
    if adaptive.switch in keys:
        values = _listed_values(trainer, keys[adaptive.switch])
        is_on = bool(values) and all(map(adaptive.is_on, values))
    elif real:
        is_on = adaptive.is_on(real.look_up(adaptive.switch))
    else:
        is_on = True
        schedule += ", which most tasks use,"
    if is_on:
        yield f"{keys[adaptive.rate]} is searched, but {schedule} erases it. Set {' and '.join(adaptive.fix_lines)}."


def _listed_values(trainer: TrainerCall, key: str) -> list[Any]:
    """Those of a choice or a fixed entry; none for a range or an expression."""
    entry = trainer.space.entries[key]
    if isinstance(entry, Choice):
        return list(entry.values)
    return [trainer.space.fixed[key]] if key in trainer.space.fixed else []


def _reward_against_itself(sweep: Sweep) -> Iterator[str]:
    if (weights := weights_in_metric(sweep)) and not sweep.evaluate:
        yield (
            f"reward weights ({', '.join(weights)}) are searched against the reward itself, so the largest would win "
            "without a better policy. Set `metric` to what they do not scale, such as a success rate, "
            "or use `evaluate`."
        )


def _ignored_values(trainer: TrainerCall) -> Iterator[str]:
    space = trainer.space
    for flag in trainer.profile.flag_keys:
        if flag != trainer.profile.seed_arg and trainer.is_given(flag):
            yield from (f"{key} has no effect, because {flag} wins over it." for key in trainer.overridden_by(flag))
    if not space.dimensions and not space.has_sample_from:
        yield "nothing is searched: the sweep has one configuration."


def _wasted_repeats(sweep: Sweep, trainer: TrainerCall) -> Iterator[str]:
    repeats, budget = sweep.repeat_run_count, run_budget(sweep)
    runs = runs_per_configuration(sweep)
    if repeats > 1 and trainer.seed_key is None:
        yield "repeats get no seed of their own, so a deterministic trainer would repeat itself. Set seed_arg."
    if budget and budget % runs and budget < trainer.space.size * runs:
        yield f"{budget} runs are no multiple of {runs} repeats, so the last configuration gets too few."


def _overruled_keys(sweep: Sweep) -> Iterator[str]:
    if given_value(sweep, "repeat_run_count") not in (None, 1, sweep.repeat_run_count):
        yield f"repeat_run_count has no effect beside a list of {count(len(sweep.seeds), 'seed')}. Remove it."
    asked_strategy = given_value(sweep, "strategy")
    if asked_strategy == "auto" and sweep.strategy != "auto":
        yield (
            f"with several seeds, variants or tasks, auto becomes {sweep.strategy}. So there is no run of the "
            "defaults, and no confirmation."
        )
    if given_value(sweep, "early_stopping") and not stops_early(sweep):
        cause = f"under {sweep.strategy}"
        if sweep.strategy != asked_strategy or sweep.tasks:
            cause = "with several seeds, variants or tasks"
        yield f"no run is stopped early {cause}, so early_stopping has no effect."


def _variants_on_one_seed(sweep: Sweep) -> Iterator[str]:
    if sweep.variants and sweep.repeat_run_count == 1:
        yield "each variant runs once, so their differences get no interval. Add `seeds: [1, 2, 3]`."


def _time_on_a_shared_gpu(sweep: Sweep) -> Iterator[str]:
    if objective_of(sweep).depends_on_time and 0 < (sweep.gpus_per_trial or 1) < 1:
        yield "runs that share a GPU slow each other down, which distorts this score. Use steps_to, or a GPU for each."


def _searched_seeds(trainer: TrainerCall) -> Iterator[str]:
    for key, dimension in trainer.space.dimensions.items():
        if is_seed_key(key) and dimension.size > 1:
            yield f"{key} is searched like any parameter, so the luckiest seed will win. List the seeds under `seeds`."


def _renderer_on_wrong_gpu(sweep: Sweep, trainer: TrainerCall, project_dir: Path) -> Iterator[str]:
    argv = trainer.argv({})
    renders = bool({"--enable_cameras", "--video"} & set(argv)) and "--distributed" not in argv
    if renders and sweep.mask_gpus and may_be_version_2(trainer.profile, argv, project_dir):
        yield "Isaac Lab 2.x renders on the wrong GPU when GPUs are masked. With several, set `mask_gpus: false`."


def _container_without_own_gpu(sweep: Sweep) -> Iterator[str]:
    words = [*(sweep.container or ()), *sweep.command]
    is_passed_on = sees_all_gpus(words) or any("CUDA_VISIBLE_DEVICES" in word for word in words)
    if sweep.gpus_per_trial != 0 and starts_docker(words) and not is_passed_on:
        yield (
            "the container does not get its run's GPU, so runs would share one, or have none. Give it `--gpus all`: "
            "each run then sees its own. To train on a CPU, set `gpus_per_trial: 0`."
        )


def unseen_device(sweep: Sweep) -> str | None:
    gpus = max(1, math.ceil(sweep.gpus_per_trial or 0))
    index = max(named_devices(trainer_of(sweep).argv({})), default=0)
    if index < gpus or (sweep.num_workers_per_node and sweep.gpus_per_trial is None):
        return None
    return f"cuda:{index} is named, but a run gets {count(gpus, 'GPU')}, numbered from 0. Write cuda:0."
