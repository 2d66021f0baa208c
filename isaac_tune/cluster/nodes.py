"""The nodes that the connected cluster has, what each has installed, and the nodes that it may get.

Ray has no call that tells whether a cluster can grow, so the traces of its launchers are read.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from typing import Any

import ray
import yaml
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from isaac_tune.cluster import ray_internals
from isaac_tune.process.gpus import Gpus
from isaac_tune.report.machine import versions
from isaac_tune.resources import NODE_TYPES_VARIABLE, NodeInfo

_PATIENCE_SECONDS = 60

_Inventory = tuple[dict[str, str], list[str]]
"""A node's package versions, and a description of each of its GPUs."""


def live_nodes() -> list[NodeInfo]:
    nodes = []
    for node in ray.nodes():
        if node["Alive"] and node["Resources"] is not None:
            nodes.append(_node_info(node["NodeID"], node["NodeManagerHostname"], node["Resources"]))
    return nodes


def growable_nodes() -> list[NodeInfo]:
    """One of each kind of node that an autoscaler is known to be able to add."""
    types = _growable_node_types() or {}
    return [_node_info("", name, amounts) for name, amounts in types.items()]


def can_grow() -> bool:
    return _growable_node_types() is not None


def node_inventories() -> list[tuple[NodeInfo, _Inventory | None]]:
    """Each node's versions and GPUs; None where isaac_tune does not run."""
    nodes, look = live_nodes(), ray.remote(num_cpus=0, max_retries=0)(_look_around)
    asked = [
        look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False)).remote() for node in nodes
    ]
    ray.wait(asked, num_returns=len(asked), timeout=_PATIENCE_SECONDS)

    def answer(question: ray.ObjectRef[_Inventory]) -> _Inventory | None:
        try:
            return ray.get(question, timeout=1)
        except ray.exceptions.RayError:
            return None

    return list(zip(nodes, map(answer, asked), strict=True))


def _node_info(node_id: str, hostname: str, amounts: Mapping[str, float]) -> NodeInfo:
    return NodeInfo(node_id, hostname, amounts.get("CPU", 0.0), amounts.get("GPU", 0.0), amounts.get("memory", 0.0))


def _growable_node_types() -> dict[str, dict[str, float]] | None:
    """None if the cluster cannot grow; empty if it may, but by what nodes is not known."""
    if NODE_TYPES_VARIABLE in os.environ:
        return dict(json.loads(os.environ[NODE_TYPES_VARIABLE])) or None
    if (config := _launcher_config()) is not None:
        types = config.get("available_node_types") or {}
        growable = {}
        for name, kind in types.items():
            if kind.get("max_workers", 1):
                growable[name] = kind.get("resources") or {}
        if types and not growable:
            return None
        return growable
    return {} if "KUBERAY_GEN_RAY_START_CMD" in os.environ else None


def _launcher_config() -> dict[str, Any] | None:
    """The configuration of this cluster's autoscaler, if that runs on this machine."""
    port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    for path in ray_internals.autoscaler_config_files(port):
        with contextlib.suppress(OSError, yaml.YAMLError):
            return dict(yaml.safe_load(path.read_text()))
    return None


def _look_around() -> _Inventory:
    return versions(), Gpus(None).describe()
