"""The names of Isaac Lab's `tuner.py`. `python -m isaac_tune.tuner` is `isaac-tune run`."""

from __future__ import annotations

import importlib
import sys
from typing import TYPE_CHECKING, Any

from isaac_tune.cli.main import main

if TYPE_CHECKING:
    from isaac_tune.cluster.trainable import IsaacLabTuneTrainable
    from isaac_tune.compat.python_sweep import JobCfg, invoke_tuning_run
    from isaac_tune.compat.tune_hooks import LogExtractionErrorStopper, ProcessCleanupCallback

__all__ = [
    "IsaacLabTuneTrainable",
    "JobCfg",
    "LogExtractionErrorStopper",
    "ProcessCleanupCallback",
    "invoke_tuning_run",
]

# Loaded on first use, so that `--help` does not wait for Ray.
_MODULE_OF = {
    "IsaacLabTuneTrainable": "cluster.trainable",
    "JobCfg": "compat.python_sweep",
    "LogExtractionErrorStopper": "compat.tune_hooks",
    "ProcessCleanupCallback": "compat.tune_hooks",
    "invoke_tuning_run": "compat.python_sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"isaac_tune.{_MODULE_OF[name]}"), name)


if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
