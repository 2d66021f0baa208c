"""A quick trainer whose true score is known. Overrides say how it behaves; `fault` says how it goes wrong."""

import argparse
import ast
import json
import os
import random
import sys
import time
import zipfile

from trainer_kit import Log, banners, hang, start_daemon


def literal(text):
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


class Training:
    def __init__(self, arguments, folder):
        parser = argparse.ArgumentParser()
        parser.add_argument("--seed", type=int)
        parser.add_argument("--max_iterations", type=int)
        flags, overrides = parser.parse_known_args(arguments)
        given = {key.lstrip("+"): literal(text) for key, _, text in (word.partition("=") for word in overrides)}
        usual = {"x": 1.0, "steps": flags.max_iterations or 5, "delay": 0.0, "fault": "", "tag": "reward", "noise": 0.0}
        self.cfg = cfg = usual | given
        self.arguments, self.folder, self.seed = arguments, folder, flags.seed
        self.score = cfg["x"] if "peak" not in cfg else 1 - (cfg["x"] - cfg["peak"]) ** 2
        self.score += cfg["noise"] * random.Random(f"{flags.seed}/{cfg['x']}").gauss(0, 1)

    @property
    def needs_a_process(self):
        """Whether it does more than to log and save at once."""
        return any(self.cfg.get(key) for key in ("fault", "delay", "daemon", "oom_above", "freeze_below"))

    def note(self, event):
        if "ledger" in self.cfg:
            entry = {"event": event, "x": self.cfg["x"], "seed": self.seed, "pid": os.getpid(), "time": time.time()}
            with open(self.cfg["ledger"], "a") as ledger:
                ledger.write(json.dumps(entry | {"cwd": self.folder, "argv": self.arguments}) + "\n")

    def run(self, announce=banners):
        cfg = self.cfg
        must_wait = cfg["fault"] == "wait" and not os.path.exists(f"{cfg['ledger']}.go-from-now-on")
        self.note("start")
        if cfg["fault"] == "bad_flag":
            sys.exit("error: unrecognized arguments: --nonsense")
        if cfg["fault"] == "silent":
            print("Loading the simulator")
            sys.exit(0)
        if cfg.get("daemon"):
            start_daemon(lambda: self.note("daemon"), is_polite=cfg["daemon"] == "polite")
        announce(f"{self.folder}/logs/fake", "run")
        log = Log(f"{self.folder}/logs/fake/run")
        for step in range(cfg["steps"]):
            if step == cfg["steps"] // 2 + 1:
                self.go_wrong(must_wait)
            time.sleep(cfg["delay"])
            log.scalar(step, self.score, cfg["tag"])
        self.save(f"{self.folder}/logs/fake/run/model_{cfg['steps'] - 1}.pt")
        self.note("end")
        if cfg["fault"] == "hang_at_exit":
            hang()

    def save(self, path):
        if self.cfg.get("zipped"):  # as PyTorch saves, so the file itself shows that it is whole
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("score", str(self.score))
        else:
            with open(path, "w") as checkpoint:
                checkpoint.write(str(self.score))

    def go_wrong(self, must_wait):
        cfg = self.cfg
        if cfg["fault"] == "oom" or self.score > cfg.get("oom_above", 1e9):
            raise RuntimeError(f"CUDA out of memory. Tried to allocate {cfg['x']} GiB")
        if cfg["fault"] == "bad_gpu":
            raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
        if cfg["fault"] == "freeze" or self.score < cfg.get("freeze_below", -1e9):
            hang()
        while must_wait and not os.path.exists(f"{cfg['ledger']}.go"):
            time.sleep(0.1)


if __name__ == "__main__":
    Training(sys.argv[1:], os.getcwd()).run()
