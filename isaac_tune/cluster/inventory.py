"""What each node of a cluster has installed."""

from __future__ import annotations

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from isaac_tune.cluster.nodes import live_nodes
from isaac_tune.process.gpus import Gpus
from isaac_tune.report.machine import versions
from isaac_tune.resources import NodeInfo

_PATIENCE_SECONDS = 60


def _look_around() -> tuple[dict[str, str], list[str]]:
    return versions(), Gpus(None).describe()


def node_inventories() -> list[tuple[NodeInfo, tuple[dict[str, str], list[str]] | None]]:
    """Each node's versions and GPUs; None where isaac_tune does not run."""
    nodes, look = live_nodes(), ray.remote(num_cpus=0, max_retries=0)(_look_around)
    asked = [
        look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False)).remote() for node in nodes
    ]
    ray.wait(asked, num_returns=len(asked), timeout=_PATIENCE_SECONDS)

    def answer(question: ray.ObjectRef[tuple[dict[str, str], list[str]]]) -> tuple[dict[str, str], list[str]] | None:
        try:
            return ray.get(question, timeout=1)
        except ray.exceptions.RayError:
            return None

    return list(zip(nodes, map(answer, asked), strict=True))
