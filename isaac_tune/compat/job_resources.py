"""Turning commands and the four resource flags into tasks, each with its share of a node."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence
from itertools import cycle, zip_longest
from typing import Any

from isaac_tune.compat.job_flags import fill_in_missing_resources
from isaac_tune.compat.job_text import shell_command
from isaac_tune.compat.resources import largest_first
from isaac_tune.errors import ConfigError
from isaac_tune.resources import NodeInfo
from isaac_tune.tasks.spec import Task, TaskList
from isaac_tune.text import count

_MOST_WORKERS_PER_NODE = 1000


def deal_jobs(commands: Sequence[str], flags: argparse.Namespace, nodes: Sequence[NodeInfo]) -> TaskList:
    """Position i of each flag sizes the workers of the i-th largest node. Without commands, one task for each worker.

    Nodes with GPUs are used if there are any, unless no GPUs are asked for.
    """
    wants_gpus = not flags.gpu_per_worker or any(flags.gpu_per_worker)
    nodes = largest_first(_usable_nodes(nodes, wants_gpus))
    flags = fill_in_missing_resources(argparse.Namespace(**vars(flags)))
    if len(flags.num_workers) > len(nodes):
        raise ConfigError(
            f"the resource flags have {len(flags.num_workers)} positions, one for each node, but jobs can run on "
            f"{count(len(nodes), 'node')}: {', '.join(map(str, nodes))}. Shorten the lists."
        )
    workers = [_workers_of(node, position, flags) for position, node in enumerate(nodes)]
    # Where all workers are alike, a job need not wait for one node while another is free.
    if not commands or any(allotments[0] != workers[0][0] for allotments in workers):
        workers = [
            [resources | {"node": {"node_id": node.id}} for resources in allotments]
            for node, allotments in zip(nodes, workers, strict=True)
        ]
    in_turn: list[dict[str, Any]] = []
    for one_of_each_node in zip_longest(*workers):
        in_turn += [resources for resources in one_of_each_node if resources]
    jobs = zip(commands or ["true"] * len(in_turn), cycle(in_turn))
    tasks = [
        Task(name=f"job-{n}", command=shell_command(line), **resources) for n, (line, resources) in enumerate(jobs, 1)
    ]
    return TaskList(tasks=tasks)


def _usable_nodes(nodes: Sequence[NodeInfo], wants_gpus: bool) -> Sequence[NodeInfo]:
    with_gpus = [node for node in nodes if node.gpus]
    if wants_gpus and with_gpus:
        return with_gpus
    with_cpus = [node for node in nodes if node.cpus]
    return with_cpus or nodes


def _workers_of(node: NodeInfo, position: int, flags: argparse.Namespace) -> list[dict[str, Any]]:
    """What is not given is the node's, split evenly: among `num_workers`, or as many as the given amounts allow."""

    def given(values: Sequence[float] | None) -> float | None:
        if not values:
            return None
        return values[position] if position < len(values) else max(values)

    gpus, cpus, ram_gb = map(given, (flags.gpu_per_worker, flags.cpu_per_worker, flags.ram_gb_per_worker))
    workers = int(given(flags.num_workers) or 1)
    if workers == 1:
        amounts = ((node.gpus, gpus), (node.cpus, cpus), (node.memory / 2**30, ram_gb))
        workers = max(1, min((int(whole / part + 1e-9) for whole, part in amounts if part), default=1))
        if gpus is None and node.gpus:
            workers = min(workers, int(node.gpus))  # GPUs are shared only on request
    workers = min(workers, _MOST_WORKERS_PER_NODE)
    if gpus is None:
        gpus = _gpus_for_each(workers, node)
    if cpus is None:
        cpus = node.cpus / workers
    return [{"num_gpus": gpus, "num_cpus": cpus, "memory": (ram_gb or 0) * 2**30}] * workers


def _gpus_for_each(workers: int, node: NodeInfo) -> float:
    """Whole GPUs if the node has enough, or else an equal share of one GPU."""
    if not node.gpus:
        return 0
    if node.gpus >= workers:
        return node.gpus // workers
    workers_per_gpu = math.ceil(workers / node.gpus)
    return 1 / workers_per_gpu
