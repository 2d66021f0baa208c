"""A quick trainer that logs reward terms as Isaac Lab does, and whose true terms are known. `task.*` sets its habits."""

import json
import os
import random
import sys
import time

import yaml
from dialects import through_isaac_lab_3
from trainer_kit import Log, arg, banners

OWN = {"progress": 1.0, "alive": 0.5, "energy": -0.05, "action_rate": -0.01, "success_rate": 0.0}
TAGS = {
    "rsl_rl": ("", "Train/mean_reward", "Train/mean_episode_length"),
    "skrl": ("", "Reward / Total reward (mean)", "Episode / Total timesteps (mean)"),
    "rl_games": ("Episode/", "rewards/iter", "episode_lengths/iter"),
}
SECONDS, LONGEST, STEPS_IN_AN_ITERATION, ITERATIONS = 10.0, 100, 25, 40


def true_terms(weights):
    """For each step that the trained robot lives. Energy halves when its weight doubles, and so does progress at 8x."""
    pressure = abs(weights.get("energy", 0.0) / OWN["energy"]) / weights["progress"] + 1e-3
    calm = abs(weights.get("action_rate", 0.0) / OWN["action_rate"]) + 1e-3
    progress = 2.0 / (1 + (pressure / 8) ** 2)
    return {"progress": progress, "alive": 1.0, "energy": 8.0 / pressure, "action_rate": calm**-0.3, "success_rate": 0}


def configuration():
    functions = {"alive": "mdp.rewards:is_alive", "success_rate": "mdp.rewards:survival_success_rate"}
    rewards = {name: {"func": functions.get(name, f"mdp:{name}"), "weight": weight} for name, weight in OWN.items()}
    env = {"scene": {"num_envs": 4}, "sim": {"dt": 0.05}, "decimation": 2, "episode_length_s": SECONDS}
    env |= {"rewards": rewards, "curriculum": None}
    if arg("task.no_alive"):
        rewards["alive"]["func"] = "mdp:upright"
    if arg("task.true_success"):
        rewards["success_rate"]["func"] = "mdp:reached_goal"
    if arg("task.direct"):
        del env["rewards"]
        env |= {f"{name}_reward_scale": weight for name, weight in OWN.items()}
        env["power_reward_scale"] = env.pop("energy_reward_scale")
    if arg("task.curriculum"):
        params = {"term_name": "energy", "weight": -0.2, "num_steps": arg("task.curriculum")}
        env["curriculum"] = {"thrift": {"func": "mdp:modify_reward_weight", "params": params}}
    agent = {"max_iterations": ITERATIONS, "num_steps_per_env": STEPS_IN_AN_ITERATION, "gamma": 0.99}
    agent |= {"seed": arg("--seed", "42"), "max_iterations": arg("--max_iterations", str(ITERATIONS))}
    config = {"env": env, "agent": agent}
    for word in sys.argv[1:]:
        if word.startswith(("env.", "agent.")):
            config = through_isaac_lab_3(config, word)
    return config


def weights_at(env, iteration):
    if "rewards" not in env:
        weights = {name: env.get(f"{name}_reward_scale") for name in OWN}
        return weights | {"energy": env["power_reward_scale"]}
    weights = {name: term["weight"] for name, term in env["rewards"].items() if term}
    if env["curriculum"]:
        params = env["curriculum"]["thrift"]["params"]
        if iteration * STEPS_IN_AN_ITERATION > params["num_steps"]:
            weights["energy"] = params["weight"]
    return weights


def main():
    config, library = configuration(), arg("--rl_library")
    env, folder = config["env"], f"logs/{library}/task/{os.environ.get('RUN_NAME', 'run')}"
    if arg("task.ledger"):
        with open(arg("task.ledger"), "a") as ledger:
            ledger.write(json.dumps({"event": "start", "argv": sys.argv[1:]}) + "\n")
    banners(os.path.abspath(f"logs/{library}/task"), "run")
    os.makedirs(f"{folder}/params")
    for section, content in config.items():
        with open(f"{folder}/params/{section}.yaml", "w") as dump:
            yaml.safe_dump(content, dump, sort_keys=False)
    prefix, reward_tag, length_tag = TAGS.get(library, TAGS["rsl_rl"])
    log, lived = Log(folder), float(arg("task.lived", "1.0"))
    if weights_at(env, ITERATIONS).get("energy", 0) < arg("task.falls_below", "-1e9"):
        lived = 0.05
    if arg("task.crashes_below") and weights_at(env, ITERATIONS)["energy"] < arg("task.crashes_below"):
        sys.exit("RuntimeError: the simulation is unstable")
    luck = 1 + float(arg("task.noise", "0.0")) * random.Random(" ".join(sys.argv[1:])).gauss(0, 1)
    iterations = config["agent"]["max_iterations"]
    for iteration in range(iterations):
        weights = weights_at(env, iteration)
        terms = true_terms(weights)
        terms["progress"] *= min(1.0, iteration / 20) * luck
        terms["energy"] *= luck
        terms["progress"] *= 1 - 10 * (config["agent"]["gamma"] - 0.99) ** 2
        has_episode = iteration >= 2
        logged = {name: weight * terms[name] * lived * has_episode for name, weight in weights.items()}
        for name, value in logged.items() if not arg("task.no_terms") else ():
            log.scalar(iteration, value, f"{prefix}Episode_Reward/{name}")
        if env.get("curriculum") and library != "skrl":
            log.scalar(iteration, weights["energy"], f"{prefix}Curriculum/thrift")
        log.scalar(iteration, terms["progress"] / 2, f"{prefix}Metrics/success_rate")
        if has_episode:
            log.scalar(iteration, sum(logged.values()) * SECONDS, reward_tag)
            log.scalar(iteration, float(arg("task.logged_length", str(lived * LONGEST))), length_tag)
        time.sleep(float(arg("task.delay", "0.0")))
    if arg("task.video"):
        os.makedirs(f"{folder}/videos/train")
        for step in (0, 500):
            with open(arg("task.video"), "rb") as video, open(f"{folder}/videos/train/step-{step}.webm", "wb") as copy:
                copy.write(video.read())
            time.sleep(0.02)
    with open(f"{folder}/model_{iterations - 1}.pt", "w") as checkpoint:
        checkpoint.write(str(weights))
    print("Training time: 1.0 seconds")


if __name__ == "__main__":
    main()
