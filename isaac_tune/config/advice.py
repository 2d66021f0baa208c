"""Warnings about a sweep that is valid, but would waste its compute."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from isaac_tune.arithmetic import plain_name
from isaac_tune.config.layout import section_of
from isaac_tune.config.resolve import is_seed_key
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.config.written_files import read_values
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import compute_limits
from isaac_tune.inputs.yaml_file import MAX_DEPTH, yaml_line
from isaac_tune.process.containers import sees_all_gpus, starts_docker
from isaac_tune.space.dimensions import Choice
from isaac_tune.space.entries import Fixed, placeholders
from isaac_tune.space.hydra_sweeps import form_of_hydra_sweep
from isaac_tune.space.parts import Simple
from isaac_tune.space.syntax import is_form, parse_entry
from isaac_tune.text import count, did_you_mean, shorten
from isaac_tune.trainers.arguments import named_devices
from isaac_tune.trainers.hydra import NAME_LISTS
from isaac_tune.trainers.isaac_lab import FLAGS_GONE_IN_3, major_version, may_be_version_2, script_takes
from isaac_tune.trainers.trainer_config import TrainerConfig

_SHELL_VARIABLE = re.compile(r"\$(?:[A-Z_][A-Z0-9_]+|\{[A-Z_][A-Z0-9_]*\})")
_CALL = re.compile(r"\s*(?:\w+\.)?(?P<kind>log_?uniform|uniform|randint|choice|grid_search)\((?P<inside>.*)\)\s*")
_OUR_KINDS = {"log_uniform": "loguniform", "randint": "int", "grid_search": "choice"}
_SHELLS = ("sh", "bash", "zsh", "dash")


def advice_on(sweep: ResolvedSweep, project_dir: Path, real: TrainerConfig | None = None) -> list[str]:
    """All warnings about the sweep. `real` is a real run's settings, which replace guesses at the task's defaults."""
    version = major_version(sweep.command, project_dir)
    return [
        *_rejected_flags(sweep, version),
        *_missing_flags(sweep, project_dir),
        *_unsearched_syntax(sweep),
        *_ignored_false(sweep),
        *_dicts_as_json(sweep),
        *_new_keys_in_files(sweep, project_dir),
        *_erased_rate(sweep, real),
        *_ignored_values(sweep),
        *_reward_against_itself(sweep),
        *_unequal_steps(sweep),
        *_wasted_repeats(sweep),
        *sweep.unrecorded.overruled_keys,
        *_searched_seeds(sweep),
        *_variants_on_one_seed(sweep),
        *_time_on_a_shared_gpu(sweep),
        *_unreachable_num_samples(sweep),
        *_renderer_on_wrong_gpu(sweep, project_dir),
        *_container_without_own_gpu(sweep),
        *filter(None, [unseen_device(sweep)]),
    ]


def unseen_device(sweep: ResolvedSweep) -> str | None:
    gpus = max(1, math.ceil(sweep.gpus_per_trial or 0))
    index = max(named_devices(sweep.arguments({}).words), default=0)
    if index < gpus or (sweep.num_workers_per_node and sweep.gpus_per_trial is None):
        return None
    return f"cuda:{index} is named, but a run gets {count(gpus, 'GPU')}, numbered from 0. Write cuda:0."


def _rejected_flags(sweep: ResolvedSweep, version: int | None) -> Iterator[str]:
    arguments = sweep.arguments({})
    task = arguments.value_of("--task") or ""
    is_3 = version == 3 or (version is None and sweep.profile.arguments.overrides == "isaac_lab")
    if is_3:
        yield from (f"Isaac Lab 3.0 rejects {flag}. Remove it." for flag in FLAGS_GONE_IN_3 if arguments.has(flag))
    if is_3 and task.startswith("Isaac-") and task.endswith("-v0"):
        yield f"Isaac Lab 3.0 renamed its tasks: {task} may now be {task.removesuffix('-v0')}."
    if version == 2 and arguments.has("--rl_library"):
        yield "Isaac Lab 2.x rejects --rl_library. Name the library's own train.py instead."


def _missing_flags(sweep: ResolvedSweep, project_dir: Path) -> Iterator[str]:
    given = set(map(plain_name, [*sweep.arguments({}).keys, *sweep.keys("runner_args")]))
    for flag, warning in sweep.profile.needed_flags.items():
        if plain_name(flag) not in given and script_takes(sweep.profile, sweep.command, project_dir, flag):
            yield warning


def _ignored_false(sweep: ResolvedSweep) -> Iterator[str]:
    if "arguments" in sweep.profile.model_fields_set:
        return
    for flag in sweep.keys("runner_args"):
        entry = sweep.space.entries[flag]
        is_own_flag = sweep.layout.places[flag][1:] == (flag,) and flag.startswith("--")
        if is_own_flag and _can_choose_false(entry):
            yield (
                f"false leaves {flag} out, so both choices train alike if it is on by default. If the trainer takes "
                f"--no-{flag[2:]}, set `trainer: {{arguments: tyro}}`; for `{flag} False`, "
                "`{arguments: {booleans: words}}`; and if all is well, `{arguments: argparse}`."
            )


def _can_choose_false(entry: Simple) -> bool:
    return isinstance(entry, Choice) and any(value is False for value in entry.values)


def _dicts_as_json(sweep: ResolvedSweep) -> Iterator[str]:
    if "arguments" in sweep.profile.model_fields_set:
        return
    flags_with_dicts = []
    for key in sweep.keys("runner_args"):
        _, flag, *inner_keys = sweep.layout.places[key]
        if inner_keys and flag.startswith("-"):
            flags_with_dicts.append(flag)
    for flag in dict.fromkeys(flags_with_dicts):
        yield (
            f"{flag} gets its dict as one word of JSON. If the trainer takes `{flag} a:1 b:2`, set "
            f"`trainer: {{arguments: key:value}}`; for `{flag}.a 1`, `{{arguments: tyro}}`; and if all is well, "
            "`{arguments: argparse}`."
        )


def _new_keys_in_files(sweep: ResolvedSweep, project_dir: Path) -> Iterator[str]:
    for key in sweep.keys("files"):
        _, name, *path = sweep.layout.places[key]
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


def _unreachable_num_samples(sweep: ResolvedSweep) -> Iterator[str]:
    """Early stopping buys up to about twice as many runs."""
    _, full_runs = compute_limits(sweep.compute_budget)
    if (sweep.num_samples or 0) > 2 * full_runs:
        yield f"compute_budget is {sweep.compute_budget}, which ends the sweep before num_samples does. Raise it."


def _erased_rate(sweep: ResolvedSweep, real: TrainerConfig | None) -> Iterator[str]:
    adaptive = sweep.profile.adaptive_rate
    keys = {plain_name(key): key for key in sweep.keys("hydra_args") + sweep.keys("runner_args")}
    if not adaptive or adaptive.rate not in keys or keys[adaptive.rate] in sweep.space.fixed:
        return
    schedule = "an adaptive schedule"
    if adaptive.switch in keys:
        values = _listed_values(sweep, keys[adaptive.switch])
        is_on = bool(values) and all(map(adaptive.is_on, values))
    elif real:
        is_on = adaptive.is_on(real.look_up(adaptive.switch))
    else:
        is_on = True
        schedule += ", which most tasks use,"
    if is_on:
        yield f"{keys[adaptive.rate]} is searched, but {schedule} erases it. Set {' and '.join(adaptive.fix_lines)}."


def _listed_values(sweep: ResolvedSweep, key: str) -> list[Any]:
    """The values of a choice or a fixed entry. Empty for a range or an expression."""
    entry = sweep.space.entries[key]
    if isinstance(entry, Choice):
        return list(entry.values)
    return [sweep.space.fixed[key]] if key in sweep.space.fixed else []


def _reward_against_itself(sweep: ResolvedSweep) -> Iterator[str]:
    if (weights := sweep.weights_in_metric) and not sweep.evaluate:
        yield (
            f"reward weights ({', '.join(weights)}) are searched against the reward itself, so the largest would win "
            "without a better policy. Set `metric` to task_reward, or to a success rate."
        )


def _unequal_steps(sweep: ResolvedSweep) -> Iterator[str]:
    init = sweep.profile.init
    if init is None or init.iterations_flag is None or "rollout" not in init.ppo:
        return
    key, flag = init.ppo["rollout"].key, init.iterations_flag
    if key in sweep.space.dimensions and flag in sweep.space.fixed and sweep.objective.window:
        yield (
            f"{key} is searched while {flag} is fixed, so the longest rollout trains for the most steps. "
            f"To compare equal steps, write `{flag}: {{expr: STEPS // {plain_name(key)}}}`."
        )


def _ignored_values(sweep: ResolvedSweep) -> Iterator[str]:
    space = sweep.space
    for flag in sweep.profile.flag_keys:
        if flag != sweep.profile.seed_arg and sweep.is_given(flag):
            yield from (f"{key} has no effect, because {flag} wins over it." for key in sweep.overridden_by(flag))
    if not space.dimensions and not space.has_sample_from:
        yield "nothing is searched: the sweep has one configuration."


def _wasted_repeats(sweep: ResolvedSweep) -> Iterator[str]:
    repeats, budget = sweep.repeat_run_count, sweep.run_budget
    runs = sweep.runs_per_configuration
    if repeats > 1 and sweep.seed_key is None:
        yield "repeats get no seed of their own, so a deterministic trainer would repeat itself. Set seed_arg."
    if budget and budget % runs and budget < sweep.space.size * runs:
        yield f"{budget} runs are no multiple of {runs} repeats, so the last configuration gets too few."


def _variants_on_one_seed(sweep: ResolvedSweep) -> Iterator[str]:
    if sweep.variants and sweep.repeat_run_count == 1:
        yield "each variant runs once, so their differences get no interval. Add `seeds: [1, 2, 3]`."


def _time_on_a_shared_gpu(sweep: ResolvedSweep) -> Iterator[str]:
    if sweep.objective.depends_on_time and 0 < (sweep.gpus_per_trial or 1) < 1:
        yield "runs that share a GPU slow each other down, which distorts this score. Use steps_to, or a GPU for each."


def _searched_seeds(sweep: ResolvedSweep) -> Iterator[str]:
    for key, dimension in sweep.space.dimensions.items():
        if is_seed_key(key) and dimension.size > 1:
            yield f"{key} is searched like any parameter, so the luckiest seed will win. List the seeds under `seeds`."


def _renderer_on_wrong_gpu(sweep: ResolvedSweep, project_dir: Path) -> Iterator[str]:
    arguments = sweep.arguments({})
    renders = arguments.has("--enable_cameras") or arguments.has("--video")
    if not renders or arguments.has("--distributed") or not sweep.mask_gpus:
        return
    if may_be_version_2(sweep.profile, arguments.words, project_dir):
        yield "Isaac Lab 2.x renders on the wrong GPU when GPUs are masked. With several, set `mask_gpus: false`."


def _container_without_own_gpu(sweep: ResolvedSweep) -> Iterator[str]:
    words = [*(sweep.container or ()), *sweep.command]
    is_passed_on = sees_all_gpus(words) or any("CUDA_VISIBLE_DEVICES" in word for word in words)
    if sweep.gpus_per_trial != 0 and starts_docker(words) and not is_passed_on:
        yield (
            "the container does not get its run's GPU, so runs would share one, or have none. Give it `--gpus all`: "
            "each run then sees its own. To train on a CPU, set `gpus_per_trial: 0`."
        )


def _unsearched_syntax(sweep: ResolvedSweep) -> Iterator[str]:
    """Values that look like a search or a template, but would reach the trainer unchanged."""
    yield from _in_command(sweep.command, sweep)
    for key, entry in sweep.space.entries.items():
        section = sweep.layout.places[sweep.space.owners[key]][0]
        reads_commas = section == "hydra_args" and key in sweep.layout.places and key not in NAME_LISTS
        if isinstance(entry, Fixed) and not entry.is_explicit:
            remedies = _remedies(entry.value, sweep, reads_commas)
        elif isinstance(entry, Choice) and key in sweep.layout.places:
            remedies = _remedies(list(entry.values), sweep, reads_commas=False)
        else:
            continue
        for value, remedy in remedies:
            shown = shorten(yaml_line(value), 60)
            silencer = " If it is meant so, write {value: ...} around it." if isinstance(entry, Fixed) else ""
            yield f"{key}: {shown} is sent as it stands. {remedy}{silencer}"


def _in_command(command: Sequence[str], sweep: ResolvedSweep) -> Iterator[str]:
    if "-c" in command and any(word.rpartition("/")[2].startswith((*_SHELLS, "python")) for word in command):
        return  # a script, in a language of its own
    for word in command:
        key, equals, value = word.partition("=")
        section = section_of(key)
        is_override = bool(equals) and section == "hydra_args" and not key.isupper()
        reads_commas = is_override and key not in NAME_LISTS
        for _, remedy in _remedies(value if equals else word, sweep, reads_commas):
            place = "" if _SHELL_VARIABLE.search(word) else f" That goes under {section}."
            yield f"command: {shorten(word, 60)} is sent as it stands. {remedy}{place}"


def _remedies(value: Any, sweep: ResolvedSweep, reads_commas: bool) -> Iterator[tuple[Any, str]]:
    if isinstance(value, str):
        if remedy := _remedy_for_text(value, sweep, reads_commas):
            yield value, remedy
    elif isinstance(value, list):
        for item in value:
            yield from _remedies(item, sweep, reads_commas=False)
    elif isinstance(value, dict) and list(value) != ["verbatim"]:
        try:
            parse_entry(value)
        except ConfigError as error:
            yield value, str(error) if is_form(value) else "To search, write a form such as {uniform: [low, high]}."
        else:
            yield from _remedies(list(value.values()), sweep, reads_commas=False)


def _remedy_for_text(text: str, sweep: ResolvedSweep, reads_commas: bool) -> str | None:
    if any(sweep.space.key_named(name) for name in placeholders(text)):
        return f"To fill it in, write {yaml_line({'template': text})}."
    if variable := _SHELL_VARIABLE.search(text):
        return f"No shell runs, so {variable[0]} is not expanded: write its value out."
    is_call = re.fullmatch(r"\s*[\w.]+\(.*\)\s*", text)
    may_be_hydra_sweep = is_call or (reads_commas and _is_list_of_words(text))
    if may_be_hydra_sweep and (form := form_of_hydra_sweep(text)):
        return f"To search, write {yaml_line(form)}."
    if call := _CALL.fullmatch(text):
        kind = _OUR_KINDS.get(call["kind"], call["kind"])
        return f"To search, write {{{kind}: [{call['inside'].strip('[]')}]}}."
    return None


def _is_list_of_words(text: str) -> bool:
    """A sentence may have commas too."""
    return all(" " not in word.strip() for word in text.split(","))
