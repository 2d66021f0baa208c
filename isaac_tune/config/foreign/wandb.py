"""A W&B sweep file as our settings. Its commands are those that `wandb agent` would build."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from typing import Any

from isaac_tune.config.foreign.conversion import Conversion
from isaac_tune.config.resolve import is_seed_key
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import parse_count, parse_number
from isaac_tune.inputs.yaml_file import KeyPath
from isaac_tune.model import DEFAULT_NUM_SAMPLES
from isaac_tune.sources.setting import EITHER
from isaac_tune.space.syntax import holds_form, is_form
from isaac_tune.text import did_you_mean
from isaac_tune.trainers.arguments import ARGUMENTS_PLACE

_USUAL_COMMAND = ("${env}", "${interpreter}", "${program}", "${args}")
_STRATEGIES = {"bayes": "auto", "grid": "grid", "random": "random"}
_USED_KEYS = ("program", "command", "method", "metric", "parameters", "run_cap", "early_terminate", "name")
_IGNORED_KEYS = ("controller", "job", "image_uri", "apiVersion", "kind", "scheduler", "metrics")
_VARIABLES = {"project": "WANDB_PROJECT", "entity": "WANDB_ENTITY"}
JSON_FILE = "wandb-args.json"
_JSON_LABEL = "parameters"
_ARGUMENT_MACROS: dict[str, tuple[str, str, dict[str, str]]] = {  # its section, its keys' prefix, and its style
    "${args}": ("runner_args", "--", {}),
    "${args_no_boolean_flags}": ("runner_args", "--", {"booleans": "bare"}),
    "${args_no_equals}": ("runner_args", "--", {"separator": "space"}),
    "${args_no_hyphens}": ("hydra_args", "", {}),
    "${args_append_hydra}": ("hydra_args", "+", {}),
    "${args_override_hydra}": ("hydra_args", "++", {}),
    "${args_json}": ("runner_args", "", {"dicts": "json"}),
    "${args_json_file}": ("files", "", {}),
}
_PARAMETER_KEYS = (
    "distribution",
    "value",
    "values",
    "probabilities",
    "min",
    "max",
    "q",
    "mu",
    "sigma",
    "a",
    "b",
    "parameters",
)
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


def is_wandb_sweep(content: Mapping[str, Any]) -> bool:
    has_our_sections = "hydra_args" in content or "runner_args" in content
    return "parameters" in content or ("method" in content and not has_our_sections)


def convert_wandb_sweep(content: Mapping[str, Any], own_keys: Mapping[str, Any]) -> Conversion:
    """`own_keys` are those of our sweep files. Where W&B has no such key, the file may use them too."""
    conversion = Conversion()
    settings = conversion.settings
    if content.get("name"):
        settings["name"] = content["name"]
    method = str(content.get("method") or "").strip().lower()
    if method not in _STRATEGIES:
        problem = f"method {content['method']!r} is not supported" if method else "method is missing"
        raise ConfigError(f"{problem}. Use bayes, grid or random.", ("method",))
    forms = _read_parameters(content.get("parameters"), ("parameters",), method == "grid", conversion.notes)
    prefix = _add_call(conversion, content, forms)
    _add_metric(conversion, content.get("metric"))
    _add_search(conversion, content, method, forms)
    env = {variable: content[key] for key, variable in _VARIABLES.items() if content.get(key)}
    if env:
        settings["env"] = env
    for key in [key for key in content if key not in (*_USED_KEYS, *_VARIABLES, "description")]:
        if key in own_keys:
            value = content[key]
            if key in ("variants", "tasks"):
                value = _with_prefix(value, prefix)
            _add_own(settings, key, value)
        else:
            hint = "" if key in _IGNORED_KEYS else did_you_mean(key, (*_USED_KEYS, *own_keys))
            conversion.notes.append(f"{key} is ignored.{hint}")
    return conversion


def _add_own(settings: dict[str, Any], key: str, value: Any) -> None:
    if key == "trainer" and not isinstance(value, Mapping):
        value = {"extends": value}
    is_merged = isinstance(value, Mapping) and isinstance(settings.get(key), dict)
    settings[key] = settings[key] | value if is_merged else value


def _with_prefix(arms: Any, prefix: str) -> Any:
    """Variants and tasks name a parameter as the file does, and their value takes its place."""
    if not isinstance(arms, Mapping):
        return arms
    renamed = {}
    for name, arguments in arms.items():
        if isinstance(arguments, Mapping):
            arguments = {_prefixed(key, prefix): item for key, item in arguments.items()}
        renamed[name] = arguments
    return renamed


def _prefixed(key: str, prefix: str) -> str:
    return key if key.startswith(("-", "+")) else prefix + key


def _add_call(conversion: Conversion, content: Mapping[str, Any], forms: dict[str, Any]) -> str:
    """Add the command and the parameters. Returns what stands before a parameter's name in its key."""
    command, macro = _command(content, conversion.notes)
    section, prefix, style = _ARGUMENT_MACROS.get(macro or "", ("variables", "", {}))
    holder = {"${args_json}": _JSON_LABEL, "${args_json_file}": JSON_FILE}.get(macro or "")
    entries = {prefix + name: form for name, form in forms.items()}
    arguments = {"extends": "wandb", **style} if style else "wandb"
    conversion.settings["command"] = command
    conversion.settings["trainer"] = {"arguments": arguments, "scalars": EITHER}
    conversion.settings[section] = {holder: entries} if holder else entries
    for name in forms:
        conversion.origins[(section, holder, name) if holder else (section, prefix + name)] = ("parameters", name)
    return f"{holder}." if holder else prefix


