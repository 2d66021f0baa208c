"""The sweep file that `isaac-tune init` writes: PPO's settings, each in a range around the task's own value."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from isaac_tune.arithmetic import Expression, plain_name
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import split_command
from isaac_tune.inputs.units import parse_number
from isaac_tune.inputs.yaml_file import yaml_line
from isaac_tune.model import is_number
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.isaac_lab import find_training_command, script_takes
from isaac_tune.trainers.profile import AdaptiveRate, PpoSetting, Profile
from isaac_tune.trainers.resolution import recognise
from isaac_tune.trainers.trainer_config import TrainerConfig

FIRST_LINE = "# Try it with `isaac-tune check --cfg_file FILE`, then start it with `isaac-tune run --cfg_file FILE`."
USUAL_RUNS = 15
_Entry = dict[str, Any]

# A budget of fewer full runs than this leaves the setting out. Those not named here are always searched.
_LEAST_RUNS = {"epochs": 8, "lambda": 12, "clip": 25, "entropy": 8, "rollout": 8}
# These are searched on a log scale, between two multiples of their usual value.
_FACTORS = {"learning_rate": (0.5, 8.0), "kl_target": (0.7, 5.0), "noise": (0.4, 2.0)}
# These are searched by their distance from 1, because 0.99 and 0.995 differ as much as 0.9 and 0.95.
_DISTANCE_FACTORS = {"gamma": (0.5, 8.0), "lambda": (0.3, 3.0)}
_LEAST_DISTANCE, _MOST_DISTANCE = 0.001, 0.5
_MAY_BE_ZERO = ("log_noise", "entropy", "lambda")


@dataclass(frozen=True)
class Frame:
    """The part of a starting sweep that only starts the trainer."""

    profile: Profile
    task: str
    command: str
    version: int | None
    on_cpu: bool
    flags: list[str]
    overrides: list[str]

    @classmethod
    def of(
        cls, profile: Profile, task: str | None, command: str | None, version: int | None, on_cpu: bool, project: Path
    ) -> Frame:
        init = profile.init
        assert init
        task = task or init.task
        if init.command:
            command = command or init.command
        else:
            version, found = find_training_command(profile.name, version, project)
            command = command or found
            if version == 2 and task.startswith("Isaac-") and not re.search(r"-v\d+$", task):
                task += "-v0"
        words = split_command(command)
        flags = [*init.runner_args, *(init.cpu_runner_args if on_cpu else init.gpu_runner_args)]
        flags = [line for line in flags if not _is_in_command(line, task, words)]
        flags = [line for line in flags if not _is_lacked(profile, line.partition(":")[0], words, project)]
        flags = [line.replace("{task}", _text(task)) for line in flags]
        overrides = [*init.hydra_args, *(init.cpu_hydra_args if on_cpu else ())]
        return cls(profile, task, command, version, on_cpu, flags, overrides)

    def with_settings_for_cpu(self) -> Frame:
        """For a sweep that does not search them. The task's own may be too large for a few environments."""
        if not self.on_cpu or self.profile.init is None:
            return self
        lines = [f"{each.key}: {each.usual}" for each in self.profile.init.ppo_on_cpu.values()]
        return replace(self, overrides=[*self.overrides, *lines])

    @property
    def takes_flags(self) -> bool:
        return bool(self.profile.init and self.profile.init.takes_flags)

    @property
    def weights_flag(self) -> str | None:
        return self.profile.init.weights_flag if self.profile.init else None

    def spelt(self, key: str) -> str:
        """A weight's key in the dumped configuration, as a sweep file has it."""
        if self.weights_flag:
            key = key.removeprefix(f"{plain_name(self.weights_flag)}.")
        elif self.takes_flags:
            key = f"--{key.replace('_', '-')}"
        return key if re.fullmatch(r"[\w.-]+", key) else json.dumps(key)

    def text(
        self,
        runs: int,
        searched: Sequence[str] = (),
        variables: Sequence[str] = (),
        ending: Sequence[str] = (),
        suffix: str = "",
    ) -> str:
        profile, flags, overrides = self.profile, list(self.flags), list(self.overrides)
        (flags if self.takes_flags else overrides).extend(searched)
        is_recognised = recognise(split_command(self.command)).name == profile.name
        env = profile.init.cpu_env if self.on_cpu and profile.init else []
        lines = [
            FIRST_LINE,
            f"name: {_text(f'{self.task}-{profile.name}{suffix}'.lower())}",
            f"command: {_command_text(self.command)}",
            *([] if is_recognised else [f"trainer: {profile.name}"]),
            "",
            *_section("runner_args:  # the trainer's flags", flags),
            *_section("variables:  # for the expressions; the trainer does not get them", variables),
            *_section("hydra_args:  # a fixed value, or one of choice, uniform, loguniform, int and expr", overrides),
            *_section("env:", env),
            *ending,
            f"compute_budget: {runs} runs  # a run that is stopped early costs less; or write `time_budget: 8h`",
        ]
        return "\n".join(lines) + "\n"


