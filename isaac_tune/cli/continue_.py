"""`isaac-tune continue`"""

from __future__ import annotations

import argparse
import contextlib
import os
from pathlib import Path

from isaac_tune.cli.flags import count_flag
from isaac_tune.cli.sweep_flags import add_setting_flags, given_settings
from isaac_tune.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument("--top", metavar="N", default="3", help="how many of the best configurations (default: 3)")
    parser.add_argument(
        "--length", metavar="L", default="2x", help="a multiple of the runs' length (default: 2x), or the last step"
    )
    parser.add_argument("--ray_address", metavar="A", help="join this Ray cluster: HOST:PORT, or auto")
    add_setting_flags(parser, "max_concurrent", "cpus_per_trial", "gpus_per_trial", "time_budget", "run_timeout")


def execute(options: argparse.Namespace) -> int:
    from isaac_tune.api import conduct_sweep
    from isaac_tune.report.live import open_display
    from isaac_tune.report.result import read_result
    from isaac_tune.report.result_text import longer_run_lines
    from isaac_tune.store.paths import SweepFolder
    from isaac_tune.store.stored_sweep import read_sweep
    from isaac_tune.sweep.longer_runs import Length, plan_longer_runs, project_of
    from isaac_tune.sweep.session import Invocation

    top, length = count_flag("--top", options.top, least=1), Length.parse(options.length)
    stored = read_sweep(SweepFolder.at(options.dir))
    with contextlib.suppress(OSError):
        os.chdir(project_of(stored))
    sweep, folder, longer_runs = plan_longer_runs(stored, Path.cwd(), top, length, given_settings(options))
    with contextlib.closing(open_display()) as display:
        result = conduct_sweep(
            sweep, folder, Path.cwd(), options.ray_address, display, [], Invocation(longer_runs=longer_runs)
        )
    lines = ["", *(f"warning: {warning}" for warning in result.warnings)]
    with contextlib.suppress(OSError):  # the terminal may be long gone
        print(printable("\n".join(lines + longer_run_lines(read_result(stored.folder.root)))), flush=True)
    return 0
