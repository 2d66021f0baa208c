"""The kinds of value in sweep and task files, and `Section`, which puts pydantic's errors into our words."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.typed_text import plain_command
from isaac_tune.inputs.units import parse_compute, parse_count, parse_duration, parse_number, parse_size
from isaac_tune.text import did_you_mean, shorten

_SHELL_OPERATOR = re.compile(r"&&?|\|\|?|;|[12&]?>>?(&[12])?|<")
_VARIABLE_NAME = re.compile(r"[^=\s\0]+")


def is_inner_path(path: str) -> bool:
    """Whether a relative path stays below its base folder. `~` is taken for the home folder.

    >>> is_inner_path("./cache/a"), is_inner_path("cache/../.."), is_inner_path("~/.cache")
    (True, False, False)
    """
    first_part = os.path.normpath(path).partition("/")[0]
    return first_part not in ("", ".", "..", "~") and "\0" not in path


def read_text(value: Any) -> Any:
    is_textual = isinstance(value, int | float | os.PathLike) and not isinstance(value, bool)
    text = str(value) if is_textual else value
    if isinstance(text, str) and "\0" in text:
        raise ConfigError("this holds a NUL character. Remove it.")
    return text


def split_command(value: Any) -> Any:
    """A command's words. No shell runs it, so a shell's syntax is refused and not passed on in silence."""
    if isinstance(value, str):
        text = plain_command(value.replace("\\\n", " "))
        try:
            # A backslash that continued a line stays behind as a stray word once YAML has folded the lines.
            words = shlex.split(re.sub(r"\s\\\s", " ", text))
        except ValueError as error:
            raise ConfigError(f"cannot split this into words ({error}). Close the quote, or give a list.") from None
        unquoted = re.sub(r"""'[^']*'|"[^"]*"|\\.""", "x", text).split()
        if operator := next(filter(_SHELL_OPERATOR.fullmatch, unquoted), None):
            raise ConfigError(
                f"{operator!r} needs a shell, and none is used. Put those steps in a script, and name it."
            )
        value = [_expand_home(word) for word in words]
    if not isinstance(value, list | tuple) or not value or not value[0]:
        raise ConfigError("give the program and its first arguments, like `isaaclab train --rl_library rsl_rl`.")
    if re.match(r"\w+=", str(value[0])):
        raise ConfigError(f"{value[0]!r} sets a variable, which needs a shell. Move it under `env`.")
    return [read_text(word) for word in value]


def _expand_home(word: str) -> str:
    return os.path.expanduser(word) if word.startswith("~/") else word


def words_with_fields(value: Any) -> Any:
    """Without quotes, YAML reads a word such as {checkpoint} as a dict."""
    if not isinstance(value, list):
        return value
    return [_restore_field(word) for word in value]


def _restore_field(word: Any) -> Any:
    if isinstance(word, dict) and list(word.values()) == [None]:
        (name,) = word
        return f"{{{name}}}"
    return word


def _read_mode(value: Any) -> Any:
    word = str(value).strip().lower()
    return word[:3] if re.fullmatch(r"(max|min)(imi[sz]e|imum)?", word) else value


def read_entries(value: Any) -> Any:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise ConfigError("this takes `key: value` entries, one to a line, with a space after each colon.")
    return {str(key): item for key, item in value.items()}


def read_variables(value: Any) -> Any:
    variables = read_entries(value)
    bad_name = next((name for name in variables if not _VARIABLE_NAME.fullmatch(name)), None)
    if bad_name is not None:
        raise ConfigError(f"{bad_name!r} cannot name a variable. Write `NAME: value`.")
    return {name: _variable_value(item) for name, item in variables.items()}


def _variable_value(value: Any) -> Any:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return value


def _read_word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _read_one_or_many(value: Any) -> Any:
    if value is None:
        return []
    if isinstance(value, list | tuple):
        return value
    return [value]


