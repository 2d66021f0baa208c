"""The `hydra.sweeper` section of a Hydra configuration, as our settings."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from isaac_tune.config.foreign.conversion import Conversion
from isaac_tune.config.old_style import old_hydra_value
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import split_command
from isaac_tune.inputs.typed_text import read_text
from isaac_tune.space.hydra_sweeps import form_of_hydra_sweep
from isaac_tune.trainers.hydra import format_override

_PACKAGE_LINE = re.compile(r"^#\s*@package\b", re.MULTILINE)
_SAME_MEANING = {"direction": "mode", "n_trials": "num_samples", "n_jobs": "max_concurrent"}
_OPTUNA_KEYS = ("direction", "n_trials", "sampler", "search_space")


def sweeper_of(content: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """A file may hold a whole configuration, or the sweeper's own."""
    section: Any = content
    for key in ("hydra", "sweeper"):
        if isinstance(section, Mapping):
            section = section.get(key, section)
    if isinstance(section, Mapping) and section.keys() & {"params", "search_space"}:
        return section
    return None


def convert_hydra_sweeper(content: Mapping[str, Any], sweeper: Mapping[str, Any]) -> Conversion:
    conversion = Conversion()
    settings = conversion.settings
    names_optuna = "optuna" in str([content.get("defaults"), sweeper.get("_target_")]).lower()
    is_optuna = names_optuna or any(key in sweeper for key in _OPTUNA_KEYS)
    params = sweeper.get("params") or sweeper.get("search_space")
    if not isinstance(params, Mapping):
        raise ConfigError("the sweeper's params take one entry for each key, like `lr: 0.1,0.2`.", ("hydra", "sweeper"))
    settings["hydra_args"] = {key: _form(key, value, is_optuna) for key, value in params.items()}
    settings["strategy"] = "auto" if is_optuna else "grid"
    if is_optuna:
        settings |= {"mode": "min", "num_samples": 20}  # that sweeper's defaults
        conversion.notes.append("Optuna's sampler is replaced by `auto`. For its TPE, set `strategy: tpe`.")
    settings |= {ours: sweeper[key] for key, ours in _SAME_MEANING.items() if sweeper.get(key) is not None}
    if content.get("optimized_metric"):
        settings["metric"] = content["optimized_metric"]
    conversion.notes.append("The score is read from what the program logs, not from what it returns: check `metric`.")
    return conversion


def command_for_one_run(
    command: str, path: Path, content: Mapping[str, Any], searched: Collection[str], notes: list[str]
) -> str:
    """The command under which Hydra trains once, with the file's own values."""
    given = split_command(command)
    script = next((index for index, word in enumerate(given) if word.endswith(".py")), min(2, len(given)))
    words = given[:script] + [word for word in given[script:] if word not in ("-m", "--multirun")]
    added = _choice_of(path, content, searched, words) if "hydra" in content else []
    if added:
        notes.append(f"`command` has {shlex.join(added)}, so that the trainer gets the file's own values.")
    # Any file that Hydra reads may turn multirun on, and each run would then be a whole sweep.
    hydra = content.get("hydra")
    if added or (isinstance(hydra, Mapping) and str(hydra.get("mode")).upper() == "MULTIRUN"):
        added.append("hydra.mode=RUN")
    return command if words + added == given else shlex.join(words + added)


def _choice_of(path: Path, content: Mapping[str, Any], searched: Collection[str], command: list[str]) -> list[str]:
    own = {key: value for key, value in content.items() if key not in ("hydra", "defaults", "optimized_metric")}
    has_defaults = any(map(_is_trainers_default, content.get("defaults") or ()))
    has_values = bool(own) or has_defaults
    is_chosen = any(re.search(rf"(^|[=/]){re.escape(path.stem)}(\.ya?ml)?$", word) for word in command[1:])
    if is_chosen or path.stem == "config" or not has_values:
        return []
    if not _PACKAGE_LINE.search(read_text(path)):
        if has_defaults:
            return ["--config-name", path.stem]
    elif choice := _choice_in_group(path.absolute()):
        return [choice]
    names = {key.lstrip("+") for key in searched}
    return [format_override(f"++{key}", value) for key, value in _leaves(own) if key not in names]


def _is_trainers_default(entry: Any) -> bool:
    """Whether an entry of the `defaults` list configures the trainer, and not Hydra itself."""
    return "hydra/" not in str(entry) and entry != "_self_"


def _choice_in_group(path: Path) -> str | None:
    """The file's group is its folder, relative to the nearest folder above that holds a primary configuration."""
    for root in path.parents[1:4]:
        texts = [read_text(file) for file in root.glob("*.yaml")]
        primaries = [text for text in texts if not _PACKAGE_LINE.search(text)]
        if primaries:
            group = path.parent.relative_to(root).as_posix()
            is_listed = any(re.search(rf"[-{{,]\s*(optional\s+)?{re.escape(group)}\s*:", text) for text in primaries)
            return f"{'' if is_listed else '+'}{group}={path.stem}"
    return None


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _form(key: str, value: Any, is_optuna: bool) -> Any:
    if isinstance(value, Mapping) and "type" in value:
        return _search_space_form(value)
    if not isinstance(value, str):
        return value
    if form := form_of_hydra_sweep(value, range_has_end=is_optuna):
        return form
    if value.lstrip().startswith(("glob(", "range(", "interval(", "choice(", "tag(")):
        message = f"{key}: {value} cannot be converted. List its values, as in choice(a, b)."
        raise ConfigError(message, ("hydra", "sweeper", "params", key))
    return old_hydra_value(value)


def _search_space_form(spec: Mapping[str, Any]) -> dict[str, Any]:
    if spec["type"] == "categorical":
        return {"choice": spec.get("choices")}
    kind = "int" if spec["type"] == "int" else "uniform"
    if spec.get("log"):
        kind = f"log{kind}"
    form = {kind: [spec.get("low"), spec.get("high")]}
    if spec.get("step"):
        form["step"] = spec["step"]
    return form
