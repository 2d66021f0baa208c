"""The curves that a run's reward terms give: each term without its weight, `task_reward` and `survival`.

A logged term shrinks with its weight, and with an episode that ends early. Both are taken out here.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from isaac_tune.arithmetic import plain_name
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, TERM
from isaac_tune.run.setup import RunSetup
from isaac_tune.run.spec import RunSpec
from isaac_tune.sources.source import Scalar
from isaac_tune.text import did_you_mean, listing
from isaac_tune.trainers.rewards import NAME, TINY_WEIGHT, RewardConfig, TermSetup

_CURRICULUM_TAG = re.compile(r"(?:^|/ ?)Curriculum/([^/]+)(?:/weight)?$")
_POINTS_THAT_SHOW_NO_TERMS = 3
_LENGTH, _REWARD, _TERM, _WEIGHT = "length", "reward", "term", "weight"


@dataclass
class _Step:
    """What one writer has logged, up to one step."""

    step: int = -1
    wall_time: float = 0.0
    terms: dict[str, float] = field(default_factory=dict)
    length: float | None = None
    weights: dict[str, float] = field(default_factory=dict)
    """By curriculum."""
    fresh: set[str] = field(default_factory=set)
    """The tags that were logged at this step."""
    usual: set[str] = field(default_factory=set)
    """Those of the steps before."""


class Terms:
    """Follows a run's scalars, and adds the derived ones as soon as a step is complete."""

    def __init__(self, spec: RunSpec, setup: RunSetup) -> None:
        self.setups: dict[str, TermSetup] = {}
        """Each term that was logged."""
        self.derived: set[str] = set()
        """The tags that were added. A trainer's own tag of such a name is left alone."""
        self._spec = spec
        self._setup = setup
        self._kinds: dict[str, tuple[str, str] | None] = {}
        self._steps: dict[Path, _Step] = {}
        self._has_seen_a_step = False
        self._points_of_reward = 0
        self._live_weights: dict[str, float] = {}
        self._mixed_until: dict[str, float] = {}
        self._last_values: dict[str, float] = {}

    def add_to(self, scalars: Iterable[tuple[Scalar, Path]], final: bool) -> Iterator[tuple[Scalar, Path]]:
        kinds = self._kinds
        for item in scalars:
            tag = item[0][1]
            if tag not in kinds:
                yield item  # first, since the dump is read at the first scalar
                kinds[tag] = self._kind_of(tag)
                if kinds[tag]:
                    yield from self._close_before(*item)
                    yield from self._take(*item)
            elif kinds[tag]:
                yield from self._close_before(*item)
                yield item
                yield from self._take(*item)
            else:
                yield item
        for path, step in self._steps.items() if final else ():
            is_torn = any(self._is_term(tag) for tag in step.usual - step.fresh)
            if not is_torn:
                yield from self._close(step, path)

    @cached_property
    def config(self) -> RewardConfig:
        """Only once the trainer has dumped its configuration."""
        return RewardConfig(self._setup.profile.rewards, self._setup.config, self._setup.steps_of_each_env)

    @property
    def own_weights(self) -> Mapping[str, float] | None:
        """The task's own, by key. None if they are not known yet."""
        if self._spec.own_weights is not None:
            return self._spec.own_weights
        if self._spec.searched_weights or not self._kinds:
            return None
        return self.config.weights

    def reads(self, tag: str) -> bool:
        return self._kind_of(tag) is not None

    def weight_of(self, term: str) -> float | None:
        """At the latest step. None if it is not known."""
        setup = self.setups[term]
        if setup.curriculum:
            return self._live_weights.get(term)
        return self.config.weights.get(setup.key or "")

    def is_settled(self, has_ended: bool) -> bool:
        """Whether enough was logged to tell what is missing. Terms come at the latest with the first episodes."""
        if has_ended:
            return bool(self._kinds)
        if self.setups:
            return self._has_seen_a_step
        return self._points_of_reward >= _POINTS_THAT_SHOW_NO_TERMS

    def why_missing(self, name: str) -> str | None:
        """Why a derived curve cannot be had, and what to do. None if it can, or if `name` is no such curve."""
        is_derived = name in (TASK_REWARD, SURVIVAL) or name.startswith(TERM)
        if not is_derived or name in self._kinds or name in self.derived:
            return None
        if not self.setups:
            return self._why_no_terms(name)
        if name == TASK_REWARD:
            return self._why_no_task_reward
        term = name.removeprefix(TERM)
        if name != SURVIVAL and (problem := self._why_no_term(term)):
            return f"{name} cannot be measured: {problem}"
        if self.config.rewards.logged_as != "step_mean" and not self._knows_survival:
            return (
                f"{name} cannot be measured without the length of the episodes. Set `episode_length` and "
                "`longest_episode` in `trainer: {rewards: ...}`."
            )
        return None

    def erased_weights(self) -> list[str]:
        """A message for each searched weight that a curriculum replaces."""
        messages = []
        for key in self._spec.searched_weights:
            for setup in self.setups.values():
                if setup.curriculum is None or setup.first_key != plain_name(key):
                    continue
                fix = f"Search {setup.key} instead." if setup.key else "Remove one of the two."
                messages.append(f"{key} is searched, but the curriculum {setup.curriculum.name} replaces it. {fix}")
        return messages

    def _kind_of(self, tag: str) -> tuple[str, str] | None:
        profile = self._setup.profile
        term = profile.rewards.term_of_tag(tag)
        if term and self.config.is_term(term):
            self.setups[term] = self.config.term(term)
            return _TERM, term
        if tag in profile.rewards.episode_length:
            return _LENGTH, ""
        if tag in profile.reward_tags:
            return _REWARD, ""
        if match := _CURRICULUM_TAG.search(tag):
            return _WEIGHT, match[1]
        return None

    def _is_term(self, tag: str) -> bool:
        kind = self._kinds[tag]
        return kind is not None and kind[0] == _TERM

    def _close_before(self, scalar: Scalar, path: Path) -> Iterator[tuple[Scalar, Path]]:
        step = self._steps.get(path)
        if step and step.fresh and scalar[2] != step.step:
            yield from self._close(step, path)

    def _take(self, scalar: Scalar, path: Path) -> Iterator[tuple[Scalar, Path]]:
        wall_time, tag, number, value = scalar
        kind, name = self._kinds[tag] or ("", "")
        if kind == _REWARD:
            self._points_of_reward += 1
            return
        step = self._steps.setdefault(path, _Step())
        if kind == _TERM:
            step.terms[name] = value
        elif kind == _WEIGHT:
            step.weights[name] = value
        else:
            step.length = value
        step.step, step.wall_time = number, wall_time
        step.fresh.add(tag)
        if step.fresh == step.usual:
            yield from self._close(step, path)

    def _close(self, step: _Step, path: Path) -> Iterator[tuple[Scalar, Path]]:
        has_new_terms = any(map(self._is_term, step.fresh))
        step.usual |= step.fresh
        step.fresh = set()
        has_ended_an_episode = any(step.terms.values())  # until then, Isaac Lab logs zeros
        if not has_new_terms or not has_ended_an_episode:
            return
        for tag, value in self._values(step).items():
            if tag not in self._kinds:
                self.derived.add(tag)
                yield (step.wall_time, tag, step.step, value), path
        self._has_seen_a_step = self._points_of_reward > 1 or step.length is not None

    def _values(self, step: _Step) -> dict[str, float]:
        self._note_live_weights(step)
        survival = self._survival(step)
        lived = self._divisor(step, survival)
        values = {}
        reward = 0.0
        for term, logged in step.terms.items():
            unweighted = self._without_weight(term, logged, step.step)
            reward += self._own_reward(term, logged, unweighted)
            if unweighted is not None and lived:
                values[TERM + term] = unweighted / lived
        if survival is not None:
            values[SURVIVAL] = survival
        scale = self._scale_of_an_episode(step)
        if scale and not self._why_no_task_reward:
            values[TASK_REWARD] = reward * scale
        return values

    def _note_live_weights(self, step: _Step) -> None:
        for term, setup in self.setups.items():
            if setup.curriculum is None or setup.curriculum.name not in step.weights:
                continue
            weight = step.weights[setup.curriculum.name]
            if not math.isclose(weight, self._live_weights.get(term, weight), rel_tol=1e-4):
                self._mixed_until[term] = step.step + self._setup.progress_in(self.config.longest_episode or 0)
            self._live_weights[term] = weight

    def _without_weight(self, term: str, logged: float, step: int) -> float | None:
        """Episodes that span a change of the weight mix both weights, so the last value from before stands in."""
        if not self.config.rewards.is_weighted:
            return logged
        if step <= self._mixed_until.get(term, -math.inf):
            return self._last_values.get(term)
        weight = self.weight_of(term)
        if not weight:
            return None
        self._last_values[term] = logged / weight
        return logged / weight

    def _own_reward(self, term: str, logged: float, unweighted: float | None) -> float:
        """A term whose weight is not known is not searched, so it has the task's own weight already."""
        own = (self.own_weights or {}).get(self.setups[term].key or "")
        if own is None or unweighted is None:
            return logged if self.config.rewards.is_weighted else 0.0
        return own * unweighted

    def _survival(self, step: _Step) -> float | None:
        """A term that counts life is from the same episodes as the others. The logged length lags behind them."""
        config = self.config
        if self._life_term and config.rewards.logged_as == "episode_rate":
            return step.terms.get(self._life_term, 0.0) / config.weights[self.setups[self._life_term].key or ""]
        if step.length is None or not config.longest_episode:
            return None
        return step.length / config.longest_episode

    @property
    def _life_term(self) -> str | None:
        if not self.config.rewards.is_weighted:
            return None
        for term, setup in self.setups.items():
            if setup.counts_life and self.weight_of(term):
                return term
        return None

    @property
    def _knows_survival(self) -> bool:
        has_length = any(step.length is not None for step in self._steps.values())
        if self.config.rewards.logged_as == "episode_sum":
            return has_length
        return bool(self._life_term or (has_length and self.config.longest_episode))

    def _divisor(self, step: _Step, survival: float | None) -> float | None:
        """What turns a logged term into its mean for each step that the robot lived."""
        divisors = {"episode_rate": survival, "episode_sum": step.length, "step_mean": 1.0}
        return divisors[self.config.rewards.logged_as]

    def _scale_of_an_episode(self, step: _Step) -> float | None:
        """What turns a logged term into its sum over an episode."""
        rewards = self.config.rewards
        if rewards.logged_as == "episode_rate":
            return self.config.episode_seconds or 1.0
        if rewards.logged_as == "episode_sum":
            return self.config.sum_factor
        return step.length

    def _why_no_terms(self, name: str) -> str:
        rewards, library = self._setup.profile.rewards, self._setup.profile.name
        fix = "Set `metric` to a tag that the weights do not scale, such as a success rate, or use `evaluate`."
        if not rewards.terms:
            return f"{library} logs no reward terms, so there is no {name}. {fix}"
        return (
            f"no reward term was logged as {rewards.terms[0].replace(NAME, 'NAME')}, so there is no {name}. {fix} "
            "If the terms have other tags, name them in `trainer: {rewards: ...}`."
        )

    def _why_no_term(self, term: str) -> str | None:
        if term not in self.setups:
            hint = did_you_mean(term, self.setups) or f" There are: {listing(list(self.setups), 40)}."
            return f"the run logs no term {term}, or the term is removed.{hint}"
        setup, weight = self.setups[term], self.weight_of(term)
        if weight or not self.config.rewards.is_weighted:
            return None
        if setup.curriculum and weight is None:
            return f"the curriculum {setup.curriculum.name} changes its weight, and that weight is not logged."
        if weight is None:
            return f"its weight was not found. Add `trainer: {{rewards: {{weight_of: {{{term}: KEY}}}}}}`."
        if setup.curriculum:
            return None  # it may get a weight later
        where = ". If that key is searched, give it that weight in `default_values`"
        return f"its weight is 0, so the trainer skips it. Give {setup.key} {TINY_WEIGHT}{where}."

    @property
    def _why_no_task_reward(self) -> str | None:
        own, weights = self.own_weights, self.config.weights
        if own is None or (self._spec.searched_weights and not own):
            return (
                "task_reward needs the task's own weights, and the trainer dumped none. List them in "
                "`trainer: {rewards: {own_weights: ...}}`."
            )
        term_of_key = {setup.key: term for term, setup in self.setups.items()}
        for key, own_weight in own.items():
            if not own_weight or weights.get(key) == own_weight:
                continue
            if not weights.get(key) and self.config.rewards.is_weighted:
                return f"task_reward needs every term, and this run lacks the one of {key}. Give it {TINY_WEIGHT}."
            if key in term_of_key and (problem := self._why_no_term(term_of_key[key])):
                return f"task_reward needs the term {term_of_key[key]}: {problem}"
        first_keys = {setup.first_key for setup in self.setups.values()}
        for key in map(plain_name, self._spec.searched_weights):
            if key not in own or key not in {*term_of_key, *first_keys}:
                return self._why_unmatched(key)
        if self.config.rewards.logged_as == "step_mean" and not self.config.rewards.episode_length:
            return "task_reward needs the length of the episodes. Set `trainer: {rewards: {episode_length: TAG}}`."
        return None

    def _why_unmatched(self, key: str) -> str:
        if self.own_weights is not None and key not in self.own_weights:
            return f"the task has no weight {key}.{did_you_mean(key, self.own_weights)}"
        if self.config.rewards.curricula and key.startswith(self.config.rewards.curricula):
            return f"{key} is searched, but the run ends before that curriculum acts. Search the term's own weight."
        unmatched = [term for term, setup in self.setups.items() if setup.key is None]
        return (
            f"task_reward needs to know which term {key} is the weight of. Add `trainer: {{rewards: {{weight_of: "
            f"{{TERM: {key}}}}}}}`. The terms without a known weight: {listing(unmatched, 40) or 'none'}."
        )
