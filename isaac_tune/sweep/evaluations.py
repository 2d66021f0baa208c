"""Runs that have trained but have no score yet, because their evaluation failed, was cut off, or has changed."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace

from isaac_tune.history.history import history_of
from isaac_tune.model import Evaluation, Outcome, RunResult
from isaac_tune.run.evaluation import score_in
from isaac_tune.store.state import Run, SweepState
from isaac_tune.trainers.evaluate import Evaluate

_MOST_TRIES = 3
_STORED_PRECISION = 1e-6


def awaiting(run: Run, evaluate: Evaluate) -> RunResult | None:
    """The run's result under this evaluation, if that differs. It lacks a score unless the stored results give one."""
    result = run.result
    if result is None or result.outcome is not Outcome.COMPLETED:
        return None
    old = result.evaluation
    if old and old.key == evaluate.key:
        score = score_in(old.metrics, evaluate.metric)
        if score is not None:
            if result.score is not None and math.isclose(score, result.score, rel_tol=_STORED_PRECISION):
                return None
            return replace(result, score=score, evaluation=replace(old, error=None))
    pending = Evaluation(key=evaluate.key, training_score=old.training_score if old else result.score)
    if run.are_checkpoints_deleted:  # its old results stay, so that going back to their command loses nothing
        pending = replace(old or pending, error="keep_checkpoints has deleted its checkpoints")
    return None if pending == old else replace(result, score=None, evaluation=pending)


class PendingEvaluations:
    def __init__(self, state: SweepState) -> None:
        self._state = state
        self._tries: Counter[str] = Counter()

    def waiting(self, in_flight: set[str]) -> list[Run]:
        """An evaluation that is lost with its slot every time waits for the next invocation."""
        if not self._state.sweep.evaluate:
            return []
        waiting = []
        for run in history_of(self._state).completed:
            if run.awaits_evaluation and run.id not in in_flight and self._tries[run.id] < _MOST_TRIES:
                waiting.append(run)
        return waiting

    def note_start(self, run: Run) -> None:
        self._tries[run.id] += 1
