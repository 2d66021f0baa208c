"""`isaac-tune run`"""

from __future__ import annotations

import argparse
import contextlib
from typing import TYPE_CHECKING

from isaac_tune.cli.sweep_flags import add_sweep_flags, given_settings
from isaac_tune.text import printable

if TYPE_CHECKING:
    from isaac_tune.config.sweep import Sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cfg_file", metavar="F", required=True, help="the sweep file; a flag beats its keys")
    add_sweep_flags(parser)


def execute(options: argparse.Namespace) -> int:
    from isaac_tune.config.sweep_file import load_sweep

    return run_and_print(load_sweep(options.cfg_file, **given_settings(options)), options)


def run_and_print(sweep: Sweep, options: argparse.Namespace) -> int:
    from isaac_tune.api import run_sweep
    from isaac_tune.report.wording import best_lines, headline

    result = run_sweep(sweep, options.output_dir, ray_address=options.ray_address)
    with contextlib.suppress(OSError):  # the terminal may be long gone
        print(printable("\n".join(["", headline(result), *best_lines(result)])), flush=True)
    return 0
