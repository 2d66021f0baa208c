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
    parser.add_argument(
        "--update_code",
        action="store_true",
        help="go on with the project as it is now, in place of the sweep's snapshot; earlier runs are set aside",
    )
    add_sweep_flags(parser)


def execute(options: argparse.Namespace) -> int:
    if not is_python_sweep(options):
        return run_and_print(load_yaml_sweep(options), options, options.update_code)
    from isaac_tune.compat.python_sweep import load_python_sweep

    return _print_result(load_python_sweep(options).run(options.mlflow_uri, options.update_code))


def run_and_print(sweep: Sweep, options: argparse.Namespace, update_code: bool = False) -> int:
    from isaac_tune.api import run_sweep

    result = run_sweep(
        sweep,
        options.output_dir,
        ray_address=options.ray_address,
        mlflow_uri=options.mlflow_uri,
        update_code=update_code,
    )
    return _print_result(result)


def _print_result(result: SweepResult) -> int:
    from isaac_tune.report.result_text import closing_lines
    from isaac_tune.report.wording import headline

    with contextlib.suppress(OSError):  # the terminal may be long gone
        lines = ["", headline(result)]
        if result.reason and result.state != "finished":
            lines.append(result.reason)
        lines += closing_lines(result)
        print(printable("\n".join(lines)), flush=True)
    return 0 if result.best else 1
