"""`isaac-tune init`"""

from __future__ import annotations

import argparse
import contextlib
import shlex
from pathlib import Path
from typing import Any

from isaac_tune.cli.flags import count_flag
from isaac_tune.config.foreign.converted_sweep import converted_sweep
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.config.starting_rewards import reward_sweep
from isaac_tune.config.starting_sweep import USUAL_RUNS, Frame, dumped_keys_of, ppo_sweep
from isaac_tune.errors import ConfigError, SweepFailedError
from isaac_tune.process.gpus import Gpus
from isaac_tune.text import listing, printable
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.resolution import built_in, built_in_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    libraries = [name for name in built_in_names() if built_in(name).is_library]
    parser.add_argument("--rewards", action="store_true", help="search the task's reward weights, not PPO's settings")
    parser.add_argument("--rl_library", choices=libraries, default="rsl_rl", help="(default: %(default)s)")
    parser.add_argument("--task", help="the task or environment (default: an easy one, such as Isaac-Cartpole)")
    parser.add_argument("--command", dest="program", metavar="CMD", help="how to start the trainer, if not as usual")
    parser.add_argument(
        "--from", dest="source", metavar="FILE", help="convert a W&B sweep file, or a Hydra sweeper's params"
    )
    parser.add_argument(
        "--cfg_file", metavar="F", default="sweep.yaml", help="the file to write (default: %(default)s)"
    )
    parser.add_argument("--runs", metavar="N", help=f"the full runs that you can afford (default: {USUAL_RUNS})")
    parser.add_argument("--cpu", action="store_true", help="train without a GPU")
    parser.add_argument(
        "--isaac_lab", type=int, choices=(2, 3), help="its major version (default: what this folder shows)"
    )


def execute(options: argparse.Namespace) -> int:
    runs = count_flag("--runs", options.runs or str(USUAL_RUNS), least=2)
    unused = [f"--{name}" for name in ("rewards", "runs", "task", "cpu", "isaac_lab") if getattr(options, name)]
    if options.source and unused:
        raise ConfigError(
            f"--from keeps the other file's settings. Leave out {listing(unused)}, and edit the file that it writes."
        )
    lacks_gpu = False
    if options.source:
        text, notes = converted_sweep(Path(options.source).expanduser(), options.program)
        _write(options.cfg_file, text, "x")
    else:
        profile = built_in(options.rl_library)
        frame = Frame.of(profile, options.task, options.program, options.isaac_lab, options.cpu, Path.cwd())
        trains_on_gpu = not options.cpu and bool(profile.init and profile.init.gpu_runner_args)
        lacks_gpu = trains_on_gpu and not Gpus(None)
        if options.rewards:
            _write_reward_sweep(options.cfg_file, frame, runs, lacks_gpu)
            notes = ["Say what the robot should do: under `require`, take the # off the bounds that you want."]
            lacks_gpu = False
        else:
            notes = _write_ppo_sweep(options.cfg_file, frame, runs, lacks_gpu)
    for note in notes:
        print(f"note: {printable(note)}")
    print(f"Wrote {options.cfg_file}. Next: isaac-tune check --cfg_file {shlex.quote(options.cfg_file)}")
    if lacks_gpu:
        print("It trains on a GPU, and this machine has none. To train here, delete it and add --cpu.")
    return 0


def _write_ppo_sweep(path: str, frame: Frame, runs: int, lacks_gpu: bool) -> list[str]:
    _write(path, ppo_sweep(frame, runs), "x")
    own_values = None if lacks_gpu else _own_values(path, frame.profile)
    if not own_values:
        return ["The task's own defaults were not read, so the ranges lie around usual ones."]
    _write(path, ppo_sweep(frame, runs, own_values), "w")
    return []


def _write_reward_sweep(path: str, frame: Frame, runs: int, lacks_gpu: bool) -> None:
    """Only the task can tell its terms, so no file is left if it cannot be started."""
    from isaac_tune.check.reward_terms import seen_reward

    if not frame.profile.rewards.terms:
        raise ConfigError(f"{frame.profile.name} logs no reward terms. Choose another --rl_library, such as rsl_rl.")
    frame = frame.with_settings_for_cpu()
    _write(path, frame.text(runs), "x")
    try:
        sweep = _runnable(path)
        print("Training until the first episodes end, to read the task's reward.", flush=True)
        _write(path, reward_sweep(frame, seen_reward(sweep, Path.cwd()), runs), "w")
    except BaseException as error:
        Path(path).unlink()
        if isinstance(error, SweepFailedError) and lacks_gpu:
            raise SweepFailedError(f"{error}\nThis machine has no GPU. To train without one, add --cpu.") from None
        if isinstance(error, OSError):
            raise ConfigError(f"cannot start the trainer: {error}. Check --command.") from None
        raise


def _write(path: str, text: str, mode: str) -> None:
    try:
        with open(path, mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}. Give another --cfg_file.") from None


def _own_values(path: str, profile: Profile) -> dict[str, Any] | None:
    """The task's own defaults, or None on any failure: the file is of use without them, and `check` says why."""
    from isaac_tune.check.short_run import task_defaults

    with contextlib.suppress(ConfigError, OSError, KeyboardInterrupt):
        sweep = _runnable(path)
        print("Starting the trainer once, to read the task's own defaults. Ctrl+C skips this.", flush=True)
        return task_defaults(sweep, dumped_keys_of(profile), Path.cwd())
    return None


def _runnable(path: str) -> ResolvedSweep:
    from isaac_tune.config.program import require_program
    from isaac_tune.config.sweep import resolved
    from isaac_tune.config.sweep_file import load_sweep

    sweep = resolved(load_sweep(path))
    require_program(sweep, Path.cwd())
    return sweep
