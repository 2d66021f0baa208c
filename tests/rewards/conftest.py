import sys

import pytest

from tests.support.helpers import SUPPORT

ENERGY, RATE = "env.rewards.energy.weight", "env.rewards.action_rate.weight"


def reward_trainer(library="rsl_rl"):
    return [sys.executable, str(SUPPORT / "reward_trainer.py"), "--rl_library", library]


@pytest.fixture
def reward_sweep(sweep):
    def run(hydra_args, library="rsl_rl", **settings):
        return sweep(hydra_args, **{"command": reward_trainer(library), "metric": None} | settings)

    return run
