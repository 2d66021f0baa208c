"""The helpers that Isaac Lab's Ray scripts keep in their `util.py`, under the same names: see docs/tasks.md."""

from __future__ import annotations

from typing import Any

from isaac_tune.compat.job_execution import execute_job
from isaac_tune.compat.job_flags import add_resource_arguments, fill_in_missing_resources
from isaac_tune.compat.jobs import Job, JobActor, JobNode, JobResource, remote_execute_job, submit_wrapped_jobs
from isaac_tune.compat.launcher import get_invocation_command_from_cfg
from isaac_tune.compat.logs import load_tensorboard_logs
from isaac_tune.compat.resources import get_gpu_node_resources, ray_init
from isaac_tune.errors import LogExtractionError

__all__ = [
    "Job",
    "JobActor",
    "JobNode",
    "JobResource",
    "LogExtractionError",
    "add_resource_arguments",
    "execute_job",
    "fill_in_missing_resources",
    "get_gpu_node_resources",
    "get_invocation_command_from_cfg",
    "load_tensorboard_logs",
    "populate_isaac_ray_cfg_args",
    "ray_init",
    "remote_execute_job",
    "submit_wrapped_jobs",
]


def populate_isaac_ray_cfg_args(cfg: dict[str, Any] | None = None) -> dict[str, Any]:
    """Give `cfg` an empty `runner_args` and `hydra_args` where it has none, and return it."""
    cfg = {} if cfg is None else cfg
    for section in ("runner_args", "hydra_args"):
        cfg.setdefault(section, {})
    return cfg
