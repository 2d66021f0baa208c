"""The constants of the reward search. scripts/bench_rewards.py shows what each part earns, by turning it off here."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class RewardSettings:
    has_term_prior: bool = True
    """Whether a term is expected to fall as its weight rises, by more the larger its share is."""
    has_metric_prior: bool = True
    """Whether the metric is expected to fall once the penalties outweigh the task."""
    learns_strengths: bool = True
    """Whether the runs may correct those expectations as a whole, and not only near themselves."""
    uses_early_sizes: bool = True
    """Whether a penalty also counts by its size while the policy explored."""
    helper_chance: float = 0.12
    """That a penalty serves the task, as a tracking error does. Only the runs can tell."""
    picks_new_point: bool = True
    """Whether the weights to confirm may be ones that no run has had."""
    fresh_seeds: tuple[tuple[float, int], ...] = ((30, 3), (10, 2), (5, 1))
    """From each budget on, the fresh seeds that confirm a pick."""
    least_budget_to_pick_again: float = 14
    """From here on, runs are kept back for a second pick, in case the first breaks a bound."""
