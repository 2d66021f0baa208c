"""Reading runs that were started by hand, for the commands that take those as well as sweeps."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import best_first
from isaac_tune.inputs.units import parse_number
from isaac_tune.store.driver_lock import has_driver
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import read_sweep
from isaac_tune.text import listing, printable
from isaac_tune.trainers.resolution import resolve

if TYPE_CHECKING:
    from isaac_tune.by_hand.hand_run import HandRun
    from isaac_tune.report.hand_tables import HandTable

_MOST_FLAWS = 5


def add_trainer_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trainer", metavar="PROFILE", help="for runs that were started by hand: a name or a file")


def add_hand_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--step", metavar="N", help="compare runs that were started by hand at this step")
    add_trainer_flag(parser)


def is_sweep(folder: str) -> bool:
    sweep = SweepFolder.at(folder)
    return os.path.isfile(sweep.journal) or (os.path.isfile(sweep.lock) and has_driver(sweep))


def are_all_sweeps(folders: Sequence[str], options: argparse.Namespace) -> bool:
    if not all(map(is_sweep, folders)):
        return False
    for flag in ("step", "trainer"):
        if getattr(options, flag, None):
            raise ConfigError(f"--{flag} is for runs that were started by hand, and this is a sweep. Leave it out.")
    return True


def read_hand_runs(roots: Sequence[Path], options: argparse.Namespace) -> list[HandRun]:
    from isaac_tune.by_hand.finding import RunFinder  # here, so that a sweep's comparison never waits for NumPy

    trainer = resolve([], options.trainer) if options.trainer else None
    finder = RunFinder(trainer, _with_progress_bar)
    runs = finder.runs_in(roots)
    if finder.unreadable:
        _warn(f"cannot read {listing(finder.unreadable)}.")
    for flaw in finder.flaws[:_MOST_FLAWS]:
        _warn(flaw)
    return runs


def read_hand_tables(folders: Sequence[str], options: argparse.Namespace) -> list[HandTable]:
    from isaac_tune.report.hand_tables import Wishes, hand_tables

    names: dict[Path, str] = {}
    roots = []
    for folder in folders:
        if is_sweep(folder):
            names |= _winner_and_defaults(SweepFolder.at(folder))
        else:
            roots.append(SweepFolder.at(folder).root)
    runs = read_hand_runs([*roots, *names], options)
    for log_dir, name in names.items():
        if not any(file.is_relative_to(log_dir) for run in runs for file in run.source_files):
            _warn(f"{name!r} is left out: no scalars were found in {log_dir}. Its trainer may need --trainer.")
    wishes = Wishes(
        baseline=options.baseline,
        rank_by=options.rank_by,
        mode=options.mode,
        show=options.show or (),
        step=_step(options.step),
        are_one_task={run.folder for run in runs} <= {*roots, *names},
        names=names,
    )
    return hand_tables(runs, wishes)


def _warn(text: str) -> None:
    print(printable(f"warning: {text}"), file=sys.stderr)


def _step(typed: str | None) -> float | None:
    try:
        step = None if typed is None else parse_number(typed)
    except ConfigError as error:
        raise ConfigError(f"--step: {error}") from None
    if step is not None and not 0 < step < 1e18:
        raise ConfigError(f"--step is {typed}. Give a step above 0, such as 1000.")
    return step


def _winner_and_defaults(folder: SweepFolder) -> dict[Path, str]:
    """The log folders of the runs that their scores are from, each with a name."""
    history = history_of(read_sweep(folder).state)
    best = best_first(history, 1)
    if not best:
        raise ConfigError(f"{folder.root} has no winner yet, so it has nothing to set beside the other runs.")
    defaults = history.scores.scored(history.defaults.runs) if history.defaults else []
    best_word = "best" if best[0].params else "best (the defaults)"
    names = {}
    for word, runs in (("defaults", defaults), (best_word, best[0].runs)):
        for run in runs:
            if run.result and run.result.log_dir:
                names[(folder.run(run.id).root / run.result.log_dir).resolve()] = f"{folder.root.name}: {word}"
    return names


def _with_progress_bar(folders: Sequence[list[Path]]) -> Iterable[list[Path]]:
    if not sys.stderr.isatty():
        return folders
    from rich.console import Console
    from rich.progress import track

    return track(folders, f"Reading {len(folders):,} folders", console=Console(stderr=True), transient=True)
