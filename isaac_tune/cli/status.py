"""`isaac-tune status`"""

from __future__ import annotations

import argparse
import shutil

from isaac_tune.cli.view_flags import add_view_flags, read_view
from isaac_tune.report.result import summarise
from isaac_tune.report.status import MOST_ROWS, json_text, status_text
from isaac_tune.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")
    parser.add_argument("--all", action="store_true", help=f"list every run, not only the last {MOST_ROWS}")
    add_view_flags(parser)


def execute(options: argparse.Namespace) -> int:
    result = summarise(read_view(options.dir, options))
    width = max(20, shutil.get_terminal_size((120, 24)).columns)
    print(json_text(result) if options.json else printable(status_text(result, options.all, width)))
    return 0
