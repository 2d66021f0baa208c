"""`isaac-tune init`"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from isaac_tune.config.starting_sweep import converted_sweep, starting_sweep
from isaac_tune.errors import ConfigError
from isaac_tune.process.gpus import Gpus
from isaac_tune.text import printable
from isaac_tune.trainers.resolution import built_in, built_in_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    libraries = [name for name in built_in_names() if built_in(name).is_library]
    parser.add_argument(
        "--rl_library", "--library", "--trainer", choices=libraries, default="rsl_rl", help="(default: %(default)s)"
    )
    parser.add_argument("--task", help="the task or environment (default: an easy one, such as Isaac-Cartpole)")
    parser.add_argument("--command", dest="program", metavar="CMD", help="how to start the trainer, if not as usual")
    parser.add_argument(
        "--from", dest="source", metavar="FILE", help="convert a W&B sweep file, or a Hydra sweeper's params"
    )
    parser.add_argument(
        "--cfg_file", metavar="F", default="sweep.yaml", help="the file to write (default: %(default)s)"
    )
    parser.add_argument("--cpu", action="store_true", help="train without a GPU")
    parser.add_argument(
        "--isaac_lab", type=int, choices=(2, 3), help="its major version (default: what this folder shows)"
    )


def execute(options: argparse.Namespace) -> int:
    notes: list[str] = []
    needs_gpu = False
    if options.source:
        text, notes = converted_sweep(Path(options.source).expanduser(), options.program)
    else:
        profile = built_in(options.rl_library)
        text = starting_sweep(profile, options.task, options.program, options.isaac_lab, options.cpu, Path.cwd())
        needs_gpu = not options.cpu and bool(profile.init and profile.init.gpu_runner_args)
    try:
        with open(options.cfg_file, "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(f"cannot write {options.cfg_file}: {error.strerror}. Give another --cfg_file.") from None
    for note in notes:
        print(f"note: {printable(note)}")
    print(f"Wrote {options.cfg_file}. Next: isaac-tune check --cfg_file {shlex.quote(options.cfg_file)}")
    if needs_gpu and not Gpus(None):
        print("It trains on a GPU, and this machine has none. To train here, delete it and add --cpu.")
    return 0
