"""The folders of `learn_from` as a prior. Each counts by how well it ranks this sweep's own runs, as in RGPE."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from isaac_tune.model import Params, WarmStart
from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.search.samplers.gp import fit_kernel, predict
from isaac_tune.space.coverage import Coverage
from isaac_tune.space.space import Space

_PAIRS_OF_TRUST = 2.0
"""Before there is evidence, a warm start counts as if it had ordered this many pairs of runs rightly."""
_HALF_LIFE_RUNS = 10.0
_MOST_COMPARED = 60
_MOST_STARTS = 3
_SHARE_OF_A_FOREIGN_RUN = 0.5


class Guidance:
    def __init__(self, encoder: SpaceEncoder, warm_starts: Sequence[WarmStart], setup: str | None) -> None:
        """`setup` is that of the sweep's own runs."""
        self.setup = setup
        self._models = [_Model(encoder, warm_start, setup) for warm_start in warm_starts]

    def bonus(self, pool: np.ndarray, tried: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """What to add to each point's acquisition. It fades as the sweep's own runs grow in number."""
        bonus = np.zeros(len(pool))
        for model in self._models:
            trust = _trust(model.mean(tried[-_MOST_COMPARED:]), scores[-_MOST_COMPARED:])
            bonus += trust * model.mean(pool) / len(self._models)
        return bonus * _HALF_LIFE_RUNS / (_HALF_LIFE_RUNS + len(tried))


class _Model:
    def __init__(self, encoder: SpaceEncoder, warm_start: WarmStart, setup: str | None) -> None:
        self._encoder = encoder
        units = np.array([encoder.invert(params, is_open=True) for params in warm_start.params])
        self._scores = _discounted_scores(warm_start, setup)
        self._features = encoder.features(units)
        self._kernel = fit_kernel(self._features, self._scores)

    def mean(self, units: np.ndarray) -> np.ndarray:
        queries = self._encoder.features(units)
        return predict(self._kernel, self._features, self._scores, self._features[:0], queries)[0]


def _discounted_scores(warm_start: WarmStart, setup: str | None) -> np.ndarray:
    """A rank score of 0 says nothing, so a run with other code or other values is moved towards that."""
    foreign = [run.params for run in warm_start.past_runs if not run.is_alike(setup)]
    is_foreign = [params in foreign for params in warm_start.params]
    return np.asarray(np.array(warm_start.rank_scores) * np.where(is_foreign, _SHARE_OF_A_FOREIGN_RUN, 1.0))


def _trust(predicted: np.ndarray, scores: np.ndarray) -> float:
    """Kendall's tau, drawn towards 1 while there are few pairs, and never below 0."""
    agreements = np.sign(predicted[:, None] - predicted) * np.sign(scores[:, None] - scores)
    pairs = np.abs(agreements).sum() / 2
    return float(max(0.0, (agreements.sum() / 2 + _PAIRS_OF_TRUST) / (pairs + _PAIRS_OF_TRUST)))


def guided_starts(space: Space, warm_starts: Sequence[WarmStart]) -> list[Params]:
    """The first few earlier sweeps' best points, moved into the space. A lacking key gets the middle of its range."""
    if not space.dimensions:
        return []
    encoder, coverage = SpaceEncoder(space), Coverage(space)
    starts = []
    for warm_start in warm_starts[:_MOST_STARTS]:
        best = warm_start.params[int(np.argmax(warm_start.rank_scores))]
        point = encoder.point(np.nan_to_num(encoder.invert(best), nan=0.5))
        for key in point:
            if key in best and coverage.holds({key: best[key]}):
                point[key] = best[key]
        if params := space.configure(point):
            starts.append(params)
    return starts
