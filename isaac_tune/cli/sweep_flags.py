"""The flags that set a sweep's keys. Values stay text here: the sweep reads them as it reads its file."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from isaac_tune.errors import ConfigError

if TYPE_CHECKING:
    from isaac_tune.config.sweep import Sweep

_SETTINGS = {
    "search": {
        "metric": ("TAG", "the TensorBoard tag to optimise; known for Isaac Lab's libraries"),
        "mode": ("max|min", "whether higher or lower is better (default: max)"),
        "score": ("RULE", "auto, last, a share such as 20%%, or a count such as '10 points'"),
        "strategy": ("auto|tpe|grid", "how configurations are chosen (default: auto)"),
        "num_samples": ("N", "the most runs to launch (default: 40, or the whole grid)"),
        "time_budget": ("TIME", "the most time to spend, such as 8h"),
        "compute_budget": ("TIME", "the most time for all runs together, such as 40h of GPUs"),
        "early_stopping": ("on|off", "whether auto stops hopeless runs (default: on)"),
        "run_defaults": ("on|off", "whether auto runs the trainer's defaults first (default: on)"),
        "confirm_runs": ("N", "fresh seeds for the winner and for the defaults (default: 1 to 4, by the budget)"),
        "repeat_run_count": ("K", "run each configuration on K seeds, and average"),
        "seed": ("N", "the sweep's seed (default: a random one, which resuming keeps)"),
        "seed_arg": ("ARG", "how the trainer takes a seed: --seed_arg=--seed, seed= or none"),
    },
    "slots": {
        "container": ("CMD", "words to put before the trainer's command, such as 'apptainer exec --nv lab.sif'"),
        "max_concurrent": ("N", "runs at a time (default: one per GPU, or per share of the CPUs)"),
        "cpus_per_trial": ("X", "CPUs for each run; may be a fraction"),
        "gpus_per_trial": ("X", "GPUs for each run; may be a fraction"),
        "num_workers_per_node": ("N", "give each run this share of a node's CPUs and GPUs"),
        "start_interval": ("TIME", "the least time between two starts"),
    },
    "limits": {
        "process_response_timeout": ("TIME", "time allowed until a run's first scalar (default: 600)"),
        "data_freeze_threshold": ("TIME", "time allowed without a new scalar (default: 300, more for a slow run)"),
        "run_timeout": ("TIME", "time allowed for one run"),
        "exit_grace": ("TIME", "time allowed to save and exit after the last step (default: 20)"),
        "max_log_extraction_errors": ("N", "runs whose logs may go missing before the sweep fails (default: 10)"),
        "max_lines_to_search_experiment_logs": ("N", "lines of output within which the log banner must come"),
        "max_output_size": ("SIZE", "console output kept for each run (default: 10MiB)"),
        "keep_checkpoints": ("RULE", "all, or 'best N' to delete the others' checkpoints"),
    },
}


_PYTHON_FLAGS = {
    "cfg_class": ("C", "the class in the file whose `cfg` is the sweep"),
    "python_cmd": ("CMD", "the trainer's interpreter (default: ./isaaclab.sh -p, or what is at hand)"),
    "workflow": ("SCRIPT", "the training script (default: rl_games' train.py)"),
    "run_mode": ("local|remote", "whether Isaac Lab is in the current folder, or in /workspace/isaaclab"),
    "stopper": ("NAME", "a tune.Stopper in the file"),
    "progress_reporter": ("NAME", "a tune.ProgressReporter in the file"),
}


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cfg_file", metavar="F", required=True, help="a YAML or Python sweep; a flag beats its keys")
    group = parser.add_argument_group("Python sweeps")
    for name, (metavar, purpose) in _PYTHON_FLAGS.items():
        choices = ("local", "remote") if name == "run_mode" else None
        group.add_argument(f"--{name}", metavar=metavar, help=purpose, choices=choices)


def is_python_sweep(options: argparse.Namespace) -> bool:
    return bool(options.cfg_file.lower().endswith(".py"))


def load_yaml_sweep(options: argparse.Namespace) -> Sweep:
    from isaac_tune.config.sweep_file import load_sweep

    # `--run_mode local` says nothing that a YAML sweep does not do anyway.
    if flag := next((name for name in _PYTHON_FLAGS if getattr(options, name) not in (None, "local")), None):
        raise ConfigError(f"--{flag} is for a Python sweep, and {options.cfg_file} is none. Leave it out.")
    return load_sweep(options.cfg_file, **given_settings(options))


def add_sweep_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output_dir", metavar="DIR", help="the sweep's folder (default: sweeps/<name>)")
    parser.add_argument("--ray_address", metavar="A", help="join this Ray cluster: HOST:PORT, or auto")
    parser.add_argument("--mlflow_uri", metavar="URI", help="also log parameters, curves and outcomes to MLflow")
    for title, settings in _SETTINGS.items():
        group = parser.add_argument_group(title)
        for name, (metavar, purpose) in settings.items():
            flag = "--data-freeze-threshold" if name == "data_freeze_threshold" else f"--{name}"
            group.add_argument(flag, metavar=metavar, help=purpose)


def given_settings(options: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(options, name) for settings in _SETTINGS.values() for name in settings}
    return {name: value for name, value in values.items() if value is not None}
