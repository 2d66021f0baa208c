"""How a sweep spells the entries of its space: `{loguniform: [1e-5, 1e-2]}` and the like."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from isaac_tune.arithmetic import Expression
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import parse_count, parse_number
from isaac_tune.model import canonical, plain_value
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.entries import Entry, Fixed, SampleFrom
from isaac_tune.text import did_you_mean, shorten

_RANGES = {"uniform": (False, False), "loguniform": (True, False), "int": (False, True), "logint": (True, True)}
_KINDS = ("choice", *_RANGES, "expr", "value")
_SPELLINGS = {"integer": "int", "choices": "choice", "loginteger": "logint"}
_FROM_OTHER_TOOLS = {"values", "distribution", "gridsearch", "grid", "randint", "quniform", "range", "interval"}
_FORMS = "{choice: [a, b]}, {uniform: [low, high]}, {loguniform: [low, high]}, {int: [low, high]} or {expr: ...}"


def _kind(key: Any) -> str:
    word = str(key).lower().replace("_", "").replace("-", "")
    return _SPELLINGS.get(word, word)


def flatten(entries: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Nested keys that lead to something searched are short for dotted ones."""
    for key, value in entries.items():
        if isinstance(value, Mapping) and not _is_form(value) and _holds_form(value):
            yield from flatten(value, (*path, key))
        else:
            yield (*path, key), value


def _is_form(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return isinstance(value, Entry)
    kinds = {_kind(key) for key in value}
    is_value = "value" in kinds and len(kinds) == 1  # a real dict may well have a key named so
    return is_value or bool(kinds & (set(_KINDS) - {"value"}))


def _holds_form(value: Mapping[str, Any]) -> bool:
    return any(_is_form(item) or (isinstance(item, Mapping) and _holds_form(item)) for item in value.values())


def parse_entry(value: Any) -> Entry:
    if isinstance(value, Entry):
        return value
    if not _is_form(value):
        _refuse_lookalike(value)
        return Fixed(plain_value(value))
    options = {_kind(key): option for key, option in value.items()}
    kind = next(kind for kind in _KINDS if kind in options)
    argument = options.pop(kind)
    step = options.pop("step", None) if kind in ("uniform", "int") else None
    if options:
        extra = next(iter(options))
        raise ConfigError(f"{extra!r} does not go with {kind}. Only uniform and int take an option, which is `step`.")
    if kind == "value":
        return Fixed(plain_value(argument))
    if kind == "expr":
        return Expression(str(argument))
    return _choice(argument) if kind == "choice" else _range(kind, argument, step)


def _refuse_lookalike(value: Any) -> None:
    """A misspelt distribution would otherwise reach the trainer as a dict, and nothing would be searched."""
    if not isinstance(value, Mapping) or not value:
        return
    keys = {_kind(key): key for key in value if _kind(key) != "step"}
    is_lone_list = len(keys) == 1 and isinstance(value[next(iter(keys.values()))], list | tuple)
    near = [hint for kind in keys if (hint := did_you_mean(kind, _KINDS))] if len(keys) == 1 else []
    is_misspelt = near and (is_lone_list or "expr" in near[0])
    if (
        is_misspelt
        or keys.keys() & _FROM_OTHER_TOOLS
        or {"min", "max"} <= keys.keys()
        or {"low", "high"} <= keys.keys()
    ):
        raise ConfigError(
            f"{shorten(canonical(plain_value(value)), 60)} is not a way to search.{near[0] if is_misspelt else ''} "
            f"Write {_FORMS}; or {{value: ...}} to pass this dict as it is."
        )
    if is_lone_list and next(iter(keys)).endswith(("normal", "uniform", "randn")):
        raise ConfigError(f"{next(iter(keys))!r} is not a way to search. Write {_FORMS}.")
    for item in value.values():
        _refuse_lookalike(item)


def _choice(argument: Any) -> Choice:
    values = plain_value(argument)
    if not isinstance(values, list) or not values:
        raise ConfigError("choice takes a list of at least one value, like {choice: [32, 64]}.")
    if {type(value) for value in values} == {int, float}:
        values = [float(value) for value in values]  # Isaac Lab 2.x refuses 0 for a float field
    return Choice(tuple({canonical(value): value for value in values}.values()))


def _range(kind: str, bounds: Any, step: Any) -> Range | Choice:
    log, integer = _RANGES[kind]
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        example = "[2, 16]" if integer else "[0.001, 0.1]"
        message = f"{kind} takes two numbers, like {{{kind}: {example}}}, with decimal points."
        if not log:
            message += " A step goes beside them, as `step: ...`."
        raise ConfigError(message)

    def number(value: Any) -> float:
        if integer:
            return parse_count(plain_value(value))
        return float(parse_number(plain_value(value)))

    low, high = map(number, bounds)
    if low > high:
        raise ConfigError(f"the bounds are reversed. Write {{{kind}: [{high:g}, {low:g}]}}.")
    if log and low <= 0:
        raise ConfigError(f"{kind} takes the values themselves, above 0, not {low:g}. Raise it, or use uniform.")
    if low == high:
        return Choice((low,))
    if step is not None:
        step = number(step)
    elif integer:
        step = 1
    if step is not None and not (high - low) / 1e15 < step <= high - low:
        raise ConfigError(f"step {step:g} does not fit between {low:g} and {high:g}. Use one above 0 that does.")
    return Range(low, high, log, step, integer)


def describe_entry(entry: Entry) -> Any:
    """The entry as a sweep file would spell it."""
    if isinstance(entry, Fixed):
        return {"value": entry.value} if isinstance(entry.value, dict) else entry.value
    if isinstance(entry, Choice):
        return {"choice": list(entry.values)}
    if isinstance(entry, Expression):
        return {"expr": entry.source}
    if isinstance(entry, SampleFrom):
        return {"drawn": True}
    kind = next(kind for kind, traits in _RANGES.items() if traits == (entry.log, entry.integer))
    has_own_step = entry.step is not None and not (entry.integer and entry.step == 1)
    return {kind: [entry.low, entry.high]} | ({"step": entry.step} if has_own_step else {})
