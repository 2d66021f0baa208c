"""`isaac-tune best`"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator

from isaac_tune.cli.view_flags import add_view_flags, read_view
from isaac_tune.errors import ConfigError, SweepFailedError
from isaac_tune.history.history import history_of
from isaac_tune.model import Outcome
from isaac_tune.report.python_lines import as_python
from isaac_tune.report.result import Best, SweepResult, summarise
from isaac_tune.report.result_text import no_winner_text
from isaac_tune.report.warnings import why_it_cannot_win
from isaac_tune.report.winner import (
    as_shell,
    as_yaml,
    checkpoint_of,
    command_of,
    notes_on_command,
    play_line,
)
from isaac_tune.store.state import Run, SweepState
from isaac_tune.store.stored_sweep import StoredSweep
from isaac_tune.text import listing, printable, shell_line

_FROM_VALUES = {"shell": as_shell, "yaml": as_yaml, "python": as_python}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument(
        "--format",
        choices=("shell", "yaml", "python", "command", "checkpoint", "play"),
        default="shell",
        help="the trainer's arguments quoted for a shell (the default), the same as YAML, "
        "as lines for the configuration class, "
        "the best run's whole command with its seed, the path of its checkpoint, or a command that plays that",
    )
    parser.add_argument("--run", metavar="ID", help="give this run in place of the best one")
    add_view_flags(parser, can_show=False)


def execute(options: argparse.Namespace) -> int:
    stored = read_view(options.dir, options)
    result = summarise(stored)
    if options.run is None:
        best = _winner(result, options.dir)
        run = stored.state.runs[best.run_id]
        remarks = _remarks_on_winner(result, best, options.format)
    else:
        run = _named_run(stored.state, options.run, options.format)
        remarks = _remarks_on_named_run(stored, run)
    print(_in_format(stored, run, options.format))
    for remark in [*_remarks_on_variables(stored.state, run, options.format), *remarks]:
        print(printable(remark), file=sys.stderr)
    return 0


def _winner(result: SweepResult, folder: str) -> Best:
    if result.best:
        return result.best
    if result.closest or any(run.outcome is Outcome.COMPLETED for run in result.runs):
        lines = [no_winner_text(result), *result.warnings]
        if result.closest:
            lines.append(f"To take the closest all the same, add --run {result.closest.run_id}.")
        raise SweepFailedError("\n".join(lines))
    yet = " yet" if result.state == "running" else ""
    status = shell_line(["isaac-tune", "status", folder])
    raise SweepFailedError(f"no run has completed{yet}, so there is no best one. See `{status}`.")


def _named_run(state: SweepState, typed: str, format_name: str) -> Run:
    run = state.find_run(typed)
    if run.id in state.before_restart:
        raise ConfigError(f"run {run.id} is from before the sweep was started afresh. Name a later one.")
    if format_name in _FROM_VALUES and run.is_outside and not _values_give_its_arguments(state, run):
        raise ConfigError(
            f"the sweep has changed since run {run.id}, and can no longer write all of its values. "
            "--format command gives the arguments that it really had."
        )
    return run


def _values_give_its_arguments(state: SweepState, run: Run) -> bool:
    written = state.sweep.arguments(run.plan.params, run.plan.seed, run.plan.task)
    return set(run.arguments.words) <= set(written.words)


def _in_format(stored: StoredSweep, run: Run, format_name: str) -> str:
    if format_name == "command":
        return shell_line(command_of(stored.state, run))
    if format_name == "checkpoint":
        return str(checkpoint_of(stored.folder, run))
    if format_name == "play":
        return shell_line(play_line(stored, run))
    return _FROM_VALUES[format_name](stored.state.sweep, run.plan.params)


def _remarks_on_variables(state: SweepState, run: Run, format_name: str) -> Iterator[str]:
    if format_name == "shell" and state.sweep.call(run.plan.params).env:
        yield "note: it also needs variables, which --format command shows."
    if format_name != "checkpoint" and (names := state.sweep.fixed_env_names):
        yield f"note: it also needs {listing(names)}, as `env` in the sweep file sets them."


def _remarks_on_winner(result: SweepResult, best: Best, format_name: str) -> Iterator[str]:
    if format_name in ("checkpoint", "play") and result.longer_runs:
        places = sorted({str(run.dir.parent.parent) for run in result.longer_runs})
        yield f"note: runs that were trained for longer are in {listing(places)}."
    if result.state != "finished":
        yield "note: the sweep has not finished; this is the best so far."
    if result.verdict and not best.params:
        yield "note: the defaults won, so no searched argument is set."
    for warning in [*result.warnings, *(best.caveat or "").splitlines()]:
        yield f"warning: {warning}"


def _remarks_on_named_run(stored: StoredSweep, run: Run) -> Iterator[str]:
    if reason := why_it_cannot_win(stored.state, history_of(stored.state), run):
        yield f"note: run {run.id} cannot win: {reason}."
    if not run.plan.params:
        yield f"note: run {run.id} has the defaults, so no searched argument is set."
    own_warnings = run.result.warnings if run.result else ()
    for warning in [*own_warnings, *notes_on_command(stored, run)]:
        yield f"warning: {warning}"
