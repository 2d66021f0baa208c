"""The trainer's command line: a list of words that no shell ever sees."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.model import plain_value
from isaac_tune.trainers.hydra import format_override

_ASKS_FOR_EARLIER_RUN = re.compile(
    r"(?=-|[\w.+]+=)[\w.+-]*?(?<![a-z])(resume|load|checkpoint|ckpt|pretrained)(?![a-z])"
)


def build_command(command: Sequence[str], runner_args: Mapping[str, Any], hydra_args: Mapping[str, Any]) -> list[str]:
    words = [word for key, value in runner_args.items() for word in format_runner_arg(key, value)]
    return [*command, *words, *(format_override(key, value) for key, value in hydra_args.items())]


def format_runner_arg(key: str, value: Any) -> list[str]:
    """A flag and its value. True or None is the flag alone, and False leaves it out.

    A key that is no flag, or ends in `_singleton`, is only a label: its value stands alone.
    """
    value = plain_value(value)
    flag = [key] if key.startswith("-") and not key.endswith("_singleton") else []
    if value is False:
        return []
    if value is True or value is None:
        return flag
    items = value if isinstance(value, list) else [value]
    words = [json.dumps(item) if isinstance(item, list | dict) else str(item) for item in items]
    if any("\0" in word for word in (key, *words)):
        raise ConfigError(f"{key!r} holds a NUL character, which no command line can carry. Remove it.")
    if flag and key.startswith("--") and not isinstance(value, list) and words[0].startswith("-"):
        return [f"{key}={words[0]}"]  # argparse would take a separate -1e-05 or --x for a flag
    return flag + words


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
