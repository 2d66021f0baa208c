"""Slots on Ray Tune. Tune runs in a thread of its own, and thin adapters pass its events to the driver."""

from __future__ import annotations

import logging
import queue
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial

from isaac_tune.cluster.connection import environment_with
from isaac_tune.cluster.resources import Share, live_nodes
from isaac_tune.cluster.slot import MESSAGE_KEY, Hello, SlotTrainable
from isaac_tune.sweep.slots import ClusterLost, Event, RunReported, SlotLost, SlotOpened
from isaac_tune.trial.spec import RunSpec
from isaac_tune.trial.verdict import Verdict

# The journal is the sweep's record, so Tune's own logs and snapshots would be work for nothing.
_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
    "TUNE_RESULT_BUFFER_LENGTH": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
}
_ANSWER_SECONDS = 0.1
_NODE_CHECK_SECONDS = 3.0


@dataclass(eq=False)
class _RemoteSlot:
    actor: Any
    node: str
    cpus: float
    gpus: float

    def start(self, run_id: str, spec: RunSpec) -> None:
        self.actor.start_run.remote(run_id, spec)

    def end(self, run_id: str, verdict: Verdict) -> None:
        self.actor.end_run.remote(run_id, verdict)

    def close(self) -> None:
        self.actor.close_slot.remote()


class TunePool:
    """With `asks_for_more`, one slot more than fits is always asked for, which makes an autoscaler add nodes."""

    def __init__(self, share: Share, asks_for_more: bool) -> None:
        self._share, self._asks_for_more = share, asks_for_more
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._slots: dict[str, _RemoteSlot | None] = {}
        self._wanted = 0
        self._own_node = ray.get_runtime_context().get_node_id()
        self._capacity, self._capacity_time = self._count_capacity(), time.monotonic()
        self._changed = threading.Event()
        self.is_closing = False

    def capacity(self) -> int:
        return self._capacity

    def want(self, slots: int) -> None:
        self._wanted = slots
        self._changed.set()

    def next_event(self, timeout: float) -> Event | None:
        try:
            return self._events.get(timeout=timeout)
        except queue.Empty:
            return None

    @contextmanager
    def running(self) -> Iterator[TunePool]:
        loggers = [logging.getLogger(name) for name in ("ray.tune", "ray.air", "ray.train")]
        levels = [logger.level for logger in loggers]
        with environment_with(_TUNE_SETTINGS), tempfile.TemporaryDirectory(prefix="isaac-tune-") as storage:
            for logger in loggers:
                logger.setLevel(logging.CRITICAL)  # a lost slot is reported by us, without a traceback
            thread = threading.Thread(target=self._fit, args=(storage,), name="tune", daemon=True)
            thread.start()
            try:
                yield self
            finally:
                self.is_closing = True
                self._changed.set()
                thread.join(timeout=15)
                for logger, level in zip(loggers, levels, strict=True):
                    logger.setLevel(level)

    def _fit(self, storage: str) -> None:
        try:
            resources = tune.PlacementGroupFactory([{"CPU": self._share.cpus, "GPU": self._share.gpus}])
            tune.Tuner(
                tune.with_resources(SlotTrainable, resources),
                tune_config=tune.TuneConfig(search_alg=_SlotOpener(self), num_samples=-1),
                run_config=tune.RunConfig(
                    name="slots",
                    storage_path=storage,
                    stop=_PoolStopper(self),
                    callbacks=[_Relay(self)],
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                    verbose=0,
                ),
            ).fit()
        except Exception as error:
            self._events.put(ClusterLost(_last_line(error.__cause__ or error)))

    def _count_capacity(self) -> int:
        nodes = live_nodes()
        if self._own_node not in (node.id for node in nodes):
            raise ConnectionError("the raylet on the driver's own node died.")
        return sum(self._share.fits_on(node) for node in nodes)

    def open_slot_if_wanted(self, trial_id: str) -> bool:
        if time.monotonic() - self._capacity_time > _NODE_CHECK_SECONDS:
            self._capacity, self._capacity_time = self._count_capacity(), time.monotonic()
        while not self._slots and not self._wanted and not self.is_closing:
            self._changed.wait(0.1)  # with no trial at all, Tune would sleep for whole seconds
            self._changed.clear()
        room = max(1, self._capacity + self._asks_for_more)
        if self.is_closing or len(self._slots) >= min(self._wanted, room):
            return False
        self._slots[trial_id] = None
        return True

    def take_message(self, trial_id: str, message: Any) -> None:
        event: Event
        if isinstance(message, Hello):
            slot = self._slots[trial_id] = _RemoteSlot(message.actor, message.node, self._share.cpus, self._share.gpus)
            event = SlotOpened(slot)
        else:
            event = RunReported(*message)
        self._events.put(event)
        if not self.is_closing:
            event.handled.wait(_ANSWER_SECONDS)  # so that the driver's answer reaches the slot before its next step

    def forget_slot(self, trial_id: str, error: BaseException | None = None) -> None:
        slot = self._slots.pop(trial_id, None)
        if error:
            is_death = slot and "died" in str(error).lower()
            reason = f"its worker on {slot.node} was lost" if slot and is_death else _last_line(error)
            self._events.put(SlotLost(slot, reason))


def _last_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]


class _Adapter:
    def __init__(self, pool: TunePool) -> None:
        super().__init__()
        self._pool = pool

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its adapters for a restore that we never ask of it."""
        return {}

    def __deepcopy__(self, _memo: Any) -> _Adapter:
        return self


class _SlotOpener(_Adapter, tune.search.Searcher):
    def suggest(self, trial_id: str) -> Any:
        if self._pool.open_slot_if_wanted(trial_id):
            return {}
        return self.FINISHED if self._pool.is_closing else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def get_state(self) -> dict[str, Any]:
        return {}


class _PoolStopper(_Adapter, tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._pool.is_closing


class _Relay(_Adapter, tune.Callback):
    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: Any, **info: Any) -> None:
        if message := result.pop(MESSAGE_KEY, None):
            self._pool.take_message(trial.trial_id, message)

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._pool.forget_slot(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._pool.forget_slot(trial.trial_id, trial.get_pickled_error() or trial.get_error() or RuntimeError("died"))
