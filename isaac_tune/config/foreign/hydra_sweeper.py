"""The `hydra.sweeper` section of a Hydra configuration, as our settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isaac_tune.config.foreign.conversion import Conversion
from isaac_tune.config.old_style import old_hydra_value
from isaac_tune.errors import ConfigError
from isaac_tune.space.hydra_sweeps import form_of_hydra_sweep

_SAME_MEANING = {"direction": "mode", "n_trials": "num_samples", "n_jobs": "max_concurrent"}
_OPTUNA_KEYS = ("direction", "n_trials", "sampler", "search_space")


def sweeper_of(content: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """A file may hold a whole configuration, or the sweeper's own."""
    section: Any = content
    for key in ("hydra", "sweeper"):
        section = section.get(key, section) if isinstance(section, Mapping) else None
    return section if isinstance(section, Mapping) and section.keys() & {"params", "search_space"} else None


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
    conversion.notes.append("The score is read from TensorBoard, not from what the program returns: check `metric`.")
    return conversion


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
    kind = ("log" if spec.get("log") else "") + ("int" if spec["type"] == "int" else "uniform")
    return {kind: [spec.get("low"), spec.get("high")]} | ({"step": spec["step"]} if spec.get("step") else {})
