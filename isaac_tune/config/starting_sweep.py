"""The sweep file that `isaac-tune init` writes for a known trainer."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from isaac_tune.arithmetic import plain_name
from isaac_tune.config.ppo_space import ppo_space
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import split_command
from isaac_tune.inputs.units import parse_number
from isaac_tune.trainers.command import flag_value
from isaac_tune.trainers.isaac_lab import find_training_command, script_takes
from isaac_tune.trainers.profile import PpoSetting, Profile
from isaac_tune.trainers.resolution import recognise

FIRST_LINE = "# Try it with `isaac-tune check --cfg_file FILE`, then start it with `isaac-tune run --cfg_file FILE`."
USUAL_RUNS = 15


def starting_sweep(
    profile: Profile,
    task: str | None,
    command: str | None,
    version: int | None,
    on_cpu: bool,
    project_dir: Path,
    runs: int = USUAL_RUNS,
    own_values: Mapping[str, Any] | None = None,
) -> str:
    """`own_values` are the task's defaults by their keys, if they are known."""
    init = profile.init
    assert init
    task = task or init.task
    if init.command:
        command = command or init.command
    else:
        version, found = find_training_command(profile.name, version, project_dir)
        command = command or found
        if version == 2 and task.startswith("Isaac-") and not re.search(r"-v\d+$", task):
            task += "-v0"
    words = split_command(command)
    flags = [*init.runner_args, *(init.cpu_runner_args if on_cpu else init.gpu_runner_args)]
    flags = [line for line in flags if not _is_in_command(line, task, words)]
    flags = [line for line in flags if not _is_lacked(profile, line.partition(":")[0], words, project_dir)]
    flags = [line.replace("{task}", _text(task)) for line in flags]
    overrides = [*init.hydra_args, *(init.cpu_hydra_args if on_cpu else ())]

    settings = init.ppo | (init.ppo_in_isaac_lab_2 if version == 2 else {})
    adaptive = profile.adaptive_rate
    if own_values is not None:
        settings = {name: _with_own_value(setting, own_values, profile) for name, setting in settings.items()}
        if adaptive and not adaptive.is_on(own_values.get(adaptive.switch)):
            adaptive = None  # the task's own schedule stays, and keeps the rate that it is given
    if on_cpu:
        settings |= {name: each for name, each in init.ppo_on_cpu.items() if settings[name].usual is not None}
    space = ppo_space(settings, adaptive, runs)
    origin = "the usual defaults" if own_values is None else "the task's own defaults"
    searched = [f"# The ranges lie around {origin}.", *space.arguments]
    if init.ppo_flag:
        flags += [f"{init.ppo_flag}:", *(f"  {line}" for line in searched)]
    elif init.command:
        flags += searched
    else:
        overrides += searched

    is_recognised = recognise(words).name == profile.name
    lines = [
        FIRST_LINE,
        f"name: {_text(f'{task}-{profile.name}'.lower())}",
        f"command: {_command_text(command)}",
        *([] if is_recognised else [f"trainer: {profile.name}"]),
        "",
        *_section("runner_args:  # the trainer's flags", flags),
        *_section("variables:  # searched, but not passed to the trainer", space.variables),
        *_section("hydra_args:  # a fixed value, or one of choice, uniform, loguniform, int and expr", overrides),
        f"# metric: {profile.reward_tags[0]}  # the default; any TensorBoard tag will do",
        f"compute_budget: {runs} runs  # a run that is stopped early costs less; or replace it with `time_budget: 8h`",
    ]
    return "\n".join(lines) + "\n"


def dumped_keys_of(profile: Profile) -> dict[str, str]:
    """For each setting's key, where the trainer's dumped configuration has it."""
    init = profile.init
    assert init
    settings = [*init.ppo.values(), *init.ppo_in_isaac_lab_2.values()]
    keys = [key for setting in settings for key in (setting.key, *setting.replaced_by)]
    if profile.adaptive_rate:
        keys.append(profile.adaptive_rate.switch)
    return {key: plain_name(f"{init.ppo_flag}.{key}" if init.ppo_flag else key) for key in keys}


def _with_own_value(setting: PpoSetting, own_values: Mapping[str, Any], profile: Profile) -> PpoSetting:
    """Isaac Lab's dump has every key that exists. Another trainer's may leave out those at the library's default."""
    assert profile.init
    if setting.replaced_by and setting.replaced_by[0] in own_values:
        key, *also = setting.replaced_by
        usual = own_values[key] if isinstance(own_values[key], bool) else None  # an unset one is dumped as {}
        return PpoSetting(key=key, also=also, usual=usual)
    if setting.key not in own_values:
        return setting if profile.init.command else setting.model_copy(update={"usual": None})
    value = own_values[setting.key]
    if isinstance(value, str) and not setting.options:  # YAML reads 5e-4 as text
        with contextlib.suppress(ConfigError):
            value = parse_number(value)
    return setting if value is None else setting.model_copy(update={"usual": value})


def _is_in_command(line: str, task: str, command: list[str]) -> bool:
    """The user's own command may name the task already."""
    if "{task}" not in line:
        return False
    key = line.partition(":")[0]
    return flag_value(command, key) is not None if key.startswith("-") else task in command


def _is_lacked(profile: Profile, flag: str, command: list[str], project_dir: Path) -> bool:
    return flag in profile.needed_flags and not script_takes(profile, command, project_dir, flag)


def _section(head: str, lines: list[str]) -> list[str]:
    return [head, *(f"  {line}" for line in lines), ""] if lines else []


def _command_text(command: str) -> str:
    return command if re.fullmatch(r"[\w./][\w ./=-]*", command) else json.dumps(command)


def _text(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z]+-[\w-]+", text) else json.dumps(text)
