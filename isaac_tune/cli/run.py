"""`isaac-tune run`"""

from __future__ import annotations

import argparse
import contextlib
from typing import TYPE_CHECKING

from isaac_tune.cli.sweep_flags import add_file_flags, add_sweep_flags, is_python_sweep, load_yaml_sweep
from isaac_tune.text import printable

if TYPE_CHECKING:
    from isaac_tune.config.sweep import Sweep
    from isaac_tune.report.result import SweepResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_flags(parser)
    add_sweep_flags(parser)


def execute(options: argparse.Namespace) -> int:
    if not is_python_sweep(options):
        return run_and_print(load_yaml_sweep(options), options)
    from isaac_tune.compat.python_sweep import load_python_sweep

    return _print_result(load_python_sweep(options).run(options.mlflow_uri))


def run_and_print(sweep: Sweep, options: argparse.Namespace) -> int:
    from isaac_tune.api import run_sweep

    return _print_result(
        run_sweep(sweep, options.output_dir, ray_address=options.ray_address, mlflow_uri=options.mlflow_uri)
    )


def _print_result(result: SweepResult) -> int:
    from isaac_tune.report.closing_text import closing_lines
    from isaac_tune.report.wording import headline

    with contextlib.suppress(OSError):  # the terminal may be long gone
        reason = [result.reason] if result.reason and result.state != "finished" else []
        print(printable("\n".join(["", headline(result), *reason, *closing_lines(result)])), flush=True)
    return 0 if result.best else 1
