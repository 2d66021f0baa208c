"""`learn_from`: other runs in this sweep's terms. The journal gets a copy, so that the sweep's folder stays whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from isaac_tune.by_hand.code import ProjectCode
from isaac_tune.by_hand.finding import holds_sweep
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.history.scores import metrics_of
from isaac_tune.model import Outcome, WarmStart
from isaac_tune.project.snapshot import Snapshot
from isaac_tune.run.spec import Twin
from isaac_tune.search.auto.rungs import Rungs, rank_scores
from isaac_tune.search.auto.settings import AutoSettings
from isaac_tune.space.coverage import in_terms_of
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import read_sweep
from isaac_tune.sweep.hand_teacher import MOST_PAST_RUNS, HandTeacher, past_run

_MOST_RUNS = 80


class Teachers:
    """Reads the folders at once, and raises `ConfigError`. A folder that is gone is replaced by its copy."""

    def __init__(
        self, sweep: ResolvedSweep, project_dir: Path, own: SweepFolder | None, copies: Sequence[WarmStart] = ()
    ) -> None:
        self._project_dir = project_dir
        self._teachers: list[WarmStart | _SweepTeacher | HandTeacher] = []
        self.twins: list[Twin] = []
        """The runs that may be the sweep's defaults run, the likeliest first. `teach` finds them."""
        self.notes: list[str] = []
        self._copies = copies
        copy_of = {copy.source: copy for copy in copies}
        for source in dict.fromkeys(sweep.learn_from):
            folder = SweepFolder.at(project_dir / Path(source).expanduser())
            try:
                if folder == own:
                    raise ConfigError(
                        f"{source} is this sweep's own folder. Remove it, or choose another --output_dir."
                    )
                kind = _SweepTeacher if holds_sweep(folder.root) else HandTeacher
                self._teachers.append(kind(source, folder.root, sweep))
            except ConfigError as error:
                if source not in copy_of:
                    raise ConfigError(f"learn_from: {error}", ("learn_from",)) from None
                self._teachers.append(copy_of[source])

    def teach(self, snapshot: Snapshot, taken: float, is_new: bool) -> list[WarmStart]:
        """`snapshot` has the sweep's code, and was not taken before `taken`. `is_new` if the copies had another."""
        warm_starts, code = [], None
        for teacher in self._teachers:
            if isinstance(teacher, HandTeacher):
                code = code or ProjectCode(self._project_dir, snapshot.manifest(), taken)
                warm_start = teacher.warm_start(code)
                if is_new:
                    self.notes += teacher.notes(code)
                else:
                    warm_start = self._with_known_code(warm_start)
                warm_starts.append(warm_start)
                self.twins += teacher.twins(code)
            elif isinstance(teacher, _SweepTeacher):
                warm_starts.append(teacher.warm_start(snapshot.id))
            else:
                warm_starts.append(_for_other_code(teacher, snapshot.id) if is_new else teacher)
        return warm_starts

    def _with_known_code(self, warm_start: WarmStart) -> WarmStart:
        """An edit of the project since then says nothing of the snapshot."""
        copied = [run for copy in self._copies for run in copy.past_runs]
        proven = [(run.params, run.result.setup, run.result.metrics) for run in copied if run.has_same_code]
        past_runs = []
        for run in warm_start.past_runs:
            is_proven = (run.params, run.result.setup, run.result.metrics) in proven
            past_runs.append(replace(run, has_same_code=True) if is_proven else run)
        return replace(warm_start, past_runs=past_runs)


def _for_other_code(copy: WarmStart, code_id: str) -> WarmStart:
    """What the copy says of the same code was about the snapshot before."""
    return replace(copy, past_runs=[replace(run, has_same_code=run.code == code_id) for run in copy.past_runs])


class _SweepTeacher:
    def __init__(self, source: str, root: Path, sweep: ResolvedSweep) -> None:
        self._source, self._sweep = source, sweep
        state = read_sweep(SweepFolder(root)).state
        history = history_of(state)
        if not history.scores.eligible:
            raise ConfigError(f"no run in {source} has completed, so it has nothing to teach. Remove it.")
        self._scores = rank_scores(history, Rungs(AutoSettings()))
        best_first = sorted(self._scores, key=self._scores.__getitem__, reverse=True)
        if len(best_first) > _MOST_RUNS:
            half = _MOST_RUNS // 2
            best_first = best_first[:half] + best_first[half :: len(best_first) // half + 1]
        if not any(in_terms_of(sweep.space, run.plan.params) for run in best_first):
            raise ConfigError(f"{source} searched none of this sweep's keys, so it has nothing to teach. Remove it.")
        self._values = {}
        for run in best_first:
            if values := in_terms_of(sweep.space, {**state.sweep.space.fixed, **(run.dumped or {}), **run.plan.params}):
                self._values[run] = values

    def warm_start(self, code_id: str) -> WarmStart:
        scores = [round(self._scores[run], 3) for run in self._values]
        past_runs = []
        for run in self._with_terms():
            assert run.result
            result = replace(run.result, metrics=metrics_of(run))
            code = run.code.id if run.code else None
            past_runs.append(past_run(self._sweep, self._values[run], result, code, has_same_code=code == code_id))
        return WarmStart(self._source, list(self._values.values()), scores, past_runs)

    def _with_terms(self) -> list[Run]:
        if not self._sweep.weight_keys:
            return []
        sound = [run for run in self._values if run.outcome in (Outcome.COMPLETED, Outcome.STOPPED)]
        with_terms = [run for run in sound if run.result and run.result.terms]
        return with_terms[:MOST_PAST_RUNS]