def ppo_sweep(frame: Frame, runs: int = USUAL_RUNS, own_values: Mapping[str, Any] | None = None) -> str:
    """`own_values` are the task's defaults by their keys, if they are known."""
    profile, init = frame.profile, frame.profile.init
    assert init
    settings = init.ppo | (init.ppo_in_isaac_lab_2 if frame.version == 2 else {})
    adaptive = profile.adaptive_rate
    if own_values is not None:
        settings = {name: _with_own_value(setting, own_values, profile) for name, setting in settings.items()}
        if adaptive and not adaptive.is_on(own_values.get(adaptive.switch)):
            adaptive = None  # the task's own schedule stays, and keeps the rate that it is given
    if frame.on_cpu:
        settings |= {name: each for name, each in init.ppo_on_cpu.items() if settings[name].usual is not None}
    iterations = TrainerConfig(Arguments(), values=own_values or {}).evaluate(init.iterations)
    if init.iterations_flag and not iterations:
        settings.pop("rollout", None)  # a longer one would train for more steps
    space = _ppo_space(settings, adaptive, runs)
    origin = "the usual defaults" if own_values is None else "the task's own defaults"
    searched = [f"# The ranges lie around {origin}.", *space.arguments]
    if init.ppo_flag:
        searched = under_flag(init.ppo_flag, searched)
    ending = [f"# metric: {profile.reward_tags[0]}  # the default; any TensorBoard tag will do"]
    if space.rollout and init.iterations_flag:
        key, usual = space.rollout.key, space.rollout.usual
        space.variables.append(f"iterations: {iterations}  # of {usual} steps; fewer make a cheaper sweep")
        length = yaml_line({"expr": f"iterations * {usual} // {plain_name(key)}"})
        flags = [line for line in frame.flags if not line.startswith(f"# {init.iterations_flag}:")]
        frame = replace(frame, flags=[*flags, f"{init.iterations_flag}: {length}  # all runs make as many steps"])
        ending.insert(0, f"default_values: {yaml_line({key: usual})}  # so that the defaults make as many too")
    return frame.text(runs, searched, space.variables, ending)


def dumped_keys_of(profile: Profile) -> dict[str, str]:
    """For each setting's key, where the trainer's dumped configuration has it."""
    init = profile.init
    assert init
    settings = [*init.ppo.values(), *init.ppo_in_isaac_lab_2.values()]
    keys = [key for setting in settings for key in (setting.key, *setting.replaced_by)]
    keys += [name for source in init.iterations for name in Expression(source).names]
    if profile.adaptive_rate:
        keys.append(profile.adaptive_rate.switch)
    prefix = f"{init.ppo_flag}." if init.ppo_flag else ""
    return {key: next(iter(profile.flag_keys.get(key, ())), plain_name(prefix + key)) for key in keys}


def under_flag(flag: str, lines: Sequence[str]) -> list[str]:
    return [f"{flag}:", *(f"  {line}" for line in lines)]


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
    return Arguments.parse(command).has(key) if key.startswith("-") else task in command


def _is_lacked(profile: Profile, flag: str, command: list[str], project_dir: Path) -> bool:
    return flag in profile.needed_flags and not script_takes(profile, command, project_dir, flag)


def _section(head: str, lines: Sequence[str]) -> list[str]:
    if not lines:
        return []
    return [head, *(f"  {line}" for line in lines), ""]


def _command_text(command: str) -> str:
    return command if re.fullmatch(r"[\w./][\w ./=-]*", command) else json.dumps(command)


def _text(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z]+-[\w-]+", text) else json.dumps(text)


def between(low: float, high: float) -> list[float]:
    return [float(f"{low:.3g}"), float(f"{high:.3g}")]


