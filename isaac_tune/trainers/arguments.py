"""A trainer's arguments as a structure. They become the words of a command line only at launch."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import ConfigDict

from isaac_tune.arithmetic import plain_name
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import Section, normalise_keys
from isaac_tune.model import plain_value
from isaac_tune.text import did_you_mean
from isaac_tune.trainers.hydra import format_override

ARGUMENTS_PLACE = "{args}"

_FLAG = re.compile(r"--?[A-Za-z]")
_OVERRIDE = re.compile(r"[+~]*\w[\w.@/]*=")
_ASKS_FOR_EARLIER_RUN = re.compile(r"(?<![a-z])(resume|load|checkpoint|ckpt|pretrained)(?![a-z])")
_DEVICE = re.compile(r"(?P<before>(?:[^=]+=)?['\"]?)cuda(?::(?P<index>\d+))?(?P<after>['\"]?)")


@dataclass(frozen=True)
class Argument:
    kind: Literal["flag", "override", "word"]
    words: tuple[str, ...]
    """A flag with its values, or else one word."""

    @property
    def key(self) -> str:
        """Such as `--lr` or `++agent.gamma`. Empty for a plain word."""
        return "" if self.kind == "word" else self.words[0].partition("=")[0]

    @property
    def value(self) -> str | None:
        """The first value, if the flag has several. None for a flag that stands alone."""
        if self.kind == "word":
            return self.words[0]
        if "=" in self.words[0]:
            return self.words[0].partition("=")[2]
        return self.words[1] if len(self.words) > 1 else None

    @property
    def parts(self) -> list[Argument]:
        """Itself, and the overrides among a flag's values, as in `--set steps=10`."""
        inner = [Argument("override", (word,)) for word in self.words[1:] if _OVERRIDE.match(word)]
        return [self, *inner]

    def is_named(self, name: str) -> bool:
        return bool(self.key) and plain_name(self.key) == plain_name(name)

    def setting(self, name: str, value: str) -> Argument:
        """With a new value for each of its parts that has this name, in any spelling."""
        if self.is_named(name):
            return replace(self, words=(f"{self.key}={value}",) if "=" in self.words[0] else (self.key, value))
        changed = {part.words[0]: f"{part.key}={value}" for part in self.parts if part.is_named(name)}
        return replace(self, words=tuple(changed.get(word, word) for word in self.words))


@dataclass(frozen=True)
class Arguments:
    """The program, and all that follows it."""

    items: tuple[Argument, ...] = ()

    @classmethod
    def parse(cls, words: Sequence[str]) -> Arguments:
        """For words that a user typed. A flag's values are the words after it that are neither flags nor overrides."""
        items: list[Argument] = []
        takes_values = False
        for word in words:
            if _FLAG.match(word):
                items.append(Argument("flag", (word,)))
                takes_values = "=" not in word
            elif _OVERRIDE.match(word):
                items.append(Argument("override", (word,)))
                takes_values = False
            elif takes_values:
                items[-1] = Argument("flag", (*items[-1].words, word))
            else:
                items.append(Argument("word", (word,)))
        return cls(tuple(items))

    @property
    def words(self) -> list[str]:
        return [word for argument in self.items for word in argument.words]

    @property
    def keys(self) -> list[str]:
        return [argument.key for argument in self.items if argument.key]

    @property
    def parts(self) -> list[Argument]:
        return [part for argument in self.items for part in argument.parts]

    def __iter__(self) -> Iterator[Argument]:
        return iter(self.items)

    def __add__(self, other: Arguments) -> Arguments:
        return Arguments(self.items + other.items)

    def has(self, key: str) -> bool:
        return key in self.keys

    def value_of(self, key: str) -> str | None:
        """The value of the last flag or override with this key. A leading + is ignored."""
        for argument in reversed(self.parts):
            if argument.key and argument.key.lstrip("+") == key.lstrip("+"):
                return argument.value
        return None

    def only(self, is_kept: Callable[[Argument], bool]) -> Arguments:
        return Arguments(tuple(filter(is_kept, self.items)))

    def without(self, keys: Collection[str]) -> Arguments:
        """Drop these keys in any spelling: `--max-steps` also drops `--max_steps`."""
        names = set(map(plain_name, keys))
        return self.only(lambda argument: not argument.key or plain_name(argument.key) not in names)

    def setting(self, name: str, value: str) -> Arguments:
        return Arguments(tuple(argument.setting(name, value) for argument in self.items))

    def replacing(self, text: str, by: str) -> Arguments:
        items = []
        for argument in self.items:
            items.append(replace(argument, words=tuple(word.replace(text, by) for word in argument.words)))
        return Arguments(tuple(items))

    @property
    def names_checkpoint(self) -> bool:
        """Whether an argument suggests that the trainer starts from an earlier run."""
        return any(map(_ASKS_FOR_EARLIER_RUN.search, self.keys))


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
    dicts: Literal["json", "flat_json", "python", "pairs", "python_pairs", "dotted"] = "json"
    """One word of JSON, of JSON with dotted keys, or of Python; `--x a:1 b:elu`; that with quotes; or `--x.a 1`."""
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


