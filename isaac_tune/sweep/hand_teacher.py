"""What a folder of runs that were started by hand can teach a sweep, and which of them may be its defaults run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist

from isaac_tune.by_hand.code import ProjectCode
from isaac_tune.by_hand.comparing import Yardstick, sound_runs, usual_metric
from isaac_tune.by_hand.finding import RunFinder
from isaac_tune.by_hand.hand_run import HandRun
from isaac_tune.by_hand.rescoring import level
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.metrics.metric import SURVIVAL, TERM, is_from_terms, sanitise_tag, tags_of
from isaac_tune.metrics.statistics import ranks
from isaac_tune.model import TERM_CURVE_POINTS, Curve, Outcome, Params, PastRun, RunResult, WarmStart, canonical
from isaac_tune.run.spec import Twin
from isaac_tune.space.coverage import in_terms_of
from isaac_tune.text import listing
from isaac_tune.trainers.records import setup_id
from isaac_tune.trainers.trainer_config import TrainerConfig

MOST_PAST_RUNS = 40


class HandTeacher:
    """Raises `ConfigError` if the folder has nothing to teach."""

    def __init__(self, source: str, root: Path, sweep: ResolvedSweep) -> None:
        self._source, self._sweep = source, sweep
        tasks = [sweep.arguments({}, task=task).value_of("--task") for task in [*sweep.tasks, None]]
        self._own_tasks = list(filter(None, tasks))
        found = RunFinder(sweep.profiles if sweep.trainer else None).runs_in([root])
        self._values = {run: in_terms_of(sweep.space, run.values_of(sweep.dumped_keys())) for run in found}
        runs = self._of_the_task(found)
        self._likeliest_first = sorted(runs, key=_Likeness(sweep, runs).distance)
        self._scores, self._too_short = self._scored()
        self._runs = [run for run in reversed(runs) if self._is_of_use(run)][:MOST_PAST_RUNS]
        if not self._runs:
            raise ConfigError(f"no run in {source} has a score that this sweep can use, so it has nothing to teach.")

    def warm_start(self, code: ProjectCode) -> WarmStart:
        past_runs = []
        for run in self._runs:
            has_same_code = not code.files_that_may_differ(run.code, run.started)
            result = self._result_of(run)
            past_runs.append(past_run(self._sweep, self._values[run], result, run.code.id, has_same_code))
        scored = [run for run in self._runs if run in self._scores]
        places = ranks([self._scores[run] for run in scored])
        normal = {}
        for run, place in zip(scored, places, strict=True):
            normal[run] = NormalDist().inv_cdf((place + 0.5) / len(scored))
        rank_scores = [round(normal.get(run, 0.0), 3) for run in self._runs]
        return WarmStart(self._source, [self._values[run] for run in self._runs], rank_scores, past_runs)

    def twins(self, code: ProjectCode) -> list[Twin]:
        """Only the defaults' own start can show whether one of these has their configuration."""
        same_code = [run for run in self._whole_runs() if not code.files_that_may_differ(run.code, run.started)]
        return [
            Twin(run.folder, run.source_files, run.started, run.seed, setup_id(run.settings, ())) for run in same_code
        ]

    def notes(self, code: ProjectCode) -> Iterator[str]:
        task = self._runs[0].task
        if task and self._own_tasks and task not in self._own_tasks:
            yield f"The runs that teach from {self._source} are those of {task}."
        differing = [code.files_that_may_differ(run.code, run.started) for run in self._runs]
        if all(differing):
            files = listing(min(differing, key=len), 3)
            yield f"The runs of {self._source} may have trained other code ({files}), so they count for less."

    def _whole_runs(self) -> list[HandRun]:
        """Time is the machine's too, so a run from another day cannot be scored by it."""
        if self._sweep.objective.depends_on_time:
            return []
        return [run for run in self._likeliest_first if run.is_whole and run.settings]

    def _of_the_task(self, runs: list[HandRun]) -> list[HandRun]:
        """The sweep's own task if any run names it, and else the one task whose runs have most of the searched keys."""
        runs = [run for run in runs if self._values[run]]
        if not runs:
            raise ConfigError(
                f"no run in {self._source} has recorded a value for a key that this sweep searches, so it has nothing "
                "to teach. Remove it."
            )
        for own_task in self._own_tasks:
            named = [run for run in runs if run.task == own_task]
            if named:
                return named
        most = max(len(self._values[run]) for run in runs)
        tasks = list(dict.fromkeys(run.task for run in runs if len(self._values[run]) == most))
        if len(tasks) > 1:
            names = listing([task or "an unnamed one" for task in tasks])
            raise ConfigError(f"{self._source} holds runs of several tasks: {names}. Name the folder of one.")
        return [run for run in runs if run.task == tasks[0]]

    def _scored(self) -> tuple[dict[HandRun, float], set[HandRun]]:
        """Each run's score at their common step, signed so that higher is better; and the runs that end before it."""
        runs, objective = self._likeliest_first, self._sweep.objective
        metric = self._sweep.metric or usual_metric(runs[0]) or ""
        yardstick = Yardstick(runs, metric, sound_runs(runs, metric)[0])
        readings = {run: yardstick.read(run) for run in runs}
        scores = {run: objective.curve_sign * each.score for run, each in readings.items() if each.score is not None}
        return scores, {run for run in runs if run.last_step < yardstick.step_of(run) - 1}

    def _is_of_use(self, run: HandRun) -> bool:
        """The reward search also learns from a run that lacks a term, and so has no `task_reward`."""
        if self._sweep.weight_keys and run not in self._too_short:
            terms = [level(run.curve(TERM + name)) for name in run.terms]
            return run in self._scores or any(value is not None for value in terms)
        return run in self._scores

    def _own_length_within(self, run: HandRun) -> float | None:
        """The sweep's own length, if its arguments give one and the run got that far."""
        sweep = self._sweep
        length = TrainerConfig(sweep.arguments({})).evaluate(sweep.profile.length)
        if length is None or run.profile.name != sweep.profile.name:
            return None
        return length if run.first_step < length <= run.last_step else None

    def _result_of(self, run: HandRun) -> RunResult:
        length = self._own_length_within(run)
        step = length or math.inf
        levels = {tag: level(curve, step) for tag, curve in run.curves.items()}
        terms = {name: replace(term, values=_short_curve(run, TERM + name, step)) for name, term in run.terms.items()}
        is_whole = run.is_whole if length is None else not run.is_resumed
        metrics = {tag: value for tag, value in levels.items() if value is not None}
        setup = None if run.is_resumed else setup_id(run.settings, self._sweep.dumped_keys().values())
        return RunResult(
            Outcome.COMPLETED if is_whole else Outcome.STOPPED,
            metrics=metrics,
            terms=terms,
            survival=_short_curve(run, SURVIVAL, step),
            setup=setup,
        )


