"""The actor and the critic."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.distributions import Normal


class ActorCritic(nn.Module):
    """A Gaussian policy over one action, and a separate value network."""

    def __init__(self, num_observations: int, actor_dims: list[int], critic_dims: list[int]) -> None:
        super().__init__()
        self.actor = _scalar_network([num_observations, *actor_dims])
        self.critic = _scalar_network([num_observations, *critic_dims])
        self.log_std = nn.Parameter(torch.zeros(()))

    def distribution(self, observations: Tensor) -> Normal:
        return Normal(self.actor(observations).squeeze(-1), self.log_std.exp(), validate_args=False)

    def value(self, observations: Tensor) -> Tensor:
        values: Tensor = self.critic(observations)
        return values.squeeze(-1)


def _scalar_network(widths: list[int]) -> nn.Sequential:
    hidden = [layer for shape in pairwise(widths) for layer in (_linear(*shape, gain=2**0.5), nn.ELU())]
    # Outputs start near 0: a chance push to one side would make the seed matter more than the settings.
    return nn.Sequential(*hidden, _linear(widths[-1], 1, gain=0.01))


def _linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
