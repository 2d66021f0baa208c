"""`isaac-tune best`"""

from __future__ import annotations

import argparse
import sys

from isaac_tune.cli.view_flags import add_view_flags, read_view
from isaac_tune.errors import SweepFailedError
from isaac_tune.model import Outcome
from isaac_tune.report.python_lines import as_python
from isaac_tune.report.result import summarise
from isaac_tune.report.result_text import no_winner_text
from isaac_tune.report.winner import as_shell, as_yaml, checkpoint_of, play_line
from isaac_tune.text import listing, printable, shell_line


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
    add_view_flags(parser, can_show=False)


def execute(options: argparse.Namespace) -> int:
    stored = read_view(options.dir, options)
    result = summarise(stored)
    if result.best is None:
        if result.closest or any(run.outcome is Outcome.COMPLETED for run in result.runs):
            raise SweepFailedError("\n".join([no_winner_text(result), *result.warnings]))
        yet = " yet" if result.state == "running" else ""
        raise SweepFailedError(
            f"no run has completed{yet}, so there is no best one. "
            f"See `{shell_line(['isaac-tune', 'status', options.dir])}`."
        )
    sweep, params = stored.state.sweep, result.best.params
    if options.format == "command":
        print(shell_line(result.best.command))
    elif options.format == "checkpoint":
        print(checkpoint_of(result))
    elif options.format == "play":
        print(shell_line(play_line(stored.state, result)))
    elif options.format == "python":
        print(as_python(sweep, params))
    else:
        print(as_yaml(sweep, params) if options.format == "yaml" else as_shell(sweep, params))
    if options.format == "shell" and sweep.call(params).env:
        print("note: it also needs variables, which --format command shows.", file=sys.stderr)
    if options.format != "checkpoint" and (names := sweep.fixed_env_names):
        print(f"note: it also needs {listing(names)}, as `env` in the sweep file sets them.", file=sys.stderr)
    if options.format in ("checkpoint", "play") and result.longer_runs:
        places = sorted({str(run.dir.parent.parent) for run in result.longer_runs})
        print(f"note: runs that were trained for longer are in {listing(places)}.", file=sys.stderr)
    if result.state != "finished":
        print("note: the sweep has not finished; this is the best so far.", file=sys.stderr)
    if result.verdict and not result.best.params:
        print("note: the defaults won, so no searched argument is set.", file=sys.stderr)
    for warning in [*result.warnings, *(result.best.caveat or "").splitlines()]:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    return 0
