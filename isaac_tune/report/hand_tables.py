"""The comparison of runs that were started by hand: a table for each task, and a row for each configuration."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from isaac_tune.by_hand.comparing import Reading, Yardstick, by_configuration, usual_metric
from isaac_tune.by_hand.differences import differences
from isaac_tune.by_hand.hand_run import HandRun
from isaac_tune.by_hand.rescoring import level
from isaac_tune.errors import ConfigError
from isaac_tune.history.verdict import Side
from isaac_tune.metrics.metric import SURVIVAL, TASK_REWARD, TERM, tags_of
from isaac_tune.model import mean
from isaac_tune.report.compare import Estimate, difference_of, estimate_of
from isaac_tune.text import count, did_you_mean, listing, number

_UNNAMED_TASK = "an unnamed task"


@dataclass(frozen=True)
class Wishes:
    """What the command's flags ask for."""

    baseline: str | None = None
    rank_by: str | None = None
    mode: str | None = None
    show: Sequence[str] = ()
    step: float | None = None
    are_one_task: bool = False
    names: Mapping[Path, str] = field(default_factory=dict)
    """For a run whose folder says little, as in a sweep."""


@dataclass(frozen=True)
class HandRow:
    name: str
    readings: dict[HandRun, Reading]
    """Of all its runs."""
    scored: list[HandRun]
    """The runs that the mean is from: one for each seed."""
    is_ranked: bool
    """Whether that mean is from the table's common step."""
    metrics: dict[str, float]
    at_end: float | None
    """The score at the end of its runs, if they went on past the common step."""
    last_step: float
    differences: list[str]
    notes: list[str]
    is_baseline: bool
    difference: Estimate | None = None

    @property
    def scores(self) -> list[float]:
        return [self.readings[run].score or 0.0 for run in self.scored]

    @property
    def estimate(self) -> Estimate | None:
        return estimate_of(self.scores)


@dataclass(frozen=True)
class HandTable:
    task: str
    yardstick: Yardstick
    mode: str
    shown: list[str]
    rows: list[HandRow]
    """The best first."""

    @property
    def title(self) -> str:
        yardstick = self.yardstick
        step = f"step {yardstick.step_of(yardstick.reference):,.0f}"
        if yardstick.counts_env_steps:
            step += f" of the baseline ({yardstick.position:,.0f} environment steps)"
        weights = ", under the baseline's weights" if TASK_REWARD in tags_of(yardstick.metric) else ""
        better = "lower" if self.mode == "min" else "higher"
        return f"{self.task}: {yardstick.metric} at {step}{weights}; {better} is better."


def hand_tables(runs: Sequence[HandRun], wishes: Wishes) -> list[HandTable]:
    """Raises `ConfigError`."""
    for name in [*tags_of(wishes.rank_by), *wishes.show]:
        _require_known(runs, name)
    baseline = _named_run(runs, wishes)
    furthest = max(run.last_step for run in runs)
    if wishes.step and wishes.step > furthest:
        raise ConfigError(f"--step is {wishes.step:,.0f}, but no run got past step {furthest:,.0f}. Lower it.")
    tables = []
    for (task, metric), members in _by_table(runs, wishes).items():
        yardstick = Yardstick(members, metric, baseline if baseline in members else None, wishes.step)
        tables.append(_table(task, members, yardstick, wishes))
    return tables


def _by_table(runs: Sequence[HandRun], wishes: Wishes) -> dict[tuple[str, str], list[HandRun]]:
    """A run that never logged its reward joins its task's first table."""
    tasks = {run: run.task or _UNNAMED_TASK for run in runs}
    named_tasks = list(dict.fromkeys(run.task for run in runs if run.task))
    if wishes.are_one_task:
        tasks = dict.fromkeys(runs, listing(named_tasks) or _UNNAMED_TASK)
    metrics = {run: wishes.rank_by or usual_metric(run) for run in runs}
    if not any(metrics.values()):
        tags = listing(_all_tags(runs), 40)
        raise ConfigError(f"the runs log no reward that is known. Name the metric with --rank_by. There are: {tags}.")
    tables: dict[tuple[str, str], list[HandRun]] = {}
    for run in runs:
        of_task = [metrics[other] for other in runs if tasks[other] == tasks[run]]
        metric = next(filter(None, [metrics[run], *of_task]), "reward")
        tables.setdefault((tasks[run], metric), []).append(run)
    return tables


