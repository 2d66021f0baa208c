"""What a sweep's settings allow: how many runs, how long each may take, and whether any is stopped early."""

from __future__ import annotations

import math

from isaac_tune.config.sweep import Sweep, objective_of, trainer_of
from isaac_tune.model import (
    DEFAULT_EXIT_GRACE,
    DEFAULT_NUM_SAMPLES,
    FIRST_STARTUP_SECONDS,
    Limits,
)


def stops_early(sweep: Sweep) -> bool:
    can_be_asked = sweep.strategy == "random" or objective_of(sweep).is_speed
    is_asked = can_be_asked and "early_stopping" in sweep.model_fields_set and not sweep.tasks
    return sweep.early_stopping and (sweep.strategy == "auto" or is_asked)


def runs_per_configuration(sweep: Sweep) -> int:
    return sweep.repeat_run_count * max(1, len(sweep.tasks))


def limits_of(sweep: Sweep, is_first_start: bool = True) -> Limits:
    """`is_first_start` until a run has logged on the node."""
    startup = sweep.process_response_timeout
    if is_first_start and "process_response_timeout" not in sweep.model_fields_set:
        startup = FIRST_STARTUP_SECONDS
    # Someone who expects a scalar every few seconds does not want to wait long for an exit either.
    grace = min(DEFAULT_EXIT_GRACE, max(DEFAULT_EXIT_GRACE / 2, sweep.data_freeze_threshold or math.inf))
    return Limits(
        freeze=sweep.data_freeze_threshold,
        startup=startup,
        total=sweep.run_timeout,
        exit_grace=sweep.exit_grace or grace,
        trusts_length=sweep.exit_grace is not None,
        banner_lines=sweep.max_lines_to_search_experiment_logs,
        output_bytes=sweep.max_output_size,
    )


def run_budget(sweep: Sweep) -> int | None:
    """The most runs to launch. None when only the grid's size or a budget of time limits them."""
    if sweep.num_samples is None and (sweep.strategy == "grid" or sweep.time_budget or sweep.compute_budget):
        return None
    return sweep.num_samples or DEFAULT_NUM_SAMPLES


def planned_runs(sweep: Sweep, runs_beside_space: int = 0) -> float:
    """Infinite where only time limits them."""
    space = trainer_of(sweep).space
    most = run_budget(sweep) or math.inf
    if sweep.strategy == "auto" or space.has_sample_from:
        return most
    return min(most, space.size * runs_per_configuration(sweep) + runs_beside_space)
