"""The constants of `strategy: auto`. The benchmarks in scripts/ weigh each part, by turning it off here."""

from __future__ import annotations

from dataclasses import dataclass, field

from isaac_tune.history.ranking import LCB_Z
from isaac_tune.search.rewards.settings import RewardSettings
from isaac_tune.search.samplers.gp_sampler import GpSettings


@dataclass(frozen=True)
class AutoSettings:
    rungs: tuple[tuple[float, float], ...] = (
        (0.1, 0.75),
        (0.2, 0.55),
        (0.3, 0.4),
        (0.4, 0.3),
        (0.55, 0.22),
        (0.7, 0.16),
    )
    """Each fraction of training at which runs are compared, with the fraction of all runs that may go on from it."""
    min_peers: int = 2
    trusted_runs: int = 8
    """Until this many have finished, rungs from 30% on are taken to predict the end."""
    min_rank_correlation: float = 0.2
    """A rung stops runs only while ranks there agree this well with later ranks."""
    gp: GpSettings = field(default_factory=GpSettings)
    race_fraction: float = 0.2
    least_budget_to_race: float = 20
    """In full runs. Below that, a further configuration is worth as much as a further seed."""
    max_seeds: int = 4
    lcb_z: float = LCB_Z
    rewards: RewardSettings = field(default_factory=RewardSettings)
