"""Every error that isaac_tune raises on purpose. A message says what happened, where, and what to do."""

from __future__ import annotations


class IsaacTuneError(Exception):
    """The root of isaac_tune's errors."""

    exit_code = 1


class ConfigError(IsaacTuneError, ValueError):
    """Bad input: a file, a flag or a folder that cannot be used as it is.

    `where` is the path of keys to the entry at fault, which a file's reader turns into a line number.
    """

    exit_code = 2

    def __init__(self, message: str, where: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.where = where


class StorageError(IsaacTuneError):
    """The sweep's folder cannot be written or read."""


class SweepFailedError(IsaacTuneError):
    """The sweep gave up, or ended without a usable run."""


class LogExtractionError(IsaacTuneError):
    """A run's logs, or the metric in them, were never found."""


class TooManyLogExtractionErrors(LogExtractionError, SweepFailedError):
    """More runs ended in a `LogExtractionError` than `max_log_extraction_errors` allows."""


class SweepInterrupted(IsaacTuneError):
    """A signal or `isaac-tune stop` ended the sweep. Running it again resumes it."""

    def __init__(self, message: str, signal_number: int = 2) -> None:
        super().__init__(message)
        self.exit_code = 128 + signal_number
