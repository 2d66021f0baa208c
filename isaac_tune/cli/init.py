"""`isaac-tune init`"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from isaac_tune.config.starting_sweep import starting_sweep
from isaac_tune.errors import ConfigError
from isaac_tune.process.gpus import Gpus
from isaac_tune.trainers.profiles import PROFILES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rl_library", "--library", choices=PROFILES, default="rsl_rl", help="(default: %(default)s)")
    parser.add_argument("--task", default="Isaac-Cartpole", help="(default: %(default)s)")
    parser.add_argument(
        "--cfg_file", metavar="F", default="sweep.yaml", help="the file to write (default: %(default)s)"
    )
    parser.add_argument("--cpu", action="store_true", help="train without a GPU")
    parser.add_argument(
        "--isaac_lab", type=int, choices=(2, 3), help="its major version (default: what this folder shows)"
    )


def execute(options: argparse.Namespace) -> int:
    text = starting_sweep(PROFILES[options.rl_library], options.task, options.isaac_lab, options.cpu, Path.cwd())
    try:
        with open(options.cfg_file, "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(f"cannot write {options.cfg_file}: {error.strerror}. Give another --cfg_file.") from None
    print(f"Wrote {options.cfg_file}. Next: isaac-tune check --cfg_file {shlex.quote(options.cfg_file)}")
    if not options.cpu and not Gpus(None):
        print("It trains on a GPU, and this machine has none. To train here, delete it and add --cpu.")
    return 0
