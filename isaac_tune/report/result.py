"""A sweep's result, as the Python API returns it and `status --json` prints it."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from isaac_tune.history.history import history_of
from isaac_tune.history.ranking import ConfigScore, closest_to_require
from isaac_tune.history.scores import mean_metrics, metrics_of, reported_score
from isaac_tune.history.verdict import Comparison, compare
from isaac_tune.model import CodeVersion, Continued, LiveFigures, Miss, Outcome, Usage, mean
from isaac_tune.project.arguments import with_run_dir
from isaac_tune.report.edges import promising_ranges
from isaac_tune.report.findings import findings
from isaac_tune.report.warnings import caveats, objective_caveats, sweep_warnings
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import StoredSweep, read_longer_runs, read_sweep
from isaac_tune.text import count, listing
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
    """What was unclear about it."""
    continued: Continued | None = None
    is_outside: bool = False
    """Whether the space has changed since, and no longer holds its configuration. It then cannot win."""
    task: str | None = None
    training_seconds: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    """Each tag at the scored step, and the results of its evaluation."""
    miss: Miss | None = None
    breaks_require: bool = False
    """Whether its configuration does. It then cannot win."""
    evaluation_error: str | None = None
    is_hunch: bool = False
    """Whether it was given to `isaac-tune add`."""
    live: LiveFigures | None = None
    """While it runs."""
    score_step: float | None = None
    checkpoint_step: float | None = None
    """The training progress that its score and metrics are from, and that its checkpoint holds."""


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
    """Those that `show` and `require` name."""
    misses: int = 0
    """How many of the scores are of runs that never reached the target. If all are, `score` is infinite."""
    task_scores: dict[str, float] = field(default_factory=dict)
    """With `tasks`: each one's mean score, before it was normalised."""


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
    """Those of `isaac-tune continue`. They have no part in anything above."""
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
    """At 95%."""
    seeds_to_settle: int | None = None
    """How many more seeds for each would take zero out of that interval. None if that is unknown, or over 50."""
    seconds_left: float | None = None
    """An estimate, while it runs."""


def read_result(output_dir: str | os.PathLike[str]) -> SweepResult:
    """The result of the sweep in a folder, so far. It needs no Ray, and works while the sweep runs."""
    return summarise(read_sweep(SweepFolder.at(output_dir)))


def summarise(stored: StoredSweep) -> SweepResult:
    state, folder = stored.state, stored.folder
    history = history_of(state)
    comparison = compare(history)
    best = tuned = defaults = None
    if comparison:
        best = _best(stored, comparison, comparison.best)
        tuned = _best(stored, comparison, comparison.tuned) if comparison.tuned else None
        defaults = _best(stored, comparison, comparison.defaults) if comparison.defaults else None
    metrics = (run.result.metric for run in history.ended if run.result and run.result.metric)
    objective, metric = history.objective, state.sweep.metric or next(metrics, None)
    label = objective.label(metric)
    if history.sweep.tasks:
        label += f", normalised over {count(len(history.sweep.tasks), 'task')}"
    closest = None if comparison else closest_to_require(history)
    gain = comparison.gain if comparison else None
    suggestions = []
    if best and stored.phase != "running" and not state.sweep.longer_length and not state.sweep.rank_by:
        suggestions = list(promising_ranges(history, state.sweep.space, best.params).values())
    return SweepResult(
        name=state.sweep.name or folder.root.name,
        dir=folder.root,
        state=stored.phase,
        reason=state.closing_reason if stored.phase != "running" else None,
        metric=objective.other_metric or metric,
        mode=objective.score_mode,
        seconds=stored.seconds,
        best=best,
        tuned=tuned,
        defaults=defaults,
        verdict=comparison.verdict if comparison else None,
        findings=findings(state),
        warnings=sweep_warnings(state, history),
        runs=_summaries(stored),
        suggestions=suggestions,
        objective=label,
        score_rule=objective.rule,
        shown=state.sweep.named_metrics,
        closest=_best(stored, None, closest) if closest else None,
        gain=gain.value if gain else None,
        gain_interval=gain.interval if gain else None,
        seeds_to_settle=gain.further_seeds if gain else None,
        seconds_left=stored.seconds_left,
        longer_runs=[run for each in read_longer_runs(folder) for run in _summaries(each)],
    )


def _best(stored: StoredSweep, comparison: Comparison | None, config_score: ConfigScore) -> Best:
    folder, run = stored.folder, config_score.best_run
    call = stored.state.sweep.call(run.plan.params, run.plan.seed)
    variables = [f"{name}={value}" for name, value in call.env.items()]
    history = history_of(stored.state)
    notes = [*objective_caveats(history, config_score), *caveats(history, comparison, run)]
    by_task = {task: [each for each in config_score.runs if each.plan.task == task] for task in history.sweep.tasks}
    if stored.state.sweep.longer_length:
        notes.append(
            f"It was trained on to step {run.furthest_step:,.0f}. Its command has the sweep's own, shorter length."
        )
    if call.files:
        place = folder.run(run.id).work
        notes.append(f"To train it again, first copy {listing(list(call.files))} from {place} into your project.")
    checkpoint = summary_of(stored, run).checkpoint
    if checkpoint and run.result and has_changed(checkpoint, run.result.checkpoint_seal):
        notes.append(f"Its checkpoint has been changed since the run wrote it, so it is not given: {checkpoint}")
        checkpoint = None
    command = ["env", *variables, *run.command] if variables else run.command
    return Best(
        params=config_score.params,
        score=math.inf if config_score.misses == len(config_score.runs) else config_score.score,
        scores=config_score.scores,
        spread=config_score.spread,
        confirmed=config_score.is_confirmed,
        run_id=run.id,
        checkpoint=checkpoint,
        command=with_run_dir(command, stored.state.project_dir),
        caveat="\n".join(notes) or None,
        training_seconds=config_score.training_seconds,
        metrics=mean_metrics(config_score.runs, stored.state.sweep.named_metrics),
        misses=config_score.misses,
        task_scores={task: mean(list(map(reported_score, runs))) for task, runs in by_task.items() if runs},
    )


def _summaries(stored: StoredSweep) -> list[RunSummary]:
    history = history_of(stored.state)
    breaking = {key for key, candidate in history.candidates.items() if history.scores.violation(candidate.runs)}
    return [summary_of(stored, run, run.plan.candidate in breaking) for run in stored.state.runs.values()]


def summary_of(stored: StoredSweep, run: Run, breaks_require: bool = False) -> RunSummary:
    directory = stored.folder.run(run.id).root
    summary = RunSummary(
        id=run.id,
        params=run.plan.params,
        seed=run.plan.seed,
        role=run.plan.role.value,
        outcome=run.outcome,
        reason=None,
        score=run.score,
        last_step=run.latest.last_step if run.latest else None,
        exit_code=None,
        started=(run.latest and run.latest.started) or run.launched,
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
        breaks_require=breaks_require,
        evaluation_error=run.result.evaluation.error if run.result and run.result.evaluation else None,
        warnings=list(run.latest.warnings) if run.latest else [],
    )
    if run.result is None:
        return summary
    checkpoint = directory / run.result.checkpoint if run.result.checkpoint else None
    return replace(
        summary,
        reason=run.result.reason,
        exit_code=run.result.exit_code,
        ended=run.result.ended,
        checkpoint=checkpoint,
        score_step=run.result.score_step,
        checkpoint_step=run.result.checkpoint_step if checkpoint else None,
    )
