"""Where a trainer logs the health of its learning. `isaac-tune diagnose` reads these."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from isaac_tune.inputs.fields import Section, Text
from isaac_tune.trainers.field_types import Pattern, Texts


class Health(Section):
    """Of each list of tags, the first that is logged counts."""

    rate: Texts = Field(default_factory=list)
    rate_floor: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """Below which its adaptive schedule never goes."""
    noise: Texts = Field(default_factory=list)
    """The standard deviation of its actions."""
    entropy: Texts = Field(default_factory=list)
    """Of a Gaussian policy, for a trainer that logs no noise."""
    value_loss: Texts = Field(default_factory=list)
    is_reward_per_step: bool = False
    """Whether its reward's tag is a step's, and not an episode's."""
    endings: Pattern | None = None
    """What comes before a termination's name, in the tag of how often it ends an episode."""
    terminations: Text | None = None
    """Their key in the dump."""
    falling_function: Pattern | None = None
    """The `func` of a term that is paid once, when an episode ends early."""
