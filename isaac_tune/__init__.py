"""Tune Isaac Lab and other reinforcement-learning training scripts on Ray Tune.

The names here are the public interface, with those of `isaac_tune.tuner`. Every other module is private.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from isaac_tune.errors import (
    ConfigError,
    IsaacTuneError,
    LogExtractionError,
    StorageError,
    SweepFailedError,
    SweepInterrupted,
    TooManyLogExtractionErrors,
)

if TYPE_CHECKING:
    from isaac_tune.api import run_sweep
    from isaac_tune.cluster.trainable import IsaacLabTuneTrainable
    from isaac_tune.config.sweep import Sweep
    from isaac_tune.config.sweep_file import load_sweep
    from isaac_tune.model import Outcome
    from isaac_tune.report.result import Best, RunSummary, SweepResult, read_result

__version__ = "0.1.0"

__all__ = [
    "Best",
    "ConfigError",
    "IsaacLabTuneTrainable",
    "IsaacTuneError",
    "LogExtractionError",
    "Outcome",
    "RunSummary",
    "StorageError",
    "Sweep",
    "SweepFailedError",
    "SweepInterrupted",
    "SweepResult",
    "TooManyLogExtractionErrors",
    "load_sweep",
    "read_result",
    "run_sweep",
]

# Loaded on first use: Ray alone takes seconds, which `status` and `--help` should not pay.
_MODULE_OF = {
    "Best": "report.result",
    "IsaacLabTuneTrainable": "cluster.trainable",
    "Outcome": "model",
    "RunSummary": "report.result",
    "Sweep": "config.sweep",
    "SweepResult": "report.result",
    "load_sweep": "config.sweep_file",
    "read_result": "report.result",
    "run_sweep": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
