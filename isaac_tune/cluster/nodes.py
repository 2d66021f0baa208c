"""The nodes that the connected cluster has, and those that it may get."""

from __future__ import annotations

import ray

from isaac_tune.cluster.autoscaler import growable_node_types
from isaac_tune.resources import NodeInfo


def live_nodes() -> list[NodeInfo]:
    return [
        NodeInfo(
            node["NodeID"], node["NodeManagerHostname"], *(amounts.get(name, 0.0) for name in ("CPU", "GPU", "memory"))
        )
        for node in ray.nodes()
        if node["Alive"] and (amounts := node["Resources"]) is not None
    ]


def growable_nodes() -> list[NodeInfo]:
    """One of each kind of node that an autoscaler is known to be able to add."""
    types = growable_node_types() or {}
    return [
        NodeInfo("", name, *(amounts.get(key, 0) for key in ("CPU", "GPU", "memory")))
        for name, amounts in types.items()
    ]


def can_grow() -> bool:
    return growable_node_types() is not None
