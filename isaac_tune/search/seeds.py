"""The seeds that a sweep hands to its trainer and its sampler."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

FRESH_OFFSET = 1000


@dataclass(frozen=True)
class Seeds:
    """Every configuration meets the same seeds in the same order, so that they compare on equal terms."""

    sweep_seed: int
    first: int | None
    """None when the trainer takes no seed."""
    listed: Sequence[int] = ()
    """The user's own, which come first."""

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