def _command(content: Mapping[str, Any], notes: list[str]) -> tuple[list[str], str | None]:
    """The command's words, and the one macro that passes the parameters."""
    given = content.get("command") or _USUAL_COMMAND
    if not isinstance(given, list | tuple):
        notes.append("command is no list, so it is ignored, as W&B does. Write one word on each line, after a dash.")
        given = _USUAL_COMMAND
    words = [
        re.sub(r"\$\{envvar:([A-Z0-9_]*)\}", lambda match: _variable(match[1], notes), str(word)) for word in given
    ]
    if "${program}" in words and not content.get("program"):
        raise ConfigError(
            "program is missing. Name the training script, or give `init --from` a --command.", ("command",)
        )
    macros = [word for word in words if word in _ARGUMENT_MACROS]
    if len(macros) > 1:
        raise ConfigError(f"{' and '.join(macros)} both pass the parameters. Keep one.", ("command",))
    replacements = {
        "${env}": "/usr/bin/env",
        "${interpreter}": "python",
        "${program}": str(content.get("program")),
        **dict.fromkeys(macros, ARGUMENTS_PLACE),
        "${args_json_file}": JSON_FILE,
    }
    command = []
    for word in words:
        if word not in replacements and word.startswith("${") and word.endswith("}"):
            hint = did_you_mean(word, (*replacements, *_ARGUMENT_MACROS))
            notes.append(f"{word} is no macro, so it is left out, as W&B does.{hint}")
        else:
            command.append(replacements.get(word, word))
    if command[-1:] == [ARGUMENTS_PLACE]:
        command.pop()
    return command, next(iter(macros), None)


def _variable(name: str, notes: list[str]) -> str:
    if name not in os.environ:
        notes.append(f"{name} is not set, so the command holds its bare name, as under W&B.")
    return os.environ.get(name, name)


def _add_metric(conversion: Conversion, metric: Any) -> None:
    if metric is None:
        return
    if not isinstance(metric, Mapping) or not metric.get("name"):
        raise ConfigError("metric takes a name and a goal, like {name: reward, goal: maximize}.", ("metric",))
    conversion.settings |= {"metric": metric["name"], "mode": metric.get("goal") or "min"}
    conversion.origins[("mode",)] = ("metric", "goal")
    conversion.notes.append(f"A run's score is the mean of {metric['name']} over its last part, not its last value.")
    if not metric.get("goal"):
        conversion.notes.append("metric has no goal, so it is minimised, as W&B does.")
    conversion.notes += [f"metric.{key} is ignored." for key in metric if key not in ("name", "goal")]


def _add_search(conversion: Conversion, content: Mapping[str, Any], method: str, forms: dict[str, Any]) -> None:
    settings, notes = conversion.settings, conversion.notes
    seeds = [form for name, form in forms.items() if is_seed_key(name)]
    repeats_on_seeds = any(is_form(form) and "value" not in form for form in seeds)  # then `auto` is ruled out
    settings["strategy"] = _STRATEGIES[method]
    if method == "bayes" and not repeats_on_seeds:
        notes.append(
            "bayes is our `auto`: it first runs the trainer's defaults, and confirms the winner on fresh seeds if the "
            "trainer takes one."
        )
    elif method != "bayes" and "seed" not in str(forms).lower():
        settings["seed_arg"] = "none"  # W&B passes none, and only `auto` needs one
    if content.get("run_cap") is not None:
        settings["num_samples"] = content["run_cap"]
        conversion.origins[("num_samples",)] = ("run_cap",)
    elif method != "grid":
        notes.append(
            f"There is no run_cap, so the sweep ends after {DEFAULT_NUM_SAMPLES} runs unless you give it a budget."
        )
    is_stopping = bool(content.get("early_terminate"))
    if method != "grid":
        settings["early_stopping"] = is_stopping
    if is_stopping and method == "grid":
        notes.append("early_terminate is ignored: a grid runs every configuration in full.")
    elif is_stopping and not (method == "bayes" and repeats_on_seeds):
        notes.append(
            "early_terminate turns on our early stopping, whose rungs are fractions of a run. Its keys are ignored."
        )


def _read_parameters(parameters: Any, where: KeyPath, is_grid: bool, notes: list[str]) -> dict[str, Any]:
    """Each parameter's form, in alphabetical order, as W&B's agent gets them."""
    if not isinstance(parameters, Mapping) or not parameters:
        raise ConfigError("parameters takes one entry for each name, like `lr: {values: [0.1, 0.2]}`.", where)
    forms = {}
    for name, spec in sorted(parameters.items()):
        place = (*where, name)
        if not isinstance(spec, Mapping):
            raise ConfigError(f"{name}: W&B writes a fixed value as {{value: ...}}, and a list as values.", place)
        for key in [key for key in spec if key not in _PARAMETER_KEYS]:
            notes.append(f"{name}: {key} is no key of W&B's, and is ignored.{did_you_mean(key, _PARAMETER_KEYS)}")
        if "parameters" in spec:
            forms[name] = _read_parameters(spec["parameters"], (*place, "parameters"), is_grid, notes)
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
    used = {"distribution", *_KEYS_BY_KIND[kind]}
    if distribution.startswith("q_"):
        used.add("q")
    unused = spec.keys() - used
    return [key for key in _PARAMETER_KEYS if key in unused]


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
