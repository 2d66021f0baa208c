"""How a sweep calls its trainer: from a configuration and a seed to a command line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from isaac_tune.arithmetic import Expression, plain_name
from isaac_tune.config.arms import section_of
from isaac_tune.config.call import Call, build_call, sent_values
from isaac_tune.config.layout import Layout, Place
from isaac_tune.config.seeding import USUAL_SEED_KEYS, Seeding, is_seed_key, listed_seeds
from isaac_tune.errors import ConfigError
from isaac_tune.model import Params
from isaac_tune.space.dimensions import Choice
from isaac_tune.space.entries import Fixed, SampleFrom
from isaac_tune.space.parts import Derived, Parts
from isaac_tune.space.space import Space
from isaac_tune.trainers.argument_style import ArgumentStyle
from isaac_tune.trainers.command import flag_value
from isaac_tune.trainers.resolution import Resolved, resolve


class TrainerCall:
    def __init__(
        self,
        command: Sequence[str],
        sections: Mapping[str, Mapping[str, Any]],
        constraints: Sequence[Expression],
        seeding: Seeding,
        trainer: Any = None,
        names_device: bool = False,
    ) -> None:
        """`trainer` is the sweep's key. With `names_device`, a library gets the arguments that name its device."""
        self._command = list(command)
        self._tasks = sections.get("tasks", {})
        self.resolved = _resolve(command, sections, trainer)
        self.profile = self.resolved.profile
        self.layout = Layout(sections, nests_overrides=self.profile.arguments.overrides == "python")
        self.seeds = list(dict.fromkeys(seeding.seeds))
        self.seed_entry: str | None = None
        """The entry that listed the seeds, and so is no part of the space."""
        seed_arg = seeding.arg or self.profile.seed_arg
        if not seeding.may_be_searched:
            self._take_seeds(constraints, seed_arg)
        entries = {key: entry for key, entry in self.layout.entries.items() if key != self.seed_entry}
        try:
            self.space = Space(entries, constraints, self.keys("variables"))
        except ConfigError as error:
            raise self.locate(error) from None
        self._device_args: dict[str, str] = {}
        self._check_writable()
        if names_device:
            self._add_device_args()
        self.seed_key, self.first_seed = self._seeding(self.seed_entry or seed_arg)
        if self.seeds and self.seed_key is None:
            raise ConfigError("seeds: the trainer takes no seed. Set seed_arg, such as `seed_arg: --seed`.", ("seeds",))
        self._refuse_overridden_keys()
        self._check_tasks()

    def call(self, params: Params, seed: int | None = None, task: str | None = None) -> Call:
        """Searched entries that `params` lacks are left to the trainer's defaults."""
        values = sent_values(self.space.fixed, params, self.profile.arguments)
        added: dict[str, Any] = self._device_args | (self._tasks[task] if task else {})
        if seed is not None and self.seed_key in self.layout.places:
            values[self.seed_key] = seed
        elif seed is not None and self.seed_key:
            added = {self.seed_key: seed} | added
        sections = self.layout.arrange(values)
        for key, value in added.items():
            sections[section_of(key)][key] = value
        return build_call(self._command, sections, self.profile.arguments)

    def argv(self, params: Params, seed: int | None = None, task: str | None = None) -> list[str]:
        return self.call(params, seed, task).argv

    def identity(self, params: Params) -> str:
        """Equal for configurations that the trainer cannot tell apart."""
        return self.call(params).identity

    def keys(self, section: str) -> list[str]:
        return [key for key in self.layout.keys(section) if key != self.seed_entry]

    def dumped_keys(self) -> dict[str, str]:
        """For each searched or derived argument, where the dumped configuration has its value."""
        keys = {key: key for key in self.keys("hydra_args")}
        for flag in self.keys("runner_args"):
            key = next(iter(self.profile.flag_keys.get(flag, ())), plain_name(flag))
            if key not in self.profile.config_dump:
                keys[flag] = key
        return {name: key for name, key in keys.items() if name not in self.space.fixed}

    @property
    def seed_place_beside_command(self) -> Place | None:
        """If the seeds are listed for a variable or a file."""
        place = self.layout.places[self.seed_entry] if self.seed_entry else None
        return place if place and place[0] in ("searched_env", "files") else None

    @property
    def has_defaults(self) -> bool:
        """Whether the trainer can be expected to run with every searched argument left out."""
        searched = [self.layout.places[key] for key in self.keys("runner_args") if key not in self.space.fixed]
        return not any(place[1] in ("--task", "--rl_library") or not place[1].startswith("-") for place in searched)

    def locate(self, error: ConfigError) -> ConfigError:
        """An error about one of the space's keys, pointed at that key's place in the sweep."""
        key = str(error.where[0]) if error.where else ""
        if key in self.layout.places:
            return ConfigError(f"{key}: {error}", self.layout.where(key))
        return error

    def overridden_by(self, flag: str) -> list[str]:
        """The sweep's overrides that the trainer would ignore in favour of the flag."""
        return [key for key in self.keys("hydra_args") if key.lstrip("+") in self.profile.flag_keys.get(flag, ())]

    def is_given(self, flag: str) -> bool:
        return flag in self.space.entries or flag_value(self.argv({}), flag) is not None

    def _check_writable(self) -> None:
        for key, entry in self.layout.entries.items():
            section, name, *_ = self.layout.places[key]
            try:
                if section == "runner_args" and name.startswith("-") and len(name.split()) > 1:
                    raise ConfigError(
                        "a flag is one word. Put a colon between it and its value, like `--task: Isaac-Cartpole`."
                    )
                for value in entry.values if isinstance(entry, Choice) else [self.space.fixed.get(key, 0)]:
                    build_call([], self.layout.arrange({key: value}), self.profile.arguments)
            except ConfigError as error:
                raise self.locate(ConfigError(str(error), (key,))) from None

    def _add_device_args(self) -> None:
        words = [word.lstrip("+") for word in self.argv({})]
        given = {key.lstrip("+") for key in self.layout.places}
        for key in self.profile.device_keys:
            if key.lstrip("+") not in given and not flag_value(words, key.lstrip("+")):
                self._device_args[key] = "cuda:0"

    def _take_seeds(self, constraints: Sequence[Expression], seed_arg: str | None) -> None:
        """A searched seed lists the seeds to repeat on, unless other values depend on it."""
        parts = Parts(self.layout.entries)
        rules = [*constraints, *(rule for rules in parts.conditions.values() for rule in rules)]
        rules += [entry for entry in parts.entries.values() if isinstance(entry, Derived)]
        is_used = any("seed" in name.lower() for rule in rules for name in rule.names)
        if seed_arg == "none" or is_used or any(isinstance(entry, SampleFrom) for entry in parts.entries.values()):
            return
        arguments = [key for key, place in self.layout.places.items() if place[0] != "variables"]
        for key in [(seed_arg or "").rstrip("="), *USUAL_SEED_KEYS, *filter(is_seed_key, arguments)]:
            seeds = listed_seeds(self.layout.entries[key]) if key in arguments else None
            if seeds is None:
                continue
            if self.seeds:
                raise ConfigError(f"{key} lists seeds, and so does `seeds`. Keep one.", self.layout.where(key))
            self.seeds, self.seed_entry = seeds, key
            return

    def _seeding(self, seed_arg: str | None) -> tuple[str | None, int | None]:
        """The key that takes a seed, and the seed that the sweep fixes, if it does: further seeds count on from it."""
        if seed_arg is None or seed_arg == "none":
            return None, None
        key = seed_arg.rstrip("=")
        own_keys = [key, *self.overridden_by(key)]
        if any(own in self.space.entries and own not in self.space.fixed for own in own_keys):
            return None, None  # the seed is one of the searched values
        given = [self.space.fixed.get(own) for own in own_keys] + [flag_value(self._command, key)]
        return key, next((int(seed) for seed in map(str, given) if seed.isdecimal()), None)

    def _check_tasks(self) -> None:
        for name, arguments in self._tasks.items():
            try:
                if key := next((key for key in arguments if key in self.space.entries.keys() - self.space.fixed), None):
                    raise ConfigError(f"it sets {key}, which is searched. Remove one of them.")
                self.call({}, task=name)
            except ConfigError as error:
                raise ConfigError(f"tasks: {name}: {error}", ("tasks", name)) from None

    def _refuse_overridden_keys(self) -> None:
        for flag in self.profile.flag_keys:
            searched = [key for key in self.overridden_by(flag) if key not in self.space.fixed]
            if searched and self.is_given(flag):
                message = f"it is searched, but {flag} is given too and wins over it. Search {flag}, or remove that."
                raise self.locate(ConfigError(message, (searched[0],)))


def _resolve(command: Sequence[str], sections: Mapping[str, Mapping[str, Any]], trainer: Any) -> Resolved:
    """The command and the fixed flags say which trainer it is."""
    flags = Layout({"runner_args": sections["runner_args"]})
    fixed = {key: entry.value for key, entry in flags.entries.items() if isinstance(entry, Fixed)}
    try:
        words = build_call(command, flags.arrange(fixed), ArgumentStyle()).argv
    except ConfigError:
        words = list(command)  # the entry at fault is reported later, with its place
    try:
        return resolve(words, trainer)
    except ConfigError as error:
        raise ConfigError(f"trainer: {error}", ("trainer", *error.where)) from None
