"""Train a cartpole to swing up its pole, with the command line of an Isaac Lab training script."""

import argparse
import sys
import time
from contextlib import closing

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from isaac_tune.demo.ppo import PPO
from isaac_tune.demo.run_log import RunLog
from isaac_tune.demo.settings import Settings, compose_settings

_KEY_OF_FLAG = {"seed": "agent.seed", "max_iterations": "agent.max_iterations", "num_envs": "env.num_envs"}


def main() -> None:
    try:
        settings = compose_settings(_parse_overrides())
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        sys.exit(f"error: {error}")
    train(settings)


def train(settings: Settings) -> None:
    agent = settings.agent
    ppo = PPO(settings)
    steps_per_iteration = settings.env.num_envs * agent.num_steps_per_env
    with closing(RunLog(settings)) as log:
        started = time.perf_counter()
        for iteration in range(agent.max_iterations):
            iteration_started = time.perf_counter()
            scalars = ppo.iterate()
            scalars["Perf/total_fps"] = steps_per_iteration / (time.perf_counter() - iteration_started)
            log.write(iteration, scalars)
            if iteration % agent.save_interval == 0 or iteration == agent.max_iterations - 1:
                log.save(iteration, ppo.policy)
    print(f"Training time: {time.perf_counter() - started:.2f} seconds")


def _parse_overrides() -> list[str]:
    parser = argparse.ArgumentParser(prog="python -m isaac_tune.demo.train", description=__doc__, allow_abbrev=False)
    for flag, key in _KEY_OF_FLAG.items():
        parser.add_argument(f"--{flag}", type=int, metavar="N", help=f"sets {key}")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as agent.algorithm.gamma=0.98")
    arguments = vars(parser.parse_intermixed_args())
    from_flags = [f"{key}={arguments[flag]}" for flag, key in _KEY_OF_FLAG.items() if arguments[flag] is not None]
    return [*arguments["overrides"], *from_flags]  # last, so that a flag beats its override as in Isaac Lab


if __name__ == "__main__":
    main()
