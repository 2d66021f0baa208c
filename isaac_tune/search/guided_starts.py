"""The configurations that earlier sweeps found best, which a sweep that learns from them tries first."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from isaac_tune.model import Guide, Params
from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.space.coverage import Coverage
from isaac_tune.space.space import Space

_MOST_STARTS = 3


def guided_starts(space: Space, guides: Sequence[Guide]) -> list[Params]:
    """Each is moved into the space. A key that the earlier sweep lacked gets the middle of its range."""
    encoder, coverage = SpaceEncoder(space), Coverage(space)
    starts = []
    for guide in guides[:_MOST_STARTS] if space.dimensions else ():
        best = guide.params[int(np.argmax(guide.rank_scores))]
        point = encoder.point(np.nan_to_num(encoder.invert(best), nan=0.5))
        exact = {key: best[key] for key in point if key in best and coverage.holds({key: best[key]})}
        if params := space.configure(point | exact):
            starts.append(params)
    return starts
