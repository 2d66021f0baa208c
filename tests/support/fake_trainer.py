"""A quick trainer whose true score is known. Overrides say how it behaves; `fault` says how it goes wrong."""

import argparse
import ast
import json
import os
import random
import sys
import time

from trainer_kit import Log, banners, hang, start_daemon

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int)
parser.add_argument("--max_iterations", type=int)
flags, overrides = parser.parse_known_args()


def literal(text):
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


given = {key.lstrip("+"): literal(text) for key, _, text in (word.partition("=") for word in overrides)}
cfg = {"x": 1.0, "steps": flags.max_iterations or 5, "delay": 0.0, "fault": "", "tag": "reward", "noise": 0.0} | given
score = cfg["x"] if "peak" not in cfg else 1 - (cfg["x"] - cfg["peak"]) ** 2
score += cfg["noise"] * random.Random(f"{flags.seed}/{cfg['x']}").gauss(0, 1)


def note(event):
    if "ledger" in cfg:
        entry = {"event": event, "x": cfg["x"], "seed": flags.seed, "pid": os.getpid(), "time": time.time()}
        with open(cfg["ledger"], "a") as ledger:
            ledger.write(json.dumps(entry | {"cwd": os.getcwd(), "argv": sys.argv[1:]}) + "\n")


must_wait = cfg["fault"] == "wait" and not os.path.exists(f"{cfg['ledger']}.go-from-now-on")
note("start")
if cfg["fault"] == "bad_flag":
    sys.exit("error: unrecognized arguments: --nonsense")
if cfg["fault"] == "silent":
    print("Loading the simulator")
    sys.exit(0)
if cfg.get("daemon"):
    start_daemon(lambda: note("daemon"), is_polite=cfg["daemon"] == "polite")
banners(os.path.abspath("logs/fake"), "run")
log = Log("logs/fake/run")
for step in range(cfg["steps"]):
    if step == cfg["steps"] // 2 + 1:
        if cfg["fault"] == "oom" or score > cfg.get("oom_above", 1e9):
            raise RuntimeError(f"CUDA out of memory. Tried to allocate {cfg['x']} GiB")
        if cfg["fault"] == "bad_gpu":
            raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
        if cfg["fault"] == "freeze" or score < cfg.get("freeze_below", -1e9):
            hang()
        while must_wait and not os.path.exists(f"{cfg['ledger']}.go"):
            time.sleep(0.1)
    time.sleep(cfg["delay"])
    log.scalar(step, score, cfg["tag"])
with open(f"logs/fake/run/model_{cfg['steps'] - 1}.pt", "w") as checkpoint:
    checkpoint.write(str(score))
note("end")
if cfg["fault"] == "hang_at_exit":
    hang()
