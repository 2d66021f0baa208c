"""Where a trainer has its reward's terms and weights, and what one run's configuration says of them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from isaac_tune.arithmetic import plain_name
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import OneOrMany, Section, Text
from isaac_tune.model import is_number
from isaac_tune.trainers.field_types import Alternatives, Pattern, Texts
from isaac_tune.trainers.trainer_config import TrainerConfig

NAME = "{name}"
TINY_WEIGHT = "a tiny weight such as -1e-9, which trains the same and is still measured"
_DEEPEST_KEY = 8


def _template(text: str) -> str:
    if text.count(NAME) != 1:
        raise ConfigError(f"{text!r} must hold {NAME} once, where the term's name stands, as in `rewards/{NAME}`.")
    return text


_Templates = Annotated[list[Annotated[Text, AfterValidator(_template)]], OneOrMany]


class Rewards(Section):
    terms: _Templates = Field(default_factory=list)
    """The tag of each term. Empty for a library that logs none."""
    logged_as: Literal["episode_rate", "episode_sum", "step_mean"] = "episode_rate"
    """`episode_rate` is Isaac Lab's way: an episode's sum, divided by the seconds of the longest possible episode."""
    sum_factor: Alternatives = Field(default_factory=list)
    """What turns an `episode_sum` into reward, such as the seconds of a step."""
    needs_weight: bool = False
    """Whether a tag is a term only if the configuration has its weight, since other tags look alike."""
    is_weighted: bool = True
    """Whether the logged value includes the weight."""
    weights: _Templates = Field(default_factory=list)
    """The key of each term's weight."""
    weight_of: dict[str, Texts] = Field(default_factory=dict)
    """The keys for terms whose name is not in the key of their weight."""
    own_weights: dict[str, float] = Field(default_factory=dict)
    """By key. For a trainer that dumps no configuration."""
    episode_length: Texts = Field(default_factory=list)
    """The tag with the mean steps of an episode."""
    longest_episode: Alternatives = Field(default_factory=list)
    """In steps."""
    episode_seconds: Alternatives = Field(default_factory=list)
    success: Texts = Field(default_factory=list)
    """The tag with the task's own measure of success."""
    alive_function: Pattern | None = None
    """The `func` of a term that is 1 at each step that the robot lives."""
    survival_function: Pattern | None = None
    """The `func` of a term that logs mere survival as success."""
    curricula: Text | None = None
    """The key of the curricula, which may replace weights during training."""

    def term_of_tag(self, tag: str) -> str | None:
        return _name_in(self.terms, tag)

    def term_of_key(self, key: str) -> str | None:
        """The term whose weight the key is. Where a term is a group of keys, any of them names it."""
        key, templates = plain_name(key), list(map(plain_name, self.weights))
        groups = [template.partition(NAME)[0] for template in templates if f".{NAME}." in template]
        for group in groups:
            if key.startswith(group):
                return key.removeprefix(group).partition(".")[0]
        return _name_in(templates, key)

    def is_weight(self, key: str) -> bool:
        key = plain_name(key)
        named_keys = [plain_name(each) for keys in self.weight_of.values() for each in keys]
        if key in named_keys:
            return True
        templates = list(map(plain_name, self.weights))
        if self.curricula:
            templates.append(f"{self.curricula}.{NAME}.params.weight")
        name = _name_in(templates, key)
        return name is not None and "." not in name

    def keys_of(self, term: str) -> list[str]:
        """The keys that may hold its weight, without a flag's dashes."""
        keys = [*self.weight_of.get(term, ()), *(template.replace(NAME, term) for template in self.weights)]
        return list(map(plain_name, keys))


def _name_in(templates: Sequence[str], text: str) -> str | None:
    for template in templates:
        before, _, after = template.partition(NAME)
        if text.startswith(before) and text.endswith(after) and len(text) > len(before) + len(after):
            return text[len(before) : len(text) - len(after)]
    return None


