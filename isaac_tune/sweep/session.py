"""One invocation's hold on a sweep's folder: the claim, the journal, and what a run's folder needs."""

from __future__ import annotations

import os
import random
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from isaac_tune.config.sweep import Sweep
from isaac_tune.errors import ConfigError, IsaacTuneError
from isaac_tune.history.history import RECENT, history_of
from isaac_tune.history.scores import look_up, metrics_of
from isaac_tune.metrics.scoring import EnvSteps, Reducer
from isaac_tune.model import Cause, Outcome, RunPlan, RunResult
from isaac_tune.process.signals import StopRequest
from isaac_tune.project.snapshot import discard_snapshots, snapshot_folders
from isaac_tune.resources import JOB_VARIABLE
from isaac_tune.run.blame import as_interrupted
from isaac_tune.run.moment import metrics_again
from isaac_tune.run.spec import EvaluationSpec, RunSpec, Twin
from isaac_tune.store.driver_lock import DriverLock
from isaac_tune.store.journal import Journal
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import FORMAT_VERSION, encode, encode_result, encode_sweep
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.changes import Changes, revise, what_was_kept
from isaac_tune.sweep.evaluations import awaiting
from isaac_tune.sweep.learning import Teachers
from isaac_tune.sweep.longer_runs import LongerRun, LongerRuns
from isaac_tune.sweep.project_source import Project, ProjectSource
from isaac_tune.sweep.resume import must_restart, resolved_for, settle_open_runs
from isaac_tune.sweep.run_specs import RunSpecs, as_earlier
from isaac_tune.sweep.snapshot_choice import SnapshotChoice, SnapshotChooser, code_version
from isaac_tune.text import listing


def default_folder(name: str) -> Path:
    return Path("sweeps", re.sub(r"[^\w.+-]+", "_", name).strip("._")[:100] or "sweep")


def seed_for(state: SweepState, given: int | None, twins: Sequence[Twin] = ()) -> int:
    """The seed that was given, else the one that the sweep began with, else that of its likely twin, else a new one."""
    if given is not None:
        return given
    if state.has_begun:
        return state.seed
    seeds = [twin.seed for twin in twins if twin.seed is not None]
    return seeds[0] if seeds else random.SystemRandom().randrange(100_000)


@dataclass(frozen=True)
class Invocation:
    """What one command asks for, besides the sweep itself."""

    update_code: bool = False
    longer_runs: LongerRuns | None = None


@contextmanager
def open_session(
    sweep: Sweep,
    folder: SweepFolder,
    project_dir: Path,
    stop: StopRequest,
    invocation: Invocation | None = None,
    say: Callable[[str], None] = lambda _line: None,
) -> Iterator[Session]:
    """`say` gets a line before a long wait."""
    if folder.runs.exists() and not folder.journal.exists() and not folder.lock.exists():
        raise ConfigError(f"{folder.runs} exists, but is not a sweep's. Choose another --output_dir.")
    is_new = not folder.root.exists()
    with DriverLock(folder, stop.ask) as lock, closing(Journal(folder.journal, lock.clock, lock.is_lost)) as journal:
        if is_new:
            with suppress(OSError):  # so that neither `git add` nor a trainer's record of the code takes in the runs
                (folder.root / ".gitignore").write_text("*\n")
        try:
            session = Session(sweep, folder, journal, project_dir, invocation or Invocation(), say)
        except IsaacTuneError:
            if is_new and not journal.state.has_begun:  # a refusal leaves no folder behind
                shutil.rmtree(folder.root, ignore_errors=True)
            raise
        yield session


