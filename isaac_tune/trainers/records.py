"""What a trainer records of a run beside its scalars, and which part of that tells one run from another."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from isaac_tune.arithmetic import plain_name
from isaac_tune.inputs.fields import Section, Text
from isaac_tune.model import is_number
from isaac_tune.trainers.field_types import Pattern, Texts

_DEEPEST_KEY = 12
_MOST_VALUES = 100_000
_TIME = re.compile(r"\d{4}[-_]?\d\d[-_]?\d\d[-_T ]\d\d[-_:]?\d\d[-_:]?\d\d(\.\d+)?")
_PASSING = re.compile(r" at 0x[0-9a-f]+|(?<=^cuda):\d+$")
"""An object's address, or the number of a GPU."""
_EACH_ENVIRONMENT = re.compile(r"^/World/envs/env_(\.\*|\[\^/\]\+)")
"""What Isaac Lab makes of {ENV_REGEX_NS}, in a dump that is written after the scene is built."""


class Records(Section):
    manifest: Text | None = None
    """A JSON file in the run's folder. Its keys are `manifest.KEY` below."""
    task: Texts = Field(default_factory=list)
    """The first of these keys that holds a text names the task."""
    seed: Texts = Field(default_factory=list)
    folder: Texts = Field(default_factory=list)
    """The key with the run's own folder, from before any move."""
    incidental: Pattern | None = None
    """The keys that say where and how a run is logged, and do not change what it learns."""
    resumed: Texts = Field(default_factory=list)
    """The keys that are set in a run that went on from a checkpoint."""
    command: Text | None = None
    """The file in which it notes its command."""
    code: Text | None = None
    """The files in which it notes a repository's commit and diff, as rsl_rl does."""

    def settings(self, dump: Mapping[str, Any], places: Sequence[Path]) -> dict[str, Any]:
        """The dump by dotted keys, without the seed, times and whatever else is incidental.

        `places` are the run's own folder and its project's. A path within one of them is the same wherever that lies.
        """
        incidental = re.compile(self.incidental or "(?!)")
        settings = {}
        for key, value in _leaves(dump):
            if key not in self.seed and key not in self.resumed and not incidental.search(key):
                settings[key] = _lasting(value, places)
        return settings


def setup_id(settings: Mapping[str, Any], searched_keys: Collection[str]) -> str | None:
    """Equal for runs that differ only in their seed and the searched keys. None without settings."""
    searched = set(map(plain_name, searched_keys))
    others = {key: value for key, value in settings.items() if searched.isdisjoint(groups_of(plain_name(key)))}
    return hashlib.sha256(json.dumps(others, sort_keys=True).encode()).hexdigest()[:12] if settings else None


def groups_of(key: str) -> list[str]:
    """For `a.b.c`: `a`, `a.b`, and the key itself."""
    parts = key.split(".")
    return [".".join(parts[:depth]) for depth in range(1, len(parts) + 1)]


def _leaves(dump: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Within limits, since YAML's aliases can make a small file endless."""
    waiting: list[tuple[str, Any]] = [(str(key), value) for key, value in reversed(list(dump.items()))]
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        key, value = waiting.pop()
        is_plain_list = isinstance(value, list) and not any(isinstance(item, list | dict) for item in value)
        if is_plain_list or not isinstance(value, list | dict):
            yield key, value
        elif key.count(".") < _DEEPEST_KEY:
            items = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += reversed([(f"{key}.{name}", item) for name, item in items])


def _lasting(value: Any, places: Sequence[Path]) -> Any:
    """The value as it would be in the same run at another time and place. 1.0 is 1."""
    if isinstance(value, list):
        return [_lasting(item, places) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, int) or is_number(value):
        return value
    text = _EACH_ENVIRONMENT.sub("{ENV_REGEX_NS}", str(value))
    if text.startswith("/"):
        within = [str(Path(text).relative_to(place)) for place in places if Path(text).is_relative_to(place)]
        text = min(within, key=len, default=text)
    # Another time may name another run's policy, or a recording.
    for time in [match[0] for match in _TIME.finditer(text)]:
        if time == text or any(time in place.name for place in places):
            text = text.replace(time, "")
    return _PASSING.sub("", text)
