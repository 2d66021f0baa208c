"""How a task ended, and the table of them all."""

from __future__ import annotations

import signal
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from isaac_tune.process.console import OutputScanner
from isaac_tune.process.tree import Exit
from isaac_tune.text import count, duration, shorten


class Ending(str, Enum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    LOST = "lost"
    """Its worker or its node went away."""
    CANCELLED = "cancelled"
    NOT_STARTED = "not_started"


@dataclass(frozen=True)
class TaskResult:
    name: str
    outcome: Ending
    reason: str = ""
    exit_code: int | None = None
    seconds: float | None = None
    node: str | None = None
    node_id: str | None = None
    log: str | None = None


def describe_exit(code: int) -> str:
    names = {-number.value: number.name for number in signal.Signals}
    return f"killed by {names.get(code, f'signal {-code}')}" if code < 0 else f"exit code {code}"


def judge(exit_: Exit, output: OutputScanner) -> tuple[Ending, str]:
    last_lines = output.last_lines()
    if exit_.by_machine:
        return Ending.LOST, "its node ended it"
    if exit_.code < 0:
        return Ending.FAILED, describe_exit(exit_.code)
    if exit_.code:
        return Ending.FAILED, output.exception or (last_lines[-1].strip() if last_lines else describe_exit(exit_.code))
    if output.exception is None:
        return Ending.SUCCEEDED, ""
    # Isaac Sim exits 0 after an exception, once it has logged its shutdown. Another program may have recovered,
    # as torchrun does when its peer leaves the exit barrier first.
    is_unfinished_training = output.directories and not output.end_lines
    if is_unfinished_training:
        telling = last_lines
    elif output.exception_was_logged:
        telling = []
    else:
        telling = last_lines[-1:]
    if any(output.exception[:100] in line for line in telling):
        return Ending.FAILED, f"it exited 0 after a traceback: {output.exception}"
    return Ending.SUCCEEDED, f"it printed a traceback on the way: {output.exception}"


def table(results: Sequence[TaskResult]) -> str:
    rows = [("task", "outcome", "exit", "time", "node", "reason"), *map(_row, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _row(result: TaskResult) -> tuple[str, ...]:
    return (
        result.name,
        result.outcome.value,
        "-" if result.exit_code is None else str(result.exit_code),
        "-" if result.seconds is None else duration(result.seconds),
        result.node or "-",
        shorten(result.reason.partition("\n")[0], 160),
    )


def tally(results: Sequence[TaskResult]) -> str:
    counts = Counter(result.outcome for result in results)
    parts = (f"{counts[ending]} {ending.value.replace('_', ' ')}" for ending in Ending if counts[ending])
    return f"{count(len(results), 'task')}: {', '.join(parts)}"
