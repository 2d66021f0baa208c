"""From a sampler's points to a configuration that is allowed and new."""

from __future__ import annotations

import random
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain, islice

from isaac_tune.config.space import MAX_GRID_POINTS, Space
from isaac_tune.model import Params, canonical

_SAMPLER_TRIES = 8
_RANDOM_TRIES = 5000
_DRAWN_TRIES = 200


Job = Callable[[], Params | None]
"""Gives a new configuration, or None if there is none. It has its own copy of all that it needs from the state."""


class ProposalPending(Exception):
    """The proposal is still being worked out."""


class Proposer:
    """Does a proposal's work at once. The driver has one that does it aside."""

    def propose(self, number: int, prepare: Callable[[], Job]) -> Params | None:
        """The sweep's `number`th configuration."""
        return prepare()()


def first_new(
    space: Space, points: Iterable[Params], taken: Container[str], seed: int, tries: int | None = _SAMPLER_TRIES
) -> Params | None:
    """A sampler that keeps repeating itself gives way to chance. None means that the space is used up."""
    chance = random.Random(seed)
    for point in chain(islice(points, tries), _by_chance(space, chance)):
        params = space.configure(point, chance.getrandbits(31))
        if params is not None and canonical(params) not in taken:
            return params
    return None


def _by_chance(space: Space, chance: random.Random) -> Iterator[Params]:
    is_countable = space.size <= MAX_GRID_POINTS and not space.is_drawn
    for _ in range(_SAMPLER_TRIES if is_countable else _DRAWN_TRIES if space.is_drawn else _RANDOM_TRIES):
        yield space.point_from_unit([chance.random() for _ in space.dimensions])
    if is_countable:
        yield from map(space.point_at, chance.sample(range(int(space.size)), int(space.size)))
