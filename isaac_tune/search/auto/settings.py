"""The constants of `strategy: auto`. docs/search.md shows what each part earns, by turning it off here."""

from __future__ import annotations

from dataclasses import dataclass

from isaac_tune.history.ranking import CAUTION


@dataclass(frozen=True)
class Policy:
    marks: tuple[tuple[float, float], ...] = (
        (0.1, 0.75),
        (0.2, 0.55),
        (0.3, 0.4),
        (0.4, 0.3),
        (0.55, 0.22),
        (0.7, 0.16),
    )
    """The shares of its training at which a run is compared, each with the share of all runs that may go on from it."""
    fewest_peers: int = 4
    least_agreement: float = 0.2
    """A mark stops runs only while ranks there agree this well with later ranks."""
    uses_surrogate: bool = True
    random_starts: int = 6
    exploration: float = 1.0
    lean: float = 8.0
    """How strongly the search keeps near the defaults and starting points. It fades with each run."""
    race_share: float = 0.2
    most_seeds: int = 4
    caution: float = CAUTION
