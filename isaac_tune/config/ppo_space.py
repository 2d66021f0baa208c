"""The space that `init` writes: PPO's settings, each in a range around the task's own value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from isaac_tune.arithmetic import plain_name
from isaac_tune.inputs.yaml_text import yaml_line
from isaac_tune.model import is_number
from isaac_tune.trainers.profile import AdaptiveRate, PpoSetting

_Entry = dict[str, Any]

# A budget of fewer full runs than this leaves the setting out. Those not named here are always searched.
_LEAST_RUNS = {"epochs": 8, "lambda": 12, "clip": 25, "entropy": 25}


def _between(low: float, high: float) -> list[float]:
    return [float(f"{low:.3g}"), float(f"{high:.3g}")]


def _divisions(size: int) -> list[int]:
    return [size // parts for parts in (4, 2, 1) if size % parts == 0 and size // parts > 1]


_RANGES: dict[str, Callable[[Any], _Entry]] = {
    "learning_rate": lambda usual: {"loguniform": _between(usual / 2, usual * 8)},
    "kl_target": lambda usual: {"loguniform": _between(usual * 0.7, usual * 5)},
    "minibatches": lambda usual: {"choice": [usual, 2 * usual, 4 * usual]},
    "minibatch_size": lambda usual: {"choice": _divisions(usual) or [usual]},
    "epochs": lambda usual: {"int": [max(1, round(0.6 * usual)), usual + 5]},
    "noise": lambda usual: {"loguniform": _between(usual * 0.4, usual * 2)},
    "log_noise": lambda usual: {"uniform": _between(usual - 0.9, usual + 0.7)},
    "clip": lambda usual: {"uniform": _between(usual / 2, usual * 1.5)},
    "entropy": lambda usual: {"uniform": _between(0, max(0.02, 2 * usual))},
}
# These are searched by their distance from 1, because 0.99 and 0.995 differ as much as 0.9 and 0.95.
_DISTANCE_FACTORS = {"gamma": (0.5, 8.0), "lambda": (0.3, 3.0)}
_LEAST_DISTANCE, _MOST_DISTANCE = 0.001, 0.5
_MAY_BE_ZERO = ("log_noise", "entropy", "lambda")


@dataclass
class PpoSpace:
    """As lines of a sweep file."""

    variables: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)


def ppo_space(settings: Mapping[str, PpoSetting], adaptive: AdaptiveRate | None, runs: float) -> PpoSpace:
    """Each range lies around its setting's `usual` value, and one without such a value is left out."""
    affordable = {name: each for name, each in settings.items() if runs >= _LEAST_RUNS.get(name, 0)}
    wanted = {name: each for name, each in affordable.items() if _is_usable(name, each)}
    space = PpoSpace()
    entries = dict(_schedules(wanted.pop("learning_rate", None), wanted.pop("kl_target", None), adaptive))
    for name, setting in wanted.items():
        if name in _DISTANCE_FACTORS:
            space.variables.append(f"one_minus_{name}: {yaml_line(_distances(name, setting.usual))}")
            entries[setting.key] = {"expr": f"1 - one_minus_{name}"}
        elif name == "normalisation":
            entries[setting.key] = {"choice": setting.options or [False, True]}
        else:
            entries[setting.key] = _RANGES[name](setting.usual)
        entries |= {key: {"expr": plain_name(setting.key)} for key in setting.also}
    space.arguments = [f"{key}: {yaml_line(entry)}" for key, entry in entries.items()]
    odd = [each for name, each in affordable.items() if each.usual is not None and not _is_usable(name, each)]
    space.arguments += [f"# {each.key} is not searched: no range lies around {yaml_line(each.usual)}." for each in odd]
    return space


def _is_usable(name: str, setting: PpoSetting) -> bool:
    """A task may have a schedule, or `auto`, where most have a number."""
    if name == "normalisation":
        return setting.usual is not None
    return is_number(setting.usual) and (setting.usual > 0 or name in _MAY_BE_ZERO)


def _distances(name: str, usual: float) -> _Entry:
    distance = min(max(1 - usual, 2 * _LEAST_DISTANCE), _MOST_DISTANCE)
    low, high = (distance * factor for factor in _DISTANCE_FACTORS[name])
    return {"loguniform": _between(max(low, _LEAST_DISTANCE), min(high, _MOST_DISTANCE))}


def _schedules(
    rate: PpoSetting | None, target: PpoSetting | None, adaptive: AdaptiveRate | None
) -> Iterator[tuple[str, _Entry]]:
    """An adaptive schedule overwrites the rate, so its KL target is searched in the rate's place."""
    if rate is None:
        return
    rates = _RANGES["learning_rate"](rate.usual)
    if adaptive is None:
        yield rate.key, rates
        return
    switch, off = next(iter(adaptive.fix.items()))
    is_fixed = f"{plain_name(switch)} == {off!r}"
    if target is None:
        yield from ((key, {"choice": [value]}) for key, value in adaptive.fix.items())
        yield rate.key, rates
        return
    targets = _RANGES["kl_target"](target.usual)
    if plain_name(target.key) == plain_name(switch):
        yield switch, {"choice": [targets, off]}
    else:
        yield switch, {"choice": [(adaptive.adaptive_values or [True])[0], off]}
        yield target.key, targets | {"when": f"{plain_name(switch)} != {off!r}"}
    yield rate.key, rates | {"when": is_fixed}
