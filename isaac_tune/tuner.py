"""The names of Isaac Lab's `tuner.py`. `python -m isaac_tune.tuner` is `isaac-tune run`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from isaac_tune.cli.main import main
from isaac_tune.lazy import lazy_names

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

_MODULE_OF = {
    "IsaacLabTuneTrainable": "cluster.trainable",
    "JobCfg": "compat.python_sweep",
    "LogExtractionErrorStopper": "compat.tune_hooks",
    "ProcessCleanupCallback": "compat.tune_hooks",
    "invoke_tuning_run": "compat.python_sweep",
}
__getattr__ = lazy_names(__name__, _MODULE_OF)


if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
