"""`isaac-tune stop`"""

from __future__ import annotations

import argparse

from isaac_tune.store.driver_lock import ask_to_stop
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.requests import ask_driver
from isaac_tune.store.stored_sweep import read_sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--run", metavar="ID", help="end only this run, and do not run it again")
    what.add_argument("--drain", action="store_true", help="start nothing new, and let the runs in flight finish")


def execute(options: argparse.Namespace) -> int:
    folder = SweepFolder.at(options.dir)
    stored = read_sweep(folder)
    if options.run is not None:
        from isaac_tune.sweep.steering import run_to_stop

        run = run_to_stop(stored.state, options.run)
        answer = ask_driver(folder, kind="stop_run", run=run.id)
        print(answer or f"No driver has answered. Run {run.id} will not go on when the sweep is resumed.")
    elif stored.phase != "running":
        print(f"Nothing to stop: the sweep is {stored.phase}.")
    elif options.drain:
        print(ask_driver(folder, kind="drain") or "No driver has answered. The next one will drain the sweep.")
    else:
        ask_to_stop(folder)
        print("Stopped. The command that started the sweep resumes it.")
    return 0
