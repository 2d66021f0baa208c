"""Running means over the episodes that ended last."""

from collections import deque
from statistics import fmean

import torch

from isaac_tune.demo.cartpole import Transition

_WINDOW = 100  # episodes, as in rsl_rl


class RecentEpisodes:
    def __init__(self, num_envs: int) -> None:
        self._reward_so_far = torch.zeros(num_envs)
        self._length_so_far = torch.zeros(num_envs)
        self._rewards: deque[float] = deque(maxlen=_WINDOW)
        self._lengths: deque[float] = deque(maxlen=_WINDOW)

    def record(self, transition: Transition) -> None:
        self._reward_so_far += transition.reward
        self._length_so_far += 1
        self._rewards.extend(self._reward_so_far[transition.done].tolist())
        self._lengths.extend(self._length_so_far[transition.done].tolist())
        self._reward_so_far.masked_fill_(transition.done, 0)
        self._length_so_far.masked_fill_(transition.done, 0)

    def scalars(self) -> dict[str, float]:
        """Empty until an episode has ended, as in rsl_rl."""
        if not self._rewards:
            return {}
        return {"Train/mean_reward": fmean(self._rewards), "Train/mean_episode_length": fmean(self._lengths)}
