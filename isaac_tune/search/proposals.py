"""From a sampler's points to a configuration that is allowed and new, and the seeds that it runs on."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.history.history import History
from isaac_tune.model import Params, canonical
from isaac_tune.search.interfaces import Proposal, Sampler
from isaac_tune.space.space import MAX_GRID_POINTS, Space

_SAMPLER_TRIES = 8
_RANDOM_TRIES = 5000
_SAMPLE_FROM_TRIES = 200
FRESH_OFFSET = 1000


class ProposalPending(Exception):
    """The proposal is still being worked out."""


class Proposer:
    """Does a proposal's work at once. The driver has one that does it aside."""

    def propose(self, number: int, prepare: Callable[[], Proposal]) -> Params | None:
        """The sweep's `number`th configuration."""
        return prepare()()


def next_configuration(
    history: History, starting_points: Sequence[Params], sampler: Sampler, proposer: Proposer
) -> Params | None:
    """The starting points come first. None once the space is used up."""
    for point in starting_points:
        if canonical(point) not in history.candidates:
            return point
    return proposer.propose(len(history.candidates), lambda: sampler.prepare(history))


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


@dataclass(frozen=True)
class Seeds:
    """Every configuration meets the same seeds in the same order, so that they compare on equal terms."""

    sweep_seed: int
    first: int | None
    """None when the trainer takes no seed."""
    listed: Sequence[int] = ()
    """The user's own, which come first."""

    @classmethod
    def of(cls, sweep: ResolvedSweep, sweep_seed: int) -> Seeds:
        if sweep.seed_key is None:
            return cls(sweep_seed, None)
        first = sweep_seed % 1_000_000 if sweep.first_seed is None else sweep.first_seed
        return cls(sweep_seed, first, sweep.seeds)

    def for_search(self, repeat: int) -> int | None:
        if repeat < len(self.listed):
            return self.listed[repeat]
        return None if self.first is None else self.first + repeat

    def for_confirmation(self, repeat: int) -> int | None:
        return self.for_search(FRESH_OFFSET + repeat)

    def for_proposal(self, number: int) -> int:
        """A sampler that is rebuilt with one seed would repeat its first proposals."""
        return random.Random(f"{self.sweep_seed}/{number}").getrandbits(31)


def first_unused(nth_seed: Callable[[int], int | None], used: Collection[int | None]) -> int | None:
    seeds = map(nth_seed, range(len(used) + 1))
    return next(seed for seed in seeds if seed not in used)
