"""The flags of the commands that read a sweep: other metrics to show, and one to rank by."""

from __future__ import annotations

import argparse

from isaac_tune.errors import ConfigError
from isaac_tune.report.reranking import ranked_by, showing
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import StoredSweep, read_sweep


def add_view_flags(parser: argparse.ArgumentParser, can_show: bool = True) -> None:
    if can_show:
        parser.add_argument("--show", metavar="TAG", action="append", help="also show this metric; may be repeated")
    parser.add_argument("--rank_by", metavar="TAG", help="score each run by this metric, at its scored step")
    parser.add_argument("--mode", choices=("max", "min"), help="whether higher or lower is better, for --rank_by")


def read_view(folder: str, options: argparse.Namespace) -> StoredSweep:
    if options.mode and not options.rank_by:
        raise ConfigError("--mode goes with --rank_by. Add that, or leave it out.")
    stored = read_sweep(SweepFolder.at(folder))
    if names := getattr(options, "show", None):
        stored = showing(stored, names)
    return ranked_by(stored, options.rank_by, options.mode) if options.rank_by else stored
