"""A sweep's result, as the Python API returns it and `status --json` prints it."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from isaac_tune.arithmetic import plain_name
from isaac_tune.history.history import History, history_of
from isaac_tune.history.ranking import ConfigScore, closest_to_require, config_score_of
from isaac_tune.history.scores import mean_metrics, metrics_of, reported_score
from isaac_tune.history.verdict import Comparison, compare
from isaac_tune.metrics.metric import TERM, tags_of
from isaac_tune.model import CodeVersion, Continued, LiveFigures, Miss, Outcome, Usage, mean
from isaac_tune.report.bounds import breaches
from isaac_tune.report.diagnosis import RunFinding, sweep_diagnosis
from isaac_tune.report.edges import promising_ranges, wider_ranges
from isaac_tune.report.findings import findings
from isaac_tune.report.hunches import hunch_warnings
from isaac_tune.report.terms import BoundResult, TermChange, bound_results, term_changes, trade_offs
from isaac_tune.report.warnings import caveats, objective_caveats, sweep_warnings
from isaac_tune.report.winner import command_of, notes_on_command
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import StoredSweep, read_longer_runs, read_sweep
from isaac_tune.text import count
from isaac_tune.trainers.checkpoints import has_changed


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    """One run. `outcome` is None while it runs; times are seconds since 1970."""

    id: str
    params: dict[str, Any]
    seed: int | None
    role: str
    outcome: Outcome | None
    reason: str | None
    score: float | None
    last_step: int | None
    exit_code: int | None
    started: float
    ended: float | None
    node: str | None
    usage: Usage | None
    dir: Path
    checkpoint: Path | None
    code: CodeVersion | None = None
    warnings: list[str] = field(default_factory=list)
    """What was unclear about the run."""
    continued: Continued | None = None
    is_outside: bool = False
    """Whether the space has changed since, and no longer holds the run's configuration. The run then cannot win."""
    task: str | None = None
    training_seconds: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    """Each tag at the scored step, and the results of its evaluation."""
    miss: Miss | None = None
    breaks_require: bool = False
    """Whether the run's configuration breaks `require`. The run then cannot win."""
    evaluation_error: str | None = None
    is_hunch: bool = False
    """Whether the run's configuration was given to `isaac-tune add`."""
    live: LiveFigures | None = None
    """None once the run has ended."""
    score_step: float | None = None
    checkpoint_step: float | None = None
    """The training progress that its score and metrics are from, and that its checkpoint holds."""
    adopted_from: Path | None = None
    """The run that was started by hand, if the sweep took that one and trained none."""
    breaches: list[str] = field(default_factory=list)
    """Each bound that its configuration breaks, and by how much, in words."""


@dataclass(frozen=True, kw_only=True)
class Best:
    """A configuration's result. `score` is the mean of `scores`, one for each seed, and `spread` their deviation."""

    params: dict[str, Any]
    score: float
    scores: list[float]
    spread: float | None
    confirmed: bool
    """Whether the scores are from fresh seeds. If not, the best of many scores is likely to be a lucky one."""
    run_id: str
    """Its best run, which `checkpoint` and `command` belong to."""
    checkpoint: Path | None
    command: list[str]
    caveat: str | None
    training_seconds: float | None = None
    """The mean over the runs that the scores are from, as for `metrics`."""
    metrics: dict[str, float] = field(default_factory=dict)
    """The metrics that `show` and `require` name."""
    misses: int = 0
    """How many of the scores are of runs that never reached the target. If all are, `score` is infinite."""
    task_scores: dict[str, float] = field(default_factory=dict)
    """With `tasks`: each task's mean score, before it was normalised."""
    breaks_require: bool = False


