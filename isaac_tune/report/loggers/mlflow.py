"""Parameters, curves and outcomes in MLflow. A thread does the talking, so a slow or dead server costs nothing."""

from __future__ import annotations

import importlib.util
import logging
import math
import os
import re
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.model import Outcome
from isaac_tune.process.own_variables import MLFLOW_CLIENT_SETTINGS, environment_with
from isaac_tune.report.live import Display
from isaac_tune.report.observers import Observer
from isaac_tune.report.wording import exact_text
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import count, shorten

if TYPE_CHECKING:
    from mlflow import MlflowClient

_BATCH = 900
_MOST_UNSENT_POINTS = 100_000
_SECONDS_BETWEEN_SYNCS = 2.0
_SECONDS_BETWEEN_TRIES = 3.0
_PATIENCE_AT_THE_END = 15.0
_REFUSALS = ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST")
_STATUS = {Outcome.COMPLETED: "FINISHED", Outcome.STOPPED: "KILLED", Outcome.INTERRUPTED: "KILLED"}

_Point = tuple[str, float, int, int]
"""Name, value, milliseconds since 1970, step."""


@dataclass
class _Outbox:
    run: Run
    points: deque[_Point] = field(default_factory=lambda: deque(maxlen=_MOST_UNSENT_POINTS))
    has_ended: bool = False
    is_described: bool = False
    score: float | None = None
    """None unless the run may win."""
    is_refused: bool = False
    next_sync: float = 0.0


