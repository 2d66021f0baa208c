"""How a sweep spells the entries of its space: `{loguniform: [1e-5, 1e-2]}` and the like."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from isaac_tune.arithmetic import Expression
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import parse_count, parse_number
from isaac_tune.model import RUN_DIR, canonical, plain_value
from isaac_tune.space.dimensions import Beta, Choice, Normal, Range
from isaac_tune.space.entries import (
    Branches,
    Conditional,
    Entry,
    Fixed,
    Nested,
    PerVariant,
    SampleFrom,
    Scaled,
    Template,
    placeholders,
)
from isaac_tune.text import did_you_mean, shorten

_RANGES = {"uniform": (False, False), "loguniform": (True, False), "int": (False, True), "logint": (True, True)}
_SHAPES = ("normal", "lognormal", "betavariate")
_KINDS = ("choice", *_RANGES, "expr", "value")
_OPTIONS = {
    "choice": ("weights",),
    "uniform": ("step", "roundto"),
    "int": ("step",),
    "scale": ("by",),
    **dict.fromkeys(("loguniform", *_SHAPES), ("roundto",)),
}
_SPELLINGS = {"integer": "int", "choices": "choice", "loginteger": "logint"}
_FROM_OTHER_TOOLS = {"values", "distribution", "gridsearch", "grid", "randint", "quniform", "range", "interval"}
_PLAIN_KEY = re.compile(r"[+~]*[\w$/@-]+(\.[\w$/@-]+)*")
_FORMS = "{choice: [a, b]}, {uniform: [low, high]}, {loguniform: [low, high]}, {int: [low, high]} or {expr: ...}"


def _kind(key: Any) -> str:
    word = str(key).lower().replace("_", "").replace("-", "")
    return _SPELLINGS.get(word, word)


def flatten(entries: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Nested keys that lead to something searched are short for dotted ones. Patterns, as of joints, are no keys."""
    for key, value in entries.items():
        if is_group(value) and all(_PLAIN_KEY.fullmatch(str(name)) for name in value):
            yield from flatten(value, (*path, key))
        else:
            yield (*path, key), value


def is_group(value: Any) -> bool:
    """Whether the value is a dict that is no form itself, but holds a form."""
    return isinstance(value, Mapping) and not is_form(value) and holds_form(value)


def is_form(value: Any) -> bool:
    return isinstance(value, Entry) or _kind_of(value) is not None


def _kind_of(value: Any) -> str | None:
    """A real dict may well have a key named `value`, `scale` or `template`, so those forms must match as a whole."""
    if not isinstance(value, Mapping):
        return None
    options = {_kind(key): option for key, option in value.items() if _kind(key) != "when"}
    for kind in _KINDS:
        if kind in options and kind != "value":
            return kind
    if options.keys() == {"value"}:
        return "value"
    if options.keys() == {"scale", "by"}:
        return "scale"
    if options.keys() == {"template"} and isinstance(options["template"], str) and placeholders(options["template"]):
        return "template"
    shapes = list(options.keys() - {"roundto"})
    if len(shapes) == 1 and shapes[0] in _SHAPES and _is_pair(options[shapes[0]]):
        return shapes[0]
    return None


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def holds_form(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_searched_item, value))
    if isinstance(value, Mapping):
        return any(is_form(item) or holds_form(item) for item in value.values())
    return False


def _is_searched_item(item: Any) -> bool:
    """In a list, a dict is searched only if it can be nothing else: `{value: 1}` and `{int: 5}` stay dicts."""
    kind = _kind_of(item)
    if kind is None:
        children = list(item.values()) if isinstance(item, Mapping) else item
        return isinstance(item, Entry) or (isinstance(children, list | tuple) and holds_form(children))
    options = {_kind(key): option for key, option in item.items()}
    if kind == "value":
        return "when" in options
    return kind in ("expr", "scale", "template") or isinstance(options[kind], list | tuple)


