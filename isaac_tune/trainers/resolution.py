"""From a sweep's command and its `trainer` key to one profile. The built-in ones are files like a user's."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import normalise_keys, with_spelling
from isaac_tune.inputs.yaml_file import read_yaml
from isaac_tune.text import did_you_mean
from isaac_tune.trainers.arguments import style_fields
from isaac_tune.trainers.profile import Profile

_BUILT_IN = Path(__file__).with_name("built_in")
_MOST_LEVELS = 8
_MERGED_BY_KEY = ("arguments", "health", "init", "records", "rewards")

_Fields = dict[str, Any]


@dataclass(frozen=True)
class TrainerProfiles:
    profile: Profile
    fallbacks: Sequence[Profile] = ()
    """If the command names no library: those that the run's log path may yet show it to be."""

    def by_log_path(self, path: str) -> Profile:
        """The match nearest to the file counts, since the project's own path may hold any name."""
        ends = {}
        for fallback in self.fallbacks:
            for match in re.finditer(fallback.log_path or "", path):
                ends[match.end()] = fallback
        return ends[max(ends)] if ends else self.profile

    def named(self, name: str) -> Profile:
        return next((profile for profile in self.possible if profile.name == name), self.profile)

    @property
    def possible(self) -> list[Profile]:
        return [self.profile, *self.fallbacks]

    @cached_property
    def end_line(self) -> re.Pattern[str] | None:
        patterns = {profile.end_line for profile in self.possible if profile.end_line}
        return re.compile("|".join(patterns), re.MULTILINE) if patterns else None

    @property
    def checkpoints(self) -> list[str]:
        return list(dict.fromkeys(pattern for profile in self.possible for pattern in profile.checkpoints))


@cache
def built_in_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.yaml"))


@cache
def built_in(name: str) -> Profile:
    return _profile(_levels(name), "")


def recognise(argv: Sequence[str]) -> Profile:
    """The most specific built-in profile that fits the command."""
    line = " ".join(argv)
    fitting = []
    for name in built_in_names():
        pattern = built_in(name).recognised_by
        if pattern and re.search(pattern, line):
            fitting.append(name)
    return built_in(max(fitting, key=lambda name: len(_levels(name)), default="generic"))


def resolve(argv: Sequence[str], trainer: Any = None) -> TrainerProfiles:
    """`trainer` is a built-in's name, a file, or fields. Raises `ConfigError`."""
    line = " ".join(argv)
    own = [] if trainer is None else _levels(trainer)
    if own and own[0].get("name") == "generic":  # it names the built-in that it is based on
        return TrainerProfiles(_profile(own, line))
    recognised = recognise(argv)
    profile = _profile([*_levels(recognised.name), *own], line)
    if recognised.is_library:
        return TrainerProfiles(profile)
    libraries = [name for name in built_in_names() if built_in(name).log_path]
    return TrainerProfiles(profile, [_profile([*_levels(name), *own], line) for name in libraries])


def _levels(source: Any, depth: int = 0) -> list[_Fields]:
    """The fields of each profile that `source` extends, then its own fields."""
    if depth > _MOST_LEVELS:
        raise ConfigError("profiles extend each other in a circle. Remove one `extends`.")
    if isinstance(source, Mapping):
        fields = _checked(source)
    elif str(source).lower() in built_in_names():
        fields = _built_in_fields(str(source).lower())
    else:
        fields = _read(_own_file(source))
    below = _levels(fields["extends"], depth + 1) if fields.get("extends") else []
    return [*below, fields]


def _own_file(source: Any) -> Path:
    name = os.path.expanduser(str(source))
    if not name.endswith((".yaml", ".yml", ".json")) and not os.path.isfile(name):
        hint = did_you_mean(name, built_in_names()) or f" There are: {', '.join(built_in_names())}."
        raise ConfigError(f"{source!r} is neither a built-in profile nor a .yaml file.{hint}")
    return Path(name)


@cache
def _built_in_fields(name: str) -> _Fields:
    return _read(_BUILT_IN / f"{name}.yaml")


def _read(path: Path) -> _Fields:
    file = read_yaml(path)
    try:
        if not isinstance(file.content, dict):
            raise ConfigError("a profile holds `key: value` entries, such as `length: 4000`.")
        return _checked(file.content)
    except ConfigError as error:
        raise ConfigError(str(file.locate(error))) from None


def _checked(given: Mapping[str, Any]) -> _Fields:
    """Each level is checked alone, so that an error points at its own line."""
    try:
        fields = normalise_keys(given)
        if fields.get("arguments") is not None:
            fields["arguments"] = style_fields(fields["arguments"])
        if "length" in fields:
            fields.setdefault("length_after_resume", "total")
        cases = fields.get("if_command") or {}
        if not isinstance(cases, Mapping) or not all(isinstance(case, Mapping) for case in cases.values()):
            raise ConfigError("if_command takes patterns, each with the fields that it sets.", ("if_command",))
        fields["if_command"] = {pattern: _checked(case) for pattern, case in cases.items()}
        for pattern in cases:
            Profile(recognised_by=pattern)
        _as_profile(fields)
    except ConfigError as error:
        raise with_spelling(error, given) from None
    return fields


def _profile(levels: Sequence[_Fields], command_line: str) -> Profile:
    merged: _Fields = {}
    for level in levels:
        cases = [case for pattern, case in level["if_command"].items() if re.search(pattern, command_line)]
        for fields in (level, *cases):
            for key, value in fields.items():
                is_merged = key in _MERGED_BY_KEY and value and merged.get(key)
                merged[key] = merged[key] | value if is_merged else value
    # A trainer that is derived from one library may log like another.
    known_tags = [tag for name in built_in_names() for tag in _built_in_fields(name).get("reward_tags", ())]
    profile = _as_profile(merged)
    return profile.model_copy(update={"reward_tags": list(dict.fromkeys([*profile.reward_tags, *known_tags]))})


def _as_profile(fields: _Fields) -> Profile:
    return Profile(**{key: value for key, value in fields.items() if key not in ("extends", "if_command")})
