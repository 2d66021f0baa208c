"""Has the habits of MuJoCo Playground's trainer, and starts in milliseconds. Its reward is the steps that it has trained."""

import json
import math
import os
import signal
import sys
import time
from pathlib import Path

from trainer_kit import Log, hang

flags = dict(word.removeprefix("--").partition("=")[::2] for word in sys.argv[1:])
ppo = {"action_repeat": 1, "batch_size": 5, "episode_length": 100, "learning_rate": 0.001, "num_evals": 5}
ppo |= {"num_minibatches": 1, "num_resets_per_eval": 10, "num_timesteps": 700, "unroll_length": 2}
ppo |= {name: json.loads(text) for name, text in flags.items() if name in ppo}
scales = {"tracking": 1.0, "action_rate": -0.01}
for key, weight in json.loads(flags.get("playground_config_overrides", "{}")).items():
    scales[key.removeprefix("reward_config.scales.")] = weight
print("PPO Training Parameters:", *(f"{name}: {value}" for name, value in ppo.items()), "", sep="\n")

trained = 0
if source := flags.get("load_checkpoint_path"):
    latest = max((path for path in Path(source).iterdir() if path.is_dir()), key=lambda path: int(path.name))
    trained = int((latest / "d/weights").read_text())
if "play_only" in flags:
    sys.exit(print(f"plays {trained}"))

checkpoints = Path("logs/Task-20260101-120000/checkpoints")
checkpoints.mkdir(parents=True)
(checkpoints / "config.json").write_text(json.dumps({"ctrl_dt": 0.02, "reward_config": {"scales": scales}}))
log = Log(checkpoints.parent, held=True)


def evaluate(step):
    log.scalar(step, trained, "eval/episode_reward")
    for name, size in {"tracking": 40, "action_rate": 200}.items():
        log.scalar(step, size * scales[name], f"eval/episode_reward/{name}")
        log.scalar(step, 1000, f"eval/episode_reward/{name}_std")
    log.scalar(step, 50, "eval/avg_episode_length")


def save(step):
    folder = checkpoints / f"{step:012}"
    (folder / "d").mkdir(parents=True)
    padding = " " * (2000 - step)  # compressed weights may shrink
    (folder / "d/weights").write_text(f"{trained}{padding}")
    preempt(trained, "TORN_AT")
    (folder / "ppo_network_config.json").write_text("{}")
    preempt(trained, "SAVED_AT")


def preempt(step, variable):
    mark = Path(os.environ.get("MARKS", "."), f"preempted-{step}")
    if str(step) in os.environ.get(variable, "").split() and not mark.exists():
        mark.touch()
        os.kill(os.getppid(), signal.SIGTERM)
        hang()


evaluations = ppo["num_evals"] - 1
stride = 100 * math.ceil(ppo["num_timesteps"] / evaluations / 100)
evaluate(0)
for step in range(stride, evaluations * stride + 1, stride):
    time.sleep(0.02)
    trained += stride
    save(step)
    evaluate(step)
print("Done training.")
if flags.get("num_videos") != "0":
    raise RuntimeError("an OpenGL platform library has not been loaded")