def _table(task: str, runs: list[HandRun], yardstick: Yardstick, wishes: Wishes) -> HandTable:
    reference, names = yardstick.reference, _names(runs, wishes)
    mode = wishes.mode or _usual_mode(yardstick)
    shown = _shown_metrics(runs, yardstick, wishes.show)
    groups = [_Seeds(group, yardstick) for group in by_configuration(runs)]
    baseline = next(group for group in groups if reference in group.runs)
    sign = -1 if mode == "min" else 1
    untrained = _untrained_level(groups, sign)
    rows = []
    for group in groups:
        notes, beside = [], baseline
        first_alike = next(run for run in runs if run.configuration == group.longest.configuration)
        if first_alike not in group.runs:
            notes.append(f"the settings and seed of {names[first_alike]}, but other curves")
        is_ranked = bool(group.scored)
        if not is_ranked:
            paired = _Seeds(group.runs, yardstick.for_pair(group.longest))
            if paired.scored:
                group, beside = paired, _Seeds(baseline.runs, paired.yardstick)
                notes.append(f"compared at step {paired.step:,.0f}")
        difference = None
        if group.scored and beside.scored and reference not in group.runs:
            difference = difference_of(group.side(sign, untrained), beside.side(sign, untrained), mode)
        named_run = group.scored[0] if group.scored else group.runs[0]
        row = HandRow(
            name=names[named_run],
            readings=group.readings,
            scored=group.scored,
            is_ranked=is_ranked,
            metrics=group.metrics(shown),
            at_end=group.at_end(),
            last_step=group.longest.last_step,
            differences=differences(group.longest, reference),
            notes=[*group.notes(), *notes],
            is_baseline=reference in group.runs,
            difference=difference,
        )
        rows.append(row)
    ranked = [row for row in rows if row.is_ranked]
    ranked.sort(key=lambda row: -sign * mean(row.scores))
    unranked = [row for row in rows if not row.is_ranked]
    return HandTable(task, yardstick, mode, shown, [*ranked, *unranked])


def _shown_metrics(runs: list[HandRun], yardstick: Yardstick, asked_for: Sequence[str]) -> list[str]:
    terms = []
    for run in (yardstick.reference, *runs):
        terms += [TERM + name for name, term in run.terms.items() if not term.counts_life]
    offered = dict.fromkeys([*asked_for, SURVIVAL, *terms, *yardstick.reference.profile.rewards.success[:1]])
    offered.pop(yardstick.metric, None)
    return [name for name in offered if _is_logged(runs, name)]


def _is_logged(runs: Sequence[HandRun], name: str) -> bool:
    return any(run.curve(name) for run in runs)


def _all_tags(runs: Sequence[HandRun]) -> list[str]:
    return list(dict.fromkeys(tag for run in runs for tag in run.curves))


