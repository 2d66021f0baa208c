"""`isaac-tune tasks`"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from isaac_tune.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task_cfg", metavar="F", required=True, help="the task file")
    add_run_flags(parser)


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ray_address",
        metavar="A",
        help="HOST:PORT, auto or local (default: the cluster from `ray start`, or else a private Ray)",
    )
    parser.add_argument("--output_dir", metavar="DIR", help="where output is kept (default: logs/tasks/<name>/<time>)")
    parser.add_argument("--test", action="store_true", help="check each task's GPU isolation instead of running it")


def execute(options: argparse.Namespace) -> int:
    from isaac_tune.tasks.spec import load_tasks

    listed = load_tasks(options.task_cfg)
    for warning in listed.warnings():
        print(f"warning: {printable(warning)}", file=sys.stderr)

    # Imported here, so that a file that is refused never waits for Ray to load.
    from isaac_tune.tasks.runner import RunOptions, exit_code, run_tasks
    from isaac_tune.tasks.session import task_session

    run_options = RunOptions(Path(options.task_cfg).stem, options.output_dir, options.test)
    with task_session(options.ray_address, listed.pip, listed.py_modules) as stop:
        return exit_code(run_tasks(listed, run_options, stop), stop)
