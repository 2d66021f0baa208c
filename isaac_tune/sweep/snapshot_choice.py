"""Which snapshot an invocation trains: the sweep's own, or a new one. And what that means for the earlier runs."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.model import CodeVersion, Outcome
from isaac_tune.project.snapshot import MOST_NAMES, Snapshot, code_id_of, open_snapshot, read_manifest
from isaac_tune.project.survey import Survey
from isaac_tune.resources import JOB_VARIABLE
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.project_source import Project, ProjectSource
from isaac_tune.text import count, listing, size_text

_SIZE_THAT_TAKES_A_WHILE = 256 * 2**20
_MOST_NAMES_SHOWN = 12


@dataclass(frozen=True)
class SnapshotChoice:
    source: ProjectSource
    news: list[str] = field(default_factory=list)
    starts_afresh: bool = False
    replaces_code: bool = False
    """Whether the earlier runs trained other code, and so are not to be ranked with the later ones."""


class SnapshotChooser:
    """Its methods raise `ConfigError` or `StorageError`."""

    def __init__(self, project: Project, state: SweepState, say: Callable[[str], None]) -> None:
        self._project, self._state, self._say = project, state, say
        self._survey: Survey = project.survey()

    def for_sweep(self, update_code: bool, is_restart: bool) -> SnapshotChoice:
        state = self._state
        if state.snapshot is None:
            return self._first_snapshot(is_restart)
        if _is_requeue(state):
            return self._going_on_with(self._open(state.snapshot) or self._take_again(state.snapshot))
        if is_restart or not state.runs:
            return SnapshotChoice(self._take())
        kept = self._open(state.snapshot)
        if kept is None and (update_code or _has_only_failed(state)):
            source = self._take()
            return SnapshotChoice(source, replaces_code=source.snapshot.id != code_id_of(state.snapshot))
        if kept is None:
            return self._going_on_with(self._take_again(state.snapshot))
        if _has_only_failed(state) and (differences := kept.differences(self._survey)):
            news = f"Every run so far has failed, so the sweep takes your changes: {_names(differences)}."
            return SnapshotChoice(self._take(), [news], starts_afresh=True)
        return self._updated(kept) if update_code else self._going_on_with(kept)

    def for_longer_runs(self, sweeps_snapshot: str | None) -> SnapshotChoice:
        """If their sweep is too old to have a snapshot, the longer runs keep one of their own."""
        own = self._state.snapshot
        name = sweeps_snapshot or own
        if name is None:
            return SnapshotChoice(self._take(), ["The sweep has no snapshot, so these train the project as it is now."])
        source = self._open(name) or self._take_again(name)
        differences = source.differences(self._survey)
        replaces_code = own is not None and code_id_of(own) != source.snapshot.id
        return SnapshotChoice(source, [_waiting_edits(differences)] if differences else [], replaces_code=replaces_code)

    def _first_snapshot(self, is_restart: bool) -> SnapshotChoice:
        source = self._take()
        if is_restart or not self._state.runs:
            return SnapshotChoice(source)
        news = "The sweep had no snapshot, so it takes one of the project as it is now. Its runs stay ranked."
        return SnapshotChoice(source, [news])

    def _going_on_with(self, kept: ProjectSource) -> SnapshotChoice:
        news = []
        if not _is_requeue(self._state):
            scripts = kept.take_evaluation_scripts(self._survey, only_new=not _has_no_evaluation_worked(self._state))
            if scripts:
                news.append(f"Evaluations now use {_names(scripts)} as it is in the project.")
        if differences := kept.differences(self._survey):
            news += [_waiting_edits(differences), "To train the project as it is now, add --update_code."]
        return SnapshotChoice(kept, news)

    def _updated(self, kept: ProjectSource) -> SnapshotChoice:
        differences = kept.differences(self._survey)
        if not differences:
            return SnapshotChoice(kept, ["--update_code: nothing has changed since the snapshot, so all runs count."])
        news = f"The sweep now trains the project as it is. What has changed: {_names(differences)}."
        return SnapshotChoice(self._take(), [news], replaces_code=True)

    def _open(self, name: str) -> ProjectSource | None:
        snapshot = open_snapshot(self._project.folder.code / name)
        if snapshot is None or not snapshot.is_whole():
            return None
        return ProjectSource(self._project, snapshot)

    def _take(self) -> ProjectSource:
        survey = self._survey
        survey.require_within_limit()
        if survey.size >= _SIZE_THAT_TAKES_A_WHILE:
            self._say(
                f"Taking a snapshot of the project: {count(len(survey.files), 'file')}, {size_text(survey.size)}."
            )
        return self._project.take_snapshot(survey)

    def _take_again(self, name: str) -> ProjectSource:
        source = self._take()
        if source.snapshot.id != code_id_of(name):
            raise ConfigError(
                f"the sweep's snapshot, {self._project.folder.code / name}, is gone or was altered, and the project "
                "has changed since. Restore either one, or go on with the project as it is now: run --update_code."
            )
        return source


def code_version(snapshot: Snapshot, previous: Run | None, project: Project) -> CodeVersion:
    """The code version of the run that follows `previous`."""
    changed: list[str] = []
    if previous and previous.code and previous.code.id != snapshot.id:
        before, now = read_manifest(project.folder.code, previous.code.id), snapshot.manifest()
        changed = sorted(path for path in before.keys() | now.keys() if before.get(path) != now.get(path))
        if previous.snapshot is None:  # its list has other files and hashes, so only an edit's time tells
            listed = [path for path in changed if path in before]
            changed = [path for path in listed if _was_edited(project, path, previous.launched)]
    return CodeVersion(
        id=snapshot.id, commit=snapshot.commit, uncommitted=snapshot.uncommitted, changed=changed[:MOST_NAMES]
    )


def _was_edited(project: Project, path: str, since: float) -> bool:
    file = project.path / path
    return not file.exists() or file.stat().st_mtime > since


def _is_requeue(state: SweepState) -> bool:
    """Whether a scheduler has started the command again. Nobody has then decided to train today's code."""
    if os.environ.get("SLURM_RESTART_COUNT", "0") not in ("", "0"):
        return True
    return state.job is not None and state.job == os.environ.get(JOB_VARIABLE)


def _has_only_failed(state: SweepState) -> bool:
    """Runs that a stop cut off do not count, unless they had begun to train."""
    interrupted = state.with_outcome(Outcome.INTERRUPTED)
    failed = [run for run in state.runs.values() if run.outcome in (Outcome.CRASHED, Outcome.NO_LOGS)]
    if not failed or len(failed) + len(interrupted) < len(state.runs) or history_of(state).scores.eligible:
        return False
    return state.closed == "failed" or not any(run.curve.count for run in interrupted)


def _has_no_evaluation_worked(state: SweepState) -> bool:
    evaluated = []
    for run in state.runs.values():
        if run.result and run.result.evaluation:
            evaluated.append(run)
    return bool(evaluated) and all(run.lacks_evaluation for run in evaluated)


def _waiting_edits(differences: list[str]) -> str:
    return f"Runs train the sweep's snapshot of the project. What differs from it now: {_names(differences)}."


def _names(differences: list[str]) -> str:
    return listing(differences, _MOST_NAMES_SHOWN)
