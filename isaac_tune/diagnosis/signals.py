"""What the rules look at: one run's curves, by what they mean."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from isaac_tune.arithmetic import plain_name
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, TERM
from isaac_tune.model import Term, is_number
from isaac_tune.sources.whole_file import Series
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.trainer_config import TrainerConfig

START, END = (0.0, 0.1), (0.8, 1.0)
_LEAST_GAIN = 0.35
_ENTROPY_OF_UNIT_NOISE = 0.5 * math.log(2 * math.pi * math.e)


class Trace:
    """A curve whose parts are named by their shares of its points."""

    def __init__(self, steps: np.ndarray, values: np.ndarray) -> None:
        self.steps = steps
        self.values = values

    def part(self, begin: float, end: float) -> np.ndarray:
        """Never empty."""
        first = min(math.floor(begin * len(self.values)), len(self.values) - 1)
        return self.values[first : max(first + 1, math.ceil(end * len(self.values)))]

    def mean(self, begin: float, end: float) -> float:
        return float(np.mean(self.part(begin, end)))

    def median(self, begin: float, end: float) -> float:
        return float(np.median(self.part(begin, end)))

    def highest_part(self, points: int, before: float) -> tuple[float, float]:
        """Counted in points, since a peak early in a long run is a tiny share of it."""
        means = np.convolve(self.part(0.0, before), np.ones(points) / points, mode="valid")
        first = int(np.argmax(means))
        return first / len(self.values), (first + points) / len(self.values)

    def step_at(self, share: float) -> int:
        return int(self.steps[min(math.floor(share * len(self.steps)), len(self.steps) - 1)])

    def scatter(self, begin: float, end: float) -> float:
        """The noise of one point, without the trend. Neighbours often share their episodes, so it looks two apart."""
        values = self.part(begin, end)
        if len(values) < 4:
            return math.inf
        changes = values[2:] - values[:-2]
        return float(np.std(changes) / math.sqrt(2))

    def scaled(self, factor: float) -> Trace:
        return Trace(self.steps, factor * self.values)


@dataclass(frozen=True)
class Signals:
    profile: Profile
    config: TrainerConfig
    curves: Mapping[str, Series]
    """With those that the reward's terms give, under the run's own weights."""
    terms: Mapping[str, Term]
    reward_tag: str | None
    share_done: float
    """Of its training. 1 for a run that is over, and whose length is not known."""
    began_untrained: bool
    steps_of_each_env: float | None
    """In the whole run."""

    def trace(self, tags: Sequence[str | None]) -> Trace | None:
        """The first of these that was logged, without its points that are no numbers."""
        for tag in tags:
            if tag and tag in self.curves:
                series = self.curves[tag]
                is_finite = np.isfinite(series.values)
                if is_finite.any():
                    return Trace(series.steps[is_finite], series.values[is_finite])
        return None

    def traces(self, pattern: str | None) -> dict[str, Trace]:
        """By what follows the pattern in the tag."""
        traces = {}
        for tag in self.curves:
            match = re.search(pattern or "(?!)", tag)
            if match and (trace := self.trace([tag])):
                traces[tag[match.end() :]] = trace
        return traces

    @cached_property
    def reward(self) -> Trace | None:
        """`task_reward`, since the logged reward lags by 100 episodes, and changes its scale with a curriculum."""
        return self.trace([TASK_REWARD if self.paid else None, self.reward_tag])

    @cached_property
    def length(self) -> Trace | None:
        """Of an episode, in steps."""
        logged = self.trace(self.profile.rewards.episode_length)
        survival = self.trace([SURVIVAL])
        if logged is None and survival and self.longest_episode:
            return survival.scaled(self.longest_episode)
        return logged

    @cached_property
    def longest_episode(self) -> float | None:
        return self.config.number(self.profile.rewards.longest_episode)

    @cached_property
    def survival(self) -> Trace | None:
        if self.length and self.longest_episode:
            return self.trace([SURVIVAL]) or self.length.scaled(1 / self.longest_episode)
        return None

    @cached_property
    def noise(self) -> Trace | None:
        """The standard deviation of the policy's actions. The entropy shows it too, once it has shown their number."""
        health = self.profile.health
        entropy = self.trace(health.entropy)
        if (noise := self.trace(health.noise)) or entropy is None or not self.began_untrained:
            return noise
        first_log = self._log_of_first_noise()
        if abs(_ENTROPY_OF_UNIT_NOISE + first_log) < 0.3:  # any number of actions would have this entropy
            return None
        actions = max(1, round(entropy.values[0] / (_ENTROPY_OF_UNIT_NOISE + first_log)))
        logs = (entropy.values - entropy.values[0]) / actions + first_log
        return Trace(entropy.steps, np.exp(np.minimum(logs, 50)))

    def _log_of_first_noise(self) -> float:
        """A library sets either the noise or its logarithm. Without either, the noise begins at 1."""
        if log_noise := self.setting("log_noise"):
            return log_noise[1]
        noise = self.setting("noise")
        if noise and noise[1]:
            return math.log(noise[1])
        return 0.0

    @cached_property
    def paid(self) -> dict[str, Trace]:
        """What each term pays for each step that the robot lives. This does not grow with the length of an episode."""
        paid = {}
        for name, term in self.terms.items():
            if term.weight and (trace := self.trace([TERM + name])):
                paid[name] = trace.scaled(term.weight)
        return paid

    def paid_in(self, begin: float, end: float) -> dict[str, float]:
        """Medians, since a term is divided by the length of a few episodes, of which one may be very short."""
        return {name: trace.median(begin, end) for name, trace in self.paid.items()}

    def gain(self, begin: float, end: float) -> float | None:
        """How much better that part is than the start, as a share of the reward's size. None if it cannot be told."""
        if not self.began_untrained:
            return None
        if self.paid:
            first, later = list(self.paid_in(*START).values()), list(self.paid_in(begin, end).values())
        elif self.reward:
            first, later = [self.reward.mean(0.05, 0.25)], [self.reward.mean(begin, end)]
        else:
            return None
        size = (np.abs(first).sum() + np.abs(later).sum()) / 2
        return float((sum(later) - sum(first)) / size) if size else 0.0

    def has_learnt(self, begin: float, end: float) -> bool:
        return (self.gain(begin, end) or 0.0) >= _LEAST_GAIN

    def has_function(self, term: str, pattern: str | None) -> bool:
        group = (self.terms[term].key or "").rpartition(".")[0]
        return bool(pattern and re.search(pattern, str(self.config.look_up(f"{group}.func"))))

    def setting(self, name: str) -> tuple[str, float] | None:
        """The key of one of PPO's settings, and the number that the run had."""
        init = self.profile.init
        for settings in (init.ppo, init.ppo_in_isaac_lab_2) if init and not init.ppo_flag else ():
            if (
                name in settings
                and (value := _as_number(self.config.look_up(plain_name(settings[name].key)))) is not None
            ):
                return settings[name].key, value
        return None

    def usual(self, name: str) -> float | None:
        """That setting's value in most tasks."""
        setting = self.profile.init.ppo.get(name) if self.profile.init else None
        return _as_number(setting.usual) if setting else None


def _as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if is_number(number) else None


def rounded(value: float) -> float:
    return float(f"{value:.2g}")
