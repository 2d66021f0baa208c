"""Taking a run that was started by hand for the sweep's defaults run, once a short start has shown that it is one."""

from __future__ import annotations

import contextlib
import re
import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from isaac_tune.model import Outcome, RunResult
from isaac_tune.process.console import OutputScanner
from isaac_tune.process.tree import Exit
from isaac_tune.run.curve_reader import CurveReader, replay
from isaac_tune.run.outcome import Evidence, judge_exit
from isaac_tune.run.results import build_result, store_result
from isaac_tune.run.resume_point import Lineage, write_lineage
from isaac_tune.run.spec import RunSpec, Twin
from isaac_tune.sources.files import open_source
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.records import setup_id

_POINTS_OF_PROOF = 3
_MOST_SCALARS = 50_000

_Start = dict[str, list[tuple[int, float]]]
"""Each tag's first steps and values."""


def has_shown_enough(reader: CurveReader, twins: Sequence[Twin]) -> bool:
    if not reader.latest:
        return False
    return reader.curve.count >= _POINTS_OF_PROOF or not _with_same_settings(reader, twins)


def proven_twin(reader: CurveReader, twins: Sequence[Twin]) -> Twin | None:
    """A dump leaves out flags, variables and packages. Scalars that are equal to the last bit cover those too."""
    if reader.curve.count < _POINTS_OF_PROOF:
        return None
    ours = _start_of(reader.source_files, reader.setup.profile)
    if all(map(_is_flat, ours.values())):  # any run may begin so
        return None
    for twin in _with_same_settings(reader, twins):
        theirs = _start_of(twin.source_files, reader.setup.profile)
        if all(_begins_alike(points, theirs.get(tag, [])) for tag, points in ours.items()):
            return twin
    return None


def adopt(spec: RunSpec, twin: Twin, began: float) -> RunResult | None:
    """The run is copied and judged like any other, so it can be played and continued. None if anything is amiss."""
    folder = spec.folder
    if folder.root.is_relative_to(twin.folder):  # the copy would never end
        return None
    is_in_project = twin.folder.is_relative_to(spec.project_dir)
    place = twin.folder.relative_to(spec.project_dir) if is_in_project else Path(*twin.folder.parts[1:][-4:])
    with contextlib.suppress(OSError):
        shutil.copytree(twin.folder, folder.work / place, symlinks=True)
        write_lineage(folder, Lineage(trained_from=twin.started))
        reader = replay(spec, twin.started)
        evidence = Evidence(
            reader,
            OutputScanner(None, {}),
            found_files=True,
            needs_metric=spec.needs_metric,
            end_lines=[],
            trusts_length=spec.limits.trusts_length,
            has_exited=True,
        )
        result = build_result(spec, evidence, judge_exit(evidence, Exit(0)), 0, began, time.time())
        lacks_checkpoint = result.checkpoint is None and (reader.setup.profile.is_library or spec.evaluation)
        if result.outcome is Outcome.COMPLETED and not result.warnings and not lacks_checkpoint:
            folder.output.write_text(f"This run was started by hand, and was copied from {twin.folder}.\n")
            result = replace(result, adopted_from=str(twin.folder))
            store_result(spec, result)
            return result
    shutil.rmtree(folder.work, ignore_errors=True)
    folder.lineage.unlink(missing_ok=True)
    return None


def _with_same_settings(reader: CurveReader, twins: Sequence[Twin]) -> list[Twin]:
    settings_id = setup_id(reader.setup.settings, ())
    return [twin for twin in twins if twin.settings_id == settings_id]


def _start_of(paths: Iterable[Path], profile: Profile) -> _Start:
    start: _Start = {}
    for path in sorted(paths):
        for _, tag, step, value in islice(open_source(path, profile.scalars).read_new(final=True), _MOST_SCALARS):
            start.setdefault(tag, []).append((step, value))
    counts_time = re.compile(profile.timing_tags or "(?!)")
    return {tag: points for tag, points in start.items() if not counts_time.search(tag)}


def _is_flat(points: list[tuple[int, float]]) -> bool:
    return len({value for _, value in points}) == 1


def _begins_alike(ours: list[tuple[int, float]], theirs: list[tuple[int, float]]) -> bool:
    """As text, in which NaN equals NaN."""
    shared = min(len(ours), len(theirs))
    return shared > 0 and repr(ours[:shared]) == repr(theirs[:shared])
