"""Proximal policy optimisation with a clipped objective and generalised advantage estimation."""

from typing import NamedTuple

import torch
from torch import Tensor

from isaac_tune.demo.cartpole import NUM_OBSERVATIONS, Cartpole
from isaac_tune.demo.episodes import RecentEpisodes
from isaac_tune.demo.policy import ActorCritic
from isaac_tune.demo.settings import Settings


class _Batch(NamedTuple):
    observations: Tensor
    actions: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor


class PPO:
    def __init__(self, settings: Settings) -> None:
        agent = settings.agent
        torch.manual_seed(agent.seed)
        self.policy = ActorCritic(NUM_OBSERVATIONS, agent.actor.hidden_dims, agent.critic.hidden_dims)
        self._algorithm = agent.algorithm
        self._horizon = agent.num_steps_per_env
        self._optimizer = torch.optim.Adam(self.policy.parameters(), agent.algorithm.learning_rate, fused=True)
        self._env = Cartpole(settings.env)
        self._episodes = RecentEpisodes(settings.env)

    def iterate(self) -> dict[str, float]:
        """Collects one rollout, learns from it, and returns the scalars to log."""
        batch = self._collect()
        losses = []
        for _ in range(self._algorithm.num_learning_epochs):
            for rows in torch.randperm(len(batch.actions)).tensor_split(self._algorithm.num_mini_batches):
                mini_batch = _Batch(*(column[rows] for column in batch))
                losses.append(self._learn(mini_batch))
        surrogate, value, entropy = torch.stack(losses).mean(dim=0).tolist()
        return {**self._episodes.scalars(), "Loss/surrogate": surrogate, "Loss/value": value, "Loss/entropy": entropy}

    @torch.no_grad()
    def _collect(self) -> _Batch:
        steps = [self._act() for _ in range(self._horizon)]
        observations, actions, rewards, done, timed_out = (torch.stack(column) for column in zip(*steps, strict=True))
        values = self.policy.value(observations)
        # The policy cannot see the clock, so a time-out must not look like a failure.
        rewards += self._algorithm.gamma * values * timed_out
        advantages = self._advantages(rewards, values, done)
        normalised = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        log_probabilities = self.policy.distribution(observations).log_prob(actions)
        columns = (observations, actions, log_probabilities, normalised, advantages + values)
        return _Batch(*(column.flatten(0, 1) for column in columns))

    def _act(self) -> tuple[Tensor, ...]:
        observation = self._env.observe()
        action = self.policy.distribution(observation).sample()
        transition = self._env.step(action)
        self._episodes.record(transition)
        return observation, action, transition.reward, transition.done, transition.timed_out

    def _advantages(self, rewards: Tensor, values: Tensor, done: Tensor) -> Tensor:
        next_values = torch.cat([values[1:], self.policy.value(self._env.observe()).unsqueeze(0)])
        discounts = self._algorithm.gamma * ~done
        advantages = rewards + discounts * next_values - values
        for step in reversed(range(self._horizon - 1)):
            advantages[step] += self._algorithm.lam * discounts[step] * advantages[step + 1]
        return advantages

    def _learn(self, batch: _Batch) -> Tensor:
        algorithm = self._algorithm
        distribution = self.policy.distribution(batch.observations)
        ratio = torch.exp(distribution.log_prob(batch.actions) - batch.log_probabilities)
        clipped_ratio = ratio.clamp(1 - algorithm.clip_param, 1 + algorithm.clip_param)
        surrogate = -torch.minimum(ratio * batch.advantages, clipped_ratio * batch.advantages).mean()
        value_error = (self.policy.value(batch.observations) - batch.returns).square().mean()
        entropy = distribution.entropy().mean()
        loss = surrogate + algorithm.value_loss_coef * value_error - algorithm.entropy_coef * entropy
        if not loss.isfinite():
            raise FloatingPointError(f"training diverged: the loss is {loss.item()}. Lower the learning rate")
        self._optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), algorithm.max_grad_norm, foreach=True)
        self._optimizer.step()
        return torch.stack([surrogate, value_error, entropy]).detach()
