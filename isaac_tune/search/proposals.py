"""From a sampler's points to a configuration that is allowed and new."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from isaac_tune.errors import ConfigError
from isaac_tune.history.history import History
from isaac_tune.model import Params
from isaac_tune.space.space import MAX_GRID_POINTS, Space

_SAMPLER_TRIES = 8
_RANDOM_TRIES = 5000
_SAMPLE_FROM_TRIES = 200


Proposal = Callable[[], Params | None]
"""Gives a new configuration, or None if there is none. It has its own copy of all that it needs from the state."""


class ProposalPending(Exception):
    """The proposal is still being worked out."""


class Proposer:
    """Does a proposal's work at once. The driver has one that does it aside."""

    def propose(self, number: int, prepare: Callable[[], Proposal]) -> Params | None:
        """The sweep's `number`th configuration."""
        return prepare()()


class SeenConfigs:
    """The configurations that were launched. Two with the same `identity` are one."""

    def __init__(self, identity: Callable[[Params], str]) -> None:
        self._key = identity
        self._keys: set[str] = set()
        self._seen = 0

    def catch_up(self, history: History) -> None:
        for candidate in islice(reversed(history.candidates.values()), len(history.candidates) - self._seen):
            if not candidate.is_outside:  # its key would leave out a value that the space no longer has
                self.add(candidate.params)
        self._seen = len(history.candidates)

    def add(self, params: Params) -> None:
        with contextlib.suppress(ConfigError):  # a trainer's dumped value may be one that we could never send
            self._keys.add(self._key(params))

    def __contains__(self, params: Params) -> bool:
        return self._key(params) in self._keys


def first_new(
    space: Space, points: Iterable[Params], seen: SeenConfigs, seed: int, tries: int | None = _SAMPLER_TRIES
) -> Params | None:
    """A sampler that keeps repeating itself gives way to chance. None means that the space is used up."""
    rng = random.Random(seed)
    for point in chain(islice(points, tries), _random_points(space, rng)):
        params = space.configure(point, rng.getrandbits(31))
        if params is not None and params not in seen:
            return params
    return None


def _random_points(space: Space, rng: random.Random) -> Iterator[Params]:
    """A space that can be listed ends with every point, so that none is missed."""
    can_be_listed = space.size <= MAX_GRID_POINTS and not space.has_sample_from
    if can_be_listed:
        draws = _SAMPLER_TRIES
    elif space.has_sample_from:
        draws = _SAMPLE_FROM_TRIES
    else:
        draws = _RANDOM_TRIES
    for _ in range(draws):
        yield space.point_from_unit([rng.random() for _ in space.dimensions])
    if can_be_listed:
        yield from map(space.point_at, rng.sample(range(int(space.size)), int(space.size)))
