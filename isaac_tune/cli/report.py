"""`isaac-tune report`"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from isaac_tune.cli.hand_flags import add_hand_flags, are_all_sweeps, read_hand_tables
from isaac_tune.cli.view_flags import add_view_flags, read_view
from isaac_tune.errors import ConfigError
from isaac_tune.store.paths import SweepFolder
from isaac_tune.text import printable

_COMPARISON = "comparison.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="a sweep, a run that was started by hand, or a folder of such runs")
    parser.add_argument(
        "others", metavar="DIR", nargs="*", default=[], help="further ones, for a page that compares them"
    )
    parser.add_argument(
        "--output", metavar="FILE", help="the page to write; DIR/report.html for one sweep, or else comparison.html"
    )
    parser.add_argument("--baseline", metavar="NAME", help="in a comparison: the row to compare with")
    add_view_flags(parser)
    add_hand_flags(parser)


def execute(options: argparse.Namespace) -> int:
    folders = [options.dir, *options.others]
    path = Path(options.output).expanduser() if options.output else None
    if path and path.suffix.lower() not in (".html", ".htm"):  # so that a slip never replaces the journal
        raise ConfigError(f"--output {path} is not a page's name. End it with .html.")
    # Here, so that --help does not wait for Optuna.
    from isaac_tune.report.page.hand_page import write_hand_page
    from isaac_tune.report.page.render import write_comparison_page, write_page

    if not are_all_sweeps(folders, options):
        tables = read_hand_tables(folders, options)
        path = path or _place_outside(folders)
        write_hand_page(path, folders, tables)
    elif options.others:
        path = path or Path(_COMPARISON).absolute()
        write_comparison_page(path, [read_view(folder, options) for folder in folders], options.baseline)
    elif options.baseline:
        raise ConfigError("one sweep's report compares with its defaults. Leave out --baseline, or use `compare`.")
    else:
        path = path or SweepFolder.at(options.dir).root / "report.html"
        write_page(path, read_view(options.dir, options))
    print(printable(str(path)))
    return 0


def _place_outside(folders: Sequence[str]) -> Path:
    """Nothing is written among runs that are not ours."""
    here = Path.cwd()
    if any(here.is_relative_to(SweepFolder.at(folder).root) for folder in folders):
        here = Path(tempfile.mkdtemp(prefix="isaac-tune-"))
    return here / _COMPARISON
