"""Overrides that reach no real key. Isaac Lab 3.0 takes a misspelt one in silence, and dumps it like any other."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from isaac_tune.text import did_you_mean
from isaac_tune.trainers.trainer_config import TrainerConfig

_SHORTEST_TO_SUSPECT = 5


def checkable(config: TrainerConfig, sections: Collection[str], keys: Collection[str]) -> list[str]:
    """A key with + or ~ means what it says, and one below another override may exist only once that is applied."""
    prefixes = tuple(f"{section}." for section in sections if section in config.dump)
    bare = [key.lstrip("+~") for key in keys]
    return [key for key in keys if key.startswith(prefixes) and not any(key.startswith(f"{other}.") for other in bare)]


def key_problems(config: TrainerConfig, sections: Collection[str], keys: Collection[str]) -> Iterator[str]:
    """All that one run's dump can show, of the keys that it got and of those that it left out."""
    passed = {word.partition("=")[0].lstrip("+") for word in config.argv}
    keys = checkable(config, sections, keys)
    yield from missing_keys(config, [key for key in keys if key not in passed])
    yield from misspelt_keys(config, [key for key in keys if key in passed])


def missing_keys(config: TrainerConfig, keys: Collection[str]) -> Iterator[str]:
    """For keys that the run did not get: those that its dump lacks."""
    for key in keys:
        parts = key.split(".")
        try:
            config.dumped(key)
        except KeyError as error:
            depth = error.args[0]
            parent = config.dumped(".".join(parts[:depth]))
            names = [str(name) for name in parent] if isinstance(parent, dict) else []
            yield _not_a_key(key, did_you_mean(parts[depth], names))


def misspelt_keys(config: TrainerConfig, keys: Collection[str]) -> Iterator[str]:
    """For keys that the run did get: those added at the end of their group, one slip away from a name in it."""
    for key in keys:
        group, _, name = key.rpartition(".")
        try:
            names = [str(other) for other in config.dumped(group).keys()]  # noqa: SIM118
        except (KeyError, AttributeError):
            continue
        is_added_last = name in names and all(f"{group}.{later}" in keys for later in names[names.index(name) :])
        meant = [other for other in names if f"{group}.{other}" not in keys and _is_slip(name, other)]
        if is_added_last and meant:
            yield _not_a_key(key, did_you_mean(name, meant))


def _is_slip(typed: str, real: str) -> bool:
    """One letter added, dropped, changed or swapped. Real names differ by a digit, or by a last letter as in vel_x."""
    start = _shared_length(typed, real)
    end = _shared_length(typed[start:][::-1], real[start:][::-1])
    wrong, right = typed[start : len(typed) - end], real[start : len(real) - end]
    is_axis = len(wrong) == len(right) == 1 and re.search(rf"(^|_){re.escape(wrong)}(_|$)", typed)
    is_one_slip = max(len(wrong), len(right)) == 1 or (len(wrong) == 2 and wrong == right[::-1])
    return is_one_slip and len(typed) >= _SHORTEST_TO_SUSPECT and not is_axis and not re.search(r"\d", wrong + right)


def _shared_length(one: str, other: str) -> int:
    return next(
        (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )


def _not_a_key(key: str, hint: str) -> str:
    return (
        f"{key} is not in the trainer's configuration, so it would change nothing.{hint} "
        f"If it is meant, add it to the task's configuration class; or, where that is a plain dict, write ++{key}."
    )
