"""Connecting to Ray once, and listing its GPU nodes."""

from __future__ import annotations

import atexit
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import ray

from isaac_tune.cluster.connection import connect, started_cluster
from isaac_tune.cluster.nodes import live_nodes
from isaac_tune.errors import ConfigError
from isaac_tune.resources import NodeInfo
from isaac_tune.tasks.results import say

_connection = ExitStack()
atexit.register(_connection.close)


def ray_init(
    ray_address: str | None = "auto", runtime_env: Mapping[str, Any] | None = None, log_to_driver: bool = False
) -> None:
    """Connect, unless that is done. `auto` joins the cluster from `ray start`, or else starts a private Ray."""
    if ray.is_initialized():
        return
    _connection.close()  # what is left of a connection that the caller shut down
    address = started_cluster() if ray_address in (None, "auto") else ray_address
    cluster = _connection.enter_context(connect(address, runtime_env=runtime_env, log_to_driver=log_to_driver))
    say(f"Using {cluster.description}.")


def largest_first(nodes: Iterable[NodeInfo]) -> list[NodeInfo]:
    return sorted(nodes, key=lambda node: (-node.gpus, -node.cpus, -node.memory, node.id))


def get_gpu_node_resources(
    total_resources: bool = False, one_node_only: bool = False, include_gb_ram: bool = False, include_id: bool = False
) -> list[dict[str, Any]] | dict[str, Any]:
    """`CPU`, `GPU` and `memory` of each live node with a GPU, largest first; or their sum; or the first node's."""
    ray_init()
    nodes = largest_first(node for node in live_nodes() if node.gpus)

    def amounts(group: list[NodeInfo]) -> dict[str, Any]:
        memory = sum(node.memory for node in group)
        sums = {"CPU": sum(node.cpus for node in group), "GPU": sum(node.gpus for node in group), "memory": memory}
        return sums | ({"ram_gb": memory / 2**30} if include_gb_ram else {})

    if total_resources:
        return amounts(nodes)
    described = []
    for node in nodes:
        description = amounts([node])
        if include_id:
            description["id"] = node.id
        described.append(description)
    if one_node_only and not described:
        raise ConfigError(f"the cluster has no GPU: {', '.join(map(str, live_nodes()))}. Add a node with one.")
    return described[0] if one_node_only else described
