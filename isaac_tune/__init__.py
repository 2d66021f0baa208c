"""Tune Isaac Lab and other reinforcement-learning training scripts on Ray Tune.

The names here are the public interface, with those of `isaac_tune.tuner` and `isaac_tune.util`. The rest is private.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from isaac_tune.errors import (
    ConfigError,
    IsaacTuneError,
    LogExtractionError,
    StorageError,
    SweepFailedError,
    SweepInterrupted,
    TooManyLogExtractionErrors,
)
from isaac_tune.lazy import lazy_names

if TYPE_CHECKING:
    from isaac_tune.api import run_sweep
    from isaac_tune.cluster.trainable import IsaacLabTuneTrainable
    from isaac_tune.config.sweep import Sweep
    from isaac_tune.config.sweep_file import load_sweep
    from isaac_tune.model import CodeVersion, Continued, LiveFigures, Miss, Outcome, Usage
    from isaac_tune.report.result import Best, RunSummary, SweepResult, read_result

__version__ = "0.3.0"

__all__ = [
    "Best",
    "CodeVersion",
    "ConfigError",
    "Continued",
    "IsaacLabTuneTrainable",
    "IsaacTuneError",
    "LiveFigures",
    "LogExtractionError",
    "Miss",
    "Outcome",
    "RunSummary",
    "StorageError",
    "Sweep",
    "SweepFailedError",
    "SweepInterrupted",
    "SweepResult",
    "TooManyLogExtractionErrors",
    "Usage",
    "load_sweep",
    "read_result",
    "run_sweep",
]

_MODULE_OF = {
    "Best": "report.result",
    "CodeVersion": "model",
    "Continued": "model",
    "IsaacLabTuneTrainable": "cluster.trainable",
    "LiveFigures": "model",
    "Miss": "model",
    "Outcome": "model",
    "RunSummary": "report.result",
    "Sweep": "config.sweep",
    "SweepResult": "report.result",
    "Usage": "model",
    "load_sweep": "config.sweep_file",
    "read_result": "report.result",
    "run_sweep": "api",
}
__getattr__ = lazy_names(__name__, _MODULE_OF)


def __dir__() -> list[str]:
    return __all__
