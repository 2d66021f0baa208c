"""A searcher, a stopper and a callback that let the pool steer Tune."""

from __future__ import annotations

from typing import Any, Protocol

from ray import tune
from ray.tune.experiment import Trial

from isaac_tune.cluster.slot import MESSAGE_KEY, Hello, Report


class Pool(Protocol):
    """What the adapters ask and tell. Tune calls them from its own thread."""

    is_closing: bool

    def add_worker_if_wanted(self, trial_id: str) -> int: ...

    def take_news(self, trial_id: str, news: list[Hello | Report]) -> None: ...

    def forget_worker(self, trial_id: str, error: BaseException | None = None) -> None: ...


class _Adapter:
    def __init__(self, pool: Pool) -> None:
        super().__init__()
        self._pool = pool

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its adapters for a restore that we never ask of it."""
        return {}

    def __deepcopy__(self, _memo: Any) -> _Adapter:
        return self


class WorkerOpener(_Adapter, tune.search.Searcher):
    def suggest(self, trial_id: str) -> Any:
        if size := self._pool.add_worker_if_wanted(trial_id):
            return {"slots": size}
        return self.FINISHED if self._pool.is_closing else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def get_state(self) -> dict[str, Any]:
        return {}


class PoolStopper(_Adapter, tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._pool.is_closing


class Relay(_Adapter, tune.Callback):
    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: Any, **info: Any) -> None:
        if news := result.pop(MESSAGE_KEY, None):
            self._pool.take_news(trial.trial_id, news)

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._pool.forget_worker(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._pool.forget_worker(trial.trial_id, trial.get_pickled_error() or trial.get_error() or RuntimeError("died"))
