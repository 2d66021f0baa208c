"""`isaac-tune report`"""

from __future__ import annotations

import argparse
from pathlib import Path

from isaac_tune.cli.view_flags import add_view_flags, read_view
from isaac_tune.errors import ConfigError
from isaac_tune.store.paths import SweepFolder
from isaac_tune.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument(
        "others", metavar="DIR", nargs="*", default=[], help="further sweeps, for a page that compares them"
    )
    parser.add_argument(
        "--output", metavar="FILE", help="the page to write; DIR/report.html, or comparison.html for several"
    )
    add_view_flags(parser)


def execute(options: argparse.Namespace) -> int:
    usual = Path("comparison.html").absolute() if options.others else SweepFolder.at(options.dir).root / "report.html"
    path = Path(options.output).expanduser() if options.output else usual
    if path.suffix.lower() not in (".html", ".htm"):  # so that a slip never replaces the journal
        raise ConfigError(f"--output {path} is not a page's name. End it with .html.")
    stored_sweeps = [read_view(folder, options) for folder in (options.dir, *options.others)]
    # Here, so that --help does not wait for Optuna.
    from isaac_tune.report.page.render import write_comparison_page, write_page

    if options.others:
        write_comparison_page(path, stored_sweeps)
    else:
        write_page(path, stored_sweeps[0])
    print(printable(str(path)))
    return 0
