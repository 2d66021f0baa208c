"""`isaac-tune slurm`"""

from __future__ import annotations

import argparse
import os
import sys
from functools import partial

from isaac_tune.cli.remote_command import accept_remote_command, read_remote_command
from isaac_tune.inputs.units import parse_count, parse_duration
from isaac_tune.launch.slurm_script import batch_script, read_sbatch_options, require_slurm, save_script, sbatch

_DEFAULTS = {"max_requeues": "5", "ready_timeout": "5m"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    accept_remote_command(parser)
    parser.usage = "%(prog)s [--nodes N] [--cpus-per-task N] [any other sbatch option] [FLAGS] -- COMMAND"
    parser.set_defaults(sbatch_args=[], **_DEFAULTS)
    parser.add_argument("--wait", "-W", action="store_true", help="return when the job ends, with its exit code")
    parser.add_argument("--dry-run", action="store_true", help="print the batch script, and submit nothing")
    parser.add_argument(
        "--setup",
        action="append",
        default=[],
        metavar="LINE",
        help="a shell line to run first, such as 'module load cuda'",
    )
    parser.add_argument("--max_requeues", metavar="N", help="how often a sweep may be requeued (default: 5)")
    parser.add_argument("--ready_timeout", metavar="TIME", help="time allowed for all nodes to join (default: 5m)")
    parser.add_argument("--new_job", action="store_true", help="submit a job even from inside an allocation")
    parser.add_argument("--in_batch_job", action="store_true", help=argparse.SUPPRESS)


def execute(options: argparse.Namespace) -> int:
    requested, remote_command = read_sbatch_options(options.sbatch_args), read_remote_command(options)
    requeues, ready_timeout = parse_count(options.max_requeues), parse_duration(options.ready_timeout)
    if "SLURM_JOB_ID" in os.environ and not (options.dry_run or options.new_job):
        from isaac_tune.launch.slurm_job import run_in_allocation

        require_slurm("srun")
        if requested or options.setup:
            print(
                "warning: using this allocation as it is, without the options given. --new_job submits one.",
                file=sys.stderr,
            )
        return run_in_allocation(
            remote_command, ready_timeout, requeues if options.in_batch_job else None, partial(print, flush=True)
        )

    own_flags = [
        f"--{name}={getattr(options, name)}" for name, usual in _DEFAULTS.items() if getattr(options, name) != usual
    ]
    script = batch_script(requested, options.setup, own_flags, remote_command)
    if options.dry_run:
        print(script, end="")
        return 0
    require_slurm("sbatch")
    path = save_script(script, remote_command.name)
    job_id, submission = sbatch(path, options.wait)
    if job_id:
        log = dict(requested).get("--output") or "slurm-%j.out"
        print(f"Submitted batch job {job_id}\n  script: {path}\n  follow: tail -F {log.replace('%j', job_id)}")
        print(f"  cancel: scancel {job_id}", flush=True)
    return submission.wait()
