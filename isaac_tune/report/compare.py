"""`isaac-tune compare`: each configuration's mean and its difference from a baseline, as text, Markdown or CSV."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from isaac_tune.errors import ConfigError, SweepFailedError
from isaac_tune.history.history import Candidate, history_of
from isaac_tune.history.ranking import ConfigScore, config_score_of
from isaac_tune.history.scores import mean_metrics, reported_score
from isaac_tune.history.verdict import Gain, Side, compare, side_of
from isaac_tune.metrics.statistics import mean_margin
from isaac_tune.model import Params, mean
from isaac_tune.report.bounds import breaches
from isaac_tune.report.csv_tables import csv_text
from isaac_tune.report.wording import params_text
from isaac_tune.space.entries import VARIANT
from isaac_tune.space.space import Space
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import StoredSweep
from isaac_tune.text import aligned, count, did_you_mean, duration, listing, number, printable

INTERVALS = (
    "Means over n runs, with 95% intervals by Student's t. That of a difference is by Welch's method, and allows for a "
    "seed of the weaker side that learns nothing."
)
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$]")


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None
    """The 95% interval. None with fewer than two scores."""


def estimate_of(scores: Sequence[float]) -> Estimate | None:
    if not scores:
        return None
    value = mean(scores)
    if len(scores) == 1:
        return Estimate(value, None)
    margin = mean_margin(scores)
    return Estimate(value, (value - margin, value + margin))


def difference_of(side: Side, baseline: Side, mode: str) -> Estimate:
    gain = Gain(side, baseline)
    difference = Estimate(gain.value, gain.interval)
    return _negated(difference) if mode == "min" else difference


@dataclass(frozen=True)
class Row:
    name: str
    task: str | None
    runs: list[Run]
    notes: list[str]
    metrics: dict[str, float]
    is_defaults: bool
    is_featured: bool
    """Whether the row is a variant, a winner or the defaults."""
    side: Side | None
    is_winner: bool = False
    breaks_require: bool = False
    is_baseline: bool = False
    difference: Estimate | None = None
    """The difference from the baseline. None for the baseline itself, and if either of the two has no score."""

    @property
    def scores(self) -> list[float]:
        return list(map(reported_score, self.runs))

    @property
    def estimate(self) -> Estimate | None:
        """None if all of the row's runs failed."""
        return estimate_of(self.scores)

    @property
    def training_seconds(self) -> float | None:
        if not self.runs:
            return None
        return mean([run.training_seconds or 0.0 for run in self.runs])


@dataclass(frozen=True)
class Table:
    objective: str
    mode: str
    curve_metric: str | None
    shown: list[str]
    rows: list[Row]


def comparison_table(
    stored_sweeps: Sequence[StoredSweep], baseline: str | None = None, only_winners: bool = False
) -> Table:
    stored_sweeps = list({stored.folder: stored for stored in stored_sweeps}.values())
    shown = list(dict.fromkeys(name for each in stored_sweeps for name in each.state.sweep.named_metrics))
    varied_keys = [key for each in stored_sweeps for key in each.state.sweep.space.varied_keys]
    rows: list[Row] = []
    for stored, name in zip(stored_sweeps, _sweep_names(stored_sweeps), strict=True):
        own = list(_rows_of(stored, shown, varied_keys, only_winners))
        if not any(row.runs for row in own):
            raise SweepFailedError(f"no run of {stored.folder.root} has a score, so there is nothing to compare.")
        rows += _with_sweep_name(own, name)
    objectives = {_objective(stored): stored.folder.root.name for stored in stored_sweeps}
    if len(objectives) > 1:
        found = "; ".join(f"{name} has {label} ({mode})" for (label, mode), name in objectives.items())
        raise ConfigError(f"these sweeps score different things: {found}. Name one metric for all with --rank_by.")
    names = [row.name for row in rows if row.runs]
    if baseline is not None and baseline not in names:
        hint = did_you_mean(baseline, names) or f" There are: {listing(list(dict.fromkeys(names)), 12)}."
        raise ConfigError(f"--baseline: no row with a score is named {baseline!r}.{hint}")
    label, mode = next(iter(objectives))
    compared: list[Row] = []
    for task in dict.fromkeys(row.task for row in rows):
        compared += _with_differences([row for row in rows if row.task == task], baseline, mode)
    return Table(label, mode, _curve_metric(stored_sweeps[0]), shown, compared)


