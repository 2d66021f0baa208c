"""Optuna's TPE in the place of `auto`'s own sampler, for the ablation."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from isaac_tune.search.samplers.tpe import propose_by_tpe
from isaac_tune.space.dimensions import Range
from isaac_tune.space.space import Space


class TpeSampler:
    def __init__(self, *_: object) -> None:
        pass

    def propose(
        self, tried: np.ndarray, scores: np.ndarray, pending: np.ndarray, _anchors: object, seed: int
    ) -> Iterator[np.ndarray]:
        names = [f"x{axis}" for axis in range(tried.shape[1])]
        done, running = ([dict(zip(names, row, strict=True)) for row in rows.tolist()] for rows in (tried, pending))
        cube = Space(dict.fromkeys(names, Range(0.0, 1.0)))
        for point in propose_by_tpe(cube, list(zip(done, scores.tolist(), strict=True)), running, seed):
            yield np.array(list(point.values()))