def past_run(sweep: ResolvedSweep, params: Params, result: RunResult, code: str | None, has_same_code: bool) -> PastRun:
    """With only what the search reads, since it goes into the journal."""
    kept = RunResult(result.outcome, setup=result.setup)
    if sweep.weight_keys:
        named = [*sweep.named_metrics, *tags_of(sweep.metric), sweep.objective.other_metric or "", SURVIVAL]
        wanted = set(map(sanitise_tag, [*named, *sweep.profile.rewards.episode_length]))
        metrics = {}
        for tag, value in result.metrics.items():
            if is_from_terms(tag) or {sanitise_tag(tag), sanitise_tag(tag.removeprefix("evaluate/"))} & wanted:
                metrics[tag] = float(f"{value:.5g}")
        terms = {name: replace(term, steps=()) for name, term in result.terms.items()}
        kept = replace(kept, metrics=metrics, terms=terms, survival=result.survival)
    return PastRun(params, kept, code, has_same_code)


def _short_curve(run: HandRun, tag: str, step: float) -> list[float]:
    if tag not in run.curves:
        return []
    points = run.curves[tag].values_until(step)
    values = Curve(range(len(points)), points, len(points)).condensed(TERM_CURVE_POINTS).values
    return [float(f"{value:.4g}") for value in values if math.isfinite(value)]


class _Likeness:
    """A guess at which runs had the task's own values: the ones that the sweep sets, and else those of most runs."""

    def __init__(self, sweep: ResolvedSweep, runs: list[HandRun]) -> None:
        self._library = sweep.profile.name
        self._uses = Counter((key, canonical(value)) for run in runs for key, value in run.settings.items())
        self._runs = len(runs)
        self._fixed = {key.lstrip("+"): value for key, value in sweep.space.fixed.items()}
        for flag, keys in sweep.profile.flag_keys.items():
            if flag in self._fixed:
                self._fixed |= dict.fromkeys(keys, self._fixed[flag])

    def distance(self, run: HandRun) -> tuple[bool, bool, int, int]:
        conflicts = sum(run.settings.get(key, value) != value for key, value in self._fixed.items())
        oddness = sum(self._runs - self._uses[key, canonical(value)] for key, value in run.settings.items())
        return run.profile.name != self._library, run.is_resumed, conflicts, oddness
