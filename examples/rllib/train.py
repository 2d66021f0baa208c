"""RLlib's PPO on an environment with a mistake that leaves a large node idle. docs/idle.md walks through it.

Needs `pip install 'ray[rllib]'`.
"""

import argparse
import os
from typing import Any

import psutil
import ray
from gymnasium.envs.classic_control import CartPoleEnv
from ray.rllib.algorithms.ppo import PPOConfig
from torch.utils.tensorboard import SummaryWriter


class MonitoredCartPole(CartPoleEnv):
    def __init__(self, _config: Any = None) -> None:
        super().__init__()

    def step(self, action: Any) -> Any:
        self.load = psutil.cpu_percent(4)  # the mistake: this sleeps for four seconds
        return super().step(action)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--envs_per_worker", type=int, default=1)
    parser.add_argument("--iterations", type=int, default=8)
    options = parser.parse_args()

    # A Ray of the trainer's own, apart from the sweep's.
    ray.init(address="local", num_cpus=options.workers + 1, include_dashboard=False, object_store_memory=2**28)
    algorithm = (
        PPOConfig()
        .environment(MonitoredCartPole, disable_env_checking=True)
        .env_runners(
            num_env_runners=options.workers, num_envs_per_env_runner=options.envs_per_worker, sample_timeout_s=None
        )
        .training(train_batch_size_per_learner=2048, minibatch_size=1024, num_epochs=1)
        .build_algo()
    )
    with SummaryWriter(os.path.join("logs", "rllib")) as log:
        for _ in range(options.iterations):
            sampled = algorithm.train()["env_runners"]
            # With environment steps as the step, `metric: throughput` is environment steps a second.
            log.add_scalar(
                "reward", sampled.get("episode_return_mean", 0), int(sampled["num_env_steps_sampled_lifetime"])
            )
            log.flush()
    algorithm.stop()


if __name__ == "__main__":
    main()
