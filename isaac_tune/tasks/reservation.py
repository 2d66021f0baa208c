"""Resources for tasks that start together, held as one placement group: all of them, or none."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

from ray.util.placement_group import PlacementGroup, placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from isaac_tune.cluster import ray_internals
from isaac_tune.resources import NodeInfo
from isaac_tune.tasks.placement import Demand, Undecided, arrange, matching_nodes

_NODE_ID_LABEL = "ray.io/node-id"


def free_parts(nodes: Sequence[NodeInfo]) -> list[NodeInfo]:
    """The nodes, each with only what nobody holds now."""
    free = ray_internals.free_resources_by_node()
    return [
        dataclasses.replace(node, cpus=left.get("CPU", 0.0), gpus=left.get("GPU", 0.0), memory=left.get("memory", 0.0))
        for node in nodes
        for left in [free.get(node.id, {})]
    ]


class Reservation:
    def __init__(self, demands: Sequence[Demand]) -> None:
        self.demands = demands
        self._group: PlacementGroup | None = None
        self._choices: list[list[str]] | None = None

    def request(self, nodes: Sequence[NodeInfo]) -> None:
        """Ask for the resources. While they are not granted, ask again now and then, with the nodes of the moment."""
        choices = [_allowed_node_ids(demand, nodes) for demand in self.demands]
        if any(demand.is_pinned and not ids for demand, ids in zip(self.demands, choices, strict=True)):
            self.release()  # a host has yet to join
            return
        if choices == self._choices and len(self.demands) > 1:
            # Ray packs greedily, and may never find the only arrangement that fits. Every second try spells it out.
            with contextlib.suppress(Undecided):
                if arrangement := arrange(self.demands, free_parts(nodes)):
                    choices = [[node_id] for node_id in arrangement]
        if choices != self._choices and not self.is_granted():
            self.release()
            selectors = [_label_selector(ids) for ids in choices]
            self._group = placement_group(list(map(_bundle, self.demands)), "PACK", bundle_label_selector=selectors)
            self._choices = choices

    def is_granted(self) -> bool:
        return self._group is not None and placement_group_table(self._group).get("state") == "CREATED"

    def actor_options(self, index: int) -> dict[str, Any]:
        """The bundle holds the resources. The actor claims the GPUs as well, to be told which they are."""
        assert self._group is not None
        strategy = PlacementGroupSchedulingStrategy(self._group, placement_group_bundle_index=index)
        return {"scheduling_strategy": strategy, "num_cpus": 0, "num_gpus": self.demands[index].gpus}

    def release(self) -> None:
        if self._group is not None:
            remove_placement_group(self._group)
        self._group = self._choices = None


def _allowed_node_ids(demand: Demand, nodes: Sequence[NodeInfo]) -> list[str]:
    """Empty for a demand that may go to any node."""
    if not demand.is_pinned:
        return []
    return sorted(node.id for node in matching_nodes(demand.node, nodes))


def _label_selector(node_ids: Sequence[str]) -> dict[str, str]:
    if not node_ids:
        return {}
    return {_NODE_ID_LABEL: f"in({','.join(node_ids)})"}


def _bundle(demand: Demand) -> dict[str, float]:
    amounts = {"CPU": demand.cpus, "GPU": demand.gpus, "memory": demand.memory}
    bundle = {name: amount for name, amount in amounts.items() if amount}
    return bundle or {"memory": 1}  # Ray refuses an empty bundle
