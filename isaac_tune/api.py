"""Running a sweep from start to result."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from isaac_tune.config.advice import advice_on
from isaac_tune.config.program import require_program
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.config.sweep import Sweep, resolved
from isaac_tune.config.sweep_file import load_sweep
from isaac_tune.errors import IsaacTuneError, SweepFailedError
from isaac_tune.history.history import history_of
from isaac_tune.notify.notifier import notifying
from isaac_tune.process.signals import StopRequest
from isaac_tune.project.snapshot import snapshot_works
from isaac_tune.report.live import Display, open_display
from isaac_tune.report.loggers.mlflow import MlflowLog
from isaac_tune.report.loggers.tensorboard import TensorBoardLog
from isaac_tune.report.observers import Observer
from isaac_tune.report.result import SweepResult, summarise
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import StoredSweep
from isaac_tune.sweep.allocation import resources_for
from isaac_tune.sweep.driver import Driver
from isaac_tune.sweep.session import Invocation, Session, default_folder, open_session
from isaac_tune.text import count

if TYPE_CHECKING:
    from isaac_tune.cluster.connection import Cluster

_RESTARTS_WITHOUT_PROGRESS = 3


def run_sweep(
    sweep: Sweep | str | os.PathLike[str],
    output_dir: str | os.PathLike[str] | None = None,
    *,
    ray_address: str | None = None,
    mlflow_uri: str | None = None,
    quiet: bool = False,
    update_code: bool = False,
) -> SweepResult:
    """Run a sweep, or the sweep file at a path, in the current directory; resume it if `output_dir` holds it already.

    Without `ray_address`, it uses the Ray that this program is connected to, or else starts a private one.
    With `update_code`, a resumed sweep trains the project as it is now, and sets its earlier runs aside.
    Raises `ConfigError`, `SweepFailedError` or `SweepInterrupted`; `read_result` still reads what was done.
    """
    sweep = sweep if isinstance(sweep, Sweep) else load_sweep(sweep)
    folder = SweepFolder.at(output_dir or default_folder(sweep.name))
    with closing(Display() if quiet else open_display()) as display:
        observers = [MlflowLog(mlflow_uri, sweep.name, {}, display)] if mlflow_uri else []
        return conduct_sweep(sweep, folder, Path.cwd(), ray_address, display, observers, Invocation(update_code))


def conduct_sweep(
    sweep: Sweep,
    folder: SweepFolder,
    project_dir: Path,
    ray_address: str | None,
    display: Display,
    observers: Sequence[Observer],
    invocation: Invocation | None = None,
) -> SweepResult:
    stop = StopRequest()
    with notifying(resolved(sweep), folder, display, stop) as notifier, stop.listening():
        if ray_address is None:
            home = folder
            if invocation and invocation.longer_runs:
                home = invocation.longer_runs.sweep.folder
            require_program(resolved(sweep), project_dir, snapshot_works(home.code))
        with open_session(sweep, folder, project_dir, stop, invocation, display.note) as session:
            _greet(session, display)
            for note in session.sweep.unrecorded.notes:
                display.note(f"note: {note}")
            if not session.longer_runs:
                for warning in advice_on(session.sweep, project_dir):
                    display.note(f"warning: {warning}")
            all_observers: list[Observer] = [TensorBoardLog(folder), *observers]
            if notifier:
                all_observers.append(notifier)
            _drive(session, ray_address, display, stop, all_observers)
        state = session.state
        result = summarise(StoredSweep(folder, state, state.closed or "finished", state.seconds))
        if notifier:
            notifier.tell_result(result)
    return result


def _drive(
    session: Session, ray_address: str | None, display: Display, stop: StopRequest, observers: Sequence[Observer]
) -> None:
    sweep = session.sweep
    driver = Driver(session, display, stop, observers)
    with ExitStack() as cleanup:
        for observer in observers:
            observer.sweep_started(session.state)
            cleanup.callback(observer.sweep_ended)
        try:
            if driver.has_work():
                _drive_on_ray(driver, session, ray_address, display, stop, cleanup)
            elif session.news:
                limits = [key for key in ("num_samples", "compute_budget", "time_budget") if getattr(sweep, key)]
                display.note(f"No run is left to make. To try more, raise {' and '.join(limits) or 'num_samples'}.")
        except IsaacTuneError as error:
            driver.abort(error)
        driver.finish()  # before Ray shuts down, which can take long or fail


def _greet(session: Session, display: Display) -> None:
    place, earlier = session.folder.root, len(session.state.runs)
    if session.longer_runs:
        for run in session.longer_runs.runs:
            display.note(f"Training run {run.source.id} on to step {run.length:,}, in {place}.")
        for reason in session.longer_runs.left_out:
            display.note(f"warning: {reason}")
    elif session.is_restart:
        display.note(f"Starting {session.sweep.name} afresh in {place}: it has no run worth keeping.")
    elif earlier:
        display.note(f"Resuming {session.sweep.name} in {place} after {count(earlier, 'run')}.")
    else:
        display.note(f"Starting {session.sweep.name} in {place}, with seed {session.state.seed}.")
    for line in session.news:
        display.note(line)
    for guide in session.state.warm_starts:
        display.note(f"Learning from {count(len(guide.params), 'run')} of {guide.source}.")
    for line in session.notes_on_learning:
        display.note(line)


def _drive_on_ray(
    driver: Driver, session: Session, address: str | None, display: Display, stop: StopRequest, cleanup: ExitStack
) -> None:
    # Imported here, so that a sweep that is refused or has nothing left to do never waits for Ray to load.
    from isaac_tune.cluster import ray_internals
    from isaac_tune.cluster.connection import connect

    restarts = 0
    while not stop.signal_number:
        attempt = cleanup.enter_context(ExitStack())
        with ray_internals.keeping_signal_handlers(stop):
            cluster = attempt.enter_context(connect(address))
        completed = len(history_of(session.state).completed)
        error = _drive_on(cluster, driver, session.sweep, display, attempt)
        restarts = 1 if len(history_of(session.state).completed) > completed else restarts + 1
        if error is None:
            return
        if not cluster.is_private or restarts > _RESTARTS_WITHOUT_PROGRESS:
            raise error
        display.note(f"warning: {str(error).splitlines()[0]} Starting it again.")
        attempt.close()


def _drive_on(
    cluster: Cluster, driver: Driver, sweep: ResolvedSweep, display: Display, cleanup: ExitStack
) -> SweepFailedError | None:
    from isaac_tune.cluster.nodes import can_grow, growable_nodes, live_nodes
    from isaac_tune.cluster.pool import TunePool

    growing = not cluster.is_private and can_grow()
    resources = resources_for(sweep, live_nodes() + (growable_nodes() if growing else []), growing)
    try:
        pool = TunePool(resources, asks_for_more=not cluster.is_private)
    except ConnectionError as error:
        return SweepFailedError(f"Ray failed: {error}")
    at_once = min(pool.capacity(), sweep.max_concurrent or pool.capacity())
    display.note(f"Using {cluster.description}: {count(at_once, 'run')} at a time, each with {resources}.")
    return driver.run(cleanup.enter_context(pool.running()))