@dataclass(frozen=True)
class Curriculum:
    """One that replaces a term's weight before the run ends."""

    name: str
    key: str | None
    """The key of the weight that it sets, if that is one number."""


@dataclass(frozen=True)
class TermSetup:
    key: str | None
    """The key of the weight that the term has when training ends. None if that is not known."""
    first_key: str | None
    """The key of the weight that it has when training begins."""
    curriculum: Curriculum | None
    counts_life: bool
    """Whether it is 1 at each step that the robot lives."""


class RewardConfig:
    """The reward as one run has it. `steps` is how many each environment makes in the whole run, if that is known."""

    def __init__(self, rewards: Rewards, config: TrainerConfig, steps: float | None = None) -> None:
        self.rewards = rewards
        self._config = config
        self._steps = steps
        self.weights = dict(self._weights())
        """By key, without a flag's dashes."""
        self.longest_episode = config.number(rewards.longest_episode)
        self.episode_seconds = config.number(rewards.episode_seconds)
        self.sum_factor = config.number(rewards.sum_factor) or 1.0

    def is_term(self, name: str) -> bool:
        return not self.rewards.needs_weight or self.term(name).first_key is not None

    def term(self, name: str) -> TermSetup:
        key = next((key for key in self.rewards.keys_of(name) if key in self.weights), None)
        curriculum = self._curriculum_of(name)
        counts_life = key is not None and curriculum is None and self._has_function(key, self.rewards.alive_function)
        return TermSetup(curriculum.key if curriculum else key, key, curriculum, counts_life)

    @property
    def is_success_survival(self) -> bool:
        return any(self._has_function(key, self.rewards.survival_function) for key in self.weights)

    def _weights(self) -> Iterator[tuple[str, float]]:
        """A dump shows what the trainer really took, so it comes last, and wins."""
        yield from ((plain_name(key), value) for key, value in self.rewards.own_weights.items())
        for key, value in [*self._config.values.items(), *_leaves(self._config.dump)]:
            if is_number(value) and self.rewards.is_weight(key):
                yield plain_name(key), float(value)

    def _has_function(self, weight_key: str, pattern: str | None) -> bool:
        with contextlib.suppress(KeyError):
            function = self._config.dumped(f"{weight_key.rpartition('.')[0]}.func")
            return bool(pattern and re.search(pattern, str(function)))
        return False

    def _curriculum_of(self, term: str) -> Curriculum | None:
        for name, params in self._curricula():
            if self._sets_weight(params, term):
                key = f"{self.rewards.curricula}.{name}.params.weight"
                return Curriculum(name, key if key in self.weights else None)
        return None

    def _curricula(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        try:
            entries = self._config.dumped(self.rewards.curricula or "")
        except KeyError:
            return
        if not isinstance(entries, dict):
            return
        for name, entry in entries.items():
            if isinstance(entry, dict) and isinstance(entry.get("params"), dict):
                yield str(name), entry["params"]

    def _sets_weight(self, params: Mapping[str, Any], term: str) -> bool:
        """Isaac Lab's `modify_term_cfg` and `modify_reward_weight`, and mjlab's `reward_curriculum`."""
        if params.get("address") == f"rewards.{term}.weight":
            return True
        if term not in (params.get("term_name"), params.get("reward_name")):
            return False
        stages = params.get("stages") or params.get("weight_stages")
        if not isinstance(stages, list):
            stages = [{**params, "step": params.get("num_steps")}]
        for stage in stages:
            if isinstance(stage, dict) and "weight" in stage and self._is_reached(stage.get("step")):
                return True
        return False

    def _is_reached(self, step: Any) -> bool:
        return self._steps is None or not is_number(step) or step < self._steps


def _leaves(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if not isinstance(value, dict):
            yield f"{prefix}{key}", value
        elif prefix.count(".") < _DEEPEST_KEY:  # an alias may lead in a circle
            yield from _leaves(value, f"{prefix}{key}.")
