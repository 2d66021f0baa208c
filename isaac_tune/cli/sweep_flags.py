"""The flags that set a sweep's keys. Values stay text here: the sweep reads them as it reads its file."""

from __future__ import annotations

import argparse
from typing import Any

from isaac_tune.config.sweep import Sweep
from isaac_tune.errors import ConfigError

# The keys that have a flag, each with what its value looks like.
_SETTINGS = {
    "search": {
        "trainer": "PROFILE",
        "metric": "TAG",
        "mode": "max|min",
        "score": "RULE",
        "require": "BOUND",
        "strategy": "auto|tpe|grid|random",
        "num_samples": "N",
        "time_budget": "TIME",
        "compute_budget": "AMOUNT",
        "early_stopping": "on|off",
        "run_defaults": "on|off",
        "confirm_runs": "N",
        "repeat_run_count": "K",
        "seeds": "N",
        "learn_from": "DIR",
        "seed": "N",
        "set_aside_before": "RUN",
        "seed_arg": "ARG",
    },
    "slots": {
        "container": "CMD",
        "max_concurrent": "N",
        "cpus_per_trial": "X",
        "gpus_per_trial": "X",
        "mask_gpus": "on|off",
        "num_workers_per_node": "N",
        "start_interval": "TIME",
    },
    "limits": {
        "process_response_timeout": "TIME",
        "data_freeze_threshold": "TIME",
        "run_timeout": "TIME",
        "exit_grace": "TIME",
        "max_log_extraction_errors": "N",
        "max_lines_to_search_experiment_logs": "N",
        "max_output_size": "SIZE",
        "continue_runs": "on|off",
        "keep_checkpoints": "RULE",
    },
}
_LIST_SETTINGS = ("require", "seeds", "learn_from")

_PYTHON_FLAGS = {
    "cfg_class": ("C", "the class in the file whose `cfg` is the sweep"),
    "python_cmd": ("CMD", "the trainer's interpreter (default: ./isaaclab.sh -p, or what is at hand)"),
    "workflow": ("SCRIPT", "the training script (default: rl_games' train.py)"),
    "run_mode": ("local|remote", "whether Isaac Lab is in the current folder, or in /workspace/isaaclab"),
    "stopper": ("NAME", "a tune.Stopper in the file"),
    "progress_reporter": ("NAME", "a tune.ProgressReporter in the file"),
}


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cfg_file", metavar="F", required=True, help="a YAML, W&B or Python sweep; a flag beats its keys"
    )
    group = parser.add_argument_group("Python sweeps")
    for name, (metavar, purpose) in _PYTHON_FLAGS.items():
        choices = ("local", "remote") if name == "run_mode" else None
        group.add_argument(f"--{name}", metavar=metavar, help=purpose, choices=choices)


def is_python_sweep(options: argparse.Namespace) -> bool:
    return bool(options.cfg_file.lower().endswith(".py"))


def load_yaml_sweep(options: argparse.Namespace) -> Sweep:
    from isaac_tune.config.sweep_file import load_sweep

    # `--run_mode local` says nothing that a YAML sweep does not do anyway.
    for flag in _PYTHON_FLAGS:
        if getattr(options, flag) not in (None, "local"):
            raise ConfigError(f"--{flag} is for a Python sweep, and {options.cfg_file} is none. Leave it out.")
    return load_sweep(options.cfg_file, **given_settings(options))


def add_sweep_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output_dir", metavar="DIR", help="the sweep's folder (default: sweeps/<name>)")
    parser.add_argument("--ray_address", metavar="A", help="join this Ray cluster: HOST:PORT, or auto")
    parser.add_argument("--mlflow_uri", metavar="URI", help="also log parameters, curves and outcomes to MLflow")
    for title, settings in _SETTINGS.items():
        group = parser.add_argument_group(title)
        for name, metavar in settings.items():
            flag = "--data-freeze-threshold" if name == "data_freeze_threshold" else f"--{name}"
            if name in _LIST_SETTINGS:
                group.add_argument(flag, metavar=metavar, help=_help(name), action="extend", nargs="+")
            else:
                group.add_argument(flag, metavar=metavar, help=_help(name))


def add_setting_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    metavars = {name: metavar for settings in _SETTINGS.values() for name, metavar in settings.items()}
    for name in names:
        parser.add_argument(f"--{name}", metavar=metavars[name], help=_help(name))


def _help(name: str) -> str:
    field = Sweep.model_fields[name]
    text = str(field.description).replace("%", "%%")
    if field.default is None or name in _LIST_SETTINGS:
        return text
    if isinstance(field.default, bool):
        return f"{text} Default: {'on' if field.default else 'off'}."
    return f"{text} Default: {field.default}."


def given_settings(options: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(options, name, None) for settings in _SETTINGS.values() for name in settings}
    return {name: value for name, value in values.items() if value is not None}