def build_arguments(
    command: Sequence[str], runner_args: Mapping[str, Any], hydra_args: Mapping[str, Any], style: ArgumentStyle
) -> Arguments:
    """The sweep's arguments come last, unless the command marks their place."""
    place = command.index(ARGUMENTS_PLACE) if ARGUMENTS_PLACE in command else len(command)
    pieces: list[str | Argument] = list(command[:place])
    for key, value in runner_args.items():
        pieces += _runner_argument(key, plain_value(value), style)
    for key, value in hydra_args.items():
        pieces.append(_override(key, value, style))
    pieces += command[place + 1 :]
    return _joined(pieces)


def _joined(pieces: Sequence[str | Argument]) -> Arguments:
    """Typed words that follow each other are read together: a flag and its value may come from two labels."""
    items: list[Argument] = []
    typed: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            typed.append(piece)
        else:
            items += [*Arguments.parse(typed), piece]
            typed = []
    return Arguments((*items, *Arguments.parse(typed)))


def named_devices(argv: Sequence[str]) -> list[int]:
    return [_device_index(match) for match in map(_DEVICE.fullmatch, argv) if match]


def with_devices(argv: Sequence[str], indices: Sequence[int]) -> list[str]:
    """`cuda` and `cuda:0` become the first of these devices, `cuda:1` the second, and so on."""
    words = []
    for word in argv:
        match = _DEVICE.fullmatch(word)
        if match and _device_index(match) < len(indices):
            word = f"{match['before']}cuda:{indices[_device_index(match)]}{match['after']}"
        words.append(word)
    return words


def _override(key: str, value: Any, style: ArgumentStyle) -> Argument:
    if style.overrides == "python":
        return Argument("override", _without_nul(key, [f"{key}={plain_value(value)}"]))
    return Argument("override", (format_override(key, value, reads_python_dicts=style.overrides == "isaac_lab"),))


def _runner_argument(key: str, value: Any, style: ArgumentStyle) -> Iterator[str | Argument]:
    """A key that is no flag, or ends in `_singleton`, is only a label: its value stands alone."""
    is_switch = isinstance(value, bool) and style.booleans != "words"
    has_no_value = is_switch or (value is None and style.nulls != "word")
    if not key.startswith("-") or key.endswith("_singleton"):
        if not has_no_value:
            yield from _without_nul(key, _words(value, style))
    elif isinstance(value, dict) and style.dicts == "dotted":
        for name, item in value.items():  # a pattern such as .*_knee brings its own dot, and tyro adds none
            yield from _runner_argument(f"{key}.{name.removeprefix('.')}", item, style)
    elif not has_no_value:
        yield _flag_with_value(key, value, style)
    elif value is not False:
        yield Argument("flag", (key,))
    elif style.booleans == "negated":
        yield Argument("flag", (_opposite(key),))


def _flag_with_value(flag: str, value: Any, style: ArgumentStyle) -> Argument:
    words = _without_nul(flag, _words(value, style))
    is_list_of_words = isinstance(value, list) and style.lists == "words"
    if len(words) == 1 and not is_list_of_words:
        looks_like_a_flag = flag.startswith("--") and words[0].startswith("-")  # to argparse, as -1e-05 does
        if style.separator == "equals" or looks_like_a_flag:
            return Argument("flag", (f"{flag}={words[0]}",))
    return Argument("flag", (flag, *words))


def _opposite(flag: str) -> str:
    group, dot, name = flag.lstrip("-").rpartition(".")
    opposite = name[3:] if name.startswith(("no-", "no_")) else f"no-{name}"
    return f"--{group}{dot}{opposite}"


def _words(value: Any, style: ArgumentStyle) -> list[str]:
    if isinstance(value, list):
        return _words_of_list(value, style)
    if not isinstance(value, dict) or style.dicts == "python":
        return [str(value)]
    if style.dicts in ("json", "dotted"):
        return [json.dumps(value)]
    if style.dicts == "flat_json":
        return [json.dumps(_with_dotted_keys(value))]
    write = repr if style.dicts == "python_pairs" else str
    return [f"{name}:{write(item)}" for name, item in value.items()]


def _with_dotted_keys(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict) and value:
            flat |= _with_dotted_keys(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _words_of_list(items: list[Any], style: ArgumentStyle) -> list[str]:
    if style.lists == "python":
        return [str(items)]
    if style.lists == "tuples":
        return [str(_as_tuples(items))]
    words = list(map(_item_text, items))
    return [",".join(words)] if style.lists == "commas" else words


def _item_text(item: Any) -> str:
    return json.dumps(item) if isinstance(item, list | dict) else str(item)


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _without_nul(key: str, words: list[str]) -> tuple[str, ...]:
    if any("\0" in word for word in (key, *words)):
        raise ConfigError(f"{key!r} holds a NUL character, which no command line can carry. Remove it.")
    return tuple(words)


def _device_index(device: re.Match[str]) -> int:
    return int(device["index"] or 0)
