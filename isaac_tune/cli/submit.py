"""`isaac-tune submit`"""

from __future__ import annotations

import argparse
import os
from functools import partial

from isaac_tune.cli.remote_command import accept_remote_command, read_remote_command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    accept_remote_command(parser)
    given = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
    default = next((address for address in given if address.startswith("http")), "http://127.0.0.1:8265")
    parser.add_argument("--address", metavar="URL", default=default, help="of the dashboard (default: %(default)s)")
    parser.add_argument("--python", metavar="PATH", default="python", help="the cluster's Python that has isaac_tune")
    parser.add_argument("--no_upload", action="store_true", help="use the cluster's own files, not this folder's")
    parser.add_argument("--no_wait", action="store_true", help="return once the job is submitted")


def execute(options: argparse.Namespace) -> int:
    remote_command = read_remote_command(options, file_is_here=not options.no_upload)
    from isaac_tune.launch.jobs_api import RayJob

    job = RayJob(options.address)
    results = job.submit(remote_command, options.python, upload=not options.no_upload)
    print(f"Submitted the Ray job {job.id}." + (f" Its results go to {results}, on the cluster." if results else ""))
    print(f"  follow: ray job logs --follow --address {job.address} {job.id}")
    print(f"  stop:   ray job stop --address {job.address} {job.id}", flush=True)
    return 0 if options.no_wait else job.follow(partial(print, end="", flush=True))