@dataclass(frozen=True, kw_only=True)
class SweepResult:
    name: str
    dir: Path
    state: str
    """running, finished, interrupted or failed."""
    reason: str | None
    metric: str | None
    mode: str
    """Which way a run's score is better."""
    seconds: float
    best: Best | None
    """`tuned`, unless the defaults did better."""
    tuned: Best | None
    defaults: Best | None
    verdict: str | None
    """`gain`, `within_noise`, `too_few_seeds`, `defaults_won` or `defaults_ineligible`; None without a comparison."""
    findings: list[str]
    """How the runs used the machine, where that could be better, and what to do."""
    runs: list[RunSummary]
    warnings: list[str] = field(default_factory=list)
    """All that was doubtful, dropped or switched off, and what to do about it."""
    suggestions: list[str] = field(default_factory=list)
    """What to try next."""
    longer_runs: list[RunSummary] = field(default_factory=list)
    """The runs of `isaac-tune continue`. They have no part in anything above."""
    objective: str = ""
    """What the score is, in words."""
    score_rule: str = "auto"
    shown: list[str] = field(default_factory=list)
    """The other metrics to show beside the score."""
    closest: Best | None = None
    """If no configuration meets `require`, so that there is no `best`: the one that came closest."""
    gain: float | None = None
    """By how much `tuned` is better than `defaults`; below zero if it is worse."""
    gain_interval: tuple[float, float] | None = None
    """The 95% interval of `gain`."""
    seeds_to_settle: int | None = None
    """How many more seeds for each side would take zero out of `gain_interval`. None if unknown, or over 50."""
    seconds_left: float | None = None
    """An estimate, while the sweep runs."""
    bounds: list[BoundResult] = field(default_factory=list)
    """How `tuned`, or else `closest`, stands to each bound."""
    terms: list[TermChange] = field(default_factory=list)
    """Its reward terms, beside those of the defaults."""
    trade_offs: list[str] = field(default_factory=list)
    tunes_rewards: bool = False
    """Whether the sweep searches the reward, or names one of its terms."""
    diagnosis: list[RunFinding] = field(default_factory=list)
    """Why the defaults or the winner learn badly, the weightiest first."""
    varied_keys: list[str] = field(default_factory=list)
    """The keys that are searched, or derived from a searched one."""


def read_result(output_dir: str | os.PathLike[str]) -> SweepResult:
    """The result of the sweep in a folder, so far. It needs no Ray, and works while the sweep runs."""
    return summarise(read_sweep(SweepFolder.at(output_dir)))


def summarise(stored: StoredSweep) -> SweepResult:
    history = history_of(stored.state)
    comparison = compare(history)
    result = _result_without_winner(stored, history)
    if comparison:
        return _with_terms(_with_winner(result, stored, comparison), history, comparison.tuned)
    closest = closest_to_require(history)
    if closest is None:
        return result
    defaults = config_score_of(history, history.defaults)
    if defaults:
        result = replace(result, defaults=_best(stored, None, defaults))
    result = replace(result, closest=_best(stored, None, closest))
    return _with_terms(replace(result, suggestions=_ranges_towards_bounds(stored, closest)), history, closest)


def _with_terms(result: SweepResult, history: History, tuned: ConfigScore | None) -> SweepResult:
    if tuned is None or not tuned.params:
        return result
    sweep, defaults = history.sweep, config_score_of(history, history.defaults)
    named = [*sweep.named_metrics, *tags_of(sweep.metric)]
    return replace(
        result,
        bounds=bound_results(history, tuned, defaults),
        terms=term_changes(history, tuned, defaults),
        trade_offs=trade_offs(history),
        tunes_rewards=bool(sweep.reward_keys) or any(name.startswith(TERM) for name in named),
    )


def _ranges_towards_bounds(stored: StoredSweep, closest: ConfigScore) -> list[str]:
    """For the weights of bounded terms that are as strong as their ranges allow."""
    sweep, result = stored.state.sweep, closest.best_run.result
    if stored.phase == "running" or result is None:
        return []
    bounded = {term.key for name, term in result.terms.items() if TERM + name in sweep.named_metrics}
    return [text for key, text in wider_ranges(sweep.space, closest.params).items() if plain_name(key) in bounded]


def summary_of(stored: StoredSweep, run: Run, broken: Sequence[str] = ()) -> RunSummary:
    directory = stored.folder.run(run.id).root
    summary = RunSummary(
        id=run.id,
        params=run.plan.params,
        seed=run.plan.seed,
        role=run.plan.role.value,
        outcome=run.outcome,
        reason=None,
        score=run.score,
        last_step=None,
        exit_code=None,
        started=run.launched,
        ended=None,
        node=run.node,
        usage=run.usage,
        dir=directory,
        checkpoint=None,
        code=run.code,
        continued=run.continued,
        is_outside=run.is_outside,
        is_hunch=run.is_hunch,
        live=stored.figures.get(run.id),
        task=run.plan.task,
        training_seconds=run.training_seconds,
        metrics=metrics_of(run),
        miss=run.miss,
        breaks_require=bool(broken),
        breaches=list(broken),
    )
    if latest := run.latest:
        started = latest.started or run.launched
        summary = replace(summary, started=started, last_step=latest.last_step, warnings=list(latest.warnings))
    result = run.result
    if result is None:
        return summary
    if result.checkpoint:
        summary = replace(summary, checkpoint=directory / result.checkpoint, checkpoint_step=result.checkpoint_step)
    return replace(
        summary,
        reason=result.reason,
        exit_code=result.exit_code,
        ended=result.ended,
        score_step=result.score_step,
        adopted_from=Path(result.adopted_from) if result.adopted_from else None,
        evaluation_error=result.evaluation.error if result.evaluation else None,
    )