def caption(table: Table) -> str:
    better = "lower" if table.mode == "min" else "higher"
    return f"{table.objective}; {better} is better. {INTERVALS}"


def cells(table: Table) -> list[list[str]]:
    """The titles, and then each row."""
    titles = ["task", "configuration", "n", "mean", "95% interval", "difference", "95% interval", *table.shown]
    lines = [[*titles, "training time", "notes"], *(_cells(row, table.shown) for row in table.rows)]
    return without_empty_columns(lines)


def without_empty_columns(lines: Sequence[Sequence[str]]) -> list[list[str]]:
    """The first line has the titles."""
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    return [[printable(cell).replace("\n", " ") for cell in line] for line in zip(*columns, strict=True)]


def _sweep_names(stored_sweeps: Sequence[StoredSweep]) -> list[str]:
    if len(stored_sweeps) == 1:
        return [""]
    roots = [stored.folder.root for stored in stored_sweeps]
    uses = Counter(root.name for root in roots)
    names = []
    for root in roots:
        names.append(root.name if uses[root.name] == 1 else str(root))
    return names


def _with_sweep_name(rows: list[Row], sweep_name: str) -> list[Row]:
    if not sweep_name:
        return rows
    if len({row.name for row in rows}) == 1:
        return [replace(row, name=sweep_name) for row in rows]
    return [replace(row, name=f"{sweep_name}: {row.name}") for row in rows]


def _curve_metric(stored: StoredSweep) -> str | None:
    return next((run.result.metric for run in history_of(stored.state).completed if run.result), None)


def _objective(stored: StoredSweep) -> tuple[str, str]:
    objective = history_of(stored.state).objective
    return objective.label(_curve_metric(stored)), objective.score_mode


def _rows_of(stored: StoredSweep, shown: list[str], varied_keys: list[str], only_winners: bool) -> Iterator[Row]:
    sweep, history = stored.state.sweep, history_of(stored.state)
    comparison, variants = compare(history), list(sweep.variants)
    winner = None
    if comparison and comparison.tuned:
        winner = comparison.tuned.params
    best = None
    if comparison and len(history.candidates) > 1:
        best = comparison.best.candidate
    space = sweep.space

    def order(candidate: Candidate) -> tuple[bool, int]:
        variant = candidate.params.get(VARIANT)
        return bool(candidate.params), variants.index(variant) if variant in variants else len(variants)

    names: set[str] = set()
    for candidate in sorted(history.candidates.values(), key=order):
        params, config_score = candidate.params, config_score_of(history, candidate)
        is_winner_or_defaults = params in (winner, {})
        is_featured = is_winner_or_defaults or bool(variants)
        if config_score is None and not is_featured:
            continue
        if only_winners and not is_winner_or_defaults:
            continue
        name = _name(_without_derived(params, space), varied_keys, bool(variants))
        if name in names:
            name += f" (run {candidate.runs[0].id})"
        names.add(name)
        broken = breaches(history, candidate.runs)
        for task in list[str | None](history.sweep.tasks) or [None]:
            runs = _on_task(config_score.runs, task) if config_score else []
            failures = history.scores.failures(_on_task(candidate.runs, task))
            if not runs and not failures:
                continue
            notes = list(_notes(candidate, config_score, runs, failures, broken))
            if candidate is best:
                notes.insert(0, "winner")
            side = None
            if config_score and runs:
                side = side_of(history, config_score, task)
            row = Row(name, task, runs, notes, mean_metrics(runs, shown), not params, is_featured, side)
            yield replace(row, is_winner=candidate is best, breaks_require=bool(broken))


def _on_task(runs: list[Run], task: str | None) -> list[Run]:
    return [run for run in runs if run.plan.task == task]


def _without_derived(params: Params, space: Space) -> Params:
    """A hunch may give a value that is otherwise derived. Such a value stays."""
    point = {key: value for key, value in params.items() if key in space.dimensions}
    derived = space.derive(point).keys() - point.keys()
    searched = {key: value for key, value in params.items() if key not in derived}
    return searched or params


def _name(params: Params, varied_keys: list[str], has_variants: bool) -> str:
    if not params:
        return "defaults"
    if not has_variants or VARIANT not in params:
        return params_text(params, varied_keys)
    others = {key: value for key, value in params.items() if key != VARIANT}
    return f"{params[VARIANT]} {params_text(others, varied_keys)}" if others else str(params[VARIANT])


