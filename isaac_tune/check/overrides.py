"""Whether each override reaches a real key, with the right type and the value that was sent."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from isaac_tune.model import Params, canonical
from isaac_tune.space.dimensions import Choice
from isaac_tune.space.space import Space
from isaac_tune.text import count, shorten
from isaac_tune.trainers.hydra import is_verbatim
from isaac_tune.trainers.trainer_config import TrainerConfig, missing_keys, misspelt_keys

_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list", dict: "a dict"}


@dataclass(frozen=True)
class CheckMessage:
    kind: Literal["command", "ok", "note", "warning", "estimate", "failed", "mistake"]
    """`failed` is the trainer's doing, and `mistake` the sweep file's."""
    text: str


def check_overrides(
    space: Space,
    keys: Collection[str],
    params: Params,
    given: TrainerConfig,
    default_config: TrainerConfig | None,
    strict_keys: Collection[str] = (),
) -> Iterator[CheckMessage]:
    """`given` is from a run with these params, and `default_config` from one with no override.

    Isaac Lab 2.x takes for the `strict_keys` only a value of the default's own type.
    """
    values = space.fixed | params
    if default_config is None:
        messages = [CheckMessage("mistake", text) for text in misspelt_keys(given, keys)]
        yield from messages or [
            CheckMessage("warning", "It does not start without the overrides, so its keys are unproven.")
        ]
        return
    messages = []
    for key in keys:
        messages += _check_key(space, key, values, given, default_config, is_strict=key in strict_keys)
    yield from messages
    if not any(message.kind == "mistake" for message in messages):
        yield CheckMessage(
            "ok", f"{count(len(keys), 'override')} checked: each reaches a real key, with the right type."
        )


def _check_key(
    space: Space, key: str, values: Params, given: TrainerConfig, default_config: TrainerConfig, is_strict: bool
) -> list[CheckMessage]:
    if missing := list(missing_keys(default_config, [key])):
        return [CheckMessage("mistake", text) for text in missing]
    if key not in values:  # it has a condition, or belongs to another variant
        return []

    entry, sent = space.entries[key], values[key]
    if default := default_config.dumped_values({key: key}):
        for option in entry.values if isinstance(entry, Choice) else [sent]:
            strict_message = _compare_strictly(key, option, default[key]) if is_strict else None
            if message := strict_message or _compare_types(key, option, default[key]):
                return [message]

    arrived = given.dumped_values({key: key})
    if not arrived or _holds(arrived[key], sent):
        return []
    used = _brief(arrived[key])
    text = f"{key} was sent as {_brief(sent)}, but the trainer used {used}. A flag or the task overrides it."
    return [CheckMessage("warning" if key in space.fixed else "mistake", text)]


def _brief(value: Any) -> str:
    return shorten(canonical(value), 60)


def _compare_strictly(key: str, ours: Any, theirs: Any) -> CheckMessage | None:
    replaces_none = theirs is None and ours is not None
    is_refused = replaces_none or _is_float_for_int(ours, theirs)
    if is_refused and not isinstance(ours, list | dict):
        problem = f"{key} is {_brief(theirs)} in the task's class, for which Isaac Lab 2.x refuses {_brief(ours)}."
        return CheckMessage("mistake", f"{problem} Give it a default of that type there.")
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) != len(theirs):
        return CheckMessage("note", f"{key} gets a list of another length, which needs Isaac Lab 2.1.1 or later.")
    return None


def _compare_types(key: str, ours: Any, theirs: Any) -> CheckMessage | None:
    if ours is None or theirs is None:
        return None
    if type(ours) is type(theirs) or is_verbatim(ours):
        return None
    sent, default = _brief(ours), _brief(theirs)
    if isinstance(ours, int) and not isinstance(ours, bool) and isinstance(theirs, float):
        return CheckMessage("warning", f"{key} is a float, for which Isaac Lab 2.x refuses {sent}. Write {sent}.0.")
    if _is_float_for_int(ours, theirs):
        if theirs in (0, 1):  # YAML configurations write coefficients so
            return None
        return CheckMessage(
            "mistake", f"{key} is a whole number ({default}), but gets {sent}. Use {{int: [...]}}, or // in an expr."
        )
    if isinstance(ours, str) and isinstance(theirs, dict):
        return None  # the name of a preset
    kind: Literal["warning", "mistake"] = "warning" if theirs in ("auto", "None") else "mistake"
    return CheckMessage(
        kind, f"{key} is {_KINDS[type(theirs)]} ({default}), but gets {_KINDS[type(ours)]}: {sent}. Change it."
    )


def _is_float_for_int(ours: Any, theirs: Any) -> bool:
    return type(ours) is float and type(theirs) is int


def _holds(arrived: Any, sent: Any) -> bool:
    """Hydra merges a dict into the one that is there, and a preset's name or verbatim text becomes something else."""
    if is_verbatim(sent):
        return True
    if isinstance(sent, dict):
        return isinstance(arrived, dict) and all(_holds(arrived.get(key), sent[key]) for key in sent)
    if isinstance(sent, list):
        return isinstance(arrived, list) and len(arrived) == len(sent) and all(map(_holds, arrived, sent))
    if isinstance(sent, float) and isinstance(arrived, int | float):
        return math.isclose(arrived, sent, rel_tol=1e-6)
    return bool(arrived == sent) or (isinstance(sent, str) and not isinstance(arrived, str))
