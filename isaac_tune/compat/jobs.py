"""Jobs described in Python, and the ways to run them on Ray."""

from __future__ import annotations

import shlex
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from isaac_tune.compat.job_execution import execute_job
from isaac_tune.compat.job_text import shell_command
from isaac_tune.compat.resources import ray_init
from isaac_tune.errors import ConfigError, IsaacTuneError
from isaac_tune.process.signals import StopRequest
from isaac_tune.resources import NodeInfo
from isaac_tune.tasks.placement import matching_nodes
from isaac_tune.tasks.results import tally
from isaac_tune.tasks.runner import RunOptions, exit_code, run_tasks
from isaac_tune.tasks.spec import Node, Task, TaskList


@dataclass
class JobResource:
    """What a job reserves. Memory is in bytes; None asks for nothing."""

    num_gpus: float | None = None
    num_cpus: float | None = None
    memory: int | None = None

    def to_opt(self) -> dict[str, Any]:
        """Options for a Ray task or actor."""
        return {name: amount for name, amount in vars(self).items() if amount is not None}

    def to_pg_resources(self) -> dict[str, float]:
        """A bundle for a placement group."""
        amounts = {"CPU": self.num_cpus, "GPU": self.num_gpus, "memory": self.memory}
        return {name: amount for name, amount in amounts.items() if amount is not None}


@dataclass
class JobNode:
    """Where a job runs: `specific` is "any", "hostname" or "node_id"."""

    specific: str | None = None
    hostname: str | None = None
    node_id: str | None = None

    def to_opt(self, nodes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Options that pin a Ray task or actor, given `ray.nodes()`. An unknown or dead node is a `ValueError`."""
        wanted = Node(**vars(self))
        if not (place := wanted.wanted_host or wanted.wanted_id):
            return {}
        live = [NodeInfo(node["NodeID"], node["NodeManagerHostname"], 0, 0) for node in nodes if node["Alive"]]
        if not (matches := matching_nodes(wanted, live)):
            known = ", ".join(f"{node.hostname} ({node.id})" for node in live) or "none"
            raise ConfigError(f"the node {place!r} is unknown or dead. Name a live one: {known}.")
        return {"scheduling_strategy": NodeAffinitySchedulingStrategy(matches[0].id, soft=False)}


@dataclass
class Job:
    """A line for the shell (`cmd`), or the arguments of the node's Python (`py_args`)."""

    cmd: str | None = None
    py_args: str | None = None
    name: str = ""
    resources: JobResource | None = None
    node: JobNode | None = None

    def to_opt(self, nodes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Options for a Ray task or actor, given `ray.nodes()`."""
        return (self.resources or JobResource()).to_opt() | (self.node or JobNode()).to_opt(nodes)


@ray.remote(max_retries=0)  # a command may not be safe to run twice
def remote_execute_job(
    job_cmd: str, identifier_string: str = "job 0", test_mode: bool = False, extract_experiment: bool = False
) -> Any:
    """`execute_job` as a Ray task. It returns when the job has ended, with `extract_experiment` too."""
    return _execute_to_end(job_cmd, identifier_string, test_mode, extract_experiment, is_live=False)


@ray.remote
class JobActor:
    """Holds a job's resources from `ready()` until the actor is gone."""

    def __init__(self, job: Job, test_mode: bool, log_all_output: bool, extract_experiment: bool = False) -> None:
        self._job = job
        self._options = (test_mode, extract_experiment, log_all_output)

    def ready(self) -> bool:
        return True

    def run(self) -> Any:
        """What `execute_job` returns, once the job has ended."""
        task = _as_task(self._job, test_mode=self._options[0])
        if task.py_args:
            words = [sys.executable, *task.py_args]
        else:
            words = task.command or []
        return _execute_to_end(shlex.join(words), task.name or "job 0", *self._options)


def submit_wrapped_jobs(
    jobs: Sequence[Job], log_realtime: bool = True, test_mode: bool = False, concurrent: bool = False
) -> None:
    """Run the jobs as `isaac-tune tasks` would. Raises `IsaacTuneError`, after all have ended, if any failed."""
    if not jobs:
        return
    listed = TaskList(tasks=[_as_task(job, test_mode) for job in jobs], concurrent=concurrent)
    options = RunOptions("jobs", only_check_gpus=test_mode, is_live=log_realtime)
    ray_init()
    with StopRequest().listening() as stop:
        results = run_tasks(listed, options, stop)
    if stop.signal_number:
        signal.raise_signal(stop.signal_number)  # the jobs are gone, and the caller's own handling is due
    if exit_code(results, stop):
        raise IsaacTuneError(f"not every job succeeded. {tally(results)}.")


def _as_task(job: Job, test_mode: bool) -> Task:
    runs: dict[str, Any]
    if job.cmd:
        runs = {"command": shell_command(job.cmd)}
    elif test_mode and not job.py_args:
        runs = {"command": shell_command("true")}
    else:
        runs = {"py_args": job.py_args}
    node = Node(**vars(job.node or JobNode()))
    resources = job.resources or JobResource()
    return Task(name=job.name, node=node, **runs, **resources.to_opt())


def _execute_to_end(command: str, name: str, test_mode: bool, extract_experiment: bool, is_live: bool) -> Any:
    """A worker gives its resources back when it returns, so it stays until the job has ended."""
    result = execute_job(command, name, test_mode, extract_experiment, log_all_output=is_live)
    if isinstance(result, dict):
        result["proc"].wait()
    return result