def _divisions(size: int) -> list[int]:
    whole_parts = [size // parts for parts in (4, 2, 1) if size % parts == 0]
    return [part for part in whole_parts if part > 1]


@dataclass
class _PpoSpace:
    """The searched settings, as lines of a sweep file."""

    variables: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    rollout: PpoSetting | None = None
    """Set if the rollout's length is searched."""


def _ppo_space(settings: Mapping[str, PpoSetting], adaptive: AdaptiveRate | None, runs: float) -> _PpoSpace:
    """Each range lies around its setting's `usual` value. A setting without that value is left out."""
    affordable = {name: each for name, each in settings.items() if runs >= _LEAST_RUNS.get(name, 0)}
    wanted = {name: each for name, each in affordable.items() if _is_usable(name, each)}
    space = _PpoSpace(rollout=wanted.get("rollout"))
    entries = dict(_schedules(wanted.pop("learning_rate", None), wanted.pop("kl_target", None), adaptive))
    for name, setting in wanted.items():
        if name in _DISTANCE_FACTORS:
            space.variables.append(f"one_minus_{name}: {yaml_line(_distances(name, setting.usual))}")
            entries[setting.key] = {"expr": f"1 - one_minus_{name}"}
        elif name == "normalisation":
            entries[setting.key] = {"choice": setting.options or [False, True]}
        elif name == "rollout" and "minibatch_size" in settings:  # half a rollout may hold no whole minibatch
            entries[setting.key] = {"choice": [setting.usual, 2 * setting.usual]}
        else:
            entries[setting.key] = _range_around(name, setting.usual)
        entries |= {key: {"expr": plain_name(setting.key)} for key in setting.also}
    space.arguments = [f"{key}: {yaml_line(entry)}" for key, entry in entries.items()]
    for name, setting in affordable.items():
        if setting.usual is not None and not _is_usable(name, setting):
            space.arguments.append(f"# {setting.key} is not searched: no range lies around {yaml_line(setting.usual)}.")
    return space


def _is_usable(name: str, setting: PpoSetting) -> bool:
    """A task may have a schedule, or `auto`, where most have a number."""
    if name == "normalisation":
        return setting.usual is not None
    return is_number(setting.usual) and (setting.usual > 0 or name in _MAY_BE_ZERO)


def _range_around(name: str, usual: Any) -> _Entry:
    if name in _FACTORS:
        low, high = _FACTORS[name]
        return {"loguniform": between(usual * low, usual * high)}
    match name:
        case "minibatches":
            return {"choice": [usual, 2 * usual, 4 * usual]}
        case "minibatch_size":
            return {"choice": _divisions(usual) or [usual]}
        case "rollout":
            return {"choice": [*_divisions(usual)[-2:], 2 * usual]}
        case "epochs":
            return {"int": [max(1, round(0.6 * usual)), usual + 5]}
        case "log_noise":
            return {"uniform": between(usual - 0.9, usual + 0.7)}
        case "clip":
            return {"uniform": between(usual / 2, usual * 1.5)}
        case "entropy":
            return {"uniform": between(0, max(0.01, 2 * usual))}
    raise KeyError(name)


def _distances(name: str, usual: float) -> _Entry:
    distance = min(max(1 - usual, 2 * _LEAST_DISTANCE), _MOST_DISTANCE)
    low, high = (distance * factor for factor in _DISTANCE_FACTORS[name])
    return {"loguniform": between(max(low, _LEAST_DISTANCE), min(high, _MOST_DISTANCE))}


def _schedules(
    rate: PpoSetting | None, target: PpoSetting | None, adaptive: AdaptiveRate | None
) -> Iterator[tuple[str, _Entry]]:
    """An adaptive schedule overwrites the rate, so its KL target is searched in the rate's place."""
    if rate is None:
        return
    rates = _range_around("learning_rate", rate.usual)
    if adaptive is None:
        yield rate.key, rates
        return
    switch, off = next(iter(adaptive.fix.items()))
    is_fixed = f"{plain_name(switch)} == {off!r}"
    if target is None:
        yield from ((key, {"choice": [value]}) for key, value in adaptive.fix.items())
        yield rate.key, rates
        return
    targets = _range_around("kl_target", target.usual)
    if plain_name(target.key) == plain_name(switch):
        yield switch, {"choice": [targets, off]}
    else:
        yield switch, {"choice": [(adaptive.adaptive_values or [True])[0], off]}
        yield target.key, targets | {"when": f"{plain_name(switch)} != {off!r}"}
    yield rate.key, rates | {"when": is_fixed}
