"""How a trainer gets its seeds. The best seed is luck, so seeds among the searched values are ones to repeat on."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.entries import Entry

USUAL_SEED_KEYS = ("--seed", "seed", "+seed", "++seed", "agent.seed", "agent.params.seed")
_LONGEST_RANGE_TO_LIST = 10


@dataclass(frozen=True)
class Seeding:
    arg: str | None = None
    """A flag such as `--seed`, an override such as `seed=`, `none`, or None for the trainer's usual."""
    seeds: Sequence[int] = ()
    may_be_searched: bool = False


def listed_seeds(entry: Entry) -> list[int] | None:
    """None if the entry is no set of seeds; empty for a wide range, which only asks for different ones."""
    if isinstance(entry, Choice) and entry.size > 1 and all(type(value) is int for value in entry.values):
        return list(entry.values)
    if isinstance(entry, Range) and entry.integer:
        return (
            [int(entry.at(index)) for index in range(int(entry.size))] if entry.size <= _LONGEST_RANGE_TO_LIST else []
        )
    return None


def is_seed_key(key: str) -> bool:
    """
    >>> [is_seed_key(key) for key in ("SEED", "--train.seed", "$RANDOM_SEED", "num_seeds", "--seed-steps")]
    [True, True, True, False, False]
    """
    return bool(re.search(r"(^[-+$]*|\.)((random|rng)[-_])?seed$", key, re.IGNORECASE))
