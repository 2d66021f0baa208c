"""`isaac-tune status`"""

from __future__ import annotations

import argparse

from isaac_tune.report.result import read_result
from isaac_tune.report.status import MOST_ROWS, status_json, status_text
from isaac_tune.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")
    parser.add_argument("--all", action="store_true", help=f"list every run, not only the last {MOST_ROWS}")


def execute(options: argparse.Namespace) -> int:
    result = read_result(options.dir)
    print(status_json(result) if options.json else printable(status_text(result, options.all)))
    return 0
