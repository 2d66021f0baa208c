"""The share of a cluster that one run gets, and how many such shares it holds."""

from __future__ import annotations

import math
from collections.abc import Sequence

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.resources import SMALLEST_AMOUNT, NodeInfo, Resources, in_countable_parts

_CPU_RUNS_PER_NODE = 4


def resources_for(sweep: ResolvedSweep, nodes: Sequence[NodeInfo], growing: bool) -> Resources:
    cpus, gpus = sweep.cpus_per_trial, sweep.gpus_per_trial
    if sweep.num_workers_per_node:
        part = _part_of_node(nodes, sweep.num_workers_per_node)
        if cpus is None:
            cpus = part.cpus
        if gpus is None:
            gpus = part.gpus
    return choose_resources(nodes, cpus, gpus, sweep.max_concurrent, growing)


def choose_resources(
    nodes: Sequence[NodeInfo], cpus: float | None, gpus: float | None, at_once: int | None, growing: bool
) -> Resources:
    """By default one run per GPU, or a quarter of a node without one; smaller if `at_once` runs need that."""
    if gpus is None:
        gpus = _gpus_for(nodes, at_once, growing)
    gpus = _round_down(gpus)
    if cpus is None:
        with_cpus = [node for node in nodes if node.cpus]
        cpus = _cpus_for([node for node in with_cpus if node.gpus >= gpus], gpus, at_once, growing)
    cpus = _round_down(cpus)
    if not cpus and not gpus:
        cpus = SMALLEST_AMOUNT
    resources = Resources(cpus, gpus)
    if not growing and not any(resources.fits_on(node) for node in nodes):
        raise ConfigError(
            f"a run asks for {resources}, more than any node has: {', '.join(map(str, nodes))}. "
            "Lower --cpus_per_trial or --gpus_per_trial."
        )
    return resources


def _part_of_node(nodes: Sequence[NodeInfo], runs: int) -> Resources:
    """A part of the largest node."""
    node = max(nodes, key=lambda node: (node.gpus, node.cpus))
    gpus = node.gpus // runs
    if 0 < node.gpus < runs:
        gpus = 1 / math.ceil(runs / node.gpus)
    return Resources(node.cpus / runs or 1.0, gpus)


def _gpus_for(nodes: Sequence[NodeInfo], at_once: int | None, growing: bool) -> float:
    total_gpus = sum(int(node.gpus) for node in nodes)
    if not total_gpus:
        return 0.0
    if not at_once or growing:
        return 1.0
    runs_per_gpu = math.ceil(at_once / total_gpus)
    return 1 / runs_per_gpu


def _cpus_for(nodes: Sequence[NodeInfo], gpus: float, at_once: int | None, growing: bool) -> float:
    if not nodes:
        return 1.0
    if gpus:  # few enough that no GPU waits for CPUs
        return min(node.cpus / Resources(0, gpus).fits_on(node) for node in nodes)
    smallest = min(node.cpus for node in nodes)
    if at_once is None or growing:
        return min(smallest, max(1.0, smallest // _CPU_RUNS_PER_NODE))
    largest_first = sorted({node.cpus / runs for node in nodes for runs in range(1, at_once + 1)}, reverse=True)
    fitting_everywhere = [cpus for cpus in largest_first if cpus <= smallest]
    return next(cpus for cpus in fitting_everywhere if _runs_at_once(nodes, cpus) >= at_once)


def _runs_at_once(nodes: Sequence[NodeInfo], cpus: float) -> int:
    return sum(Resources(cpus, 0).fits_on(node) for node in nodes)


def _round_down(amount: float) -> float:
    """Ray takes fractions below one only."""
    return float(math.floor(amount + 1e-9)) if amount >= 1 else in_countable_parts(amount)