def _at_least(parse: Callable[[object], float], minimum: float, inclusive: bool = True) -> BeforeValidator:
    def check(value: object) -> float:
        number = parse(value)
        if number < minimum or (number == minimum and not inclusive):
            raise ConfigError(f"{value!r} is too small. Use {'at least' if inclusive else 'more than'} {minimum:g}.")
        return number

    return BeforeValidator(check)


def _gpu_amount(amount: float) -> float:
    if amount > 1 and not float(amount).is_integer():
        raise ConfigError(f"{amount:g} cannot be reserved. Use a share of one GPU, or a whole number.")
    return amount


Mode = BeforeValidator(_read_mode)
GpuAmount = AfterValidator(_gpu_amount)
Text = Annotated[str, BeforeValidator(read_text)]
Word = BeforeValidator(_read_word)
OneOrMany = BeforeValidator(_read_one_or_many)
Command = Annotated[list[str], BeforeValidator(split_command)]
Entries = Annotated[dict[str, Any], BeforeValidator(read_entries)]
Variables = Annotated[dict[str, Text], BeforeValidator(read_variables)]
Count = Annotated[int, _at_least(parse_count, 0)]
PositiveCount = Annotated[int, _at_least(parse_count, 1)]
Amount = Annotated[float, _at_least(parse_number, 0)]
Seconds = Annotated[float, _at_least(parse_duration, 0)]
PositiveSeconds = Annotated[float, _at_least(parse_duration, 0, inclusive=False)]
Compute = Annotated[float | str, BeforeValidator(parse_compute)]
Size = Annotated[int, _at_least(parse_size, 0)]
OutputSize = Annotated[int, _at_least(parse_size, 4096)]


def normalise_keys(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """Keys are spelt as freely as flags are: `data-freeze-threshold` is `data_freeze_threshold`."""
    normalised = {}
    for key, value in settings.items():
        name = _normalise_key(key)
        if name in normalised:
            raise ConfigError(f"{name} is set twice, once as {key!r}. Keep one.", (key,))
        normalised[name] = value
    return normalised


def _normalise_key(key: Any) -> str:
    return re.sub(r"[-\s]", "_", str(key).strip().lower().lstrip("-"))


def explain(error: ValidationError, known_keys: Iterable[str]) -> ConfigError:
    """The problem to fix first. An unknown key comes before the missing one that it probably stands for."""
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    where = tuple(problem["loc"])
    name = next((part for part in reversed(where) if isinstance(part, str)), "")
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, ConfigError):
        return ConfigError(f"{name}: {cause}" if name else str(cause), where + cause.where)
    if problem["type"] == "extra_forbidden":
        hint = did_you_mean(name, known_keys) or f" Check its indentation, or use one of: {', '.join(known_keys)}."
        return ConfigError(f"unknown key {name!r}.{hint}", where)
    if problem["type"] == "missing":
        return ConfigError(f"{name} is missing. Add it.", where)
    wanted = problem["msg"].replace("Input should be", "Use").replace("a valid ", "a ")
    return ConfigError(f"{name}: {shorten(repr(problem['input']), 60)} is not allowed here. {wanted}.", where)


class Section(BaseModel):
    """A mapping in a sweep or task file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def __init__(self, /, **settings: Any) -> None:
        """A setting of None counts as left out. Raises `ConfigError`."""
        known = type(self).model_fields
        named = normalise_keys(settings)
        for key in known:
            if key in named and named[key] is None:
                del named[key]
        try:
            super().__init__(**named)
        except ValidationError as error:
            raise with_spelling(explain(error, known), settings) from None
        self._check()

    def _check(self) -> None:
        """Override this to check several keys together."""


def with_spelling(error: ConfigError, settings: Mapping[str, Any]) -> ConfigError:
    """The error, pointed at its key as the user spelt that key in `settings`."""
    key, *inner = error.where or ("",)
    spelling = {_normalise_key(written): written for written in settings}
    return ConfigError(str(error), (spelling.get(str(key), key), *inner))
