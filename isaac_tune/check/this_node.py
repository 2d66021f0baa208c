"""The CPUs and GPUs that a check may use, without asking Ray."""

from __future__ import annotations

import os

from isaac_tune.process.gpus import Gpus
from isaac_tune.resources import NodeInfo


def visible_gpus() -> list[str]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return [str(index) for index in range(len(Gpus(None)))]
    return [name for name in visible.replace(",", " ").split() if name != "-1"]


def this_node() -> NodeInfo:
    return NodeInfo("", "", len(os.sched_getaffinity(0)), len(visible_gpus()))
