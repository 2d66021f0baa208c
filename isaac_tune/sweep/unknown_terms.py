"""A crash that comes from overriding a reward term which the task does not have."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from isaac_tune.arithmetic import plain_name
from isaac_tune.model import Outcome
from isaac_tune.store.state import Run
from isaac_tune.text import did_you_mean, listing
from isaac_tune.trainers.rewards import Rewards

_MOST_TERMS = 40


@dataclass(frozen=True)
class UnknownTerm:
    name: str
    key: str
    """The override that names it."""
    real_terms: list[str]
    """Empty if no start of the trainer has got far enough to show them."""

    @property
    def advice(self) -> str:
        if not self.real_terms:
            return (
                f"The task seems to have no reward term {self.name!r}, which {self.key} names. "
                "`isaac-tune check` with the same sweep file lists its terms."
            )
        return (
            f"The task has no reward term {self.name!r}, which {self.key} names."
            f"{did_you_mean(self.name, self.real_terms)} Its terms are: {listing(self.real_terms, _MOST_TERMS)}."
        )


def terms_of(weight_keys: Iterable[str], rewards: Rewards) -> list[str]:
    return list(filter(None, map(rewards.term_of_key, weight_keys)))


def unknown_term(run: Run, rewards: Rewards) -> UnknownTerm | None:
    """Only if the run crashed before it logged, with an error that quotes the term or its key."""
    result = run.result
    if result is None or result.outcome is not Outcome.CRASHED or not result.logs_missing:
        return None
    real_terms = terms_of(result.own_weights or (), rewards)
    # Hydra ends its message with a line of advice, so the reason alone may not hold the name.
    quoted = re.findall(r"'([\w.]+)'", "\n".join([result.reason or "", *result.last_lines[-5:]]))
    for key in map(plain_name, run.arguments.keys):
        name = rewards.term_of_key(key)
        if name is None or name in real_terms:
            continue
        if name in quoted or key in quoted:
            return UnknownTerm(name, key, real_terms)
    return None