def parse_entry(value: Any) -> Entry:
    if isinstance(value, Entry):
        return value
    if isinstance(value, dict) and value == {"run_dir": None}:  # as YAML reads it without quotes
        return Fixed(RUN_DIR)
    kind = _kind_of(value)
    if kind is None and holds_form(value):
        return _nested(value)
    if kind is None:
        _refuse_lookalike(value)
        return Fixed(plain_value(value))
    options = {_kind(key): option for key, option in value.items()}
    argument, when = options.pop(kind), options.pop("when", None)
    unknown_options = options.keys() - _OPTIONS.get(kind, ())
    extra = next((key for key in value if _kind(key) in unknown_options), None)
    if extra is not None:
        allowed = [option.replace("roundto", "round_to") for option in (*_OPTIONS.get(kind, ()), "when")]
        raise ConfigError(f"{extra!r} does not go with {kind}, which takes only: {', '.join(allowed)}.")
    entry = _form(kind, argument, options)
    return entry if when is None else Conditional(entry, Expression(str(when)))


def _form(kind: str, argument: Any, options: Mapping[str, Any]) -> Entry:
    if kind == "value":
        return Fixed(plain_value(argument), is_explicit=True)
    if kind == "expr":
        return Expression(str(argument))
    if kind == "template":
        return Template(argument)
    if kind == "scale":
        return Scaled(plain_value(argument), parse_entry(options["by"]))
    if kind == "choice":
        return _choice(argument, options.get("weights"))
    dimension = _shaped(kind, argument) if kind in _SHAPES else _range(kind, argument, options.get("step"))
    if options.get("roundto") is None or isinstance(dimension, Choice):
        return dimension
    round_to = parse_number(options["roundto"])
    if round_to < 1e-100 or dimension.step:
        raise ConfigError("round_to takes a number above 0, and does not go with step.")
    return replace(dimension, round_to=round_to)


def _nested(value: Any) -> Nested:
    if isinstance(value, Mapping):
        return Nested({str(key): parse_entry(item) for key, item in value.items()})
    return Nested([_item(item) for item in value])


def _item(item: Any) -> Entry:
    return parse_entry(item) if _is_searched_item(item) else Fixed(plain_value(item))


def _refuse_lookalike(value: Any) -> None:
    """A misspelt distribution would otherwise reach the trainer as a dict, and nothing would be searched."""
    if not isinstance(value, Mapping) or not value:
        return
    keys = {_kind(key): key for key in value if _kind(key) != "step"}
    is_lone_list = len(keys) == 1 and isinstance(value[next(iter(keys.values()))], list | tuple)
    hint = _misspelling_hint(list(keys), is_lone_list)
    if hint or _is_from_another_tool(set(keys)):
        raise ConfigError(
            f"{shorten(canonical(plain_value(value)), 60)} is not a way to search.{hint} "
            f"Write {_FORMS}; or {{value: ...}} to pass this dict as it is."
        )
    if is_lone_list and next(iter(keys)).endswith(("normal", "uniform", "randn")):
        raise ConfigError(f"{next(iter(keys))!r} is not a way to search. Write {_FORMS}.")
    for item in value.values():
        _refuse_lookalike(item)


def _misspelling_hint(kinds: list[str], is_lone_list: bool) -> str:
    """Empty unless the dict's only key is close to a form's name. Searched forms but `expr` take a list."""
    if len(kinds) != 1:
        return ""
    hint = did_you_mean(kinds[0], _KINDS)
    if is_lone_list or "expr" in hint:
        return hint
    return ""


def _is_from_another_tool(kinds: set[str]) -> bool:
    has_bounds = {"min", "max"} <= kinds or {"low", "high"} <= kinds
    return has_bounds or bool(kinds & _FROM_OTHER_TOOLS)


