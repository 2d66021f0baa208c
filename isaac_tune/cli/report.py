"""`isaac-tune report`"""

from __future__ import annotations

import argparse
from pathlib import Path

from isaac_tune.errors import ConfigError
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.snapshot import read_snapshot
from isaac_tune.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument("--output", metavar="FILE", help="the page to write; DIR/report.html by default")


def execute(options: argparse.Namespace) -> int:
    folder = SweepFolder.at(options.dir)
    path = Path(options.output).expanduser() if options.output else folder.root / "report.html"
    if path.suffix.lower() not in (".html", ".htm"):  # so that a slip never replaces the journal
        raise ConfigError(f"--output {path} is not a page's name. End it with .html.")
    snapshot = read_snapshot(folder)
    from isaac_tune.report.page.render import write_page  # here, so that --help does not wait for Optuna

    write_page(path, snapshot)
    print(printable(str(path)))
    return 0
