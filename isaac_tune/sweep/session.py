"""One invocation's hold on a sweep's folder: the claim, the journal, and what a run's folder needs."""

from __future__ import annotations

import os
import random
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from isaac_tune.config.sweep import Sweep, describe_sweep, trainer_of
from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.model import Outcome, RunPlan, RunResult
from isaac_tune.process.signals import StopRequest
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.driver_lock import DriverLock
from isaac_tune.store.journal import Journal
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import FORMAT_VERSION, encode_plan, encode_result
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.resume import must_restart, settle_open_runs
from isaac_tune.sweep.run_specs import RunSpecs


def default_folder(name: str) -> Path:
    return Path("sweeps", re.sub(r"[^\w.+-]+", "_", name).strip("._")[:100] or "sweep")


def require_program(sweep: Sweep, project_dir: Path) -> None:
    """For a sweep that runs on this machine alone."""
    program = (sweep.container or sweep.command)[0]
    path = str(project_dir / program) if "/" in program else program
    if shutil.which(path, path=sweep.env.get("PATH")):
        return
    if os.path.isfile(project_dir / program):
        fix = "Put its interpreter before it, as in `python train.py`, or make it executable and start it with ./"
    else:
        fix = "Activate the trainer's environment first, or give the program's full path"
    raise ConfigError(f"command: cannot run {program!r}. {fix}.", ("command",))


def seed_for(state: SweepState, given: int | None) -> int:
    """The seed that was given, else the one that the sweep began with, else a new one."""
    if given is not None:
        return given
    return state.seed if state.settings else random.SystemRandom().randrange(100_000)


@contextmanager
def open_session(sweep: Sweep, folder: SweepFolder, project_dir: Path, stop: StopRequest) -> Iterator[Session]:
    if folder.runs.exists() and not folder.journal.exists() and not folder.lock.exists():
        raise ConfigError(f"{folder.runs} exists, but is not a sweep's. Choose another --output_dir.")
    with DriverLock(folder, stop.set), closing(Journal(folder.journal)) as journal:
        yield Session(sweep, folder, journal, project_dir)


class Session:
    def __init__(self, sweep: Sweep, folder: SweepFolder, journal: Journal, project_dir: Path) -> None:
        self.sweep, self.folder, self.journal, self.project_dir = sweep, folder, journal, project_dir
        self._specs = RunSpecs(sweep, folder, project_dir)
        state, settings = journal.state, describe_sweep(sweep)
        settle_open_runs(journal, folder, self._spec_as_launched)
        self.is_restart = must_restart(state, settings, folder)
        journal.append(
            "open",
            format=FORMAT_VERSION,
            sweep=settings,
            seed=seed_for(state, sweep.seed),
            project_dir=str(project_dir),
            afresh=self.is_restart,
        )
        self._last_id = max(map(int, [*state.runs, *state.set_aside, *folder.run_ids()]), default=0)
        self._learn_length(state.runs.values())

    @property
    def state(self) -> SweepState:
        return self.journal.state

    def record_launch(self, plan: RunPlan, node: str) -> Run:
        self._last_id += 1
        run_id = f"{self._last_id:04d}"
        command = self._specs.command(plan)
        self.journal.append("launch", run=run_id, **encode_plan(plan), command=command, node=node)
        return self.state.runs[run_id]

    def record_end(self, run: Run, result: RunResult) -> None:
        self.journal.append("end", run=run.id, **encode_result(result))
        is_first_to_complete = result.outcome is Outcome.COMPLETED and history_of(self.state).usual_end(run)[1] == 1
        self._learn_length(self.state.runs.values() if is_first_to_complete else [run])

    def spec_for(self, run: Run, cpus: float | None = None, gpus: float | None = None) -> RunSpec:
        history = history_of(self.state)
        end, witnesses = history.usual_end(run)
        keys = () if history.completed else trainer_of(self.sweep).keys("hydra_args")
        return replace(
            self._specs.spec(run), expected_end=end if witnesses > 1 else None, override_keys=keys, cpus=cpus, gpus=gpus
        )

    def _spec_as_launched(self, run: Run) -> RunSpec:
        """This invocation's settings may yet be refused, so the last one's judge its runs."""
        return replace(self.spec_for(run), metric=self.state.settings["metric"], score=self.state.settings["score"])

    def _learn_length(self, runs: Iterable[Run]) -> None:
        """Where a trainer declares no length, the completed runs show it, and with it which hangs came at the end."""
        history = history_of(self.state)
        for run in [run for run in runs if run.outcome is Outcome.FROZEN and run.length is None]:
            if run.result and run.score is not None and run.curve.steps[-1] == history.usual_end(run)[0]:
                reason = "got as far as the completed runs, then hung and was ended"
                result = replace(run.result, outcome=Outcome.COMPLETED, reason=reason)
                self.journal.append("end", run=run.id, **encode_result(result))