def _notes(
    candidate: Candidate, config_score: ConfigScore | None, runs: list[Run], failures: int, broken: list[str]
) -> Iterator[str]:
    if config_score and config_score.is_confirmed:
        yield "fresh seeds"
    if failures:
        yield f"{count(failures, 'failed run')} left out"
    if misses := sum(run.miss is not None for run in runs):
        yield f"{misses} missed the target, so the true mean is higher"
    if broken:
        yield f"breaks require: {'; '.join(broken)}"
    if candidate.is_outside:
        yield "outside of the space"


def _with_differences(rows: list[Row], name: str | None, mode: str) -> Iterator[Row]:
    baseline = _baseline(rows, name)
    for row in rows:
        if row is baseline or row.side is None or baseline is None or baseline.side is None:
            yield replace(row, is_baseline=row is baseline)
            continue
        yield replace(row, difference=difference_of(row.side, baseline.side, mode))


def _baseline(rows: list[Row], name: str | None) -> Row | None:
    """Among the rows with a score: the named row. Without a name, the defaults, or else the first."""
    scored = [row for row in rows if row.runs]
    if name is None:
        wanted = [row for row in scored if row.is_defaults] + scored
    else:
        wanted = [row for row in scored if row.name == name]
    return wanted[0] if wanted else None


def _negated(estimate: Estimate) -> Estimate:
    if estimate.interval is None:
        return Estimate(-estimate.value, None)
    low, high = estimate.interval
    return Estimate(-estimate.value, (-high, -low))


def _cells(row: Row, shown: list[str]) -> list[str]:
    if row.estimate is None or row.training_seconds is None:
        return [row.task or "", row.name, "0", *[""] * (5 + len(shown)), "; ".join(row.notes)]
    difference = ("baseline" if row.is_baseline else "", "")
    if row.difference:
        difference = figures(row.difference, sign="+")
    metrics = [number(row.metrics.get(name)) for name in shown]
    scores = [str(len(row.runs)), *figures(row.estimate, sign=""), *difference]
    return [row.task or "", row.name, *scores, *metrics, duration(row.training_seconds), "; ".join(row.notes)]


def figures(estimate: Estimate, sign: str) -> tuple[str, str]:
    """The value and its interval, with as many digits as the interval supports."""
    form = f"{sign}.4g"
    if estimate.interval is None:
        return format(estimate.value, form), ""
    low, high = estimate.interval
    margin = min(estimate.value - low, high - estimate.value)
    if 1e-6 < margin < 1e12:
        form = f"{sign}.{max(0, 1 - math.floor(math.log10(margin)))}f"
    return format(estimate.value, form), f"[{low:{form}}, {high:{form}}]"


def _as_text(table: Table) -> str:
    return "\n".join([*aligned(cells(table)), "", printable(caption(table)), ""])


def _as_markdown(table: Table) -> str:
    return "\n".join([*markdown_table(cells(table)), "", markdown_text(caption(table)), ""])


def markdown_table(lines: Sequence[Sequence[str]]) -> list[str]:
    titles, *rows = [list(map(markdown_text, line)) for line in lines]
    return [f"| {' | '.join(line)} |" for line in (titles, ["---"] * len(titles), *rows)]


def markdown_text(text: str) -> str:
    is_interval = re.fullmatch(r"\[[-+.,\de ]*\]", text)
    return text if is_interval else _MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(text))


def _as_csv(table: Table) -> str:
    lines: list[list[Any]] = [
        [
            *("configuration", "task", "n", "mean", "low", "high", "difference", "difference_low", "difference_high"),
            *("training_seconds", *(f"metric:{name}" for name in table.shown), "notes"),
        ]
    ]
    for row in table.rows:
        seconds = row.training_seconds and round(row.training_seconds, 3)
        numbers = [*with_ends(row.estimate), *with_ends(row.difference), seconds]
        lines.append(
            [row.name, row.task, len(row.runs), *numbers, *map(row.metrics.get, table.shown), "; ".join(row.notes)]
        )
    return csv_text(lines)


def with_ends(estimate: Estimate | None) -> list[float | None]:
    if estimate is None:
        return [None, None, None]
    return [estimate.value, *(estimate.interval or (None, None))]


FORMATS: dict[str, Callable[[Table], str]] = {"text": _as_text, "csv": _as_csv, "markdown": _as_markdown}
