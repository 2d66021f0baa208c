"""Whose fault a crash is, and which crashes are alike, by their messages."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from isaac_tune.model import Cause, Outcome, RunResult
from isaac_tune.text import without_numbers

OUT_OF_MEMORY = re.compile(
    r"out of memory|OutOfMemory|\bMemoryError|bad_alloc|can't allocate memory|Cannot allocate memory|"
    r"CUBLAS_STATUS_ALLOC_FAILED|OUT_OF_DEVICE_MEMORY|RESOURCE_EXHAUSTED|Failed to allocate \d+ bytes",
    re.IGNORECASE,
)
MACHINE_FAULT = re.compile(
    r"uncorrectable (ECC|NVLink) error|busy or unavailable|fallen off the bus|Driver/library version mismatch|"
    r"No space left on device|Disk quota exceeded|Stale file handle|Input/output error|"
    # What torch.save says on a full disk.
    r"unexpected pos \d+ vs \d+|PytorchStreamWriter failed writing|basic_ios::clear: iostream error"
)
PORT_IN_USE = re.compile(r"address already in use|EADDRINUSE", re.IGNORECASE)
BROKEN_CODE = re.compile(r"\b(Syntax|Indentation|Tab|Import|ModuleNotFound)Error\b|can't open file|cannot start ")
"""Errors that do not depend on the seed."""
_SIGNALLED = re.compile(r"\bSIG(TERM|INT|HUP|USR1)\b|SignalException|KeyboardInterrupt")
_ON_A_GPU = re.compile(r"CUDA|CUBLAS|GPU|DEVICE|HIP", re.IGNORECASE)
_FRAME = re.compile(r'File "(?:[^"]*/)?([^"]*)", line (\d+)')
_ABSOLUTE_PATH = re.compile(r"(?<![\w.])/[^\s'\"]+")
_DRAWN_NAME = re.compile(
    r"/(var/tmp|tmp|dev/shm)/[^\s'\"]+"
    r"|\btmp\.?\w{6,}"  # from Python's tempfile, or from mktemp
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<!0x)(?<![0-9a-f])[0-9a-f]{8,}"
)
_SIZE = re.compile(r"# ?([KMGT]i?B|bytes)\b")


def as_interrupted(result: RunResult, reason: str, cause: Cause) -> RunResult:
    return replace(result, outcome=Outcome.INTERRUPTED, reason=reason, cause=cause, logs_missing=False)


def may_have_died_with_job(result: RunResult) -> bool:
    """A scheduler signals every process of a job, and a trainer may trap that and exit 0 before we hear of it."""
    if result.outcome not in (Outcome.COMPLETED, Outcome.CRASHED, Outcome.NO_LOGS):
        return False
    if result.reached_end and not lacks_last_save(result):
        return False
    return result.exit_code == 0 or bool(_SIGNALLED.search(result.reason or ""))


def lacks_last_save(result: RunResult) -> bool:
    if result.checkpoint_step is None or result.score_step is None or result.has_ended_early:
        return False
    return result.checkpoint_step < result.score_step


def is_port_conflict(result: RunResult) -> bool:
    return result.cause is Cause.MACHINE and bool(PORT_IN_USE.search(result.reason or ""))


def failure_cause(result: RunResult) -> str:
    """Equal for failures that one fix would mend: the same statement, and words but for numbers and paths."""
    reason = result.reason or ""
    if OUT_OF_MEMORY.search(reason):  # the rest of the message, and the statement, vary with the size
        return "out of memory on a GPU" if _ON_A_GPU.search(reason) else "out of memory"
    place = raised_at(result)
    if place is None:  # then a path may be all that tells two errors apart
        return _lasting_words(reason)
    words = _lasting_words(_ABSOLUTE_PATH.sub("#", reason))
    file = _DRAWN_NAME.sub("#", place.file)
    return f"{words} {file} {place.statement or place.line}"  # an edit above it would move its line


def _lasting_words(message: str) -> str:
    """Without the numbers and the temporary names, which differ from run to run."""
    return _SIZE.sub("#", without_numbers(_DRAWN_NAME.sub("#", message)))


class Place(NamedTuple):
    file: str
    line: int
    statement: str


def raised_at(result: RunResult) -> Place | None:
    """The innermost frame of the traceback that ended the run."""
    lines = list(result.last_lines)
    reason = result.reason or ""
    for index in reversed(range(len(lines) - 1)):
        frame = _FRAME.search(lines[index])
        if frame is None:
            continue
        following = lines[index + 1 : index + 5]
        error_lines = [line for line in following if _tells_reason(line, reason)]
        if error_lines:
            statement = "" if following[0] == error_lines[-1] else following[0]
            return Place(frame[1], int(frame[2]), statement[frame.start() :].strip())
    return None


def _tells_reason(line: str, reason: str) -> bool:
    return reason[-40:] in line or line.strip() in reason
