"""Runs that have trained but have no score yet, because their evaluation failed, was cut off, or has changed."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from isaac_tune.history.history import history_of
from isaac_tune.model import Evaluation, Outcome, RunResult
from isaac_tune.store.state import Run, SweepState
from isaac_tune.trainers.evaluate import Evaluate

_MOST_TRIES = 3


def awaiting(run: Run, evaluate: Evaluate) -> RunResult | None:
    """The run's result without its evaluation, if that failed or was another one."""
    result = run.result
    if result is None or result.outcome is not Outcome.COMPLETED:
        return None
    old = result.evaluation
    if old and old.key == evaluate.key and old.error is None:
        return None
    training_score = old.training_score if old else result.score
    return replace(result, score=None, evaluation=Evaluation(key=evaluate.key, training_score=training_score))


class PendingEvaluations:
    def __init__(self, state: SweepState) -> None:
        self._state = state
        self._tries: Counter[str] = Counter()

    def next_run(self, in_flight: set[str]) -> Run | None:
        """One that is lost with its slot every time waits for the next invocation."""
        if not self._state.settings.get("evaluate"):
            return None
        for run in history_of(self._state).completed:
            is_pending = run.result and run.result.evaluation and run.result.evaluation.is_pending
            if is_pending and run.id not in in_flight and self._tries[run.id] < _MOST_TRIES:
                return run
        return None

    def note_start(self, run: Run) -> None:
        self._tries[run.id] += 1
