"""Slots on Ray Tune. Tune runs in a thread of its own, and thin adapters pass its events to the driver."""

from __future__ import annotations

import logging
import queue
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial

from isaac_tune.cluster import ray_internals
from isaac_tune.cluster.nodes import live_nodes
from isaac_tune.cluster.slot import MESSAGE_KEY, Hello, Report, SlotTrainable
from isaac_tune.process.own_variables import environment_with
from isaac_tune.resources import Resources
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.spec import RunSpec
from isaac_tune.sweep.slots import ClusterLost, Event, RunReported, SlotLost, SlotOpened

_ANSWER_SECONDS = 0.1
_NODE_CHECK_SECONDS = 3.0


class TunePool:
    """The slots of a sweep, held by Tune trials.

    With `asks_for_more`, the pool always asks for one more worker than fits, which makes an autoscaler add nodes.
    """

    def __init__(self, resources: Resources, asks_for_more: bool) -> None:
        self._resources, self._asks_for_more = resources, asks_for_more
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._workers: dict[str, _Worker] = {}
        self._wanted = 0
        self._own_node = ray.get_runtime_context().get_node_id()
        self._count_capacity()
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
        with (
            environment_with(ray_internals.TUNE_SETTINGS),
            tempfile.TemporaryDirectory(prefix="isaac-tune-") as storage,
        ):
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
            resources = self._resources
            tune.Tuner(
                tune.with_resources(SlotTrainable, lambda config: _placement(resources, config["slots"])),
                tune_config=tune.TuneConfig(search_alg=_WorkerOpener(self), num_samples=-1),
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

    def _count_capacity(self) -> None:
        nodes = live_nodes()
        if self._own_node not in (node.id for node in nodes):
            raise ConnectionError("the raylet on the driver's own node died.")
        fits = [self._resources.fits_on(node) for node in nodes]
        self._capacity, self._capacity_time = sum(fits), time.monotonic()
        self._room_for_shared_workers = sum(slots // self._resources.slots_per_worker for slots in fits)

    def add_worker_if_wanted(self, trial_id: str) -> int:
        """How many slots the new worker holds; 0 for no worker."""
        if time.monotonic() - self._capacity_time > _NODE_CHECK_SECONDS:
            self._count_capacity()
        while not self._workers and not self._wanted and not self.is_closing:
            self._changed.wait(0.1)  # with no trial at all, Tune would sleep for whole seconds
            self._changed.clear()
        # The spare is a whole worker: a smaller one would take a part of a lost worker's place, and waste the rest.
        workers, size = self._workers.values(), self._resources.slots_per_worker
        room = max(1, self._capacity + self._asks_for_more * size)
        missing = min(self._wanted, room) - sum(worker.open_slots for worker in workers)
        if self.is_closing or missing <= 0:
            return 0
        may_share = sum(worker.size > 1 for worker in workers) < self._room_for_shared_workers + self._asks_for_more
        worker = self._workers[trial_id] = _Worker(min(missing, size) if may_share else 1)
        return worker.size

    def take_news(self, trial_id: str, news: list[Hello | Report]) -> None:
        worker, resources = self._workers[trial_id], self._resources
        events: list[Event] = []
        for item in news:
            if isinstance(item, Hello):
                worker.slots = [
                    _RemoteSlot(item.actor, item.node, resources.cpus, resources.gpus, self._own_node)
                    for _ in range(worker.size)
                ]
                events += map(SlotOpened, worker.slots)
            else:
                events.append(RunReported(*item))
        for event in events:
            self._events.put(event)
        if not self.is_closing:
            events[-1].handled.wait(_ANSWER_SECONDS)  # so that the driver's answer comes before the worker's next step

    def forget_worker(self, trial_id: str, error: BaseException | None = None) -> None:
        worker = self._workers.pop(trial_id, None)
        if error is None:
            return
        if worker is None or not worker.slots:
            self._events.put(SlotLost(None, _last_line(error)))
            return
        has_died = "died" in str(error).lower()
        for slot in worker.slots:
            reason = f"its worker on {slot.node} was lost" if has_died else _last_line(error)
            self._events.put(SlotLost(slot, reason))


@dataclass(eq=False)
class _RemoteSlot:
    worker: Any
    """The Ray actor that holds this slot."""
    node: str
    cpus: float
    gpus: float
    driver_node: str
    is_closed: bool = False

    def start(self, run_id: str, spec: RunSpec) -> None:
        self.worker.start_run.remote(run_id, spec, self.driver_node)

    def end(self, run_id: str, ending: RunEnding) -> None:
        self.worker.end_run.remote(run_id, ending)

    def close(self) -> None:
        self.is_closed = True
        self.worker.close_slot.remote()


@dataclass
class _Worker:
    """One Tune trial. Its slots are known once it has started."""

    size: int
    slots: list[_RemoteSlot] = field(default_factory=list)

    @property
    def open_slots(self) -> int:
        return self.size - sum(slot.is_closed for slot in self.slots)


class _Adapter:
    """Passes Tune's calls on to the pool. Tune makes them from its own thread."""

    def __init__(self, pool: TunePool) -> None:
        super().__init__()
        self._pool = pool

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its adapters for a restore that we never ask of it."""
        return {}

    def __deepcopy__(self, _memo: Any) -> _Adapter:
        return self


class _WorkerOpener(_Adapter, tune.search.Searcher):
    def suggest(self, trial_id: str) -> Any:
        if size := self._pool.add_worker_if_wanted(trial_id):
            return {"slots": size}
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
        if news := result.pop(MESSAGE_KEY, None):
            self._pool.take_news(trial.trial_id, news)

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._pool.forget_worker(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._pool.forget_worker(trial.trial_id, trial.get_pickled_error() or trial.get_error() or RuntimeError("died"))


def _placement(resources: Resources, slots: int) -> tune.PlacementGroupFactory:
    return tune.PlacementGroupFactory([{"CPU": round(resources.cpus * slots, 4), "GPU": resources.gpus}])


def _last_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]