class MlflowLog(Observer):
    """What the server misses while it is down is sent when it is back, or when the sweep is next resumed."""

    def __init__(self, uri: str, experiment: str, tags: Mapping[str, str], display: Display) -> None:
        if importlib.util.find_spec("mlflow") is None:
            raise ConfigError("--mlflow_uri needs MLflow's client. Install it with `pip install mlflow-skinny`.")
        self._uri, self._experiment, self._tags, self._display = uri, experiment, dict(tags), display
        self._outboxes: dict[str, _Outbox] = {}
        self._remote_ids: dict[str, str] = {}
        self._state = SweepState()
        self._judged: dict[str, tuple[Outcome | None, float | None]] = {}
        self._scored: set[str] = set()
        self._wake, self._closing = threading.Event(), False
        self._last_success = time.monotonic()
        self._problem: str | None = None
        self._settings = ExitStack()
        self._thread = threading.Thread(target=self._keep_sending, name="mlflow", daemon=True)

    def sweep_started(self, state: SweepState) -> None:
        self._state = state
        self._tags["sweep"] = f"{state.created:.6f}"
        for run in state.runs.values():
            outbox = self._outboxes[run.id] = _Outbox(run)
            self.run_ended(run)
            name, now = _name(run.result.metric if run.result else None), int(run.launched * 1000)
            outbox.points += [
                (name, value, now, int(step)) for step, value in zip(run.curve.steps, run.curve.values, strict=True)
            ]
        unset = {name: value for name, value in MLFLOW_CLIENT_SETTINGS.items() if name not in os.environ}
        self._settings.enter_context(environment_with(unset))  # MLflow's client takes them no other way
        self._thread.start()

    def run_started(self, run: Run) -> None:
        self._outboxes[run.id] = _Outbox(run)

    def run_progressed(self, run: Run) -> None:
        progress, outbox, now = run.live and run.live.progress, self._outboxes[run.id], time.time()
        if not progress or not run.curve.count:
            return
        name, stamp = _name(progress.metric), int(now * 1000)
        outbox.points += [(name, value, stamp, int(step)) for step, value in progress.points]
        if now >= outbox.next_sync:  # of the other tags, the driver sees only the latest values
            outbox.next_sync, step = now + _SECONDS_BETWEEN_SYNCS, int(run.curve.steps[-1])
            outbox.points += [
                (_name(tag), value, stamp, step) for tag, value in progress.latest.items() if _name(tag) != name
            ]

    def run_ended(self, run: Run) -> None:
        self._judged[run.id] = self._judgement(run)
        outbox = self._outboxes[run.id]
        outbox.score = self._judged[run.id][1]
        outbox.has_ended = True

    def _judgement(self, run: Run) -> tuple[Outcome | None, float | None]:
        return run.outcome, history_of(self._state).winning_score(run)

    def sweep_ended(self) -> None:
        for run_id, judgement in list(self._judged.items()):  # later runs can change how an earlier one is judged
            run = self._state.runs[run_id]
            if judgement != self._judgement(run):
                outbox = self._outboxes.get(run_id) or _Outbox(run)
                self._outboxes[run_id] = replace(outbox, has_ended=True, score=self._judgement(run)[1])
        self._closing, self._last_success = True, time.monotonic()
        self._wake.set()
        while self._thread.is_alive() and time.monotonic() - self._last_success < _PATIENCE_AT_THE_END:
            self._thread.join(0.1)
        self._settings.close()
        if unsent := len(self._outboxes):
            self._display.note(f"warning: MLflow lacks {count(unsent, 'run')}. The same command again sends them.")

    def _keep_sending(self) -> None:
        connection, is_last_try = None, False
        while not is_last_try:
            is_last_try = self._closing
            try:
                connection = connection or self._connect()
                for outbox in list(self._outboxes.values()):
                    self._send_unless_refused(*connection, outbox)
                self._problem = None
            except Exception as error:
                connection = None  # a request that got no answer may have made a run all the same, so look again
                if self._problem is None:
                    self._problem = _summary(error)
                    self._display.note(f"warning: MLflow takes no runs for now; the sweep goes on. {self._problem}")
            self._wake.wait(_SECONDS_BETWEEN_TRIES)

    def _connect(self) -> tuple[MlflowClient, str]:
        from mlflow import MlflowClient
        from mlflow.entities import ViewType

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        self._last_success = time.monotonic()
        client = MlflowClient(self._uri)
        experiment = client.get_experiment_by_name(self._experiment)
        if experiment and experiment.lifecycle_stage == "deleted":
            raise ConfigError(f"Its experiment {self._experiment!r} is deleted: restore it, or rename the sweep.")
        experiment_id = experiment.experiment_id if experiment else client.create_experiment(self._experiment)
        page, ours = None, f"tags.sweep = '{self._tags['sweep']}'"
        while page is None or page.token:
            token = page.token if page is not None else None
            page = client.search_runs([experiment_id], ours, ViewType.ALL, page_token=token)
            for remote in page:
                self._remote_ids[remote.info.run_name] = remote.info.run_id
                outbox = self._outboxes.get(remote.info.run_name)
                if "score" in remote.data.metrics:
                    self._scored.add(remote.info.run_name)
                if outbox and outbox.has_ended and remote.info.status != "RUNNING":
                    outbox.points.clear()
                    has_score = _is_same_score(remote.data.metrics.get("score", math.nan), outbox.score)
                    if has_score and remote.data.tags.get("outcome") == outbox.run.outcome:
                        del self._outboxes[outbox.run.id]
        return client, experiment_id

    def _send_unless_refused(self, client: MlflowClient, experiment_id: str, outbox: _Outbox) -> None:
        """A run that someone deleted there takes nothing more, and must not hold up the others."""
        from mlflow.exceptions import MlflowException

        try:
            self._send(client, experiment_id, outbox)
        except MlflowException as error:
            if outbox.run.id not in self._remote_ids or error.error_code not in _REFUSALS:
                raise
            if not outbox.is_refused:
                self._display.note(f"warning: MLflow refuses run {outbox.run.id}: {_summary(error)}")
            outbox.is_refused = True
            outbox.points.clear()
            if outbox.has_ended:
                del self._outboxes[outbox.run.id]

    def _send(self, client: MlflowClient, experiment_id: str, outbox: _Outbox) -> None:
        from mlflow.entities import Metric, Param, RunTag

        run, has_ended = outbox.run, outbox.has_ended
        if run.id not in self._remote_ids:
            tags = self._tags | {"role": run.plan.role.value}
            self._remote_ids[run.id] = client.create_run(
                experiment_id, int(run.launched * 1000), tags, run.id
            ).info.run_id
        remote_id = self._remote_ids[run.id]
        if not outbox.is_described:
            values = run.plan.params | ({} if run.plan.seed is None else {"seed": run.plan.seed})
            texts = {_name(key.lstrip("+-")): exact_text(value) for key, value in values.items()}
            client.log_batch(remote_id, params=[Param(name, text[:6000]) for name, text in texts.items()])
            outbox.is_described = True
        while batch := outbox.points.copy():
            points = list(batch)[:_BATCH]
            client.log_batch(remote_id, metrics=[Metric(*point) for point in points])
            for _ in points:
                outbox.points.popleft()
            self._last_success = time.monotonic()
        if has_ended and (result := run.result):
            ended = int((result.ended or run.launched) * 1000)
            score = []
            if run.id in self._scored:  # MLflow cannot take a value back, but shows the latest
                value = math.nan if outbox.score is None else outbox.score
                score = [Metric("score", value, max(ended + 1, int(time.time() * 1000)), 1)]
            elif outbox.score is not None:
                score = [Metric("score", outbox.score, ended, 0)]
                self._scored.add(run.id)
            client.log_batch(
                remote_id, score, tags=[RunTag("outcome", result.outcome.value), RunTag("reason", result.reason or "")]
            )
            client.set_terminated(remote_id, _STATUS.get(result.outcome, "FAILED"), ended)
            if self._outboxes.get(run.id) is outbox:
                del self._outboxes[run.id]
        self._last_success = time.monotonic()


def _is_same_score(remote: float, ours: float | None) -> bool:
    if ours is None:
        return not math.isfinite(remote)
    return math.isclose(remote, ours, rel_tol=1e-6)


def _summary(error: Exception) -> str:
    """The error's first line, without the password that an address may hold."""
    return shorten(re.sub(r"//[^/\s]*@", "//", str(error).partition("\n")[0]), 200)


def _name(tag: str | None) -> str:
    """MLflow treats names as paths."""
    parts = (part.strip(".") for part in sanitise_tag(tag or "").split("/"))
    return "/".join(filter(None, parts))[:250] or "objective"
