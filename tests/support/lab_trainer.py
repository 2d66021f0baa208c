"""A quick trainer that takes overrides and dumps its configuration as Isaac Lab 3.0 does: a misspelt key gets in."""

import os
import sys
import time

import yaml
from dialects import through_isaac_lab_3
from trainer_kit import Log, banners

config = {
    "env": {"scene": {"num_envs": 64}, "rew_scale_alive": 1.0, "vel_x": 1.0, "vel_y": 1.0},
    "agent": {
        "max_iterations": 4,
        "num_steps_per_env": 16,
        "hidden_dims": [8],
        "algorithm": {"schedule": "adaptive", "learning_rate": 0.001},
    },
}
for word in sys.argv[1:]:
    if "=" in word:
        config = through_isaac_lab_3(config, word)
config["agent"]["num_steps_per_env"] = 16  # as a task or a flag may overrule an override
folder = "logs/rsl_rl/task/run"
banners(os.path.abspath("logs/rsl_rl/task"), "run")
os.makedirs(f"{folder}/params")
for section, content in config.items():
    with open(f"{folder}/params/{section}.yaml", "w") as dump:
        yaml.safe_dump(content, dump, sort_keys=False)
log = Log(folder)
for step in range(config["agent"]["max_iterations"]):
    log.scalar(step, config["agent"]["algorithm"]["learning_rate"], "Train/mean_reward")
    time.sleep(0.1)