class _Seeds:
    """One configuration's runs, read at one step."""

    def __init__(self, runs: list[HandRun], yardstick: Yardstick) -> None:
        self.runs = runs
        self.yardstick = yardstick
        self.readings = {run: yardstick.read(run) for run in runs}
        longest_last = sorted(runs, key=lambda run: run.last_step)
        self.longest = longest_last[-1]
        self.step = self.readings[self.longest].step
        by_seed: dict[int | None, HandRun] = {}
        for run in longest_last:
            if self.readings[run].score is not None:
                by_seed[run.seed] = run
        self.scored = [run for run in runs if run in by_seed.values()]

    def side(self, sign: int, untrained: float) -> Side:
        scores = [sign * (self.readings[run].score or 0.0) for run in self.scored]
        return Side.of(scores, scores, untrained)

    def metrics(self, names: Sequence[str]) -> dict[str, float]:
        """A run without a score still has its terms."""
        runs = self.scored
        if not runs and self.longest.last_step >= self.step - 1:
            runs = [self.longest]
        means = {name: _mean_of([level(run.curve(name), self.readings[run].step) for run in runs]) for name in names}
        return {name: value for name, value in means.items() if value is not None}

    def at_end(self) -> float | None:
        last_step = self.longest.last_step
        if self.scored and last_step < self.step + 1:
            return None
        runs = self.scored or [self.longest]
        return _mean_of([level(self.readings[run].curve) for run in runs if run.last_step == last_step])

    def notes(self) -> Iterator[str]:
        if len(self.scored) > 1:
            yield f"seeds {listing([str(run.seed) for run in self.scored], 6)}"
        marks = Counter(", ".join(self._marks(run)) for run in self.runs)
        for mark, runs in marks.items():
            if mark:
                yield mark if len(self.runs) == 1 else f"{count(runs, 'run')} {mark}"
        run = self.longest
        if self.readings[run].curve is None and run.reward_tag and run.curve(self.yardstick.metric):
            yield f"it logged {number(level(run.curve(run.reward_tag)))}"

    def _marks(self, run: HandRun) -> Iterator[str]:
        if run.is_resumed:
            yield "resumed"
        if run.state in ("unfinished", "running"):
            yield run.state
        if not run.settings:
            yield "no recorded configuration"
        if run not in self.scored:
            reason = self.readings[run].why_none or "it repeats a seed"
            yield f"left out: {reason}" if self.scored else reason


def _mean_of(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return None
    return mean(known)


def _untrained_level(groups: list[_Seeds], sign: int) -> float:
    """Where the curves begin, or the worst score if that is lower. Signed so that higher is better."""
    readings = [group.readings[run] for group in groups for run in group.scored]
    levels = [sign * each.score for each in readings if each.score is not None]
    firsts = [sign * float(each.curve.values[0]) for each in readings if each.curve]
    if finite_firsts := list(filter(math.isfinite, firsts)):
        levels.append(median(finite_firsts))
    return min(levels, default=math.inf)


def _usual_mode(yardstick: Yardstick) -> str:
    """Less is better only of a penalty's term."""
    for name, term in yardstick.reference.terms.items():
        if yardstick.metric == TERM + name and (term.weight or 0) < 0:
            return "min"
    return "max"


def _names(runs: Sequence[HandRun], wishes: Wishes) -> dict[HandRun, str]:
    """The end of each run's path, as short as tells it from the others."""
    names = {}
    for run in runs:
        parts, depth = run.folder.parts, 1
        while sum(other.folder.parts[-depth:] == parts[-depth:] for other in runs) > 1:
            depth += 1
        names[run] = wishes.names.get(run.folder, "/".join(parts[-depth:]))
    return names


def _named_run(runs: Sequence[HandRun], wishes: Wishes) -> HandRun | None:
    """By its folder, or by any part of that folder's path that only one configuration has."""
    typed = wishes.baseline
    if typed is None:
        return None
    paths = {run: wishes.names.get(run.folder, str(run.folder)) for run in runs}
    folder = Path(os.path.realpath(os.path.expanduser(typed)))
    ending = "/" + typed.strip("/")
    found = [run for run in runs if run.folder == folder or f"/{paths[run]}".endswith(ending)]
    if not found:
        found = [run for run in runs if typed in paths[run]]
    names = _names(runs, wishes)
    if not found:
        hint = did_you_mean(typed, names.values()) or f" There are: {listing(list(names.values()), 12)}."
        raise ConfigError(f"--baseline: no run is named {typed!r}.{hint}")
    if len(found) > 1 and len(by_configuration(found)) > 1:
        raise ConfigError(
            f"--baseline: {typed!r} fits {listing([names[run] for run in found])}. Give more of one name."
        )
    group = next(group for group in by_configuration(runs) if found[0] in group)
    return max(group, key=lambda run: run.last_step)


def _require_known(runs: Sequence[HandRun], name: str) -> None:
    if not _is_logged(runs, name):
        known = _all_tags(runs)
        hint = did_you_mean(name, known) or f" There are: {listing(known, 40)}."
        raise ConfigError(f"no run has a value for {name!r}.{hint}")
