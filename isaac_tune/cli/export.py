"""`isaac-tune export`"""

from __future__ import annotations

import argparse
from pathlib import Path

from isaac_tune.cli.view_flags import add_view_flags, read_view
from isaac_tune.report.csv_tables import write_curves, write_runs
from isaac_tune.report.result import summarise
from isaac_tune.text import printable, shell_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument("--output", metavar="FOLDER", help="where to write the files; DIR by default")
    add_view_flags(parser)


def execute(options: argparse.Namespace) -> int:
    stored = read_view(options.dir, options)
    from isaac_tune.report.optuna_study import write_study  # here, so that --help does not wait for Optuna

    result, folder = summarise(stored), Path(options.output or stored.folder.root).expanduser().absolute()
    runs, curves, study = folder / "runs.csv", folder / "curves.csv", folder / "optuna.log"
    write_runs(runs, result)
    write_curves(curves, stored.state)
    write_study(study, stored.state, result)
    print(printable(f"Runs:   {runs}\nCurves: {curves}\nStudy:  {study}"))
    print(f"Open the study with: {shell_line(['optuna-dashboard', str(study)])}")
    return 0
