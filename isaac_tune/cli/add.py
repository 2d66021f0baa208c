"""`isaac-tune add`"""

from __future__ import annotations

import argparse

from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.requests import ask_driver
from isaac_tune.store.stored_sweep import read_sweep
from isaac_tune.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "isaac-tune add DIR [RUN] KEY=VALUE..."
    parser.add_argument("dir", metavar="DIR", help="the sweep's folder")
    parser.add_argument(
        "words",
        metavar="[RUN] KEY=VALUE",
        nargs=argparse.REMAINDER,
        help="searched keys, whole or by a unique ending. The others are those of RUN, or the trainer's defaults",
    )


def execute(options: argparse.Namespace) -> int:
    from isaac_tune.history.durations import has_time_for_a_run
    from isaac_tune.report.wording import params_text
    from isaac_tune.sweep.steering import read_hunch, remarks_on

    folder = SweepFolder.at(options.dir)
    stored = read_sweep(folder)
    state = stored.state
    params = read_hunch(state, options.words)
    answer = ask_driver(folder, kind="add", words=options.words)
    values = params_text(params, state.sweep.space.varied_keys)
    kept = f"Kept {values}. No driver has answered, so it runs first when the sweep is resumed."
    if not has_time_for_a_run(state, stored.seconds):
        kept += " Raise time_budget for that: too little of it is left."
    print(printable("\n".join([answer or kept, *remarks_on(state, params)])))
    return 0
