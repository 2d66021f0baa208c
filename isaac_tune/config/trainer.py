"""How a sweep calls its trainer: from a configuration and a seed to a command line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from isaac_tune.arithmetic import Expression
from isaac_tune.config.seeding import USUAL_SEED_KEYS, Seeding, listed_seeds
from isaac_tune.errors import ConfigError
from isaac_tune.model import Params
from isaac_tune.space.dimensions import Choice
from isaac_tune.space.entries import Entry, Fixed, SampleFrom
from isaac_tune.space.space import Space
from isaac_tune.space.syntax import describe_entry, flatten, parse_entry
from isaac_tune.trainers.command import build_command, flag_value, format_runner_arg
from isaac_tune.trainers.hydra import format_override
from isaac_tune.trainers.profiles import PROFILES, is_isaac_lab, profile_of_command

SECTIONS = ("runner_args", "hydra_args", "variables")


class TrainerCall:
    def __init__(
        self,
        command: Sequence[str],
        sections: Mapping[str, Mapping[str, Any]],
        constraints: Sequence[Expression],
        seeding: Seeding,
        names_device: bool = False,
    ) -> None:
        """With `names_device`, a known library is given the arguments that name its device."""
        self._command = list(command)
        self._where: dict[str, tuple[str, ...]] = {}
        self.seeds = list(dict.fromkeys(seeding.seeds))
        self.seed_entry: str | None = None
        """The entry that listed the seeds, and so is no part of the space."""
        entries = {key: entry for name in SECTIONS for key, entry in self._parse_section(name, sections[name]).items()}
        seed_arg = seeding.arg
        if not seeding.may_be_searched and (key := self._take_seeds(entries, constraints, seed_arg)):
            seed_arg = key
        try:
            self.space = Space(entries, constraints, self.keys("variables"))
        except ConfigError as error:
            raise self.locate(error) from None
        self._device_args: dict[str, str] = {}
        fixed_words = self._arguments({})
        self.profile = profile_of_command(fixed_words)
        self.is_isaac_lab = is_isaac_lab(fixed_words)
        if names_device and self.profile:
            self._add_device_args(self.profile.device_keys, fixed_words)
        self.seed_key, self.first_seed = self._seeding(seed_arg)
        if self.seeds and self.seed_key is None:
            raise ConfigError("seeds: the trainer takes no seed. Set seed_arg, such as `seed_arg: --seed`.", ("seeds",))
        self._refuse_overridden_keys()

    def argv(self, params: Params, seed: int | None = None) -> list[str]:
        """Searched entries that `params` lacks are left to the trainer's defaults."""
        return self._arguments(params if seed is None or not self.seed_key else params | {self.seed_key: seed})

    def keys(self, section: str) -> list[str]:
        return [key for key, where in self._where.items() if where[0] == section]

    def dumped_keys(self) -> dict[str, str]:
        """For each searched or derived argument, where Isaac Lab's dumped configuration has its value."""
        flags = self.profile.overridden_by_flags if self.profile else {}
        keys = {key: key for key in self.keys("hydra_args")} | {
            flag: flags[flag][0] for flag in self.keys("runner_args") if flag in flags
        }
        return {name: key for name, key in keys.items() if name not in self.space.fixed}

    @property
    def has_defaults(self) -> bool:
        """Whether the trainer can be expected to run with every searched argument left out."""
        searched = [key for key in self.keys("runner_args") if key not in self.space.fixed]
        return not any(key in ("--task", "--rl_library") or not key.startswith("-") for key in searched)

    def describe(self, section: str) -> dict[str, Any]:
        return {key: describe_entry(self.space.entries[key]) for key in self.keys(section)}

    def locate(self, error: ConfigError) -> ConfigError:
        """An error about one of the space's keys, pointed at that key's place in the sweep."""
        if error.where and (where := self._where.get(str(error.where[0]))):
            return ConfigError(f"{error.where[0]}: {error}", where)
        return error

    def _arguments(self, params: Params) -> list[str]:
        values = self.space.fixed | params
        runner = {key: values[key] for key in self.keys("runner_args") if key in values}
        hydra = {key: values[key] for key in self.keys("hydra_args") if key in values}
        seed = {key: value for key, value in params.items() if key not in self._where}
        for key, value in (seed | self._device_args).items():
            (runner if key.startswith("-") else hydra)[key] = value
        return build_command(self._command, runner, hydra)

    def _parse_section(self, section: str, content: Mapping[str, Any]) -> dict[str, Entry]:
        entries = {}
        for path, value in flatten(content) if section == "hydra_args" else (((key,), content[key]) for key in content):
            key, where = ".".join(path), (section, *path)
            try:
                if key in self._where:
                    raise ConfigError(f"it is also set under {self._where[key][0]}. Keep one.")
                entries[key] = entry = parse_entry(value)
                _check_writable(section, key, entry)
            except ConfigError as error:
                raise ConfigError(f"{key}: {error}", where) from None
            self._where[key] = where
        return entries

    def _add_device_args(self, keys: Sequence[str], fixed_words: Sequence[str]) -> None:
        words = [word.lstrip("+") for word in fixed_words]
        given = {key.lstrip("+") for key in self._where}
        self._device_args = {
            key: "cuda:0" for key in keys if key.lstrip("+") not in given and not flag_value(words, key.lstrip("+"))
        }

    def _take_seeds(self, entries: dict[str, Entry], rules: Sequence[Expression], seed_arg: str | None) -> str | None:
        """Take a searched seed out of the entries, and give its key. One that other values depend on stays."""
        expressions = [*rules, *(entry for entry in entries.values() if isinstance(entry, Expression))]
        is_used = any("seed" in name for expression in expressions for name in expression.names)
        if seed_arg == "none" or is_used or any(isinstance(entry, SampleFrom) for entry in entries.values()):
            return None
        for key in [(seed_arg or "").rstrip("="), *USUAL_SEED_KEYS]:
            seeds = listed_seeds(entries[key]) if key in entries and self._where[key][0] != "variables" else None
            if seeds is None:
                continue
            if self.seeds:
                raise ConfigError(f"{key} lists seeds, and so does `seeds`. Keep one.", self._where[key])
            self.seeds, self.seed_entry = seeds, key
            del entries[key], self._where[key]
            return key
        return None

    def overridden_by(self, flag: str) -> list[str]:
        """The sweep's overrides that Isaac Lab would ignore in favour of the flag."""
        profiles = [self.profile] if self.profile else list(PROFILES.values())
        overridden = {key for profile in profiles for key in profile.overridden_by_flags.get(flag, ())}
        if not self.is_isaac_lab:
            overridden &= {"env.scene.num_envs"}  # specific enough to tell a script derived from Isaac Lab's
        return [key for key in self.keys("hydra_args") if key.lstrip("+") in overridden]

    def _seeding(self, seed_arg: str | None) -> tuple[str | None, int | None]:
        """The key that takes a seed, and the seed that the sweep fixes, if it does: further seeds count on from it."""
        if seed_arg == "none" or (seed_arg is None and not self.is_isaac_lab):
            return None, None
        key = (seed_arg or "--seed").rstrip("=")
        own_keys = [key, *self.overridden_by(key)]
        if any(own in self.space.entries and own not in self.space.fixed for own in own_keys):
            return None, None  # the seed is one of the searched values
        given = [self.space.fixed.get(own) for own in own_keys] + [flag_value(self._command, key)]
        return key, next((int(seed) for seed in map(str, given) if seed.isdecimal()), None)

    def _refuse_overridden_keys(self) -> None:
        for flag in ("--num_envs", "--max_iterations", "--seed"):
            searched = [key for key in self.overridden_by(flag) if key not in self.space.fixed]
            if searched and (flag in self.space.entries or flag_value(self._arguments({}), flag)):
                message = f"it is searched, but {flag} is given too and wins over it. Search {flag}, or remove that."
                raise self.locate(ConfigError(message, (searched[0],)))


def _check_writable(section: str, key: str, entry: Entry) -> None:
    values = entry.values if isinstance(entry, Choice) else [entry.value if isinstance(entry, Fixed) else 0]
    for value in values:
        if section == "hydra_args":
            format_override(key, value)
        elif section == "runner_args":
            format_runner_arg(key, value)
    if section == "runner_args" and key.startswith("-") and len(key.split()) > 1:
        raise ConfigError("a flag is one word. Put a colon between it and its value, like `--task: Isaac-Cartpole`.")
