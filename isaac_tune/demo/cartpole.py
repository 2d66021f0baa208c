"""A batch of cartpoles whose poles start hanging and must be swung up.

Balancing alone is so easy that nearly every setting masters it, which would leave a sweep nothing to rank.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from isaac_tune.demo.settings import EnvSettings

NUM_OBSERVATIONS = 5
_GRAVITY = 9.81


class Transition(NamedTuple):
    reward: Tensor
    done: Tensor
    timed_out: Tensor
    terms: Tensor
    """A row for each term of the reward, with its weight."""


class Cartpole:
    """It earns 1 a second with the pole upright and still, less small penalties. Ended episodes restart."""

    def __init__(self, settings: EnvSettings) -> None:
        self._settings = settings
        self._max_steps = math.ceil(settings.episode_length_s / settings.dt)
        self._state = self._starting_state()
        self._last_action = torch.zeros(settings.num_envs)
        self._weights = torch.tensor([[term.weight] for term in vars(settings.rewards).values()])
        # Staggered, so that some episodes end in every iteration.
        self._steps = torch.randint(self._max_steps, (settings.num_envs,))

    def observe(self) -> Tensor:
        position, velocity, angle, spin = self._state
        return torch.stack([position / 2, velocity / 3, angle.cos(), angle.sin(), spin / 5], dim=1)  # each about 1

    def step(self, action: Tensor) -> Transition:
        push = action.clamp(-1, 1)
        self._state = self._advance(force=self._settings.action_scale * push)
        self._steps += 1
        position, velocity, angle, spin = self._state
        upright = (1 + angle.cos()) / 2
        still = (1 + torch.exp(-0.1 * spin**2)) / 2  # or whirling the pole would pay nearly as well
        raw_terms = [upright * still, (action - self._last_action) ** 2, push**2, velocity**2, position**2]
        terms = self._weights * torch.stack(raw_terms) * self._settings.dt  # in the order of RewardSettings
        off_track = position.abs() > self._settings.max_cart_position
        timed_out = (self._steps >= self._max_steps) & ~off_track
        done = off_track | timed_out
        self._state = torch.where(done, self._starting_state(), self._state)
        self._steps.masked_fill_(done, 0)
        self._last_action = action.masked_fill(done, 0)
        return Transition(terms.sum(dim=0), done, timed_out, terms)

    def _starting_state(self) -> Tensor:
        """Rows: the cart's position and velocity, the pole's angle from upright and its spin."""
        state = 0.1 * torch.randn(4, self._settings.num_envs)
        state[2] += math.pi
        return state

    def _advance(self, force: Tensor) -> Tensor:
        """One semi-implicit Euler step of a uniform rod on a frictionless cart."""
        position, velocity, angle, spin = self._state
        dt, half_length = self._settings.dt, self._settings.pole_length / 2
        total_mass = self._settings.cart_mass + self._settings.pole_mass
        pole_share = self._settings.pole_mass / total_mass
        sin, cos = angle.sin(), angle.cos()
        push = force / total_mass + pole_share * half_length * spin**2 * sin
        pole_acceleration = (_GRAVITY * sin - cos * push) / (half_length * (4 / 3 - pole_share * cos**2))
        velocity = velocity + dt * (push - pole_share * half_length * pole_acceleration * cos)
        spin = spin + dt * pole_acceleration
        return torch.stack([position + dt * velocity, velocity, angle + dt * spin, spin])
