"""`isaac-tune demo`"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from isaac_tune import demo
from isaac_tune.cli.run import run_and_print
from isaac_tune.cli.sweep_flags import add_sweep_flags, given_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sweep_flags(parser)


def execute(options: argparse.Namespace) -> int:
    from isaac_tune.config.sweep_file import load_sweep

    command = [sys.executable, "-m", f"{demo.__name__}.train"]
    sweep = load_sweep(Path(demo.__file__).with_name("sweep.yaml"), command=command, **given_settings(options))
    return run_and_print(sweep, options)
