"""`isaac-tune check`"""

from __future__ import annotations

import argparse
from pathlib import Path

from isaac_tune.cli.sweep_flags import add_file_flags, add_sweep_flags, is_python_sweep, load_yaml_sweep
from isaac_tune.errors import IsaacTuneError
from isaac_tune.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_flags(parser)
    parser.add_argument("--patience", metavar="TIME", default="30", help="how long the metric may lag other scalars")
    add_sweep_flags(parser)


def execute(options: argparse.Namespace) -> int:
    from isaac_tune.check.overrides import CheckMessage
    from isaac_tune.check.preflight import Check
    from isaac_tune.check.short_run import remove_scratch_folder, scratch_folder
    from isaac_tune.config.program import require_program
    from isaac_tune.config.sweep import resolved
    from isaac_tune.inputs.units import parse_duration
    from isaac_tune.notify.services import resolved_urls, send
    from isaac_tune.project.snapshot import discard_snapshots
    from isaac_tune.sweep.learning import Teachers

    def say(message: CheckMessage) -> None:
        print(f"{message.kind + ':':<10}" + printable(message.text).replace("\n", "\n" + " " * 10), flush=True)

    if is_python_sweep(options):
        from isaac_tune.compat.python_sweep import load_python_sweep

        loaded = load_python_sweep(options)
        sweep, project_dir = resolved(loaded.sweep), loaded.launcher.project_dir
        for note in loaded.notes:
            say(CheckMessage("warning" if note.startswith("warning") else "note", note.partition(": ")[2]))
    else:
        sweep, project_dir = resolved(load_yaml_sweep(options)), Path.cwd()
        for note in sweep.unrecorded.notes:
            say(CheckMessage("note", note))
    require_program(sweep, project_dir)
    Teachers(sweep, project_dir, own=None)
    if sweep.unrecorded.notify:
        body = "`isaac-tune check` sent this. The verdict, a failure or a stall will come the same way."
        problems = send(resolved_urls(sweep.unrecorded.notify), f"Sweep {sweep.name}: a test", body, "info")
        for problem in problems:
            say(CheckMessage("warning", problem))
        if not problems:
            say(CheckMessage("note", "notify: a test message was sent."))
    patience, folder = parse_duration(options.patience), scratch_folder()
    check = Check(sweep, folder, project_dir, patience, say)
    try:
        check.run()
    except IsaacTuneError:
        remove_scratch_folder(folder)
        raise
    except OSError as error:
        raise IsaacTuneError(f"cannot start the trainer in {folder.root}: {error}") from None
    discard_snapshots(folder.code)
    kinds = {message.kind for message in check.messages}
    if "failed" not in kinds:  # otherwise the message points into it
        remove_scratch_folder(folder)
    if "mistake" in kinds:
        return 2
    return 1 if "failed" in kinds else 0
