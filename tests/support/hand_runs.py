"""Log folders as Isaac Lab leaves them, with the known terms of reward_trainer.py."""

import json
import time

import yaml

from tests.support.reward_trainer import LONGEST, OWN, SECONDS, TAGS, true_terms
from tests.support.trainer_kit import scalar_record

LAST_WEEK = time.time() - 7 * 86400
PYTHON_TAGS = "joint_ids: !!python/object/apply:builtins.slice [null, null, null]\nsize: !!python/tuple [1, 2]\n"


def earned(weights=None, own=None):
    terms = true_terms(OWN | (weights or {}))
    return sum(weight * terms[name] for name, weight in (OWN | (own or {})).items()) * SECONDS


def write_run(folder, weights=None, seed=1, steps=range(40), length=40, luck=0.0, began=None, library="rsl_rl", **more):
    """Progress is learnt in 20 steps. `more` may have `agent`, `env`, `task`, `diff` and `writer`."""
    weights = {name: weight for name, weight in (OWN | (weights or {})).items() if weight is not None}
    rewards = {
        name: {"func": f"mdp:{name}", "weight": weight, "params": {"std": 0.5}} for name, weight in weights.items()
    }
    rewards["alive"]["func"] = "mdp:is_alive"
    for name, std in more.get("stds", {}).items():
        rewards[name]["params"]["std"] = std
    env = {"scene": {"num_envs": 4}, "sim": {"dt": 0.05}, "decimation": 2, "episode_length_s": SECONDS, "seed": seed}
    env |= {"rewards": rewards, "log_dir": str(folder), "video": f"{folder}/videos"} | more.get("env", {})
    agent = {"seed": seed, "max_iterations": length, "num_steps_per_env": 25, "gamma": 0.99, "run_name": folder.name}
    (folder / "params").mkdir(parents=True)
    (folder / "params/env.yaml").write_text(yaml.safe_dump(env) + PYTHON_TAGS)
    (folder / "params/agent.yaml").write_text(yaml.safe_dump(agent | more.get("agent", {})))
    (folder / "run.json").write_text(json.dumps({"task": more.get("task", "Isaac-Walk")}))
    if "diff" in more:
        (folder / "git").mkdir()
        (folder / "git/project.diff").write_text(more["diff"])
    began = began or LAST_WEEK + len(list(folder.parent.iterdir())) * 1000
    prefix, reward_tag, length_tag = TAGS[library]
    records = []
    for step in steps:
        terms = true_terms(weights)
        terms["progress"] = terms["progress"] * min(1.0, step / 20) + luck
        logged = {f"{prefix}Episode_Reward/{name}": weight * terms.get(name, 1.0) for name, weight in weights.items()}
        logged |= {reward_tag: sum(logged.values()) * SECONDS, length_tag: LONGEST}
        records += [scalar_record(tag, step, value, began + step) for tag, value in logged.items()]
    (folder / f"events.out.tfevents.{int(began)}.{more.get('writer', 'elsewhere.7')}.0").write_bytes(b"".join(records))
    return folder


def git_record(commit, diff=""):
    return f"--- git commit ---\n{commit}\n\n\n--- git status ---\nOn branch main \n\n\n--- git diff ---\n{diff}"
