"""`isaac-tune diagnose`"""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from isaac_tune.cli.hand_flags import add_trainer_flag, are_all_sweeps, is_sweep, read_hand_runs
from isaac_tune.errors import ConfigError
from isaac_tune.model import Finding
from isaac_tune.report.diagnosis import (
    RunFinding,
    diagnosis_lines,
    findings_of_run,
    roles_of_runs,
    run_finding,
    weightiest_first,
)
from isaac_tune.report.status import json_text
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import StoredSweep, read_sweep
from isaac_tune.text import count, listing, printable


@dataclass
class _Diagnosis:
    findings: list[RunFinding] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    """All that were looked at."""
    too_short: list[str] = field(default_factory=list)
    """Those that have logged too little to tell anything."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="a run's folder, a folder of runs, or a sweep's")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON, the weightiest first")
    add_trainer_flag(parser)


def execute(options: argparse.Namespace) -> int:
    folder = SweepFolder.at(options.dir)
    above = SweepFolder(folder.root.parent.parent)
    if are_all_sweeps([options.dir], options):
        stored = read_sweep(folder)
        diagnosis = _of_sweep(stored, list(stored.state.runs.values()))
    elif folder.root.parent == above.runs and is_sweep(str(above.root)):
        stored = read_sweep(above)
        diagnosis = _of_sweep(stored, [stored.state.find_run(folder.root.name)])
    else:
        diagnosis = _of_hand_runs(folder.root, options)
    diagnosis.findings = weightiest_first(diagnosis.findings)
    print(json_text(diagnosis) if options.json else printable(_as_text(diagnosis)))
    return 0


def _of_hand_runs(root: Path, options: argparse.Namespace) -> _Diagnosis:
    from isaac_tune.diagnosis.diagnose import can_tell, diagnose  # here, so that --help does not wait for NumPy

    diagnosis = _Diagnosis()
    for run in reversed(read_hand_runs([root], options)):
        name = os.path.normpath(os.path.join(options.dir, os.path.relpath(run.folder, root)))
        signals = run.own_signals()
        diagnosis.runs.append(name)
        diagnosis.findings += [run_finding(finding, name) for finding in diagnose(signals)]
        if not can_tell(signals):
            diagnosis.too_short.append(name)
    return diagnosis


def _of_sweep(stored: StoredSweep, runs: list[Run]) -> _Diagnosis:
    from isaac_tune.diagnosis.diagnose import FEWEST_POINTS

    diagnosis, roles = _Diagnosis(), roles_of_runs(stored.state)
    for run in runs:
        lacks_findings = run.result is not None and run.result.findings is None
        findings = _from_logs(stored, run) if lacks_findings else None
        of_run = findings_of_run(stored.state, stored.folder, run, roles.get(run), findings)
        diagnosis.runs.append(run.id)
        diagnosis.findings += of_run
        is_unread = lacks_findings and findings is None
        least_points = FEWEST_POINTS if run.result else 2 * FEWEST_POINTS
        if not of_run and (is_unread or run.curve.count < least_points):
            diagnosis.too_short.append(run.id)
    return diagnosis


def _from_logs(stored: StoredSweep, run: Run) -> list[Finding] | None:
    """For a run that was interrupted, or that an older release ran. None if its logs are not here."""
    from isaac_tune.by_hand.finding import RunFinder
    from isaac_tune.diagnosis.diagnose import diagnose

    sweep = stored.state.sweep
    with contextlib.suppress(ConfigError):
        finder = RunFinder(sweep.profiles if sweep.trainer else None)
        return diagnose(finder.runs_in([stored.folder.run(run.id).work])[-1].own_signals())
    return None


def _as_text(diagnosis: _Diagnosis) -> str:
    lines = diagnosis_lines(diagnosis.findings, shutil.get_terminal_size((120, 24)).columns)
    with_findings = {finding.run for finding in diagnosis.findings}
    long_enough = [run for run in diagnosis.runs if run not in diagnosis.too_short]
    sound = [run for run in long_enough if run not in with_findings]
    closing = []
    if sound:
        closing.append(f"No known fault in {count(len(sound), 'run')}: {listing(sound, 3)}.")
    if diagnosis.too_short:
        closing.append(f"Too few scalars to tell: {listing(diagnosis.too_short, 3)}.")
    if not diagnosis.runs:
        closing.append("The sweep has no run yet.")
    if lines and closing:
        lines.append("")
    return "\n".join([*lines, *closing])
