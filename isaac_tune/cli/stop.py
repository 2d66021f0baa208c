"""`isaac-tune stop`"""

from __future__ import annotations

import argparse

from isaac_tune.store.driver_lock import ask_to_stop
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.snapshot import read_snapshot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")


def execute(options: argparse.Namespace) -> int:
    folder = SweepFolder.at(options.dir)
    if (phase := read_snapshot(folder).phase) != "running":
        print(f"Nothing to stop: the sweep is {phase}.")
        return 0
    ask_to_stop(folder)
    print("Stopped. The command that started the sweep resumes it.")
    return 0
