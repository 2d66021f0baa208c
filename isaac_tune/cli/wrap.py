"""`isaac-tune wrap`"""

from __future__ import annotations

import argparse
from pathlib import Path

from isaac_tune.cli.tasks import add_run_flags
from isaac_tune.compat.job_flags import add_resource_arguments
from isaac_tune.compat.job_text import split_jobs
from isaac_tune.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_flags(parser)
    add_resource_arguments(parser)
    parser.add_argument("--py_modules", nargs="*", default=[], metavar="PATH", help="packages to send to the nodes")
    parser.add_argument(
        "--sub_jobs", nargs=argparse.REMAINDER, default=[], help="the commands, with + between them; it comes last"
    )


def execute(options: argparse.Namespace) -> int:
    from isaac_tune.tasks.session import resolve_modules

    commands = split_jobs(options.sub_jobs)
    if not commands and not options.test:
        raise ConfigError("there is nothing to run. End the line with `--sub_jobs COMMAND + COMMAND`, or give --test.")
    modules = resolve_modules(options.py_modules, [Path.cwd()])

    from isaac_tune.cluster.nodes import live_nodes
    from isaac_tune.compat.job_resources import deal_jobs
    from isaac_tune.tasks.results import say
    from isaac_tune.tasks.runner import RunOptions, exit_code, run_tasks
    from isaac_tune.tasks.session import task_session

    run_options = RunOptions("wrap", options.output_dir, options.test)
    with task_session(options.ray_address, py_modules=modules) as stop:
        listed = deal_jobs(commands, options, live_nodes())
        for task, command in zip(listed.tasks, commands, strict=False):
            say(f"{task.name}: {command}")
        return exit_code(run_tasks(listed, run_options, stop), stop)
