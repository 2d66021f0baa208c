"""How a trainer wants its values written."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ConfigDict

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import Section, normalise_keys
from isaac_tune.text import did_you_mean

_PRESETS: dict[str, dict[str, Any]] = {
    "argparse": {},
    "hydra": {},
    "tyro": {"booleans": "negated", "dicts": "dotted", "nulls": "word"},
    "key:value": {"dicts": "pairs"},
    "wandb": {
        "booleans": "words",
        "lists": "python",
        "dicts": "python",
        "nulls": "word",
        "separator": "equals",
        "overrides": "python",
        "whole_floats": "int",
        "wandb_config": True,
    },
}


class ArgumentStyle(Section):
    model_config = ConfigDict(use_attribute_docstrings=True)

    booleans: Literal["bare", "negated", "words"] = "bare"
    """True and false: `--x` and nothing, `--x` and `--no-x`, or `--x True` and `--x False`."""
    lists: Literal["words", "python", "tuples", "commas"] = "words"
    """`--x 1 2`, `--x '[1, 2]'`, `--x '(1, 2)'` or `--x 1,2`."""
    dicts: Literal["json", "python", "pairs", "python_pairs", "dotted"] = "json"
    """One word of JSON or of Python; `--x a:1 b:elu`; the same with Python's quotes; or `--x.a 1 --x.b elu`."""
    nulls: Literal["omit", "word"] = "omit"
    """A searched null leaves the flag out, or is `--x None`."""
    separator: Literal["space", "equals"] = "space"
    overrides: Literal["hydra", "isaac_lab", "python"] = "hydra"
    """The syntax of `hydra_args`. Isaac Lab 3.0 also reads Python's dicts; `python` is what Python prints."""
    whole_floats: Literal["float", "int"] = "float"
    wandb_config: bool = False
    """Whether the values also reach a script through `wandb.config`."""


def style_fields(given: Any) -> dict[str, Any]:
    """All fields of a preset, or those that a mapping sets beside the preset that it `extends`."""
    if isinstance(given, Mapping):
        own = normalise_keys(given)
        return (style_fields(own.pop("extends")) if "extends" in own else {}) | own
    name = str(given).strip().lower()
    if name not in _PRESETS:
        hint = did_you_mean(name, _PRESETS) or f" Use one of: {', '.join(_PRESETS)}."
        raise ConfigError(f"arguments: {given!r} is not a known style.{hint}", ("arguments",))
    return ArgumentStyle(**_PRESETS[name]).model_dump()
