"""`python -m isaac_tune.tuner` is `isaac-tune run`."""

from __future__ import annotations

import sys
from typing import Any

import isaac_tune
from isaac_tune.cli.main import main


def __getattr__(name: str) -> Any:
    if name != "IsaacLabTuneTrainable":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return isaac_tune.IsaacLabTuneTrainable


if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
