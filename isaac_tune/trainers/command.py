"""The trainer's command line: a list of words that no shell ever sees."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.model import plain_value
from isaac_tune.trainers.argument_style import ArgumentStyle
from isaac_tune.trainers.hydra import format_override

_ASKS_FOR_EARLIER_RUN = re.compile(
    r"(?=-|[\w.+]+=)[\w.+-]*?(?<![a-z])(resume|load|checkpoint|ckpt|pretrained)(?![a-z])"
)


ARGUMENTS_PLACE = "{args}"
_USUAL_STYLE = ArgumentStyle()


def build_command(
    command: Sequence[str],
    runner_args: Mapping[str, Any],
    hydra_args: Mapping[str, Any],
    style: ArgumentStyle = _USUAL_STYLE,
) -> list[str]:
    """The arguments come last, unless the command marks their place."""
    words = [word for key, value in runner_args.items() for word in format_runner_arg(key, value, style)]
    words += [format_hydra_arg(key, value, style) for key, value in hydra_args.items()]
    place = command.index(ARGUMENTS_PLACE) if ARGUMENTS_PLACE in command else len(command)
    return [*command[:place], *words, *command[place + 1 :]]


def format_hydra_arg(key: str, value: Any, style: ArgumentStyle = _USUAL_STYLE) -> str:
    if style.overrides == "python":
        return _without_nul(key, [f"{key}={plain_value(value)}"])[0]
    return format_override(key, value, reads_python_dicts=style.overrides == "isaac_lab")


def format_runner_arg(key: str, value: Any, style: ArgumentStyle = _USUAL_STYLE) -> list[str]:
    """A flag and its value. A key that is no flag, or ends in `_singleton`, is only a label: its value stands alone."""
    value = plain_value(value)
    is_flag = key.startswith("-") and not key.endswith("_singleton")
    if is_flag and isinstance(value, dict) and style.dicts == "dotted":
        # A pattern such as .*_knee brings its own dot, and tyro adds none.
        flags = {f"{key}.{str(name).removeprefix('.')}": item for name, item in value.items()}
        return [word for flag, item in flags.items() for word in format_runner_arg(flag, item, style)]
    is_switch = isinstance(value, bool) and style.booleans != "words"
    if is_switch or (value is None and style.nulls != "word"):
        return _switch(key, value is not False, style) if is_flag else []
    words = _without_nul(key, _words(value, style))
    if not is_flag:
        return words
    is_one_value = len(words) == 1 and not (isinstance(value, list) and style.lists == "words")
    # argparse would take a separate -1e-05 or --x for a flag.
    if is_one_value and (style.separator == "equals" or (key.startswith("--") and words[0].startswith("-"))):
        return [f"{key}={words[0]}"]
    return [key, *words]


def _switch(flag: str, is_on: bool, style: ArgumentStyle) -> list[str]:
    if is_on:
        return [flag]
    if style.booleans != "negated":
        return []
    group, dot, name = flag.lstrip("-").rpartition(".")
    opposite = name[3:] if name.startswith(("no-", "no_")) else f"no-{name}"
    return [f"--{group}{dot}{opposite}"]


def _words(value: Any, style: ArgumentStyle) -> list[str]:
    if isinstance(value, list) and style.lists == "python":
        return [str(value)]
    if isinstance(value, list) and style.lists == "tuples":
        return [str(_as_tuples(value))]
    if isinstance(value, list):
        items = [json.dumps(item) if isinstance(item, list | dict) else str(item) for item in value]
        return [",".join(items)] if style.lists == "commas" else items
    if not isinstance(value, dict) or style.dicts == "python":
        return [str(value)]
    if style.dicts in ("json", "dotted"):
        return [json.dumps(value)]
    write = repr if style.dicts == "python_pairs" else str
    return [f"{name}:{write(item)}" for name, item in value.items()]


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _without_nul(key: str, words: list[str]) -> list[str]:
    if any("\0" in word for word in (key, *words)):
        raise ConfigError(f"{key!r} holds a NUL character, which no command line can carry. Remove it.")
    return words


def flag_value(argv: Sequence[str], flag: str) -> str | None:
    """The last value given as `flag value` or `flag=value`."""
    found = None
    for word, following in zip_longest(argv, argv[1:]):
        if word == flag:
            found = following
        elif word.startswith(f"{flag}="):
            found = word.partition("=")[2]
    return found


def names_checkpoint(argv: Sequence[str]) -> bool:
    """Whether an argument suggests that the trainer starts from an earlier run."""
    return any(_ASKS_FOR_EARLIER_RUN.match(word) for word in argv[1:])
