"""A W&B sweep file as our settings. Its commands are those that `wandb agent` would build."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from isaac_tune.config.foreign.conversion import Conversion
from isaac_tune.config.foreign.wandb_parameters import read_parameters
from isaac_tune.config.seeding import is_seed_key
from isaac_tune.errors import ConfigError
from isaac_tune.model import DEFAULT_NUM_SAMPLES
from isaac_tune.space.syntax import is_form
from isaac_tune.text import did_you_mean
from isaac_tune.trainers.command import ARGUMENTS_PLACE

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
    forms = read_parameters(content.get("parameters"), ("parameters",), method == "grid", conversion.notes)
    prefix = _add_call(conversion, content, forms)
    _add_metric(conversion, content.get("metric"))
    _add_search(conversion, content, method, forms)
    if env := {variable: content[key] for key, variable in _VARIABLES.items() if content.get(key)}:
        settings["env"] = env
    for key in [key for key in content if key not in (*_USED_KEYS, *_VARIABLES, "description")]:
        if key in own_keys:
            _add_own(
                settings, key, _with_prefix(content[key], prefix) if key in ("variants", "tasks") else content[key]
            )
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
            arguments = {key if key.startswith(("-", "+")) else prefix + key: item for key, item in arguments.items()}
        renamed[name] = arguments
    return renamed


def _add_call(conversion: Conversion, content: Mapping[str, Any], forms: dict[str, Any]) -> str:
    """Gives what stands before a parameter's name in its key."""
    command, macro = _command(content, conversion.notes)
    section, prefix, style = _ARGUMENT_MACROS.get(macro or "", ("variables", "", {}))
    holder = {"${args_json}": _JSON_LABEL, "${args_json_file}": JSON_FILE}.get(macro or "")
    entries = {prefix + name: form for name, form in forms.items()}
    conversion.settings["command"] = command
    conversion.settings["trainer"] = {"arguments": {"extends": "wandb", **style} if style else "wandb"}
    conversion.settings[section] = {holder: entries} if holder else entries
    for name in forms:
        conversion.origins[(section, holder, name) if holder else (section, prefix + name)] = ("parameters", name)
    return f"{holder}." if holder else prefix


def _command(content: Mapping[str, Any], notes: list[str]) -> tuple[list[str], str | None]:
    """Its words, and the one macro that passes the parameters."""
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
    return command[:-1] if command[-1:] == [ARGUMENTS_PLACE] else command, next(iter(macros), None)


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
    conversion.notes.append(
        f"{metric['name']} is read from TensorBoard, not from W&B. A run's score is the mean over its last part, "
        "not its last value."
    )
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
