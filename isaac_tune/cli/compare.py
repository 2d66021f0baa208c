"""`isaac-tune compare`"""

from __future__ import annotations

import argparse

from isaac_tune.cli.hand_flags import add_hand_flags, are_all_sweeps, read_hand_tables
from isaac_tune.cli.view_flags import add_view_flags, read_view
from isaac_tune.report.compare import FORMATS, comparison_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dirs", metavar="DIR", nargs="+", help="sweeps, runs that were started by hand, or folders of such runs"
    )
    parser.add_argument("--format", choices=tuple(FORMATS), default="text", help="default: text")
    parser.add_argument("--baseline", metavar="NAME", help="the row to compare with, such as a sweep's defaults")
    parser.add_argument("--winners", action="store_true", help="only each sweep's best configuration and its defaults")
    add_view_flags(parser)
    add_hand_flags(parser)


def execute(options: argparse.Namespace) -> int:
    if not are_all_sweeps(options.dirs, options):
        from isaac_tune.report import hand_text  # here, so that a sweep's comparison never waits for NumPy

        print(hand_text.FORMATS[options.format](read_hand_tables(options.dirs, options)), end="")
        return 0
    stored_sweeps = [read_view(folder, options) for folder in options.dirs]
    print(FORMATS[options.format](comparison_table(stored_sweeps, options.baseline, options.winners)), end="")
    return 0