class Session:
    def __init__(
        self,
        sweep: Sweep,
        folder: SweepFolder,
        journal: Journal,
        project_dir: Path,
        invocation: Invocation,
        say: Callable[[str], None],
    ) -> None:
        state = journal.state
        self.longer_runs = invocation.longer_runs
        self.news: list[str] = []
        """What has changed since the last invocation, and what was kept."""
        self.sweep = resolved_for(sweep, state)
        if self.longer_runs:
            self.sweep = replace(self.sweep, longer_length=self.longer_runs.label)
        self.folder = folder
        self.journal = journal
        self._specs = RunSpecs(self.sweep, folder, project_dir)
        if self.longer_runs:
            consoles = [*state.consoles, *self.longer_runs.sweep.state.consoles]
            self._project = Project(self.sweep, self.longer_runs.sweep.folder, project_dir, consoles)
        else:
            self._project = Project(self.sweep, folder, project_dir, state.consoles)
        self._source: ProjectSource | None = None
        self._twins: Sequence[Twin] = ()
        settle_open_runs(journal, folder, self._spec_as_launched)
        self._last_id = max(map(int, [*state.all_runs, *folder.run_ids()]), default=0)
        self._open(project_dir, invocation.update_code, say)
        self._revise_hangs()
        self._reset_evaluations()
        self._retry_longer_runs()
        self._read_metrics_again()

    @property
    def state(self) -> SweepState:
        return self.journal.state

    def _open(self, project_dir: Path, update_code: bool, say: Callable[[str], None]) -> None:
        state = self.state
        first_kept = self.sweep.set_aside_before or 0
        if first_kept > self._last_id + 1:
            raise ConfigError(
                f"set_aside_before is {first_kept}, but this sweep's next run is {self._last_id + 1}. Lower it."
            )
        changes = None
        if state.runs and not self.longer_runs:  # longer runs have their settings from the sweep that they belong to
            changes = Changes(state, self.sweep, str(project_dir))
        self.is_restart = must_restart(state, changes, self.folder, self._can_continue)
        teachers = Teachers(self.sweep, project_dir, self.folder, state.warm_starts)
        before_snapshot = time.time()
        choice = self._choose_snapshot(update_code, say)
        snapshot = choice.source.snapshot
        is_new_snapshot = snapshot.folder.name != state.snapshot
        if state.created and not is_new_snapshot:
            before_snapshot = state.created
        warm_starts = teachers.teach(snapshot, before_snapshot, is_new_snapshot)
        self._twins = teachers.twins
        self.is_restart |= choice.starts_afresh
        if self.is_restart:
            changes = None
        revision = None
        if changes and changes.of_space:
            revision = encode(revise(state, self.sweep, self.folder))
        earlier_runs = list(state.runs)
        had_defaults = history_of(state).defaults is not None
        sweep_file = self.sweep.unrecorded.file
        relative_sweep_file = os.path.relpath(sweep_file, project_dir) if sweep_file else None
        new_code_from = self._last_id + 1 if choice.replaces_code else None
        self.journal.append(
            "open",
            format=FORMAT_VERSION,
            sweep=encode_sweep(self.sweep),
            seed=seed_for(state, self.sweep.seed, self._twins),
            project_dir=str(project_dir),
            afresh=self.is_restart,
            sweep_file=relative_sweep_file,
            revision=revision,
            guides=list(map(encode, warm_starts)),
            snapshot=snapshot.folder.name,
            new_code_from=new_code_from,
            job=os.environ.get(JOB_VARIABLE),
            consoles=sorted({*state.consoles, *self._project.consoles}),
        )
        self._source = choice.source
        self.news = list(choice.news)
        self.notes_on_learning = teachers.notes
        if choice.replaces_code and earlier_runs:
            self.news.append(_what_became_of(earlier_runs, state))
        self._discard_unused_snapshots(choice.source)
        if changes and (lines := changes.of_space + changes.of_search):
            self.news += [
                "The sweep has changed:",
                *(f"  {line}" for line in lines),
                *what_was_kept(state, had_defaults),
            ]

    def _choose_snapshot(self, update_code: bool, say: Callable[[str], None]) -> SnapshotChoice:
        chooser = SnapshotChooser(self._project, self.state, say)
        if self.longer_runs:
            choice = chooser.for_longer_runs(self.longer_runs.sweep.state.snapshot)
        else:
            choice = chooser.for_sweep(update_code, self.is_restart)
        choice.source.keep_inputs()
        return choice

    def _discard_unused_snapshots(self, source: ProjectSource) -> None:
        if self.longer_runs:
            return
        runs = [*self.state.set_aside.values(), *self.state.runs.values()]
        kept = {source.snapshot.folder.name, *(run.snapshot for run in runs if run.snapshot)}
        if any(folder.name not in kept for folder in snapshot_folders(self.folder.code)):
            self.journal.flush()  # until then, the journal on disk may name one of them
            discard_snapshots(self.folder.code, kept)

    def record_launch(self, plan: RunPlan, node: str) -> Run:
        self._last_id += 1
        if not self.ancestors(plan):
            plan = replace(plan, parent=None)
        longer = self._longer_run(plan)
        run = self._specs.new_run(f"{self._last_id:04d}", plan, longer.arguments if longer else None)
        assert self._source
        previous = next(reversed(self.state.runs.values()), None) or next(reversed(self.state.set_aside.values()), None)
        run.node, run.code = node, code_version(self._source.snapshot, previous, self._project)
        self.journal.append("launch", run=run.id, **run.launch_record())
        return self.state.runs[run.id]

    def record_end(self, run: Run, result: RunResult) -> None:
        """A second record for one run replaces the first."""
        self.journal.append("end", run=run.id, **encode_result(result))
        if result.outcome in (Outcome.COMPLETED, Outcome.FROZEN):
            self._revise_hangs()

    def spec_for(self, run: Run, cpus: float | None = None, gpus: float | None = None) -> RunSpec:
        history = history_of(self.state)
        earlier = [as_earlier(ancestor, self.folder) for ancestor in self.ancestors(run.plan)]
        length = None
        if longer := self._longer_run(run.plan):
            earlier = [*(replace(each, is_first=False) for each in earlier), longer.source]
            length = longer.length
        spec = self._specs.spec(run, self._source, history.launched[-RECENT:])
        trusts_length = spec.limits.trusts_length and not history.lengths.declared_is_wrong
        spec = replace(
            spec,
            limits=replace(spec.limits, trusts_length=trusts_length),
            earlier=earlier,
            length=length,
            learned_length=history.lengths.common_end(run),
            override_keys=() if history.completed else self.sweep.keys("hydra_args"),
            is_on_trial=not history.completed,
            cpus=cpus,
            gpus=gpus,
        )
        if not earlier and (twins := self._twins_of(run)):
            spec = self._specs.with_twins(spec, run, self._source, twins)
        origin = history_of(self.longer_runs.sweep.state) if self.longer_runs else history
        return self._specs.with_own_weights(spec, run, self._source, origin.own_weights(run.plan.task))

    def _twins_of(self, run: Run) -> list[Twin]:
        """Only the defaults' first run may be one that was started by hand."""
        history = history_of(self.state)
        if run.plan.params or self.longer_runs:
            return []
        if history.defaults and history.scores.scored(history.defaults.runs):
            return []
        return [twin for twin in self._twins if run.plan.seed in (twin.seed, None)]

    def ancestors(self, plan: RunPlan) -> list[Run]:
        """The runs that this plan may go on from."""
        return self.state.ancestors(plan) if self._can_continue else []

    @property
    def _can_continue(self) -> bool:
        profiles = self.sweep.profiles.possible
        return self.sweep.continue_runs and any(profile.resume_args for profile in profiles)

    def node_of_checkpoint(self, plan: RunPlan) -> str | None:
        if ancestors := self.ancestors(plan):
            return ancestors[0].node
        longer = self._longer_run(plan)
        return longer.node if longer else None

    def _longer_run(self, plan: RunPlan) -> LongerRun | None:
        return self.longer_runs.of(plan) if self.longer_runs else None

    def _spec_as_launched(self, run: Run) -> RunSpec:
        """This invocation's settings may yet be refused, so the last one's judge its runs."""
        if run.plan.task not in self.sweep.tasks:
            run = replace(run, plan=replace(run.plan, task=None))
        spec, earlier = self.spec_for(run), self.state.sweep
        return replace(
            spec,
            trainer=replace(spec.trainer, profile=earlier.profile),
            metric=earlier.metric,
            score=earlier.score,
            mode=earlier.mode,
            evaluation=EvaluationSpec(earlier.evaluate, (), None, ()) if earlier.evaluate else None,
        )

    def _reset_evaluations(self) -> None:
        if evaluate := self.sweep.evaluate:
            for run in list(self.state.runs.values()):
                if result := awaiting(run, evaluate):
                    self.journal.append("end", run=run.id, **encode_result(result))

    def _read_metrics_again(self) -> None:
        """Read a run's logs again for a named tag that it did not keep, or kept only the last point of."""
        names = self.sweep.named_metrics
        if not names:
            return
        for run in list(history_of(self.state).completed):
            assert run.result
            is_lacking = any(look_up(metrics_of(run), name) is None for name in names)
            is_old = run.result.score_step is None and run.result.evaluation is None and bool(run.curve.count)
            if not is_lacking and not is_old:
                continue
            step = run.result.score_step
            if step is None:
                step = Reducer(history_of(self.state).objective).at_end(run.curve, EnvSteps()).step
            if run.result.evaluation and run.result.checkpoint_step is not None:
                step = run.result.checkpoint_step
            metrics = metrics_again(self._spec_as_launched(run), run.result.started or run.launched, step)
            if metrics and metrics != run.result.metrics:
                self.journal.append("end", run=run.id, **encode_result(replace(run.result, metrics=metrics)))

    def _retry_longer_runs(self) -> None:
        """No other run can take the place of one that failed, so asking again tries again."""
        if not self.longer_runs:
            return
        for run in list(history_of(self.state).ended):
            if run.result and run.outcome not in (Outcome.COMPLETED, Outcome.DIVERGED) and self._longer_run(run.plan):
                reason = f"{run.outcome}, and was tried again: {run.result.reason}"
                self.record_end(run, as_interrupted(run.result, reason, Cause.SWEEP))

    def _revise_hangs(self) -> None:
        """The completed runs show where runs end, and with that which hangs came at the end."""
        history = history_of(self.state)
        for run in history.ended[-RECENT:]:
            if revised := history.lengths.revised_result(run):
                if self.sweep.evaluate:  # one that has turned out to be completed is evaluated next
                    revised = awaiting(replace(run, result=revised), self.sweep.evaluate) or revised
                self.journal.append("end", run=run.id, **encode_result(revised))


def _what_became_of(earlier_runs: list[str], state: SweepState) -> str:
    ranked = [run_id for run_id in earlier_runs if run_id in state.runs]
    if ranked:
        return f"As you asked, the runs of the old code ({listing(ranked)}) are ranked with those of the new."
    text = f"The runs of the old code ({listing(earlier_runs)}) are set aside: they stay on disk, but are not ranked."
    if state.sweep.longer_length:  # `continue` has no such flag
        return text
    return f"{text} To rank them with the new ones, run again with --set_aside_before 0."
