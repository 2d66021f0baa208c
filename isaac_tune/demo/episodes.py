"""Running means over the episodes that ended last, logged as Isaac Lab and rsl_rl log them."""

from collections import deque

import torch

from isaac_tune.demo.cartpole import Transition
from isaac_tune.demo.settings import EnvSettings

_WINDOW = 100  # episodes, as in rsl_rl


class RecentEpisodes:
    def __init__(self, settings: EnvSettings) -> None:
        self._names = list(vars(settings.rewards))
        self._longest_seconds = settings.episode_length_s
        self._so_far = torch.zeros(1 + len(self._names), settings.num_envs)
        """Rows: the steps, and then the sum of each term."""
        self._ended: deque[list[float]] = deque(maxlen=_WINDOW)

    def record(self, transition: Transition) -> None:
        self._so_far[0] += 1
        self._so_far[1:] += transition.terms
        self._ended.extend(self._so_far[:, transition.done].T.tolist())
        self._so_far.masked_fill_(transition.done, 0)

    def scalars(self) -> dict[str, float]:
        """Empty until an episode has ended, as in rsl_rl."""
        if not self._ended:
            return {}
        length, *sums = torch.tensor(list(self._ended)).mean(dim=0).tolist()
        terms = {f"Episode_Reward/{name}": sums[row] / self._longest_seconds for row, name in enumerate(self._names)}
        return terms | {"Train/mean_reward": sum(sums), "Train/mean_episode_length": length}
