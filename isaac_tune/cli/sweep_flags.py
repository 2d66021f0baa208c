"""The flags that set a sweep's keys. Values stay text here: the sweep reads them as it reads its file."""

from __future__ import annotations

import argparse
from typing import Any

_SETTINGS = {
    "search": {
        "metric": ("TAG", "the TensorBoard tag to optimise; known for Isaac Lab's libraries"),
        "mode": ("max|min", "whether higher or lower is better (default: max)"),
        "score": ("RULE", "auto, last, a share such as 20%%, or a count such as '10 points'"),
        "strategy": ("auto|tpe|grid", "how configurations are chosen (default: auto)"),
        "num_samples": ("N", "the most runs to launch (default: 40, or the whole grid)"),
        "time_budget": ("TIME", "the most time to spend, such as 8h"),
        "repeat_run_count": ("K", "run each configuration on K seeds, and average"),
        "seed": ("N", "the sweep's seed (default: a random one, which resuming keeps)"),
        "seed_arg": ("ARG", "how the trainer takes a seed: --seed_arg=--seed, seed= or none"),
    },
    "slots": {
        "max_concurrent": ("N", "runs at a time (default: one per GPU, or per share of the CPUs)"),
        "cpus_per_trial": ("X", "CPUs for each run; may be a fraction"),
        "gpus_per_trial": ("X", "GPUs for each run; may be a fraction"),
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


def add_sweep_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output_dir", metavar="DIR", help="the sweep's folder (default: sweeps/<name>)")
    parser.add_argument("--ray_address", metavar="A", help="join this Ray cluster: HOST:PORT, or auto")
    for title, settings in _SETTINGS.items():
        group = parser.add_argument_group(title)
        for name, (metavar, purpose) in settings.items():
            flag = "--data-freeze-threshold" if name == "data_freeze_threshold" else f"--{name}"
            group.add_argument(flag, metavar=metavar, help=purpose)


def given_settings(options: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(options, name) for settings in _SETTINGS.values() for name in settings}
    return {name: value for name, value in values.items() if value is not None}