def _choice(argument: Any, weights: Any) -> Choice | Branches:
    if isinstance(argument, list | tuple) and holds_form(argument) and weights is None:
        options = {canonical(describe_entry(option)): option for option in map(_item, argument)}
        return Branches(list(options.values()))
    values = plain_value(argument)
    if not isinstance(values, list) or not values:
        raise ConfigError("choice takes a list of at least one value, like {choice: [32, 64]}.")
    if {type(value) for value in values} == {int, float}:
        values = [float(value) for value in values]  # Isaac Lab 2.x refuses 0 for a float field
    distinct = tuple({canonical(value): value for value in values}.values())
    if weights is None:
        return Choice(distinct)
    if not isinstance(weights, list | tuple) or len(weights) != len(distinct) or holds_form(values):
        raise ConfigError("weights takes one number for each value of the choice, and those must be plain and differ.")
    numbers = tuple(map(parse_number, weights))
    if min(numbers) <= 0:
        raise ConfigError("a weight must be above 0. Remove a value that should never be drawn.")
    return Choice(distinct, weights=numbers)


def _shaped(kind: str, arguments: Any) -> Range:
    first, second = (float(parse_number(plain_value(argument))) for argument in arguments)
    if kind == "betavariate":
        if min(first, second) <= 0:
            raise ConfigError("betavariate takes two numbers above 0, like {betavariate: [2, 5]}.")
        return Range(0.0, 1.0, shape=Beta(first, second))
    low, high = first - Normal.REACH * second, first + Normal.REACH * second
    if second <= abs(first) * 1e-12 or (kind == "lognormal" and max(-low, high) > 600):
        raise ConfigError(f"{kind} takes a mean and a standard deviation above 0, like {{{kind}: [0, 1]}}.")
    if kind == "lognormal":
        return Range(math.exp(low), math.exp(high), log=True, shape=Normal(first, second))
    return Range(low, high, shape=Normal(first, second))


def _range(kind: str, bounds: Any, step: Any) -> Range | Choice:
    log, integer = _RANGES[kind]
    if not _is_pair(bounds):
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
    if log and high < low < 0:  # the smaller penalty first
        low, high = high, low
    if low > high:
        raise ConfigError(f"the bounds are reversed. Write {{{kind}: [{high:g}, {low:g}]}}.")
    if log and low <= 0 <= high:
        raise ConfigError(
            f"{kind} takes the values themselves, both above 0 or both below, not {low:g} and {high:g}. "
            "Move one, or use uniform."
        )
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
    match entry:
        case Fixed(value):
            if isinstance(value, dict) or holds_form(value):
                return {"value": value}
            return value
        case Choice(values=values, weights=weights):
            return {"choice": list(values)} | ({"weights": list(weights)} if weights else {})
        case Expression():
            return {"expr": entry.source}
        case Template():
            return {"template": entry.source}
        case SampleFrom():
            return {"drawn": True}
        case Nested(items) if isinstance(items, Mapping):
            return {key: describe_entry(item) for key, item in items.items()}
        case Nested(items):
            return [_describe_item(item) for item in items if not isinstance(item, str)]
        case Branches(options):
            return {"choice": [_describe_item(option) for option in options]}
        case Scaled(value, factor):
            return {"scale": value, "by": describe_entry(factor)}
        case PerVariant(by_name):
            return {name: describe_entry(option) for name, option in by_name.items()}
        case Conditional(inner, when):
            form = {"value": inner.value} if isinstance(inner, Fixed) else describe_entry(inner)
            return form | {"when": when.source}
    return _describe_range(entry) | ({"round_to": entry.round_to} if entry.round_to else {})


def _describe_item(item: Entry) -> Any:
    return item.value if isinstance(item, Fixed) else describe_entry(item)


def _describe_range(entry: Range) -> dict[str, Any]:
    if isinstance(entry.shape, Beta):
        return {"betavariate": [entry.shape.a, entry.shape.b]}
    if isinstance(entry.shape, Normal):
        return {"lognormal" if entry.log else "normal": [entry.shape.mu, entry.shape.sigma]}
    kind = next(kind for kind, traits in _RANGES.items() if traits == (entry.log, entry.integer))
    has_own_step = entry.step is not None and not (entry.integer and entry.step == 1)
    return {kind: [entry.low, entry.high]} | ({"step": entry.step} if has_own_step else {})