def _result_without_winner(stored: StoredSweep, history: History) -> SweepResult:
    state, folder, objective = stored.state, stored.folder, history.objective
    metric = state.sweep.metric or _first_logged_metric(history)
    label = objective.label(metric)
    if history.sweep.tasks:
        label += f", normalised over {count(len(history.sweep.tasks), 'task')}"
    name = state.sweep.name or folder.root.name
    reason = None if stored.phase == "running" else state.closing_reason
    longer_runs = [run for each in read_longer_runs(folder) for run in _summaries(each)]
    return SweepResult(
        name=name,
        dir=folder.root,
        state=stored.phase,
        reason=reason,
        metric=objective.other_metric or metric,
        mode=objective.score_mode,
        seconds=stored.seconds,
        best=None,
        tuned=None,
        defaults=None,
        verdict=None,
        findings=findings(state),
        diagnosis=sweep_diagnosis(state, folder),
        warnings=[*sweep_warnings(state, history), *hunch_warnings(stored)],
        runs=_summaries(stored),
        objective=label,
        score_rule=objective.rule,
        shown=state.sweep.named_metrics,
        seconds_left=stored.seconds_left,
        longer_runs=longer_runs,
        varied_keys=state.sweep.space.varied_keys,
    )


def _first_logged_metric(history: History) -> str | None:
    for run in history.ended:
        if run.result and run.result.metric:
            return run.result.metric
    return None


def _with_winner(result: SweepResult, stored: StoredSweep, comparison: Comparison) -> SweepResult:
    best = _best(stored, comparison, comparison.best)
    tuned = _best(stored, comparison, comparison.tuned) if comparison.tuned else None
    defaults = _best(stored, comparison, comparison.defaults) if comparison.defaults else None
    if gain := comparison.gain:
        result = replace(result, gain=gain.value, gain_interval=gain.interval, seeds_to_settle=gain.further_seeds)
    suggestions = _suggestions(stored, best)
    return replace(
        result, best=best, tuned=tuned, defaults=defaults, verdict=comparison.verdict, suggestions=suggestions
    )


def _suggestions(stored: StoredSweep, best: Best) -> list[str]:
    sweep = stored.state.sweep
    if stored.phase == "running" or sweep.longer_length or sweep.rank_by:
        return []
    return list(promising_ranges(history_of(stored.state), sweep.space, best.params).values())


def _best(stored: StoredSweep, comparison: Comparison | None, config_score: ConfigScore) -> Best:
    run = config_score.best_run
    history = history_of(stored.state)
    notes = [*objective_caveats(history, config_score), *caveats(history, comparison, run)]
    notes += notes_on_command(stored, run)
    checkpoint = summary_of(stored, run).checkpoint
    if checkpoint and run.result and has_changed(checkpoint, run.result.checkpoint_seal):
        notes.append(f"Its checkpoint has been changed since the run wrote it, so it is not given: {checkpoint}")
        checkpoint = None
    score = math.inf if config_score.misses == len(config_score.runs) else config_score.score
    return Best(
        params=config_score.params,
        score=score,
        scores=config_score.scores,
        spread=config_score.spread,
        confirmed=config_score.is_confirmed,
        run_id=run.id,
        checkpoint=checkpoint,
        command=command_of(stored.state, run),
        caveat="\n".join(notes) or None,
        training_seconds=config_score.training_seconds,
        metrics=mean_metrics(config_score.runs, stored.state.sweep.named_metrics),
        misses=config_score.misses,
        task_scores=_task_scores(history, config_score.runs),
        breaks_require=config_score.breaks_require,
    )


def _task_scores(history: History, runs: list[Run]) -> dict[str, float]:
    means = {}
    for task in history.sweep.tasks:
        scores = [reported_score(run) for run in runs if run.plan.task == task]
        if scores:
            means[task] = mean(scores)
    return means


def _summaries(stored: StoredSweep) -> list[RunSummary]:
    history = history_of(stored.state)
    broken = {key: breaches(history, candidate.runs) for key, candidate in history.candidates.items()}
    return [summary_of(stored, run, broken.get(run.plan.candidate, ())) for run in stored.state.runs.values()]
