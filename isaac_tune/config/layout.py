"""Where each entry of a sweep goes: among the flags or the overrides, into a variable or a file, or to a variant."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import is_inner_path, read_entries
from isaac_tune.model import canonical, plain_value
from isaac_tune.space.dimensions import Choice
from isaac_tune.space.entries import VARIANT, Entry, PerVariant
from isaac_tune.space.syntax import describe_entry, flatten, holds_form, is_form, is_group, parse_entry

Arms = dict[str, dict[str, Any]]

_MOST_ARMS = 1000
SECTIONS = ("runner_args", "hydra_args", "variables", "searched_env", "files")

Place = tuple[str, ...]
"""A section, and the keys that lead to an entry in it."""
Sections = dict[str, dict[str, Any]]


def section_of(key: str) -> str:
    return "runner_args" if key.startswith("-") else "hydra_args"


def read_variants(value: Any) -> Arms:
    """Each variant's arguments, with dotted keys and spelt as the journal stores them."""
    variants: Arms = {}
    for name, arguments in _read_arms(value).items():
        variants[name] = {}
        for path, item in flatten(arguments):
            try:
                variants[name][".".join(path)] = describe_entry(parse_entry(item))
            except ConfigError as error:
                raise ConfigError(f"{name}: {error}", (name, *path)) from None
    return _distinct(variants)


def read_tasks(value: Any) -> Arms:
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list | tuple):
        if not all(isinstance(name, str) for name in value):
            raise ConfigError("give a list of names for --task, or `name: {key: value}` for each task.")
        value = {name: {"--task": name} for name in value}
    tasks = _read_arms(value)
    searched = next((name for name, arguments in tasks.items() if holds_form(arguments)), None)
    if searched is not None:
        raise ConfigError(f"{searched} holds a way to search, and a task is fixed. Move that out.", (searched,))
    return _distinct(plain_value(tasks))


def _read_arms(value: Any) -> Arms:
    arms = read_entries(value)
    if len(arms) > _MOST_ARMS:
        raise ConfigError(f"there are more than {_MOST_ARMS:,}. Drop some.")
    for name, arguments in arms.items():
        if not isinstance(arguments, Mapping | None):
            raise ConfigError(f"{name} takes arguments, like `{name}: {{agent.gamma: 0.9}}`, or none.", (name,))
    return {name: read_entries(arguments) for name, arguments in arms.items()}


def _distinct(arms: Arms) -> Arms:
    names: dict[str, str] = {}
    for name, arguments in arms.items():
        if (first := names.setdefault(canonical(arguments), name)) != name:
            raise ConfigError(f"{first} and {name} have the same arguments. Change one, or remove it.", (name,))
    return arms


class Layout:
    """Each entry has one key in the space: `--lr`, `agent.gamma`, `--hyperparams.gamma`, `$LR` or `config.yaml.lr`."""

    def __init__(self, sections: Mapping[str, Mapping[str, Any]], nests_overrides: bool = False) -> None:
        """With `nests_overrides`, a dict under `hydra_args` is one override, and not short for dotted keys."""
        self.entries: dict[str, Entry] = {}
        self.places: dict[str, Place] = {}
        self._nests_overrides = nests_overrides
        for section in SECTIONS:
            for path, value in _leaves(section, sections.get(section) or {}):
                self._add((section, *path), value)
        self.own_entries = dict(self.entries)
        """The entries without those that the variants set."""
        if variants := sections.get("variants"):
            self._add_variants(variants)

    def keys(self, section: str) -> list[str]:
        return [key for key, place in self.places.items() if place[0] == section]

    def arrange(self, values: Mapping[str, Any]) -> Sections:
        """The values in their sections, nested as the sweep has them. An entry without a value is left out."""
        sections: Sections = {section: {} for section in SECTIONS}
        for key, (section, *path) in self.places.items():
            if key not in values:
                continue
            if section == "hydra_args" and not self._nests_overrides:
                path = [key]
            group = sections[section]
            for name in path[:-1]:
                group = group.setdefault(name, {})
            group[path[-1]] = values[key]
        return sections

    def describe(self, respelt: Mapping[str, Any] | None = None) -> Sections:
        spellings = {key: describe_entry(entry) for key, entry in self.own_entries.items()}
        return self.arrange(spellings | dict(respelt or {}))

    def where(self, key: str) -> Place:
        """The key's place in the sweep file."""
        section, *path = self.places[key]
        return (section.removeprefix("searched_"), *path)

    def _add_variants(self, variants: Mapping[str, Mapping[str, Any]]) -> None:
        """A variant that does not set a key gets the sweep's own entry for it, if there is one."""
        if VARIANT in self.places:
            raise ConfigError(f"{VARIANT} holds the name of each of the variants. Rename yours.", self.where(VARIANT))
        self._add(("variables", VARIANT), Choice(tuple(variants)))
        for key in dict.fromkeys(key for arguments in variants.values() for key in arguments):
            options: dict[str, Entry] = {}
            for name, arguments in variants.items():
                if key in arguments:
                    options[name] = parse_entry(arguments[key])
                elif key in self.own_entries:
                    options[name] = self.own_entries[key]
            self.places.setdefault(key, (section_of(key), key))
            self.entries[key] = PerVariant(options)

    def _add(self, place: Place, value: Any) -> None:
        key = ("$" if place[0] == "searched_env" else "") + ".".join(place[1:])
        earlier = self.places.get(key)
        self.places[key] = place
        try:
            if earlier:
                raise ConfigError(f"it is also set under {earlier[0]}. Keep one.")
            self.entries[key] = parse_entry(value)
        except ConfigError as error:
            raise ConfigError(f"{key}: {error}", self.where(key)) from None


def _leaves(section: str, content: Mapping[str, Any]) -> Iterator[tuple[Place, Any]]:
    if section == "hydra_args":
        yield from flatten(content)
        return
    for key, value in content.items():
        if section == "files":
            _check_file(key, value)
        is_file_of_values = section == "files" and isinstance(value, Mapping) and not is_form(value)
        if is_file_of_values or (section == "runner_args" and is_group(value)):
            yield from flatten(value, (key,))
        else:
            yield (key,), value


def _check_file(name: str, content: Any) -> None:
    if not is_inner_path(name):
        raise ConfigError(f"files: {name!r} is not inside the project. Write a path like config.yaml.", ("files", name))
    if not isinstance(content, str | Mapping | Entry):
        raise ConfigError(f"{name}: give the values to set, or the text as {{template: ...}}.", ("files", name))
    if isinstance(content, Mapping) and not is_form(content) and not name.endswith((".yaml", ".yml", ".json")):
        message = f"{name}: values can be set in YAML and JSON files only. Write its text as {{template: ...}}."
        raise ConfigError(message, ("files", name))
