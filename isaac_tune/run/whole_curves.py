"""All of a run's curves at once, by training progress, with those that its terms give under its own weights."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from isaac_tune.diagnosis.signals import Signals
from isaac_tune.model import Term
from isaac_tune.run.setup import RunSetup
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.terms import Terms
from isaac_tune.sources.source import Scalar
from isaac_tune.sources.whole_file import Condenser, Series

_ALL_BUT_TIME_TAGS = r"^(?!.*/time$)"


class WholeCurves:
    def __init__(self, spec: RunSpec, setup: RunSetup, tags: Mapping[str, Condenser]) -> None:
        """`tags` is not empty."""
        self._setup = setup
        self.profile = setup.profile
        self.config = setup.config
        self.reward_tag = next((tag for tag in self.profile.reward_tags if tag in tags), None)
        clocks = self._clocks(tags)
        self.clock = max(clocks, key=lambda each: (each.last_step, each.count))
        """The tag that shows best how far the run has got."""
        self.first_step = min(each.first_step for each in clocks)
        self.last_step = self.clock.last_step
        self.curves = {tag: self._by_progress(tag, each.series) for tag, each in tags.items()}
        terms = Terms(replace(spec, own_weights=None, searched_weights=()), setup)
        self._add_derived_curves(terms)
        self.rewards = terms.config
        self.terms: dict[str, Term] = {}
        for name, term in terms.setups.items():
            weight = self.rewards.weights.get(term.key or "")
            self.terms[name] = Term(key=term.key, weight=weight, counts_life=term.counts_life)

    def signals(self, share_done: float, began_untrained: bool) -> Signals:
        steps = self._setup.steps_of_each_env
        return Signals(
            self.profile, self.config, self.curves, self.terms, self.reward_tag, share_done, began_untrained, steps
        )

    def _clocks(self, tags: Mapping[str, Condenser]) -> list[Condenser]:
        """The tags whose step is training progress."""
        pattern = self.profile.progress_tags
        if pattern is None and self.reward_tag:
            return [tags[self.reward_tag]]
        pattern = pattern or _ALL_BUT_TIME_TAGS
        counting = [each for tag, each in tags.items() if re.search(pattern, tag)]
        return counting or list(tags.values())

    def _by_progress(self, tag: str, series: Series) -> Series:
        """A tag whose step counts something else lies where the run was at that time."""
        if self.profile.progress_tags is None or re.search(self.profile.progress_tags, tag):
            return series
        clock = self.clock.series
        return Series(np.interp(series.times, clock.times, clock.steps), series.values, series.times)

    def _add_derived_curves(self, terms: Terms) -> None:
        derived: dict[str, list[tuple[float, float, float]]] = {}
        writer = Path()
        logged = ((scalar, writer) for scalar in self._scalars(list(filter(terms.reads, self.curves))))
        for (wall_time, tag, step, value), _ in terms.add_to(logged, final=True):
            if tag in terms.derived:
                derived.setdefault(tag, []).append((step, value, wall_time))
        for tag, points in derived.items():
            self.curves.setdefault(tag, Series(*np.array(points, dtype=float).T))

    def _scalars(self, tags: list[str]) -> list[Scalar]:
        """By step. Within a step the terms come last, since they are divided by what the other tags hold."""
        scalars: list[Scalar] = []
        for tag in sorted(tags, key=lambda tag: self.profile.rewards.term_of_tag(tag) is not None):
            series = self.curves[tag]
            for wall_time, step, value in np.column_stack([series.times, series.steps, series.values]).tolist():
                scalars.append((wall_time, tag, step, value))
        return sorted(scalars, key=lambda scalar: scalar[2])
