"""The `parameters` of a W&B sweep, in our spelling."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import parse_count, parse_number
from isaac_tune.inputs.yaml_file import KeyPath
from isaac_tune.space.syntax import holds_form
from isaac_tune.text import did_you_mean

_KEYS = ("distribution", "value", "values", "probabilities", "min", "max", "q", "mu", "sigma", "a", "b", "parameters")
_ROUNDABLE = ("uniform", "log_uniform", "log_uniform_values", "normal", "log_normal", "beta")
_DISTRIBUTIONS = (
    *("constant", "categorical", "categorical_w_probabilities", "int_uniform"),
    *("inv_log_uniform", "inv_log_uniform_values"),
    *_ROUNDABLE,
    *(f"q_{name}" for name in _ROUNDABLE),
)
_KEYS_BY_KIND = {
    "constant": ("value",),
    "categorical": ("values", "probabilities"),
    "normal": ("mu", "sigma"),
    "beta": ("a", "b"),
    "uniform": ("min", "max"),
}
_LARGEST_EXPONENT = 690


def read_parameters(parameters: Any, where: KeyPath, is_grid: bool, notes: list[str]) -> dict[str, Any]:
    """By name in the alphabet's order, in which W&B's agent gets them."""
    if not isinstance(parameters, Mapping) or not parameters:
        raise ConfigError("parameters takes one entry for each name, like `lr: {values: [0.1, 0.2]}`.", where)
    forms = {}
    for name, spec in sorted(parameters.items()):
        place = (*where, name)
        if not isinstance(spec, Mapping):
            raise ConfigError(f"{name}: W&B writes a fixed value as {{value: ...}}, and a list as values.", place)
        for key in [key for key in spec if key not in _KEYS]:
            notes.append(f"{name}: {key} is no key of W&B's, and is ignored.{did_you_mean(key, _KEYS)}")
        if "parameters" in spec:
            forms[name] = read_parameters(spec["parameters"], (*place, "parameters"), is_grid, notes)
            continue
        try:
            forms[name] = _form(spec, is_grid)
            if unused := _unused_keys(spec):
                notes.append(
                    f"{name}: its distribution has no use for {' and '.join(unused)}, so W&B ignores them too."
                )
        except KeyError as error:
            raise ConfigError(f"{name}: {error.args[0]} is missing. Add it.", place) from None
        except ConfigError as error:
            raise ConfigError(f"{name}: {error}", place) from None
    return forms


def _form(spec: Mapping[str, Any], is_grid: bool) -> Any:
    distribution = str(spec.get("distribution") or _implied_distribution(spec))
    if distribution not in _DISTRIBUTIONS:
        hint = did_you_mean(distribution, _DISTRIBUTIONS) or f" Use one of: {', '.join(_DISTRIBUTIONS)}."
        raise ConfigError(f"{distribution!r} is no distribution of W&B's.{hint}")
    if distribution == "constant":
        return {"value": spec["value"]}
    if distribution.startswith("categorical"):
        return _categorical(spec["values"], spec.get("probabilities"))
    if distribution == "int_uniform":
        return {"int": [parse_count(spec["min"]), parse_count(spec["max"])]}
    if not distribution.startswith("q_"):
        return _continuous(distribution, spec)
    q = parse_number(spec.get("q", 1))
    if is_grid and distribution == "q_uniform":
        return _grid_steps(parse_number(spec["min"]), parse_number(spec["max"]), q)
    return _continuous(distribution.removeprefix("q_"), spec) | {"round_to": q}


def _unused_keys(spec: Mapping[str, Any]) -> list[str]:
    distribution = str(spec.get("distribution") or _implied_distribution(spec))
    kind = next((kind for kind in _KEYS_BY_KIND if kind in distribution), "uniform")
    used = {"distribution", *_KEYS_BY_KIND[kind], *(["q"] if distribution.startswith("q_") else [])}
    return [key for key in _KEYS if key in spec and key not in used]


def _implied_distribution(spec: Mapping[str, Any]) -> str:
    if "value" in spec:
        return "constant"
    if "values" in spec:
        return "categorical"
    if "min" not in spec and "max" not in spec:
        raise ConfigError("it has no value, values, min and max, or distribution. Add one.")
    is_whole = all(isinstance(parse_number(spec[bound]), int) for bound in ("min", "max"))
    if "q" in spec:
        return "q_uniform"
    return "int_uniform" if is_whole else "uniform"


def _categorical(values: Any, probabilities: Any) -> dict[str, Any]:
    if not isinstance(values, list) or not values:
        raise ConfigError("values takes a list, like [32, 64].")
    if holds_form(values):
        raise ConfigError("a dict among its values reads as a way to search. Rename its key.")
    if probabilities is None:
        return {"choice": values}
    if not isinstance(probabilities, list) or len(probabilities) != len(values):
        raise ConfigError("probabilities takes one number for each of the values.")
    possible = [pair for pair in zip(values, map(parse_number, probabilities), strict=True) if pair[1]]
    return {"choice": [value for value, _ in possible], "weights": [weight for _, weight in possible]}


def _continuous(distribution: str, spec: Mapping[str, Any]) -> dict[str, Any]:
    if distribution in ("normal", "log_normal"):
        return {distribution.replace("_", ""): [parse_number(spec.get("mu", 0)), parse_number(spec.get("sigma", 1))]}
    if distribution == "beta":
        return {"betavariate": [parse_number(spec.get("a", 1)), parse_number(spec.get("b", 1))]}
    low, high = parse_number(spec["min"]), parse_number(spec["max"])
    if distribution == "uniform":
        return {"uniform": [low, high]}
    if distribution.endswith("_values"):  # if 1/x is log-uniform, so is x
        return {"loguniform": [low, high]}
    if max(abs(low), abs(high)) > _LARGEST_EXPONENT:
        raise ConfigError(f"the bounds of {distribution} are exponents. To give the values, use {distribution}_values.")
    if distribution == "inv_log_uniform":
        low, high = -high, -low
    return {"loguniform": [float(f"{math.exp(bound):.8g}") for bound in (low, high)]}


def _grid_steps(low: float, high: float, q: float) -> dict[str, Any]:
    """W&B's grid steps up from `min`, and leaves `max` out."""
    if q <= 0 or low >= high or (high - low) / q > 1e12:
        raise ConfigError("q must be above 0 and fit the range, and min must be below max.")
    last = round(low + (math.ceil((high - low) / q - 1e-9) - 1) * q, 12)
    return {"uniform": [low, last], "step": q}
