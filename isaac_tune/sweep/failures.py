"""When a sweep gives up, and what it then tells the user."""

from __future__ import annotations

import re
from collections import Counter

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError, IsaacTuneError, SweepFailedError, TooManyLogExtractionErrors
from isaac_tune.history.history import history_of
from isaac_tune.model import Cause, Outcome, Role, RunResult
from isaac_tune.run.blame import failure_cause
from isaac_tune.sources.setting import Scalars
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.unknown_terms import unknown_term
from isaac_tune.text import count, indent

_LIKE_CRASHES = 5
_MACHINE_FAULTS_IN_A_ROW = 12
_WANTS_A_GPU = re.compile(r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs are available")


class VoidSweepError(ConfigError):
    """The sweep's runs are worthless, as when an override reaches no real key."""


class FailureWatch:
    """Counts one invocation's failures."""

    def __init__(self, folder: SweepFolder, sweep: ResolvedSweep) -> None:
        self._folder = folder
        self._sweep = sweep
        self._extraction_errors = self._uncounted_errors = self._machine_faults = 0
        self._crashes: Counter[str] = Counter()

    def check(self, run: Run, slots: int, has_usable_run: bool) -> IsaacTuneError | None:
        """The error that ends the sweep, if this run's end is one too many."""
        result = run.result
        if result is None or result.cause is Cause.SWEEP:
            return None
        if result.cause is Cause.MACHINE:
            return self._count_machine_fault(run, slots)
        self._machine_faults = 0
        if run.plan.role is Role.DEFAULTS and result.outcome is Outcome.CRASHED:
            self._note_crash_of_defaults(result)
        elif result.logs_missing:
            return self._count_extraction_error(run)
        elif result.outcome is not Outcome.CRASHED:
            self._uncounted_errors = 0
        elif not has_usable_run:
            return self._count_crash(run, result)
        return None

    def _describe(self, run: Run) -> str:
        return _describe_with_advice(run, self._folder, self._sweep)

    def _count_machine_fault(self, run: Run, slots: int) -> IsaacTuneError | None:
        self._machine_faults += 1
        if self._machine_faults < _MACHINE_FAULTS_IN_A_ROW + 2 * slots:  # one lost node takes many runs with it
            return None
        return SweepFailedError(
            f"{self._machine_faults} runs in a row were lost to faults of the machine. "
            f"Fix it, then run the same command.\n{self._describe(run)}"
        )

    def _note_crash_of_defaults(self, result: RunResult) -> None:
        """The trainer may just need its searched arguments. That shows once another run gets further."""
        if result.logs_missing:
            self._uncounted_errors = 1
        else:
            self._uncounted_errors = 0
            self._crashes[failure_cause(result)] += 1

    def _count_extraction_error(self, run: Run) -> IsaacTuneError | None:
        self._extraction_errors += 1 + self._uncounted_errors
        self._uncounted_errors = 0
        most = self._sweep.max_log_extraction_errors
        if self._extraction_errors <= most:
            return None
        what = "LogExtractionError"
        if run.outcome is Outcome.CRASHED:
            what = "the trainer failed before it logged anything"
        setting = "--max_log_extraction_errors"
        if self._sweep.longer_length:  # `continue` has no such flag
            setting = "the sweep's max_log_extraction_errors"
        return TooManyLogExtractionErrors(
            f"{what} in {count(self._extraction_errors, 'run')}, more than the {most} that {setting} allows.\n"
            + self._describe(run)
        )

    def _count_crash(self, run: Run, result: RunResult) -> IsaacTuneError | None:
        kind = failure_cause(result)
        self._crashes[kind] += 1
        if self._crashes[kind] < _LIKE_CRASHES:
            return None
        return SweepFailedError(
            f"{_LIKE_CRASHES} runs crashed with the same error before any completed. "
            f"Fix the cause and run again.\n{self._describe(run)}"
        )


def no_winner(state: SweepState, folder: SweepFolder) -> SweepFailedError | None:
    """A sweep whose configurations all break `require` has its answer, and has not failed."""
    history = history_of(state)
    if not history.scores.eligible:
        return _no_usable_run(list(state.runs.values()), folder, state.sweep)
    scored = history.scores.scored(history.ended)
    unevaluated = [run for run in history.completed if run.lacks_evaluation]
    if not scored and unevaluated:
        run = max(reversed(unevaluated), key=lambda run: not run.are_checkpoints_deleted)
        evaluation = run.result.evaluation if run.result else None
        error = "it was cut off"
        if evaluation and evaluation.error:
            error = evaluation.error
        advice = "The training is kept: fix the evaluation, and run the same command."
        if not state.sweep.longer_length:  # `continue` has no such flags
            advice += " For a fix in a file that it does not name, add --update_code --set_aside_before 0."
        return SweepFailedError(
            f"no run has a score, because the evaluation failed: {error}\n"
            f"Its output is in {folder.run(run.id).evaluation.output}. {advice}"
        )
    if all(run.is_outside for run in scored):
        return SweepFailedError(
            "no run that completed lies inside the new space, so there is no best one. Raise the budget."
        )
    return None


def describe_run(run: Run, folder: SweepFolder, scalars: Scalars) -> str:
    result = run.result
    if result is None:
        return f"Run {run.id} is still going."
    headline = f"Run {run.id} ended {result.outcome}"
    lacks_logs = result.logs_missing and result.outcome is not Outcome.CRASHED  # a crash has an error of its own
    if lacks_logs:
        headline += " (a LogExtractionError)"
    is_reason_in_output = any((result.reason or "").endswith(line.strip()) for line in result.last_lines)
    if not is_reason_in_output:
        headline += f": {result.reason}"
    lines = [headline]
    if result.last_lines:
        output = folder.run(run.id).output
        place = output if output.exists() else f"{output} on the node {run.node}"
        lines += [f"Its last lines, from {place}:", indent(result.last_lines)]
    if _WANTS_A_GPU.search(result.reason or ""):
        lines.append("It found no GPU. `isaac-tune doctor` shows this machine's; `init --cpu` writes a sweep for none.")
    elif lacks_logs and result.log_dir is None:
        lines.append(scalars.where_to_log)
    return "\n".join(lines)


def _describe_with_advice(run: Run, folder: SweepFolder, sweep: ResolvedSweep) -> str:
    description = describe_run(run, folder, sweep.profile.scalars)
    term = unknown_term(run, sweep.profile.rewards)
    return f"{description}\n{term.advice}" if term else description


def _no_usable_run(runs: list[Run], folder: SweepFolder, sweep: ResolvedSweep) -> SweepFailedError:
    if not runs:
        return SweepFailedError("no run was started within the time budget. Raise time_budget.")
    ended = [run for run in runs if run.result]
    telling = [run for run in ended if run.cause is not Cause.SWEEP]
    if not telling:
        return SweepFailedError("no run completed within the time budget. Raise time_budget, or shorten the runs.")
    last_run = _describe_with_advice(telling[-1], folder, sweep)
    return SweepFailedError(f"no run completed, so there is no best one.\n{last_run}")
