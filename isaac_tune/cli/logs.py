"""`isaac-tune logs`"""

from __future__ import annotations

import argparse
import codecs
import io
import sys
import time

from isaac_tune.errors import IsaacTuneError, StorageError
from isaac_tune.process.console import LogFollower
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import SweepFollower
from isaac_tune.text import indent, printable, without_escapes

_SECONDS_BETWEEN_LOOKS = 0.3
_SECONDS_TO_APPEAR = 60.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument("run", metavar="ID", help="the run, such as 7 or 0007")
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing until the run ends")


def execute(options: argparse.Namespace) -> int:
    folder = SweepFolder.at(options.dir)
    sweep = SweepFollower(folder)
    state = sweep.look().state
    run = state.find_run(options.run)
    path = folder.run(run.id).output
    log = LogFollower(path, state.sweep.max_output_size)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), translate=True)
    while True:
        goes_on = options.follow and run.result is None  # asked before the read, so that its last lines are not missed
        try:
            for piece in iter(log.read, b""):
                print(printable(without_escapes(decoder.decode(piece))), end="", flush=True)
        except FileNotFoundError:
            if not goes_on or time.time() > run.launched + _SECONDS_TO_APPEAR:
                raise _not_here(run, folder) from None
        except OSError as error:
            raise StorageError(f"cannot read {path}: {error.strerror}.") from None
        if not goes_on:
            break
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        run = sweep.look().state.find_run(run.id)
    print(printable(decoder.decode(b"", final=True)), end="", flush=True)
    if options.follow:
        print(f"Run {run.id} has ended: {run.outcome}.", file=sys.stderr)
    return 0


def _not_here(run: Run, folder: SweepFolder) -> IsaacTuneError:
    message = f"{folder.run(run.id).output} is not there. The run has not begun, or only the node {run.node} has it."
    if run.latest and run.latest.last_lines:
        message += f"\nIts last lines:\n{indent(run.latest.last_lines)}"
    return IsaacTuneError(message)
